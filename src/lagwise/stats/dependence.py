"""Correlation between serially uncorrelated columns that may have gaps."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.regression import ProductMoments
from lagwise.stats.tails import log_chi2_tail


def correlation_tests(errors: Floats) -> tuple[Floats, Floats]:
    """Correlations and two-sided p-values of centred columns, each pair on the rows that it has.

    The variance is the larger of the classical one and White's, so neither shared volatility
    nor a few coinciding outliers pass for dependence.
    """
    moments = ProductMoments.of(errors, errors)
    chi2 = moments.cross**2 / (moments.variance() + 1e-300)
    return moments.cross / np.sqrt(moments.spreads + 1e-300), np.exp(log_chi2_tail(chi2))


def partial_correlations(correlation: Floats, rows: int) -> Floats:
    """The correlation of each pair given all other columns, shrunk as far as the rows demand."""
    strengths, directions = np.linalg.eigh(correlation)
    shrunk = np.maximum(strengths, 0) + len(correlation) / max(rows, 1)
    precision = (directions / shrunk) @ directions.T
    scale = np.sqrt(np.diag(precision))
    return -precision / np.outer(scale, scale)
