"""Which series went wrong first in an incident."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lagwise.errors import DataError
from lagwise.io import Panel
from lagwise.io.names import listed as listed_names
from lagwise.io.names import locate, quoted
from lagwise.result.answer import Report
from lagwise.show.colours import FAINT, INK, PALETTE, UNSIGNED
from lagwise.stats.departures import FEWEST_CALM, Departures, stretches
from lagwise.stats.windows import Timeline
from lagwise.studies.explain_input import moment_text, moments_of, read_incident, row_of
from lagwise.studies.explain_ranking import Ranking, rank
from lagwise.text import cell_text
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHORTLIST, _MOST_PRINTED = 3, 10
_FEWEST_DRAWN, _MOST_DRAWN = 30, 300  # rows on each side of the start
_ALIKE, _USUAL = 0.99, 2  # a correlation, and calm units
_TERMS = {
    "score": "ranks the series of one incident, and has no unit; higher is more likely the root",
    "onset": "when the series left its calm behaviour; empty if it did not clearly do so",
    "change": "its mean while it was away, less its calm median, in its own units",
    "swing": "its standard deviation while it was away, in its own units",
    "size": "its root mean square distance from the calm median while it was away, in calm units",
    "explained": "the share of its squared forecast errors that the other series' past removes",
    "follows": "the series whose past does that, if the share is a half or more",
}
_CALM_UNIT = "a series' usual distance from its median before the incident"


def explain(data: Any, since: Any = None, target: Any = None, **reading: Any) -> Explanation:
    """Rank the series by how likely each is to be the root of an incident.

    The root is taken to depart early, and in a way that the past of the others does not forecast.
    The answer is a shortlist of where to look, not a proof.

    Parameters
    ----------
    data
        Anything that `discover` takes, as one recording: calm rows, and then the incident.
    since
        About when the incident began: a time, or a row number from 0. The start is sought near it.
        By default it is sought in the whole table.
    target
        The symptom. It is not a candidate, and series that move with it rank higher.
    **reading
        Options of `lagwise.read`, such as `columns`, `time` or `resample`.

    Returns
    -------
    Explanation

    References
    ----------
    Page (1954). Continuous inspection schemes. Biometrika 41, 100-115.

    Brown, Durbin and Evans (1975). Techniques for testing the constancy of regression
    relationships over time. Journal of the Royal Statistical Society B 37, 149-192.

    Examples
    --------
    >>> import lagwise
    >>> import numpy as np
    >>> data = np.random.default_rng(0).normal(size=(300, 3))
    >>> data[250:, 1] += 6
    >>> data[1:, 2] += 2 * data[:-1, 1]
    >>> lagwise.explain(data, since=255).headline()
    'The incident starts at row 250. Look first at x1'
    """
    panel, places = read_incident(data, target, reading)
    row = None if since is None else row_of(panel, places, since)
    symptom = None if target is None else locate(panel, target, "target")
    ranking = rank(panel.values, Timeline(panel.trial, panel.steps), row, symptom)
    return Explanation.of(panel, ranking, row, symptom)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Report):
    """Where to look for the root of an incident.

    Attributes
    ----------
    causes : DataFrame
        A row for each candidate, the likeliest root first: series, score, onset, and its `change`
        and `swing` in its own units; their joint `size` in calm units; and the share of it that is
        `explained` by the past of the series that it `follows`.
    unusual : bool
        Whether the rows from the start on differ from the calm ones at all.
    start
        The start that was taken: a time, or a row number if there is no clock.
    target
        The symptom, if one was given.
    departures : DataFrame
        The shortlist and the symptom around the start, in calm units and in order of onset.
    """

    causes: pd.DataFrame
    unusual: bool
    start: Any
    target: Any
    departures: pd.DataFrame
    notes: list[str]
    _symptom: pd.DataFrame
    _facts: list[str]
    _clocked: bool

    TABLES = ("causes",)
    DATA = "alert"
    # These are dated, but hold only changes and calm units.
    READINGS = dict.fromkeys(("causes", "departures", "_symptom"), False)

    @classmethod
    def of(cls, panel: Panel, ranking: Ranking, since: int | None, symptom: int | None) -> Self:
        found, start = ranking.found, ranking.start
        judged = ~np.isnan(found.errors[start:]).all(axis=0)
        is_symptom = np.arange(panel.n_series) == symptom
        if not (judged & ~is_symptom).any() or (is_symptom & ~judged).any():
            which = "No series has" if (judged <= is_symptom).all() else "The target lacks"
            raise DataError(
                f"{which} {FEWEST_CALM} readings before the incident and one during it. Give more "
                "rows, or another start."
            )
        table = _describe(panel, ranking).sort_values("score", ascending=False, kind="stable")
        causes, own = table[(judged & ~is_symptom)[table.index]], table[is_symptom[table.index]]
        drawn = pd.concat([causes[:_SHORTLIST], own]).sort_values("onset", kind="stable")
        reach = int(np.clip(panel.n_rows - start, _FEWEST_DRAWN, _MOST_DRAWN))
        rows = np.arange(max(start - reach, 0), min(start + reach, panel.n_rows))
        index = moments_of(panel, rows).rename(panel.clock.name if panel.clock else "row")
        notes = [_start_note(panel, ranking, since), *panel.notes, *_unjudged(panel, found, judged)]
        if ranking.unusual:
            notes[1:1] = _alike(panel, found.levels[rows], list(causes.index[:_SHORTLIST]))
            notes.append(f"This is a shortlist, not a proof. A calm unit is {_CALM_UNIT}.")
        return cls(
            causes=causes.reset_index(drop=True),
            unusual=ranking.unusual,
            start=moments_of(panel, [start]).tolist()[0],
            target=None if symptom is None else panel.labels[symptom],
            departures=pd.DataFrame(found.levels[rows][:, drawn.index], index, drawn["series"]),
            notes=notes,
            _symptom=own,
            _facts=[*panel.sources[:3], f"{panel.n_series:,} series", counted(panel.n_rows, "row")],
            _clocked=panel.times is not None,
        )

    @property
    def alert(self) -> pd.DataFrame:
        """`causes` with each `reason` in words, and with `unusual` and `start` on every row."""
        reasons = [self._reason(one) for one in self.causes.to_dict("records")]
        return self.causes.assign(reason=reasons, unusual=self.unusual, start=self.start)

    def headline(self) -> str:
        start = self._when(self.start)
        if not self.unusual:
            return f"Nothing unusual from {start} on: the calm rows vary about as much"
        return f"The incident starts at {start}. Look first at {self.causes['series'].iloc[0]}"

    def sentences(self) -> dict[str, list[str]]:
        if not self.unusual:
            return {}
        return {
            "Shortlist": [self._reason(one) for one in self.causes[:_SHORTLIST].to_dict("records")],
            "Symptom": [self._reason(one) for one in self._symptom.to_dict("records")],
        }

    def sections(self) -> dict[str, pd.DataFrame]:
        shown = self.causes[: _MOST_PRINTED if self.unusual else _SHORTLIST]
        heading = "Ranking" if self.unusual else "The least calm"
        if len(shown) < len(self.causes):
            heading += f" ({len(shown)} of {len(self.causes):,} series)"
        return {heading: self._worded(shown)[["series", "score", "onset", "change", "size"]]}

    def _worded(self, table: pd.DataFrame) -> pd.DataFrame:
        """With every digit of an onset, which a table would round like any other number."""
        return table.assign(onset=["" if pd.isna(at) else moment_text(at) for at in table["onset"]])

    def _when(self, moment: Any) -> str:
        named = "" if isinstance(moment, pd.Timestamp) else "time " if self._clocked else "row "
        return named + moment_text(moment)

    def _reason(self, one: dict[Any, Any]) -> str:
        if abs(one["change"]) * 2 >= one["swing"]:
            verb = "rose" if one["change"] > 0 else "fell"
            moved = f"{verb} by {cell_text(abs(one['change']))} on average"
        else:
            moved = f"swung by about {cell_text(one['swing'])} either way"
        moved += f" ({cell_text(one['size'])} calm units)"
        if pd.isna(one["onset"]):
            return f"{one['series']} {moved}, which is not clearly beyond its calm behaviour."
        why = "The other series' past does not account for that"
        if one["follows"]:
            why = f"The past of {one['follows']} accounts for {one['explained']:.0%} of that"
        # A series can break with its forecast and yet stay in its usual range.
        departed = "departed" if one["size"] >= _USUAL else "departed from its forecast"
        return f"{one['series']} {departed} at {self._when(one['onset'])}, and {moved}. {why}."

    def plot(self) -> Figure:
        """The shortlist and the symptom around the start, in calm units and in order of onset."""
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        from lagwise.show.style import label, new_figure

        onsets = pd.concat([self.causes[:_SHORTLIST], self._symptom]).set_index("series")["onset"]
        at, count = self.departures.index, self.departures.shape[1]
        figure = new_figure(7, 0.6 + 1.25 * count)
        panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
        for axes, (name, levels) in zip(panels, self.departures.items(), strict=True):
            place, seen = list(onsets.index).index(name), levels.dropna()
            role = "symptom" if name == self.target else f"rank {place + 1}"
            colour = UNSIGNED if name == self.target else PALETTE[0]
            axes.axhspan(-_USUAL, _USUAL, color=FAINT, linewidth=0)
            axes.axvline(self.start, color=INK, linewidth=0.7, linestyle="--")
            axes.plot(seen.index.to_numpy(), seen.to_numpy(), ".-", color=colour, lw=1, ms=2.5)
            if pd.notna(onset := onsets.iloc[place]):
                role += f", from {self._when(onset)}"
                axes.plot([onset], [levels[at == onset].iloc[0]], "o", color=PALETTE[1], ms=5)
            axes.set_title(f"{label(name, 48)} ({role})", fontsize=9, loc="left")
        if isinstance(at, pd.DatetimeIndex):
            ticks = AutoDateLocator()
            words = ConciseDateFormatter(ticks)
            panels[-1].xaxis.set(major_locator=ticks, major_formatter=words)
        panels[-1].set_xlabel(f"{label(at.name, 30)} (dashes: the start; large dot: the onset)")
        figure.supylabel(f"departure in calm units (band: ±{_USUAL})", fontsize=10)
        return figure

    def _write(self, folder: str | PathLike[str]) -> None:
        from lagwise.show.page import save_study

        said = self.sentences()
        symptom = [f"The symptom, {text}" for text in said.get("Symptom", [])]
        save_study(
            folder,
            title="Which series went wrong first",
            facts=self._facts,
            findings=[self.headline(), *said.get("Shortlist", []), *symptom],
            tables={"causes": self.causes},
            reworded={"causes": self._worded(self.causes)},
            terms=_TERMS,
            figures={"departures_in_order_of_onset": self.plot()},
            notes=self.notes,
        )


def _describe(panel: Panel, ranking: Ranking) -> pd.DataFrame:
    """A row for each series, on the rows of its departure, or else on all of the incident's."""
    found, rows = ranking.found, []
    onsets, ends = stretches(found, ranking.start)
    for one, drivers in enumerate(found.drivers):
        away = slice(max(int(onsets[one]), ranking.start), ends[one])
        levels = found.levels[away, one][~np.isnan(found.levels[away, one])]
        mean, spread = (levels.mean(), levels.std()) if len(levels) else (np.nan, np.nan)
        left, own = (np.nansum(e[away, one] ** 2) for e in (found.errors, found.own_errors))
        explained = max(float(1 - left / own), 0.0) if own else 0.0
        rows.append(
            {
                "change": mean * found.unit[one],
                "swing": spread * found.unit[one],
                "size": np.hypot(mean, spread),
                "explained": explained,
                "follows": listed([panel.labels[k] for k in drivers if explained >= 0.5]),
            }
        )
    onset = moments_of(panel, onsets).where(onsets >= 0)
    first = pd.DataFrame({"series": panel.labels, "score": ranking.scores, "onset": onset})
    return first.join(pd.DataFrame(rows))


