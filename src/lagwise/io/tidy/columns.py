"""What each column is: a series of some kind, or something to set aside."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from lagwise import limits
from lagwise.arrays import Array, Floats, Ints
from lagwise.io.names import plain
from lagwise.io.numerals import MISSING_AMONG_WORDS, without_words
from lagwise.io.options import NONE, Options
from lagwise.io.panel import Label
from lagwise.io.table import Cells, RawTable, Text, is_numeric, is_whole, restarts
from lagwise.io.tidy.codes import find_codes, given_codes
from lagwise.io.tidy.exports import QUALITY_NAME
from lagwise.io.tidy.layouts import infinity_fault
from lagwise.io.tidy.trials import ROW_NAME
from lagwise.io.time.calendars import PARTS, are_years
from lagwise.io.time.dates import MONTHS, WEEKDAY, holds_dates, holds_times_of_day

THE_CLOCK, THE_TRIAL, THE_MASK = "the clock", "the trial's name", "the mask of the rows"
CARRIED = "a control or a condition, and not a series"
NO_EVENT = "(none)"
_LABEL_NAME = re.compile(
    r"(.* )?(name|id|comments?|notes?|remarks?|description|ticker|opmerking|bemerkung|remarque)"
    r"|column \d+|.*(名称|代码)"
)
_CALENDAR_NAME = re.compile(
    r"(is )?(week ?day|week ?end|dow|wday|season|day ?of ?(the )?(week|month)|week ?of ?year"
    r"|hour of day|(day|month|week) (name|num|number))"
)


@dataclass(frozen=True)
class Column:
    """A column with its rows in order. It is a series unless it is `aside` or has a `fault`.

    Attributes:
        values: none if it is aside, unless it could serve as a control or a condition.
        aside: what it is instead of a series, to follow "it is".
        fault: the message to stop with, if the column is wanted.
        codes: the numbers in it that were read as missing.
        formula: how it follows from other series, if it is kept though it does.
        filled: how the values were made that are now gaps, such as "interpolated".
    """

    label: Label
    values: Floats = field(default_factory=lambda: np.empty(0))
    categories: tuple[str, ...] = ()
    aside: str = ""
    fault: str = ""
    codes: tuple[float, ...] = ()
    formula: str = ""
    filled: str = ""

    @property
    def is_series(self) -> bool:
        return self.values.size > 0 and not self.aside

    @property
    def has_role(self) -> bool:
        return self.aside in (THE_CLOCK, THE_TRIAL, THE_MASK, CARRIED)


@dataclass(frozen=True)
class Order:
    """The table's rows in time order (None if they are so already), and their trials and times."""

    rows: Ints | None
    trial: Ints
    times: Array | None

    def apply(self, values: Array) -> Array:
        return np.ascontiguousarray(values) if self.rows is None else values[self.rows]


def classify(
    table: RawTable, roles: dict[Label, str], order: Order, options: Options
) -> list[Column]:
    """Empty the table into columns. `roles` are those already in use, such as the clock."""
    columns, given = [], given_codes(options.missing)
    measured = {plain(label) for label, cells in table.columns.items() if is_numeric(cells)}
    for label in list(table.columns):
        if roles.get(label) == THE_CLOCK:
            columns.append(Column(label, aside=THE_CLOCK))
        elif label in roles:
            columns.append(_labels(label, table.columns[label], order, roles[label]))
        elif _marks_quality(label, measured, options) and not is_numeric(table.columns[label]):
            columns.append(_labels(label, table.columns[label], order, "marks of quality"))
        else:
            columns.append(_column(table, label, order, given, options))
        del table.columns[label]
    if table.mask is not None:
        columns.append(Column(THE_MASK, order.apply(1.0 * table.mask), ("no", "yes"), THE_MASK))
    if NONE[0] in options.missing:
        return columns
    found = find_codes({c.label: c.values for c in columns if c.values.size and not c.categories})
    return [_without(column, found.get(column.label, [])) for column in columns]


def _column(
    table: RawTable, label: Label, order: Order, given: list[float], options: Options
) -> Column:
    cells, carried = table.columns[label], options.carries(label) or label in table.extras
    fault = table.faults.get(label, "")
    if is_numeric(cells) and np.inf not in given and np.isinf(cells).any():
        fault = fault or infinity_fault(table, label)
    if carried and not fault:
        cells = _without_gap_marks(cells, options) if isinstance(cells, Text) else cells
        return _without(_labels(label, cells, order, CARRIED), given)
    if carried and not options.carries(label):
        return Column(label, aside=CARRIED)
    if label in table.index:
        return Column(label, aside="the index")
    if holds_dates(cells) or (isinstance(cells, Text) and holds_times_of_day(cells)):
        return Column(label, aside="a date or a time, and not the clock")
    if fault:
        return Column(label, fault=fault)
    if isinstance(cells, Text):
        column = _categorical(label, _without_gap_marks(cells, options), order, options)
    else:
        numbers = cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells
        values = order.apply(numbers)
        if _is_counter(label, numbers, values, order):
            return Column(label, aside="a counter")
        column = _without(
            Column(label, np.nan_to_num(values) if _are_ticks(values) else values), given
        )
    if not options.asks_for(label) and _is_calendar(column, order.times):
        return replace(column, aside="part of the calendar")
    return column


def _are_ticks(values: Floats) -> bool:
    """Whether a column is empty but for a 1 at each event."""
    ticks = int(np.sum(values == 1))
    return 0 < ticks < len(values) / 2 and ticks == int(np.sum(~np.isnan(values)))


