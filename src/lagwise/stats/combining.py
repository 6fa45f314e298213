"""One p-value from several."""

import numpy as np

from lagwise.arrays import Floats, Ints


def simes(p_values: Floats, family: Ints) -> Floats:
    """For each family, numbered from 0, the p-value of "none of its hypotheses is false".

    It is Simes' (1986), valid under positive dependence. A family with only NaN gets NaN.
    """
    order = np.lexsort((p_values, family))
    sizes = np.bincount(family)
    firsts = np.cumsum(sizes) - sizes
    rank = np.arange(len(order)) - np.repeat(firsts, sizes) + 1
    tested = np.bincount(family, ~np.isnan(p_values))
    return np.asarray(np.fmin.reduceat(p_values[order] * np.repeat(tested, sizes) / rank, firsts))
