"""One response, the rows it is fitted on, and the cross-products of any terms over them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.library import Library
from lagwise.method.auto.stepwise import Stepwise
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
from lagwise.stats.least_squares import group_sums
from lagwise.stats.windows import in_chunks

_MOST_TERMS = 40
_ROWS_PER_TERM = 6


@dataclass(frozen=True, eq=False)
class Problem:
    """A weighted regression of one column of a library on terms.

    Attributes:
        longest: the longest lag of another series.
        depth: the longest lag of the effect itself. Too short a past of its own would let the
            series that it drives stand in for that past, and look like causes.
        weights: of every row of the library, or None if they are all alike.
    """

    library: Library
    response: int
    longest: int
    depth: int
    rows: Ints
    weights: Floats | None
    patterns: tuple[Pattern, ...]
    by_trial: bool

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
        share = self.column_shares[term.column]
        return float(SHAPES[term.shape].weight * self.lag_weights[term.lag] * share)

    def price(self, term: Term) -> float:
        """The gain in twice the log-likelihood at which a term is worth having."""
        own = self.causes(term) == {self.effect}
        if own and term.shape == LINEAR and not term.is_product:
            kept = term.lag == 1 and term.column == self.response
            return -np.inf if kept else 1 + 2 * np.log(term.lag)
        prior = self.prior(term)
        rivals = 1 if own or not prior else int(self.library.owner[-1])
        return 2 + 2 * np.log(rivals / (prior or REFINING_WEIGHT * self.lag_weights[term.lag]))

    def pieces(self, terms: list[Term]) -> Iterator[tuple[slice, Floats]]:
        """(columns, rows) of the response, the patterns and `terms`, a slice of rows at a time."""
        library, timeline = self.library, self.library.timeline
        for piece in in_chunks(self.rows, self.offset + len(terms)):
            rows = self.rows[piece]
            start, stop = int(rows[0]), int(rows[-1]) + 1
            matrix = np.empty((self.offset + len(terms), stop - start))
            matrix[0] = library.values[self.response, start:stop]
            steps, trial = timeline.steps[start:stop], timeline.trial[start:stop]
            matrix[1 : self.offset] = pattern_matrix(self.patterns, steps, trial).T
            library.fill(matrix[self.offset :], terms, start, stop)
            yield piece, matrix if len(rows) == stop - start else matrix.take(rows - start, axis=1)


class Bench:
    """A working set of terms, with their cross-products and the best model among them."""

    def __init__(self, problem: Problem, terms: list[Term], start: list[Term]) -> None:
        self.problem, self.terms = problem, terms
        self.offset = problem.offset
        self._roots = None if problem.weights is None else np.sqrt(problem.weights[problem.rows])
        gram = self._accumulate()
        self.prices = np.r_[np.inf, np.full(self.offset - 1, -np.inf), [*map(problem.price, terms)]]
        rows = len(problem.rows) - problem.n_groups
        self.most = self.offset - 1 + int(np.clip(rows // _ROWS_PER_TERM, 2, _MOST_TERMS))
        self.model = Stepwise(gram, rows)
        place = {term: self.offset + k for k, term in enumerate(terms)}
        self.model.add_all([*range(1, self.offset), *(place[term] for term in start)])
        self.model.select(self.prices, self.most)

    def term(self, column: int) -> Term:
        return self.terms[column - self.offset]

    def chosen_columns(self) -> list[int]:
        return (np.flatnonzero(self.model.chosen[self.offset :]) + self.offset).tolist()

    def chosen_terms(self) -> list[Term]:
        return [self.term(column) for column in self.chosen_columns()]

    def combine(self, weights: Floats, weighted: bool = True) -> Iterator[tuple[slice, Floats]]:
        """Centred combinations of the columns, (combinations, rows), a slice of rows at a time."""
        used = np.flatnonzero(weights.any(axis=0))
        if self._whole is not None:
            weights, means = weights[:, used], self._means[:, used]
            pieces = iter([(slice(None), self._whole[used])])
        else:
            used = np.union1d(np.arange(self.offset), used)
            weights, means = weights[:, used], self._means[:, used]
            pieces = self.problem.pieces([self.term(column) for column in used[self.offset :]])
        levels = weights @ means.T
        for piece, matrix in pieces:
            combined = weights @ matrix
            combined -= levels[:, self.problem.groups[piece]] if len(means) > 1 else levels
            if weighted and self._roots is not None:
                combined *= self._roots[piece]
            yield piece, combined

    def residuals(self, weighted: bool = True) -> Floats:
        pieces = self.combine(self.model.remainder([0]), weighted)
        return np.concatenate([combined[0] for _, combined in pieces])

    def _accumulate(self) -> Floats:
        problem, size = self.problem, self.offset + len(self.terms)
        gram, sums = np.zeros((size, size)), np.zeros((problem.n_groups, size))
        weights = None if self._roots is None else self._roots**2
        for piece, matrix in problem.pieces(self.terms):
            scaled = matrix if self._roots is None else matrix * self._roots[piece]
            gram += scaled @ scaled.T
            part = None if weights is None else weights[piece]
            sums += group_sums(matrix.T, problem.groups[piece], problem.n_groups, part)
        self._whole = matrix if matrix.shape[1] == len(problem.rows) else None
        self._means = sums / np.bincount(problem.groups, weights)[:, None]
        return gram - sums.T @ self._means
