"""Column names from a header of several rows, such as groups above their members."""

import re
from collections import Counter

import numpy as np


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
