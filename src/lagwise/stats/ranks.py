"""Ranks, which no outlier and no change of scale can move."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats


def normal_scores(values: Floats) -> Floats:
    """Each column as the normal quantiles of its ranks. Ties share a score; NaN stays NaN."""
    scores = np.full(values.shape, np.nan)
    for score, column in zip(scores.T, values.T, strict=True):
        observed = ~np.isnan(column)
        if observed.any():
            _, place, counts = np.unique(column[observed], return_inverse=True, return_counts=True)
            quantiles = special.ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[place]
            score[observed] = quantiles - quantiles.mean()
    return scores
