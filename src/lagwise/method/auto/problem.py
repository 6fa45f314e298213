"""One response, the rows it is fitted on, and what each term costs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.library import Library
from lagwise.method.auto.terms import (
    CHANGE,
    LINEAR,
    PRODUCT_WEIGHT,
    REFINING_WEIGHT,
    SHAPES,
    Term,
    lag_weights,
)
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.stats.windows import in_chunks

_OWN_LEVEL_PRICE = 3.0


@dataclass(frozen=True, eq=False)
class Problem:
    """A weighted regression of one column of a library on terms.

    Attributes:
        longest: the longest lag of another series.
        depth: the longest lag of the effect itself. Too short a past of its own would let the
            series that it drives stand in for that past, and look like causes.
        weights: of every row of the library, or None if they are all alike.
        target: the response's values, if they are not simply the library's.
    """

    library: Library
    response: int
    longest: int
    depth: int
    rows: Ints
    weights: Floats | None
    patterns: tuple[Pattern, ...]
    by_trial: bool
    target: Floats | None = None

    @property
    def effect(self) -> int:
        return int(self.library.owner[self.response])

    @cached_property
    def groups(self) -> Ints:
        """Which intercept each of the rows has."""
        trial = self.library.timeline.trial[self.rows]
        return np.cumsum(np.diff(trial, prepend=trial[0]) != 0) * self.by_trial

    @property
    def n_groups(self) -> int:
        return int(self.groups[-1]) + 1

    @cached_property
    def offset(self) -> int:
        """Where the terms start among the columns: after the response and the patterns."""
        return 1 + sum(pattern.width for pattern in self.patterns)

    @cached_property
    def lag_weights(self) -> Floats:
        weights = lag_weights(self.longest)
        return np.r_[weights, np.full(self.depth - self.longest, weights[-1])]

    @cached_property
    def column_shares(self) -> Floats:
        """The share of its series' prior weight that each column has."""
        owner = self.library.owner
        return 1 / np.bincount(owner)[owner]

    @cached_property
    def n_partners(self) -> int:
        return max(int(self.library.smooth.sum()), 1)

    @property
    def rivals(self) -> int:
        """How many other series there are."""
        return int(self.library.owner[-1])

    def allows(self, term: Term) -> bool:
        owner = self.library.owner
        if term.shape == CHANGE:  # its second lag only anchors the first
            own = owner[term.column] == self.effect
            return term.lag < self.depth and term.lag <= self.longest and not own
        return all(
            1 <= lag <= (self.depth if owner[column] == self.effect else self.longest)
            for column, lag in term.variables
        )

    def causes(self, term: Term) -> set[int]:
        """The series that a term reads."""
        owner = self.library.owner
        return {
            int(owner[term.column]),
            int(owner[term.partner if term.is_product else term.column]),
        }

    def prior(self, term: Term) -> float:
        """The term's weight among those of one cause; 0 if it can be no evidence."""
        if term.is_product:
            lags = self.lag_weights[term.lag] * self.lag_weights[term.partner_lag]
            return float(PRODUCT_WEIGHT * lags / self.n_partners)
        if not SHAPES[term.shape].weight:
            return 0.0
        share = self.column_shares[term.column]
        return float(SHAPES[term.shape].weight * self.lag_weights[term.lag] * share)

    def price(self, term: Term) -> float:
        """The gain in twice the log-likelihood at which a term is worth having."""
        own = self.causes(term) == {self.effect}
        if SHAPES[term.shape].span:
            return _OWN_LEVEL_PRICE if own else np.inf
        if own and term.shape == LINEAR and not term.is_product:
            kept = term.lag == 1 and term.column == self.response
            return -np.inf if kept else 1 + 2 * np.log(term.lag)
        prior = self.prior(term)
        rivals = 1 if own or not prior else self.rivals
        return 2 + 2 * np.log(rivals / (prior or REFINING_WEIGHT * self.lag_weights[term.lag]))

    def pieces(self, terms: list[Term]) -> Iterator[tuple[slice, Floats]]:
        """(columns, rows) of the response, the patterns and `terms`, a slice of rows at a time."""
        library, timeline = self.library, self.library.timeline
        target = library.values[self.response] if self.target is None else self.target
        for piece in in_chunks(self.rows, self.offset + len(terms)):
            rows = self.rows[piece]
            start, stop = int(rows[0]), int(rows[-1]) + 1
            matrix = np.empty((self.offset + len(terms), stop - start))
            matrix[0] = target[start:stop]
            steps, trial = timeline.steps[start:stop], timeline.trial[start:stop]
            matrix[1 : self.offset] = pattern_matrix(self.patterns, steps, trial).T
            library.fill(matrix[self.offset :], terms, start, stop)
            yield piece, matrix if len(rows) == stop - start else matrix.take(rows - start, axis=1)