def _marks_quality(label: Label, measured: set[str], options: Options) -> bool:
    """Whether a column is named after a measured one, as "Rain flag" is."""
    found = QUALITY_NAME.fullmatch(plain(label))
    return bool(
        found and found[1] in measured and not (options.asks_for(label) or options.carries(label))
    )


def _without(column: Column, codes: list[float]) -> Column:
    if not codes:
        return column
    present = [code for code in codes if (column.values == code).any()]
    values = np.where(np.isin(column.values, present), np.nan, column.values)
    if present and not column.categories and np.fmin.reduce(values) == np.fmax.reduce(values) == 1:
        values = np.nan_to_num(values)  # a flag, with the code wherever it is not set
    return replace(column, values=values, codes=(*column.codes, *present))


def _without_gap_marks(text: Text, options: Options) -> Text:
    given = [word for word in options.missing if word != NONE[0]]
    return without_words(text, given if text.declared else [*MISSING_AMONG_WORDS, *given])


def _labels(label: Label, cells: Cells, order: Order, aside: str = "") -> Column:
    """Numbers as they are, and words as codes: in their declared order, or else sorted."""
    if not isinstance(cells, Text):
        if is_numeric(cells):
            return Column(label, order.apply(cells), aside=aside)
        cells = Text.of(pd.Index(cells).astype(str).tolist())
    words = cells.words.to_pylist()
    ranks = np.arange(len(words)) if cells.declared else np.argsort(np.argsort(words))
    values = order.apply(cells.spread(ranks.astype(float), np.nan))
    return Column(label, values, tuple(words if cells.declared else sorted(words)), aside)


def _categorical(label: Label, text: Text, order: Order, options: Options) -> Column:
    count, filled = len(text.words), int((text.codes >= 0).sum())
    if count > limits.MAX_CATEGORIES:
        return Column(label, aside=f"text with more than {limits.MAX_CATEGORIES} different values")
    column = _labels(label, text, order)
    named = text.declared or options.asks_for(label)
    remark = _LABEL_NAME.fullmatch(plain(label)) or count > max(2, filled / 2)
    if _are_events(text, order) and (named or not (remark or filled < 3)):
        values = np.nan_to_num(column.values + 1)
        return Column(label, values, (NO_EVENT, *column.categories))
    if count > 1 and not named:
        if remark or filled < 3:
            return replace(column, aside="a label or a remark")
        words = [word.lower() for word in column.categories]
        if all(word in MONTHS or re.fullmatch(WEEKDAY, word) for word in words):
            return replace(column, aside="part of the calendar")
    return column


def _are_events(text: Text, order: Order) -> bool:
    """Whether empty cells mean that nothing happened, and not that a state went unrecorded."""
    rows = np.flatnonzero(order.apply(text.codes) >= 0)
    if len(text.words) == 1:  # else it would be a constant
        return len(rows) < 0.9 * len(text)
    return len(rows) > 0 and 2 * len(rows) < int(np.ptp(rows))


def _is_counter(label: Label, as_given: Floats, values: Floats, order: Order) -> bool:
    """Exactly even steps, by row or by time. A trend with any noise on it is a series."""
    if len(values) < 5:
        return False
    if _starts_one_way(values) or _starts_one_way(as_given):  # which clears most series
        within = np.diff(order.trial) == 0
        moves = np.diff(values)[within]
        rates = [moves, np.diff(as_given)]
        if order.times is not None:
            elapsed = np.diff(order.times).astype(float)[within]
            rates.append(moves[elapsed > 0] / elapsed[elapsed > 0])
        if any(map(_is_steady, rates)):
            return True
    if not (ROW_NAME.fullmatch(plain(label)) and is_whole(values)):
        return False
    if restarts(as_given) is not None:
        return True
    # Row numbers from which some rows were removed, or that were shuffled with their rows.
    moves = np.diff(np.sort(values))
    return bool(moves.min() > 0 and (np.median(moves) == 1 or np.all(np.diff(as_given) > 0)))


def _starts_one_way(values: Floats) -> bool:
    a, b, c, d = values[:4].tolist()
    return bool(a < b < c < d or a > b > c > d)


def _is_steady(moves: Floats) -> bool:
    if len(moves) < 3 or moves[0] == 0:
        return False
    return bool(np.abs(moves - moves[0]).max() <= 1e-6 * abs(moves[0]))


def _is_calendar(column: Column, times: Array | None) -> bool:
    """The clock's years, or named like a part of the calendar and moving as one."""
    name, values = plain(column.label), column.values
    dated = times is not None and times.dtype.kind == "M"
    if dated and values.size and are_years(values[:1]) and np.ptp(values) > 1:
        return np.allclose(values, pd.DatetimeIndex(times).year + 0.5, rtol=0, atol=0.51)
    if not values.size or not (name in PARTS or _CALENDAR_NAME.fullmatch(name)):
        return False
    if not is_whole(values) or np.isnan(values).any() or values.min() == values.max():
        return False
    moves = np.diff(values)
    moves = moves[moves != 0]
    if np.mean((moves == 1) | (moves == values.min() - values.max())) >= 0.9 and np.ptp(values) > 1:
        return True
    if not dated:
        return False
    clock = pd.DatetimeIndex(times)
    parts = (clock.year, clock.month, clock.day, clock.day_of_week, clock.hour, clock.minute)
    for part in map(np.asarray, (*parts, clock.day_of_year, clock.isocalendar().week)):
        pairs = len(np.unique(values + 1j * part.astype(float)))
        if np.array_equal(values, part) or pairs == len(np.unique(part)) <= len(values) / 3:
            return True
    return False
