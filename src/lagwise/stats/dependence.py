"""Correlation between serially uncorrelated columns that may have gaps."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.tails import log_chi2_tail
from lagwise.stats.windows import in_chunks


def correlation_tests(errors: Floats) -> tuple[Floats, Floats]:
    """Correlations and two-sided p-values of centred columns, each pair on the rows that it has.

    The variance is the larger of the classical one and White's, so neither shared volatility
    nor a few coinciding outliers pass for dependence.
    """
    size = errors.shape[1]
    cross, fourth, spread, rows = np.zeros((4, size, size))
    for piece in in_chunks(np.arange(len(errors)), size):
        present = (~np.isnan(errors[piece])).astype(float)
        values = np.nan_to_num(errors[piece]).astype(float)
        squares = values**2
        cross += values.T @ values
        fourth += squares.T @ squares
        spread += squares.T @ present
        rows += present.T @ present
    scale = spread * spread.T + 1e-300
    variance = np.maximum(fourth, scale / np.maximum(rows, 1))
    return cross / np.sqrt(scale), np.exp(log_chi2_tail(cross**2 / variance))


def partial_correlations(correlation: Floats, rows: int) -> Floats:
    """The correlation of each pair given all other columns, shrunk as far as the rows demand."""
    strengths, directions = np.linalg.eigh(correlation)
    shrunk = np.maximum(strengths, 0) + len(correlation) / max(rows, 1)
    precision = (directions / shrunk) @ directions.T
    scale = np.sqrt(np.diag(precision))
    return -precision / np.outer(scale, scale)
