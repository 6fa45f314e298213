"""Long tables, and tables with time running across, turned into one column a series."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.arrays import Ints
from lagwise.data.names import flag, listed, plain, quoted
from lagwise.data.numerals import read_numbers
from lagwise.data.options import Options
from lagwise.data.panel import Label
from lagwise.data.table import (
    Cells,
    Table,
    Text,
    is_empty,
    is_numeric,
    is_whole,
    require_size,
    spelled,
)
from lagwise.data.tidy.trials import Groups, first_rows, needed_labels
from lagwise.data.time.clocks import Timing
from lagwise.data.time.dates import holds_dates, period_names
from lagwise.errors import DataError

_SERIES = re.compile(
    r"(series|variable|var|metric|indicator|parameter|measure|signal|channel|sensor|tag|key|name"
    r"|field|item|symbol|ticker|unique)( ?(id|name|code))?"
)
_VALUE = re.compile(r"(obs )?(value|val|reading|measurement|wert|valeur|valor)")


def turn_across(table: Table, options: Options) -> Table:
    """If each row is a series and the columns are times, the table turned round."""
    labels = list(table.columns)
    texts = [label for label in labels if isinstance(table.columns[label], Text)]
    may_turn = texts or len(table) < len(labels)
    if options.layout != "across" and (
        options.layout or options.time or table.clock or not may_turn
    ):
        return table
    periods = period_names([re.sub(r"^column \d+$", "", str(label)) for label in labels])
    if options.layout != "across" and (not periods or any(map(_is_clock, table.columns.values()))):
        return table
    steps = [labels[position] for position in periods] or [
        label for label in labels if label not in texts or label in table.faults
    ]
    table = table.take(~table.blank_rows())
    filled = [n for n, label in enumerate(steps) if not is_empty(table.columns[label]).all()]
    if not filled:
        raise DataError(f"No column{table.of_source} holds numbers, so time cannot run across.")
    kept = slice(filled[0], filled[-1] + 1)
    require_size(len(steps), len(table), chosen=bool(options.columns))
    values = np.column_stack([_numbers(table, label) for label in steps[kept]])
    naming = needed_labels(
        table, Groups.of(table), [label for label in texts if label not in steps]
    )
    names: list[Label] = [
        ".".join(spelled(table.columns[label], row) for label in naming) or f"x{row}"
        for row in range(len(table))
    ]
    turned = Table.of(
        names, values, np.arange(values.shape[1]), source=table.source, notes=table.notes
    )
    if periods:
        turned.columns = {"time": Text.of(list(periods.values())[kept])} | turned.columns
        read_numbers(turned, options)
    named = f", named by {listed(naming)}" if naming else ""
    turned.notes.append(f"Time runs across the columns, so each row was read as a series{named}.")
    return turned


def series_column(table: Table, taken: Sequence[Label], options: Options) -> tuple[Label, ...]:
    """The column that says which series each row belongs to, if its name tells."""
    if options.layout not in (None, "long") or table.clock is not None:
        return ()
    for label, cells in table.columns.items():
        named = label not in taken and _SERIES.fullmatch(plain(label))
        labels = named and (isinstance(cells, Text) or (named[3] and is_whole(cells)))
        if labels and 1 < Groups.of(table).split(table, label).count <= len(table) / 2:
            values = value_columns(table, [*taken, label, *filter(options.carries, table.columns)])
            if len(values) == 1 or options.layout == "long":
                return (label,)
    return ()


def measured_columns(table: Table, taken: Sequence[Label]) -> list[Label]:
    """The columns of numbers that vary."""
    return [
        label
        for label, cells in table.columns.items()
        if label not in taken and (label in table.faults or _is_measured(cells))
    ]


def value_columns(table: Table, taken: Sequence[Label]) -> list[Label]:
    """A long table's readings: the column "value" if the rest could be flags, or else all."""
    found = measured_columns(table, taken)
    named = [label for label in found if _VALUE.fullmatch(plain(label))]
    fractional = [label for label in found if not is_whole(table.columns[label])]
    return named if len(named) == 1 and set(fractional) <= set(named) else found


def widen(
    table: Table, by: tuple[Label, ...], timing: Timing | None, groups: Groups, options: Options
) -> tuple[Table, Ints]:
    """A long table with one column a series, and the old row that heads each new one."""
    clock = timing.labels if timing else ()
    kept = [
        *groups.labels,
        *(one for one in table.columns if options.carries(one) and one not in by),
    ]
    values = value_columns(table, [*by, *clock, *kept])
    if not values:
        raise DataError(f"No column{table.of_source} holds the values of {listed(by)}.")
    series = Groups(0 * groups.codes).split(table, *by)
    rows = (groups.at(timing.times) if timing else groups).codes
    if timing is None or options.resample:  # a series may then have several rows for one time
        repeat = pd.Series(rows).groupby([rows, series.codes]).cumcount().to_numpy()
        rows = Groups(rows).at(repeat).codes
    heads = first_rows(rows)
    require_size(len(heads), series.count * len(values), chosen=bool(options.columns))
    columns: dict[Label, Cells] = {}
    for label in values:
        wide = np.full((series.count, len(heads)), np.nan)
        wide[series.codes, rows] = _numbers(table, label)
        for name, column in zip(series.names(replace(table, parts=None)), wide, strict=True):
            columns[name if len(values) == 1 else f"{name}.{label}"] = column
    unused = [one for one in table.columns if one not in (*by, *values, *clock, *kept)]
    table.notes.append(
        f"The table is long: {listed(by)} name{'s' * (len(by) == 1)} the series and "
        f"{listed(values)} holds the values." + (f" Not used: {listed(unused)}." if unused else "")
    )
    heading = replace(table, columns={one: table.columns[one] for one in kept}).take(heads)
    return replace(heading, columns=heading.columns | columns, faults={}, index=()), heads


def _is_clock(cells: Cells) -> bool:
    return holds_dates(cells) and (not isinstance(cells, Text) or len(cells.words) > 1)


def _is_measured(cells: Cells) -> bool:
    if not is_numeric(cells):
        return False
    known = cells[np.isfinite(cells)]
    return len(known) > 1 and known.min() < known.max() and not np.all(np.diff(known) == 1)


def _numbers(table: Table, label: Label) -> np.ndarray:
    cells = table.columns[label]
    if label in table.faults:
        raise DataError(table.faults[label])
    if not is_numeric(cells):
        raise DataError(
            f"Column {quoted(label)}{table.of_source} should hold numbers in this layout. Correct "
            f"it, or give 'wide' to {flag('layout')}."
        )
    if np.isinf(cells).any():
        raise DataError(infinity_fault(table, label))
    return cells


def infinity_fault(table: Table, label: Label) -> str:
    row = np.argmax(np.isinf(np.asarray(table.columns[label])))
    return (
        f"There is an infinity in {table.where(row, label)}. Correct it, or give 'inf' to "
        f"{flag('missing')} to read it as a gap."
    )
