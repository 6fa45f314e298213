"""The working set of the search."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.auto.problem import Problem
from lagwise.stats.least_squares import group_sums
from lagwise.stats.selection import Stepwise
from lagwise.stats.terms import Term

_MOST_TERMS = 40
_ROWS_PER_TERM = 6


class Bench:
    """A working set of terms, with their cross-products and the best model among them."""

    def __init__(self, problem: Problem, terms: list[Term], start: list[Term]) -> None:
        self.problem, self.terms = problem, terms
        self.offset = problem.offset
        self._roots = None if problem.weights is None else np.sqrt(problem.weights[problem.rows])
        gram = self._accumulate()
        self._series, log_priors, prices = problem.appraise(terms)
        self.log_priors = np.concatenate([np.full(self.offset, -np.inf), log_priors])
        self.prices = np.concatenate([[np.inf], np.full(self.offset - 1, -np.inf), prices])
        rows = len(problem.rows) - problem.n_groups
        self.most = self.offset - 1 + int(np.clip(rows // _ROWS_PER_TERM, 2, _MOST_TERMS))
        self.model = Stepwise(gram, rows)
        place = {term: self.offset + k for k, term in enumerate(terms)}
        self.model.add_all([*range(1, self.offset), *(place[term] for term in start)])
        self.model.select(self.prices, self.most)

    def term(self, column: int) -> Term:
        return self.terms[column - self.offset]

    @cached_property
    def columns_of(self) -> dict[int, list[int]]:
        """The columns that read each series."""
        columns: dict[int, list[int]] = {}
        for column, series in enumerate(self._series.T.tolist(), start=self.offset):
            for cause in dict.fromkeys(series):
                columns.setdefault(cause, []).append(column)
        return columns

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
