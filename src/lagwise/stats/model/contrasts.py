"""Sums and differences of a link's slopes: its net effect over lags, and each category's effect."""

from __future__ import annotations

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.stats.model.atoms import Atoms
from lagwise.stats.model.columns import ModelColumns
from lagwise.stats.model.equation import Equation
from lagwise.stats.model.links import t_cut


def net_effect(columns: ModelColumns, equation: Equation, column: int, lags: Ints) -> Floats:
    """The sum of one column's slopes at `lags`, with its interval, in the user's units."""
    weights = np.full((1, len(lags)), 1 / columns.unit[column])
    return _contrasts(columns, equation, np.full(len(lags), column), lags, weights)[:, 0]


def category_effects(
    columns: ModelColumns, equation: Equation, series: int, lag: int
) -> tuple[Array, Floats]:
    """Each value of a discrete series, and (3, values) what it adds at `lag` to the average.

    The values are the codes of its categories, or 0 and 1 for the lower and higher of two.
    """
    own = np.flatnonzero(columns.owner == series)
    low, high = columns.two_values[own].T
    codes, states = columns.code[own], np.where(np.eye(len(own), dtype=bool), high, low)
    if codes[0] < 0:
        codes, states = np.arange(2), np.array([low, high])
    elif (reference := columns.reference[own[0]]) >= 0:
        codes, states = np.r_[codes, reference], np.vstack([states, low])
    order = np.argsort(codes)
    return codes[order], _contrasts(columns, equation, own, np.full(len(own), lag), states[order])


def _contrasts(
    columns: ModelColumns, equation: Equation, read: Ints, lags: Ints, weights: Floats
) -> Floats:
    """(3, rows of `weights`): weighted sums of the mean slopes in some variables."""
    wide = equation.wide
    atoms = Atoms.of(wide.terms, wide.response)
    atom, column, lag, gradient = atoms.gradients(columns.grid)
    of_atoms = weights @ ((read[:, None] == column) & (lags[:, None] == lag)) * gradient
    of_terms = np.array([np.bincount(atoms.term[atom], row, len(wide.terms)) for row in of_atoms])
    estimate, variance = (
        of_terms @ wide.coefficients,
        np.sum(of_terms @ wide.covariance * of_terms, 1),
    )
    margin = t_cut(wide) * np.sqrt(np.maximum(variance, 0.0))
    return np.asarray(
        np.array([estimate, estimate - margin, estimate + margin]) * columns.unit[wide.response]
    )
