"""What `lagwise.effects` returns. Each table is worked out when it is first asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from lagwise.arrays import Floats, Ints
from lagwise.errors import SettingError
from lagwise.io.panel import Clock
from lagwise.method.runtime import one_blas_thread
from lagwise.model.responses import Impacts, Impulses
from lagwise.result.answer import Report
from lagwise.result.discovery import Result
from lagwise.result.model import EquationModel, Scenario
from lagwise.result.tables import grid_frame, named_frame
from lagwise.show.phrases import left_unsaid, measures_of, span_text
from lagwise.studies.effects_setup import EffectsQuestion, EffectsSetup
from lagwise.studies.effects_spectra import spectral_tables
from lagwise.studies.effects_summary import (
    EffectsWording,
    clear_only_if_first,
    clear_responses,
    push_words,
)
from lagwise.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MOST_SAID = 10
_CHANGES = ("scenario", "change", "low", "high")


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Report):
    """How big each effect is, for how long, by which path and at which frequency.

    Sizes are in the user's units, and `low` and `high` bound a 95% interval.

    Attributes
    ----------
    result
        The result whose model is read.
    notes : list of str
        What was done to the data, and what to doubt.
    """

    result: Result
    setup: EffectsSetup
    notes: list[str]

    TABLES = (
        "responses",
        "paths",
        "shares",
        "spectrum",
        "bands",
        "curves",
        "what_if",
        "gains",
        "contributions",
    )
    DATA = "responses"
    # With the responses, a forecast can be solved for the rows that it goes on from.
    READINGS: ClassVar = {"what_if": True, "contributions": True}

    @classmethod
    def of(cls, result: Result, model: Any, asked: EffectsQuestion) -> Self:
        if not isinstance(model, EquationModel):
            raise SettingError(
                f"This result of {result.method} holds no equations to read effects from. Give the "
                "data, or a new result of auto, a Granger test or var-lasso."
            )
        setup = EffectsSetup(model, asked, result.alpha, measures_of(result))
        found = cls(result, setup, [*result.notes, *setup.notes()])
        # Mistakes in the question are reported now, not when a table is first read.
        _ = asked.named_bands(result.clock), found.what_if
        return found

    @property
    def clock(self) -> Clock | None:
        """What one step stands for, by `rate` if that was given."""
        rate = self.setup.asked.rate
        return Clock("", 1000 / rate, "millisecond") if rate and rate > 1 else self.result.clock

    @property
    def hertz(self) -> float | None:
        """The rows in a second, if frequencies are in hertz; else they are in cycles per row."""
        return self.setup.asked.hertz(self.result.clock)

    @cached_property
    def responses(self) -> pd.DataFrame:
        """Cause, effect, step, response, low, high, summed, summed_low and summed_high.

        The response to one unit more of the cause at step 0, and its sum up to the step. Where
        the order within a step matters, each comes again with `_if_first`.
        """
        setup = self.setup
        columns: dict[str, Floats] = {}
        for suffix, impacts in self._orders(setup.causes).items():
            with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
                both = setup.impulses.responses(impacts, setup.pushes)
            names = ("response", "low", "high"), ("summed", "summed_low", "summed_high")
            for three, bands in zip(names, both, strict=True):
                scaled = _scaled(bands, setup.units)[:, :, setup.shown]
                columns |= {n + suffix: v.T.ravel() for n, v in zip(three, scaled, strict=True)}
        steps = range(setup.asked.steps + 1)
        axes = {"cause": setup.names(setup.causes), "effect": setup.names(setup.shown)}
        return grid_frame(axes | {"step": steps}, columns)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """Cause, effect, path, via, part, low, high and total.

        `total` is the response summed over all steps. Its parts are the "direct" one, and an
        "indirect" one for each mediator, `via`, from which it last passes to the effect.
        """
        setup = self.setup
        with one_blas_thread():
            slot, effect, source, bands = setup.impulses.paths(
                setup.impacts(setup.causes), setup.pushes
            )
        part, low, high = _scaled(bands, setup.units[effect, slot])
        direct = source == setup.causes[slot]
        frame = pd.DataFrame(
            {
                "cause": setup.names(setup.causes[slot]),
                "effect": setup.names(effect),
                "path": np.where(direct, "direct", "indirect"),
                "via": setup.series_names(source).astype(object).where(~direct, ""),
                "part": part,
                "low": low,
                "high": high,
                "total": pd.Series(part).groupby([slot, effect]).transform("sum"),
            }
        )
        order = np.lexsort((-np.abs(part), ~direct, effect, slot))
        return frame.take(order[np.isin(effect[order], setup.shown)]).reset_index(drop=True)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Effect, cause, step and share: of the error variance of a forecast that far ahead."""
        setup, model = self.setup, self.setup.dynamics
        steps = setup.asked.steps if setup.complete else 0
        owner = np.where(model.columns.hidden, -1 - np.arange(model.size), model.columns.owner)
        firsts = np.flatnonzero(np.diff(owner, prepend=np.inf))
        kept = np.isin(firsts, setup.causes) | (not setup.asked.cause)
        kept &= ~model.columns.states[firsts]
        setup.check_size("shares", steps * len(setup.shown) * int(kept.sum()))
        orders = {"share": setup.order}
        if len(setup.undirected[0]):
            orders["share_if_reversed"] = setup.reversed_order
        columns = {}
        for name, order in orders.items():
            shares = model.variance_shares(setup.shocks(order), max(steps, 1))[:steps, setup.shown]
            columns[name] = (
                np.add.reduceat(shares, firsts, axis=2)[..., kept].transpose(1, 2, 0).ravel()
            )
        causes = setup.series_names(firsts[kept])
        axes = {"effect": setup.names(setup.shown), "cause": causes, "step": range(1, steps + 1)}
        return grid_frame(axes, columns)

    @property
    def spectrum(self) -> pd.DataFrame:
        """Cause, effect, frequency and granger: Geweke's measure, given the other series.

        Its mean over the frequencies is the log ratio of the effect's forecast error variances
        without the cause and with it.
        """
        return self._spectra[0]

    @property
    def bands(self) -> pd.DataFrame:
        """Cause, effect, band, lowest, highest, granger and mean.

        `granger` is the band's part of the whole, which is the band "all". `mean` is the mean of
        the spectrum within the band.
        """
        return self._spectra[1]

    @cached_property
    def what_if(self) -> pd.DataFrame:
        """Series, step, held, baseline, scenario, change, low and high, under `hold`.

        All are in the series' own units, even if it was logged. Where the order within a step
        matters, the last four come again with `_if_first`.
        """
        asked = self.setup.asked
        if not self.setup.held:
            return pd.DataFrame(columns=["series", "step", "held", "baseline", *_CHANGES])
        return self._what_if(self.setup.model.scenario(asked.steps, asked.history, asked.start))

    def typical_what_if(self) -> pd.DataFrame:
        """Like `what_if`, but from a past in which every series was at its mean."""
        model, rows = self.setup.dynamics, (self.setup.asked.steps, 1)
        inputs, origins = np.tile(model.intercepts(), rows), np.tile(model.columns.origin, rows)
        return self._what_if(Scenario(np.zeros((1, model.size)), inputs, origins))

    def _what_if(self, scenario: Scenario) -> pd.DataFrame:
        setup, asked, held = self.setup, self.setup.asked, self.setup.held
        given = np.full((asked.steps, setup.dynamics.size), np.nan)
        for column, path in held.items():
            given[:, column] = (path - scenario.origins[:, column]) / setup.dynamics.columns.unit[
                column
            ]
        unit, columns = setup.dynamics.columns.unit, {"held": ~np.isnan(given)}
        for suffix, impacts in self._orders(np.array(list(held))).items():
            with one_blas_thread():
                course, change = setup.impulses.held(
                    scenario.state, scenario.inputs, given, impacts
                )
            alone = scenario.origins + course * unit
            levels = np.array([alone, *(alone + change * unit)])
            for k in setup.shown:
                series = setup.model.series[setup.dynamics.columns.owner[k]]
                levels[..., k] = series.in_own_units(levels[..., k])
            columns["baseline"], values = levels[0], (levels[1], *(levels[1:] - levels[0]))
            columns |= {name + suffix: v for name, v in zip(_CHANGES, values, strict=True)}
        axes = {"series": setup.names(setup.shown), "step": range(1, asked.steps + 1)}
        return grid_frame(axes, {name: v[:, setup.shown].T.ravel() for name, v in columns.items()})

    @cached_property
    def gains(self) -> pd.DataFrame:
        """Cause, effect, gain, low, high and half_time, of each link between numeric series.

        The gain is the long-run change in the effect for one unit more of the cause, held, while
        the effect's other causes stay as they are. Half of it has arrived after `half_time` rows.
        Both are NaN if the effect never settles, and an end of the interval is infinite if it may
        not. With `targets`, a candidate that was not selected has the gain 0 and a bound.
        """
        setup, model = self.setup, self.setup.fitted.dynamics
        links = self._links(selected=bool(model.explained.all()), near_misses=True)
        links = np.c_[model.columns.first_of(links[:, 0]), links[:, 1]]
        links = links[model.columns.code[links[:, 0]] < 0]
        with one_blas_thread():
            found = Impulses(model, setup.causes, 1, setup.asked.seed).gains(links)
        found[:, :3] *= np.divide(*model.columns.unit[links.T[::-1]])[:, None]
        ends = {"cause": setup.names(links[:, 0]), "effect": setup.names(links[:, 1])}
        return pd.DataFrame(
            ends | dict(zip(("gain", "low", "high", "half_time"), found.T, strict=True))
        )

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """Time, cause, effect and contribution: what each link added to its effect at each row.

        That includes what the effect's own past kept of earlier rows. It is counted from a cause
        of 0 if the cause comes near 0, and else from the cause's mean. Several trials add `trial`.
        """
        setup, links = self.setup, self._links(selected=True, near_misses=False)
        rows, added = setup.fitted.contributions(links, setup.asked.history, setup.asked.start)
        setup.check_size("contributions", added.size)
        link, row = np.indices(added.shape).reshape(2, -1)
        trial = {"trial": rows.timeline.trial[row]} if np.ptp(rows.timeline.trial) else {}
        columns = {
            "time": pd.Index(rows.times).take(row),
            "cause": pd.Index(setup.fitted.names).take(links[link, 0]),
            "effect": setup.names(links[link, 1]),
            "contribution": added.ravel(),
        }
        return pd.DataFrame(columns | trial)

    def _orders(self, causes: Ints) -> dict[str, Impacts]:
        """The impacts of `causes` in each order that is possible, by the ending of its columns."""
        first = self.setup.impacts_if_first(causes)
        return {"": self.setup.impacts(causes)} | ({"_if_first": first} if first else {})

    def _links(self, selected: bool, near_misses: bool) -> Ints:
        """(links, 2): the series of a wanted cause, and a numeric column that reads it."""
        model, index = self.setup.fitted.dynamics, pd.Index(self.setup.fitted.names)
        pairs, owner = self.result.details.get("members", self.result.pairs), model.columns.owner
        pairs = pairs[pairs["selected"] | (not selected)]
        reading = model.widened() if near_misses else model
        column, effect = reading.terms[:, [0, 3]].T.ravel(), np.tile(reading.response_of, 2)
        column = np.where(
            model.columns.states[column] & (column >= 0), model.columns.carries[column, 0], column
        )
        kept = (column >= 0) & (model.columns.code[effect] < 0) & ~model.columns.hidden[effect]
        kept &= np.isin(column, self.setup.causes) | (not self.setup.asked.cause)
        links = np.unique(np.c_[owner[column], effect][kept], axis=0)
        wanted = index.get_indexer(pairs["cause"]) * len(index) + index.get_indexer(pairs["effect"])
        return np.asarray(links[np.isin(links[:, 0] * len(index) + owner[links[:, 1]], wanted)])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Cause, effect, value, response, low and high: each link's shape at its main lag."""
        model, names = self.setup.fitted.dynamics, self.setup.fitted.names
        wanted = np.zeros((len(names), len(names)), dtype=bool)
        links, index = self.result.details.get("members", self.result.pairs), pd.Index(names)
        links = links[links["selected"]]
        wanted[index.get_indexer(links["cause"]), index.get_indexer(links["effect"])] = True
        wanted[np.setdiff1d(np.arange(len(names)), model.columns.owner[self.setup.causes])] = False
        return named_frame(model.curves(wanted), names)

    @cached_property
    def _spectra(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return spectral_tables(self.setup, self.result.clock)

    @cached_property
    def clear(self) -> pd.DataFrame:
        """The peak and the sum of each response whose band leaves 0, the clearest first."""
        return clear_responses(self)

    @cached_property
    def wording(self) -> EffectsWording:
        return EffectsWording(self)

    def headline(self) -> str:
        return (
            f"{counted(len(self.clear), 'clear response')} within "
            f"{span_text(self.setup.asked.steps, self.clock)}, with 95% intervals "
            f"({self.result.method})"
        )

    def sentences(self) -> dict[str, list[str]]:
        def some(say: Any, table: pd.DataFrame, noun: str) -> list[str]:
            said = [say(row) for row in table.head(_MOST_SAID).to_dict("records")]
            return [*said, *left_unsaid(len(table), len(said), noun)]

        return {
            "": some(self.wording.response, self.clear, "response"),
            "Clear only if the cause moves first within a step": some(
                partial(self.wording.response, suffix="_if_first"),
                clear_only_if_first(self),
                "response",
            ),
            "If a change lasts, and the effect's other causes stay as they are": some(
                self.wording.gain, self.gains, "gain"
            ),
            "What if": self.what_if_sentences(self.what_if),
        }

    def what_if_sentences(self, table: pd.DataFrame) -> list[str]:
        said = self.wording.what_if(table)
        most = len(self.setup.held) + _MOST_SAID
        return said if len(said) <= most + 1 else [*said[:most], "More series are in what_if."]

    def sections(self) -> dict[str, pd.DataFrame]:
        paths = self.clear[["cause", "effect"]].merge(self.paths)
        mediated = paths[(paths["path"] == "indirect") & ((paths["low"] > 0) | (paths["high"] < 0))]
        return {
            f"Peaks and sums, for {push_words(self)} in the cause": self.clear,
            "What passes through a mediator, summed": mediated.drop(columns="path"),
        }

    def plot(self, kind: str = "responses", cause: Any = None, effect: Any = None) -> Figure:
        """A figure of "summed" or any table but "bands" and "gains", for some causes or effects."""
        from lagwise.studies.effects_plots import draw

        return draw(self, kind, cause, effect)

    def _write(self, folder: str | PathLike[str]) -> None:
        from lagwise.studies.effects_page import save_effects

        save_effects(self, folder)


def _scaled(bands: Floats, units: Floats) -> Floats:
    """(3, ..) estimate, low and high times `units`, which may be negative."""
    estimate, *ends = bands * units + 0.0
    return np.array([estimate, np.minimum(*ends), np.maximum(*ends)])
