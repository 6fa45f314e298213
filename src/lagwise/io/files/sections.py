"""A file or sheet that holds several tables, one below the other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from lagwise.io.names import flag, quoted
from lagwise.io.panel import Label
from lagwise.wording import counted

Row = Sequence[str]

# Quick and loose, since it sees every row: a number or a date, with a unit or a flag at most.
is_reading = re.compile(r"\s*\W{0,2}\d[\d.,:/ T+-]*(e[+-]?\d+|\D{0,8})$").match
_ANNOTATION = re.compile("#[a-z]+")
_FACT = re.compile(r"(?i)\b(release|updated|created|published)\b")


@dataclass
class Section:
    """The rows of one table with its titles, and those among them that only repeat its header.

    If comment lines open it, as they do each block of a program's export, `export` holds its first
    two column names, which the other blocks share.
    """

    start: int
    title: str = ""
    stop: int | None = None
    cells: int = 0
    n_rows: int = 0
    heading: set[tuple[str, ...]] = field(default_factory=set)
    repeats: set[int] = field(default_factory=set)
    export: tuple[str, ...] = ()

    def rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Its rows. A repeated header leaves an empty row, which is a gap if there is no clock."""
        for number, row in enumerate(islice(rows, self.start, self.stop), self.start):
            yield [""] * len(row) if number in self.repeats else row


def find_sections(rows: Iterable[Row]) -> list[Section]:
    """A new table starts where rows of words, set apart from the data above, name its columns."""
    sections, lead = [Section(0)], list[Row]()
    width = 0
    for number, row in enumerate(rows):
        # A date among titles, as in "Release date, 14-02-2024", is not where the data starts.
        is_fact = lead and not sections[-1].cells and row and _FACT.search(row[0])
        if is_fact or not any(map(is_reading, row)):
            lead.append(row)
            continue
        section = sections[-1]
        if lead:
            first, lines = number - len(lead), [line for line in map(_words, lead) if line]
            names = [line for line in lines if not _is_comment(line)]
            if not section.cells:
                section.heading.update(lines)
                section.title = section.title or " ".join(lines[0] if lines else ())
            elif lines and section.heading.issuperset(names or lines):
                section.repeats.update(range(first, number))
            elif any(
                _names_columns(line, row) and (len(lead) > 1 or len(_words(line)) > width)
                for line in lead
            ):
                new = [line for line in lines if line not in section.heading]
                section.stop = first
                sections.append(section := Section(first, " ".join(new[0]), heading=set(lines)))
            if not section.cells and 0 < len(names) < len(lines):
                section.export = names[-1][:2]
            lead = []
        width = len(row) - row.count("")
        section.cells += width
        section.n_rows += 1
    return sections


def choose_section(
    sections: list[Section], sheets: Sequence[Label] | None
) -> tuple[Section, list[str]]:
    """The table that `sheet` numbers, else the largest; and a note on the others."""
    chosen = max(sections, key=lambda section: section.cells)
    # Less than this is a block of titles or a legend.
    tables = [one for one in sections if one.n_rows >= 5 or one is chosen]
    # Of tables over the same times, the first is the main one.
    chosen = next(one for one in tables if one.cells >= 0.9 * chosen.cells)
    numbers = [str(number + 1) for number in range(len(tables))]
    if sheets and len(sheets) == 1 and str(sheets[0]) in numbers:
        chosen = tables[int(sheets[0]) - 1]
    if len(tables) > 1:
        others = ", ".join(
            f"{number} ({quoted(one.title, 40)}, {counted(one.n_rows, 'row')})"
            for number, one in zip(numbers[:6], tables, strict=False)
            if one is not chosen
        )
        note = f"Read table {tables.index(chosen) + 1} of {len(tables)}, and skipped {others}."
        return chosen, [
            note if sheets is None else f"{note} {flag('sheet')} takes the number of another."
        ]
    sides = [f"above row {chosen.start + 1}"] if chosen.start else []
    sides += [f"below row {chosen.stop}"] if chosen.stop else []
    return chosen, [f"Skipped what stands {side}: it is not part of the table." for side in sides]


def _is_comment(row: Row) -> bool:
    return bool(row) and (row[0].startswith("#") or any(map(_ANNOTATION.fullmatch, row)))


def _words(row: Row) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in row if cell.strip())


def _names_columns(line: Row, data: Row) -> bool:
    """Whether a row has a name for every reading in the row of data, but perhaps the time."""
    names = _words(line)
    if not names or names[0].startswith("#") or (len(names) > 1 and len(set(names)) == 1):
        return False
    line = ["", *line] if len(line) == len(data) - 1 else line
    places = [place for place, cell in enumerate(data) if is_reading(cell)]
    named = [place < len(line) and bool(line[place].strip()) for place in places]
    return len(named) > 1 and (
        all(named[1:]) or (len(named) > 2 and all(named[:-1]) and len(line) == len(data))
    )
