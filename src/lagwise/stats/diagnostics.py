"""Checks of a model's errors: the usual tests of residuals, and the size of forecast errors."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats
from lagwise.stats.regression import Regression
from lagwise.stats.windows import Timeline

_ARCH_LAGS = 4
_STRETCHES = 20


def residual_checks(
    residuals: Floats, timeline: Timeline, lags: int, fitted_lags: int
) -> dict[str, Floats]:
    """P-values for each column of (rows, columns) `residuals`, which are NaN where unknown.

    `autocorrelation_p` is Ljung and Box's test over `lags` lags, `normality_p` Jarque and Bera's,
    `arch_p` Engle's of bursts of variance, and `break_p` the OLS-CUSUM test of Ploberger and
    Krämer, that the equation holds throughout.
    """
    known = ~np.isnan(residuals)
    rows = np.maximum(known.sum(axis=0), 1)
    errors = np.where(known, residuals - np.nansum(residuals, axis=0) / rows, 0.0)
    errors /= np.sqrt(np.sum(errors**2, axis=0) / rows) + 1e-300
    box = np.zeros(len(rows))
    for lag in range(1, lags + 1):
        correlation = np.nansum(errors * timeline.shift(errors, lag), axis=0) / rows
        box += rows * (rows + 2.0) * correlation**2 / np.maximum(rows - lag, 1)
    squares = errors * errors
    skew, kurtosis = np.sum(squares * errors, axis=0) / rows, np.sum(squares**2, axis=0) / rows
    arch = [_arch_statistic(column, timeline) for column in np.where(known, squares, np.nan).T]
    return {
        "autocorrelation_p": special.chdtrc(max(lags - fitted_lags, 1), box),
        "normality_p": special.chdtrc(2, rows * (skew**2 / 6 + (kurtosis - 3) ** 2 / 24)),
        "arch_p": special.chdtrc(_ARCH_LAGS, np.array(arch)),
        "break_p": special.kolmogorov(np.abs(errors.cumsum(axis=0)).max(axis=0) / np.sqrt(rows)),
    }


def _arch_statistic(squares: Floats, timeline: Timeline) -> float:
    window = timeline.window(squares, timeline.rows(_ARCH_LAGS), range(_ARCH_LAGS + 1))
    window = window[~np.isnan(window).any(axis=1)]
    if len(window) <= 2 * _ARCH_LAGS or not window[:, 0].var():
        return np.nan
    left = Regression(window[:, 1:], window[:, 0]).residuals
    return float(len(window) * max(1 - left.var() / window[:, 0].var(), 0.0))


def error_sizes(actual: Floats, predicted: Floats) -> dict[str, float]:
    """MAE, RMSE, and SMAPE in percent, where 0/0 counts as 0."""
    misses, sizes = np.abs(predicted - actual), (np.abs(actual) + np.abs(predicted)) / 2
    unit = float(misses.max()) or 1.0  # squares of extreme units would overflow
    return {
        "mae": float(misses.mean()),
        "rmse": unit * float(np.sqrt(np.mean((misses / unit) ** 2))),
        "smape": 100 * float(np.mean(misses / np.where(sizes > 0, sizes, np.inf))),
    }


def improvement(actual: Floats, predicted: Floats, reference: Floats) -> dict[str, float]:
    """The percentage by which RMSE is below the reference's, and a one-sided p-value for it.

    The test is Diebold and Mariano's, on the means of consecutive stretches of rows, since
    neighbouring errors are alike.
    """
    rmse, usual = (error_sizes(actual, forecast)["rmse"] for forecast in (predicted, reference))
    if not usual:
        return {"gain": np.nan, "p_value": np.nan}
    saved = ((reference - actual) / usual) ** 2 - ((predicted - actual) / usual) ** 2
    means = np.array([part.mean() for part in np.array_split(saved, min(_STRETCHES, len(saved)))])
    p_value = np.nan
    if means.std() > 0:
        t = means.mean() / means.std(ddof=1) * len(means) ** 0.5
        p_value = float(special.stdtr(len(means) - 1, -t))
    return {"gain": 100 * (1 - rmse / usual), "p_value": p_value}
