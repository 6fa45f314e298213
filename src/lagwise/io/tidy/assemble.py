"""From a recording to a panel: the series chosen, and the rows laid on an even clock."""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.errors import DataError
from lagwise.io.names import find, flag, listed, quoted, series_of
from lagwise.io.options import NONE, Options
from lagwise.io.panel import BUSINESS_DAY, Extra, Label, Panel, Series
from lagwise.io.table import require_size, spelled
from lagwise.io.tidy.columns import THE_MASK, THE_TRIAL, Column
from lagwise.io.tidy.recording import Recording
from lagwise.io.time.spacing import Spacing, measure
from lagwise.wording import counted

SHORT_ABSENCE = 10  # rows; a longer one is jumped over instead of filled
_FEWEST_ROWS = 3
SET_ASIDE = "Set aside"


def assemble(recording: Recording, sources: tuple[str, ...]) -> Panel:
    """The panel of the kept columns. The recording is used up, to keep one copy in memory."""
    recording, spacing = _space(recording)
    others = [column for column in recording.columns if not column.is_series]
    recording.columns[:] = [column for column in recording.columns if column.is_series]
    columns, notes = recording.columns, recording.notes
    series = tuple(map(_series, columns))
    derived = tuple(column.label for column in columns if column.formula)
    notes += _series_notes(columns)
    moves = spacing.moves if spacing else np.ones(len(recording.trial) - 1, dtype=np.int64)
    places = np.append(0, np.cumsum(np.where(moves <= SHORT_ABSENCE + 1, moves, 1)))
    length = int(places[-1]) + 1
    require_size(length, len(columns))
    values = np.empty((length, len(columns)), order="F")
    for position in reversed(range(len(columns))):
        if length > len(places):
            values[:, position] = np.nan
        values[places if length > len(places) else slice(None), position] = columns.pop().values
    before = np.repeat(np.arange(len(places)), np.diff(places, append=length))  # last given row
    past = np.arange(length) - places[before]
    trial, steps = recording.trial[before], np.append(0, np.cumsum(moves))[before] + past
    steps -= steps[np.searchsorted(trial, trial)]
    clock = times = offsets = None
    if spacing and recording.timing:
        times = _filled_times(recording.timing.times, before, past, spacing)
        clock = replace(spacing.clock, zone=recording.timing.zone)
        offsets = recording.timing.take(before).offsets
        notes += _gap_notes(recording.timing.local, moves)
    elif len(series) > length:
        notes.append(
            f"There are more series ({len(series):,}) than rows ({length:,}). If time runs along "
            f"the rows, transpose the data, or give 'across' to {flag('layout')}."
        )
    extras = {column.label: _extra(column, before, past, recording.trial) for column in others}
    mask = extras.pop(THE_MASK, None)
    return Panel(
        values,
        series,
        trial,
        steps,
        clock,
        times,
        recording.trial_names,
        tuple(notes),
        sources,
        offsets,
        tuple(extras.values()),
        mask.values == 1 if mask else None,
        derived,
    )


def _extra(column: Column, before: Ints, past: Ints, trial: Ints) -> Extra:
    """A column on the filled clock. What holds for a whole trial holds in its added rows too."""
    values = column.values[before]
    changes = (np.diff(column.values) != 0) & (np.diff(trial) == 0)
    if column.aside != THE_TRIAL and changes.any():
        values[past > 0] = np.nan
    return Extra(column.label, values, column.categories)


def pick(labels: list[Label] | tuple[Label, ...], options: Options) -> tuple[list[int], list[int]]:
    """The positions of the wanted columns, and of the targets, which are always wanted."""
    targets = [find(labels, name, "target") for name in options.targets]
    chosen = [find(labels, name, "column") for name in options.columns] or range(len(labels))
    return list(dict.fromkeys([*chosen, *targets])), targets


def wanted_columns(recording: Recording, options: Options) -> tuple[dict[int, Column], list[int]]:
    """The columns that the user wants, by position, and the positions of the targets."""
    if len(recording.trial) < _FEWEST_ROWS:
        rows = counted(len(recording.trial), "row")
        raise DataError(f"The data has only {rows}. A time series needs many more.")
    labels = [column.label for column in recording.columns]
    wanted, targets = pick(labels, options)
    for name in options.categorical if options.categorical != NONE else ():
        find(labels, name, "categorical column")
    require_size(len(recording.trial), sum(recording.columns[p].is_series for p in wanted))
    columns = {}
    starts = np.flatnonzero(np.diff(recording.trial, prepend=-1))
    for column in recording.columns:
        if column.fault and options.carries(column.label):
            raise DataError(column.fault)
    for position in wanted:
        column = recording.columns[position]
        if column.fault:
            raise DataError(column.fault)
        if column.values.size and not column.aside:
            column = replace(column, aside=_why_flat(column.values, starts))
        columns[position] = column
    return columns, targets


