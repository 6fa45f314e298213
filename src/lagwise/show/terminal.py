"""Results for a person at a terminal, and for a program reading standard output."""

import json
import sys
from collections.abc import Iterable
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from lagwise.result.answer import Report
from lagwise.spreadsheet import to_csv
from lagwise.text import cell_text, visible

_MOST_ROWS = 200


def plain(text: object, style: str = "") -> Text:
    """Users' text as text: no markup is read, and control characters are spelled out."""
    return Text(visible(text), style=style)


def print_line(text: str, style: str = "", stderr: bool = False, spaced: bool = False) -> None:
    Console(stderr=stderr).print("\n" * spaced, plain(text, style), sep="", soft_wrap=True)


def print_notes(notes: Iterable[str], stderr: bool = False) -> None:
    for note in notes:
        print_line(f"- {note}", stderr=stderr)


def print_table(frame: pd.DataFrame, wrap: bool = False) -> None:
    """A frame with aligned columns. Unless `wrap`, no cell is ever cut or folded."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, dtype in frame.dtypes.items():
        justify: Any = "right" if pd.api.types.is_numeric_dtype(dtype) else "left"
        table.add_column(plain(name), justify=justify, overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(plain(cell_text(value)) for value in row))
    console = Console()
    if not wrap:
        natural = Measurement.get(console, console.options.update_width(100_000), table).maximum
        console = Console(width=max(natural, 20))
    console.print("", table, "", sep="")


def print_data(frame: pd.DataFrame, form: str) -> None:
    """All of a frame as UTF-8 "csv" or "json" (a list of rows), and nothing else."""
    if form == "csv":
        print_raw(to_csv(frame))
        return
    cells = frame.astype(object).where(frame.notna(), None)
    rows = (json.dumps(row, ensure_ascii=False, default=str) for row in cells.to_dict("records"))
    print_raw("[\n" + ",\n".join(rows) + "\n]\n")


def print_raw(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def print_found(found: Report, form: str = "table") -> None:
    """A study for a person; or as "csv" or "json" its main table, with the rest on stderr."""
    print_line(found.headline(), "bold", stderr=form != "table")
    if form != "table":
        print_data(getattr(found, found.DATA), form)
        print_notes(found.notes, stderr=True)
        return
    for heading, sentences in found.sentences().items():
        if sentences:
            print_line(heading, "bold", spaced=bool(heading))
            print_notes(sentences)
    for heading, table in found.sections().items():
        if not len(table):
            continue
        if heading:
            print_line(heading, "bold", spaced=True)
        print_table(table.head(_MOST_ROWS))
        if len(table) > _MOST_ROWS:
            print_line(f"These are the first {_MOST_ROWS} of {len(table):,}. For all, use --out.")
    if found.notes:
        print_line("Notes", "bold", spaced=True)
        print_notes(found.notes)
