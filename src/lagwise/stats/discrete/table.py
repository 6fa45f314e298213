"""The transformed data set: every series now and at its lags, side by side, and counts over it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from lagwise.arrays import Ints
from lagwise.stats.windows import Timeline

GAP = -1
# The columns that are one child's parents.
Parents = tuple[int, ...]

_CELLS_PER_BATCH = 500_000


@dataclass(frozen=True, eq=False)
class StateTable:
    """Column k is series k now; the lag columns follow.

    Attributes
    ----------
    cells
        (columns, rows) states from 0, or GAP.
    sizes, series, lags
        Each column's number of states, its series and its lag.
    rows
        The row of the table that each row stands for.
    """

    cells: Ints
    sizes: Ints
    series: Ints
    lags: Ints
    rows: Ints

    @classmethod
    def of(
        cls, codes: Ints, sizes: Ints, lag_sets: Sequence[Sequence[int]], timeline: Timeline
    ) -> StateTable:
        """From (series, rows) `codes`. All columns share the rows that the longest lag allows."""
        columns = [(series, 0) for series in range(len(codes))]
        columns += [(series, lag) for series, lags in enumerate(lag_sets) for lag in lags]
        series, lags = np.array(columns).T
        rows = timeline.rows(int(lags.max()))
        cells = np.empty((len(columns), len(rows)), dtype=np.int8)
        for k, states in enumerate(codes):
            cells[series == k] = timeline.window(states.astype("f4"), rows, lags[series == k]).T
        return cls(cells, sizes[series], series, lags, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints) -> StateTable:
        return replace(self, cells=self.cells.take(rows, axis=1), rows=self.rows[rows])

    def n_configurations(self, columns: Sequence[int]) -> int:
        return prod(int(self.sizes[column]) for column in columns)

    def configuration(self, columns: Sequence[int]) -> Ints:
        """Each row's joint state of `columns`, the last varying fastest; GAP if one is a gap."""
        joint, known = np.zeros(len(self), dtype=np.int32), np.ones(len(self), dtype=bool)
        for column in columns:
            joint *= int(self.sizes[column])
            joint += self.cells[column]
            known &= self.cells[column] != GAP
        joint[~known] = GAP
        return joint

    def counts(self, columns: Sequence[int]) -> Ints:
        """The contingency table of `columns`, an axis each, on the rows that have them all."""
        joint = self.configuration(columns)
        counts = np.bincount(joint[joint != GAP], minlength=self.n_configurations(columns))
        return counts.reshape([self.sizes[column] for column in columns])

    def tables(self, child: int, parents: Parents, candidates: Ints) -> Iterator[Ints]:
        """Counts by (candidate, parents' states, child's state, candidate's), in batches."""
        from lagwise.stats.discrete import counting

        base, height = self.configuration((*parents, child)), self.n_configurations(parents)
        states, width = int(self.sizes[child]), int(self.sizes[candidates].max(initial=1))
        size = max(_CELLS_PER_BATCH // (height * states * width), 1)
        for start in range(0, max(len(candidates), 1), size):
            batch = np.array(candidates[start : start + size], dtype=np.int64)
            tables = np.zeros((len(batch), height * states, width), dtype=np.int32)
            counting.count(self.cells, batch, base, tables)
            yield tables.reshape(len(batch), height, states, width)


def without(parents: Parents, *columns: int) -> Parents:
    return tuple(parent for parent in parents if parent not in columns)
