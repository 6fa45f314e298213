"""Text files: CSV, TSV and the like. A sample settles the dialect, and Arrow parses the rest."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.io.common import get_handle

from lagwise import limits
from lagwise.arrays import Ints
from lagwise.errors import DataError
from lagwise.io.files.header import HEAD_ROWS, Header, find_header, finish, uneven_row
from lagwise.io.files.sections import Row, Section, choose_section, find_sections, is_reading
from lagwise.io.names import flag, quoted
from lagwise.io.numerals import MISSING, matches, proven_marks
from lagwise.io.options import Options
from lagwise.io.table import Cells, RawTable, Text, is_empty, require_shape
from lagwise.wording import counted

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
_SAMPLE_BYTES = 1 << 21
_SAMPLE_CELLS = 20_000
_TOUCHING = re.compile(r"(?<=\d)(?=-\d+\.\d)")  # in columns of fixed width: 1.5-999.9
_GAPS = sorted({form for word in MISSING for form in (word, word.upper(), word.title())} | {"NaN"})


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's bytes, unpacked if its name says that it is compressed."""
    with get_handle(path, "rb", compression="infer", is_text=False) as handles:
        yield handles.handle


@dataclass(frozen=True)
class _File:
    path: Path
    encoding: str
    separator: str = ","

    def lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with opened(self.path) as raw, io.TextIOWrapper(raw, encoding, newline="") as stream:
            for line in stream:
                yield " ".join(_TOUCHING.sub(" ", line).split()) if self.separator == " " else line

    def ends_its_last_line(self) -> bool:
        return deque(replace(self, separator=",").lines(), 1)[0].endswith(("\n", "\r"))

    def records(self) -> Any:
        return csv.reader(self.lines(), delimiter=self.separator, skipinitialspace=True)


def read_delimited(path: Path, options: Options) -> list[RawTable]:
    """The file's table, or each block of an export."""
    with opened(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', sample):
        raise DataError(f"{path.name} holds JSON. End its name in .json, or .jsonl for JSON Lines.")
    encoding = options.encoding or _encoding(sample, path)
    try:
        separator = options.separator or _separator(_File(path, encoding))
        tables = _read(_File(path, encoding, separator), sample, options)
    except UnicodeError:
        raise DataError(
            f"{path.name} is not all in the encoding {encoding}. Name its own with "
            f"{flag('encoding')}, or save it as UTF-8."
        ) from None
    except csv.Error as error:
        raise DataError(
            f"{path.name} cannot be read as a table ({error}). Look for a quotation mark that is "
            "never closed."
        ) from None
    if encoding != "utf-8":
        tables[0].notes.insert(
            0, f"The text was read as {encoding}; {flag('encoding')} changes that."
        )
    return tables


def _encoding(sample: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE_BYTES:  # end on a whole character
        sample = re.sub(rb"(?s)^(.*[\r\n]\0?).*", rb"\1", sample)
    ranked = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0)
    # Bytes are not valid UTF-8 by chance, however odd the text looks.
    found = min(ranked, key=lambda one: "utf_8" not in one.could_be_from_charset, default=None)
    if found is None or "\0" in str(found):
        raise DataError(
            f"{path.name} is not text in UTF-8, UTF-16, Windows-1252 or GB18030. If it is text, "
            f"name its encoding with {flag('encoding')}; else save it as CSV, xlsx or Parquet."
        )
    return found.encoding.replace("_", "-")


def _separator(file: _File) -> str:
    lines = [line.strip(" \r\n") for line in islice(file.lines(), 80)]
    late = [line[:2000] for line in lines if line][-30:]  # past any titles
    bare = [re.sub(r'"[^"]*"', "", line) for line in late]
    digits = [0.1 + sum(map(str.isdigit, line)) for line in late]  # so that remarks hardly count
    shares = {m: np.average([m in line for line in bare], weights=digits) for m in ",;\t|" if late}
    # Commas also stand in numbers and dates, so they yield to a mark that nearly every line has.
    marks = [mark for mark, share in shares.items() if share > 0.9 and mark != ","]
    marks = marks or [mark for mark, share in shares.items() if share > 0.3]
    if len(marks) < 2:
        return marks[0] if marks else " "
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(late), delimiters=marks)
    return str(dialect.delimiter) if dialect and dialect.delimiter else " "


