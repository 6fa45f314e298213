"""Forecast errors of linear models: the part of each series that is new at each step."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.least_squares import moments, solve
from lagwise.stats.regression import Regression
from lagwise.stats.significance import chi2_cut
from lagwise.stats.windows import Timeline, in_chunks, spread_sample

_MOST_ROWS = 50_000
_MOST_COEFFICIENTS = 600
_MOST_OWN_LAGS, _MOST_SCANNED_ROWS, _ROWS_PER_TERM, _MOST_TERMS = 10, 20_000, 20, 60
# Lenient, since a term too many costs one row, and a common cause too few makes a false pair.
_CHANCE_OF_TERM = 0.001


def own_innovations(values: Floats, timeline: Timeline, order: int) -> Floats:
    """Errors of an autoregression of each centred column on its own past; NaN where unknown."""
    filled = timeline.fill_from_past(values)
    errors = np.full(values.shape, np.nan, dtype=np.float32, order="F")
    rows = timeline.rows(order)
    if len(rows) <= order + 1:
        return errors
    sample = spread_sample(rows, _MOST_ROWS) - np.arange(order + 1)[:, None]
    unknown = np.ones(len(values), dtype=bool)
    unknown[rows] = False
    for out, given, series in zip(errors.T, values.T, filled.T, strict=True):
        lagged = series[sample].astype(float)
        means = lagged.mean(axis=1)
        lagged -= means[:, None]
        weights = _error_weights(lagged @ lagged.T, 1)[:, 0]
        out[:] = np.convolve(series, weights)[: len(out)] - weights @ means
        out[unknown | np.isnan(given)] = np.nan
    return errors


def joint_innovations(values: Floats, timeline: Timeline, order: int) -> Floats:
    """Errors of a vector autoregression, with fewer lags or only their own if rows are few."""
    width = values.shape[1]
    joint_order = min(order, len(values) // (5 * width), _MOST_COEFFICIENTS // width)
    if joint_order < min(order, 2):
        return own_innovations(values, timeline, order)
    return _errors(values, timeline.fill_from_past(values), timeline, joint_order)


def _errors(values: Floats, filled: Floats, timeline: Timeline, order: int) -> Floats:
    def design(rows: np.ndarray) -> Floats:
        return timeline.window(filled, rows, range(order + 1)).reshape(len(rows), -1)

    size, rows = values.shape[1], timeline.rows(order)
    errors = np.full(values.shape, np.nan, dtype=np.float32)
    if len(rows) <= size * order + 1:
        return errors
    sample = spread_sample(rows, _MOST_ROWS)
    found = moments(design, size * (order + 1), sample, np.zeros(len(sample), dtype=int))
    weights = _error_weights(found.gram, size)
    for piece in in_chunks(rows, len(weights)):
        errors[rows[piece]] = (design(rows[piece]) - found.means) @ weights
    errors[np.isnan(values)] = np.nan
    return errors


def _error_weights(gram: Floats, size: int) -> Floats:
    """The combinations of all columns that are the errors of the first `size`, given the rest."""
    return np.vstack([np.eye(size), -solve(gram[size:, size:], gram[size:, :size])])


def sparse_innovations(values: Floats, timeline: Timeline, order: int, wanted: Ints) -> Floats:
    """Each centred column's errors, given its own past and what else was found to move it.

    Its own past alone would leave in it whatever another series passes on, and two series with a
    common cause would seem to move together. The errors are NaN where they are unknown.
    Columns that are not `wanted` are given their own past only.
    """
    errors = own_innovations(values, timeline, min(order, _MOST_OWN_LAGS))
    # A column's size stands for any link that turns back, such as a square.
    causes = np.nan_to_num(np.hstack([errors, np.abs(values)], dtype=np.float32))
    causes -= causes.mean(axis=0)
    causes /= causes.std(axis=0) + 1e-12
    rows = timeline.rows(order)
    some, found = spread_sample(rows, _MOST_SCANNED_ROWS), []
    for lag in range(1, order + 1):
        sizes = np.abs(causes[np.ix_(some, wanted)].T @ causes[some - lag])
        effect, cause = np.nonzero(sizes > np.sqrt(chi2_cut(_CHANCE_OF_TERM) * len(some)))
        found.append(np.c_[wanted[effect], -sizes[effect, cause], cause, np.full(len(cause), lag)])
    terms = np.concatenate(found)
    terms = terms[np.lexsort((terms[:, 1], terms[:, 0]))].astype(int)
    effects, starts = np.unique(terms[:, 0], return_index=True)
    errors[timeline.age < order] = np.nan
    for effect, own in zip(effects, np.split(terms, starts[1:]), strict=False):
        known = rows[~np.isnan(errors[rows, effect])]
        cause, lag = own[: min(len(known) // _ROWS_PER_TERM, _MOST_TERMS), 2:].T
        fit = Regression(causes[known - lag[:, None], cause[:, None]].T, errors[known, effect])
        errors[known, effect] = fit.residuals[:, 0]
    return errors
