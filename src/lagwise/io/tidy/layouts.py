"""The layouts of a table, each turned into one column for each series."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.arrays import Ints
from lagwise.errors import DataError
from lagwise.io.names import flag, listed, plain, quoted
from lagwise.io.numerals import read_numbers
from lagwise.io.options import Options
from lagwise.io.panel import Label
from lagwise.io.table import (
    Cells,
    RawTable,
    Text,
    is_empty,
    is_numeric,
    is_whole,
    require_size,
    spelled,
)
from lagwise.io.tidy import exports
from lagwise.io.tidy.trials import Groups, first_rows, needed_labels
from lagwise.io.time.calendars import PARTS, RUNNING_MEANS, are_years
from lagwise.io.time.clocks import Timing
from lagwise.io.time.dates import MONTHS, holds_dates, period_names

_SERIES = re.compile(
    r"(series|variable|var|metric|indicator|parameter|measure|signal|channel|sensor|tag|key|name"
    r"|field|item|symbol|ticker|unique|entity(?= id))( ?(id|name|code))?"
)
_VALUE = re.compile(r"(obs )?(value|val|reading|measurement|wert|valeur|valor)")


def turn_across(table: RawTable, name: str, options: Options) -> RawTable:
    """If each row is a series and the columns are times, the table turned round."""
    labels = list(table.columns)
    texts = [label for label in labels if isinstance(table.columns[label], Text)]
    may_turn = texts or len(table) < len(labels)
    if options.layout != "across" and (
        options.layout or options.time or table.clock or not may_turn
    ):
        return table
    periods = period_names([re.sub(r"^column \d+$", "", str(label)) for label in labels])
    if options.layout != "across" and (not periods or any(map(_is_clock, table.columns.values()))):
        return table
    steps = [labels[position] for position in periods] or [
        label for label in labels if label not in texts or label in table.faults
    ]
    table = table.take(~table.blank_rows())
    filled = [n for n, label in enumerate(steps) if not is_empty(table.columns[label]).all()]
    if not filled:
        raise DataError(f"No column{table.of_source} holds numbers, so time cannot run across.")
    kept = slice(filled[0], filled[-1] + 1)
    require_size(len(steps), len(table), chosen=bool(options.columns))
    values = np.column_stack([_numbers(table, label) for label in steps[kept]])
    naming = needed_labels(
        table, Groups.of(table), [label for label in texts if label not in steps]
    )
    names: list[Label] = [
        ".".join(spelled(table.columns[label], row) for label in naming) or f"x{row}"
        for row in range(len(table))
    ]
    turned = RawTable.of(
        names, values, np.arange(values.shape[1]), source=table.source, notes=table.notes
    )
    if periods:
        turned.columns = {"time": Text.of(list(periods.values())[kept])} | turned.columns
        read_numbers(turned, options)
    named = f", named by {listed(naming)}" if naming else ""
    turned.notes.append(f"Time runs across the columns, so each row was read as a series{named}.")
    return turned


def series_column(table: RawTable, taken: Sequence[Label], options: Options) -> tuple[Label, ...]:
    """The column that says which series each row belongs to, if its name tells."""
    if options.layout not in (None, "long") or table.clock is not None:
        return ()
    for label, cells in table.columns.items():
        named = label not in taken and _SERIES.fullmatch(plain(label))
        labels = named and (isinstance(cells, Text) or (named[3] and is_whole(cells)))
        if labels and 1 < Groups.of(table).split(table, label).count <= len(table) / 2:
            values = value_columns(table, [*taken, label, *filter(options.carries, table.columns)])
            if len(values) == 1 or options.layout == "long":
                return (label,)
    return ()


def measured_columns(table: RawTable, taken: Sequence[Label]) -> list[Label]:
    """The columns of numbers that vary."""
    return [
        label
        for label, cells in table.columns.items()
        if label not in taken and (label in table.faults or _is_measured(cells))
    ]


def value_columns(table: RawTable, taken: Sequence[Label]) -> list[Label]:
    """A long table's readings: the column "value" if the rest could be flags, or else all."""
    found = measured_columns(table, taken)
    named = [label for label in found if _VALUE.fullmatch(plain(label))]
    fractional = [label for label in found if not is_whole(table.columns[label])]
    return named if len(named) == 1 and set(fractional) <= set(named) else found


