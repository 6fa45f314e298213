"""Hidden drivers as the dynamic factors of what the direct links leave unexplained."""

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.auto.direct.cluster import Cluster
from lagwise.stats.innovations import joint_innovations
from lagwise.stats.regression import Regression
from lagwise.stats.window_covariance import WindowCovariance

# A driver must account for as much of the errors as this many series have, beyond chance.
_LEAST_SERIES = 3.0
_MOST_FACTORS = 12
# It is said to act on a series if it accounts for a tenth of that one's errors.
_LEAST_LOADING = np.sqrt(0.1)


def count_factors(cluster: Cluster, covariance: WindowCovariance, lags: Bools) -> int:
    """How many common components the errors have, given the (lag, cause, effect) links."""
    rows, errors = cluster.rows(covariance.depth), _structural_errors(cluster, covariance, lags)
    return _components(errors, rows, _chance(cluster, rows)).shape[1]


def common_factors(
    cluster: Cluster, covariance: WindowCovariance, most: int
) -> tuple[Floats, Floats]:
    """The (driver, lag from 0, series) loadings, and the drivers' (rows, drivers) courses.

    One driver that acts at several lags makes several principal components. They forecast each
    other, so the drivers are the components of their forecast errors (Bai and Ng, 2007).
    """
    size, depth, timeline = cluster.size, covariance.depth, cluster.timeline
    rows, none = cluster.rows(depth), (np.empty((0, 1, size)), np.empty((len(timeline), 0)))
    # No link is allowed for, since false ones would hide a part of a driver's course.
    errors = _structural_errors(cluster, covariance, np.zeros((depth + 1, size, size), dtype=bool))
    if not (components := _components(errors, rows, _chance(cluster, rows))).size:
        return none
    news = joint_innovations(components, timeline, depth)
    courses = _components(np.nan_to_num(news).astype(float), rows, 0.5)[:, :most]
    if not courses.size:
        return none
    past = timeline.window(courses, rows, range(depth + 1)).swapaxes(1, 2).reshape(len(rows), -1)
    loadings = Regression(past, errors[rows]).coefficients.reshape(-1, depth + 1, size)
    loadings *= np.abs(loadings) > _LEAST_LOADING
    real = loadings.any(axis=1).sum(axis=1) >= _LEAST_SERIES
    return loadings[real], courses[:, real]


def _chance(cluster: Cluster, rows: Ints) -> float:
    return float(_LEAST_SERIES * (1 + np.sqrt(cluster.size / len(rows))) ** 2)


def _components(errors: Floats, rows: Ints, least: float) -> Floats:
    """The z-scored principal components whose variance is above `least`, largest first."""
    power, axes = np.linalg.eigh(errors[rows].T @ errors[rows] / len(rows))
    kept = np.flatnonzero(power > least)[::-1][:_MOST_FACTORS]
    return np.asarray(errors @ (axes[:, kept] / np.sqrt(power[kept])))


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
