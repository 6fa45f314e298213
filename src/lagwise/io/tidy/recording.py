"""From a table to a recording: its clock and trials found, its rows in order."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Array, Ints
from lagwise.errors import DataError
from lagwise.io.names import listed
from lagwise.io.numerals import read_numbers
from lagwise.io.options import Options
from lagwise.io.panel import Label
from lagwise.io.table import RawTable, is_empty, rows_into, spelled
from lagwise.io.tidy import layouts, trials
from lagwise.io.tidy.columns import THE_CLOCK, THE_TRIAL, Column, Order, classify
from lagwise.io.tidy.repeats import TimedTable, settle_times
from lagwise.io.tidy.trials import Groups, mend_labels
from lagwise.io.time.clocks import Timing, find_clock
from lagwise.wording import counted


@dataclass(frozen=True)
class Recording:
    """Columns whose rows are sorted by trial and time, but not yet laid on an even clock.

    Attributes:
        held: as in `RawTable`.
        named_by, measured: of a long table, the columns that named its series and held its values.
    """

    columns: list[Column]
    trial: Ints
    trial_names: tuple[str, ...]
    timing: Timing | None
    notes: list[str]
    held: bool = False
    named_by: tuple[Label, ...] = ()
    measured: tuple[Label, ...] = ()

    @property
    def clock(self) -> Timing:
        """Its timing, or else a count of the rows."""
        return self.timing or Timing(("row",), 1.0 * rows_into(self.trial))

    def take(self, rows: Array) -> "Recording":
        columns = [replace(c, values=c.values[rows]) if c.values.size else c for c in self.columns]
        timing = self.timing and self.timing.take(rows)
        return replace(self, columns=columns, trial=self.trial[rows], timing=timing)


def record(table: RawTable, options: Options, name: str = "") -> Recording:
    """Work out the role of every column. The table, whose short name is `name`, is used up."""
    if not len(table) or not table.columns:
        raise DataError(f"The data{table.of_source} has no {'columns' if len(table) else 'rows'}.")
    if options.mask is not None and len(options.mask) == len(table):
        table.mask = options.mask
    read_numbers(table, options)
    mend_labels(table)
    for reshape in layouts.LAYOUTS.values():
        table = reshape(table, name, options)
    table, groups, timing = _find_structure(table, options)
    by = layouts.series_column(table, [*groups.labels, *(timing.labels if timing else ())], options)
    if timing:
        found = settle_times(TimedTable(table, groups, timing, by), options)
        table, groups, timing, by = found.table, found.groups, found.timing, found.by
    if not by and options.layout == "long":
        raise DataError(
            f"No column{table.of_source} says which series each row belongs to. A long table has "
            "a time, a column of names such as 'series', and a column of values."
        )
    names = groups.names(table) if groups.labels or table.parts is not None else ()
    roles = dict.fromkeys(groups.labels, THE_TRIAL)
    roles |= dict.fromkeys(timing.labels if timing else (), THE_CLOCK)
    if groups.labels:
        table.notes.append(f"Read as {counted(len(names), 'trial')}, by {listed(groups.labels)}.")
    trial, measured = groups.codes, list[Label]()
    if by:
        measured = layouts.value_columns(table, [*by, *roles])
        table, heads = layouts.widen(table, by, timing, groups, options)
        roles, trial = dict.fromkeys(groups.labels, THE_TRIAL), trial[heads]
        timing = timing and timing.take(heads)
    order = _sort(trial, timing, table.notes)
    if timing and order.rows is not None:
        timing = timing.take(order.rows)
    columns = classify(table, roles, order, options)
    return Recording(
        columns, order.trial, names, timing, table.notes, table.held, by, tuple(measured)
    )


def _find_structure(table: RawTable, options: Options) -> tuple[RawTable, Groups, Timing | None]:
    """The trials and the clock. Without either, an empty row is a gap; with one, it is no row."""
    blank = table.blank_rows()
    if blank.all():
        raise DataError(f"The data{table.of_source} has no values: every cell is empty.")
    filled = table.take(~blank) if blank.any() else table
    groups = trials.declared_trials(filled, options)
    timing = find_clock(filled, groups.codes, groups.labels, options)
    if timing is None:
        groups = trials.unclocked_trials(filled, groups, options)
        return (filled, groups, None) if groups.labels else (table, Groups.of(table), None)
    if np.isnan(timing.times).any():
        row = int(np.argmax(np.isnan(timing.times)))
        cells = [filled.columns[label] for label in timing.labels]
        written = " ".join(spelled(column, row) for column in cells)
        absent = any(is_empty(column)[row] for column in cells)
        raise DataError(
            f"The clock, {listed(timing.labels)}, {'is empty' if absent else f'reads {written!r}'} "
            f"in {filled.where(row)}. Give that row a valid time, or remove it."
        )
    return filled, groups, timing


def _sort(trial: Ints, timing: Timing | None, notes: list[str]) -> Order:
    times = timing.times if timing else None
    moves = np.diff(trial)
    if np.all(moves >= 0) and (times is None or np.all((times[1:] >= times[:-1]) | (moves > 0))):
        return Order(None, trial, times)
    if times is None:
        rows = np.argsort(trial, kind="stable")
        return Order(rows, trial[rows], None)
    rows = np.lexsort((times, trial))
    backwards = (np.diff(rows) < 0)[np.diff(trial[rows]) == 0]
    if backwards.any():
        was = "newest first" if backwards.all() else "out of order"
        notes.append(f"The rows were {was}, and are now oldest first.")
    return Order(rows, trial[rows], times[rows])
