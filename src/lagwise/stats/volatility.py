"""Weights for rows whose variance can be foreseen from the past.

They use earlier rows only, so they cannot bias a test; they keep the calm rows' evidence from
drowning in the wild ones.
"""

import numpy as np

from lagwise.arrays import Floats

_MEMORIES = (4, 16)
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
    powers = []
    for memory in _MEMORIES:
        kernel = np.exp(-np.arange(5 * memory) / memory)
        fading = np.convolve(squares - 1, kernel / kernel.sum())[: len(squares) - 1]
        powers.append(np.maximum(1 + np.r_[0.0, fading], 0.0))
    return np.array(powers)


def volatility_weights(errors: Floats, shared_power: Floats) -> Floats | None:
    """Inverse forecast variances of one series' `errors`, or None if the variance is steady."""
    own_power = recent_power(errors[:, None])
    rows = np.flatnonzero(~np.isnan(errors))
    rows = rows[:: max(len(rows) // _MOST_ROWS, 1)]
    squares = _unit_squares(errors)[rows]
    if not len(rows) or not squares.any():
        return None
    steady = _costs(squares, np.ones((1, len(rows))))
    best, weights = _LEAST_GAIN, None
    for own, shared in zip(own_power, shared_power, strict=True):
        sources = np.array([np.ones(len(own)), own, shared])
        gains = (steady - _costs(squares, _MIXTURES @ sources[:, rows])).min(axis=0)
        if gains.max() > best:
            best, weights = gains.max(), 1 / (_MIXTURES[gains.argmax()] @ sources)
    return None if weights is None else weights / weights.mean()


def _unit_squares(errors: Floats) -> Floats:
    """Squares with mean 1, and 1 where unknown."""
    squares = errors.astype(float) ** 2
    known = ~np.isnan(squares)
    mean = squares[known].mean() if known.any() else 0.0
    return np.where(known, squares / (mean or 1.0), 1.0)


def _costs(squares: Floats, variances: Floats) -> Floats:
    """Minus twice the Gaussian and the Laplace log-likelihood; outliers cannot improve both."""
    ratios = squares / variances
    scales = np.array([ratios.mean(axis=1), np.sqrt(ratios).mean(axis=1) ** 2])
    return len(squares) * np.log(scales) + np.log(variances).sum(axis=1)
