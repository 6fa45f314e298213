"""Weighted sums of coefficients, with their errors: slopes, curves and contrasts are all such."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.model.atoms import Atoms
from lagwise.model.columns import ModelColumns, typical_values
from lagwise.model.equation import Equation, term_table

COVERAGE = 0.95
CURVE_POINTS = 25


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


def response_curves(
    columns: ModelColumns, equations: Sequence[Equation], lag: Floats, wanted: Bools
) -> dict[str, Array]:
    """Cause, effect, value, response, low and high, in the user's units.

    For each `wanted` (cause, effect) pair of numeric series: what the cause adds to the effect at
    their `lag`, compared with its average, across the cause's typical values.
    """
    numeric = ~columns.hidden & (columns.code < 0)
    estimates = Estimates([one for one in equations if numeric[one.response]])
    atoms = estimates.atoms
    pair = columns.owner[atoms.column], columns.owner[atoms.response]
    drawn = (numeric & columns.continuous)[atoms.column] & ~atoms.products
    atoms = atoms.take(drawn & wanted[pair] & (atoms.lag == lag[pair]))
    keys = atoms.response * len(columns) + atoms.column
    links = np.unique(keys[estimates.chosen[atoms.term]])
    atoms, keys = atoms.take(fitted := np.isin(keys, links)), keys[fitted]
    points = min(CURVE_POINTS, columns.grid.shape[1])
    grid = typical_values(columns.grid, points)
    basis = atoms.bend(grid[atoms.column]) * (atoms.tap * columns.unit[atoms.response])[:, None]
    basis -= basis.mean(axis=1, keepdims=True)
    row = np.searchsorted(links, keys)[:, None] * points + np.arange(points)
    bands = estimates.intervals(
        row.ravel(), np.repeat(atoms.term, points), basis.ravel(), len(links) * points
    )
    response, column = np.divmod(links, len(columns))
    return {
        "cause": np.repeat(columns.owner[column], points),
        "effect": np.repeat(columns.owner[response], points),
        "value": (columns.origin[:, None] + columns.unit[:, None] * grid)[column].ravel(),
        **dict(zip(("response", "low", "high"), bands, strict=True)),
    }


def slope_sums(
    columns: ModelColumns, equations: Sequence[Equation], variables: Ints, weights: Floats
) -> Floats:
    """(3, sums): weighted sums of slopes, with their intervals, in the effect's units.

    `variables` is (4, slopes): the sum that each slope is part of, its response, column and lag.
    """
    row, *variable = variables
    estimates = Estimates([one for one in equations if one.response in variable[0]])
    atom, column, lag, gradient = estimates.atoms.gradients(columns.grid)
    shape = (len(columns), len(columns), max(lag.max(initial=0), variable[2].max(initial=0)) + 1)
    read = np.ravel_multi_index((estimates.atoms.response[atom], column, lag), shape)
    slope, piece = matches(np.ravel_multi_index(tuple(variable), shape), read)
    weights = (weights * columns.unit[variable[0]])[slope] * gradient[piece]
    return estimates.intervals(
        row[slope], estimates.atoms.term[atom[piece]], weights, row.max(initial=-1) + 1
    )


def category_states(columns: ModelColumns, series: int) -> tuple[Ints, Ints, Floats]:
    """Each value of a discrete series, its columns, and their (values, columns) z-scores.

    The values are the codes of its categories, or 0 and 1 for the lower and higher of two.
    """
    own = np.flatnonzero(columns.owner == series)
    low, high = columns.two_values[own].T
    codes, states = columns.code[own], np.where(np.eye(len(own), dtype=bool), high, low)
    if codes[0] < 0:
        codes, states = np.arange(2), np.array([low, high])
    elif (reference := columns.reference[own[0]]) >= 0:
        codes, states = np.r_[codes, reference], np.vstack([states, low])
    return np.sort(codes), own, states[np.argsort(codes)]
