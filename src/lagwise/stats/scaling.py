"""Columns on a common scale: z-scores, and the normal scores of ranks."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats


def z_scores(values: Floats) -> Floats:
    """Each column with mean 0 and variance 1, or all zeros if it is constant. Gaps stay."""
    known = values[~np.isnan(values).any(axis=1)]
    if not len(known):
        return values
    spread = known.std(axis=0)
    return (values - known.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)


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
