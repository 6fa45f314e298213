"""Forecast errors of linear models, and weights for rows whose variance can be foreseen.

They use earlier rows only, so they cannot bias a test; they keep the calm rows' evidence from
drowning in the wild ones.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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

# Each row of weights, from the latest row back, fades over its memory and ends after five.
_AGES = np.arange(80)
_KERNELS = np.array([np.exp(-_AGES / memory) * (5 * memory > _AGES) for memory in (4, 16)])
_LEAST_GAIN = 12.0
# (constant, own past, all series' past): the mixtures that are tried.
_MIXTURES = np.array(
    [
        (constant, (1 - constant) * own, (1 - constant) * (1 - own))
        for constant in (0.5, 0.15, 0.02)
        for own in (0.0, 0.5, 0.9)
    ]
)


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


_KERNELS /= _KERNELS.sum(axis=1, keepdims=True)


def recent_power(errors: Floats) -> Floats:
    """(memories, rows): fading means of earlier squared errors, averaged over the columns."""
    squares = np.zeros(len(errors))
    for column in errors.T:
        squares += _unit_squares(column) / errors.shape[1]
    return _fading_means(squares)


def volatility_weights(errors: Floats, shared_power: Floats) -> Floats | None:
    """Inverse forecast variances of one series' `errors`, or None if the variance is steady."""
    rows, squares = np.flatnonzero(~np.isnan(errors)), _unit_squares(errors)
    rows = rows[:: max(len(rows) // _MOST_ROWS, 1)]
    if not len(rows) or not squares[rows].any():
        return None
    own_power, steady = _fading_means(squares, rows), np.ones(len(rows))
    sources = np.stack([np.ones_like(own_power), own_power, shared_power[:, rows]], axis=1)
    costs = _costs(squares[rows], np.vstack([steady, *(_MIXTURES @ sources)]))
    gains = (costs[:, :1] - costs[:, 1:]).min(axis=0)
    if gains.max() <= _LEAST_GAIN:
        return None
    memory, mixture = divmod(int(gains.argmax()), len(_MIXTURES))
    constant, own, shared = _MIXTURES[mixture]
    weights = 1 / (constant + own * _fading_means(squares)[memory] + shared * shared_power[memory])
    return np.asarray(weights / weights.mean())


def _fading_means(squares: Floats, rows: Ints | None = None) -> Floats:
    """(memories, rows) means of the earlier squares, which are 1 before the first."""
    padded = np.concatenate([np.ones(len(_AGES)), squares[:-1]])
    if rows is not None and len(rows) < len(squares) / 2:
        windows, pieces = sliding_window_view(padded, len(_AGES)), in_chunks(rows, len(_AGES), True)
        return np.vstack([windows[rows[piece]] @ _KERNELS.T[::-1].copy() for piece in pieces]).T
    means = np.array([np.convolve(padded, kernel, "valid") for kernel in _KERNELS])
    return means if rows is None else means[:, rows]


def _unit_squares(errors: Floats) -> Floats:
    """Squares with mean 1, and 1 where unknown."""
    squares, unknown = np.square(errors, dtype=float), np.flatnonzero(np.isnan(errors))
    squares[unknown] = 0.0
    squares /= squares.sum() / max(len(errors) - len(unknown), 1) or 1.0
    squares[unknown] = 1.0
    return np.asarray(squares)


def _costs(squares: Floats, variances: Floats) -> Floats:
    """Minus twice the Gaussian and the Laplace log-likelihood; outliers cannot improve both."""
    variances = variances.astype(np.float32)
    ratios = squares.astype(np.float32) / variances
    scales = np.array([ratios.mean(axis=1), np.sqrt(ratios).mean(axis=1) ** 2], dtype=float)
    return len(squares) * np.log(scales) + np.log(variances).sum(axis=1)
