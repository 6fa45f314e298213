"""Layouts that archives and loggers write, each turned into one that the rest can read."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.arrays import Ints
from lagwise.errors import DataError
from lagwise.io.names import listed, plain, quoted
from lagwise.io.numerals import matches, read_numbers, without_words
from lagwise.io.options import Options
from lagwise.io.panel import Label
from lagwise.io.table import Cells, RawTable, Text, is_whole, require_size, spelled
from lagwise.io.tidy.trials import Groups, first_rows
from lagwise.io.time.calendars import PARTS, are_years
from lagwise.io.time.clocks import Timing, find_clock
from lagwise.io.time.dates import MONTHS, holds_dates
from lagwise.io.time.spacing import shared_ticks
from lagwise.wording import counted

QUALITY_NAME = re.compile(r"(.+) (flags?|cd|qc|quality|qualifiers?|attributes)")
_PERIODS = {
    "months": rf"(?i)^\d{{4}}[ -]?(m\d\d?|{'|'.join(MONTHS)})$|^\d{{4}}-\d\d$",
    "quarters": r"(?i)^\d{4}[ -]?q\d$",
    "half-years": r"(?i)^\d{4}[ -]?[hs]\d$",
    "years": r"^\d{4}$",
}
_CALENDAR = (("month", 1, 12), ("day", 1, 31), ("hour", 0, 24), ("minute", 0, 59))
_OF_THE_QUERY = ("result", "table", "_start", "_stop")
_HOME_ASSISTANT = ("entity_id", "state", "last_changed")
_NO_STATE = ("unavailable", "unknown")


def qualified_readings(table: RawTable, name: str, options: Options) -> RawTable:
    """Where a column has marks of quality beside it, a word such as USGS's "Ice" is a gap."""
    marked = {found[1] for one in table.columns if (found := QUALITY_NAME.fullmatch(plain(one)))}
    for label in [label for label in table.faults if plain(label) in marked]:
        cells = table.columns[label]
        if isinstance(cells, Text) and (worded := matches(cells.words, r"^\pL+$")).any():
            one = replace(table, columns={label: cells.keeping(~worded)}, faults={})
            read_numbers(one, options)
            if not one.faults:
                table.columns[label] = one.columns[label]
                del table.faults[label]
                words = listed(cells.words.filter(worded).to_pylist(), most=4)
                table.notes.append(f"In {quoted(label)}, {words} marks a gap.")
    return table


def finest_periods(table: RawTable, name: str, options: Options) -> RawTable:
    """If the rows are of years, quarters and months together, those of the finest."""
    for label, cells in table.columns.items():
        if not isinstance(cells, Text) or not all(word[:4].isdigit() for word in cells.sample(5)):
            continue
        kinds = {kind: matches(cells.words, form) for kind, form in _PERIODS.items()}
        kinds = {kind: words for kind, words in kinds.items() if words.sum() > 1}
        if len(kinds) < 2 or np.mean(np.any(list(kinds.values()), axis=0)) < 0.9:
            continue
        finest, *coarser = kinds
        dropped = cells.spread(np.any([kinds[kind] for kind in coarser], axis=0), False)
        table.faults.pop(label, None)
        table.notes.append(
            f"{quoted(label)} has periods of several lengths. The {finest} were read, and "
            f"{counted(int(dropped.sum()), 'row')} of {' and '.join(coarser)} left out, with any "
            "series that has only those."
        )
        return table.take(~dropped)
    return table


def nameless_calendar(table: RawTable, name: str, options: Options) -> RawTable:
    """Without a header, first columns that count the year, month, day and so on are named so."""
    labels, cells = list(table.columns), list(table.columns.values())
    if not table.source or options.time or labels != [f"x{n}" for n in range(len(labels))]:
        return table
    if len(labels) < 3 or not is_whole(cells[0]) or not are_years(cells[0]):
        return table
    for calendar in (_CALENDAR, (("day of year", 1, 366),)):
        parts, rows = ["year"], Groups.of(table).split(table, labels[0])
        for (part, low, high), label in zip(calendar, labels[1:-1], strict=False):
            values = table.columns[label]
            if rows.count == len(table) or not is_whole(values):
                break
            if not np.all((values >= low) & (values <= high)):
                break
            parts, rows = [*parts, part], rows.split(table, label)
        if len(parts) > 1 and rows.count == len(table):
            rest = labels[len(parts) :]
            rest = [name] if len(rest) == 1 and name and plain(name) not in PARTS else rest
            names = dict(zip(labels, [*parts, *rest], strict=True))
            notes = [note for note in table.notes if "called x0" not in note]
            notes.append(
                f"No row names the columns, so they were read as {listed(names.values())}."
            )
            return replace(
                table,
                columns={names[label]: one for label, one in table.columns.items()},
                faults={names[label]: fault for label, fault in table.faults.items()},
                notes=notes,
            )
    return table


