"""The fitted preparation, and the views of a panel that it offers."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.panel import Panel
from lagwise.prepare.patterns import Pattern, pattern_matrix, within
from lagwise.stats.windows import Timeline, in_chunks


@dataclass(frozen=True)
class Treatment:
    """What is done to one series.

    Attributes:
        centre, scale: its mean and standard deviation, in the user's units.
        patterns, coefficients: the patterns found in it, and their sizes once it is scaled.
        offsets: its level once the patterns are removed: one, or one for each trial.
        differences: how many differences make it stationary.
        subtract: False for a discrete series, whose patterns serve only as covariates.
        profile: what the patterns leave at each phase of a long season, if anything.
    """

    centre: float = 0.0
    scale: float = 1.0
    patterns: tuple[Pattern, ...] = ()
    coefficients: tuple[float, ...] = ()
    offsets: tuple[float, ...] = (0.0,)
    differences: int = 0
    subtract: bool = True
    profile: tuple[float, ...] = ()

    @property
    def by_trial(self) -> bool:
        return len(self.offsets) > 1

    @property
    def changes_levels(self) -> bool:
        return self.subtract and (bool(self.patterns) or self.by_trial)

    def baseline(self, timeline: Timeline) -> Floats:
        """The part of the scaled series that the clock and the trial explain."""
        if not self.changes_levels:
            return np.zeros(len(timeline))
        # A trial that the fit never saw gets the mean level.
        offsets = np.array([*self.offsets, np.mean(self.offsets)])
        baseline = offsets[np.minimum(timeline.trial, len(self.offsets))]
        for piece in in_chunks(timeline.steps, len(self.coefficients)):
            columns = pattern_matrix(self.patterns, timeline.steps[piece], timeline.trial[piece])
            baseline[piece] += columns @ np.array(self.coefficients)
        if self.profile:
            baseline += np.array(self.profile)[timeline.steps % len(self.profile)]
        return baseline


@dataclass(frozen=True)
class Preparation:
    """A treatment for each series. Fitted on some rows, it applies to any, and can be undone."""

    treatments: tuple[Treatment, ...]
    notes: tuple[str, ...] = ()

    def apply(self, panel: Panel) -> Prepared:
        centres = np.array([treatment.centre for treatment in self.treatments])
        scaled = panel.values - centres
        scaled /= np.array([treatment.scale for treatment in self.treatments])
        return Prepared(
            names=panel.names,
            categories=tuple(series.categories for series in panel.series),
            kinds=tuple(series.kind for series in panel.series),
            timeline=Timeline(panel.trial, panel.steps),
            scaled=scaled,
            preparation=self,
        )

    def restore(self, series: int, levels: Floats, timeline: Timeline) -> Floats:
        """One column of `Prepared.levels`, or a forecast of it, back in the user's units."""
        treatment = self.treatments[series]
        return (levels + treatment.baseline(timeline)) * treatment.scale + treatment.centre

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Preparation:
        treatments = tuple(
            Treatment(
                **fields
                | {
                    "patterns": tuple(Pattern(**pattern) for pattern in fields["patterns"]),
                    "coefficients": tuple(fields["coefficients"]),
                    "offsets": tuple(fields["offsets"]),
                    "profile": tuple(fields["profile"]),
                }
            )
            for fields in record["treatments"]
        )
        return cls(treatments, tuple(record["notes"]))


