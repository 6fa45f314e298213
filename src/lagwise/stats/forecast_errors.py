"""The errors of forecasts, in the target's units."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats

_STRETCHES = 20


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
