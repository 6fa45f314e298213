"""The table of lagged states, its minimum description length (MDL), and the search for parents.

MDL = -Σ N_jk log2(N_jk / N_j) + (log2 N) / 2 · Q · (r - 1)

for a child of r states whose parents have Q joint states. With gaps, a move is scored before
and after on the same rows: those that have every column it involves.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.stats.discrete.information import code_length, information, log_tail, n_log_n
from lagwise.stats.windows import Timeline, spread_sample

GAP = -1
# The columns that are one child's parents.
Parents = tuple[int, ...]
_CELLS_PER_BATCH = 500_000
MOST_PAIR_ROWS = 20_000
_WORD = 64
_MOST_EXTRAPOLATION = 3.0
# Gains are rounded, so that a tie goes to the earlier candidate and not to rounding error.
_DECIMALS = 6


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


def mdl(data: StateTable, child: int, parents: Parents) -> float:
    """The local score in bits, on the rows without a gap in this family. Lower is better."""
    counts = data.counts((*parents, child))
    parameters = data.n_configurations(parents) * (data.sizes[child] - 1)
    return code_length(counts) + float(_penalty(counts.sum(), parameters))


@dataclass(frozen=True, eq=False)
class ParentSearch:
    """Greedy search over additions and removals.

    Attributes
    ----------
    look_ahead
        When no single move helps, how many candidates to try in pairs. Above 0, exchanging a parent
        is tried too.
    pair_level
        How unlikely by chance the best pair must be, the search counted.
    extrapolate
        With gaps, estimate the gain that the complete rows would give. Gaps then cost an edge
        little, but noise is magnified, so edges must be confirmed afterwards.
    """

    data: StateTable
    max_parents: int
    look_ahead: int = 0
    pair_level: float = 0.001
    extrapolate: bool = False

    def parents(self, child: int, candidates: Ints, start: Parents = ()) -> Parents:
        """The parents of `child` among `candidates`, of which the earlier win ties."""
        current, seen = start, set()
        # With gaps, moves are scored on different rows, and could otherwise go round in a circle.
        while frozenset(current) not in seen:
            seen.add(frozenset(current))
            others = candidates[~np.isin(candidates, current)]
            move = self._single(child, current, others)
            if move is None and self.look_ahead:
                move = self._exchange(child, current, others) or self._pair(child, current, others)
            current = current if move is None else move
        return current

    def gains(self, child: int, parents: Parents, candidates: Ints) -> Floats:
        """By how many bits each candidate would lower the score."""
        data = self.data
        added = self._parameters(child, parents) * (data.sizes[candidates] - 1.0)
        gains = np.full(len(candidates), -np.inf)
        if (payable := self._payable(child, added)).any():
            batches = data.tables(child, parents, candidates[payable])
            found = [(information(tables), tables.sum(axis=(1, 2, 3))) for tables in batches]
            bits, rows = np.concatenate(found, axis=1)
            gains[payable] = self._gain(bits, rows, added[payable])
        return gains.round(_DECIMALS)

    def worth(self, child: int, parents: Parents, parent: int) -> float:
        """By how many bits the score would rise without `parent`."""
        return float(self.gains(child, without(parents, parent), np.array([parent]))[0])

    def _single(self, child: int, parents: Parents, others: Ints) -> Parents | None:
        moves = [(-self.worth(child, parents, k), without(parents, k)) for k in parents]
        if len(parents) < self.max_parents and len(others):
            gains = self.gains(child, parents, others)
            moves.append((float(gains.max()), (*parents, int(others[gains.argmax()]))))
        return _best(moves)

    def _exchange(self, child: int, parents: Parents, others: Ints) -> Parents | None:
        moves = []
        for parent in parents if len(others) else ():
            rest = without(parents, parent)
            gains = self.gains(child, rest, others)
            gain = float(gains.max()) - self.worth(child, parents, parent)
            moves.append((gain, (*rest, int(others[gains.argmax()]))))
        return _best(moves)

    def _pair(self, child: int, parents: Parents, others: Ints) -> Parents | None:
        """Two parents that help only together, as in an exclusive or."""
        data, parameters = self.data, self._parameters(child, parents)
        others = others[data.sizes[others] > 1]
        if len(parents) + 2 > self.max_parents or len(others) < 2:
            return None
        least = data.sizes[others] * data.sizes[others].min() - 1.0
        others = others[self._payable(child, parameters * least)]
        if len(others) > self.look_ahead:
            promising = np.argsort(-self.gains(child, parents, others), kind="stable")
            others = others[np.sort(promising[: self.look_ahead])]
        if len(others) < 2:
            return None
        added = parameters * (np.outer(data.sizes[others], data.sizes[others]) - 1.0)
        bits, rows = pair_information(data, child, parents, others)
        gains = (bits - _penalty(rows, added)).round(_DECIMALS)
        gains[np.tril_indices(len(others))] = -np.inf
        best = np.unravel_index(gains.argmax(), gains.shape)
        wider = (*parents, *others[list(best)].tolist())
        counts = data.counts((*wider, child))
        found = code_length(counts.sum(axis=(-3, -2))) - code_length(counts)
        chance = log_tail(2 * np.log(2) * found, added[best]) + np.log(len(others) ** 2 / 2)
        pays = self._gain(found, counts.sum(), added[best]) > 0
        pays &= chance < np.log(self.pair_level)
        return wider if pays else None

    def _gain(self, bits: Array | float, rows: Array | int, added: Array | float) -> Floats:
        """The fall in the score, when `added` parameters save `bits` on `rows`."""
        if not self.extrapolate:
            return np.asarray(bits - _penalty(rows, added))
        scale = np.minimum(len(self.data) / np.maximum(rows, 1), _MOST_EXTRAPOLATION)
        by_chance = added / (2 * np.log(2))
        return np.asarray(bits + (scale - 1) * (bits - by_chance) - _penalty(scale * rows, added))

    def _parameters(self, child: int, parents: Parents) -> float:
        return self.data.n_configurations(parents) * (self.data.sizes[child] - 1.0)

    def _payable(self, child: int, added: Floats) -> Array:
        """Whether even a perfect forecast would pay for `added` parameters."""
        rows = len(self.data)
        return np.asarray(_penalty(rows, added) <= rows * np.log2(self.data.sizes[child]))


def pair_information(data: StateTable, child: int, parents: Parents, columns: Ints) -> Floats:
    """(2, columns, columns): above the diagonal, each pair's bits on `child`, and its rows."""
    from lagwise.stats.discrete import counting

    base = data.configuration((*parents, child))
    rows = spread_sample(np.flatnonzero(base != GAP), MOST_PAIR_ROWS)
    rows = rows[np.argsort(base[rows], kind="stable")]
    sizes = np.bincount(base[rows], minlength=data.n_configurations((*parents, child)))
    words = np.r_[0, np.cumsum(-(-sizes // _WORD))]
    places = np.arange(len(rows)) + np.repeat(words[:-1] * _WORD - np.cumsum(sizes) + sizes, sizes)
    padded = np.full((len(columns), words[-1] * _WORD), GAP, dtype=np.int8)
    padded[:, places] = data.cells[np.ix_(columns, rows)]
    planes = np.r_[0, np.cumsum(data.sizes[columns])]
    owner = np.repeat(np.arange(len(columns)), data.sizes[columns])
    state = (np.arange(planes[-1]) - planes[owner]).astype(np.int8)
    bits = np.packbits(padded[owner] == state[:, None], axis=1).view(np.uint64)
    out = np.zeros((2, len(columns), len(columns)))
    totals = np.zeros(data.sizes[child], dtype=np.int64)
    counting.pair_information(bits, planes, words, n_log_n(np.arange(len(rows) + 1)), totals, out)
    return out


def _penalty(rows: Array | int, parameters: Array | float) -> Floats:
    return np.asarray(np.log2(np.maximum(rows, 2)) / 2 * parameters)


def _best(moves: list[tuple[float, Parents]]) -> Parents | None:
    gain, parents = max(moves, key=lambda move: move[0], default=(0.0, ()))
    return parents if gain > 0 else None