@dataclass(frozen=True, eq=False)
class Prepared:
    """A panel as the methods see it: three (rows, series) views, with NaN for gaps.

    - `scaled`: z-scores.
    - `levels`: `scaled` less its trends, seasons, shifts and trial levels. For models that
      include each series' own past, and so can live with a unit root.
    - `stationary`: `levels`, differenced where there is a unit root, and z-scored again.

    A categorical series keeps its codes in every view, and a binary one keeps two values.
    Regression tests use `levels` together with `covariates` and `groups`. The views are shared:
    never write to them.

    `controls` is (rows, columns): the user's covariates, to be included untested at the same
    step, with NaN for gaps.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]
    timeline: Timeline
    scaled: Floats
    preparation: Preparation
    controls: Floats | None = None
    control_names: tuple[str, ...] = ()

    @property
    def n_rows(self) -> int:
        return int(self.scaled.shape[0])

    @property
    def n_series(self) -> int:
        return int(self.scaled.shape[1])

    @cached_property
    def categorical(self) -> Bools:
        return np.array([kind == "categorical" for kind in self.kinds])

    @cached_property
    def missing(self) -> Bools:
        return np.isnan(self.scaled)

    @cached_property
    def gappy(self) -> Bools:
        """Which series have any gap."""
        return np.asarray(self.missing.any(axis=0))

    @cached_property
    def differences(self) -> Ints:
        return np.array([treatment.differences for treatment in self.preparation.treatments])

    @cached_property
    def levels(self) -> Floats:
        treatments = self.preparation.treatments
        if not any(treatment.changes_levels for treatment in treatments):
            return self.scaled
        levels = self.scaled.copy()
        for series, treatment in enumerate(treatments):
            levels[:, series] -= treatment.baseline(self.timeline)
            if np.nanmax(np.abs(levels[:, series]), initial=0.0) < 1e-6:
                levels[:, series] *= 0.0  # all pattern: what is left is rounding error
        return levels

    @cached_property
    def stationary(self) -> Floats:
        if self.levels is self.scaled and not self.differences.any():
            return self.scaled
        stationary = self.levels.copy()
        for series in np.flatnonzero(~self.categorical):
            column = stationary[:, series]
            for _ in range(self.differences[series]):
                column -= self.timeline.shift(column, 1)
            column -= np.nanmean(column)
            column /= np.nanstd(column) or 1.0
        return stationary

    def as_columns(self, view: Floats, drop_one: bool = False) -> tuple[Floats, Ints]:
        """`view` with each categorical series as z-scored indicators, and each column's series.

        `drop_one` leaves out the commonest category, which the others determine.
        """
        if not self.categorical.any():
            return view, np.arange(self.n_series)
        groups = [
            _indicators(view[:, series], drop_one)
            if self.categorical[series]
            else view[:, [series]]
            for series in range(self.n_series)
        ]
        widths = [group.shape[1] for group in groups]
        return np.hstack(groups), np.repeat(np.arange(self.n_series), widths)

    def patterns(self, series: int | None = None) -> tuple[Pattern, ...]:
        """The patterns of one series, or the commonest of all: as many as the rows can bear."""
        if series is not None and not self.categorical[series]:
            return self.preparation.treatments[series].patterns
        return self._commonest_patterns

    @cached_property
    def _commonest_patterns(self) -> tuple[Pattern, ...]:
        found = Counter(p for treatment in self.preparation.treatments for p in treatment.patterns)
        ranked = sorted(found, key=lambda p: (-found[p], p.kind, p.value, p.trial or 0))
        return within(ranked, min(self.n_rows // 6, 120))

    def covariates(self, patterns: tuple[Pattern, ...], rows: Ints) -> Floats:
        """(rows, columns) of `patterns`, to be included untested in a regression."""
        return pattern_matrix(patterns, self.timeline.steps[rows], self.timeline.trial[rows])

    def groups(self, series: int | None = None) -> Ints:
        """Which intercept each row has: its trial's if `series`, or any, has trial levels."""
        treatments = self.preparation.treatments
        if series is not None and not self.categorical[series]:
            treatments = (treatments[series],)
        by_trial = any(treatment.by_trial for treatment in treatments)
        return self.timeline.trial if by_trial else np.zeros(self.n_rows, dtype=int)


def _indicators(codes: Floats, drop_one: bool) -> Floats:
    present, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    if drop_one and len(present) > 1:
        present, counts = np.delete(present, counts.argmax()), np.delete(counts, counts.argmax())
    share = counts / np.count_nonzero(~np.isnan(codes))
    indicators = ((codes[:, None] == present) - share) / np.sqrt(share * (1 - share) + 1e-300)
    indicators[np.isnan(codes)] = np.nan
    return indicators
