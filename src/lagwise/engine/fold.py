"""One fold of the forecast check: everything is fitted on the rows before it.

No trend or season is extrapolated, since a poor extrapolation would swamp the differences
between the models. A drifting series is measured against its own recent past instead.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.engine.analysis import Analysis
from lagwise.engine.machine import choose_device
from lagwise.engine.verdict import judge_pairs
from lagwise.errors import DataError
from lagwise.io import Panel
from lagwise.method.base import Method
from lagwise.method.registry import load_forecaster
from lagwise.prepare.preparation import Treatment
from lagwise.stats.forecaster import SparseForecaster
from lagwise.stats.terms import Term
from lagwise.stats.windows import Timeline
from lagwise.wording import counted

BASELINES = PERSISTENCE, ALONE, EVERYTHING = "persistence", "target alone", "all series"
_WINDOW = 24
_LEAST_TRAINING, _LEAST_PER_FOLD = 30, 5


@dataclass(frozen=True, eq=False)
class Scored:
    """Each model's forecasts of `rows`, and each method's causes, learnt before row `start`."""

    start: int
    window: int
    rows: Ints
    forecasts: dict[str, Floats]
    causes: Mapping[str, frozenset[int]]


def fold_bounds(panel: Panel, target: int, folds: int) -> list[int]:
    """The first row of each fold, then the end. Folds share the target's readings evenly."""
    name = panel.names[target]
    if panel.series[target].kind == "categorical":
        raise DataError(f"{name!r} is categorical, so it has no error in units. Choose a number.")
    timeline, known = (
        Timeline(panel.trial, panel.steps, panel.wanted),
        ~np.isnan(panel.values[:, target]),
    )
    rows = np.flatnonzero(known & np.roll(known, 1) & (timeline.age > 0) & timeline.wanted)
    needed = 2 * max(_LEAST_TRAINING, _LEAST_PER_FOLD * folds)
    if len(rows) < needed:
        cure = "Use fewer folds." if len(rows) >= 2 * _LEAST_TRAINING else "Use longer data."
        raise DataError(
            f"{name!r} has {counted(len(rows), 'reading')} that follow another, and a forecast "
            f"check in {counted(folds, 'fold')} needs {needed}. {cure}"
        )
    firsts = [int(part[0]) for part in np.array_split(rows[len(rows) // 2 :], folds)]
    return [*firsts, panel.n_rows]


def default_window(panel: Panel, start: int, max_lag: int | None) -> int:
    run = Timeline(panel.trial[:start], panel.steps[:start]).typical_run
    return max(min(_WINDOW, run // 4), min(max_lag or 1, run // 2), 1)


class Fold:
    """Forecasts of the `target` at rows `start` to `stop`, each made one row ahead.

    Attributes:
        usable: the series that vary before `start`, as positions in the whole panel.
        analysis: the question, put to those series' rows before `start`.
        rows: the rows to score: those with a reading, and an earlier one in their run.
    """

    def __init__(self, analysis: Analysis, target: int, start: int, stop: int, window: int) -> None:
        panel = analysis.panel
        self.usable = [k for k in range(panel.n_series) if _varies(panel.values[:start, k])]
        if target not in self.usable:
            raise DataError(
                f"{panel.names[target]!r} does not vary in the first {start:,} rows, so nothing "
                "can be learnt from them. Leave out the rows before it starts."
            )
        self.usable.sort(key=lambda position: panel.names[position])
        self.analysis = analysis.part(slice(start), self.usable)
        self.target, self.start, self.window = target, start, window
        self.timeline = Timeline(panel.trial, panel.steps, panel.wanted).take(slice(stop))
        # Wild and stuck readings are not learnt from. Later rows stay as they were read.
        readings = panel.values[:stop].copy()
        blank = self.analysis.prepared.missing
        readings[:start, self.usable] = np.where(blank, np.nan, self.analysis.panel.values)
        actual = readings[:, target]
        self.persistence = self.timeline.shift(carried_forward(actual, self.timeline), 1)
        known = np.flatnonzero(~np.isnan(actual + self.persistence) & self.timeline.wanted)
        self.training, self.rows = known[known < start], known[known >= start]

        treatments = self.analysis.prepared.preparation.treatments
        self.scale = treatments[self.usable.index(target)].scale
        self.change = (actual - self.persistence) / self.scale
        groups: list[Floats] = [np.nan_to_num(self.change)[:, None]]
        for position, treatment in zip(self.usable, treatments, strict=True):
            values = carried_forward(readings[:, position], self.timeline)
            if panel.series[position].kind == "categorical":
                seen = np.unique(values[:start][~np.isnan(values[:start])])
                groups.append(1.0 * (values[:, None] == seen))
            else:
                scaled = (values - treatment.centre) / treatment.scale
                groups.append((scaled - self._base(scaled, treatment))[:, None])
        inputs = np.hstack(groups)
        inputs -= np.nanmean(inputs[:start], axis=0)
        self.inputs = np.nan_to_num(inputs / (np.nanstd(inputs[:start], axis=0) + 1e-9))
        self.owner = np.repeat([target, *self.usable], [group.shape[1] for group in groups])

    def causes(self, method: Method) -> frozenset[int]:
        """The series that `method` finds to help forecast the target, directly or not."""
        if not self.analysis.examined.any():
            return frozenset()
        task = self.analysis.task(method)
        pairs = judge_pairs(task, self.analysis.run(method, task))
        node = self.analysis.nodes.of_series
        found = np.isin(node, node[pairs["cause"][pairs["status"] != ""]])
        return frozenset(np.array(self.usable)[found].tolist())

    def score(self, causes: Mapping[str, frozenset[int]], hidden: int | None, steps: int) -> Scored:
        """The forecasts of the baselines, and from each method's `causes`."""
        inputs = {ALONE: frozenset[int](), EVERYTHING: frozenset(self.usable) - {self.target}}
        inputs |= causes
        made = {chosen: self.forecast(chosen, hidden, steps) for chosen in {*inputs.values()}}
        forecasts = {name: made[chosen] for name, chosen in inputs.items()}
        forecasts[PERSISTENCE] = self.persistence[self.rows]
        return Scored(self.start, self.window, self.rows, forecasts, causes)

    def forecast(self, causes: Collection[int], hidden: int | None, steps: int) -> Floats:
        """The target at `rows`, from its own past and that of `causes`, in its own units.

        A regression forecasts its change. With `hidden`, an LSTM learns what that leaves.
        """
        used = np.isin(self.owner, [self.target, *causes])
        columns, last = self.inputs[:, used], np.flatnonzero(self.owner[used] == self.target)[-1]
        model = SparseForecaster.fit(
            columns, self.timeline, self.change, self.training, self.window, [Term(int(last), 1)]
        )
        change = model.predict(columns, self.timeline, self.rows)
        if hidden is not None:
            rest = np.full(self.start, np.nan)
            fitted = model.predict(columns, self.timeline, self.training)
            rest[self.training] = self.change[self.training] - fitted
            # Unused series are zeroed, not dropped, so that every network starts alike.
            change += self._learn(self.inputs * used, rest, hidden, steps)
        return self.persistence[self.rows] + self.scale * change

    def _learn(self, inputs: Floats, rest: Floats, hidden: int, steps: int) -> Floats:
        asked = self.analysis.question
        device = choose_device(asked.device, True, self.analysis.jobs)
        sizes = {"window": self.window, "hidden": hidden, "steps": steps}
        past = inputs[: self.start], rest, self.timeline.take(slice(self.start)), self.training
        network = load_forecaster()(*past, **sizes, seed=asked.seed, device=device)
        return np.asarray(network.predict(inputs, self.timeline, self.rows))

    def _base(self, scaled: Floats, treatment: Treatment) -> Floats:
        """What a series is measured from: its last value, its recent mean, or nothing."""
        if treatment.differences:
            return self.timeline.shift(scaled, 1)
        slow = any(
            pattern.slow or 0 < pattern.value * self.start < 3 for pattern in treatment.patterns
        )
        if slow or treatment.by_trial:
            return _recent_mean(scaled, self.timeline, 2 * self.window)
        return np.zeros(len(scaled))


def carried_forward(values: Floats, timeline: Timeline) -> Floats:
    """Each gap filled with the last reading of its run, if there is one."""
    rows = np.arange(len(values))
    last: Ints = np.maximum.accumulate(np.where(np.isnan(values), -1, rows))
    return np.where(rows - last <= timeline.age, values[last], np.nan)


def _recent_mean(values: Floats, timeline: Timeline, span: int) -> Floats:
    """The mean of the `span` rows before each, or of as many as its run has."""
    rows = np.arange(len(values))
    first = rows - np.minimum(timeline.age, span)
    sums, counts = (np.r_[0, np.cumsum(x)] for x in (np.nan_to_num(values), ~np.isnan(values)))
    known = counts[rows] - counts[first]
    return (sums[rows] - sums[first]) / np.where(known > 0, known, np.nan)


def _varies(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return len(known) >= 10 and bool(known.min() < known.max())
