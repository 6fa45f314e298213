"""Estimating an equation whose terms are chosen, with an allowance for that choice.

An interval from the chosen terms alone takes every omitted term to be exactly 0. So an
equation also keeps its near misses, each with the probability that it belongs and the change that
it would bring. The estimates stay as they are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.columns import ModelColumns, typical_values
from lagwise.model.equation import Equation, split_covariance, term_table
from lagwise.stats.least_squares import group_sums
from lagwise.stats.regression import Regression
from lagwise.stats.robust import cautious_covariance, product_variance
from lagwise.stats.significance import chi2_cut
from lagwise.stats.terms import LINEAR, SATURATING, SQUARE, Term, lagged_terms

# The prior odds that an omitted term is real, if its series is in the equation and if it is not.
# benchmarks/effects.py measures the coverage that they give.
_ODDS_IF_READ, _ODDS_IF_NOT = 0.5, 0.25
# A real term that the search missed is small: this is its variance, in squared standard errors.
_MISSED_VARIANCE = 6.0
# A series that is this plainly predictive was left out on purpose, not by chance.
_DELIBERATE = 5.0
NEAR_LAGS, _MOST_CANDIDATES, _MOST_STRAIGHT, _MOST_CURVED = 3, 150, 16, 4

# Where slopes differ this clearly between calm and volatile rows, weights would hide the latter.
_UNEVEN_SLOPES = math.log(0.01)
# The usual bar for a first stage (Staiger and Stock, 1997). Below it, least squares errs less.
_WEAK_INSTRUMENTS = 10.0
# In a wider model only the correlations that stand out are kept, so that it stays sparse.
_MOST_FULLY_CORRELATED = 200
_CHANCE_OF_SPARE_PAIR = 0.05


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


def with_near_misses(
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
    power, fourth = np.diag(gram)[:, None] + least, np.square(rest, out=rest).T @ squares
    # The errors' variance as each term meets it.
    variances = product_variance(fourth, power * squares.sum(axis=0), len(rest), fit.freedom)
    variances = variances / power + 1e-300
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


def estimate_equation(
    response: int,
    terms: Sequence[Term],
    design: Floats,
    target: Floats,
    *,
    covariate_numbers: Ints,
    trend_terms: int = 0,
    weights: Floats | None = None,
    groups: Ints | None = None,
    feedback: Bools | None = None,
    instruments: Floats | None = None,
    spare: tuple[Sequence[Term], Floats] | None = None,
) -> Equation:
    """Weighted least squares, with robust standard errors that do not fall far below the classical.

    Parameters
    ----------
    design
        (rows, columns): the terms' values, then the covariates'.
    groups
        Which intercept each row has.
    feedback, instruments
        The terms that the response itself moves within the step, and (rows, columns) that move
        them but not the response. With these the fit is two-stage least squares.
    spare
        If the terms were selected: others that might have been, and their values.
    """
    size = len(terms)
    groups = np.zeros(len(target), dtype=int) if groups is None else groups
    used, adjusted = design, target
    if feedback is not None and instruments is not None and feedback.any() and instruments.size:
        used = _first_stage(design, np.flatnonzero(feedback), instruments, weights, groups)
        slopes = Regression(used, target, weights, groups).coefficients[:, 0]
        # The coefficients stay as they are, and the residuals become those of the real terms.
        adjusted = target - (design - used) @ slopes
    fit = Regression(used, adjusted, weights, groups)
    if weights is not None and size and fit.weighting_log_p(used[:, :size])[0] < _UNEVEN_SLOPES:
        weights, fit = None, Regression(used, adjusted, None, groups)
    coefficients = fit.coefficients[:, 0]
    covariance = cautious_covariance(fit.covariance(), fit.covariance(robust=False))
    errors, correlation = split_covariance(covariance)
    means = design.mean(axis=0) if weights is None else weights @ design / weights.sum()
    left = target - design @ coefficients + means[size:] @ coefficients[size:]
    totals = np.bincount(groups, weights)
    sums = group_sums(left[:, None], groups, len(totals), weights)[:, 0]
    intercepts = np.where(totals > 0, sums / np.maximum(totals, 1e-300), sums.sum() / totals.sum())
    freedom = max(fit.freedom, 1)
    equation = Equation(
        response=response,
        terms=term_table(terms),
        coefficients=coefficients[:size],
        errors=errors[:size],
        correlation=correlation[:size, :size],
        means=means[:size],
        intercepts=intercepts,
        variance=float(np.sum((left - intercepts[groups]) ** 2) / freedom),
        freedom=freedom,
        covariates=np.c_[covariate_numbers, means[size:], coefficients[size:], errors[size:]],
        trend_terms=trend_terms,
    )
    return with_near_misses([equation], fit, *spare)[0] if spare else equation


def _first_stage(
    design: Floats, feedback: Ints, instruments: Floats, weights: Floats | None, groups: Ints
) -> Floats:
    """`design` with the `feedback` columns as the instruments foresee them, if they do it well."""
    others, moved = np.delete(design, feedback, axis=1), design[:, feedback]
    test = Regression(others, moved, weights, groups).test(instruments)
    strength = test.share / np.maximum(1 - test.share, 1e-12) * test.freedom / max(test.width, 1)
    if test.width < len(feedback) or strength.min() < _WEAK_INSTRUMENTS:
        return design
    left = Regression(np.c_[others, instruments], moved, weights, groups).residuals
    foreseen = design.copy()
    foreseen[:, feedback] -= left if weights is None else left / np.sqrt(weights)[:, None]
    return foreseen


def same_step_loops(terms: dict[int, Sequence[Term]], size: int) -> Ints:
    """A label for each column, equal for those that drive each other within one step."""
    edges = [(c, k) for k, own in terms.items() for t in own for c, lag in t.variables if not lag]
    cause, effect = np.array(edges, dtype=int).reshape(-1, 2).T
    graph = sparse.csr_array((np.ones(len(cause)), (cause, effect)), shape=(size, size))
    return np.asarray(connected_components(graph, connection="strong")[1])


def error_shapes(residuals: Floats) -> Floats:
    """(columns, points): typical values of (rows, columns) `residuals`, as z-scores.

    Each is the mean of several rows, so none gives a row away. A column with few gets a normal's.
    """
    known = np.count_nonzero(~np.isnan(residuals), axis=0)
    residuals = residuals - np.nansum(residuals, axis=0) / np.maximum(known, 1)
    shapes = typical_values(residuals.T)
    spreads = np.sqrt(np.nansum(residuals**2, axis=0) / np.maximum(known, 1))
    normal = typical_values(special.ndtri((np.arange(2000) + 0.5) / 2000)[None], shapes.shape[1])
    enough = (known >= 2 * shapes.shape[1]) & (spreads > 0)
    return np.where(enough[:, None], shapes / (spreads[:, None] + 1e-300), normal).astype(
        np.float32
    )


def error_correlations(residuals: Floats, pairs: Ints | None = None) -> tuple[Ints, Floats]:
    """The pairs of columns whose errors go together, and their correlations.

    `residuals` is (rows, columns), with NaN where they are unknown. By default every pair is kept.
    """
    known = (~np.isnan(residuals)).astype(residuals.dtype)
    errors = np.nan_to_num(residuals)
    if pairs is not None:
        first, second = np.unique(np.sort(pairs, axis=1), axis=0).T
        some, slots = np.unique(np.r_[first, second], return_inverse=True)
        errors, known, cells = errors[:, some], known[:, some], tuple(slots.reshape(2, -1))
    power = (errors**2).T @ known
    correlations = errors.T @ errors / np.sqrt(power * power.T + 1e-30)
    if pairs is None:
        size, kept = len(power), correlations != 0
        if size > _MOST_FULLY_CORRELATED:
            cut = chi2_cut(2 * _CHANCE_OF_SPARE_PAIR / size**2)
            kept = correlations**2 * (known.T @ known) > cut
        cells = first, second = np.nonzero(np.triu(kept, 1))
    return np.c_[first, second].astype(np.int32), correlations[cells].astype(float)
