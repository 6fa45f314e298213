"""Where the table starts and ends among a file's rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from lagwise.arrays import Array, Bools
from lagwise.errors import DataError
from lagwise.io.files.sections import Row
from lagwise.io.names import flag, quoted
from lagwise.io.numerals import MISSING, are_numbers, has_unit, without_words
from lagwise.io.table import RawTable, Text, is_empty, spelled
from lagwise.io.time.dates import are_dates, are_times_of_day, period_names
from lagwise.wording import counted

HEAD_ROWS = 400  # the header is looked for among so many
_TELLING_COLUMNS = 30  # enough to tell a row of data from a remark
_EMPTY, _WORD, _NUMBER, _DATE = range(4)
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|.*[%°].*|[µμ]?\w{1,4}/\w{1,4}|units?|[$€£]|[kmcµμn]?(m|g|s|l|v|w|wh|pa|hz)"
    r"|hpa|mbar|bar|pp[mb]|deg ?[cf]?|usd|eur|gbp|count|percent|index|days?|min|sec|[ymd/.-]{6,}"
    r"|\d+[sdn]"  # a column's width and type in USGS's RDB files
)
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|min(imum)?|max(imum)?"
    r"|count|std|st ?dev|合计|总计)\b.{0,20}"
)


def column_names(
    rows: list[list[str]], chosen: int, values: list[int]
) -> tuple[list[str], set[int]]:
    """The names, and the rows that gave them.

    Args:
        rows: all that stands above the data.
        chosen: the row that looks most like names.
        values: the positions of the columns of numbers, other than the first column.
    """
    width = len(rows[chosen])
    values = [place for place in values if place < width]
    # A line of another length is a title, whatever its commas make of it.
    rows = [
        row if len(row) == width or (n > chosen and len(row) > 1) else []
        for n, row in enumerate(rows)
    ]
    rows = [[" ".join(c.split()) if "\n" in c else c for c in row] + [""] * width for row in rows]
    names, levels = rows[chosen][:width], _levels(rows, chosen, values)
    if len(levels) > 1:
        for place, name in zip(values, _joined(rows, levels, values), strict=True):
            names[place] = name
    used = set(levels)
    for number in sorted({*levels, max(chosen - 1, 0), len(rows) - 1}):
        row = rows[number]
        # pandas gives the name of its index a row of its own, below those of the columns.
        own_row = number > chosen and not any(row[place] for place in values)
        is_level = number in levels or (len(values) > 1 and row[values[0]])
        for place in range(values[0] if values else 0):
            if row[place] and ((own_row and len(rows) > 2) or (is_level and not names[place])):
                names[place] = row[place]
                used.add(number)
    names[0] = re.sub(r"^# ?(?=\w)", "", names[0])
    return _after_neighbours(names), used


def _levels(rows: list[list[str]], chosen: int, values: list[int]) -> list[int]:
    """The fewest rows around the chosen one that give every column a name of its own."""
    own = [rows[chosen][place] for place in values]
    if all(own) and len(set(own)) == len(own):
        groups = [rows[chosen - 1][place] for place in values] if chosen else []
        # Unlike a title, groups start with the numbers, and share the first column's cell.
        merged = 1 < len(set(groups) - {""}) < len(groups) and groups[0]
        beside = not (rows[chosen][0] and rows[chosen - 1][0])
        return [chosen - 1, chosen] if merged and beside else [chosen]
    for count in (2, 3, 4):
        for top in range(max(chosen - count + 1, 0), min(chosen, len(rows) - count) + 1):
            levels = list(range(top, top + count))
            names = _joined(rows, levels, values)
            named = all(any(rows[level][place] for level in levels) for place in values)
            if named and len(set(names)) == len(names):
                return levels
    return [chosen]


def _joined(rows: list[list[str]], levels: list[int], values: list[int]) -> list[str]:
    """Each column's cells, top down. A merged cell is written once, and holds to its right."""
    parts = [[rows[level][place] for place in values] for level in levels]
    for part in parts[:-1]:
        for place in range(1, len(part)):
            part[place] = part[place] or part[place - 1]
    return [".".join(filter(None, column)) for column in zip(*parts, strict=True)]


def _after_neighbours(names: list[str]) -> list[str]:
    """A name that follows each of several others, as in "A, flag, B, flag", belongs to them."""
    counts, mended = Counter(names), list(names)
    for name in [name for name, count in counts.items() if name and count > 2]:
        places = [place for place, one in enumerate(names) if one == name]
        if set(np.diff(places)) == {2} and all(p and counts[names[p - 1]] == 1 for p in places):
            for place in places:
                mended[place] = f"{names[place - 1]}.{name}"
    return mended


@dataclass(frozen=True)
class Header:
    """The column names ("" where there is none), and the position of the first row of data."""

    names: list[str]
    start: int
    notes: list[str]