def _start_note(panel: Panel, ranking: Ranking, since: int | None) -> str:
    calm = f"The first {counted(ranking.found.calm, 'row')} were taken for calm."
    if since is None:
        return f"No start was given, so the likeliest in the table was taken. {calm}"
    if not (moved := ranking.start - since):
        return f"The start is the one given. {calm}"
    side = "after" if moved > 0 else "before"
    return f"The likeliest start is {counted(abs(moved), 'row')} {side} the one given. {calm}"


def _unjudged(panel: Panel, found: Departures, judged: Any) -> list[str]:
    silent = ~judged & (np.isnan(found.errors[: found.calm]).mean(axis=0) < 0.5)
    labels = np.array(panel.names)
    reasons = {
        "no readings from the start on, which may itself be the fault": silent,
        "too few readings": ~judged & ~silent,
    }
    return [
        f"Not ranked, with {why}: {listed_names(labels[k])}."
        for why, k in reasons.items()
        if k.any()
    ]


def _alike(panel: Panel, levels: Any, shortlist: list[int]) -> list[str]:
    """A note on the near-copies of the first series, whose order among them means little."""
    alike = pd.DataFrame(levels[:, shortlist]).corr().to_numpy()[0, 1:] > _ALIKE
    first, *others = (panel.labels[one] for one in shortlist)
    names = listed_names([name for name, close in zip(others, alike, strict=True) if close])
    note = f"{quoted(first)} moves almost exactly like {names}, so their order is unsure."
    return [note] if names else []
