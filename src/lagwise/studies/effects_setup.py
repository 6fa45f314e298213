"""What is asked of `lagwise.effects`: checked, and put in the terms of one fitted model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from lagwise import checks
from lagwise.arrays import Floats, Ints
from lagwise.engine.question import Names, as_list
from lagwise.errors import LimitError, SettingError
from lagwise.io.names import find
from lagwise.io.panel import Clock, Label
from lagwise.io.time.spacing import SECONDS
from lagwise.model.responses import Impacts, Impulses, ordered_shocks
from lagwise.result.model import EquationModel
from lagwise.show.phrases import Measure, round_step
from lagwise.stats.significance import chi2_cut
from lagwise.wording import listed

MOST_STEPS = 1000
_RHYTHMS = {
    "delta": (1.0, 4.0),
    "theta": (4.0, 8.0),
    "alpha": (8.0, 13.0),
    "beta": (13.0, 30.0),
    "gamma": (30.0, 100.0),
}
# Business cycles last from a year and a half to eight years (Baxter and King, 1999).
_CYCLES_PER_YEAR = {"long run": (0.0, 1 / 8), "business cycle": (1 / 8, 1 / 1.5)}
_MOST_ROWS = 5_000_000
# Shares and spectra need every series' response to every other.
_MOST_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class EffectsQuestion:
    """The arguments of `lagwise.effects` that do not concern the search for links."""

    cause: Names = None
    steps: int = 20
    size: float | str | None = None
    order: Names = None
    bands: Mapping[str, tuple[float, float]] | None = None
    rate: float | None = None
    hold: Any = None
    history: Any = None
    start: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("cause", "order"):
            object.__setattr__(self, name, as_list(getattr(self, name)))
        object.__setattr__(self, "steps", checks.whole("steps", self.steps, 1, MOST_STEPS))
        object.__setattr__(self, "seed", checks.whole("seed", self.seed, 0))
        if self.size not in (None, "sd") and not (_is_finite(self.size) and self.size):
            raise SettingError(f"size must be a number other than 0, or 'sd', not {self.size!r}.")
        if self.rate is not None and not (_is_finite(self.rate) and self.rate > 0):
            raise SettingError(f"rate is the rows in a second, such as 250, not {self.rate!r}.")
        if not isinstance(self.bands, Mapping | None):
            raise SettingError("bands maps a name to two frequencies, as in {'alpha': (8, 13)}.")
        for name, ends in (self.bands or {}).items():
            two = as_list(ends)
            if not (len(two) == 2 and all(map(_is_finite, two)) and 0 <= two[0] < two[1]):
                raise SettingError(
                    f"The band {name!r} needs two frequencies, the lower first, not {ends!r}."
                )
        self.held_paths()

    def held_paths(self) -> dict[Any, Floats]:
        """Each held series' value at steps 1 and on; NaN where it is free."""
        if self.hold is None:
            return {}
        if not hasattr(self.hold, "items"):
            raise SettingError("hold maps a series to a value or a path, as in {'rate': [4, 5]}.")
        paths = {}
        for name, values in self.hold.items():
            try:
                path = np.asarray(values, dtype=float)
            except (TypeError, ValueError):
                path = np.full(1, np.inf)
            if path.ndim > 1 or not 0 < path.size <= self.steps or np.isinf(path).any():
                raise SettingError(
                    f"Hold {name!r} at a number, or at a list of up to {self.steps}, one a step."
                )
            paths[name] = np.full(self.steps, np.nan)
            paths[name][: len(path) if path.ndim else self.steps] = path
        return paths

    def hertz(self, clock: Clock | None) -> float | None:
        """The rows in a second, if they are given or the clock counts seconds."""
        if self.rate is None and clock is not None and SECONDS.get(clock.unit, np.inf) <= 1:
            return 1 / (clock.size * SECONDS[clock.unit])
        return self.rate

    def named_bands(self, clock: Clock | None) -> dict[str, tuple[float, float]]:
        """The user's bands or the usual ones, and "all", cut at the highest frequency there is."""
        hertz, bands = self.hertz(clock), dict(self.bands or {})
        highest = (hertz or 1.0) / 2
        if beyond := [name for name, (low, _) in bands.items() if low >= highest]:
            unit = "hertz" if hertz else "cycles per row (give rate= for hertz)"
            raise SettingError(
                f"The band {beyond[0]!r} lies above the highest frequency, {highest:g} {unit}."
            )
        if self.bands is None and hertz and highest >= _RHYTHMS["beta"][1]:
            bands = {name: ends for name, ends in _RHYTHMS.items() if ends[0] < highest}
        elif self.bands is None and not hertz and clock and clock.unit in ("month", "quarter"):
            years = clock.size * SECONDS[clock.unit] / SECONDS["year"]
            bands = {k: (low * years, high * years) for k, (low, high) in _CYCLES_PER_YEAR.items()}
        bands.setdefault("all", (0.0, highest))
        return {
            name: (float(low), min(float(high), highest)) for name, (low, high) in bands.items()
        }


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


