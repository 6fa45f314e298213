"""Allowing for the selection of terms: what the terms that were left out might have changed.

An interval from the chosen terms alone takes every omitted term to be exactly 0. So an
equation also keeps its near misses, each with the probability that it belongs and the change that
it would bring. The estimates stay as they are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.model.columns import ModelColumns
from lagwise.stats.model.equation import Equation, term_table
from lagwise.stats.regression import Regression
from lagwise.stats.terms import LINEAR, SATURATING, SQUARE, Term, lagged_terms

# The prior odds that an omitted term is real, if its series is in the equation and if it is not.
# benchmarks/effects.py measures the coverage that they give.
_ODDS_IF_READ, _ODDS_IF_NOT = 0.5, 0.25
# A real term that the search missed is small: this is its variance, in squared standard errors.
_MISSED_VARIANCE = 6.0
# A series that is this plainly predictive was left out on purpose, not by chance.
_DELIBERATE = 5.0
NEAR_LAGS, _MOST_CANDIDATES, _MOST_STRAIGHT, _MOST_CURVED = 3, 150, 16, 4


def spare_terms(columns: ModelColumns, response: int, terms: Sequence[Term]) -> list[Term]:
    """Terms that a search might have chosen as well, the likeliest first."""
    read = [(c, lag) for t in terms for c, lag in t.variables if not columns.hidden[c]]
    read = list(dict.fromkeys([*read, (response, 1)]))
    near, others = range(1, NEAR_LAGS + 1), np.flatnonzero(~columns.hidden)
    curved = [(c, lag) for c, lag in read if lag and columns.continuous[c]]
    candidates = [
        *(Term(c, lag + k) for c, lag in read for k in (0, -1, 1) if lag + k > 0),
        *lagged_terms(dict.fromkeys(c for c, _ in read), near),
        *(Term(c, lag, shape) for c, lag in curved for shape in (SQUARE, SATURATING)),
        *lagged_terms(others if len(others) * NEAR_LAGS <= _MOST_CANDIDATES else [], near),
    ]
    chosen = set(terms)
    return [term for term in dict.fromkeys(candidates) if term not in chosen]


def with_doubt(
    equations: Sequence[Equation],
    fit: Regression,
    spare: Sequence[Term],
    values: Floats,
    odds_if_read: float = _ODDS_IF_READ,
) -> list[Equation]:
    """The `equations` of the responses of `fit`, each with the likeliest of the `spare` terms.

    `values` is (rows, spare).
    """
    if not spare:
        return list(equations)
    table, rest = term_table(spare), fit.residualise(values)
    gram, crosses = rest.T @ rest, rest.T @ fit.residuals
    # The terms read z-scores, so less than this is rounding error.
    least, squares = 1e-8 * len(rest), fit.residuals**2
    power = np.diag(gram)[:, None] + least
    # The errors' variance as each term meets it: the larger of the classical one and White's.
    variances = np.maximum(np.square(rest, out=rest).T @ squares / power, squares.mean(axis=0))
    variances = variances * len(rest) / max(fit.freedom, 1) + 1e-300
    plain = crosses**2 > _DELIBERATE**2 * variances * power
    entered = []
    for k, equation in enumerate(equations):
        known = np.isin(table[:, 0], np.append(equation.terms[:, [0, 3]], equation.response))
        others = np.where(np.isin(table[:, 0], table[plain[:, k], 0]), 0.0, _ODDS_IF_NOT)
        odds, straight = np.where(known, odds_if_read, others), table[:, 2] == LINEAR
        entered.append(_enter(gram, crosses[:, k], variances[:, k], odds, straight, least))
    # A term that enters takes over from those that stood in for it.
    used = np.unique(np.concatenate([kept for kept, _, _ in entered]))
    slopes, found = np.zeros((len(fit.coefficients), len(spare))), []
    slopes[:, used] = fit.slopes_of(values[:, used])
    for equation, (kept, evidence, entering) in zip(equations, entered, strict=True):
        moves = np.vstack([-slopes[: len(equation.terms), kept] @ entering, entering]).ravel()
        found.append(
            replace(equation, spare=table[kept], spare_evidence=evidence, spare_moves=moves)
        )
    return found


def _enter(
    gram: Floats, cross: Floats, variances: Floats, odds: Floats, straight: Bools, least: float
) -> tuple[Ints, Floats, Floats]:
    """The near misses, the chance and z of each, and how each moves the others' coefficients.

    They enter one by one, each cleared of those before it, so that no doubt counts twice.
    """
    factor = np.zeros((_MOST_STRAIGHT + _MOST_CURVED, len(gram)))
    power, cross = np.diag(gram).copy(), cross.copy()
    log_odds = np.log(odds / np.sqrt(1 + _MISSED_VARIANCE) + 1e-300)
    sharpness = _MISSED_VARIANCE / (1 + _MISSED_VARIANCE) / 2 / variances
    kept: list[int] = []
    evidence = []
    for kind, most in (
        (straight & (odds > 0), _MOST_STRAIGHT),
        (~straight & (odds > 0), _MOST_CURVED),
    ):
        for _ in range(most):
            posterior = log_odds + sharpness * cross**2 / np.maximum(power, least)
            posterior[~kind | (power <= least)] = -np.inf
            if posterior[k := int(posterior.argmax())] == -np.inf:
                break
            root = math.sqrt(power[k])
            factor[len(kept)] = row = (gram[k] - factor[:, k] @ factor) / root
            evidence.append((posterior[k], cross[k] / root))
            kept.append(k)
            cross -= cross[k] / root * row
            power -= row**2
    (posterior, along), spreads = np.reshape(evidence, (-1, 2)).T, np.sqrt(variances[kept])
    entering = np.linalg.inv(np.triu(factor[: len(kept), kept])) * spreads
    return np.array(kept, dtype=int), np.c_[special.expit(posterior), along / spreads], entering
