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
from lagwise.stats.scaling import normal_scores
from lagwise.stats.windows import Timeline, spread_sample

_FIRST_ORDER, _PAIRWISE, _SAME_STEP = 0.5, 0.33, 0.5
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

    - Pairwise, at lag 1, on ranks: sees a link that its close neighbours make redundant.
    - Within a step, given the other series: sees a link that is faster than the sampling.
    """
    rows = spread_sample(np.arange(data.n_rows), _MOST_ROWS)
    timeline = data.timeline.take(rows)
    numeric = np.flatnonzero(~data.categorical)
    kind = pair_float(data.n_series)
    views = np.zeros((data.n_series, data.n_series), kind)
    if len(numeric) < 2:
        return views

    def evidence(correlation: Floats) -> Floats:
        return np.log1p(correlation**2 * (len(rows) / 2 / _KNEE))

    cells, pairs = np.ix_(rows, numeric), np.ix_(numeric, numeric)
    scores = normal_scores(data.scaled[cells]).astype(kind)
    views[pairs] = _PAIRWISE * evidence(_pairwise(scores, timeline))
    order = int(np.clip(timeline.typical_run // 8, 1, 4))
    errors = normal_scores(joint_innovations(data.levels[cells], timeline, order))
    same_step = partial_correlations(correlation_tests(errors)[0], len(rows))
    views[pairs] += _SAME_STEP * evidence(same_step)
    return views


def _pairwise(scores: Floats, timeline: Timeline) -> Floats:
    """The correlation of each series' last value with each other's next, given that one's last."""
    rows = timeline.rows(1)
    filled = timeline.fill_from_past(scores)
    before, after = _unit(filled[rows - 1]), _unit(filled[rows])
    together, across = before.T @ before, before.T @ after
    own = np.diag(across)
    left, own_left = (np.maximum(1 - one**2, 0) + 1e-9 for one in (together, own))
    return np.asarray((across - together * own) / np.sqrt(left * own_left))


def _unit(columns: Floats) -> Floats:
    columns = columns - columns.mean(axis=0)
    return columns / (np.linalg.norm(columns, axis=0) + 1e-30)
