"""The score: several views of each pair, since no single one ranks best on all data.

The views never touch a verdict or a p-value. Each is put on a logarithmic scale of evidence, so
a view that sees nothing adds little, and none can overrule strong evidence from the search.
"""

import numpy as np

from lagwise.arrays import Floats
from lagwise.limits import pair_float
from lagwise.prepare import Prepared
from lagwise.stats.dependence import correlation_tests, partial_correlations
from lagwise.stats.innovations import joint_innovations
from lagwise.stats.regression import Regression
from lagwise.stats.scaling import normal_scores
from lagwise.stats.windows import Timeline, spread_sample

_FIRST_ORDER, _PAIRWISE, _SAME_STEP = 0.5, 3.0, 0.5
_PAIRWISE_LAGS = 6
# Log odds below about this count in proportion, and larger ones by their logarithm.
_KNEE = 3.0
_NO_SUPPORT = -10.0
_MOST_ROWS = 30_000


def combined_score(searched: Floats, first_order: Floats, simple: Floats) -> Floats:
    """`searched` and `first_order` are the log odds from the two searches."""

    def eased(support: Floats) -> Floats:
        return np.arcsinh(np.nan_to_num(support, nan=_NO_SUPPORT, neginf=_NO_SUPPORT) / _KNEE)

    return eased(searched) + _FIRST_ORDER * eased(first_order) + simple


def simple_views(data: Prepared) -> Floats:
    """(cause, effect) evidence from two views that need no search.

    - Pairwise, over several lags: sees a link that is spread thinly over noisy readings, or that
      close neighbours make redundant. It is bounded, since it sees indirect links as well.
    - Within a step, given the other series: sees a link that is faster than the sampling.
    """
    rows = spread_sample(np.arange(data.n_rows), _MOST_ROWS)
    timeline = data.timeline.take(rows)
    numeric = np.flatnonzero(~data.categorical)
    kind = pair_float(data.n_series)
    views = np.zeros((data.n_series, data.n_series), kind)
    if len(numeric) < 2:
        return views

    cells, pairs = np.ix_(rows, numeric), np.ix_(numeric, numeric)
    pairwise = _pairwise(data.levels[cells], timeline, kind)
    views[pairs] = _PAIRWISE * pairwise / (1 + pairwise)
    order = int(np.clip(timeline.typical_run // 8, 1, 4))
    errors = normal_scores(joint_innovations(data.levels[cells], timeline, order))
    same_step = partial_correlations(correlation_tests(errors)[0], len(rows))
    views[pairs] += _SAME_STEP * np.log1p(same_step**2 * (len(rows) / 2 / _KNEE))
    return views


def _pairwise(levels: Floats, timeline: Timeline, kind: str) -> Floats:
    """The mean over lags of the squared z-score of a series' correlation with another's errors.

    The errors are those of an autoregression. The cause is not cleared of the effect's past, so
    this ranks pairs as a ridge regression with a heavy penalty on the other series would.
    """
    rows, lags = timeline.rows(1), range(1, _PAIRWISE_LAGS + 1)
    filled = timeline.fill_from_past(levels)
    errors = np.empty((len(rows), levels.shape[1]), kind)
    for k, series in enumerate(filled.T):
        past = np.nan_to_num(timeline.window(series, rows, lags))
        errors[:, k] = Regression(past, series[rows]).residuals[:, 0]
    errors, filled = _unit(errors), _unit(filled).astype(kind)
    squares = np.zeros((levels.shape[1],) * 2, kind)
    for lag in lags:
        squares += (np.nan_to_num(timeline.shift(filled, lag)[rows]).T @ errors) ** 2
    return squares * (len(timeline) / len(lags))


def _unit(columns: Floats) -> Floats:
    columns = columns - columns.mean(axis=0)
    return columns / (np.linalg.norm(columns, axis=0) + 1e-30)
