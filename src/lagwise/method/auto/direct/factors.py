"""Hidden drivers as the dynamic factors of what the direct links leave unexplained."""

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.method.auto.direct.cluster import Cluster
from lagwise.stats.innovations import joint_innovations
from lagwise.stats.regression import Regression
from lagwise.stats.window_covariance import WindowCovariance

# A driver must account for as much of the errors as this many series have, beyond chance.
_LEAST_SERIES = 3.0
_MOST_FACTORS = 12
# It is said to act on a series if it accounts for a tenth of that one's errors.
_LEAST_LOADING = np.sqrt(0.1)


def common_factors(
    cluster: Cluster, covariance: WindowCovariance, lags: Bools
) -> tuple[Floats, Floats]:
    """The (driver, lag from 0, series) loadings, and the drivers' (rows, drivers) courses.

    One driver that acts at several lags makes several principal components. They forecast each
    other, so the drivers are the components of their forecast errors (Bai and Ng, 2007).
    """
    size, depth, timeline = cluster.size, covariance.depth, cluster.timeline
    errors, rows = _structural_errors(cluster, covariance, lags), cluster.rows(depth)
    power, axes = np.linalg.eigh(errors[rows].T @ errors[rows] / len(rows))
    chance = (1 + np.sqrt(size / len(rows))) ** 2
    count = min(np.count_nonzero(power > _LEAST_SERIES * chance), _MOST_FACTORS)
    if not count:
        return np.empty((0, 1, size)), errors[:, :0]
    components = errors @ (axes / np.sqrt(np.abs(power) + 1e-300))[:, size - count :]
    news = np.nan_to_num(joint_innovations(components, timeline, depth)).astype(float)
    power, axes = np.linalg.eigh(news[rows].T @ news[rows] / len(rows))
    courses = news @ (axes / np.sqrt(np.abs(power) + 1e-300))[:, power > power.max() / 2]
    past = timeline.window(courses, rows, range(depth + 1)).swapaxes(1, 2).reshape(len(rows), -1)
    loadings = Regression(past, errors[rows]).coefficients.reshape(-1, depth + 1, size)
    loadings *= np.abs(loadings) > _LEAST_LOADING
    real = loadings.any(axis=1).sum(axis=1) >= _LEAST_SERIES
    return loadings[real], courses[:, real]


def _structural_errors(cluster: Cluster, covariance: WindowCovariance, lags: Bools) -> Floats:
    """(rows, series) z-scores of what its own past and its direct causes leave of each series."""
    size, cells = cluster.size, covariance.cells
    weights = np.zeros(lags.shape)
    for effect in range(size):
        used = lags[:, :, effect].copy()
        used[:, effect] = True
        lag, cause = np.nonzero(used)
        precision = np.linalg.inv(cells[cause[:, None], lag[:, None], cause, lag])
        own = np.flatnonzero((cause == effect) & (lag == 0))[0]
        weights[lag, cause, effect] = precision[own] / np.sqrt(precision[own, own])
    shifted = (cluster.timeline.shift(cluster.values @ one, lag) for lag, one in enumerate(weights))
    return np.nan_to_num(sum(shifted, np.zeros(cluster.values.shape)))
