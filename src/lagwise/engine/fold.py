"""One fold of the forecast check: everything is fitted on the rows before it.

No trend or season is extrapolated, since a poor extrapolation would swamp the differences
between the models. A drifting series is measured against its own recent past instead.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data import Panel
from lagwise.engine.analysis import Analysis
from lagwise.engine.machine import choose_device
from lagwise.engine.verdict import judge_pairs
from lagwise.errors import DataError
from lagwise.method.base import Method
from lagwise.method.registry import load_forecaster
from lagwise.prepare.preparation import Treatment
from lagwise.stats.past_model import fit_past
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
        past: those series' rows before `start`.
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
        self.past = self.analysis.panel
        self.target, self.start, self.window = target, start, window
        self.timeline = Timeline(panel.trial[:stop], panel.steps[:stop])
        self.actual = panel.values[:stop, target]
        self.persistence = self.timeline.shift(carried_forward(self.actual, self.timeline), 1)
        self.rows = start + np.flatnonzero(~np.isnan(self.actual + self.persistence)[start:])

        treatments = self.analysis.prepared.preparation.treatments
        groups = []
        for position, treatment in zip(self.usable, treatments, strict=True):
            values = panel.values[:stop, position]
            if panel.series[position].kind == "categorical":
                seen = np.unique(values[:start][~np.isnan(values[:start])])
                groups.append(1.0 * (carried_forward(values, self.timeline)[:, None] == seen))
                continue
            scaled = carried_forward((values - treatment.centre) / treatment.scale, self.timeline)
            base = self._base(scaled, treatment)
            groups.append((scaled - base)[:, None])
            if position == target:
                self.scale = treatment.scale
                self.anchor = treatment.centre + self.scale * (base + self._linear(scaled - base))
        self.inputs = np.hstack(groups)
        self.inputs = np.where(
            np.isnan(self.inputs), np.nanmean(self.inputs[:start], axis=0), self.inputs
        )
        self.owner = np.repeat(self.usable, [group.shape[1] for group in groups])

    def causes(self, method: Method) -> frozenset[int]:
        """The series that `method` finds to help forecast the target, directly or not."""
        if not self.analysis.examined.any():
            return frozenset()
        task = self.analysis.task(method)
        pairs = judge_pairs(task, self.analysis.run(method, task))
        node = self.analysis.nodes.of_series
        found = np.isin(node, node[pairs["cause"][pairs["status"] != ""]])
        return frozenset(np.array(self.usable)[found].tolist())

    def score(self, causes: Mapping[str, frozenset[int]], hidden: int, steps: int) -> Scored:
        """The forecasts of the baselines, and from each method's `causes`."""
        asked = self.analysis.question
        device = choose_device(asked.device, True, self.analysis.jobs)
        inputs = {ALONE: frozenset[int](), EVERYTHING: frozenset(self.usable) - {self.target}}
        inputs |= causes
        made = {s: self.forecast(s, hidden, steps, asked.seed, device) for s in {*inputs.values()}}
        forecasts = {name: made[chosen] for name, chosen in inputs.items()}
        forecasts[PERSISTENCE] = self.persistence[self.rows]
        return Scored(self.start, self.window, self.rows, forecasts, causes)

    def forecast(
        self, causes: Collection[int], hidden: int, steps: int, seed: int, device: str
    ) -> Floats:
        """The target at `rows`, from its own past and that of `causes`, in its own units.

        The LSTM learns what a linear forecast from the target's past leaves. Unused series are
        zeroed, not dropped, so every model starts from the same weights and compiles once.
        """
        inputs = self.inputs * np.isin(self.owner, [self.target, *causes])
        rest, past = (self.actual - self.anchor) / self.scale, slice(self.start)
        network = load_forecaster()(
            inputs[past],
            rest[past],
            Timeline(self.past.trial, self.past.steps),
            np.arange(self.start),
            window=self.window,
            hidden=hidden,
            steps=steps,
            seed=seed,
            device=device,
        )
        learnt = network.predict(inputs, self.timeline, self.rows)
        return self.anchor[self.rows] + self.scale * learnt

    def _base(self, scaled: Floats, treatment: Treatment) -> Floats:
        """What a series is measured from: its last value, its recent mean, or nothing."""
        if treatment.differences:
            return self.timeline.shift(scaled, 1)
        slow = any(
            pattern.kind != "seasons" or pattern.value * self.start < 3
            for pattern in treatment.patterns
        )
        if slow or treatment.by_trial:
            return _recent_mean(scaled, self.timeline, 2 * self.window)
        return np.zeros(len(scaled))

    def _linear(self, centred: Floats) -> Floats:
        """A forecast of the target from a few of its own lags, fitted before `start`."""
        seen = np.where(np.isnan(self.actual), np.nan, centred)[: self.start]
        timeline = Timeline(self.past.trial, self.past.steps)
        mean = np.nanmean(seen)
        model = fit_past(seen, centred[: self.start, None] - mean, timeline, self.window)
        past = self.timeline.window(centred - mean, np.arange(len(centred)), model.terms[:, 1])
        return mean + np.nan_to_num(past) @ model.weights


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
