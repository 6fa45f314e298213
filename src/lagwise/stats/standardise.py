"""Columns on a common scale."""

import numpy as np

from lagwise.arrays import Floats


def z_scores(values: Floats) -> Floats:
    """Each column with mean 0 and variance 1, or all zeros if it is constant. Gaps stay."""
    known = values[~np.isnan(values).any(axis=1)]
    if not len(known):
        return values
    spread = known.std(axis=0)
    return (values - known.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
