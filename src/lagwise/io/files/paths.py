"""A path as one or more tables: by the kind of file, and for a workbook by sheet."""

import json
import re
import struct
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from lzma import LZMAError
from pathlib import Path
from tarfile import TarError
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from lagwise.errors import DataError, LagwiseError
from lagwise.io.files.blocks import stack_blocks
from lagwise.io.files.cells import as_text
from lagwise.io.files.delimited import opened, read_delimited
from lagwise.io.files.frames import table_of
from lagwise.io.files.header import HEAD_ROWS, find_header, finish
from lagwise.io.files.sections import choose_section, find_sections, is_reading
from lagwise.io.names import find, flag, listed, quoted
from lagwise.io.options import Options
from lagwise.io.panel import Label
from lagwise.io.table import RawTable, Text, require_shape

_DAY_ZERO = datetime(1899, 12, 30)
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_UNREAD = {".mat", ".h5", ".pkl", ".npz", ".pdf", ".rds"}
_PACKED = re.compile(r"(?i)(\.tar)?\.(gz|bz2|xz|zip)$")
# What the libraries raise for a file that is damaged, locked, or of another kind.
_DAMAGED = (
    *(
        OSError,
        ValueError,
        TypeError,
        EOFError,
        RuntimeError,
        ImportError,
        struct.error,
        pa.ArrowException,
    ),
    *(BadZipFile, LZMAError, TarError, zlib.error),
)


def read_workbook(path: Path, options: Options) -> list[tuple[str, RawTable]]:
    """The chosen sheets, by name. A workbook with one filled sheet needs no choice."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = [_sheet_name(book.sheet_names, one) for one in options.sheets] or book.sheet_names
        with warnings.catch_warnings():  # about a default for merged cells, which are not used
            warnings.simplefilter("ignore", DeprecationWarning)
            sheets = {name: book.get_sheet_by_name(name) for name in names}
    except CalamineError as error:
        raise DataError(
            f"{path.name} cannot be opened as a workbook ({error}). Save it again as xlsx or CSV, "
            "with no password."
        ) from None
    notes = []
    if not options.sheets:
        sheets = {name: sheet for name, sheet in sheets.items() if sheet.height} or sheets
        if len(sheets) > 1 and len(tabular := list(filter(_has_numbers, sheets.items()))) == 1:
            others = listed(name for name in sheets if name != tabular[0][0])
            notes = [f"Read the sheet {quoted(tabular[0][0])}: no table of numbers is in {others}."]
            sheets = dict(tabular)
        if len(sheets) > 1:
            raise DataError(
                f"{path.name} has {len(sheets)} sheets: {listed(sheets, most=30)}. Choose one with "
                f"{flag('sheet')}, or several to join them on their clocks."
            )
    tables = []
    for name, sheet in sheets.items():
        require_shape(sheet.height, sheet.width, options)
        source = f"{path.name}, sheet {name}" if options.sheets else path.name
        table = _table(sheet.to_python(skip_empty_area=False), source)
        table.notes[:0] = notes
        tables.append((name if len(sheets) > 1 else path.stem, table))
    return tables


def _has_numbers(named: tuple[str, Any]) -> bool:
    """Whether a sheet could hold a series, unlike a cover or a list of codes."""
    rows = named[1].to_python(nrows=HEAD_ROWS)
    counts = [sum(bool(is_reading(as_text(cell))) for cell in row) for row in rows]
    return sum(count for count in counts if count > 1) >= 10


def _sheet_name(names: Sequence[str], wanted: Label) -> str:
    """A sheet by its name, or else by its number, counting from 1."""
    if str(wanted) not in names and str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    return names[find(names, wanted, "sheet")]


def _table(rows: list[list[Any]], source: str) -> RawTable:
    texts = [[as_text(cell) for cell in row] for row in rows]
    section, notes = choose_section(find_sections(texts), None)
    body = list(section.rows(texts))
    header = find_header(body[:HEAD_ROWS], source, section.start)
    header.notes[:0] = notes
    first, columns = section.start + header.start, []
    for place, cells in enumerate(zip(*body[header.start :], strict=True)):
        typed = [row[place] for row in rows[first : section.stop]]
        if _is_misformatted(typed):
            cells = tuple(x and as_text(_serial(c)) for x, c in zip(cells, typed, strict=True))
            name = quoted(header.names[place])
            header.notes.append(
                f"Cells of {name} are formatted as dates, but were read as numbers."
            )
        columns.append(Text.of(list(cells)))
    return finish(header, columns, first + np.arange(len(columns[0])) + 1, source)


def _is_misformatted(cells: Sequence[Any]) -> bool:
    """Dates among numbers, or that wander about the early 1900s, are numbers in a date format."""
    dates = [_serial(cell) for cell in cells if isinstance(cell, date)]
    if not dates:
        return False
    moves = np.diff(dates)
    wanders = min((moves > 0).sum(), (moves < 0).sum()) > len(moves) / 4
    return any(isinstance(cell, int | float) for cell in cells) or (wanders and max(dates) < 11_000)


def _serial(cell: Any) -> Any:
    """The number that a spreadsheet keeps for a date or a time."""
    if isinstance(cell, time):
        cell = datetime.combine(_DAY_ZERO, cell) - _DAY_ZERO
    elif isinstance(cell, date):
        cell = (cell if isinstance(cell, datetime) else datetime.combine(cell, time())) - _DAY_ZERO
        if cell.days < 61:  # spreadsheets count a 29 February 1900
            cell -= timedelta(1)
    return round(cell / timedelta(1), 7) if isinstance(cell, timedelta) else cell


def read_file(path: Path, options: Options) -> list[tuple[str, RawTable]]:
    """The file's tables, each with a short name that tells it from other files or sheets."""
    inner = Path(_PACKED.sub("", path.name))
    suffix = inner.suffix.lower()
    try:
        if not path.is_file():
            fault = "is not a file" if path.exists() else "does not exist"
            raise DataError(f"{path} {fault}. Give the path of a CSV, xlsx or Parquet file.")
        if suffix in _UNREAD:
            raise DataError(f"{path.name} is not a kind that is read. Save it as CSV or Parquet.")
        if suffix in _WORKBOOKS:
            return read_workbook(path, options)
        if suffix in _READERS:
            return [(inner.stem, _READERS[suffix](path, options))]
        blocks = stack_blocks(read_delimited(path, options))
        return [(inner.stem + f" {n}" * (len(blocks) > 1), one) for n, one in enumerate(blocks, 1)]
    except LagwiseError:
        raise
    except _DAMAGED as error:
        raise _unreadable(path, error) from None


