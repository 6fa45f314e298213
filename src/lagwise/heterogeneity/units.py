"""Tests in which the unit is a trial or a subject: each gives one estimate, and they scatter.

Estimates are (units, tests) or (groups, units, tests), with NaN where a unit has none.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lagwise.arrays import Floats


@dataclass(frozen=True)
class MeanTest:
    """A mean over units, its 95% interval, and the p-value that it is zero. NaN if unknown."""

    mean: Floats
    low: Floats
    high: Floats
    p_value: Floats

    @classmethod
    def of(cls, mean: Floats, variance: Floats, freedom: Floats) -> "MeanTest":
        """From the variance of the mean, and its degrees of freedom."""
        error = np.sqrt(variance + 1e-300)
        freedom = np.where(freedom > 0, freedom, np.nan)
        reach = special.stdtrit(freedom, 0.975) * error
        p_value = 2 * special.stdtr(freedom, -np.abs(mean) / error)
        return cls(mean, mean - reach, mean + reach, p_value)


def unit_moments(estimates: Floats) -> tuple[Floats, Floats, Floats]:
    """The number of units, their mean and their variance. The units' axis is the last but one."""
    count = (~np.isnan(estimates)).sum(axis=-2) * 1.0
    mean = np.nansum(estimates, axis=-2) / np.where(count > 0, count, np.nan)
    squares = np.nansum((estimates - mean[..., None, :]) ** 2, axis=-2)
    return count, mean, squares / np.where(count > 1, count - 1, np.nan)


def one_sample_test(estimates: Floats) -> MeanTest:
    """Student's test that the mean over units is zero."""
    count, mean, variance = unit_moments(estimates)
    return MeanTest.of(mean, variance / count, count - 1)


def two_sample_test(first: Floats, second: Floats) -> MeanTest:
    """Welch's test of the second group's mean less the first's."""
    (n, a, u), (m, b, v) = unit_moments(first), unit_moments(second)
    u, v = u / n + 1e-150, v / m + 1e-150
    return MeanTest.of(b - a, u + v, (u + v) ** 2 / (u**2 / (n - 1) + v**2 / (m - 1)))


def welch_anova(estimates: Floats) -> Floats:
    """The p-value that groups of different units, with variances of their own, have one mean."""
    count, mean, variance = unit_moments(estimates)
    groups, weights = len(estimates), count / (variance + 1e-150)
    shares = weights / weights.sum(axis=0)
    between = (weights * (mean - (shares * mean).sum(axis=0)) ** 2).sum(axis=0) / (groups - 1)
    doubt = ((1 - shares) ** 2 / (count - 1)).sum(axis=0) / (groups**2 - 1)
    return special.fdtrc(groups - 1, 1 / (3 * doubt), between / (1 + 2 * (groups - 2) * doubt))


def repeated_anova(estimates: Floats) -> Floats:
    """The same for groups that share their units, with Greenhouse and Geisser's correction.

    Only the units that are in every group count.
    """
    whole = ~np.isnan(estimates).any(axis=0)
    within = np.where(whole, estimates - estimates.mean(axis=0), 0.0)
    units, steps = np.where(whole.sum(axis=0) > 1, whole.sum(axis=0), np.nan), len(estimates) - 1
    means = within.sum(axis=1) / units
    rest = (within - means[:, None]) * whole
    scatter = np.einsum("gut,hut->ght", rest, rest)
    error = np.trace(scatter) + 1e-150
    freedom = np.clip(error**2 / ((scatter**2).sum(axis=(0, 1)) + 1e-300), 1, steps)
    ratio = units * (means**2).sum(axis=0) * (units - 1) / error
    return special.fdtrc(freedom, freedom * (units - 1), ratio)
