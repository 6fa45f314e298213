"""Weighted least squares, and the one robust test that every family uses.

The F test fails when the variance moves or tails are heavy, and the HC3 test fails when a few
rows carry a term. So a term must pass both: its p-value is the larger of the two.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.least_squares import group_sums, solve, whitener
from lagwise.stats.significance import log_f_tail
from lagwise.stats.windows import in_chunks

# A row that a fit passes through exactly has leverage 1, and no leave-one-out error.
_LEAST_SPARE_LEVERAGE = 1e-6
# Less than this share of a sum of squares is rounding error.
_ROUNDING = 1e-12
# With fewer residual degrees of freedom, nothing is tested.
_LEAST_FREEDOM = 3


@dataclass(frozen=True)
class AddedColumns:
    """The test that some columns add nothing to a regression. Arrays end in an axis of responses.

    Attributes
    ----------
    log_p
        The log of the larger of the F test's and the HC3 Wald test's p-values.
    share
        The share of the squared residuals that the columns remove.
    slopes
        (columns, responses): their coefficients in the larger model.
    components
        (width, responses): the part of `share` due to each orthogonal direction.
    width, freedom
        How many independent directions they add, and the degrees of freedom then left.
    """

    log_p: Floats
    share: Floats
    slopes: Floats
    components: Floats
    width: int
    freedom: int


class Regression:
    """Weighted least squares of several responses on one design, with an intercept per group.

    Collinear columns do no harm. For a design too long to hold, see `least_squares.moments`.

    Parameters
    ----------
    design
        (rows, columns), without an intercept and without gaps. It may have no columns.
    responses
        (rows, responses), or (rows,) for one.
    weights
        The inverse variance of each row.
    groups
        Which intercept each row has. It never falls.

    Attributes
    ----------
    residuals
        (rows, responses), each row times the square root of its weight.
    coefficients
        (columns, responses).
    freedom
        The rows less the independent columns and the intercepts.
    """

    def __init__(
        self,
        design: Floats,
        responses: Floats,
        weights: Floats | None = None,
        groups: Ints | None = None,
    ) -> None:
        rows = len(design)
        self._weights = np.ones(rows) if weights is None else weights
        self._groups = np.zeros(rows, dtype=int) if groups is None else groups
        self._totals = np.bincount(self._groups, self._weights, minlength=1)
        self._roots = None if weights is None else np.sqrt(weights)[:, None]
        centred, targets = self._centred(design), self._centred(responses)
        self._whitener = whitener(centred.T @ centred)
        self._basis = (self._whitener.T @ centred.T).T
        along = self._basis.T @ targets
        self._rounding = _ROUNDING * _squares(targets) + 1e-300
        self.coefficients = self._whitener @ along
        self.residuals = targets - self._basis @ along
        self.freedom = rows - self._basis.shape[1] - int(np.count_nonzero(self._totals))

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        of_mean = self._weights / self._totals[self._groups]
        return np.asarray(np.einsum("tc,tc->t", self._basis, self._basis) + of_mean)

    @cached_property
    def variance(self) -> Floats:
        """The residual variance of each response."""
        return (_squares(self.residuals) + self._rounding) / max(self.freedom, 1)

    def residualise(self, columns: Floats) -> Floats:
        """What the design leaves of other (rows, columns), weighted as `residuals` are."""
        centred = self._centred(columns)
        centred -= self._explained(centred)
        return centred

    def slopes_of(self, columns: Floats) -> Floats:
        """The coefficients that other (rows, columns) would have as responses."""
        return np.asarray(self._whitener @ (self._basis.T @ self._centred(columns)))

    def covariance(self, response: int = 0, robust: bool = True) -> Floats:
        """The covariance of one response's coefficients: HC3, or classical."""
        if not robust:
            return np.asarray(self._whitener @ self._whitener.T * self.variance[response])
        left_out = leave_one_out(self.residuals[:, response], self.leverage)
        scores = (self._basis * left_out[:, None]) @ self._whitener.T
        return scores.T @ scores

    def log_p_values(self) -> Floats:
        """(columns, responses): the robust test of each coefficient, given all the others."""
        influence = (self._basis @ self._whitener.T) ** 2
        left_out = leave_one_out(self.residuals, self.leverage[:, None])
        classical = np.outer(influence.sum(axis=0), self.variance) + 1e-300
        squares = self.coefficients**2
        robust = influence.T @ left_out**2 + 1e-300
        return robust_log_p(squares / classical, squares / robust, 1, max(self.freedom, 1))

    def test(self, columns: Floats) -> AddedColumns:
        """Test jointly, for each response, that (rows, columns) or (rows,) add nothing."""
        centred = self._centred(columns)
        rest = centred - self._explained(centred)
        to_basis = whitener(rest.T @ rest, _squares(centred), principal=True)
        added = rest @ to_basis
        width, freedom = added.shape[1], self.freedom - added.shape[1]
        along, total = added.T @ self.residuals, _squares(self.residuals)
        log_p = np.zeros(len(total))
        if width and freedom >= _LEAST_FREEDOM:
            leverage = self.leverage + np.sum(added**2, axis=1)
            for response in np.flatnonzero(total > self._rounding):
                slopes = along[:, response]
                left = self.residuals[:, response] - added @ slopes
                floor = _ROUNDING * total[response] / freedom
                scores = added * leave_one_out(left, leverage)[:, None]
                robust = slopes @ solve(scores.T @ scores + floor * np.eye(width), slopes)
                classical = slopes @ slopes / (left @ left / freedom + floor)
                classical *= _skewness_discount(added @ slopes, self.residuals[:, response])
                log_p[response] = robust_log_p(classical, robust, width, freedom)
        parts = along**2 / np.where(total > self._rounding, total, np.inf)
        return AddedColumns(log_p, parts.sum(axis=0), to_basis @ along, parts, width, freedom)

    def _explained(self, centred: Floats) -> Floats:
        return np.matmul(self._basis, self._basis.T @ centred, out=np.empty_like(centred))

    def _centred(self, columns: Floats) -> Floats:
        columns = np.asarray(columns[:, None] if columns.ndim == 1 else columns, dtype=float)
        sums = group_sums(columns, self._groups, len(self._totals), self._weights)
        means = sums / np.maximum(self._totals, 1e-300)[:, None]
        if len(means) > 1:
            # Mixing the two orders of memory would be several times slower.
            by_column = columns.flags.f_contiguous
            means = means.T.take(self._groups, axis=1).T if by_column else means[self._groups]
        centred = np.subtract(columns, means, out=means if means.shape == columns.shape else None)
        if self._roots is not None:
            centred *= self._roots
        return centred


