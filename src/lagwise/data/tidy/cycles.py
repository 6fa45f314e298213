"""Tables with a row for each year and a column for each month, and their like."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lagwise.data.names import listed, plain
from lagwise.data.options import Options
from lagwise.data.panel import Label
from lagwise.data.table import Cells, Table, Text, is_empty, is_numeric, is_whole
from lagwise.data.time.calendars import PARTS, are_years
from lagwise.data.time.dates import MONTHS, are_dates, mostly
from lagwise.errors import DataError

# Running means of three or two months are dated by the middle or the later one.
_INITIALS = "djfmamjjasondj"
_RUNNING = [[_INITIALS[month : month + size] for month in range(12)] for size in (3, 2)]


def unroll(table: Table, name: str, options: Options) -> Table:
    """If the columns are the months, quarters or hours of their row, one series called `name`."""
    found = None if options.layout == "wide" or options.time or table.clock else _cycle(table)
    if found is None:
        return table
    part, first, steps = found
    labels = list(table.columns)
    keys, unused = labels[: labels.index(steps[0])], labels[labels.index(steps[-1]) + 1 :]
    outer = next((label for label in keys if _is_outer(table, label, part)), None)
    if outer is None or any(
        isinstance(table.columns[s], Text) and s not in table.faults for s in steps
    ):
        return table
    for label in table.faults.keys() & set(steps):
        raise DataError(table.faults[label])
    values = np.column_stack([np.asarray(table.columns[label]) for label in steps])
    if part != "hour":
        years = np.asarray(table.columns[outer])
        # Some archives state the first and last year above the table, and their gap code below.
        bare = np.isnan(values[:, 1:]).all(axis=1)
        values[np.isin(values, years[bare & (years < 0)])] = np.nan
        values[bare & (values[:, 0] == np.nanmax(years))] = np.nan
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return table
    cells = np.arange(known[0], known[-1] + 1)
    cells = cells[~is_empty(table.columns[outer])[cells // len(steps)] | np.isin(cells, known)]
    keys = [label for label in keys if label == outer or _is_key(table, label)]
    unused += [label for label in labels[: labels.index(steps[0])] if label not in keys]
    long = replace(table, columns={key: table.columns[key] for key in keys}, faults={}, index=())
    long = long.take(cells // len(steps))
    clock: dict[Label, Cells] = {"date" if part == "hour" else "year": long.columns.pop(outer)}
    clock[part] = first + 1.0 * (cells % len(steps))
    name = name if name and plain(name) not in PARTS and name not in keys else "value"
    long.columns = {**clock, **long.columns, name: values.ravel()[cells]}
    long.notes.append(
        f"The columns {listed(steps[:1])} to {listed(steps[-1:])} are {part}s, so they were read "
        f"as one series, {listed([name])}." + (f" Not used: {listed(unused)}." if unused else "")
    )
    return long


def _cycle(table: Table) -> tuple[str, int, list[Label]] | None:
    """The part of the calendar that neighbouring columns count, its first number, and they."""
    labels = list(table.columns)[:40]
    names = [plain(label) for label in labels]
    if names in ([f"x{n}" for n in range(size)] for size in (13, 14)) and table.source:
        return ("month", 1, labels[1:13]) if _sums_up(table, labels[1:13], labels[13:]) else None
    months = [MONTHS.get(name) or _numbered(name, "m|mo|month|") for name in names]
    cycles: list[tuple[str, Sequence[object], Sequence[object]]] = [
        ("month", months, range(1, 13)),
        *(("month", names, running) for running in _RUNNING),
        ("quarter", [_numbered(name, "q|qtr|quarter") for name in names], range(1, 5)),
        *(
            ("hour", [_numbered(n, "h|hr|he|hour") for n in names], range(s, s + 24))
            for s in (0, 1)
        ),
    ]
    for part, found, wanted in cycles:
        for start in range(1, len(labels)):
            stop = start + len(wanted)
            counts_on = [len(wanted) + 1] == found[stop : stop + 1] or found[start - 1] == 0
            if found[start:stop] == list(wanted) and not counts_on:
                return part, int(part != "hour"), labels[start:stop]
    return None


def _numbered(name: str, prefixes: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(rf"(?:{prefixes}) ?(\d\d?)", name)) else None


def _sums_up(table: Table, months: list[Label], last: list[Label]) -> bool:
    """Whether the column after twelve nameless ones, if there is one, is their total or mean."""
    columns = [table.columns[label] for label in months + last]
    if not last or not all(map(is_numeric, columns)):
        return not last
    values = np.column_stack([np.asarray(column) for column in columns])
    total, annual = values[:, :12].sum(axis=1), values[:, 12]
    return any(np.isclose(total / n, annual, rtol=0.02, atol=0.1).mean() > 0.6 for n in (1, 12))


def _is_outer(table: Table, label: Label, part: str) -> bool:
    """Whether a column holds the years of the months, or the days of the hours."""
    cells = table.columns[label]
    if part == "hour":
        return mostly(cells, are_dates) if isinstance(cells, Text) else cells.dtype.kind == "M"
    if not is_numeric(cells) or not is_whole(years := cells[cells > 0]) or len(years) < 2:
        return False
    return are_years(years) or PARTS.get(plain(label)) == "year"


def _is_key(table: Table, label: Label) -> bool:
    """Whether a column could name a station: words, or whole numbers that come in blocks."""
    cells = table.columns[label]
    if isinstance(cells, Text):
        return label not in table.faults
    return is_whole(cells) and bool(np.count_nonzero(np.diff(cells)) <= len(cells) / 5)
