"""Rows that were filled in between observations: interpolated, or carried forward."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.io.table import rows_into
from lagwise.prepare.derived.rounding import Rounding

CARRIED_FORWARD = "carried forward"
_FEWEST = 8  # observations, to show a rhythm
_CHANCE = 0.01  # that a series of measurements has a stretch taken for a line
_NOTABLE = 0.02  # the share of rows below which filling changes no result
_SPLINE_STRIDES = (3, 4, 6, 7, 12, 24)  # the rows in a quarter, a year, a week or a day


def find_filled(
    columns: Sequence[Floats], trial: Ints, elapsed: Floats | None
) -> dict[int, tuple[Bools, str]]:
    """For each series that has some, the rows that are not observations, and how they were made.

    `elapsed` is the clock, if its steps differ in length as months do.
    """
    if len(trial) < 2 * _FEWEST or not columns:
        return {}
    rounding = Rounding.of(columns)
    straight, smooth = _glance(columns, rounding, elapsed)
    found = {
        one: (_filled if straight[one] else _spline)(columns[one], rounding[one], trial, elapsed)
        for one in np.flatnonzero(straight | smooth).tolist()
    }
    return {one: rows for one, rows in found.items() if rows}


def _glance(
    columns: Sequence[Floats], rounding: Rounding, elapsed: Floats | None
) -> tuple[Bools, Bools]:
    """From rows drawn all over, the series that are often straight, and the smooth ones."""
    room = len(columns[0]) - 3
    rows = np.random.default_rng(0).choice(room, min(room, 800), replace=False)
    rows = rows + np.arange(4)[:, None]
    seen = np.stack([column[rows] for column in columns], axis=-1)
    bends = _bends(seen[:3], None if elapsed is None else elapsed[rows[:3], None])[0]
    near = 2.1 * rounding.steps(np.fmax.reduce(np.abs(seen[0])))
    # Rounding makes some rows straight by chance, but more of them nearly so.
    piled = np.mean(bends <= near, axis=0) - np.mean((bends > near) & (bends <= 3 * near), axis=0)
    first, third = (np.nansum(np.abs(np.diff(seen, n, axis=0)[0]), axis=0) for n in (1, 3))
    return (piled > _NOTABLE / 2) | (np.mean(seen[0] == seen[1], axis=0) > 0.4), third <= first


def _filled(
    values: Floats, rounding: Rounding, trial: Ints, elapsed: Floats | None
) -> tuple[Bools, str] | None:
    changes = np.diff(values)
    changes[np.diff(trial) != 0] = np.nan
    if 2.2 * np.count_nonzero(changes == 0) > np.count_nonzero(np.abs(changes) >= 0):
        seen = in_rhythm(np.append(False, np.abs(changes) > 0), trial)
        return (~seen, CARRIED_FORWARD) if seen is not None and _varied(values[seen]) else None
    bends = _bends(values, elapsed)
    bends[np.isnan(np.diff(changes))] = np.nan
    steps = rounding.steps(values)
    allowed = 2.1 * np.fmax(steps[1:-1], np.fmax(steps[2:], steps[:-2]))
    seen = in_rhythm(np.pad(bends > allowed, 1), trial)
    if seen is not None:
        finest = 2 * np.nanmax(steps) + 1e-9 * np.nanmax(bends)
        if _varied(np.rint(changes[seen[1:]] / finest)):
            return ~seen, "interpolated"
    if found := _spline(values, rounding, trial, elapsed):
        return found
    lines = _lines(values, changes, bends, allowed)
    return (lines, "interpolated") if lines.any() else None


def _bends(values: Floats, elapsed: Floats | None) -> Floats:
    """The change of slope at each inner row: by the row or by the clock, whichever is less."""
    changes = np.diff(values, axis=0)
    bends = np.abs(np.diff(changes, axis=0))
    if elapsed is None:
        return bends
    spans = np.diff(elapsed, axis=0)
    spans[spans <= 0] = np.nan
    return np.fmin(bends, np.abs(np.diff(changes / spans, axis=0)) * np.fmin(spans[1:], spans[:-1]))


def in_rhythm(marked: Bools, trial: Ints) -> Bools | None:
    """If the marked rows come every few rows, they and those that the same beat would add."""
    rows = np.flatnonzero(marked)
    within = np.diff(trial[rows]) == 0
    apart = np.diff(rows)[within]
    if len(apart) < _FEWEST or (stride := int(np.quantile(apart, 0.4, method="lower"))) < 2:
        return None
    if np.mean(apart % stride == 0) >= 0.95 and np.mean(apart == stride) > 0.5:
        phases = np.full(trial[-1] + 1, -1)
        for number in np.unique(trial[rows]):
            phases[number] = np.argmax(np.bincount(rows[trial[rows] == number] % stride))
        return np.asarray((np.arange(len(marked)) % stride == phases[trial]) | (phases[trial] < 0))
    # On a clock of days, months differ in length, and holidays shorten a working week.
    near = np.abs(apart - np.median(apart)) <= 0.2 * stride
    steady = stride >= 5 and near.mean() > 0.85 and np.mean(apart < stride / 2) < 0.02
    return marked if steady else None


def _varied(observations: Floats) -> bool:
    """Whether they are measurements, and not the few settings of a switch or a wave."""
    known = observations[~np.isnan(observations)]
    return len(np.unique(known)) >= max(_FEWEST, min(len(known) / 3, 30))


def is_setting(values: Floats, by_date: bool) -> bool:
    """Whether values that change at a steady beat really hold in between, as an input's do.

    An input is at times switched off, or else it jumps about, where a stale reading follows on from
    the last. On a clock of dates, a figure for each month or quarter may jump about too.
    """
    values = values[~np.isnan(values)]
    if values.min() == 0 and np.mean(values == 0) > 0.1:
        return True
    levels = values[np.diff(values, prepend=np.nan) != 0]
    return not by_date and bool(np.mean(np.diff(levels) ** 2) > np.var(levels))


def _lines(values: Floats, changes: Floats, bends: Floats, allowed: Floats) -> Bools:
    """Straight stretches between sharp corners, each with a slope of its own."""
    filled = np.zeros(len(changes) + 1, dtype=bool)
    edges = np.flatnonzero(np.diff(np.pad(bends <= allowed, 1)))
    start, stop = edges[::2], edges[1::2]
    inner = (start > 0) & (stop < len(bends))
    start, stop = start[inner], stop[inner]
    corner = np.minimum(bends[start - 1], bends[stop])
    # Values on a coarser grid than their digits show tie often, and their changes recur.
    slope, near, usual = changes[start], allowed[start], np.sort(changes)
    alike = np.searchsorted(usual, slope + near) - np.searchsorted(usual, slope - near)
    tie = np.maximum(near / np.fmax(corner, near), (alike - (stop - start)) / len(changes))
    # Beside a flat stretch, a ramp is more likely a setting that was moved.
    moving = np.abs([changes[start - 1], slope, changes[stop + 1]]) > near
    likely = (tie ** (stop - start) < _CHANCE) & moving.all(axis=0) & (corner > 2 * near)
    if np.sum((stop - start)[likely]) <= _FEWEST:
        return filled
    # Early years may have fewer digits than later ones, so the values at each corner tell its grid.
    grid = Rounding.of(values[[start - 1, start, stop + 1, stop + 2]].T[likely]).grid
    likely[likely] = corner[likely] > 4.2 * grid
    for first, last in zip(start[likely], stop[likely], strict=True):
        filled[first + 1 : last + 1] = True
    sure = likely & (tie ** (stop - start) * len(filled) < _CHANCE)
    slopes = np.sort(slope[sure])
    repeats = np.sum(np.diff(slopes) <= np.median(near)) if len(slopes) else 0
    own_slopes = repeats <= len(slopes) / 2 or len(slopes) - repeats >= 30
    return filled & (
        own_slopes and np.sum((stop - start)[sure]) > max(_NOTABLE * len(filled), _FEWEST)
    )


def _spline(
    values: Floats, rounding: Rounding, trial: Ints, elapsed: Floats | None
) -> tuple[Bools, str] | None:
    """A cubic spline through every few rows: one phase of a stride gives back all the others."""
    rows = np.flatnonzero(~np.isnan(values[:1200]) & (trial[:1200] == trial[0]))
    head = values[rows]
    if len(rows) < 3 * _FEWEST or np.ptp(rows) >= len(rows):
        return None
    if np.abs(np.diff(head, 3)).sum() > np.abs(np.diff(head)).sum():  # too rough for one
        return None
    if elapsed is not None and not np.all(np.diff(elapsed[rows]) > 0):
        elapsed = None
    step = float(rounding.steps(np.abs(head).max()))
    strides = [stride for stride in _SPLINE_STRIDES if (_FEWEST + 1) * stride < len(rows)]
    for stride, x in product(
        strides, [1.0 * rows] if elapsed is None else [1.0 * rows, elapsed[rows]]
    ):
        jumps = head
        for order in range(1, 5):  # a spline's fourth differences are largest at its knots
            jumps = np.diff(jumps) / (x[order:] - x[:-order])
        sizes = np.bincount(np.arange(len(jumps)) % stride, abs(jumps))
        if sizes.max() < 2 * sizes.min():
            continue
        from scipy.interpolate import CubicSpline

        phase = (np.argmax(sizes) + 2) % stride
        inner = np.arange(len(rows))[len(rows) // 3 : -len(rows) // 3]
        misfit = [
            np.abs(CubicSpline(x[at::stride], head[at::stride])(x[inner]) - head[inner]).max()
            for at in (phase, (phase + stride // 2) % stride)
        ]
        if misfit[1] > 10 * max(misfit[0], step) and misfit[0] < 3 * step + misfit[1] / 30:
            return (rows_into(trial) - rows[phase]) % stride != 0, "interpolated"
    return None
