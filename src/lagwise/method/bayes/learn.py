"""Learning the structure: which columns may be parents, in what sequence, and which stay."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.method.bayes.confirm import Confirmation
from lagwise.method.bayes.order import StepOrder
from lagwise.stats.discrete.search import ParentSearch, mdl
from lagwise.stats.discrete.table import GAP, Parents, StateTable, without
from lagwise.stats.resampling import block_resample
from lagwise.stats.windows import Timeline

# How often the search may resume after an edge fails its confirmation.
_RESUMPTIONS = 6
# Bits by which turning an edge must lower the score: odds of about 1,000 to 1.
_WORTH_TURNING = 10.0


@dataclass(frozen=True, eq=False)
class Learner:
    """Attributes:
    search: over the observed cells.
    copies: the data set with its gaps repaired, several times over.
    allowed: (cause, effect) mask of the edges that may exist between series.
    confirmation: None to trust the score alone.
    """

    search: ParentSearch
    copies: tuple[StateTable, ...]
    allowed: Bools
    order: StepOrder
    by_name: Ints
    same_step: bool
    confirmation: Confirmation | None

    @property
    def data(self) -> StateTable:
        return self.search.data

    def candidates(self, child: int) -> Ints:
        """Every column that may be a parent: shorter lags first, then its own, then by name."""
        series, lags = self.data.series, self.data.lags
        earlier = self.same_step & (self.order.places[series] < self.order.places[child])
        own = (series == child) & (lags > 0)
        columns = np.flatnonzero(own | (self.allowed[series, child] & ((lags > 0) | earlier)))
        return columns[np.lexsort((self.by_name[series[columns]], ~own[columns], lags[columns]))]

    def learn(self, child: int) -> tuple[Parents, Parents]:
        """The parents of `child` before the edges of assumed direction are added, and after.

        Those come last because a same-step neighbour that is really a child, or shares a hidden
        cause, makes its own past look like a cause.
        """
        candidates = self.candidates(child)
        if self.confirmation is None:
            parents = self._voted(child, candidates)
            return parents, parents
        series = self.data.series[candidates]
        assumed = (self.data.lags[candidates] == 0) & ~self.order.known[series, child]
        sure = self._confirmed(child, candidates[~assumed])
        if self.copies:
            # Repair follows single parents, so the copies hold nothing for a look-ahead to add.
            plain = replace(self, search=replace(self.search, look_ahead=0))
            sure = self._admit(child, sure, plain._voted(child, candidates[~assumed]))
        return sure, self.with_same_step(child, sure, candidates[assumed].tolist())

    def with_same_step(self, child: int, sure: Parents, neighbours: Iterable[int]) -> Parents:
        """`sure` with those of `neighbours` that pay, less the parents that they explain away."""
        pool = np.array([*sure, *neighbours], dtype=int)
        found = self.search.parents(child, pool, sure)
        found = sure if found == sure else self._confirmed(child, pool, found)
        if set(found) <= set(sure):
            return sure
        # The score may trade a real parent for a stronger neighbour, to keep the table small. And
        # a neighbour whose own causes are not sought may well be a child, so it explains nothing.
        trusted = self.allowed[:, list(without(found, *sure))].any(axis=0).all()
        lost = without(sure, *found)
        displaced = [k for k in lost if not trusted or self._doubt(child, found, k) <= 0]
        parents = (*found, *displaced)
        return parents if self._fits(child, parents) else sure

    def turn(self, sure: dict[int, Parents], parents: dict[int, Parents]) -> set[tuple[int, int]]:
        """Reverse assumed edges, in `parents`, where the lagged parents favour that.

        Returns the edges as they now point.
        """
        count, turned = len(self.allowed), set()
        edges = [(a, b) for b in parents for a in without(parents[b], *sure[b]) if a in parents]
        for a, b in sorted(edges, key=lambda edge: self.order.places[list(edge)].tolist()):
            if a not in parents[b] or not self.allowed[b, a] or self._detour(parents, a, b):
                continue
            now = {k: [j for j in without(parents[k], a, *sure[k]) if j < count] for k in (a, b)}
            new = {
                a: self.with_same_step(a, sure[a], [*now[a], b]),
                b: self.with_same_step(b, sure[b], now[b]),
            }
            involved = {a, b, *parents[a], *parents[b], *new[a], *new[b]}
            data = self.data.take(np.flatnonzero((self.data.cells[list(involved)] != GAP).all(0)))
            gain = sum(mdl(data, k, parents[k]) - mdl(data, k, new[k]) for k in (a, b))
            # Only a lagged parent that comes or goes can tell the two directions apart.
            telling = any(set(new[k]) - {a, b} != set(parents[k]) - {a, b} for k in (a, b))
            if b in new[a] and telling and gain > _WORTH_TURNING:
                parents.update(new)
                turned.add((b, a))
        return turned

    def frequencies(
        self, child: int, timeline: Timeline, runs: int, rng: np.random.Generator
    ) -> Counter[int]:
        """How often each column is a parent when the rows are resampled in blocks."""
        found: Counter[int] = Counter()
        # A row of the table holds its own past, so a block need bring no earlier ones.
        rows = timeline.take(self.data.rows)
        for _ in range(runs):
            sample = self.data.take(block_resample(rows, 0, rng))
            again = replace(self, search=replace(self.search, data=sample), copies=())
            found.update(again.learn(child)[1])
        return found

    def _voted(self, child: int, candidates: Ints) -> Parents:
        """The parents found in most of the repaired copies."""
        copies = self.copies or (self.data,)
        votes = Counter(
            parent
            for copy in copies
            for parent in replace(self.search, data=copy).parents(child, candidates)
        )
        commonest = votes.most_common(self.search.max_parents)
        return tuple(parent for parent, count in commonest if 2 * count > len(copies))

    def _confirmed(self, child: int, candidates: Ints, start: Parents = ()) -> Parents:
        """Search, strike out the most doubtful edge, and resume without it."""
        parents = start
        for _ in range(_RESUMPTIONS):
            parents = self.search.parents(child, candidates, parents)
            if (failed := self._most_doubtful(child, parents)) is None:
                return parents
            parents, candidates = without(parents, failed), candidates[candidates != failed]
        return self._pruned(child, parents)

    def _admit(self, child: int, parents: Parents, proposed: Parents) -> Parents:
        """`parents`, and those of `proposed` that the observed cells confirm."""
        wider = parents
        for column in without(proposed, *parents):
            if self._fits(child, (*wider, column)) and self._doubt(child, wider, column) <= 0:
                wider = (*wider, column)
        return parents if wider == parents else self._pruned(child, wider)

    def _pruned(self, child: int, parents: Parents) -> Parents:
        while (failed := self._most_doubtful(child, parents)) is not None:
            parents = without(parents, failed)
        return parents

    def _most_doubtful(self, child: int, parents: Parents) -> int | None:
        doubts = [self._doubt(child, without(parents, parent), parent) for parent in parents]
        return parents[int(np.argmax(doubts))] if max(doubts, default=0) > 0 else None

    def _doubt(self, child: int, others: Parents, parent: int) -> float:
        if self.confirmation is None:
            return 0.0
        if not self._fits(child, (*others, parent), spare=1):
            return np.inf
        return self.confirmation.doubt(self.data, child, others, parent)

    def _fits(self, child: int, parents: Parents, spare: int = 0) -> bool:
        """Whether there are few enough parents, and rows to fill their table."""
        small = self.data.n_configurations((*parents, child)) <= 4 * len(self.data)
        return small and len(parents) <= self.search.max_parents + spare

    def _detour(self, parents: dict[int, Parents], a: int, b: int) -> bool:
        """Whether `a` would still have to precede `b` without the edge between them."""
        count, seen, waiting = len(self.allowed), {b}, [b]
        while waiting:
            later = waiting.pop()
            earlier = {k for k in parents.get(later, ()) if k < count and (k, later) != (a, b)}
            earlier |= set(np.flatnonzero(self.order.known[:, later]).tolist())
            waiting += earlier - seen
            seen |= earlier
        return a in seen
