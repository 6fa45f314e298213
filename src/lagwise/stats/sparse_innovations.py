"""Forecast errors in a table too wide for a vector autoregression."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.innovations import own_innovations
from lagwise.stats.regression import Regression
from lagwise.stats.tails import chi2_cut
from lagwise.stats.windows import Timeline, spread_sample

_MOST_OWN_LAGS, _MOST_SCANNED_ROWS, _ROWS_PER_TERM, _MOST_TERMS = 10, 20_000, 20, 60
# Lenient, since a term too many costs one row, and a common cause too few makes a false pair.
_CHANCE_OF_TERM = 0.001


def sparse_innovations(values: Floats, timeline: Timeline, order: int, wanted: Ints) -> Floats:
    """Each centred column's errors, given its own past and what else was found to move it.

    Its own past alone would leave in it whatever another series passes on, and two series with a
    common cause would seem to move together. The errors are NaN where they are unknown.
    Columns that are not `wanted` are given their own past only.
    """
    errors = own_innovations(values, timeline, min(order, _MOST_OWN_LAGS))
    # A column's size stands for any link that turns back, such as a square.
    causes = np.nan_to_num(np.hstack([errors, np.abs(values)], dtype=np.float32))
    causes -= causes.mean(axis=0)
    causes /= causes.std(axis=0) + 1e-12
    rows = timeline.rows(order)
    some, found = spread_sample(rows, _MOST_SCANNED_ROWS), []
    for lag in range(1, order + 1):
        sizes = np.abs(causes[np.ix_(some, wanted)].T @ causes[some - lag])
        effect, cause = np.nonzero(sizes > np.sqrt(chi2_cut(_CHANCE_OF_TERM) * len(some)))
        found.append(np.c_[wanted[effect], -sizes[effect, cause], cause, np.full(len(cause), lag)])
    terms = np.concatenate(found)
    terms = terms[np.lexsort((terms[:, 1], terms[:, 0]))].astype(int)
    effects, starts = np.unique(terms[:, 0], return_index=True)
    errors[timeline.age < order] = np.nan
    for effect, own in zip(effects, np.split(terms, starts[1:]), strict=False):
        known = rows[~np.isnan(errors[rows, effect])]
        cause, lag = own[: min(len(known) // _ROWS_PER_TERM, _MOST_TERMS), 2:].T
        fit = Regression(causes[known - lag[:, None], cause[:, None]].T, errors[known, effect])
        errors[known, effect] = fit.residuals[:, 0]
    return errors
