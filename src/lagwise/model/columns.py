"""What each column of a model stands for."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.windows import spread_sample

HIDDEN = -1
_MOST_POINTS, _FEWEST_POINTS, _ROWS_PER_POINT = 100, 4, 5
_MOST_SORTED = 20_000
# As a share of the range of a column.
_NEAR_ZERO = 0.5


@dataclass(frozen=True, eq=False)
class ModelColumns:
    """A z-scored column for each series, category of a series, hidden driver and state.

    Attributes
    ----------
    owner
        The series of each column, or `HIDDEN`.
    code, reference
        The category that a column indicates, and the one of its series that has no column; or -1.
    centre, scale
        column = (level - centre) / scale, where an indicator's level is 0 or 1.
    origin, unit
        The user's value where the column is 0, and how much more that is where it is 1.
    two_values
        (columns, 2): the values of a column that has only two, and NaN for the others.
    grid
        (columns, points): typical values, each the mean of an equal share of the sorted rows.
    persistence
        Its correlation with its previous value.
    carries
        (columns, 2): for a state of a transfer function, its link's cause and effect; else -1.
    """

    owner: Ints
    code: Ints
    reference: Ints
    centre: Floats
    scale: Floats
    origin: Floats
    unit: Floats
    two_values: Floats
    grid: Floats
    persistence: Floats
    carries: Ints

    def __len__(self) -> int:
        return len(self.owner)

    @property
    def hidden(self) -> Bools:
        """The columns that are no series: `drivers` and `states`."""
        return np.asarray(self.owner == HIDDEN)

    @property
    def states(self) -> Bools:
        return np.asarray(self.carries[:, 0] >= 0)

    @property
    def drivers(self) -> Bools:
        return self.hidden & ~self.states

    @property
    def continuous(self) -> Bools:
        return np.isnan(self.two_values[:, 0])

    @cached_property
    def categorical(self) -> list[Ints]:
        """The columns of each categorical series."""
        return [np.flatnonzero(self.owner == k) for k in np.unique(self.owner[self.code >= 0])]

    def bounds_with(self, margin: float) -> Floats:
        """(2, columns, 1): about the ends of the data, moved out by that share of their range."""
        low, high = (2 * self.grid[:, [0, -1]] - self.grid[:, [1, -2]]).T[..., None]
        return np.array([low - margin * (high - low), high + margin * (high - low)])

    @cached_property
    def reference_values(self) -> Floats:
        """What a cause is compared with: the user's 0 if it comes near that, or else its mean."""
        zero, (low, high) = -self.origin / self.unit, self.bounds_with(_NEAR_ZERO)[..., 0]
        return np.where((self.code < 0) & (low <= zero) & (zero <= high), zero, 0.0)

    def first_of(self, series: Ints) -> Ints:
        """The first column of each of these series."""
        return np.searchsorted(self.owner[~self.hidden], series)

    def with_hidden(self, courses: Floats, carries: tuple[int, int] = (-1, -1)) -> ModelColumns:
        """These columns, then one for each row of (drivers, rows) `courses`."""
        none, zero = np.full(len(courses), -1), np.zeros(len(courses))
        added = ModelColumns(
            none, none, none, zero, zero + 1, zero, zero + 1,
            np.full((len(courses), 2), np.nan), typical_values(courses, self.grid.shape[1]), zero,
            np.tile(carries, (len(courses), 1)),
        )  # fmt: skip
        names = [one.name for one in fields(self)]
        return ModelColumns(*(np.concatenate([getattr(self, n), getattr(added, n)]) for n in names))

    def encode(self, levels: Floats) -> Floats:
        """(rows, series) levels as (rows, columns), with NaN for gaps and hidden drivers."""
        values = np.where(self.hidden, np.nan, levels[:, self.owner])
        values = np.where((self.code >= 0) & ~np.isnan(values), values == self.code, values)
        return np.asarray((values - self.centre) / self.scale)

    def decode(self, values: Floats) -> Floats:
        """(.., columns) as (.., series) levels. A categorical series gets its likeliest code."""
        restored = values * self.scale + self.centre
        levels = np.empty((*values.shape[:-1], int(self.owner.max()) + 1))
        levels[..., self.owner[~self.hidden]] = restored[..., ~self.hidden]
        for own in self.categorical:
            codes, chances = self._chances(own, np.moveaxis(restored[..., own], -1, 0))
            unknown = np.isnan(chances).any(axis=0)
            levels[..., self.owner[own[0]]] = np.where(unknown, np.nan, codes[chances.argmax(0)])
        return levels

    def draw(self, means: Floats, uniforms: Floats) -> Floats:
        """(columns, paths) `means`, with each discrete series drawn from the chances they imply."""
        low, high = self.two_values.T[:, :, None]
        chances = (means - low) / (high - low)
        drawn = np.where(self.continuous[:, None], means, np.where(uniforms < chances, high, low))
        for own in self.categorical:
            totals = np.cumsum(np.maximum(self._chances(own, chances[own])[1], 0.0), axis=0)
            picked = (totals < uniforms[own[0]] * totals[-1]).sum(axis=0)
            drawn[own] = np.where(picked == np.arange(len(own))[:, None], high[own], low[own])
        return drawn

    def _chances(self, own: Ints, chances: Floats) -> tuple[Ints, Floats]:
        if (reference := self.reference[own[0]]) < 0:
            return self.code[own], chances
        rest = 1 - chances.sum(axis=0, keepdims=True)
        return np.r_[self.code[own], reference], np.concatenate([chances, rest])


def typical_values(
    values: Floats, points: int | None = None, missing: Bools | None = None
) -> Floats:
    """The means of equal shares of each row of `values`, sorted, so that rare extremes count."""
    rows = values.shape[1]
    points = points or int(np.clip(rows // _ROWS_PER_POINT, _FEWEST_POINTS, _MOST_POINTS))
    grid = np.zeros((len(values), points))
    some = spread_sample(np.arange(rows), _MOST_SORTED)
    for k, typical in enumerate(grid):
        sample = values[k, some]
        ordered = np.sort(sample[~(np.isnan(sample) if missing is None else missing[k, some])])
        if len(ordered):
            totals = np.append(0.0, np.cumsum(ordered, dtype=float))
            edges = np.arange(points + 1) * (len(ordered) / points)
            typical[:] = np.diff(np.interp(edges, np.arange(len(totals)), totals)) / edges[1]
    return grid
