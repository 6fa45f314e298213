"""Unit roots, by the augmented Dickey-Fuller regression on series with gaps and trials."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.least_squares import invert
from lagwise.stats.windows import Timeline, spread_sample

# 1% critical values of the t statistic. A missed unit root invents links and a needless
# difference only costs power, so the unit root gets the benefit of the doubt.
_CRITICAL, _CRITICAL_WITH_TREND = -3.44, -3.98
# A short series rejects nothing; it must also look persistent to count as integrated.
_LEAST_ROOT = 0.8
_MOST_ROWS = 200_000


def dickey_fuller(series: Floats, timeline: Timeline, lags: int) -> tuple[float, float]:
    """The t statistic and the estimated root, with an intercept and `lags` lagged differences."""
    previous = timeline.shift(series, 1)
    change = series - previous
    if timeline.n_trials > 1:
        # Measuring from each trial's first reading removes its level without biasing the root.
        observed = np.flatnonzero(~np.isnan(series))
        trials, first = np.unique(timeline.trial[observed], return_index=True)
        origin = np.zeros(timeline.n_trials)
        origin[trials] = series[observed[first]]
        previous = previous - origin[timeline.trial]
    rows = spread_sample(timeline.rows(lags + 1), _MOST_ROWS)
    table = np.column_stack(
        [change[rows], previous[rows], timeline.window(change, rows, range(1, lags + 1))]
    )
    table = table[~np.isnan(table).any(axis=1)]
    freedom = len(table) - lags - 2
    if freedom < 5:
        return -np.inf, 0.0
    table -= table.mean(axis=0)
    gram = table.T @ table
    inverse, _ = invert(gram[1:, 1:])
    slopes = inverse @ gram[1:, 0]
    variance = max(gram[0, 0] - slopes @ gram[1:, 0], 0.0) / freedom * inverse[0, 0]
    if variance <= 0:
        return -np.inf, 0.0
    return float(slopes[0] / np.sqrt(variance)), float(1 + slopes[0])


def integration_order(series: Floats, timeline: Timeline, detrended: bool = False) -> int:
    """How many differences, up to two, make `series` stationary."""
    gappy = np.isnan(series).mean() > 0.05
    lags = min(2 if gappy else 4, timeline.typical_run // 25 + 1)
    critical = _CRITICAL_WITH_TREND if detrended else _CRITICAL
    for order in range(2):
        statistic, root = dickey_fuller(series, timeline, lags)
        if statistic < critical or root < _LEAST_ROOT:
            return order
        series, critical = series - timeline.shift(series, 1), _CRITICAL
    return 2
