"""Weights for rows whose variance can be foreseen from the past.

They use earlier rows only, so they cannot bias a test; they keep the calm rows' evidence from
drowning in the wild ones.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.arrays import Floats, Ints
from lagwise.stats.windows import in_chunks

# Each row of weights, from the latest row back, fades over its memory and ends after five.
_AGES = np.arange(80)
_KERNELS = np.array([np.exp(-_AGES / memory) * (5 * memory > _AGES) for memory in (4, 16)])
_KERNELS /= _KERNELS.sum(axis=1, keepdims=True)
_LEAST_GAIN = 12.0
# (constant, own past, all series' past): the mixtures that are tried.
_MIXTURES = np.array(
    [
        (constant, (1 - constant) * own, (1 - constant) * (1 - own))
        for constant in (0.5, 0.15, 0.02)
        for own in (0.0, 0.5, 0.9)
    ]
)
_MOST_ROWS = 50_000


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
