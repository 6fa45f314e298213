"""Rows that share a time: series of a long table, trials, summer time, or mere duplicates."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lagwise.arrays import Bools
from lagwise.errors import DataError
from lagwise.io.names import flag, listed
from lagwise.io.options import NONE, Options
from lagwise.io.panel import Label
from lagwise.io.table import RawTable, Text, spelled
from lagwise.io.tidy import layouts, trials
from lagwise.io.tidy.trials import Groups
from lagwise.io.time.clocks import Timing
from lagwise.io.time.dates import summer_offsets
from lagwise.io.time.spacing import shared_ticks
from lagwise.wording import counted


@dataclass(frozen=True)
class TimedTable:
    """A table with its trials, its clock, and the columns that name its series if it is long."""

    table: RawTable
    groups: Groups
    timing: Timing
    by: tuple[Label, ...]

    def split(self, *labels: Label) -> Groups:
        """Each series of each trial, parted further by `labels`."""
        return self.groups.split(self.table, *self.by, *labels)

    def repeats(self, *labels: Label) -> Bools:
        return trials.repeated(self.split(*labels).codes, self.timing.times)

    def without(self, rows: Bools) -> "TimedTable":
        groups = replace(self.groups, codes=self.groups.codes[~rows])
        return TimedTable(self.table.take(~rows), groups, self.timing.take(~rows), self.by)

    def noting(self, note: str) -> "TimedTable":
        return replace(self, table=replace(self.table, notes=[*self.table.notes, note]))


def settle_times(given: TimedTable, options: Options) -> TimedTable:
    """The table in which each series of each trial has a time once."""
    for label in () if options.resample else given.by or _staggered_labels(given, options):
        if found := shared_ticks(given.split(label).codes, given.timing):
            given = replace(given, timing=replace(given.timing, times=found[0])).noting(found[1])
            return _explain_repeats(given.without(given.repeats(label)), options)
    return _explain_repeats(given, options)


def _explain_repeats(given: TimedTable, options: Options) -> TimedTable:
    if not given.repeats().any():
        return given
    table, timing = given.table, given.timing
    likely, sure = trials.separating_label(
        table, given.split(), timing.times, timing.labels, options
    )
    few = 5 * given.repeats().sum() < len(table)  # a label that parts only these may be the zone
    if (few or not sure) and (standard := _on_standard_time(given, likely)):
        return _explain_repeats(standard, options)
    if not sure and (single := _without_duplicates(given)):
        if not options.resample:
            return _explain_repeats(single, options)
        with suppress(DataError):  # else it is a log of events, where two may well be alike
            return _explain_repeats(single, replace(options, resample=None))
    names = likely
    if not (sure or (likely and options.layout == "long")):
        names = trials.joint_labels(table, given.split(), timing.times, timing.labels, options)
    if names and not given.by and options.layout in (None, "long"):
        taken = [
            *names,
            *given.groups.labels,
            *timing.labels,
            *filter(options.carries, table.columns),
        ]
        if options.layout or len(layouts.measured_columns(table, taken)) == 1:
            return _explain_repeats(replace(given, by=names), options)
    if (sure and options.trial != NONE) or (len(names) > 1 and not options.trial):
        return replace(given, groups=given.groups.split(table, *names))
    if options.resample and (options.trial or not likely):
        return given
    raise _repeat_error(given, likely, options)


def _on_standard_time(given: TimedTable, likely: tuple[Label, ...]) -> TimedTable | None:
    timing = given.timing
    if timing.times.dtype.kind != "M" or timing.offsets is not None:
        return None
    for labels in dict.fromkeys([(), likely]):
        if (offsets := summer_offsets(given.split(*labels).codes, timing.times)) is not None:
            standard = replace(given, timing=timing.behind(offsets))
            if not standard.repeats(*labels).any():
                return standard.noting(
                    "An hour repeats where summer time ends, so the clock was put on standard time."
                )
    return None


def _without_duplicates(given: TimedTable) -> TimedTable | None:
    """Without the rows that equal an earlier row in every cell, if there are any."""
    cells = [one.codes if isinstance(one, Text) else one for one in given.table.columns.values()]
    frame = pd.DataFrame(
        dict(enumerate([given.groups.codes, given.timing.times, *cells])), copy=False
    )
    suspects = frame[frame.duplicated([0, 1, frame.shape[1] - 1], keep=False)]
    copies = np.asarray(suspects.duplicated().reindex(frame.index, fill_value=False))
    if not copies.any():
        return None
    return given.without(copies).noting(
        f"Dropped {counted(int(copies.sum()), 'row')} that only repeated an earlier one, first "
        f"{given.table.where(np.argmax(copies))}."
    )


def _repeat_error(given: TimedTable, likely: tuple[Label, ...], options: Options) -> DataError:
    # Naming the likely column would not help if times repeat within it too.
    within = likely if not options.trial and given.repeats(*likely).any() else ()
    times, codes = given.timing.times, given.split(*within).codes
    row = int(np.argmax(given.repeats(*within)))
    first = given.table.rows[np.argmax((times == times[row]) & (codes == codes[row]))]
    cure = f"If the rows are separate trials, name their column with {flag('trial')}."
    if likely and not within:
        cure = f"Column {listed(likely)} is likely to mark trials: name it with {flag('trial')}."
    return DataError(
        f"The time {spelled(times, row)} is repeated{' for one ' * bool(within)}{listed(within)}: "
        f"in row {first} and again in {given.table.where(row)}. {cure} Otherwise remove the "
        f"repeats, average them with {flag('resample')}, or name another clock, or 'none', with "
        f"{flag('time')}."
    )


def _staggered_labels(given: TimedTable, options: Options) -> list[Label]:
    """Labels that could name series. On an even clock they are categories that take turns."""
    table, timing = given.table, given.timing
    labels = [
        label
        for label, cells in table.columns.items()
        if isinstance(cells, Text) and 1 < len(cells.words) <= len(table) / 5
        if label not in (*given.groups.labels, *timing.labels, *table.faults)
        if not (options.asks_for(label) or options.carries(label))
    ]
    if not labels or options.layout == "wide" or timing.times.dtype.kind != "M":
        return []
    apart = np.diff(np.unique(timing.times)) / np.timedelta64(1, "h")
    if not len(apart) or np.median(apart) >= 1:
        return []
    uneven = np.mean(np.abs(apart / np.median(apart) - 1) > 0.2) > 0.2
    return [label for label in labels if uneven or given.split(label).in_blocks]
