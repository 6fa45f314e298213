"""Tables with a row for each year and a column for each month, and their like."""

import re
from dataclasses import replace

import numpy as np

from lagwise.data.names import listed, plain
from lagwise.data.options import Options
from lagwise.data.panel import Label
from lagwise.data.table import Cells, Table, Text, is_empty, is_numeric, is_whole
from lagwise.data.time.calendars import PARTS, RUNNING_MEANS, are_years
from lagwise.data.time.dates import MONTHS, holds_dates
from lagwise.errors import DataError


def unroll(table: Table, name: str, options: Options) -> Table:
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


def _cycle(table: Table) -> tuple[str, dict[Label, int]] | None:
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
        return holds_dates(cells)
    if not is_numeric(cells) or not is_whole(years := cells[:-1][cells[:-1] > 0]) or not len(years):
        return False
    return are_years(years) or PARTS.get(plain(label)) == "year"


def _is_key(table: Table, label: Label) -> bool:
    """Whether a column could name a station: words, or whole numbers that come in blocks."""
    cells = table.columns[label]
    if isinstance(cells, Text):
        return label not in table.faults
    return is_whole(cells) and bool(np.count_nonzero(np.diff(cells)) <= len(cells) / 5)
