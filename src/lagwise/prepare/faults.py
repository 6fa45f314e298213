"""Faulty readings: stuck stretches, and outliers that leave no trace before, after or elsewhere.

A spike is real, and stays, if the series has a tail that makes it likely, if it dies away, if it
recurs by the clock, or if other series foretell it, echo it or jump with it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats, Ints
from lagwise.prepare.days import DayIndex
from lagwise.prepare.rows import Rows
from lagwise.stats.windows import Timeline, spread_sample

# Were repeats this seldom and by chance, a hold of that many rows would come once in 1e9.
_SELDOM, _LEAST_HOLD = 0.05, 8

# The chance that a Pareto tail, fitted to the series' own changes, gives one as large.
_LEVEL = 0.01
# The Pareto index of the top tenth of a normal sample. No tail is taken for lighter than that.
_LIGHTEST_TAIL = 0.2
# More than this share, and this number, of the changes are the series' nature.
_MOST_WILD, _ALWAYS_FEW = 0.1, 12
_LEAST_TAIL, _MOST_TAIL = 6, 200
_LONGEST_FAULT = 5
# A spike has left no trace if the series is back to within this share of its height.
_TRACE = 0.1
_ECHO_LAGS = 30
# An echo is among this share of the other series' largest surprises.
_SURPRISING = 0.05
_SAMPLE = 20_000


def stuck_rows(values: Floats) -> Bools:
    """The rows where a series that seldom repeats itself holds its last value for long.

    Series that freeze together, as in an outage, would seem to foretell each other. A value that
    is held more than once, such as a floor or a ceiling, is a reading.
    """
    starts = np.append(True, values[1:] != values[:-1])
    if np.count_nonzero(~starts) < _LEAST_HOLD - 1:
        return np.zeros(len(values), dtype=bool)
    run = np.cumsum(starts) - 1
    lengths = np.bincount(run)
    held = np.flatnonzero(lengths > 1)
    if len(held) > _SELDOM * len(lengths):
        return np.zeros(len(values), dtype=bool)
    _, level, times = np.unique(values[starts][held], return_inverse=True, return_counts=True)
    return np.isin(run, held[(times[level] == 1) & (lengths[held] >= _LEAST_HOLD)]) & ~starts


@dataclass(frozen=True)
class Spike:
    """The rows of one excursion, and how far the first lies from the readings around it."""

    rows: Ints
    height: float


def outlier_rows(
    series: Callable[[int], Floats],
    suspects: list[int],
    readings: Floats,
    timeline: Timeline,
    rows: Rows,
) -> dict[int, Ints]:
    """The wild rows of each of `suspects` that has any.

    `series` gives scaled values with NaN for gaps, and `readings` is (series, rows) as given.
    """
    n_series = len(readings)
    spikes = {k: found for k in suspects if (found := isolated_spikes(series(k), timeline.trial))}
    loose = {k: _irregular(found, rows) for k, found in spikes.items()}
    if not any(loose.values()):
        return {}
    surprises = [_Surprises(series(k), spikes.get(k, []), timeline) for k in range(n_series)]
    switches = [one for one in readings if 0 < np.mean(np.abs(np.diff(one)) > 0) < _SELDOM]
    wild = {}
    for k, found in loose.items():
        real = _shared(found, k, spikes, readings)
        for switch in switches if found else ():
            real |= [_is_pulse(spike, readings[k], switch) for spike in found]
        for other in surprises[:k] + surprises[k + 1 :] if found else ():
            real |= _echoed(found, surprises[k], other, n_series - 1)
        heights = np.abs([spike.height for spike in found])
        if 2 * real.sum() >= len(found) > 0:
            real |= heights <= 2 * heights[real].max()
        if faults := [spike.rows for spike, kept in zip(found, real, strict=True) if not kept]:
            wild[k] = np.concatenate(faults)
    return wild


def _is_pulse(spike: Spike, own: Floats, switch: Floats) -> bool:
    """Whether a setting that is seldom moved stood elsewhere for just the rows of the spike."""
    first, last = spike.rows[[0, -1]]
    before, after = switch[max(first - 1, 0)], switch[min(last + 1, len(switch) - 1)]
    # A row with one value in every series is the logger's fault.
    return bool(before == after and abs(switch[first] - before) > 0 and switch[first] != own[first])


def _shared(own: list[Spike], k: int, spikes: dict[int, list[Spike]], readings: Floats) -> Bools:
    """Which spikes of series `k` more others share than chance allows: one event in all of them.

    The logger is at fault if each has the same reading, as in a row of zeros, or if the table's
    first or last row is wild in most series.
    """
    others = [(j, t) for j, found in spikes.items() if j != k for one in found for t in one.rows]
    series, rows = np.array(others, dtype=int).reshape(-1, 2).T
    firsts = [spike.rows[0] for spike in own]
    met = np.array([np.sum(readings[series[rows == t], t] != readings[k, t]) for t in firsts])
    chance = special.pdtrc(np.maximum(met, 1) - 1, len(rows) / readings.shape[1])
    garbled = np.isin(firsts, (0, readings.shape[1] - 1)) & (2 * (met + 1) > len(readings))
    return np.asarray((met > 0) & ~garbled & (chance * len(own) < _LEVEL))


def isolated_spikes(series: Floats, trial: Ints) -> list[Spike]:
    """The brief excursions that are too large for the series' tail, and leave no trace in it."""
    observed = np.flatnonzero(~np.isnan(series))
    values, trial = (
        (series, trial) if len(observed) == len(series) else (series[observed], trial[observed])
    )
    changes = np.abs(np.diff(values, prepend=values[:1]))
    if len(trial) and trial[0] != trial[-1]:
        changes[1:][np.diff(trial) != 0] = 0.0
    limit, usual = _limit(changes)
    jumps = np.flatnonzero(changes > limit)
    apart = (np.diff(jumps) > _LONGEST_FAULT) | (np.diff(trial[jumps]) != 0)
    spikes: list[Spike] = []
    at_edges: list[Spike] = []
    lasting = [limit, limit]
    for burst in np.split(jumps, np.flatnonzero(apart) + 1) if len(jumps) else ():
        first, stop = np.searchsorted(trial, trial[burst[0]] + np.array([0, 1]))
        for start, end, before, after in _excursions(burst[0], burst[-1], first, stop):
            away = values[start:end] - values[before]
            far = np.abs(away) > limit / 2
            trace = abs(values[after] - values[before])
            if far.any() and trace <= max(_TRACE * np.abs(away[far]).min(), usual):
                if not _dies_away(away, limit):
                    found = at_edges if start == first or end == stop else spikes
                    found.append(Spike(observed[start:end][far], float(away[far][0])))
                break
        else:
            lasting.append(float(changes[burst].max()))
    # At an edge only one jump is seen. If such jumps tend to last, it was merely cut short.
    spikes += [spike for spike in at_edges if abs(spike.height) > 2 * sorted(lasting)[-2]]
    return sorted(spikes, key=lambda spike: int(spike.rows[0]))