def _read(file: _File, sample: bytes, options: Options) -> list[RawTable]:
    """Arrow reads one even table as it stands. Anything else is first rewritten as one."""
    head = _head(file.records())
    _require_size(file, sample, max(map(len, head), default=0), options)
    spaced = file.separator == " " or any(
        f'{file.separator} "' in x for x in islice(file.lines(), 99)
    )
    if not spaced and len(sections := find_sections(head)) == 1 and not sections[0].repeats:
        header, columns = find_header(head, file.path.name), None
        mark, types = _plain_columns(head, header, options)
        reader = file.records()
        list(islice(reader, header.start))  # a row may take several lines
        with suppress(pa.ArrowInvalid, pa.ArrowCapacityError):
            columns = _parse_even(file, header, types, reader.line_num, mark)
        if columns is not None:
            return [_table(file, header, columns, 0, mark)]
    sections = find_sections(file.records())
    if (
        all(one.export and one.export == sections[0].export for one in sections)
        and not options.sheets
    ):
        return [_read_section(file, section, [], options) for section in sections]
    return [_read_section(file, *choose_section(sections, options.sheets), options)]


def _read_section(file: _File, section: Section, notes: list[str], options: Options) -> RawTable:
    head = _head(section.rows(file.records()))
    header = find_header(head, file.path.name, section.start)
    header.notes[:0] = notes
    mark, types = _plain_columns(head, header, options)
    columns = _parse_uneven(file, section, header, types, mark)
    return _table(file, header, columns, section.start, mark)


def _table(
    file: _File, header: Header, columns: list[Cells], start: int, mark: str | None
) -> RawTable:
    pa.default_memory_pool().release_unused()
    rows = np.arange(len(columns[0])) + start + header.start + 1
    _require_closed_quotes(columns, rows, file)
    table = finish(header, columns, rows, file.path.name)
    table.decimal, table.separator = mark, file.separator
    return _without_empty_lines(table, file)


def _head(rows: Iterator[Row]) -> list[Row]:
    head, cells = list[Row](), 0
    for row in islice(rows, HEAD_ROWS):
        head.append(row)
        cells += len(row) if len(head) > 20 else 0
        if cells > _SAMPLE_CELLS:
            break
    return head


def _require_size(file: _File, sample: bytes, width: int, options: Options) -> None:
    rows = max(sample.count(b"\n"), sample.count(b"\r"))
    rows *= max(1, file.path.stat().st_size // _SAMPLE_BYTES)
    if rows > limits.MAX_ROWS / 2:  # near the limit, an estimate will not do
        rows = -HEAD_ROWS
        with opened(file.path) as stream:
            while rows <= limits.MAX_ROWS and (block := stream.read(1 << 24)):
                rows += block.count(b"\n") or block.count(b"\r")
    require_shape(rows, width, options)


def _plain_columns(
    head: list[Row], header: Header, options: Options
) -> tuple[str | None, list[pa.DataType]]:
    """The decimal mark if the sample proves it, and the columns that Arrow can parse itself."""
    width = len(header.names)
    body = [row for row in head[header.start :] if len(row) == width]
    cells = Text.of_rows(body or [[""] * width])
    marks = proven_marks(cells.words)
    mark = options.decimal or (marks.pop() if len(marks) == 1 else None)
    fraction = rf"(\{mark}\d*)?([eE][+-]?\d+)?" if mark else ""
    cells = cells.keeping(~np.asarray(pc.is_in(cells.words, pa.array(_GAPS))))
    plain = cells.spread(matches(cells.words, rf"^-?\d+{fraction}$"), True).reshape(-1, width)
    numeric = plain.all(axis=0) & (cells.codes >= 0).reshape(-1, width).any(axis=0)
    number = pa.float64() if mark else pa.int64()
    return mark, [number if is_number else pa.string() for is_number in np.ravel(numeric)]


def _parse_even(
    file: _File, header: Header, types: list[pa.DataType], skip: int, mark: str | None
) -> list[Cells] | None:
    """The file as it stands, unless rows of another length are more than a few last remarks."""
    remarks: list[Any] = []

    def pass_over(row: Any) -> str:
        remarks.append(row)
        is_data = any(map(is_reading, row.text.replace('"', "").split(file.separator)))
        return "error" if is_data or len(remarks) > 20 else "skip"

    with opened(file.path) as stream:
        columns = _parse(stream, types, file, skip, mark, pass_over)
    if remarks:
        after = max(remarks[0].number - skip - 1, 0)
        if not after or not all(is_empty(cells[after:]).all() for cells in columns):
            return None
        header.notes.append(
            f"Skipped {counted(len(remarks), 'row')} of remarks below the data, starting with "
            f"{quoted(remarks[0].text, 40)}."
        )
    return columns


def _parse(
    source: Any,
    types: list[pa.DataType],
    file: _File,
    skip: int,
    mark: str | None,
    uneven: Any = None,
) -> list[Cells]:
    names = [str(position) for position in range(len(types))]
    parsed = pyarrow.csv.read_csv(
        source,
        pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows=skip,
            encoding=file.encoding,
            block_size=1 << 22,
            use_threads=False,  # threads read far ahead, and hold the whole file in memory
        ),
        pyarrow.csv.ParseOptions(
            delimiter=file.separator,
            ignore_empty_lines=False,
            newlines_in_values=True,
            invalid_row_handler=uneven,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=_GAPS,
            decimal_point=mark or ".",
        ),
    ).columns
    columns = (parsed.pop(0) for _ in names)  # each is freed as it is converted
    return [Text.of(c) if c.type == pa.string() else np.asarray(c, np.float64) for c in columns]


