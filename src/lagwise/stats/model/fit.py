"""Estimating one equation whose terms are already chosen, and joining equations into a model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.least_squares import group_sums, whitener
from lagwise.stats.model.doubt import with_doubt
from lagwise.stats.model.equation import Equation, split_covariance, term_table
from lagwise.stats.regression import Regression
from lagwise.stats.tails import chi2_cut
from lagwise.stats.terms import Term

# The usual bar for a first stage (Staiger and Stock, 1997). Below it, least squares errs less.
_WEAK_INSTRUMENTS = 10.0
# In a wider model only the correlations that stand out are kept, so that it stays sparse.
_MOST_FULLY_CORRELATED = 200
_CHANCE_OF_SPARE_PAIR = 0.05
_LEAST_RATIO = 0.5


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
    return with_doubt([equation], fit, *spare)[0] if spare else equation


def cautious_covariance(robust: Floats, classical: Floats) -> Floats:
    """The sandwich, on average no smaller than the classical one, and nowhere far below it.

    It collapses where a few rows carry a term. Raising single errors instead would undo the way
    in which those of neighbouring lags cancel, and inflate that of their sum.
    """
    to_unit = whitener(classical)
    ratios, directions = np.linalg.eigh(to_unit.T @ robust @ to_unit)
    ratios = ratios * max(len(ratios) / (ratios.sum() + 1e-300), 1.0)
    factor = classical @ to_unit @ directions * np.sqrt(np.maximum(ratios, _LEAST_RATIO))
    return np.asarray(factor @ factor.T)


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
