"""Columns that are not what they seem: codes, filled values, and series that others determine."""

import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from lagwise import limits
from lagwise.arrays import Floats, Ints
from lagwise.errors import LimitError
from lagwise.io.names import flag, is_among, listed, plain, quoted
from lagwise.io.options import NONE, Options
from lagwise.io.table import is_whole, rows_into
from lagwise.io.tidy.columns import Column
from lagwise.io.tidy.recording import Recording
from lagwise.prepare.derived.copies import (
    MOST_UNNAMED,
    SHIFT_NAME,
    find_copies,
    find_filters,
    find_shifts,
    stands_in,
)
from lagwise.prepare.derived.filled import CARRIED_FORWARD, find_filled, is_setting
from lagwise.prepare.derived.rounding import Rounding
from lagwise.prepare.derived.sums import find_sums, standardised
from lagwise.stats.windows import Timeline
from lagwise.wording import counted

_CODE_NAME = re.compile(r"(.* )?(mode|state|status|regime|category|type|kind|code|cluster)( id)?")
_ROWS = 4000  # enough to show a difference that matters
_LAGS = 12
_FEWEST = 8  # rows of one code, for its mean to count
_LARGEST_CODE = 999  # larger numbers are amounts, such as bytes, however few of them occur
_CHANCE = 1e-3  # that a count or a rank is taken for categories


def mark_categories(columns: list[Column], options: Options) -> list[Column]:
    """Codes become categories if the user or their name says so, or if their order means nothing.

    The order means nothing if another series, a few rows before or after, differs between the
    codes in a way that neither rises nor falls with them.
    """
    if options.categorical == NONE:
        return columns
    series = [column for column in columns if column.is_series]
    surprises = cache(lambda: _surprises(series))

    def is_coded(column: Column, levels: Floats, codes: Ints, counts: Ints) -> bool:
        if not 2 < len(levels) <= min(limits.MAX_CATEGORIES, counts.sum() / _FEWEST):
            return False
        if _CODE_NAME.fullmatch(plain(column.label)):
            return True
        if np.abs(levels).max() > _LARGEST_CODE:
            return False
        # A setting that is seldom moved meets each level only a few times, which shows no order.
        if np.count_nonzero(np.diff(codes[codes >= 0])) < _FEWEST * len(levels) / 2:
            return False
        if not column.is_series or _thins_out(levels, counts) or _creeps(codes[codes >= 0], counts):
            return False
        return _is_unordered(codes, surprises()[:, [one is not column for one in series]])

    def marked(column: Column) -> Column:
        values, asked = column.values, is_among(column.label, options.categorical)
        tried = len(series) <= MOST_UNNAMED or _CODE_NAME.fullmatch(plain(column.label))
        if not values.size or column.categories or not (asked or (tried and is_whole(values))):
            return column
        codes, levels = pd.factorize(values, sort=True)
        if asked and len(levels) > limits.MAX_CATEGORIES:
            raise LimitError(
                f"{column.label!r} has {len(levels):,} different values, and the limit for "
                f"categories is {limits.MAX_CATEGORIES}. Merge the rare ones."
            )
        if not (asked or is_coded(column, levels, codes[:_ROWS], np.bincount(codes[codes >= 0]))):
            return column
        words = tuple(f"{level:.15g}" for level in levels)
        return replace(column, values=np.where(codes < 0, np.nan, codes), categories=words)

    return list(map(marked, columns))


def _thins_out(levels: Floats, counts: Ints) -> bool:
    """Whether neighbouring values fall away from one peak to a thin tail, as counts do."""
    peak = int(np.argmax(counts))
    noise = 3 * np.sqrt(counts[1:] + counts[:-1])
    away = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, -1, 1)
    thin = min(counts[0], counts[-1]) < max(counts[peak] / 20, _FEWEST)
    return bool(
        thin and np.all(away < noise) and np.median(np.diff(levels)) == np.diff(levels).min()
    )


def _creeps(codes: Ints, counts: Ints) -> bool:
    """Whether changes mostly go to a value nearby, as those of a rounded measurement do."""
    moves, ranks = np.abs(np.diff(codes)), np.arange(len(counts))
    pairs = np.outer(counts, counts) * (1 - np.eye(len(counts)))
    by_chance = np.average(np.abs(ranks[:, None] - ranks), weights=pairs)
    return bool(moves.sum() <= 0.7 * by_chance * np.count_nonzero(moves))


def _surprises(columns: list[Column]) -> Floats:
    """What each last value does not foretell, in standard units, with wild ones clipped."""
    values = np.column_stack([column.values[:_ROWS] for column in columns])
    values = standardised(values)[0]
    memory = (values[1:] * values[:-1]).sum(axis=0) / np.maximum((values**2).sum(axis=0), 1e-300)
    values[1:] = values[1:] - memory * values[:-1]
    for _ in range(2):
        values = (values / np.maximum(values.std(axis=0), 1e-300)).clip(-4, 4)
    return np.asarray(values)