def _squares(columns: Floats) -> Floats:
    return np.asarray(np.einsum("tc,tc->c", columns, columns))


def _skewness_discount(fitted: Floats, residuals: Floats) -> float:
    """The factor, 1 at most, by which skewness overstates the χ² of `fitted` in `residuals`.

    A few coincidences of rare events fool the F test, and leave HC3 no error to see. Their sum is
    Poisson rather than normal, so the factor is Poisson's deviance over Pearson's χ², for a count
    with the same third cumulant.
    """
    third = (fitted**2 @ fitted) * (residuals**2 @ residuals)
    excess = third / (fitted @ fitted * (residuals @ residuals) + 1e-300) / (residuals @ residuals)
    excess *= len(residuals)
    if excess < 1e-3:
        return 1.0
    return float(2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2)


def leave_one_out(residuals: Floats, leverage: Floats) -> Floats:
    """Each row's error under a fit without that row. HC3 is built on their squares."""
    return residuals / np.maximum(1 - leverage, _LEAST_SPARE_LEVERAGE)


def robust_log_p(
    classical: Floats | float,
    robust: Floats | float,
    width: Floats | int,
    freedom: Floats | float,
    robust_freedom: Floats | float | None = None,
) -> Floats:
    """The larger log p-value of two Wald statistics, each referred to `width` × F(width, freedom).

    `robust_freedom` replaces `freedom` for the HC3 statistic, where few rows carry its variance.
    """
    few = freedom if robust_freedom is None else robust_freedom
    return np.maximum(
        log_f_tail(np.asarray(classical) / width, width, freedom),
        log_f_tail(np.asarray(robust) / width, width, few),
    )


def wandering_shift(reversion: Floats | float) -> Floats:
    """What to take from |t| for a regressor that reverts to its mean rows × (1 - root) times.

    Between independent autoregressions, the upper quantiles of |t| lie above the normal ones by
    about 7 / reversion, as its test simulates. The cap is for walks that never revert, as with an
    unnoticed drift: their t is Dickey-Fuller's, whose 0.1% point is 1.4 further out with a trend.
    """
    return np.asarray(np.minimum(7.0 / (reversion + 1e-9), 1.4))


def robust_chi2(left: Floats, right: Floats, freedom: float | None = None) -> Floats:
    """The χ²(1) score statistic of each pair, by the larger of the classical and White's variance.

    Both are centred (rows, columns). `freedom` is the rows less what was fitted to them. A NaN
    is a gap, and each pair of columns is then judged on the rows that it has.
    """
    moments = ProductMoments.of(left, right)
    return np.asarray(moments.cross**2 / (moments.variance(freedom) + 1e-30))


@dataclass(frozen=True)
class ProductMoments:
    """For each pair of a left and a right column, on the `rows` that both have: Σxy, Σx²y², and
    the product of Σx² and Σy².
    """

    cross: Floats
    fourth: Floats
    spreads: Floats
    rows: Floats

    @classmethod
    def of(cls, left: Floats, right: Floats) -> ProductMoments:
        cross, fourth, of_left, of_right, rows = np.zeros((5, left.shape[1], right.shape[1]))
        for piece in in_chunks(np.arange(len(left)), left.shape[1] + right.shape[1]):
            x, y = left[piece].astype(float), right[piece].astype(float)
            has_x, has_y = ~np.isnan(x), ~np.isnan(y)
            if has_x.all() and has_y.all():
                has_x = has_y = np.ones((len(x), 1))
            else:
                x, y, has_x, has_y = np.nan_to_num(x), np.nan_to_num(y), 1.0 * has_x, 1.0 * has_y
            cross += x.T @ y
            x, y = x * x, y * y
            fourth += x.T @ y
            of_left += x.T @ has_y
            of_right += has_x.T @ y
            rows += has_x.T @ has_y
        return cls(cross, fourth, of_left * of_right, rows)

    def variance(self, freedom: float | None = None) -> Floats:
        larger = np.maximum(self.fourth, self.spreads / np.maximum(self.rows, 1))
        return np.asarray(larger if freedom is None else larger * self.rows / max(freedom, 1))