def flux_tables(table: RawTable, name: str, options: Options) -> RawTable:
    """InfluxDB's answer as a long table, with each series named by its tags and its field."""
    if not {"table", "_time", "_value"} <= table.columns.keys():
        return table
    table = table.take(~table.blank_rows())
    asked = [k for k in table.columns if k in (*options.trial, *options.carry)]
    keys = [k for k in table.columns if k not in (*_OF_THE_QUERY, "_time", "_value", *asked)]
    whole = Groups.of(table)
    keys = [k for k in keys if k == "_field" or whole.split(table, k).count > 1]
    keys.sort(key=lambda key: key == "_field")
    series = whole.split(table, *keys).codes
    names = [
        ".".join(filter(None, (spelled(table.columns[key], row) for key in keys))) or "_value"
        for row in first_rows(series)
    ]
    columns = {label: table.columns[label] for label in ("_time", *asked)}
    value = "_value" if len(names) > 1 else names[0]
    if len(names) > 1:
        columns["series"] = Text.of(names)[series]
    faults: dict[Label, str] = {value: table.faults["_value"]} if "_value" in table.faults else {}
    return replace(table, columns=columns | {value: table.columns["_value"]}, faults=faults)


def logged_on_change(table: RawTable, name: str, options: Options) -> RawTable:
    """If a row is written only when a series changes, a column for each, held between changes."""
    found = _log_columns(table) if options.layout in (None, "long") else None
    if found is None or options.trial or options.time not in ((), found[2:]):
        return table
    by, value, clock = found
    log = table.take(~table.blank_rows())
    probe = replace(log, columns={clock: log.columns[clock]}, notes=[], offsets=dict(log.offsets))
    try:
        timing = find_clock(probe, Groups.of(log).codes, (), options)
    except DataError:  # the other columns may settle the dates, and else the fault comes up later
        return table
    series = Groups.of(log).split(log, by)
    if timing is None or np.isnan(timing.times).any() or _in_rounds(series.codes, timing):
        return table
    order = np.argsort(timing.times, kind="stable")
    own_rows = [order[series.codes[order] == code] for code in range(series.count)]
    if found != _HOME_ASSISTANT and not never_repeats(log.columns[value], own_rows):
        return table
    moments, heads = np.unique(timing.times, return_index=True)
    require_size(len(moments), series.count, chosen=bool(options.columns))
    states, columns = log.columns[value], dict[Label, Cells]()
    states = without_words(states, _NO_STATE) if isinstance(states, Text) else states
    for label, rows in zip(series.names(log), own_rows, strict=True):
        last = np.searchsorted(timing.times[rows], moments, side="right") - 1
        if isinstance(states, Text):
            columns[label] = Text(np.append(states.codes[rows], -1)[last], states.words)[:]
        else:
            columns[label] = np.append(states[rows], np.nan)[last]
    wide = replace(log, columns={clock: log.columns[clock]}, faults={}).take(heads)
    wide = replace(wide, columns=wide.columns | columns, held=True)
    read_numbers(wide, options)
    wide.notes.append(
        f"{quoted(by)} names the series. Each is logged when it changes, and holds until then."
    )
    return wide


def _log_columns(table: RawTable) -> tuple[Label, Label, Label] | None:
    """The columns of names, values and times, if the table has just these."""
    if set(_HOME_ASSISTANT) <= table.columns.keys():
        return _HOME_ASSISTANT
    if len(table.columns) != 3 or table.parts is not None:
        return None
    dated = [label for label, cells in table.columns.items() if holds_dates(cells)]
    rest = [label for label in table.columns if label not in dated]
    named = [k for k in rest if isinstance(table.columns[k], Text) and k not in table.faults]
    if len(dated) != 1 or len(named) != 1:
        return None
    return named[0], next(label for label in rest if label not in named), dated[0]


def _in_rounds(series: Ints, timing: Timing) -> bool:
    """Whether the series are read together, or in turn at a steady pace."""
    if len(np.unique(timing.times)) > 1.5 * np.bincount(series).max():
        return shared_ticks(series, timing) is not None
    apart = np.diff(np.unique(timing.times)).astype(float)
    return not len(apart) or bool(np.mean(np.abs(apart / np.median(apart) - 1) < 0.2) > 0.5)


def never_repeats(cells: Cells, own_rows: list[Ints]) -> bool:
    """Whether hardly a value follows itself, where by chance many would."""
    codes = cells.codes + 1 if isinstance(cells, Text) else pd.factorize(cells)[0] + 1
    repeats = sum(np.count_nonzero(np.diff(codes[rows]) == 0) for rows in own_rows)
    pairs = [(np.bincount(codes[rows]), len(rows)) for rows in own_rows]
    by_chance = sum(counts @ (counts - 1) / size for counts, size in pairs)
    return bool(by_chance >= 10 * (repeats + 1))