def widen(
    table: RawTable, by: tuple[Label, ...], timing: Timing | None, groups: Groups, options: Options
) -> tuple[RawTable, Ints]:
    """A long table with one column a series, and the old row that heads each new one."""
    clock = timing.labels if timing else ()
    kept = [
        *groups.labels,
        *(one for one in table.columns if options.carries(one) and one not in by),
    ]
    values = value_columns(table, [*by, *clock, *kept])
    if not values:
        raise DataError(f"No column{table.of_source} holds the values of {listed(by)}.")
    series = Groups(0 * groups.codes).split(table, *by)
    rows = (groups.at(timing.times) if timing else groups).codes
    if timing is None or options.resample:  # a series may then have several rows for one time
        repeat = pd.Series(rows).groupby([rows, series.codes]).cumcount().to_numpy()
        rows = Groups(rows).at(repeat).codes
    heads = first_rows(rows)
    require_size(len(heads), series.count * len(values), chosen=bool(options.columns))
    columns: dict[Label, Cells] = {}
    for label in values:
        wide = np.full((series.count, len(heads)), np.nan)
        wide[series.codes, rows] = _numbers(table, label)
        for name, column in zip(series.names(replace(table, parts=None)), wide, strict=True):
            columns[name if len(values) == 1 else f"{name}.{label}"] = column
    unused = [one for one in table.columns if one not in (*by, *values, *clock, *kept)]
    table.notes.append(
        f"The table is long: {listed(by)} name{'s' * (len(by) == 1)} the series and "
        f"{listed(values)} holds the values." + (f" Not used: {listed(unused)}." if unused else "")
    )
    heading = replace(table, columns={one: table.columns[one] for one in kept}).take(heads)
    return replace(heading, columns=heading.columns | columns, faults={}, index=()), heads


def _is_clock(cells: Cells) -> bool:
    return holds_dates(cells) and (not isinstance(cells, Text) or len(cells.words) > 1)


def _is_measured(cells: Cells) -> bool:
    if not is_numeric(cells):
        return False
    known = cells[np.isfinite(cells)]
    return len(known) > 1 and known.min() < known.max() and not np.all(np.diff(known) == 1)


def _numbers(table: RawTable, label: Label) -> np.ndarray:
    cells = table.columns[label]
    if label in table.faults:
        raise DataError(table.faults[label])
    if not is_numeric(cells):
        raise DataError(
            f"Column {quoted(label)}{table.of_source} should hold numbers in this layout. Correct "
            f"it, or give 'wide' to {flag('layout')}."
        )
    if np.isinf(cells).any():
        raise DataError(infinity_fault(table, label))
    return cells


def infinity_fault(table: RawTable, label: Label) -> str:
    row = np.argmax(np.isinf(np.asarray(table.columns[label])))
    return (
        f"There is an infinity in {table.where(row, label)}. Correct it, or give 'inf' to "
        f"{flag('missing')} to read it as a gap."
    )