def _limit(changes: Floats) -> tuple[float, float]:
    """The size beyond which a change is wild, and the size of a usual large one.

    For each k, Hill's estimator on the changes below the k largest says how large the next
    should be at most. The largest k that breaks this bound counts, so they cannot mask each other.
    """
    sample = np.sort(changes[:: len(changes) // 2000 + 1])
    if len(changes) <= _LEAST_TAIL or changes.max() <= 4 * sample[len(sample) * 3 // 4]:
        return np.inf, 0.0  # even the lightest tail allows four times the upper quartile
    sizes = changes[changes > 0]
    tail = int(np.clip(len(sizes) // 10, _LEAST_TAIL, _MOST_TAIL))
    most = max(int(_MOST_WILD * len(sizes)), min(_ALWAYS_FEW, len(sizes) // 4), 2)
    most = min(most, len(sizes) - tail - 1)
    if most < 1:
        return np.inf, 0.0
    logs = np.log(np.sort(np.partition(sizes, -(most + tail + 1))[-(most + tail + 1) :])[::-1])
    totals, k = np.cumsum(logs), np.arange(1, most + 1)
    index = np.maximum(
        (totals[k + tail - 1] - totals[k - 1]) / tail - logs[k + tail], _LIGHTEST_TAIL
    )
    bounds = logs[k + tail] + index * np.log(tail / _LEVEL)
    if not len(broken := np.flatnonzero(logs[k - 1] > bounds)):
        return np.inf, 0.0
    # A spike makes two changes, which noise must not put on either side of the limit.
    last = broken[-1]
    return 0.75 * float(np.exp(bounds[last])), float(np.exp(logs[last + 1 + tail]))


def _excursions(
    first_jump: int, last_jump: int, first: int, stop: int
) -> Iterator[tuple[int, ...]]:
    """Start and end, and two rows that should agree. A trial's edge stands in for one jump."""
    yield first_jump, last_jump, first_jump - 1, last_jump
    if first_jump - first < _LONGEST_FAULT and last_jump + 1 < stop:
        yield first, last_jump, last_jump, last_jump + 1
    if stop - last_jump < _LONGEST_FAULT - 1 and first_jump - 2 >= first:
        yield first_jump, stop, first_jump - 1, first_jump - 2


def _dies_away(away: Floats, limit: float) -> bool:
    """Whether the excursion shrinks step by step, at a rate that takes it under the limit."""
    if len(away) < 2 or not away.all():
        return False
    rates = away[1:] / away[:-1]
    return bool((np.abs(rates) < 1).all() and abs(away[-1] * rates[-1]) < limit)


def _irregular(spikes: list[Spike], rows: Rows) -> list[Spike]:
    """The spikes that neither a fixed interval nor a rule of the calendar accounts for."""
    starts = np.array([spike.rows[0] for spike in spikes])
    steps, regular = np.sort(rows.steps[starts]), np.zeros(len(spikes), dtype=bool)
    if len(spikes) < 3:
        return spikes
    intervals = np.concatenate([steps[k:] - steps[:-k] for k in (1, 2, 3)])
    intervals, counts = np.unique(intervals, return_counts=True)
    if counts.max() >= max(3, len(spikes) / 2):
        interval = intervals[counts.argmax()]
        regular = np.isin(rows.steps[starts], np.r_[steps - interval, steps + interval])
    if index := DayIndex.of(rows):
        hits = index.totals(np.bincount(index.date[starts], minlength=len(index.sizes)) > 0)
        held = (hits >= 3) & (hits > 0.75 * index.occasions)
        regular |= np.isin(index.date[starts], index.holders[held[index.codes]])
    return [spike for spike, kept in zip(spikes, regular, strict=True) if not kept]


class _Surprises:
    """A series' errors of forecast from its last value. A spike is one error, at its start."""

    def __init__(self, values: Floats, spikes: list[Spike], timeline: Timeline) -> None:
        calm, self.timeline = values.copy(), timeline
        for spike in spikes:
            calm[spike.rows] = np.nan
        calm -= np.nanmean(calm)
        errors = calm - timeline.persistence(calm) * timeline.shift(calm, 1)
        self.sample = spread_sample(np.arange(len(values)), _SAMPLE)
        self.errors = np.nan_to_num(errors).astype(np.float32)
        self.limit = float(np.quantile(np.abs(self.errors[self.sample]), 0.99))
        for spike in spikes:
            self.errors[spike.rows[0]] = spike.height
        self.ranked = np.sort(np.abs(self.errors[self.sample]))

    def near(self, rows: Ints, lags: Ints) -> Floats:
        """(rows, lags): the errors that many steps later, or 0 outside the trial."""
        at = np.clip(rows[:, None] + lags, 0, len(self.errors) - 1)
        steps, trial = self.timeline.steps, self.timeline.trial
        inside = (trial[at] == trial[rows, None]) & (steps[at] == steps[rows, None] + lags)
        return self.errors[at] * inside

    def rarity(self, errors: Floats) -> Floats:
        """The share of rows with an error at least as large."""
        larger = len(self.ranked) - np.searchsorted(self.ranked, np.abs(errors))
        return np.asarray(np.maximum(larger, 1) / len(self.ranked))

    def calm(self, errors: Floats) -> Floats:
        return np.clip(errors, -self.limit, self.limit)


def _echoed(spikes: list[Spike], own: _Surprises, other: _Surprises, rivals: int) -> Bools:
    """Which spikes come a fixed lag before or after surprises of the other series."""
    starts, lags = np.array([s.rows[0] for s in spikes]), np.r_[-_ECHO_LAGS:0, 1 : _ECHO_LAGS + 1]
    echoes = other.near(starts, lags)
    rarity, count = other.rarity(echoes), len(spikes)
    ranked, met = np.sort(rarity, axis=0), np.arange(1, count + 1)[:, None]
    # The chance of so many coincidences, with the search over series and lags counted.
    searched = rivals * np.abs(lags) * np.sum(1 / np.abs(lags))
    chance = special.bdtrc(met - 1, count, ranked) * searched
    passes = (chance < _LEVEL) & (ranked <= _SURPRISING) & (4 * met >= count) & (met > 1)
    real = (rarity <= np.where(passes, ranked, 0.0).max(axis=0)).any(axis=1)
    # One coincidence proves nothing, unless the ordinary rows show the same link at that size.
    for k in np.flatnonzero(ranked[0] <= _LEVEL):
        ours = own.calm(own.errors[own.sample])
        theirs = other.calm(other.near(own.sample, lags[[k]])[:, 0])
        if (ours @ theirs) ** 2 > 16 * (ours**2 @ theirs**2):
            ratio = own.errors[starts] / np.where(echoes[:, k] == 0, np.inf, echoes[:, k])
            if lags[k] > 0:
                ratio *= ours @ theirs / (ours @ ours)
            else:
                ratio *= theirs @ theirs / (ours @ theirs)
            real |= (rarity[:, k] <= _LEVEL) & (ratio > 1 / 4) & (ratio < 4)
    return np.asarray(real)
