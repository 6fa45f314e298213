"""Unit roots, by the augmented Dickey-Fuller regression on series with gaps and trials."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.least_squares import group_sums, whitener
from lagwise.stats.windows import Timeline, spread_sample

# The 1% critical value of the t statistic as a polynomial in 1 / rows (MacKinnon, 2010), with a
# level alone and with a trend. A missed unit root invents links and a needless difference only
# costs power, so the unit root gets the benefit of the doubt.
_SURFACE = (-3.43035, -6.5393, -16.786, -79.433)
_SURFACE_WITH_TREND = (-3.95877, -9.0531, -28.428, -134.155)
# A short series rejects nothing; it must also look persistent to count as integrated.
_LEAST_ROOT = 0.8
_MOST_ROWS = 50_000


def dickey_fuller(series: Floats, timeline: Timeline, lags: int) -> tuple[float, float]:
    """The t statistic and the estimated root, given `lags` lagged changes and trial levels."""
    previous = timeline.shift(series, 1)
    change = series - previous
    rows = spread_sample(timeline.rows(lags + 1), _MOST_ROWS)
    table = np.array([change[rows], previous[rows], *(change[rows - k - 1] for k in range(lags))])
    complete = ~np.isnan(table.sum(axis=0))
    table, trial = table.compress(complete, axis=1), timeline.trial[rows[complete]]
    sizes = np.bincount(trial, minlength=timeline.n_trials)
    freedom = len(trial) - lags - 1 - np.count_nonzero(sizes)
    if freedom < 5:
        return -np.inf, 0.0
    table -= (group_sums(table.T, trial, len(sizes)).T / np.maximum(sizes, 1)).take(trial, axis=1)
    gram = table @ table.T
    root = whitener(gram[1:, 1:])
    inverse = root @ root.T
    slopes = inverse @ gram[1:, 0]
    variance = max(gram[0, 0] - slopes @ gram[1:, 0], 0.0) / freedom * inverse[0, 0]
    if variance <= 0:
        return -np.inf, 0.0
    return float(slopes[0] / np.sqrt(variance)), float(1 + slopes[0])


def usual_lags(series: Floats, timeline: Timeline) -> int:
    """How many lagged changes to include: fewer where gaps or short runs make them costly."""
    missing = np.isnan(series).mean()
    return min(4 if missing < 0.05 else 2 if missing < 0.2 else 0, timeline.typical_run // 25 + 1)


def critical_value(rows: int, detrended: bool = False) -> float:
    """The value that the t statistic of a random walk of `rows` rows falls below 1% of the time."""
    surface = _SURFACE_WITH_TREND if detrended else _SURFACE
    return float(np.polynomial.polynomial.polyval(1 / max(rows, 1), surface))


def integration_order(series: Floats, timeline: Timeline, detrended: bool = False) -> int:
    """How many differences, up to two, make `series` stationary."""
    if len(series) > _MOST_ROWS:
        sample = spread_sample(np.arange(len(series)), _MOST_ROWS)
        series, timeline = series[sample], timeline.take(sample)
    rows = int(np.count_nonzero(~np.isnan(series))) - 1
    # A level per trial moves the statistic down by √(1.5 trials), and the root by 3 / length
    # (Levin and Lin, 1992).
    drift = np.sqrt(1.5) * (np.sqrt(timeline.n_trials) - 1)
    least_root = _LEAST_ROOT - (3 / timeline.typical_run if timeline.n_trials > 1 else 0)
    for order in range(2):
        statistic, root = dickey_fuller(series, timeline, usual_lags(series, timeline))
        if statistic < critical_value(rows, detrended and not order) - drift or root < least_root:
            return order
        series = series - timeline.shift(series, 1)
    return 2
