"""The score: several views of each pair, since no single one ranks best on all data.

The views never touch a verdict or a p-value. Each is put on a logarithmic scale of evidence, so
a view that sees nothing adds little, and none can overrule strong evidence from the search.
"""

import numpy as np

from lagwise.arrays import Floats
from lagwise.prepare import Prepared
from lagwise.stats.dependence import correlation_tests, partial_correlations
from lagwise.stats.innovations import joint_innovations
from lagwise.stats.ranks import normal_scores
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
    views = np.zeros((data.n_series, data.n_series))
    if len(numeric) < 2:
        return views
    cells = np.ix_(rows, numeric)
    pairwise = _pairwise(normal_scores(data.scaled[cells]), timeline)
    order = int(np.clip(timeline.typical_run // 8, 1, 4))
    errors = normal_scores(joint_innovations(data.levels[cells], timeline, order))
    same_step = partial_correlations(correlation_tests(errors)[0], len(rows))
    for weight, correlation in ((_PAIRWISE, pairwise), (_SAME_STEP, same_step)):
        views[np.ix_(numeric, numeric)] += weight * np.log1p(len(rows) * correlation**2 / 2 / _KNEE)
    return views


def _pairwise(scores: Floats, timeline: Timeline) -> Floats:
    """The correlation of each series' last value with each other's next, given that one's last."""
    rows = timeline.rows(1)
    filled = timeline.fill_from_past(scores)
    before, after = _unit(filled[rows - 1]), _unit(filled[rows])
    together, across = before.T @ before, before.T @ after
    own = np.diag(across)
    return (across - together * own) / np.sqrt((1 + 1e-9 - together**2) * (1 + 1e-9 - own**2))


def _unit(columns: Floats) -> Floats:
    columns = columns - columns.mean(axis=0)
    return columns / (np.linalg.norm(columns, axis=0) + 1e-300)
