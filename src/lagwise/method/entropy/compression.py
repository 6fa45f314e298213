"""Piecewise aggregate approximation (PAA), and how far a pair can be compressed."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.entropy.effect import Effect, is_idle
from lagwise.stats.discrete import information
from lagwise.stats.scaling import z_scores
from lagwise.stats.significance import chi2_cut
from lagwise.stats.windows import Timeline

_LEAST_SEGMENTS = 1_000
# So strict that looking at the pair adds next to nothing to the false alarms of the test.
_CLEAR = 0.001


@dataclass(frozen=True, eq=False)
class SegmentGrid:
    """One grid for all series: `size` rows a segment, dropping the odd rows at a run's end."""

    size: int
    starts: Ints
    timeline: Timeline

    @classmethod
    def of(cls, timeline: Timeline, size: int) -> SegmentGrid:
        if size == 1:
            return cls(1, np.arange(len(timeline)), timeline)
        runs = np.diff(timeline.bounds)
        run = np.repeat(np.arange(len(runs)), runs)
        starts = np.flatnonzero((timeline.age % size == 0) & (timeline.age + size <= runs[run]))
        wanted = timeline.wanted[starts[:, None] + np.arange(size)].all(axis=1)
        return cls(size, starts, Timeline(run[starts], timeline.age[starts] // size, wanted))

    def means(self, columns: Floats) -> Floats:
        """(segments, columns) means of (rows, columns); NaN where over half are gaps."""
        cells = columns[self.starts[:, None] + np.arange(self.size)]
        known = np.count_nonzero(~np.isnan(cells), axis=1)
        return np.nansum(cells, axis=1) / np.where(2 * known >= self.size, known, np.nan)

    def compress(self, columns: Floats) -> Floats:
        return columns if self.size == 1 else z_scores(self.means(columns))

    def compress_effect(
        self, effect: Effect, bins: information.Bins, history: int | None
    ) -> Effect:
        """The effect was whitened before, since averaging first would invent reverse links."""
        if self.size == 1:
            return effect
        errors = self.compress(effect.errors)
        present = information.binned(errors[:, 0], bins)
        if effect.categorical:
            present = np.where(present < 0, -1, np.nan_to_num(errors).argmax(axis=1))
        lags = range(1, 2 if history is None else history + 1)
        state = information.combined(
            [information.earlier(present, self.timeline, k) for k in lags], len(present)
        )
        idle = history is None and is_idle(state, present)
        return replace(
            effect,
            errors=errors,
            present=present,
            state=state,
            idle_state=idle,
            timeline=self.timeline,
        )


def tolerated_size(columns: Floats, timeline: Timeline, tolerance: float, most: int) -> int:
    """The longest segment, up to `most`, whose means lose at most `tolerance` of the variance.

    It leaves a thousand segments or more, so a short series is never compressed.
    """
    most = min(most, len(timeline) // _LEAST_SEGMENTS)
    size = 1
    while size < most:
        longer = min(max(size + 1, size * 5 // 4), most)
        segments = SegmentGrid.of(timeline, longer)
        cells = columns[segments.starts[:, None] + np.arange(longer)]
        lost = (cells - segments.means(columns)[:, None]) ** 2
        if np.isnan(lost).all() or np.nanmean(lost) > tolerance:
            break
        size = longer
    return size


def clarity(cause: Floats, errors: Floats, timeline: Timeline, lags: range) -> Floats:
    """The evidence of correlation at each of `lags`, on a scale where over 1 is plain."""
    cut = chi2_cut(_CLEAR / (len(lags) * cause.shape[1] * errors.shape[1]))
    errors, found = np.nan_to_num(errors), []
    for lag in lags:
        past = np.nan_to_num(timeline.shift(cause, lag))
        found.append(((past.T @ errors) ** 2 / ((past**2).T @ errors**2 + 1e-300)).max())
    return np.array(found) / cut
