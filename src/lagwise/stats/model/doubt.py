"""Allowing for the selection of terms: what the terms that were left out might have changed.

An interval from the chosen terms alone takes every omitted term to be exactly 0. So an
equation also keeps its near misses, each with the probability that it belongs and the change that
it would bring. The estimates stay as they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from lagwise.arrays import Floats
from lagwise.stats.model.columns import ModelColumns
from lagwise.stats.model.equation import Equation, term_table
from lagwise.stats.regression import Regression, robust_variance
from lagwise.stats.terms import LINEAR, SATURATING, SQUARE, Term, lagged_terms

# The prior odds that an omitted term is real, if its series is in the equation and if it is not.
# benchmarks/effects.py measures the coverage that they give.
_ODDS_IF_READ, _ODDS_IF_NOT = 0.5, 0.25
# A real term that the search missed is small: this is its variance, in squared standard errors.
_MISSED_VARIANCE = 6.0
# A series that is this plainly predictive was left out on purpose, not by chance.
_DELIBERATE = 5.0
_NEAR_LAGS, _MOST_CANDIDATES, _MOST_STRAIGHT, _MOST_CURVED = 3, 150, 16, 4


def spare_terms(columns: ModelColumns, response: int, terms: Sequence[Term]) -> list[Term]:
    """Terms that a search might have chosen as well, the likeliest first."""
    read = [(c, lag) for t in terms for c, lag in t.variables if not columns.hidden[c]]
    read = list(dict.fromkeys([*read, (response, 1)]))
    near, others = range(1, _NEAR_LAGS + 1), np.flatnonzero(~columns.hidden)
    curved = [(c, lag) for c, lag in read if lag and columns.continuous[c]]
    candidates = [
        *(Term(c, lag + k) for c, lag in read for k in (0, -1, 1) if lag + k > 0),
        *lagged_terms(dict.fromkeys(c for c, _ in read), near),
        *(Term(c, lag, shape) for c, lag in curved for shape in (SQUARE, SATURATING)),
        *lagged_terms(others if len(others) * _NEAR_LAGS <= _MOST_CANDIDATES else [], near),
    ]
    chosen = set(terms)
    return [term for term in dict.fromkeys(candidates) if term not in chosen]


def with_doubt(
    equation: Equation, fit: Regression, spare: Sequence[Term], values: Floats
) -> Equation:
    """`equation`, from `fit`, with the likeliest of the `spare` terms of these `values`."""
    size, table = len(equation.terms), term_table(spare)
    rest, errors = fit.residualise(values), fit.residuals[:, 0]
    gram, cross = rest.T @ rest, rest.T @ errors
    least = 1e-8 * len(rest) * values.var(axis=0) + 1e-12
    variances = robust_variance(rest, fit.residuals, fit.freedom)[:, 0] / (np.diag(gram) + least)
    known = np.isin(table[:, 0], [equation.response, *equation.terms[:, [0, 3]].ravel()])
    plain = cross**2 > _DELIBERATE**2 * variances * (np.diag(gram) + least)
    open_ = known | ~np.isin(table[:, 0], table[plain, 0])
    log_odds = np.log(np.where(known, _ODDS_IF_READ, _ODDS_IF_NOT) / np.sqrt(1 + _MISSED_VARIANCE))
    # Terms enter one by one, each cleared of those before it, so that no doubt counts twice.
    mixes, kept, steps, evidence = np.eye(len(spare)), [], [], []
    for kind, most in (
        (table[:, 2] == LINEAR, _MOST_STRAIGHT),
        (table[:, 2] != LINEAR, _MOST_CURVED),
    ):
        for _ in range(most):
            if not (candidates := open_ & kind & (np.diag(gram) > least)).any():
                break
            power = np.maximum(np.diag(gram), least)
            z = cross / np.sqrt(variances * power + 1e-300)
            chance = special.expit(log_odds + z**2 / 2 * _MISSED_VARIANCE / (1 + _MISSED_VARIANCE))
            kept.append(k := int(np.where(candidates, chance, -1.0).argmax()))
            evidence.append((chance[k], z[k]))
            steps.append(mixes[:, k] * np.sqrt(variances[k] / power[k]))
            shares = gram[k] / power[k]
            mixes, cross = mixes - np.outer(mixes[:, k], shares), cross - cross[k] * shares
            gram = gram - np.outer(gram[k], shares)
    if not kept:
        return equation
    # A term that enters takes over from those that stood in for it.
    entering = np.array(steps).T[kept]
    moves = np.r_[-fit.slopes_of(values[:, kept])[:size] @ entering, entering]
    return replace(
        equation, spare=table[kept], spare_evidence=np.array(evidence), spare_moves=moves.ravel()
    )
