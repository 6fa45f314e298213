"""Weighted sums of coefficients, with their errors: slopes, curves and contrasts are all such."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from lagwise.arrays import Floats, Ints
from lagwise.stats.model.atoms import Atoms
from lagwise.stats.model.equation import Equation, term_table

COVERAGE = 0.95


class Sums(NamedTuple):
    """Estimates, their variances, and their z statistics if every near miss had entered."""

    value: Floats
    variance: Floats
    z_if_all: Floats


class Estimates:
    """The terms of several equations, each followed by its near misses at coefficient 0.

    Attributes
    ----------
    equation, chosen
        Of each term: the position of its equation, and whether it is more than a near miss.
    responses, freedom
        Of each equation.
    """

    def __init__(self, equations: Sequence[Equation]) -> None:
        self._equations = equations
        sizes = np.array([(len(e.terms), len(e.spare)) for e in equations], int).reshape(-1, 2)
        self.responses = np.array([one.response for one in equations], dtype=int)
        self.freedom = np.array([one.freedom for one in equations], dtype=float)
        self.equation = np.repeat(np.arange(len(equations)), sizes.sum(axis=1))
        self._starts = np.cumsum(sizes.sum(axis=1)) - sizes.sum(axis=1)
        self._place = np.arange(len(self.equation)) - self._starts[self.equation]
        self.chosen = self._place < sizes[self.equation, 0]
        tables = (table for one in equations for table in (one.terms, one.spare))
        self.terms = np.concatenate([term_table([]), *tables])
        self.coefficients, self._errors = np.zeros((2, len(self.terms)))
        self._moves = np.zeros((len(self.terms), sizes[:, 1].max(initial=0)))
        self._evidence = np.zeros((len(equations), self._moves.shape[1], 2))
        for k, (one, start, (size, spare)) in enumerate(
            zip(equations, self._starts.tolist(), sizes.tolist(), strict=True)
        ):
            self.coefficients[start : start + size] = one.coefficients
            self._errors[start : start + size] = one.errors
            self._moves[start : start + size + spare, :spare] = one.moves
            self._evidence[k, :spare] = one.spare_evidence

    @cached_property
    def atoms(self) -> Atoms:
        return Atoms.of(self.terms, self.responses[self.equation])

    @cached_property
    def t_cuts(self) -> Floats:
        """For each equation, how many standard errors its intervals reach to either side."""
        return np.asarray(special.stdtrit(self.freedom, (1 + COVERAGE) / 2))

    def sums(self, row: Ints, term: Ints, weight: Floats, rows: int) -> Sums:
        """Σ weight × coefficient of term, for each of `rows` sums, each within one equation.

        Each near miss adds the square of the change that it is expected to bring, as a bias would.
        """
        value = np.bincount(row, weight * self.coefficients[term], rows) + 0.0
        real = np.flatnonzero(self.chosen[term])
        spreads = weight[real] * self._errors[term[real]]
        one, other = matches(row[real], row[real])
        products = spreads[one] * spreads[other]
        products *= self._correlations(term[real[one]], term[real[other]])
        variance = np.maximum(np.bincount(row[real[one]], products, rows), 0.0)
        moves = sparse.coo_array((weight, (row, term)), (rows, len(self.terms))) @ self._moves
        moves, equation = moves.reshape(rows, self._moves.shape[1]), np.zeros(rows, dtype=int)
        equation[row] = self.equation[term]
        chance, z = np.moveaxis(self._evidence[equation], -1, 0)
        error_if_all = np.sqrt(variance + np.sum(moves**2, axis=1) + 1e-300)
        return Sums(
            value,
            variance + np.sum((moves * chance * z) ** 2, axis=1),
            (value + np.sum(moves * z, axis=1)) / error_if_all,
        )

    def intervals(self, row: Ints, term: Ints, weight: Floats, rows: int) -> Floats:
        """(3, rows): the `sums`, and the ends of their intervals."""
        found, cuts = self.sums(row, term, weight, rows), np.zeros(rows)
        cuts[row] = self.t_cuts[self.equation[term]]
        return found.value + np.outer([0, -1, 1], cuts * np.sqrt(found.variance))

    def _correlations(self, first: Ints, second: Ints) -> Floats:
        """Of pairs of terms that share an equation."""
        found, apart = np.ones(len(first)), np.flatnonzero(first != second)
        apart = apart[np.argsort(first[apart], kind="stable")]
        owners, starts = np.unique(self.equation[first[apart]], return_index=True)
        for k, some in zip(owners, np.split(apart, starts[1:]), strict=False):
            cells = self._place[first[some]], self._place[second[some]]
            found[some] = self._equations[k].correlation[cells]
        return found


def bonferroni_cut(count: Ints | int) -> Floats:
    """How many standard errors the largest of so many estimates must lie from 0."""
    return np.asarray(-special.ndtri((1 - COVERAGE) / 2 / count))


def matches(keys: Ints, among: Ints) -> tuple[Ints, Ints]:
    """The positions of every pair of a key and an equal one `among` others."""
    order = np.argsort(among, kind="stable")
    starts = np.searchsorted(among[order], keys)
    sizes = np.searchsorted(among[order], keys, side="right") - starts
    one = np.repeat(np.arange(len(keys)), sizes)
    return one, order[starts[one] + np.arange(len(one)) - (np.cumsum(sizes) - sizes)[one]]
