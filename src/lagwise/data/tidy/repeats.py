"""Rows that share a time: series of a long table, trials, summer time, or mere duplicates."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.arrays import Bools
from lagwise.data.names import quoted
from lagwise.data.options import NONE, Options
from lagwise.data.panel import Label
from lagwise.data.table import Table, Text
from lagwise.data.tidy import layouts, trials
from lagwise.data.tidy.trials import Groups
from lagwise.data.time.clocks import Timing
from lagwise.data.time.stagger import shared_ticks
from lagwise.data.time.zones import summer_offsets
from lagwise.errors import DataError
from lagwise.wording import counted

# The table, its trials, its clock, and the columns that name the series if the table is long.
Structure = tuple[Table, Groups, Timing, tuple[Label, ...]]


def settle_times(
    table: Table, groups: Groups, timing: Timing, by: tuple[Label, ...], options: Options
) -> Structure:
    """The structure in which each series of each trial has a time once."""
    if not options.resample:
        for label in by or _staggered_labels(table, groups, timing, options):
            if found := shared_ticks(groups.split(table, label).codes, timing):
                table.notes.append(found[1])
                timing = replace(timing, times=found[0])
                late = trials.repeated(groups.split(table, label).codes, timing.times)
                table, groups, timing = _without(table, groups, timing, late)
                break
    return _explain_repeats(table, groups, timing, by, options)


def _explain_repeats(
    table: Table, groups: Groups, timing: Timing, by: tuple[Label, ...], options: Options
) -> Structure:
    finest = groups.split(table, *by)
    repeats = trials.repeated(finest.codes, timing.times)
    if not repeats.any():
        return table, groups, timing, by
    label, likely = trials.separating_labels(table, finest, timing.times, timing.labels, options)
    if label is None and timing.times.dtype.kind == "M" and timing.offsets is None:
        for split in [finest] + ([] if likely is None else [finest.split(table, likely)]):
            offsets = summer_offsets(split.codes, timing.times)
            if (
                offsets is not None
                and not trials.repeated(split.codes, timing.times - offsets).any()
            ):
                table.notes.append(
                    "An hour repeats where summer time ends, so the clock was put on standard time."
                )
                return _explain_repeats(table, groups, timing.behind(offsets), by, options)
    if label is None and (copies := _duplicates(table, groups, timing)).any():
        note = (
            f"Dropped {counted(int(copies.sum()), 'row')} that only repeated an earlier one, first "
            f"{table.where(np.argmax(copies))}."
        )
        rest = _without(replace(table, notes=[*table.notes, note]), groups, timing, copies)
        if not options.resample:
            return _explain_repeats(*rest, by, options)
        with suppress(DataError):  # else it is a log of events, where two may well be alike
            return _explain_repeats(*rest, by, replace(options, resample=None))
    if label is not None or (likely is not None and options.layout == "long"):
        names: tuple[Label, ...] = () if likely is None else (likely,)
    else:
        names = (
            () if by else trials.joint_labels(table, groups, timing.times, timing.labels, options)
        )
    if names and not by and options.layout in (None, "long"):
        taken = [*names, *groups.labels, *timing.labels, *filter(options.carries, table.columns)]
        if options.layout or len(layouts.measured_columns(table, taken)) == 1:
            return _explain_repeats(table, groups, timing, names, options)
    if (label is not None and options.trial != NONE) or (len(names) > 1 and not options.trial):
        return table, groups.split(table, *names), timing, by
    if options.resample and (likely is None or options.trial):
        return table, groups, timing, by
    if likely is not None and not options.trial:
        split = finest.split(table, likely)
        if (left := trials.repeated(split.codes, timing.times)).any():  # naming it would not help
            raise trials.repeat_error(
                table, split, timing.times, left, None, f" for one {quoted(likely)}"
            )
    raise trials.repeat_error(table, finest, timing.times, repeats, likely)


def _staggered_labels(
    table: Table, groups: Groups, timing: Timing, options: Options
) -> list[Label]:
    """Labels that could name series. On an even clock they are categories that take turns."""
    labels = [
        label
        for label, cells in table.columns.items()
        if isinstance(cells, Text) and 1 < len(cells.words) <= len(table) / 5
        if label not in (*groups.labels, *timing.labels, *table.faults)
        if not (options.asks_for(label) or options.carries(label))
    ]
    if not labels or options.layout == "wide" or timing.times.dtype.kind != "M":
        return []
    apart = np.diff(np.unique(timing.times)) / np.timedelta64(1, "h")
    if not len(apart) or np.median(apart) >= 1:
        return []
    uneven = np.mean(np.abs(apart / np.median(apart) - 1) > 0.2) > 0.2
    blocks = {label: groups.split(table, label) for label in labels}
    return [label for label, one in blocks.items() if uneven or one.runs == one.count]


def _duplicates(table: Table, groups: Groups, timing: Timing) -> Bools:
    """The rows that equal an earlier row in every cell."""
    cells = [one.codes if isinstance(one, Text) else one for one in table.columns.values()]
    frame = pd.DataFrame(dict(enumerate([groups.codes, timing.times, *cells])), copy=False)
    suspects = frame[frame.duplicated([0, 1, frame.shape[1] - 1], keep=False)]
    return np.asarray(suspects.duplicated().reindex(frame.index, fill_value=False))


def _without(
    table: Table, groups: Groups, timing: Timing, rows: Bools
) -> tuple[Table, Groups, Timing]:
    return table.take(~rows), replace(groups, codes=groups.codes[~rows]), timing.take(~rows)
