"""How columns go together: correlations that allow for gaps, and whether an effect has a sign."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from lagwise.arrays import Floats
from lagwise.limits import pair_float
from lagwise.stats.robust import ProductMoments, clustered_log_p
from lagwise.stats.significance import log_chi2_tail
from lagwise.stats.windows import in_chunks

# Negative eigenvalues within this share of the shrinkage do no harm.
_CONTRADICTION = 0.1

# The share of an effect that a straight line must carry. Of a normal cause, a line carries 0.58
# of exp(x), 0.6 of x³ and 0.64 of a step, but 0.33 of (x + ½)², which falls in a third of rows.
_STRAIGHT_SHARE = 0.4


def correlation_tests(
    errors: Floats, free: float = 1.0, clusters: Sequence[slice] = (), least: float = 0.0
) -> tuple[Floats, Floats]:
    """Correlations and two-sided p-values of centred columns, each pair on the rows that it has.

    The variance is the larger of the classical one and White's, so neither shared volatility
    nor a few coinciding outliers pass for dependence. Of residuals on one design, `free` is the
    degrees of freedom as a share of the rows. A pair must also pass a test over the `clusters`
    of rows, if there are any, that the size of its correlation is above `least`.
    """
    width = errors.shape[1]
    correlation, p_value = np.empty((width, width), pair_float(width)), np.empty((width, width))
    for some in in_chunks(np.arange(width), width):
        at = some, slice(some.start, None)
        moments = ProductMoments.of(errors[:, at[0]], errors[:, at[1]])
        chi2 = free * moments.cross**2 / (moments.variance() + 1e-300)
        correlation[at] = correlation.T[at] = moments.cross / np.sqrt(moments.spreads + 1e-300)
        log_p, scatter = log_chi2_tail(chi2), np.zeros_like(chi2)
        for rows in clusters:
            part = np.nan_to_num(errors[rows].astype(float))
            scatter += (
                part[:, at[0]].T @ part[:, at[1]] - moments.cross * len(part) / len(errors)
            ) ** 2
        if clusters:
            beyond = np.abs(moments.cross) - least * np.sqrt(moments.spreads)
            log_p = np.maximum(log_p, clustered_log_p(beyond.clip(0), scatter, len(clusters)))
        p_value[at] = p_value.T[at] = np.exp(log_p)
    return correlation, p_value


def partial_correlations(correlation: Floats, rows: int) -> Floats:
    """The correlation of each pair given all other columns, shrunk as far as the rows demand."""
    shrunk, ridge = correlation.copy(order="F"), len(correlation) / max(rows, 1)
    np.fill_diagonal(shrunk, correlation.diagonal() + _CONTRADICTION * ridge)
    # Gaps can make the correlations contradict each other.
    if linalg.get_lapack_funcs("potrf", [shrunk])(shrunk)[1]:
        strengths, directions = np.linalg.eigh(correlation)
        shrunk = (directions * np.maximum(strengths, 0)) @ directions.T
        np.fill_diagonal(shrunk, shrunk.diagonal() + ridge)
    else:
        np.fill_diagonal(shrunk, correlation.diagonal() + ridge)
    precision = linalg.inv(shrunk, overwrite_a=True, check_finite=False)
    scale = np.sqrt(precision.diagonal())
    precision /= -scale
    precision /= scale[:, None]
    return np.asarray(precision)


def sign_if_monotone(
    slope: Floats | float, straight: Floats | float, total: Floats | float
) -> Floats:
    """The sign of `slope`, or NaN where a straight line carries too little of the effect.

    `straight` is what the line explains and `total` what the whole effect does, in the same
    unit: variance, χ² or information.
    """
    monotone = (np.asarray(straight) > 0) & (straight >= _STRAIGHT_SHARE * np.asarray(total))
    return np.where(monotone, np.sign(slope), np.nan)


def sign_of_curve(cause: Floats, response: Floats) -> Floats:
    """The sign of the fitted `response` at each value of a `cause`; rows are the first axis."""
    cause = cause - cause.mean(axis=0)
    covariance = np.mean(cause * response, axis=0)
    straight = covariance**2 / (cause.var(axis=0) + 1e-30)
    return sign_if_monotone(covariance, straight, response.var(axis=0))
