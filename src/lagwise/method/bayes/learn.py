"""Learning the structure: which columns may be parents, and which stay."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.method.bayes.confirm import Confirmation, UnbinnedSeries, g_test
from lagwise.stats.discrete.information import log_tail
from lagwise.stats.discrete.search import Parents, ParentSearch, StateTable, without
from lagwise.stats.windows import Timeline, block_resample

# How often the search may resume after an edge fails its confirmation.
_RESUMPTIONS = 6
# A symbol for a shape spans three readings at most.
_OVERLAP = 2


@dataclass(frozen=True, eq=False)
class Learner:
    """The search for each series' parents.

    Attributes
    ----------
    search
        Over the observed cells.
    copies
        The table with its gaps repaired, several times over.
    allowed
        (cause, effect) mask of the edges that may exist between series.
    given
        (earlier, later) mask of the same-step directions that the user knows.
    reach
        The longest lag of each series' parents.
    ranks
        What settles ties between series: an order of their values, which no name can change.
    overlapping
        Which series' successive symbols share readings.
    confirmation
        None to trust the score alone.
    """

    search: ParentSearch
    copies: tuple[StateTable, ...]
    allowed: Bools
    given: Bools
    reach: Ints
    ranks: Ints
    overlapping: Bools
    same_step: bool
    unbinned: UnbinnedSeries
    confirmation: Confirmation | None

    @property
    def data(self) -> StateTable:
        return self.search.data

    def candidates(self, child: int, earlier: Bools) -> Ints:
        """The columns that may be parents, if the series marked `earlier` may act within a step.

        Shorter lags come first, and then the child's own.
        """
        series, lags = self.data.series, self.data.lags
        own = (series == child) & (lags > 0)
        others = self.allowed[series, child] & ((lags > 0) | (self.same_step & earlier[series]))
        columns = np.flatnonzero((own | others) & (lags <= self.reach[child]))
        columns = np.setdiff1d(columns, self._echoes(child, columns[~own[columns]]))
        return columns[np.lexsort((self.ranks[series[columns]], ~own[columns], lags[columns]))]

    def sure_parents(self, child: int) -> Parents:
        """The parents whose direction is not in doubt: the past, and what the user put earlier.

        The others come later, because a same-step neighbour that is really a child, or shares a
        hidden cause, makes its own past look like a cause.
        """
        candidates = self.candidates(child, self.given[:, child])
        if self.confirmation is None:
            return self._voted(child, candidates)
        sure = self._confirmed(child, candidates)
        if self.copies:
            # Repair follows single parents, so the copies hold nothing for a look-ahead to add.
            plain = replace(self, search=replace(self.search, look_ahead=0))
            sure = self._admit(child, sure, plain._voted(child, candidates))
        return self._vouched_for(child, sure, candidates, self.confirmation.level)

    def parents(self, child: int, sure: Parents, earlier: Bools) -> Parents:
        """All the parents, if the series marked `earlier` precede `child` within a step."""
        unsure = self._unsure(child, earlier)
        if self.confirmation is None and unsure:
            return self._voted(child, self.candidates(child, earlier | self.given[:, child]))
        return self.with_same_step(child, sure, unsure)

    def neighbours(self, child: int, sure: Parents) -> Parents:
        """The series that say more of `child` within a step, and whose direction is open."""
        unsure = self._unsure(child, ~self.given[child])
        return without(self.with_same_step(child, sure, unsure), *sure)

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

    def frequencies(
        self, child: int, earlier: Bools, timeline: Timeline, runs: int, rng: np.random.Generator
    ) -> Counter[int]:
        """How often each column is a parent when the rows are resampled in blocks."""
        found: Counter[int] = Counter()
        # A row of the table holds its own past, so a block need bring no earlier ones.
        rows = timeline.take(self.data.rows)
        for _ in range(runs):
            sample = self.data.take(block_resample(rows, 0, rng))
            again = replace(self, search=replace(self.search, data=sample), copies=())
            found.update(again.parents(child, again.sure_parents(child), earlier))
        return found

    def _echoes(self, child: int, columns: Ints) -> Ints:
        """Lags that share a reading with a more telling one, and would blur the delay."""
        columns = columns[self.overlapping[self.data.series[columns]]]
        if not len(columns):
            return columns
        gains = np.maximum(self.search.gains(child, (), columns), 0)
        series, lags = self.data.series[columns], self.data.lags[columns]
        shares = (series[:, None] == series) & (np.abs(lags[:, None] - lags) <= _OVERLAP)
        return columns[(shares & (gains[:, None] < gains)).any(axis=1)]

    def _vouched_for(self, child: int, parents: Parents, candidates: Ints, level: float) -> Parents:
        """`parents`, and the best lag of each unbinned cause, if its table bears it out too."""
        data = self.data
        series, lags = data.series[candidates], data.lags[candidates]
        for cause in self.unbinned.causes(child, series, lags, data.rows, level):
            if cause in data.series[list(parents)]:
                continue
            columns = candidates[series == cause]
            best = int(columns[self.search.gains(child, parents, columns).argmax()])
            fits = self._fits(child, (*parents, best))
            if fits and log_tail(*g_test(data, child, parents, best)) < np.log(level):
                parents = (*parents, best)
        return parents

    def _unsure(self, child: int, earlier: Bools) -> list[int]:
        columns = self.candidates(child, earlier & ~self.given[:, child])
        return list(columns[self.data.lags[columns] == 0].tolist())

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