def _is_unordered(codes: Ints, others: Floats) -> bool:
    """Whether the codes' means of some series, at some lag, fit no rising or falling curve."""
    from scipy.optimize import isotonic_regression
    from scipy.special import chdtri

    lags = min(_LAGS, len(codes) // 10)
    inner = slice(lags, len(codes) - lags)
    members = codes[inner] == np.arange(codes.max() + 1)[:, None]
    members = members[members.sum(axis=1) >= _FEWEST].astype(float)
    if len(members) < 3 or not others.size:
        return False
    counts = members.sum(axis=1)[:, None]
    bar = chdtri(len(members) - 2, _CHANCE / (2 * lags + 1) / others.shape[1])
    for start in range(2 * lags + 1):
        moved = others[start : start + members.shape[1]]
        means = members @ moved / counts
        spread = members @ moved**2 / counts - means**2
        weights = counts / np.maximum(spread, np.average(spread, 0, counts[:, 0]) + 1e-12)
        flat = (weights * (means - np.average(means, 0, weights)) ** 2).sum(axis=0)
        for mean, weight in zip(means.T[flat > bar], weights.T[flat > bar], strict=True):
            fits = [
                isotonic_regression(mean, weights=weight, increasing=up).x for up in (True, False)
            ]
            if min(weight @ (mean - fit) ** 2 for fit in fits) > bar:
                return True
    return False


@np.errstate(over="ignore", invalid="ignore")  # what overflows fits no formula
def mark_derived(columns: dict[int, Column], targets: list[int], trial: Ints) -> None:
    """Set aside the series that others determine. A target stays, though only as an effect."""
    _mark_copies(columns, targets)

    def numeric() -> tuple[list[int], list[Floats], list[str]]:
        kept = [p for p, c in columns.items() if c.is_series and not (c.categories or c.formula)]
        values = [columns[p].values for p in kept]
        return kept, values, [str(columns[p].label) for p in kept]

    def mark(position: int, formula: str, stays: bool = False) -> None:
        column = columns[position]
        stays |= position in targets or sum(one.is_series for one in columns.values()) < 3
        columns[position] = (
            replace(column, formula=formula) if stays else Column(column.label, aside=formula)
        )

    kept, values, names = numeric()
    if len(kept) < 2:
        return
    shifts = find_shifts(values, names, trial)
    for later, (earlier, lag) in shifts.items():
        shifted = [bool(SHIFT_NAME.search(names[one])) for one in (earlier, later)]
        # A column that was moved forward has nothing for the last rows.
        emptied = [np.isnan(values[one][-lag:]).all() for one in (earlier, later)]
        rows = counted(lag, "row")
        if [True, False] in (shifted, emptied):
            mark(kept[earlier], f"{quoted(names[later])}, {rows} later")
            continue
        # An exact echo may be a real effect, so it stays unless it would hide another.
        echoes = {kept[one] for one in (earlier, *shifts)}
        others = [c.values for p, c in columns.items() if c.is_series and p not in echoes]
        timeline = Timeline(trial, rows_into(trial))
        stays = not (shifted[1] or stands_in(values[earlier], lag, others, timeline))
        mark(kept[later], f"{quoted(names[earlier])}, {rows} earlier", stays)
    rounding, places = Rounding.of(values), kept
    for finder in (partial(find_filters, trial=trial), partial(find_sums)):
        kept, values, names = numeric()
        if len(kept) > 1:
            for place, formula in finder(values, rounding[np.isin(places, kept)], names).items():
                mark(kept[place], formula)


def _mark_copies(columns: dict[int, Column], targets: list[int]) -> None:
    """Of two copies a target is kept, else the one with fewer gaps, else the first."""
    usable = {p: c.values for p, c in columns.items() if c.values.size and not c.aside}
    ranked = sorted(usable, key=lambda p: (p not in targets, np.count_nonzero(np.isnan(usable[p]))))
    found = find_copies(
        [usable[p] for p in ranked], [len(columns[p].categories) > 2 for p in ranked]
    )
    for copy, original in found.items():
        reason = f"a copy or multiple of {quoted(columns[ranked[original]].label)}"
        columns[ranked[copy]] = Column(columns[ranked[copy]].label, aside=reason)


@np.errstate(over="ignore", invalid="ignore")
def without_filled_rows(recording: Recording) -> Recording:
    """With gaps in place of the values that were interpolated or carried forward."""
    columns, timing = list(recording.columns), recording.timing
    numeric = [p for p, column in enumerate(columns) if column.is_series and not column.categories]
    series = [columns[position].values for position in numeric]
    elapsed = (timing.times - timing.times[0]).astype(float) if timing else None
    if elapsed is not None and len(np.unique(np.diff(elapsed[:50]))) < 2:
        elapsed = None
    by_date = timing is not None and timing.times.dtype.kind == "M" and len(timing.times) > 1
    by_date = by_date and np.median(np.diff(recording.clock.times)) > np.timedelta64(22, "h")
    for place, (rows, how) in find_filled(series, recording.trial, elapsed).items():
        if how == CARRIED_FORWARD and is_setting(series[place], by_date):
            continue
        values = np.where(rows, np.nan, series[place])
        columns[numeric[place]] = replace(columns[numeric[place]], values=values, filled=how)
    return replace(recording, columns=columns)


def filled_notes(columns: list[Column]) -> list[str]:
    return [
        f"Values of {listed(c.label for c in columns if c.filled == how)} were {how}. They are not "
        f"observations, and were read as gaps; 'none' for {flag('missing')} keeps them."
        for how in sorted({column.filled for column in columns} - {""})
    ]
