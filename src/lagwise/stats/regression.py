"""Weighted least squares, with the robust test of its coefficients and of further columns."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dgeqrf, dormqr

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.least_squares import RANK_TOLERANCE, group_sums, orthonormal, whitener
from lagwise.stats.robust import leave_one_out, robust_log_p, sandwich, skewness_inflation, wald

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
    intercept
        False if the design has its own, as a whitened one must.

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
        intercept: bool = True,
    ) -> None:
        rows = len(design)
        self._weights = np.ones(rows) if weights is None else weights
        self._groups = np.zeros(rows, dtype=int) if groups is None else groups
        totals = np.bincount(self._groups, self._weights, minlength=1)
        self._totals = totals if intercept else totals + np.inf
        self._roots = None if weights is None else np.sqrt(weights)[:, None]
        centred, self._targets = self._centred(design), self._centred(responses)
        self._rounding = _ROUNDING * _squares(self._targets) + 1e-300
        self._rows = rows - intercept * int(np.count_nonzero(totals))
        self._gram = centred.T @ centred
        to_basis = whitener(self._gram)
        self._fit(to_basis, (to_basis.T @ centred.T).T)

    def _fit(self, to_basis: Floats, basis: Floats) -> None:
        self._whitener, self._basis, along = to_basis, basis, basis.T @ self._targets
        self.coefficients = to_basis @ along
        self.residuals = self._targets - basis @ along
        self.freedom = self._rows - basis.shape[1]

    def exchanged(self, dropped: Bools, added: Floats) -> Regression:
        """The regression without a few of the design's columns, and with (rows,) `added`.

        That is far quicker than a new fit. It serves for tests, and has no coefficients.
        """
        fit, basis = copy(self), self._basis
        for cached in ("leverage", "variance"):
            vars(fit).pop(cached, None)
        # The directions that the dropped columns bring, unless the others hold them too.
        own = orthonormal(self._whitener[dropped])
        held = own @ (self._whitener.T @ self._gram[:, ~dropped])
        held /= np.sqrt(self._gram.diagonal()[~dropped] + 1e-300)
        shares, turned = np.linalg.eigh(held @ held.T)
        if len(lost := turned[:, shares < RANK_TOLERANCE].T @ own):
            reflections, sizes, *_ = dgeqrf(lost.T)
            basis = dormqr("R", "N", reflections, sizes, basis, len(basis))[0][:, len(lost) :]
        fit._basis, centred = basis, self._centred(added)
        rest = centred - fit._explained(centred)
        basis = np.concatenate([basis.T, (rest @ whitener(rest.T @ rest, _squares(centred))).T]).T
        fit._fit(np.empty((0, basis.shape[1])), basis)
        return fit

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
        return np.asarray(sandwich(self._whitener @ self._basis.T, left_out[:, None] ** 2)[0])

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
                slopes, errors = along[:, response], self.residuals[:, response]
                left, floor = errors - added @ slopes, _ROUNDING * total[response] / freedom
                covariance = sandwich(added.T, leave_one_out(left, leverage)[:, None] ** 2)
                robust = wald(slopes[:, None], covariance + floor * np.eye(width))[0]
                classical = slopes @ slopes / (left @ left / freedom + floor)
                classical /= skewness_inflation(added @ slopes, errors)
                log_p[response] = robust_log_p(classical, robust, width, freedom)
        parts = along**2 / np.where(total > self._rounding, total, np.inf)
        return AddedColumns(log_p, parts.sum(axis=0), to_basis @ along, parts, width, freedom)

    def weighting_log_p(self, columns: Floats) -> Floats:
        """Test that the slopes of the design's `columns` do not depend on the rows' weights.

        They do if their products with the variances add to the fit (DuMouchel and Duncan, 1983).
        """
        return self.test((columns - columns.mean(axis=0)) / self._weights[:, None]).log_p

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