def find_header(rows: Sequence[Row], source: str, skipped_rows: int = 0) -> Header:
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
    used = set[int]()
    if chosen is None:
        names = [f"x{position}" for position in range(width)]
        notes = ["No row names the columns, so they are called x0, x1 and so on."]
        start = filled[body]
    else:
        values = np.flatnonzero((kinds[body:, 1:] == _NUMBER).any(axis=0)) + 1
        names, used = column_names(cells[:body], chosen, values.tolist())
        names[0] = "period" if _is_from_ons(cells) else names[0]
        notes, start = [], filled[body - 1] + 1
        if len(names) == width - 1 and len({row[0] for row in cells[body:]}) == len(cells) - body:
            # R leaves out the name of its row labels. Other programs end each row with a separator.
            names = ["", *names] if any(row[-1] for row in cells[body:]) else names
        wider = [n for n in range(body, len(cells)) if any(cells[n][len(names) : width])]
        if width > len(names) and wider:
            number = skipped_rows + filled[wider[0]] + 1
            raise uneven_row(source, number, len(cells[wider[0]]), len(names))
    if codes := [n for n in range(body) if cells[n][0].lower().rstrip(":") == "transform"]:
        used.update(codes)
        notes.append(
            f"The row {quoted(cells[codes[0]][0])} holds FRED-MD's codes for making each series "
            "stationary, such as 5 for the change in its logarithm. They were not applied."
        )
    skipped = [number for number in range(body) if number not in used]
    if skipped:
        notes.append(
            f"Skipped {counted(len(skipped), 'row')} of titles or units above the data, starting "
            f"with {_words_of(cells[skipped[0]])}."
        )
    return Header(names + [""] * (width - len(names)), start, notes)


def _words_of(row: Row) -> str:
    """A skipped row for a note. Notes are saved, and its numbers may be readings."""
    words = (cell for cell, kind in zip(row, _kinds([row])[0], strict=True) if kind != _NUMBER)
    return quoted(" ".join(filter(None, words)), 40)


def uneven_row(source: str, number: int, fields: int, width: int) -> DataError:
    return DataError(
        f"Row {number} of {source} has {counted(fields, 'field')} where the header has {width}. "
        "Correct that row: a value that holds the separator needs quotation marks. If the wrong "
        f"mark was taken for the separator, name the right one with {flag('separator')}."
    )


def finish(header: Header, columns: Sequence[Text | Array], rows: Array, source: str) -> RawTable:
    """The table, without nameless empty columns and without what stands below the data."""
    kept = [
        (name or f"column {position + 1}", cells)
        for position, (name, cells) in enumerate(zip(header.names, columns, strict=True))
        if name or not is_empty(cells).all()
    ]
    labels, notes = [name for name, _ in kept], list(header.notes)
    table = RawTable.of(labels, [cells for _, cells in kept], rows, source=source, notes=notes)
    filled = np.flatnonzero(~table.blank_rows())
    end = _end_of_data(table, filled) if len(filled) else 0
    if not end:
        raise DataError(f"{source} has no rows of data below its header. Export it again.")
    if end < len(filled):
        first = [spelled(cells, filled[end]) for cells in table.columns.values()]
        notes.append(
            f"Skipped {counted(len(filled) - end, 'row')} of totals or remarks below the data, "
            f"starting with {_words_of(first)}."
        )
    whole = filled[0] == 0 and filled[end - 1] == len(table) - 1
    return table if whole else table.take(slice(filled[0], filled[end - 1] + 1))