def _read_array(path: Path, options: Options) -> RawTable:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    return replace(table_of(array, options), source=path.name)


def _read_parquet(path: Path, options: Options) -> RawTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        require_shape(file.metadata.num_rows, file.metadata.num_columns, options)
        columns = file.read(use_threads=False)
    frame = columns.to_pandas(split_blocks=True, self_destruct=True, date_as_object=False)
    pa.default_memory_pool().release_unused()
    return table_of(frame, options, path.name)


def _read_json(path: Path, options: Options) -> RawTable:
    # Unlike pandas' own reader, this never guesses whether a date has its day or its month first.
    with opened(path) as stream:
        if {".jsonl", ".ndjson"}.isdisjoint(map(str.lower, path.suffixes)):
            frame = pd.DataFrame(json.load(stream))
        else:
            frame = pd.DataFrame(json.loads(line) for line in stream if line.strip())
    for label, cells in frame.loc[:, frame.dtypes == "object"].items():
        if any(isinstance(cell, dict | list) for cell in cells):
            raise DataError(
                f"{quoted(label)} in {path.name} holds nested JSON. Give a list of flat records, "
                "as pandas.json_normalize makes."
            )
    return table_of(frame, options, path.name)


def _read_stata(path: Path, options: Options) -> RawTable:
    return table_of(pd.read_stata(path), options, path.name)


def _read_netcdf(path: Path, options: Options) -> RawTable:
    try:
        import xarray

        with xarray.open_dataset(path) as data:
            return replace(table_of(data, options), source=path.name)
    except LagwiseError:
        raise
    except (ImportError, ValueError, TypeError) as error:
        raise DataError(
            f"{path.name} cannot be read ({str(error)[:120]}). netCDF needs a whole file and some "
            "more packages: pip install xarray netCDF4"
        ) from None


_READERS = {
    ".npy": _read_array,
    ".dta": _read_stata,
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _read_json),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".nc", ".nc4", ".cdf"], _read_netcdf),
}


def _unreadable(path: Path, error: Exception) -> DataError:
    reason = getattr(error, "strerror", None) or str(error)
    return DataError(
        f"{path.name} cannot be read ({reason[:200]}). Check that it is whole, that it is of the "
        "kind its name says, and that you may open it."
    )