def unroll(table: RawTable, name: str, options: Options) -> RawTable:
    """If the columns are the months, quarters or hours of their row, one series called `name`."""
    found = None if options.layout == "wide" or options.time or table.clock else _cycle(table)
    if found is None:
        return table
    part, numbers = found
    steps = sorted(numbers, key=numbers.__getitem__)
    others = [label for label in table.columns if label not in numbers]
    outer = next((label for label in others if _is_outer(table, label, part)), None)
    if outer is None or any(
        isinstance(table.columns[s], Text) and s not in table.faults for s in steps
    ):
        return table
    for label in table.faults.keys() & set(steps):
        raise DataError(table.faults[label])
    values = np.column_stack([np.asarray(table.columns[label]) for label in steps])
    if part != "hour":
        # Some archives state the first and last year above the table, and their gap code below.
        years, bare = np.asarray(table.columns[outer]), np.isnan(values[:, 1:]).all(axis=1)
        if bare[-1] and not are_years(years[-1:]):
            values[values == years[-1]] = np.nan
        if bare[0] and values[0, 0] in years:
            values[0, 0] = np.nan
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return table
    cells = np.arange(known[0], known[-1] + 1)
    cells = cells[~is_empty(table.columns[outer])[cells // len(steps)] | np.isin(cells, known)]
    keys = [label for label in others if label == outer or _is_key(table, label)]
    unused = [label for label in others if label not in keys]
    long = replace(table, columns={key: table.columns[key] for key in keys}, faults={}, index=())
    long = long.take(cells // len(steps))
    clock: dict[Label, Cells] = {"date" if part == "hour" else "year": long.columns.pop(outer)}
    clock[part] = np.array(sorted(numbers.values()), dtype=float)[cells % len(steps)]
    name = name if name and plain(name) not in PARTS and name not in keys else "value"
    long.columns = {**clock, **long.columns, name: values.ravel()[cells]}
    long.notes[:] = [note for note in long.notes if "called x0" not in note]
    long.notes.append(
        f"The columns {listed(steps[:1])} to {listed(steps[-1:])} are {part}s, so they were read "
        f"as one series, {listed([name])}." + (f" Not used: {listed(unused)}." if unused else "")
    )
    return long


def _cycle(table: RawTable) -> tuple[str, dict[Label, int]] | None:
    """The part of the calendar that columns count, and the number of each of them."""
    labels = list(table.columns)
    if not 5 <= len(labels) <= 60:
        return None
    names = [plain(label) for label in labels]
    if names in ([f"x{n}" for n in range(size)] for size in (13, 14)) and table.source:
        months = dict(zip(labels[1:13], range(1, 13), strict=True))
        return ("month", months) if _sums_up(table, labels[1:13], labels[13:]) else None
    # Names of months leave no doubt, even if some are left out. Numbers must all be there.
    cycles: list[tuple[str, list[int | None], int]] = [
        ("month", [MONTHS.get(name) for name in names], 0),
        *(("month", [spans.get(name) for name in names], 12) for spans in RUNNING_MEANS),
        ("month", [_numbered(name, "m|mo|month|") for name in names], 12),
        ("quarter", [_numbered(name, "q|qtr|quarter") for name in names], 4),
        ("hour", [_numbered(name, "h|hr|he|hour") for name in names], 24),
    ]
    for part, found, count in cycles:
        numbers = {label: n for label, n in zip(labels, found, strict=True) if n is not None}
        values = sorted(numbers.values())
        whole = values == list(range(1, count + 1)) or (part, values) == ("hour", list(range(24)))
        if whole if count else len(set(values)) == len(values) > 6:
            return part, numbers
    return None


def _numbered(name: str, prefixes: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(rf"(?:{prefixes}) ?(\d\d?)", name)) else None


def _sums_up(table: RawTable, months: list[Label], last: list[Label]) -> bool:
    """Whether the column after twelve nameless ones, if there is one, is their total or mean."""
    columns = [table.columns[label] for label in months + last]
    if not last or not all(map(is_numeric, columns)):
        return not last
    values = np.column_stack([np.asarray(column) for column in columns])
    total, annual = values[:, :12].sum(axis=1), values[:, 12]
    return any(np.isclose(total / n, annual, rtol=0.02, atol=0.1).mean() > 0.6 for n in (1, 12))


def _is_outer(table: RawTable, label: Label, part: str) -> bool:
    """Whether a column holds the years of the months, or the days of the hours."""
    cells = table.columns[label]
    if part == "hour":
        return holds_dates(cells)
    if not is_numeric(cells) or not is_whole(years := cells[:-1][cells[:-1] > 0]) or not len(years):
        return False
    return are_years(years) or PARTS.get(plain(label)) == "year"


def _is_key(table: RawTable, label: Label) -> bool:
    """Whether a column could name a station: words, or whole numbers that come in blocks."""
    cells = table.columns[label]
    if isinstance(cells, Text):
        return label not in table.faults
    return is_whole(cells) and bool(np.count_nonzero(np.diff(cells)) <= len(cells) / 5)


# Tried in this order, each on what the last one gave, with the table's short name. One that does
# not apply gives the table back. A long table is known only by its clock, so `widen` comes last.
LAYOUTS: dict[str, Callable[[RawTable, str, Options], RawTable]] = {
    "words among readings that have marks of quality": exports.qualified_readings,
    "InfluxDB's tables": exports.flux_tables,
    "a row for each change": exports.logged_on_change,
    "time across the columns": turn_across,
    "periods of several lengths": exports.finest_periods,
    "a row for each year or day": unroll,
    "a calendar without a header": exports.nameless_calendar,
}