def _end_of_data(table: RawTable, filled: Array) -> int:
    """How many of the filled rows come before the totals and remarks."""
    columns = list(table.columns.values())[:_TELLING_COLUMNS]
    if not any(isinstance(cells, Text) for cells in columns):
        return len(filled)

    def written(rows: Array) -> list[list[str]]:
        return [[spelled(cells, row) for cells in columns] for row in rows]

    usual = _kinds(written(filled[: len(filled) // 2 + 1][:: len(filled) // 20 + 1]))
    measured, dated = _column_kinds(usual)
    if not measured.any():
        return len(filled)
    for stop in range(len(filled), 0, -20):
        rows = filled[max(stop - 20, 0) : stop]
        cells = written(rows)
        for place, kinds in reversed(list(enumerate(_kinds(cells)))):
            if (kinds[dated] == _DATE).any():
                return stop - len(rows) + place + 1
            own = [
                word
                for word, kind, column in zip(cells[place], kinds, columns, strict=True)
                if kind == _WORD and isinstance(column, Text)
                if np.count_nonzero(column.codes == column.codes[rows[place]]) == 1
            ] or [""]
            readings = np.sum(kinds[measured] == _NUMBER)
            strays = np.count_nonzero(kinds[measured]) - readings
            # A row of data with a stray word in it stays, to be named as an error.
            sparse = 2 * readings < measured.sum() + (":" in own[0])
            if not (
                _SUMMARY.fullmatch(own[0]) or (sparse and (strays or (own[0] and not readings)))
            ):
                return stop - len(rows) + place + 1
    return 0


def _kinds(rows: Sequence[Row]) -> Array:
    """(rows, columns): what each cell holds."""
    text = without_words(Text.of_rows(rows), MISSING)
    kind = np.where(are_numbers(text.words), _NUMBER, _WORD)
    words = text.words.filter(kind == _WORD).to_pylist()
    dated, measured = are_dates(words) | are_times_of_day(words), list(map(has_unit, words))
    kind[kind == _WORD] = np.where(dated, _DATE, np.where(measured, _NUMBER, _WORD))
    return text.spread(kind, _EMPTY).reshape(len(rows), -1)


def _column_kinds(kinds: Array) -> tuple[Bools, Bools]:
    """The columns that mostly hold readings, and those that mostly hold times."""
    measured = (kinds > _WORD).sum(axis=0) > (kinds == _WORD).sum(axis=0)
    return np.asarray(measured), np.asarray((kinds == _DATE).mean(axis=0) > 0.5)


def _names_and_body(cells: list[list[str]], kinds: Array) -> tuple[int | None, int]:
    """The row of names, if there is one, and the first row of data."""
    if _is_from_ons(cells):
        return 0, next((n for n, row in enumerate(cells) if row[0][:4].isdigit()), len(cells))
    measured, dated = _column_kinds(kinds[len(kinds) // 2 :])
    measured = measured if measured.any() else _column_kinds(kinds)[0]
    words = (kinds[:, measured] == _WORD).sum(axis=1)
    readings = (kinds[:, measured] > _WORD).sum(axis=1)
    lengths = np.array(list(map(len, cells)))
    undated = (np.sum(kinds[:, dated] > _WORD, axis=1) == 0) & dated.any()
    is_data = (readings > 0) & (words == 0) & ~undated & (2 * lengths > np.median(lengths))
    firsts = [n for n in np.flatnonzero(is_data).tolist() if 2 * is_data[n : n + 4].sum() > 4]
    first = firsts[0] if firsts else int(np.argmax(readings > 0))
    if not readings.any():
        return 0, 1
    for number in range(min(first + 3, len(cells) - 1), -1, -1):
        if readings[number] + words[number] > 4 and period_names(cells[number]):
            names_rows = number + 2 < len(cells) and not any(cells[number + 1][2:])
            return number, number + 1 + names_rows
    # A name may look like a mark for a gap, as sodium's does.
    places = np.flatnonzero(measured).tolist()
    written = np.array([sum(n < len(row) and row[n] != "" for n in places) for row in cells])
    written += [not row[0] for row in cells]  # pandas leaves its index without a name
    is_names = (readings == 0) & (words > 0) & (2 * written > len(places))
    above = np.flatnonzero(is_names[:first])

    def describes_columns(number: int) -> bool:
        row = cells[number]
        units_or_titles = words[number] and not readings[number]
        codes_without_a_time = undated[number] and not re.search(
            r"\d", "".join(compress(row, dated))
        )
        labelled_like_fred_md_transforms = row[0].endswith(":")
        return bool(units_or_titles or codes_without_a_time or labelled_like_fred_md_transforms)

    if len(above) and not _has_numbers_for_names(cells, kinds, first - 1):
        last = int(above[-1])
        body = last + 1
        while body < first and describes_columns(body):
            body += 1
        run = [n for n in range(last, max(last - 3, -1), -1) if is_names[n : last + 1].all()]
        return max(run, key=lambda number: _name_merit(cells[number], lengths[first])), body
    if (
        first
        and 2 * (np.count_nonzero(kinds[first - 1]) + (not cells[first - 1][0])) > len(places) + 1
    ):
        return first - 1, first
    return (first, first + 1) if _has_numbers_for_names(cells, kinds, first) else (None, first)


def _is_from_ons(cells: list[list[str]]) -> bool:
    """The UK's statistical office gives each fact about the series a row, the title first."""
    return [row[0] for row in cells[:2]] == ["Title", "CDID"]


def _name_merit(row: Row, width: int) -> tuple[bool, bool, int]:
    """Names are no remark, about as many as the columns, and neither units nor repeated."""
    named = {cell for cell in row if cell.lower() not in MISSING and not _UNIT.fullmatch(cell)}
    is_remark = row[0].endswith(":") or row[0].startswith("# ")
    return abs(len(row) - width) < 2, not is_remark, len(named)


def _has_numbers_for_names(cells: list[list[str]], kinds: Array, number: int) -> bool:
    """Whether a row is "0, 1, 2", or "date, 101, 102" above dates, or whole above fractions."""
    if number < 0 or number + 1 >= len(cells) or len(cells[number]) != len(cells[number + 1]):
        return False
    row = cells[number]
    if len(set(row)) < len(row):
        return False
    if kinds[number, 0] <= _WORD and kinds[number + 1, 0] == _DATE:
        digits = len(row) > 2 and all(cell.isdigit() for cell in row[1:])
        return digits and not re.search(r"(?i)\d|^transform", row[0])
    skip = 0 if row[0] else 1
    row, below = row[skip:], [cell for one in cells[number + 1 :][:20] for cell in one[skip:]]
    if len(row) < 2 or not all(cell.isalnum() and cell[0].isdigit() for cell in row):
        return False
    fractions = np.mean([bool(re.search(r"[.,]\d", cell)) for cell in below])
    counts_up = any(row == [str(n + base) for n in range(len(row))] for base in (0, 1))
    return bool(fractions > 0.9 or (counts_up and (fractions > 0 or len(row) > 3)))
