"""Cutting a panel into segments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Ints
from lagwise.errors import DataError, LimitError, SettingError
from lagwise.io import Panel
from lagwise.wording import counted

LEAST_ROWS = 20
USUAL_ROWS = 50
_MOST_PIECES = 100
MOST_SEGMENTS = 500
_ROWS_PER_SERIES, _MOST_USUAL = 10, 40


@dataclass(frozen=True, eq=False)
class Segments:
    """Stretches of a panel's time.

    Attributes:
        within_trials: whether a row's position is its step in its trial, or else its number.
        bounds: the first position of each segment, then one past the last.
    """

    panel: Panel
    within_trials: bool
    bounds: Ints

    @classmethod
    def whole(cls, panel: Panel, within_trials: bool) -> Segments:
        end = int(panel.steps.max()) + 1 if within_trials else panel.n_rows
        return cls(panel, within_trials, np.array([0, end]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def positions(self) -> Ints:
        return self.panel.steps if self.within_trials else np.arange(self.panel.n_rows)

    @cached_property
    def of_row(self) -> Ints:
        return np.searchsorted(self.bounds, self.positions, side="right") - 1

    @cached_property
    def filled(self) -> Ints:
        """The positions of the rows that hold any reading and may be explained, in order."""
        wanted = True if self.panel.wanted is None else self.panel.wanted
        return np.sort(self.positions[~np.isnan(self.panel.values).all(axis=1) & wanted])

    @property
    def sizes(self) -> Ints:
        return np.diff(np.searchsorted(self.filled, self.bounds))

    def cut_at(self, cuts: Iterable[int]) -> Segments:
        return replace(self, bounds=np.unique([self.bounds[0], *cuts, self.bounds[-1]]))

    def equal(self, count: int) -> Segments:
        """With equal numbers of rows. A cut that falls near the start of a trial moves there."""
        cuts = self.filled[-(-np.arange(1, count) * len(self.filled) // count)]
        starts = np.flatnonzero(np.diff(self.panel.trial)) + 1
        if len(starts) and not self.within_trials:
            nearest = starts[np.abs(cuts[:, None] - starts).argmin(axis=1)]
            near = np.abs(nearest - cuts) <= len(self.filled) / count / 4
            moved = self.cut_at(np.where(near, nearest, cuts))
            if len(moved) == count and moved.sizes.min() >= LEAST_ROWS:
                return moved
        return self.cut_at(cuts)

    def fine(self) -> Segments:
        """The grid on which to look for change points."""
        return self.equal(int(np.clip(len(self.filled) // USUAL_ROWS, 2, _MOST_PIECES)))

    def around(self, changes: Iterable[int]) -> Segments:
        """Cut at `changes`, taking those within half a segment of each other for one."""
        places = np.sort(np.fromiter(changes, dtype=int))
        apart = np.flatnonzero(np.diff(places) > np.median(np.diff(self.bounds)) / 2) + 1
        cuts: list[int] = []
        for group in np.split(places, apart) if len(places) else ():
            if self.cut_at([*cuts, int(np.median(group))]).sizes.min() >= LEAST_ROWS:
                cuts.append(int(np.median(group)))
        return self.cut_at(cuts)

    def clock(self, name: str, positions: Array) -> dict[str, Array]:
        """Columns that give `positions` in the user's terms: the trial and the time, if any."""
        panel, columns = self.panel, {}
        order = np.argsort(self.positions, kind="stable")
        rows = order[np.searchsorted(self.positions[order], np.asarray(positions, dtype=int))]
        if panel.trial_names and not self.within_trials:
            columns[f"{name}trial"] = np.array(panel.trial_names)[panel.trial[rows]]
        if panel.times is not None:
            columns[f"{name}time"] = panel.times[rows]
        return columns


def choose_segments(panel: Panel, wanted: Any, within_trials: bool) -> Segments:
    """The segments that `evolve` is asked for; for "detect", the grid to search on."""
    whole = Segments.whole(panel, within_trials)
    rows = len(whole.filled)
    if rows < 2 * LEAST_ROWS:
        raise DataError(
            f"The data have {counted(rows, 'row')}, and two segments need {2 * LEAST_ROWS}. "
            "Use discover for one graph of the whole table."
        )
    if wanted is None:
        bearable = rows // max(USUAL_ROWS, _ROWS_PER_SERIES * panel.n_series)
        wanted = int(np.clip(min(bearable, np.sqrt(rows) / 3.5), 2, _MOST_USUAL))
    if isinstance(wanted, Integral) and int(wanted) >= 2:
        if (count := int(wanted)) > rows // LEAST_ROWS:
            raise SettingError(
                f"{count:,} segments of {counted(rows, 'row')} would have under {LEAST_ROWS} "
                f"each. Ask for at most {rows // LEAST_ROWS:,}."
            )
        _require_few(count)
        found = whole.equal(count)
    elif isinstance(wanted, Iterable) and not isinstance(wanted, str):
        found = whole.cut_at(_position(whole, boundary) for boundary in wanted)
    elif wanted == "detect":
        found = whole.fine()
    elif wanted == "trials":
        if panel.n_trials < 2 or within_trials:
            raise SettingError("A segment for each trial needs several trials, each kept whole.")
        found = whole.cut_at(np.flatnonzero(np.diff(panel.trial)) + 1)
    else:
        raise SettingError(
            f"segments must be a number from 2, a list of boundaries, 'trials' or 'detect', "
            f"not {wanted!r}."
        )
    _require_usable(found)
    return found


def _require_few(count: int) -> None:
    if count > MOST_SEGMENTS:
        raise LimitError(f"There would be {count:,} segments. Ask for at most {MOST_SEGMENTS}.")


def _require_usable(segments: Segments) -> None:
    _require_few(len(segments))
    if len(segments) < 2:
        raise SettingError("There is only one segment. Give a boundary inside the data.")
    if segments.sizes[shortest := int(segments.sizes.argmin())] < LEAST_ROWS:
        raise SettingError(
            f"Segment {shortest + 1} would have {counted(int(segments.sizes[shortest]), 'row')}, "
            f"and each needs {LEAST_ROWS}. Ask for fewer, longer segments."
        )


def _position(whole: Segments, boundary: Any) -> int:
    """A boundary is a reading of the clock; or a row's number, if the clock is not numeric."""
    times = whole.panel.times
    dated = times is not None and times.dtype.kind == "M"
    is_number = isinstance(boundary, Real) and not isinstance(boundary, bool)
    if times is None or (dated and is_number):
        if not is_number or not 0 <= boundary <= whole.bounds[-1] or boundary != int(boundary):
            dates = ", or a date such as '2020-01-01'" if dated else ""
            raise SettingError(
                f"The boundary {boundary!r} must be a row's number, up to "
                f"{whole.bounds[-1]:,}{dates}."
            )
        return int(boundary)
    if not whole.within_trials and (times[1:] < times[:-1]).any():
        raise SettingError(
            "The clock starts again in each trial, so a time is not one place in the data. Cut "
            "every trial there with --within-trials (within_trials=True in Python)."
        )
    try:
        moment = pd.Timestamp(boundary).tz_localize(None).to_numpy() if dated else float(boundary)
    except (TypeError, ValueError):
        moment = None
    if moment is None or not np.nanmin(times) <= moment <= np.nanmax(times):
        first, last = pd.Index([np.nanmin(times), np.nanmax(times)]).astype(str)
        raise SettingError(
            f"The boundary {boundary!r} is not on the clock, which runs from {first} to {last}."
        )
    return int(whole.positions[times >= moment].min())
