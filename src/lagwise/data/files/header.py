"""Where the table starts and ends among a file's rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lagwise.arrays import Array
from lagwise.data.names import counted, flag, quoted
from lagwise.data.numerals import MISSING, are_numbers
from lagwise.data.table import Table, Text, is_empty, spelled
from lagwise.data.time.dates import is_date, is_time_of_day
from lagwise.errors import DataError

Row = Sequence[str]
HEAD_ROWS = 400  # the header is looked for among so many

_EMPTY, _WORD, _NUMBER, _DATE = range(4)
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|.*[%°].*|[µμ]?\w{1,4}/\w{1,4}|units?|[$€£]|[kmcµμn]?(m|g|s|l|v|w|wh|pa|hz)"
    r"|hpa|mbar|bar|pp[mb]|deg ?[cf]?|usd|eur|gbp|count|percent|index|days?|min|sec|[ymd/.-]{6,}"
)
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|min(imum)?|max(imum)?"
    r"|count|std|st ?dev|合计|总计)\b.{0,20}"
)
_YEAR = re.compile(r"(?i)(?:x|y|yr|fy)?(1[5-9]\d\d|2[01]\d\d)(?: \[.*\])?")


@dataclass(frozen=True)
class Header:
    """The column names ("" where there is none), and the position of the first row of data."""

    names: list[str]
    start: int
    notes: list[str]


def find_header(rows: Sequence[Row], source: str) -> Header:
    """Find the names below any titles, and the data below any row of units."""
    filled = [number for number, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        raise DataError(f"{source} is empty. Export or save it again.")
    cells = [[cell.strip() for cell in rows[number]] for number in filled]
    kinds = _kinds(cells)
    chosen, body = _names_and_body(cells, kinds)
    if body == len(cells):
        raise DataError(f"{source} has no rows of data below its first lines. Export it again.")
    width = Counter(map(len, cells[body:])).most_common(1)[0][0]
    if chosen is None:
        names = [f"x{position}" for position in range(width)]
        notes, start = (
            ["No row names the columns, so they are called x0, x1 and so on."],
            filled[body],
        )
    else:
        names, notes, start = _names(cells, chosen, body), [], filled[body - 1] + 1
        if len(names) == width - 1 and len({row[0] for row in cells[body:]}) == len(cells) - body:
            # R leaves out the name of its row labels. Other programs end each row with a separator.
            names = ["", *names] if any(row[-1] for row in cells[body:]) else names
        wider = [n for n in range(body, len(cells)) if any(cells[n][len(names) :])]
        if width > len(names) and wider:
            raise uneven_row(source, filled[wider[0]] + 1, len(cells[wider[0]]), len(names))
    skipped = [number for number in range(body) if number != chosen]
    if skipped:
        notes.append(
            f"Skipped {counted(len(skipped), 'row')} of titles or units above the data, starting "
            f"with {quoted(' '.join(cells[skipped[0]]).strip(), 40)}."
        )
    return Header(names + [""] * (width - len(names)), start, notes)


def uneven_row(source: str, number: int, fields: int, width: int) -> DataError:
    return DataError(
        f"Row {number} of {source} has {counted(fields, 'field')} where the header has {width}. "
        "Correct that row: a value that holds the separator needs quotation marks. If the wrong "
        f"mark was taken for the separator, name the right one with {flag('separator')}."
    )


def period_names(names: Sequence[str]) -> dict[int, str]:
    """The names that are years or dates, by position, if there are enough to be a clock."""
    found = {}
    for position, name in enumerate(names):
        if year := _YEAR.fullmatch(name):
            found[position] = year[1]
        elif name[:1].isalnum() and len(name) > 5 and not name.isdigit() and is_date(name):
            found[position] = name
    years = [int(name) for name in found.values() if name.isdigit()]
    steps = Counter(later - earlier for earlier, later in pairwise(years))
    steady = not steps or (2 * max(steps.values()) > len(years) and min(steps) * max(steps) > 0)
    enough = len(found) >= max(5, sum(map(bool, names)) / 2)
    return found if enough and steady and len(set(found.values())) == len(found) else {}


def finish(header: Header, columns: Sequence[Text | Array], rows: Array, source: str) -> Table:
    """The table, without nameless empty columns and without what stands below the data."""
    kept = [
        (name or f"column {position + 1}", cells)
        for position, (name, cells) in enumerate(zip(header.names, columns, strict=True))
        if name or not is_empty(cells).all()
    ]
    labels, notes = [name for name, _ in kept], list(header.notes)
    table = Table.of(labels, [cells for _, cells in kept], rows, source=source, notes=notes)
    filled = np.flatnonzero(~table.blank_rows())
    end = len(filled)
    while end and len(filled) - end < 50 and _is_footer(table, filled[end - 1]):
        end -= 1
    if not end:
        raise DataError(f"{source} has no rows of data below its header. Export it again.")
    if end < len(filled):
        first = " ".join(spelled(cells, filled[end]) for cells in table.columns.values())
        notes.append(
            f"Skipped {counted(len(filled) - end, 'row')} of totals or remarks below the data, "
            f"starting with {quoted(first.strip(), 40)}."
        )
    whole = filled[0] == 0 and filled[end - 1] == len(table) - 1
    return table if whole else table.take(slice(filled[0], filled[end - 1] + 1))


def _is_footer(table: Table, row: int) -> bool:
    """Whether a row is a total or a remark: it has no date, and a word that no other row has."""
    filled = [cells for cells in table.columns.values() if not is_empty(cells[row : row + 1])[0]]
    texts = [cells for cells in filled if isinstance(cells, Text)][:50]
    own = [spelled(cells, row) for cells in texts if (cells.codes == cells.codes[row]).sum() == 1]
    if any(map(_SUMMARY.fullmatch, own[:1])):
        return not any(is_date(spelled(cells, row)) for cells in texts)
    if len(filled) > 2 or spelled(filled[0], row) not in own:
        return False
    words = [spelled(cells, row) for cells in filled]
    kinds = _kinds([words])[0]
    return bool(kinds[0] == _WORD and (":" in words[0] or kinds.max() == _WORD))


def _kinds(rows: Sequence[Row]) -> Array:
    distinct = list({cell for row in rows for cell in row})
    kind = dict(
        zip(distinct, np.where(are_numbers(distinct), _NUMBER, _WORD).tolist(), strict=True)
    )
    for cell in distinct:
        if cell.lower() in MISSING:
            kind[cell] = _EMPTY
        elif kind[cell] == _WORD and (is_date(cell) or is_time_of_day(cell)):
            kind[cell] = _DATE
    kinds = np.full((len(rows), max(map(len, rows))), _EMPTY)
    for number, row in enumerate(rows):
        kinds[number, : len(row)] = [kind[cell] for cell in row]
    return kinds


def _names_and_body(cells: list[list[str]], kinds: Array) -> tuple[int | None, int]:
    """The row of names, if there is one, and the first row of data."""
    late = kinds[len(kinds) // 2 :]
    measured = (late > _WORD).sum(axis=0) > (late == _WORD).sum(axis=0)
    if not measured.any():
        measured = (kinds > _WORD).sum(axis=0) > (kinds == _WORD).sum(axis=0)
    words = (kinds[:, measured] == _WORD).sum(axis=1)
    readings = (kinds[:, measured] > _WORD).sum(axis=1)
    is_data = (readings > 0) & (words == 0)
    firsts = [n for n in np.flatnonzero(is_data).tolist() if 2 * is_data[n : n + 4].sum() > 4]
    first = firsts[0] if firsts else int(np.argmax(readings > 0))
    if not readings.any():
        return 0, 1
    for number in range(first, max(first - 3, -1), -1):
        if period_names(cells[number]):
            return number, number + 1
    # A name may look like a mark for a gap, as sodium's does.
    places = np.flatnonzero(measured).tolist()
    written = np.array([sum(n < len(row) and row[n] != "" for n in places) for row in cells])
    is_names = (readings == 0) & (words > 0) & (2 * written > len(places))
    above = np.flatnonzero(is_names[:first])
    if len(above) and not _has_numbers_for_names(cells, kinds, first - 1):
        last = int(above[-1])
        body = last + 1
        while body < first and words[body] and not readings[body]:
            body += 1
        run = [n for n in range(last, max(last - 3, -1), -1) if is_names[n : last + 1].all()]
        return max(run, key=lambda number: _name_merit(cells[number])), body
    if first and 2 * (kinds[first - 1] != _EMPTY).sum() > measured.sum() + 1:
        return first - 1, first
    return (first, first + 1) if _has_numbers_for_names(cells, kinds, first) else (None, first)


def _name_merit(row: Row) -> tuple[bool, int]:
    named = [cell for cell in row if cell.lower() not in MISSING]
    is_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in named) > len(named)
    is_remark = row[0].startswith("#") or row[0].endswith(":")
    return not (is_units or is_remark), len(set(named))


def _has_numbers_for_names(cells: list[list[str]], kinds: Array, number: int) -> bool:
    """Whether a row is "0, 1, 2", or "date, 101, 102" above dates, or whole above fractions."""
    if number < 0 or number + 1 >= len(cells) or len(cells[number]) != len(cells[number + 1]):
        return False
    row = cells[number]
    if len(set(row)) < len(row):
        return False
    if kinds[number, 0] <= _WORD and kinds[number + 1, 0] == _DATE:
        digits = len(row) > 2 and all(cell.isdigit() for cell in row[1:])
        return digits and not re.search(r"\d", row[0])
    skip = 0 if row[0] else 1
    row, below = row[skip:], [cell for one in cells[number + 1 :][:20] for cell in one[skip:]]
    if len(row) < 2 or not all(cell.isalnum() and cell[0].isdigit() for cell in row):
        return False
    fractions = np.mean([bool(re.search(r"[.,]\d", cell)) for cell in below])
    counts_up = any(row == [str(n + base) for n in range(len(row))] for base in (0, 1))
    return bool(fractions > 0.9 or (counts_up and (fractions > 0 or len(row) > 3)))


def _names(cells: list[list[str]], chosen: int, body: int) -> list[str]:
    """The row's names. If they repeat, a neighbouring row of groups may tell them apart."""
    names = [" ".join(name.split()) if "\n" in name else name for name in cells[chosen]]
    names[0] = names[0].removeprefix("# ")
    named = [name for name in names if name]
    if len(set(named)) == len(named):
        return names
    for other in (chosen - 1, chosen + 1):
        if 0 <= other < body:
            group, joined = "", []
            for name, cell in zip(names, cells[other] + [""] * len(names), strict=False):
                group = cell or group
                parts = (group, name) if other < chosen else (name, group)
                joined.append(".".join(parts) if named.count(name) > 1 else name)
            if len({name for name in joined if name}) == len(named):
                return joined
    return names
