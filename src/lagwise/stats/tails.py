"""Tail probabilities on the log scale, where strong evidence neither underflows nor ties."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats


def log_f_tail(statistic: Floats, numerator: Floats | int, denominator: Floats | float) -> Floats:
    """log P(F > statistic), by its leading term where the probability itself underflows."""
    a, b = denominator / 2, np.asarray(numerator) / 2
    x = denominator / (denominator + np.asarray(numerator) * statistic)
    with np.errstate(divide="ignore", invalid="ignore"):
        exact = np.log(special.fdtrc(numerator, denominator, statistic))
        leading = a * np.log(x) + (b - 1) * np.log1p(-x) - np.log(a) - special.betaln(a, b)
    return np.where(exact > -650, exact, np.minimum(leading, -650))


def log_chi2_tail(statistic: Floats) -> Floats:
    """log P(χ²(1) > statistic)."""
    return np.log(2.0) + special.log_ndtr(-np.sqrt(statistic))


def chi2_cut(level: float, freedom: float = 1) -> float:
    """The value that χ²(freedom) exceeds with probability `level`."""
    return float(special.chdtri(freedom, level))
