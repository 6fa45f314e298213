"""Ranks, which no outlier and no change of scale can move."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats


def normal_scores(values: Floats) -> Floats:
    """Each column as the normal quantiles of its ranks. Ties share a score; NaN stays NaN."""
    from scipy.stats import rankdata

    counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
    ranks = rankdata(values, axis=0, nan_policy="omit").astype(float)
    scores = special.ndtri((ranks - 0.5) / counts)
    return np.asarray(scores - np.nansum(scores, axis=0) / counts)