def _parse_uneven(
    file: _File, section: Section, header: Header, types: list[pa.DataType], mark: str | None
) -> list[Cells]:
    """Rewrite rows of uneven length as even ones; if numbers still fail, keep all as text."""
    width, buffer = len(types), io.BytesIO()
    stream = io.TextIOWrapper(buffer, "utf-8", newline="")
    writer, short, long, last = csv.writer(stream), [], [], 0
    rows = islice(section.rows(file.records()), header.start, None)
    for number, row in enumerate(rows, section.start + header.start + 1):
        if len(row) != width:
            row = [] if row and row[0].startswith("#") else row
            filled = [cell for cell in row if cell.strip()]
            readings = sum(bool(is_reading(cell)) for cell in filled)
            # Between spaces no word can have shifted the rest, so one at the end is a remark.
            extra = is_reading if file.separator == " " else str.strip
            if readings and any(map(extra, row[width:])):
                long.append((number, len(row)))
            elif filled and any(header.names[len(row) :]):
                short.append((number, len(row)))
            if len(filled) > 1 and 2 * readings > len(filled):
                last = number
            row = [*row[:width], *[""] * (width - len(row))]
        elif any(map(is_reading, row)):
            last = number
        writer.writerow(row)
    stream.flush()
    short, long = ([one for one in rows if one[0] <= last] for rows in (short, long))
    # Some programs leave out the empty cells that end a row. That is a habit, so it recurs, unless
    # the record itself ends early. A file that was cut short lacks its last line break.
    if long or (len(short) == 1 and (short[0][0] < last or not file.ends_its_last_line())):
        raise uneven_row(file.path.name, *(long or short)[0], width)
    if short:
        header.notes.append(
            f"Some rows end early, first row {short[0][0]}; their last cells are gaps."
        )
    even, data = _File(file.path, "utf-8"), pa.py_buffer(buffer.getbuffer())
    with suppress(pa.ArrowInvalid):
        return _parse(data, types, even, 0, mark)
    return _parse(data, [pa.string()] * width, even, 0, mark)


def _require_closed_quotes(columns: list[Cells], rows: Ints, file: _File) -> None:
    """A quotation mark that is never closed swallows the rows after it into one cell."""
    separators = min(max(len(columns) - 1, 1), 20)
    swallowed = rf"[\r\n]([^\r\n]*\Q{file.separator}\E){{{separators}}}[^\r\n]*[\r\n]"
    for cells in columns:
        if isinstance(cells, Text) and (found := matches(cells.words, swallowed)).any():
            raise DataError(
                f"A quotation mark in row {rows[np.argmax(cells.spread(found, False))]} of "
                f"{file.path.name} is not closed, so later rows run into it. Close or remove it."
            )


def _without_empty_lines(table: RawTable, file: _File) -> RawTable:
    """An empty line is no row. A row of empty cells may be a gap, so it stays for now."""
    if not table.blank_rows().any():
        return table
    empty = [
        number
        for number, row in enumerate(file.records(), 1)
        if not row or (len(row) == 1 and not row[0].strip()) or row[0].startswith("#")
    ]
    return table.take(~(np.isin(table.rows, empty) & table.blank_rows()))
