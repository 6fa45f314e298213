"""Whether an effect has a sign."""

import numpy as np

from lagwise.arrays import Floats

# The share of an effect that a straight line must carry. Of a normal cause, a line carries 0.58
# of exp(x), 0.6 of x³ and 0.64 of a step, but 0.33 of (x + ½)², which falls in a third of rows.
_STRAIGHT_SHARE = 0.4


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
