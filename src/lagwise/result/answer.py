"""What the answers of all studies have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from os import PathLike
from typing import TYPE_CHECKING, ClassVar, Self, final

import pandas as pd

from lagwise.errors import LagwiseError
from lagwise.result.readings import left_out_notes, with_readings
from lagwise.text import cell_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Answer(ABC):
    """What a study returns. It prints as its headline, sentences, tables and notes."""

    notes: list[str]

    @abstractmethod
    def headline(self) -> str:
        """The answer in one line."""

    def sentences(self) -> dict[str, list[str]]:
        """The findings in words, under headings."""
        return {}

    @abstractmethod
    def sections(self) -> dict[str, pd.DataFrame]:
        """The tables that are printed below the sentences, under headings."""

    def __repr__(self) -> str:
        lines = [self.headline()]
        for heading, sentences in self.sentences().items():
            lines += ["", heading] if heading and sentences else []
            lines += [f"- {text}" for text in sentences]
        for heading, table in self.sections().items():
            if len(table):
                rows = table.to_string(index=False, max_rows=40, na_rep="", float_format=cell_text)
                lines += ["", heading, rows] if heading else ["", rows]
        notes = ["", "Notes", *(f"- {note}" for note in self.notes)] if self.notes else []
        return "\n".join(lines + notes)


class Report(Answer):
    """An answer that can be drawn and saved."""

    # The tables that a folder holds, and the one that `--format csv` prints.
    TABLES: ClassVar[tuple[str, ...]]
    DATA: ClassVar[str]
    # Whether a table gives readings away. One that is not named here does if it is dated.
    READINGS: ClassVar[Mapping[str, bool]] = {}

    @abstractmethod
    def plot(self) -> Figure:
        """A Matplotlib figure. Keep it with `savefig`."""

    @final
    def save(self, folder: str | PathLike[str], keep_rows: bool = False) -> None:
        """Write each table as CSV, and report.html; for a `Result`, also what `load` opens.

        An earlier output of the same kind is replaced, all or nothing. No other file is touched.

        Parameters
        ----------
        folder
            Where to write. It is made if need be.
        keep_rows
            Also save what readings can be recovered from, such as a forecast's `predictions`.

        Raises
        ------
        StorageError
            If a file that lagwise did not write, or that was edited since, is in the way, or if
            the folder cannot be written.

        Examples
        --------
        >>> import lagwise
        >>> from tempfile import TemporaryDirectory
        >>> data = lagwise.simulate("independent", series=2, link=0.8, lag=2, rows=300).data
        >>> with TemporaryDirectory() as folder:
        ...     lagwise.discover(data, "granger").save(folder)
        ...     len(lagwise.load(folder).links)
        1
        """
        (self if keep_rows else self._without_rows())._write(folder)

    @abstractmethod
    def _write(self, folder: str | PathLike[str]) -> None:
        """Write all of `TABLES`, and the page. What may not be saved is gone already."""

    def _without_rows(self) -> Self:
        """A copy whose tables of readings are empty, so that no figure or sentence shows them."""
        held = dict(vars(self))
        for name in self.TABLES:
            with suppress(LagwiseError):  # a table that cannot be made is not saved either
                held[name] = getattr(self, name, None)
        tables = {k: v for k, v in held.items() if isinstance(v, pd.DataFrame) and len(v)}
        names, bare = with_readings(tables, self.READINGS), copy(self)
        vars(bare).update(
            {name: tables[name].iloc[:0] for name in names},
            TABLES=tuple(name for name in self.TABLES if name not in names),
            notes=[*self.notes, *left_out_notes(names)],
        )
        return bare
