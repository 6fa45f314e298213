"""Which of two correlated series is the cause, by how they differ from a normal law.

If y = r x + e, then a third cumulant of x keeps the share r when one x in it is replaced by y,
and r² when two are. Each statistic is a z-score, positive for first → second.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.stats.tails import chi2_cut

# Hyvärinen's (1998) approximation of negentropy: two weights, and E log cosh of a normal variable.
_EVEN, _ODD, _NORMAL_LOG_COSH = 79.047, 7.4129, 0.37457
_CUMULANT_LAGS = 5


def likelihood_ratio(first: Floats, second: Floats) -> float:
    """The pairwise likelihood ratio of Hyvärinen and Smith (2013).

    In the true direction, the cause and what it leaves of the effect are furthest from normal.
    """
    x, y = _standard(first), _standard(second)
    r = x @ y / len(x)
    parts = np.array([x, _standard(y - r * x), y, _standard(x - r * y)])
    bell = np.exp(-(parts**2) / 2)
    even = np.abs(parts) + np.log1p(np.exp(-2 * np.abs(parts))) - np.log(2) - _NORMAL_LOG_COSH
    odd = parts * bell
    # Standardising fixes two moments, which takes these terms off each row's influence.
    even -= _mean(np.tanh(parts) * parts) * (parts**2 - 1) / 2
    odd -= _mean((1 - parts**2) * bell) * parts
    negentropy = _EVEN * _mean(even) * even + _ODD * _mean(odd) * odd
    # It is a square of means, so its error is twice that of the mean of these rows.
    return _z_score(_batches([1, 1, -1, -1] @ negentropy).mean(axis=1)) / 2


def skewness_difference(first: Floats, second: Floats) -> float:
    """E[x²y] - E[xy²], signed by the correlation (Hyvärinen and Smith, 2013).

    It takes the cause to lean upwards.
    """
    x, y = _standard(first), _standard(second)
    r = x @ y / len(x)
    scores = x * y * (x - y) - (2 * r - 1) * (x - y)
    return float(np.sign(r)) * _z_score(_batches(scores).mean(axis=1))


def window_ends(rows: Ints) -> Ints:
    """The positions in `rows` that enough others precede without a break for `lagged_cumulants`."""
    return _CUMULANT_LAGS + np.flatnonzero(
        rows[_CUMULANT_LAGS:] - rows[:-_CUMULANT_LAGS] == _CUMULANT_LAGS
    )


def lagged_cumulants(first: Floats, second: Floats, ends: Ints) -> Floats:
    """(own or mixed, series, batch, lags i ≤ j): E[x(t) x(t-i) x(t-j)] of two white series.

    They are first made uncorrelated, in the way that favours neither. A mixed cumulant is the sum
    over each factor replaced by the other series, signed by the correlation. All are scaled to
    equal variance under a normal law. The plain skewness is left out.
    """
    x, y, width = _standard(first), _standard(second), _CUMULANT_LAGS + 1
    total, gap = _standard(x + y), _standard(x - y)
    apart = np.array([total + gap, total - gap], dtype=np.float32) / np.float32(np.sqrt(2))
    at = _batches(ends)[:, None] - np.arange(width)[:, None]
    windows = np.hstack([series.take(at) for series in apart])
    products = windows[:, ::width, None] * windows[:, None] @ windows.swapaxes(1, 2)[:, None]
    # (batch, the series now, one series and its lag, another and its lag)
    moments = products.reshape(len(at), 2, 2, width, 2, width) / at.shape[2]
    means = windows.mean(axis=2).reshape(len(at), 2, width)
    i, j = (lags[1:] for lags in np.triu_indices(width))
    repeated, single = (i == 0) | (i == j), np.where(i == 0, j, 0)
    own, mixed = np.zeros((2, 2, len(at), len(i)))
    for u, v in (0, 1), (1, 0):
        # A square has mean 1, so a batch's mean of the third factor is taken off their product.
        own[u] = moments[:, u, u, i, u, j] - repeated * means[:, u, single]
        mixed[u] = moments[:, v, u, i, u, j] + moments[:, u, v, i, u, j] + moments[:, u, u, i, v, j]
        mixed[u] -= repeated * means[:, v, single]
    return np.asarray(np.array([own, np.sign(x @ y) * mixed]) / np.sqrt(1 + repeated))


@dataclass(frozen=True, eq=False)
class CumulantPattern:
    """The lagged third cumulants that a table's series have in common.

    Bursts that rise and fall at different rates leave such a pattern, and an effect takes over
    that of its cause. A short series shows its own poorly, so it is shrunk towards the common one
    (James and Stein, 1961).
    """

    common: Floats
    shrinkage: float

    @classmethod
    def of(cls, cumulants: Floats, level: float) -> CumulantPattern | None:
        """From the `lagged_cumulants` of some pairs. None unless it is significant."""
        own = cumulants[:, 0]
        batches, count = own.shape[2:]
        pooled = own.mean(axis=(0, 1))
        common = pooled.mean(axis=0)
        if batches * common @ common <= chi2_cut(level, count) * pooled.var(axis=0, ddof=1).mean():
            return None
        noise = own.var(axis=2, ddof=1).mean() / batches
        spread = own.mean(axis=2).var(axis=(0, 1), ddof=1).mean()
        return cls(common, float(min(noise / spread, 1)))

    def direction(self, cumulants: Floats) -> float:
        """How much more of the first series' pattern the second has than the other way round."""
        own, mixed = cumulants
        patterns = self.shrinkage * self.common + (1 - self.shrinkage) * own.mean(axis=1)
        return _z_score(mixed[0] @ patterns[0] - mixed[1] @ patterns[1])


def _standard(series: Floats) -> Floats:
    return np.asarray((series - series.mean()) / (series.std() + 1e-300))


def _mean(rows: Floats) -> Floats:
    return np.asarray(rows.mean(axis=1, keepdims=True))


def _batches(series: Array) -> Array:
    """(batch, row). The spread of the batches' means allows for memory."""
    length = max(int(np.sqrt(len(series)) / 2), 1)
    return series[: len(series) // length * length].reshape(-1, length)


def _z_score(means: Floats) -> float:
    return float(means.mean() / (means.std() + 1e-300) * np.sqrt(len(means) - 1))
