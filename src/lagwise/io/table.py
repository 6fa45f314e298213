"""A table as it arrived: named columns whose roles are not yet known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypeGuard

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagwise import limits
from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.errors import LimitError
from lagwise.io.names import find, flag, quoted
from lagwise.io.options import Options
from lagwise.io.panel import Label

_SPARE_COLUMNS = 20  # clocks and labels, which do not count as series
_CHANGING = ("columns", "notes", "faults", "offsets", "zones")


@dataclass(frozen=True)
class Text:
    """A column of text, as its distinct `words` and a code for each row (-1 where empty).

    `declared` says that the user's own type for it was categorical.
    """

    codes: Ints
    words: pa.Array
    declared: bool = False

    @classmethod
    def of(cls, cells: Any) -> Text:
        """From an Arrow array, or a sequence of strings and None."""
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.cast(pa.large_string()).combine_chunks()
        elif not isinstance(cells, pa.Array):
            cells = pa.array(cells, pa.large_string())
        raw = cells.dictionary_encode()
        codes, words = raw.indices.fill_null(-1).to_numpy(), pc.utf8_trim_whitespace(raw.dictionary)
        if not words.equals(raw.dictionary) or pc.any(pc.equal(words, "")).as_py():
            tidy = pc.if_else(pc.equal(words, ""), None, words).dictionary_encode()
            codes, words = np.append(tidy.indices.fill_null(-1), -1)[codes], tidy.dictionary
        return cls(codes, words.cast(pa.string()))

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]]) -> Text:
        """Row after row, each as long as the longest."""
        width = max(map(len, rows), default=0)
        return cls.of(list(chain.from_iterable([*row, *[""] * (width - len(row))] for row in rows)))

    @property
    def counts(self) -> Ints:
        """The number of rows that have each word."""
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Text:
        """Some rows, with only the words that they use."""
        some = replace(self, codes=self.codes[rows])
        return some.keeping(some.counts > 0)

    def keeping(self, words: Bools) -> Text:
        """With every other word emptied."""
        renumbered = np.append(np.where(words, np.cumsum(words) - 1, -1), -1)
        return replace(self, codes=renumbered[self.codes], words=self.words.filter(words))

    def spread(self, per_word: Array, empty: Any) -> Array:
        """One value a row, from one value a word."""
        return np.append(per_word, np.array(empty, dtype=per_word.dtype))[self.codes]

    def sample(self, size: int = 40) -> list[str]:
        """The text of rows spread over the column."""
        filled = self.codes[self.codes >= 0]
        return list(self.words.take(filled[:: len(filled) // size + 1]).to_pylist())


# Text, or an array of float64, datetime64 or timedelta64.
Cells = Text | Array


@dataclass
class RawTable:
    """Columns by label, and what is needed to say where a cell came from.

    Attributes:
        rows: each row's number in its file, or its position in its frame.
        source: the file's name; empty for data in memory.
        faults: why a column cannot be a series. It matters only if the column is wanted.
        index: the columns that were a frame's index, which are never series.
        parts: for a list of frames, the frame of each row.
        decimal: the decimal mark that the file is known to use.
        separator: what parts the fields of a text file.
        offsets: for a column of local times, how far they are ahead of UTC or of standard time.
        zones: for such a column, the name of its zone.
        mask: the user's `where`, row by row.
        clock, trials, extras: the roles of columns, where the container states them.
        year_days: the length of the year, if the clock counts the days of a model's calendar.
        held: whether each row's values hold until the next row, however long that is.
    """

    columns: dict[Label, Cells]
    rows: Ints
    source: str = ""
    notes: list[str] = field(default_factory=list)
    faults: dict[Label, str] = field(default_factory=dict)
    index: tuple[Label, ...] = ()
    parts: Ints | None = None
    decimal: str | None = None
    separator: str = ","
    offsets: dict[Label, Array] = field(default_factory=dict)
    zones: dict[Label, str] = field(default_factory=dict)
    mask: Bools | None = None
    clock: Label | None = None
    trials: tuple[Label, ...] = ()
    extras: tuple[Label, ...] = ()
    year_days: int | None = None
    held: bool = False

    @classmethod
    def of(
        cls, labels: Sequence[Label], cells: Iterable[Cells], rows: Ints, **rest: Any
    ) -> RawTable:
        table = cls({}, rows, **rest)
        seen: dict[str, Label] = {}
        for label, column in zip(labels, cells, strict=True):
            if str(label) in seen:
                table.faults[seen[str(label)]] = (
                    f"More than one column{table.of_source} is named {quoted(label)}. Give each "
                    f"its own name, or choose others with {flag('columns')}."
                )
            else:
                seen[str(label)], table.columns[label] = label, column
        return table

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def of_source(self) -> str:
        return f" of {self.source}" if self.source else ""

    def label(self, name: Label, role: str) -> Label:
        labels = list(self.columns)
        return labels[find(labels, name, role)]

    def where(self, row: int | np.integer[Any], label: Label | None = None) -> str:
        """A row, or a cell, in the user's terms."""
        place = f"row {self.rows[row]}"
        if self.parts is not None:
            place += f" of trial {self.parts[row]}"
        place += self.of_source or " (counting from 0)"
        return place if label is None else f"column {quoted(label)}, {place}"

    def take(self, rows: Any) -> RawTable:
        return replace(
            self,
            columns={label: cells[rows] for label, cells in self.columns.items()},
            rows=self.rows[rows],
            parts=None if self.parts is None else self.parts[rows],
            offsets={label: offsets[rows] for label, offsets in self.offsets.items()},
            mask=None if self.mask is None else self.mask[rows],
        )

    def copy(self) -> RawTable:
        """A table of the same cells, which can be used up apart from this one."""
        return replace(self, **{name: copy(getattr(self, name)) for name in _CHANGING})

    def blank_rows(self) -> Bools:
        blank = np.ones(len(self), dtype=bool)
        for cells in self.columns.values():
            blank &= is_empty(cells)
            if not blank.any():
                break
        return blank