class EffectsSetup:
    """Which columns are pushed, how far, and in which order within a step.

    Attributes
    ----------
    causes, shown
        The columns that are pushed, and those whose responses are reported.
    fitted
        The model of the selected links.
    model, dynamics
        The one that responses are read from, and its equations, damped if they would explode.
    """

    def __init__(
        self,
        model: EquationModel,
        asked: EffectsQuestion,
        alpha: float,
        measures: Mapping[Label, Measure],
    ) -> None:
        self.measures = measures
        self.model, self.asked, self._alpha = model.unrestricted, asked, alpha
        self.fitted, self.dynamics = model, self.model.dynamics.stable
        columns = self.dynamics.columns
        self.shown = np.flatnonzero(~columns.hidden)
        numeric = np.flatnonzero(~columns.hidden & (columns.code < 0))
        named = [self.numeric_column(name, "cause") for name in as_list(asked.cause)]
        self.causes: Ints = np.array(list(dict.fromkeys(named))) if named else numeric
        if not len(self.causes):
            raise SettingError("Every series is categorical, so none can be given one unit more.")
        if (rows := len(self.causes) * len(self.shown) * (asked.steps + 1)) > _MOST_ROWS:
            raise LimitError(
                f"That would be {rows:,} responses, and the limit is {_MOST_ROWS:,}. "
                "Name a cause, or ask for fewer steps."
            )
        self.order = self._order()
        self.impulses = Impulses(
            self.dynamics, self.causes, asked.steps, asked.seed, self.model.inputs_at
        )

    def check_size(self, what: str, rows: int) -> None:
        if self.dynamics.size > _MOST_COLUMNS:
            raise LimitError(f"The {what} are limited to models of {_MOST_COLUMNS:,} series.")
        if rows > _MOST_ROWS:
            raise LimitError(
                f"The {what} need {rows:,} rows, and the limit is {_MOST_ROWS:,}. Name a cause."
            )

    def numeric_column(self, name: Any, role: str) -> int:
        own = self._columns_of(name, role)
        if self.dynamics.columns.code[own[0]] >= 0:
            raise SettingError(f"The {role} {name!r} has categories, not amounts. Name another.")
        return int(own[0])

    @cached_property
    def held(self) -> dict[int, Floats]:
        """The path of each column that is held."""
        held, owner = {}, self.dynamics.columns.owner
        for name, path in self.asked.held_paths().items():
            column = self.numeric_column(name, "series to hold")
            held[column] = self.model.series[owner[column]].analysed(path)
        return held

    def names(self, columns: Ints) -> pd.Index:
        return pd.Index(self.model.labels).take(columns)

    def series_names(self, columns: Ints) -> pd.Index:
        """Like `names`, but without the category."""
        known = self.dynamics.columns
        series = zip(self.model.labels, known.owner, known.code, strict=True)
        labels = [label if code < 0 else self.model.names[k] for label, k, code in series]
        return pd.Index(labels).take(columns)

    @property
    def complete(self) -> bool:
        """Whether every series has an equation."""
        return bool(self.dynamics.explained.all())

    @cached_property
    def sizes(self) -> Floats:
        """The push in each cause, in z-scores."""
        if self.asked.size != "sd":
            return float(self.asked.size or 1) / self.dynamics.columns.unit[self.causes]
        if self.asked.order:
            spreads = np.diag(self._ordered)[self.causes]
        else:
            errors = np.sqrt(self.dynamics.variances[self.causes])
            spreads = errors * np.abs(self.impulses.multipliers)
        return np.where(spreads > 0, spreads, 1.0)

    @cached_property
    def round_steps(self) -> Floats:
        """The step of each cause's sentences, in its units. It is 1 if a size was asked for.

        A nonlinear model knows nothing of a jump far beyond the shocks that it has seen.
        """
        model, causes = self.dynamics, self.causes
        if self.asked.size is not None:
            return np.ones(len(causes))
        steps = np.array([self.measures[name].step for name in self.names(causes)])
        if model.is_linear:
            return steps
        shocks = (model.typical_shocks * model.columns.unit)[causes]
        within = np.minimum(steps, [round_step(shock) if shock else np.inf for shock in shocks])
        return np.where(model.columns.continuous[causes], within, steps)

    @property
    def pushes(self) -> Floats:
        """What is simulated, in z-scores."""
        return self.sizes * self.round_steps

    @property
    def units(self) -> Floats:
        """(columns, causes): takes a response per z-score to the user's units."""
        return np.outer(self.dynamics.columns.unit, self.sizes)

    def impacts(self, causes: Ints) -> Impacts:
        """Without an order, only an exogenous cause moves other errors."""
        moves, exogenous = np.zeros((self.dynamics.size, len(causes))), self.dynamics.exogenous
        if self.asked.order:
            own = np.diag(self._ordered)[causes]
            moves = self._ordered[:, causes] / np.where(own > 0, own, np.inf)
        else:
            slot, place = np.nonzero(causes[:, None] == exogenous)
            moves[:, slot] = self._on_exogenous[:, place]
            moves[exogenous] = 0.0
        moves[causes, np.arange(len(causes))] = 1.0
        return Impacts(causes, moves, final=bool(self.asked.order))

    def shocks(self, order: Ints) -> Floats:
        """(columns, shocks): how far one standard deviation of each moves each error."""
        model = self.dynamics
        if self.asked.order:
            return np.asarray(self._ordered - model.same_step_links @ self._ordered)
        return self._in_order(model.error_covariance(), order)

    @cached_property
    def undirected(self) -> tuple[Ints, Floats]:
        """The pairs whose errors are correlated beyond doubt, in no known order.

        Also (pairs, 2): the slope of the second's error on the first's, and the other way round.
        The exogenous series come first, so two others are compared with what these move taken out.
        """
        model, owner = self.dynamics, self.dynamics.columns.owner
        pairs, exogenous = model.pairs, np.isin(model.pairs, model.exogenous)
        if self.asked.order or not len(pairs):
            return pairs[:0], np.empty((0, 2))
        explained = model.error_covariance(model.exogenous)[pairs] * ~exogenous[..., None]
        explained = explained @ self._on_exogenous[pairs].swapaxes(1, 2)
        variances = np.maximum(model.variances[pairs] - explained[:, [0, 1], [0, 1]], 1e-30)
        covariance = model.correlations * np.sqrt(model.variances[pairs].prod(axis=1))
        slopes = (covariance - explained[:, 0, 1])[:, None] / variances
        freedom = np.median([equation.freedom for equation in model.equations])
        chi2 = freedom * np.arctanh(np.sqrt(slopes.prod(axis=1)).clip(max=0.999)) ** 2
        open_ = (owner[pairs[:, 0]] != owner[pairs[:, 1]]) & ~exogenous.any(axis=1)
        open_ &= chi2 > chi2_cut(self._alpha / len(pairs))
        return pairs[open_], slopes[open_]

    def impacts_if_first(self, causes: Ints) -> Impacts | None:
        """`impacts` if each cause comes before those it is correlated with; None if the same."""
        (pairs, slopes), moves = self.undirected, self.impacts(causes).moves
        slots = np.full(self.dynamics.size, -1)
        slots[causes] = np.arange(len(causes))
        pushed = slots[pairs] >= 0
        moves[pairs[:, ::-1][pushed], slots[pairs[pushed]]] += slopes[pushed]
        return Impacts(causes, moves) if pushed.any() else None

    @property
    def reversed_order(self) -> Ints:
        """`order` the other way round, except that the exogenous series stay first."""
        turned = self.order[::-1]
        return turned[np.argsort(~np.isin(turned, self.dynamics.exogenous), kind="stable")]

    def notes(self) -> list[str]:
        model = self.dynamics
        notes = [
            "A cause is pushed once, at step 0, and then goes its own way, which may carry it "
            "further. For a lasting change, give hold= (--hold)."
        ] * (self.asked.hold is None)
        if len(self.undirected[0]):
            pairs = [
                " with ".join(str(self.model.labels[k]) for k in p) for p in self.undirected[0]
            ]
            notes.append(
                f"Within a step, {listed(pairs, 4)} move together in an order that the data do not "
                "show, so both orders are given. `response` has the cause last, and "
                "`response_if_first` has it first; `share` follows the columns, and "
                "`share_if_reversed` goes the other way. Settle it with order= (--order)."
            )
        if self.model is not self.fitted:
            notes.append(
                "Between series with a unit root, even a link too weak to be selected adds up. So "
                "responses, paths, shares and what-ifs come from a plain VAR among those series."
            )
        if model is not self.model.dynamics:
            notes.append(
                "As fitted, the model would grow without bound, so it was damped. Do not rely "
                "on its later steps."
            )
        if not model.is_linear:
            notes.append(
                "The model is nonlinear. Responses are simulated averages over its states; shares, "
                "spectra and the split into paths come from the lines that fit its curves best."
                + " The tables have the response to each sentence's push, divided by that push."
                * (self.asked.size is None)
            )
        if not self.complete:
            given = listed(list(self.names(np.flatnonzero(~model.explained))))
            notes.append(
                f"The model does not explain {given}: a push there lasts one step, nothing passes "
                "through, and there are no shares or spectra. For those, fit it without targets."
            )
        return notes

    @cached_property
    def _ordered(self) -> Floats:
        """(columns, shocks): what each shock does to the columns, in the user's order."""
        shocks = self._in_order(self.dynamics.forecast_covariance, self.order)
        return np.where(np.abs(shocks) > 1e-12, shocks, 0.0)

    def _in_order(self, covariance: Floats, order: Ints) -> Floats:
        """The Cholesky factor, except that no exogenous series moves another."""
        shocks, exogenous = ordered_shocks(covariance, order), self.dynamics.exogenous
        if len(np.unique(self.dynamics.columns.owner[exogenous])) > 1:
            among = np.ix_(exogenous, exogenous)
            same = np.equal.outer(*[self.dynamics.columns.owner[exogenous]] * 2)
            alone = ordered_shocks(covariance[among] * same, np.arange(len(exogenous)))
            shocks[:, exogenous] = shocks[:, exogenous] @ np.linalg.pinv(shocks[among]) @ alone
            shocks[exogenous] = 0.0
            shocks[among] = alone
        return shocks

    @cached_property
    def _on_exogenous(self) -> Floats:
        """(columns, exogenous): the slopes of each error on those of the exogenous columns."""
        covariance = self.dynamics.error_covariance(self.dynamics.exogenous)
        return covariance @ np.linalg.pinv(covariance[self.dynamics.exogenous], hermitian=True)

    def _columns_of(self, name: Any, role: str) -> Ints:
        series = find(self.model.names, name, role)
        return np.flatnonzero(self.dynamics.columns.owner == series)

    def _order(self) -> Ints:
        """Hidden and exogenous columns, those that the user ordered, then the others.

        These stand as they are, except that with an order a same-step cause precedes its effect.
        """
        named = [
            k
            for name in as_list(self.asked.order)
            for k in self._columns_of(name, "series to order")
        ]
        if len(set(named)) < len(named):
            raise SettingError("order names a series twice. Give each once, the first mover first.")
        model = self.dynamics
        first = [
            k for k in [*np.flatnonzero(model.columns.hidden), *model.exogenous] if k not in named
        ]
        rest = np.arange(model.size)
        if named:
            reach = csgraph.shortest_path(sparse.csr_array(model.same_step_links != 0))
            rest = np.argsort(np.isfinite(reach).sum(axis=1), kind="stable")
        return np.array(list(dict.fromkeys([*first, *named, *rest])))
