"""What the answers of all studies have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from os import PathLike
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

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

    @abstractmethod
    def plot(self) -> Figure:
        """A Matplotlib figure. Keep it with `savefig`."""

    @abstractmethod
    def save(self, folder: str | PathLike[str]) -> None:
        """Write each table as CSV, and report.html; for a `Result`, also what `load` opens.

        An earlier output of the same kind is replaced, all or nothing. No other file is touched.

        Raises
        ------
        StorageError
            If a file that lagwise did not write, or that was edited since, is in the way, or if
            the folder cannot be written.
        """