def is_empty(cells: Cells) -> Bools:
    return cells.codes < 0 if isinstance(cells, Text) else np.isnan(cells)


def is_numeric(cells: Cells) -> TypeGuard[Floats]:
    return not isinstance(cells, Text) and cells.dtype.kind == "f"


def is_whole(cells: Cells) -> TypeGuard[Floats]:
    """Whether a column holds whole numbers, and gaps at most."""
    return is_numeric(cells) and not any(
        (np.isinf(part) | (np.abs(part) > np.floor(np.abs(part)))).any()
        for part in (cells[:16], cells)
    )


def rows_into(trial: Ints) -> Ints:
    """Each row's position in its trial."""
    return np.arange(len(trial)) - np.searchsorted(trial, trial)


def restarts(numbers: Array) -> Ints | None:
    """If row numbers start again, as in tables set end to end, the block of each row."""
    again = np.diff(numbers, prepend=numbers[0] - 1) != 1
    counts_rows = numbers[0] in (0, 1) and np.all(numbers[again] == numbers[0])
    return np.cumsum(again) if counts_rows and 0 < again.sum() < len(numbers) / 5 else None


def spelled(cells: Cells, row: int | np.integer[Any]) -> str:
    """One cell as a person would write it."""
    if isinstance(cells, Text):
        return "" if cells.codes[row] < 0 else str(cells.words[int(cells.codes[row])].as_py())
    if np.isnan(cells[row]):
        return ""
    if cells.dtype.kind == "M":
        whole = str(np.datetime_as_string(cells[row], unit="us")).replace("T", " ")
        return whole.removesuffix(".000000").removesuffix(" 00:00:00")
    return f"{cells[row]:.15g}" if cells.dtype.kind == "f" else str(cells[row].item())


def require_size(rows: float, columns: int, chosen: bool = False) -> None:
    """Refuse a table past the limits. If series are `chosen`, the rest do not count as such."""
    if rows > limits.MAX_ROWS:
        raise LimitError(
            f"The data has more than {limits.MAX_ROWS:,} rows, which is the limit. Use a shorter "
            "stretch, or average it to a coarser step first."
        )
    if columns > limits.MAX_SERIES and not chosen:
        raise LimitError(
            f"The data has {columns:,} series, and the limit is {limits.MAX_SERIES:,}. Choose "
            f"some with {flag('columns')}. If each row is a series, give 'across' to "
            f"{flag('layout')}, or an array's order to {flag('axes')}."
        )
    if rows * columns > 1e7:
        what = f"Reading {rows:,.0f} rows of {columns:,} columns"
        limits.require_memory(24 * rows * columns, what, "Use fewer rows or columns.")


def require_shape(rows: float, columns: int, options: Options) -> None:
    """Refuse, before it is read, a table that is plainly past the limits."""
    may_shrink = columns <= limits.MAX_SERIES + _SPARE_COLUMNS or options.layout == "across"
    require_size(rows, columns, chosen=may_shrink or bool(options.columns))