def kept_columns(
    recording: Recording, columns: dict[int, Column], targets: list[int]
) -> list[Column]:
    """The usable series among `columns`, and the labels and controls. Notes name the rest."""
    for position in targets:
        if columns[position].aside:
            raise DataError(
                f"The target {quoted(columns[position].label)} cannot be analysed: it is "
                f"{columns[position].aside}. Choose another target."
            )
    reasons: dict[str, list[Label]] = {}
    for column in columns.values():
        if column.aside and not column.has_role:
            reasons.setdefault(column.aside, []).append(column.label)
    aside = [f"{SET_ASIDE} {listed(labels, most=50)}: {why}." for why, labels in reasons.items()]
    recording.notes.extend(aside)
    kept = [column for column in columns.values() if not column.aside]
    if not kept:
        raise DataError(
            " ".join(["The data has no usable series.", *aside])
            + " Give columns of numbers that vary. If a file's columns were not told apart, name "
            f"the mark between them with {flag('separator')}."
        )
    for position, column in enumerate(recording.columns):
        if position not in columns and column.is_series and column.categories:
            column = replace(column, aside="not chosen")
        column = columns.get(position, column)
        if column.aside and column.values.size:
            kept.append(column)
    return kept


def _why_flat(values: Floats, starts: Ints) -> str:
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    if (high / 2 - low / 2 > 2e-16 * np.abs(high)).any():  # more than the last bits of a float
        return ""
    if np.isnan(low).all():
        return "empty"
    alike = len(starts) == 1 or np.nanmin(low) == np.nanmax(high)
    return "constant" if alike else "constant within each trial"


def _space(recording: Recording) -> tuple[Recording, Spacing | None]:
    """Measure the clock. Empty rows go if they are only the days when a market was shut."""
    if recording.timing is None:
        return recording, None
    spacing = measure(recording.timing, recording.trial)
    if spacing.clock.size == 1 and spacing.clock.unit in ("day", BUSINESS_DAY):
        filled = np.zeros(len(recording.trial), dtype=bool)
        for column in recording.columns:
            filled |= column.is_series & ~np.isnan(column.values)
        every_trial = len(np.unique(recording.trial[filled])) == recording.trial[-1] + 1
        if 0.6 < filled.mean() < 1 and every_trial:
            timing = recording.timing.take(filled)
            working = measure(timing, recording.trial[filled])
            if working.clock.unit == BUSINESS_DAY:
                recording, spacing = recording.take(filled), working
    assert recording.timing is not None
    times, step = recording.timing.local, spacing.clock.describe()
    if spacing.clock.unit == "step":
        step = f"{spacing.clock.size:g}"
    recording.notes.append(
        f"The clock is {listed(recording.timing.labels)}: from {spelled(times, times.argmin())} to "
        f"{spelled(times, times.argmax())}, in steps of {step}."
    )
    recording.notes.extend(spacing.notes)
    return recording, spacing


def _series(column: Column) -> Series:
    if column.categories:
        two = len(column.categories) == 2
        return Series(column.label, "binary" if two else "categorical", column.categories)
    for values in (column.values[:16], column.values):
        if ((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any():
            return Series(column.label)
    return Series(column.label, "binary")


def _series_notes(columns: list[Column]) -> list[str]:
    notes = [
        f"{quoted(c.label)} is exactly {c.formula}, so it can be an effect but not a cause."
        for c in columns
        if c.formula
    ]
    for code in sorted({code for column in columns for code in column.codes}):
        labels = [column.label for column in columns if code in column.codes]
        written = f"{code:.0f}" if code % 1 == 0 and abs(code) < 1e15 else f"{code:.7g}"
        notes.append(
            f"{written} was read as a missing-value code, not a reading, in {listed(labels)}."
        )
    worded = [f"{quoted(c.label)} ({len(c.categories)} values)" for c in columns if c.categories]
    if worded:
        notes.append(f"Read as categories: {series_of(worded)}.")
    gaps = [(np.count_nonzero(np.isnan(c.values)), c.label) for c in columns]
    gaps.sort(key=lambda gap: -gap[0])
    if gaps[0][0]:
        found = [f"{count:,} in {quoted(label)}" for count, label in gaps if count]
        notes.append(f"Missing values are gaps: {series_of(found, most=5)}.")
    return notes


def _gap_notes(times: Array, moves: Ints) -> list[str]:
    gaps = np.flatnonzero(moves > 1)
    if not len(gaps):
        return []
    return [
        f"The clock skips {counted(int((moves - 1).sum()), 'step')} in "
        f"{counted(len(gaps), 'gap')}, first after {spelled(times, gaps[0])}. The two sides of a "
        "gap are never taken as adjacent."
    ]


def _filled_times(times: Array, before: Ints, past: Ints, spacing: Spacing) -> Array:
    """The clock's reading at every row, with those of the added rows put in."""
    filled, added = times[before], np.flatnonzero(past)
    earlier, later = times[before[added]], times[before[added] + 1]
    share = past[added] / spacing.moves[before[added]]
    filled[added] = earlier + (later - earlier) * share
    if times.dtype.kind == "M" and spacing.clock.unit in ("month", "quarter", "year"):
        first = earlier.astype("M8[M]")
        month = first + np.rint((later.astype("M8[M]") - first).astype(int) * share).astype(int)
        at_end = (earlier + np.timedelta64(1, "D")).astype("M8[M]") > first
        last_day = (month + 1).astype("M8[us]") - np.timedelta64(1, "D")
        filled[added] = np.where(at_end, last_day, np.minimum(month + (earlier - first), last_day))
    return filled
