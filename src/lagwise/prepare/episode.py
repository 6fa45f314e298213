"""One short episode that hits several series at once, as the spring of 2020 did.

Its few rows outweigh all the others, as responses and as regressors, so they would settle which
links there are. Extremes that come again and again are the series' nature, and stay.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from lagwise.arrays import Floats, Ints
from lagwise.stats.regression import Regression
from lagwise.stats.windows import Timeline, spread_sample

# In robust standard deviations: the error of each of two series, and the row's distance.
_EXTREME, _FAR = 5.0, 10.0
# The rows that an episode may reach either side of its peak, and the share of a shock that lingers.
_REACH, _LINGERING = 5, 0.2
_ORDER, _FREEDOM, _ROUNDS = 2, 4, 10
_MOST_SERIES, _ROWS_PER_SERIES, _SAMPLE = 10, 20, 5000
_NORMAL_QUARTILE = 0.6745


def episode_rows(
    series: Callable[[int], Floats], suspects: Sequence[int], timeline: Timeline
) -> Ints:
    """The rows of the table's only joint extreme, if it is short and over. Else none."""
    none = np.empty(0, dtype=int)
    jumps = {k: _largest_jump(series(k), timeline) for k in suspects}
    hit = sorted((k for k in suspects if jumps[k] > _EXTREME), key=lambda k: -jumps[k])
    hit = hit[: min(_MOST_SERIES, len(timeline) // _ROWS_PER_SERIES)]
    if len(hit) < 2:
        return none
    values = np.column_stack([series(k) for k in hit])
    rows = timeline.rows(_ORDER)
    for missing in np.isnan(values).T:
        rows = rows[timeline.complete(missing, rows, range(_ORDER + 1))]
    if len(rows) < _ROWS_PER_SERIES * len(hit):
        return none
    sizes, distance = _student_errors(values, rows, timeline)
    joint = np.flatnonzero((distance > _FAR) & (np.sum(sizes > _EXTREME, axis=1) > 1))
    if not len(joint):
        return none
    peak = rows[joint[np.argmax(distance[joint])]]
    near = (np.abs(rows - peak) <= _REACH) & (timeline.trial[rows] == timeline.trial[peak])
    first, last = rows[near & (distance > _FAR / 2 + np.sqrt(len(hit)))][[0, -1]].tolist()
    alone = near[joint].all() and distance[near].max() > 2 * distance[~near].max()
    if not alone or last == len(timeline) - 1:
        return none
    # A flood or an incident is one shock, which the series then carry on as they would any other.
    left, height = (np.abs(values[row] - values[first - 1]) for row in (last + 1, first))
    struck = sizes[np.searchsorted(rows, first)] > _EXTREME
    lingers = first == last and np.all(left[struck] > _LINGERING * height[struck])
    return none if lingers else np.arange(first, last + 1)


def _largest_jump(values: Floats, timeline: Timeline) -> float:
    """In robust standard deviations; 0 for a series that mostly stands still, as rain does."""
    changes = np.abs(values - timeline.shift(values, 1))
    changes = changes[~np.isnan(changes)]
    usual = np.median(changes[:: len(changes) // _SAMPLE + 1]) if len(changes) else 0.0
    return float(changes.max() * _NORMAL_QUARTILE / usual) if usual > 1e-12 else 0.0


def _student_errors(values: Floats, rows: Ints, timeline: Timeline) -> tuple[Floats, Floats]:
    """The sizes of a Student-t autoregression's errors, and each row's Mahalanobis distance."""
    width = values.shape[1]
    past = timeline.window(values, rows, range(1, _ORDER + 1)).reshape(len(rows), -1)
    now, sample = values[rows], spread_sample(np.arange(len(rows)), _SAMPLE)
    weights = np.ones(len(sample))
    for at in [*[sample] * _ROUNDS, np.arange(len(rows))]:
        slopes = Regression(past[sample], now[sample], weights).coefficients
        errors = now[at] - past[at] @ slopes
        errors -= np.median(errors, axis=0)
        fitted = errors if at is sample else errors[sample]
        precision = np.linalg.pinv((fitted.T * weights) @ fitted, hermitian=True)
        squares = np.sum(errors @ precision * errors, axis=1)
        squares *= special.chdtri(width, 0.5) / max(np.median(squares), 1e-300)
        weights = (_FREEDOM + width) / (_FREEDOM + squares)
    usual = np.maximum(np.median(np.abs(errors), axis=0), 1e-300) / _NORMAL_QUARTILE
    return np.abs(errors) / usual, np.sqrt(squares)
