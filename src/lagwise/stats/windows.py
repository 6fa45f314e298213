"""Lag windows. This is the one place that knows how trials and gaps cut the rows.

A gap is filled from its own series' past. That is harmless in a variable that does not bear on
the response. In one that does, other series stand in for the hidden value and look like causes,
so the rows that rest on it must go.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from lagwise.arrays import Bools, Floats, Ints

# So many cells take a few megabytes, and so many stay in the processor's cache.
CELLS_PER_CHUNK, _CACHED_CELLS = 2_000_000, 50_000

# A stand-in recovers only part of what a variable explains. If that variable cannot reach this
# level itself, its stand-in cannot pass a test that is corrected for many pairs.
_MATTERS = np.log(0.01)
# Past this loss of rows, the weaker variables are used as filled.
_LEAST_SHARE_KEPT = 0.2
_ROWS_PER_LAG = 6


@dataclass(frozen=True, eq=False)
class Timeline:
    """Where each row stands: its trial, and its step on that trial's clock.

    A run is a stretch of consecutive steps in one trial. No window leaves its run.
    `where` marks the rows that may be explained, or is None for all. Any row may serve as a past.
    """

    trial: Ints
    steps: Ints
    where: Bools | None = None

    @classmethod
    def single(cls, rows: int) -> Timeline:
        """One unbroken run."""
        return cls(np.zeros(rows, dtype=int), np.arange(rows))

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def n_trials(self) -> int:
        return int(self.trial[-1]) + 1

    @cached_property
    def bounds(self) -> Ints:
        """The first row of each run, then the number of rows."""
        breaks = (np.diff(self.trial) != 0) | (np.diff(self.steps) != 1)
        return np.concatenate([[0], np.flatnonzero(breaks) + 1, [len(self)]])

    @cached_property
    def age(self) -> Ints:
        """How many rows of its own run precede each row."""
        return np.arange(len(self)) - np.repeat(self.bounds[:-1], np.diff(self.bounds))

    @cached_property
    def typical_run(self) -> int:
        """The length of the run that the median row lies in."""
        lengths = np.diff(self.bounds)
        return int(np.median(np.repeat(lengths, lengths)))

    def rows(self, depth: int) -> Ints:
        """The rows to explain that have `depth` earlier rows in their run."""
        return np.flatnonzero((self.age >= depth) & self.wanted)

    @cached_property
    def wanted(self) -> Bools:
        """Which rows may be explained."""
        return np.ones(len(self), dtype=bool) if self.where is None else self.where

    def take(self, rows: Ints | slice) -> Timeline:
        """The timeline of some of the rows."""
        where = None if self.where is None else self.where[rows]
        return Timeline(self.trial[rows], self.steps[rows], where)

    def shift(self, values: Floats, lag: int) -> Floats:
        """`values` as they were `lag` rows earlier, with NaN where that is before the run."""
        shifted = np.empty_like(values)
        shifted[lag:] = values[: max(len(values) - lag, 0)]
        shifted[self.age < lag] = np.nan
        return shifted

    def window(self, values: Floats, rows: Ints, lags: Sequence[int] | Ints) -> Floats:
        """The past of `rows`: (rows, lags) for one series, (rows, lags, series) for several.

        A cell is NaN where it is a gap or lies before the run, so `isnan` is a mask per column.
        """
        back = np.asarray(lags, dtype=int)
        past = values[np.maximum(rows[:, None] - back, 0)]
        past[self.age[rows][:, None] < back] = np.nan
        return past

    def past_mean(self, series: Floats, start: int, stop: int, lag: int, span: int) -> Floats:
        """For rows `start` to `stop`, the mean of the `span` rows from `lag` back.

        Near the start of a run it takes the rows that there are; with none it is 0.
        """
        origin = max(start - lag - span, 0)
        totals = np.concatenate([[0.0], np.cumsum(series[origin:stop])])
        means, first = np.empty(stop - start), min(max(start, lag + span - 1), stop)
        low = first - lag + 1 - span - origin
        means[first - start :] = totals[low + span :][: stop - first] - totals[low:][: stop - first]
        means /= span
        young = np.flatnonzero(self.age[start:stop] < lag + span - 1)
        counts = np.maximum(self.age[start + young] - lag + 1, 0)
        ends = np.maximum(start + young - lag + 1 - origin, 0)
        means[young] = (totals[ends] - totals[ends - counts]) / np.maximum(counts, 1)
        return means

    def complete(self, missing: Bools, rows: Ints, lags: Sequence[int] | Ints) -> Bools:
        """Which of `rows` have one series observed at every one of `lags`."""
        keep = self.age[rows] >= max(lags, default=0)
        for lag in lags:
            keep &= ~missing[np.maximum(rows - lag, 0)]
        return keep

    def fill_from_past(self, values: Floats, kept: float | None = None) -> Floats:
        """Centred series with each gap filled by a forecast from that series' last reading.

        Each row keeps the share `kept` of the one before, which by default is the series' own.
        The fill uses no later row and no other series, so it cannot plant a link. It does hide
        part of the series, so a test must not *condition* on filled cells that matter.
        """
        missing = np.isnan(values)
        if not missing.any():
            return values
        filled = values.copy()
        index = np.arange(len(self))
        for column in np.flatnonzero(missing.any(axis=0)):
            series, gaps = values[:, column], np.flatnonzero(missing[:, column])
            last = np.maximum.accumulate(np.where(missing[:, column], -1, index))[gaps]
            forecast = series[last] * (self.persistence(series) if kept is None else kept) ** (
                gaps - last
            )
            filled[gaps, column] = np.where(gaps - last <= self.age[gaps], forecast, 0.0)
        return filled

    def persistence(self, series: Floats) -> float:
        """The slope of a centred series on its previous value, within -1 to 1."""
        previous = self.shift(series, 1)
        both = ~np.isnan(series + previous)
        spread = float(previous[both] @ previous[both])
        return float(np.clip(series[both] @ previous[both] / spread, -1, 1)) if spread else 0.0


def in_chunks(rows: Ints, width: int, cached: bool = False) -> Iterator[slice]:
    """Slices of `rows` on which a design `width` columns wide is small, or even `cached`."""
    size = max((_CACHED_CELLS if cached else CELLS_PER_CHUNK) // max(width, 1), 512)
    return (slice(start, start + size) for start in range(0, len(rows), size))


def spread_sample(rows: Ints, limit: int, pieces: int = 40) -> Ints:
    """At most `limit` of `rows`, in unbroken pieces spread evenly over them."""
    if len(rows) <= limit:
        return rows
    length = limit // pieces
    starts = np.linspace(0, len(rows) - length, pieces).astype(int)
    return rows[(starts[:, None] + np.arange(length)).ravel()]


def rows_despite_gaps(
    missing: Bools,
    timeline: Timeline,
    rows: Ints,
    variables: Sequence[Sequence[tuple[int, int]]],
    log_p: Floats,
    least: int = 20,
) -> Ints:
    """Those of `rows` on which everything that matters to a response was really observed.

    Parameters
    ----------
    missing
        (all rows, columns): where the gaps are.
    variables, log_p
        For each term, or block of terms, of a fit on the filled values: the (column, lag) pairs
        that it reads, and its log p-value. Minus infinity says that it matters in any case.
    least
        The fewest rows to keep. The strongest terms have the first claim on the rest.
    """
    fewest = max(_LEAST_SHARE_KEPT * len(rows), least)
    for term in np.argsort(log_p, kind="stable"):
        if log_p[term] > _MATTERS:
            break
        observed = np.ones(len(rows), dtype=bool)
        for column, lag in variables[term]:
            observed &= timeline.complete(missing[:, column], rows, [lag])
        if observed.sum() >= fewest:
            rows = rows[observed]
    return rows


def block_resample(timeline: Timeline, max_lag: int, generator: np.random.Generator) -> Ints:
    """Rows of blocks drawn with replacement, in time order. A short run is one block.

    Each block brings the `max_lag` rows before it, so that it loses none of its own to lags.
    """
    length = max(_ROWS_PER_LAG * max_lag, int(np.sqrt(len(timeline))))
    length = min(length, max(len(timeline) // 5, 1))
    blocks = []
    for start, stop in pairwise(timeline.bounds):
        cuts = np.linspace(start, stop, max((stop - start) // length, 1) + 1).astype(int)
        blocks += [np.arange(max(a - max_lag, start), b) for a, b in pairwise(cuts)]
    drawn = np.sort(generator.integers(len(blocks), size=len(blocks)))
    return np.concatenate([blocks[k] for k in drawn])
