"""Series and rows that add no observation, and would hide or invent links if they stayed."""

from dataclasses import replace
from functools import partial

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.io.names import flag, is_among, listed, quoted
from lagwise.io.options import Options
from lagwise.io.panel import Label
from lagwise.io.tidy.columns import Column
from lagwise.io.tidy.recording import Recording
from lagwise.prepare.derived.copies import SHIFT_NAME, find_copies, find_filters, find_shifts
from lagwise.prepare.derived.filled import find_filled, in_rhythm
from lagwise.prepare.derived.rounding import Rounding
from lagwise.prepare.derived.sums import find_sums
from lagwise.wording import counted


@np.errstate(over="ignore", invalid="ignore")  # what overflows fits no formula
def mark_derived(columns: dict[int, Column], targets: list[int], trial: Ints) -> None:
    """Set aside the series that others determine. A target stays, though only as an effect."""
    _mark_copies(columns, targets)

    def numeric() -> tuple[list[int], list[Floats], list[str]]:
        kept = [p for p, c in columns.items() if c.is_series and not (c.categories or c.formula)]
        values = [columns[p].values for p in kept]
        return kept, values, [str(columns[p].label) for p in kept]

    def mark(position: int, formula: str, stays: bool = False) -> None:
        column = columns[position]
        stays |= position in targets or sum(one.is_series for one in columns.values()) < 3
        columns[position] = (
            replace(column, formula=formula) if stays else Column(column.label, aside=formula)
        )

    kept, values, names = numeric()
    if len(kept) < 2:
        return
    for later, (earlier, lag) in find_shifts(values, names, trial).items():
        # Unless a name says that it was shifted, an exact echo may be a real effect.
        shifted = [bool(SHIFT_NAME.search(names[one])) for one in (earlier, later)]
        rows = counted(lag, "row")
        if shifted == [True, False]:
            mark(kept[earlier], f"{quoted(names[later])}, {rows} later")
        else:
            mark(kept[later], f"{quoted(names[earlier])}, {rows} earlier", not shifted[1])
    rounding, places = Rounding.of(values), kept
    for finder in (partial(find_filters, trial=trial), partial(find_sums)):
        kept, values, names = numeric()
        if len(kept) > 1:
            for place, formula in finder(values, rounding[np.isin(places, kept)], names).items():
                mark(kept[place], formula)


def _mark_copies(columns: dict[int, Column], targets: list[int]) -> None:
    """Of two copies a target is kept, else the one with fewer gaps, else the first."""
    usable = {p: c.values for p, c in columns.items() if c.values.size and not c.aside}
    ranked = sorted(usable, key=lambda p: (p not in targets, np.count_nonzero(np.isnan(usable[p]))))
    found = find_copies(
        [usable[p] for p in ranked], [len(columns[p].categories) > 2 for p in ranked]
    )
    for copy, original in found.items():
        reason = f"a copy or multiple of {quoted(columns[ranked[original]].label)}"
        columns[ranked[copy]] = Column(columns[ranked[copy]].label, aside=reason)


@np.errstate(over="ignore", invalid="ignore")
def without_filled_rows(recording: Recording) -> Recording:
    """With gaps in place of the values that were interpolated or carried forward."""
    columns, timing = list(recording.columns), recording.timing
    numeric = [p for p, column in enumerate(columns) if column.is_series and not column.categories]
    series = [columns[position].values for position in numeric]
    elapsed = (timing.times - timing.times[0]).astype(float) if timing else None
    if elapsed is not None and len(np.unique(np.diff(elapsed[:50]))) < 2:
        elapsed = None
    for place, (rows, how) in find_filled(series, recording.trial, elapsed).items():
        values = np.where(rows, np.nan, series[place])
        columns[numeric[place]] = replace(columns[numeric[place]], values=values, filled=how)
    return replace(recording, columns=columns)


def filled_notes(columns: list[Column]) -> list[str]:
    return [
        f"Values of {listed(c.label for c in columns if c.filled == how)} were {how}. They are not "
        f"observations, and were read as gaps; 'none' for {flag('missing')} keeps them."
        for how in sorted({column.filled for column in columns} - {""})
    ]


def on_observed_rows(recording: Recording, options: Options) -> tuple[Recording, list[Label]]:
    """The recording, and the series in it that are seen only every few rows.

    It keeps just those rows if a target is such a series, or if at most one series is not.
    """
    series = [column for column in recording.columns if column.is_series]
    beats = {}
    for column in series:
        if 2.2 * np.count_nonzero(gaps := np.isnan(column.values)) > len(gaps):
            beats[column.label] = in_rhythm(~gaps, recording.trial)
    sparse = {label: rows for label, rows in beats.items() if rows is not None}
    leading = [rows for label, rows in sparse.items() if is_among(label, options.targets)]
    if not sparse or len(series) < 2:
        return recording, []
    if not leading and len(series) - len(sparse) > 1:
        recording.notes.append(
            f"Seen only every few rows, {listed(sparse)} can be a cause but not an effect. To look "
            f"for causes too, bring all series to that step with {flag('resample')}."
        )
        return recording, list(sparse)
    rows = max(leading or sparse.values(), key=np.count_nonzero)
    recording.notes.append(
        f"Only the {rows.sum():,} of {len(rows):,} rows in which {listed(sparse, 'or', 4)} is seen "
        "are used, so a step is the time between them."
    )
    return on_observed_rows(replace(recording, timing=recording.clock).take(rows), options)
