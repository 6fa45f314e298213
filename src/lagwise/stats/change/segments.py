"""Cutting a panel into segments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.arrays import Array, Ints
from lagwise.data import Panel

LEAST_ROWS = 20
USUAL_ROWS = 50
_MOST_PIECES = 100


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
