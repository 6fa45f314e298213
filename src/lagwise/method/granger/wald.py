"""Wald tests that a cause's lags are all zero, for many pairs from one factorisation."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from lagwise.arrays import Floats, Ints
from lagwise.method.granger.design import Design
from lagwise.stats.least_squares import invert, moments
from lagwise.stats.tails import log_f_tail
from lagwise.stats.windows import in_chunks

# A perfect fit is given this residual variance, so that its statistics stay finite.
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Tests:
    """Arrays of (causes, responses); the last two have a leading axis of lags."""

    log_p: Floats
    statistic: Floats
    strength: Floats
    slopes: Floats
    lag_statistics: Floats


class Regression:
    """Every column of `design.values` regressed on the design, over `rows`."""

    def __init__(self, design: Design, rows: Ints) -> None:
        self.design, self.rows = design, rows
        width = design.width
        found = moments(design.with_responses, width + len(design.owner), rows, design.groups[rows])
        self.means, self.group_sizes = found.means, found.sizes
        self.inverse, self.unresolved = invert(found.gram[:width, :width])
        cross = found.gram[:width, width:]
        self.coefficients = self.inverse @ cross
        rank = width - self.unresolved.shape[1]
        self.freedom = len(rows) - rank - np.count_nonzero(found.sizes)
        errors = np.diag(found.gram)[width:] - np.sum(self.coefficients * cross, axis=0)
        self.variance = np.maximum(errors / max(self.freedom, 1), _LEAST_VARIANCE)

    def test(self, causes: Ints, responses: Ints, robust: bool) -> Tests:
        """F tests of each cause on each response: classical, or with the HC3 covariance."""
        design = self.design
        blocks = [design.tested_columns(cause) for cause in causes]
        sandwiches = self._sandwiches([b.ravel() for b in blocks], responses) if robust else None
        shape = (len(causes), len(responses))
        log_p, statistic, strength = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        slopes, lag_statistics = np.zeros((2, design.order, *shape))
        variance = self.variance[responses]
        for k, block in enumerate(blocks):
            columns = block.ravel()
            basis = self._testable(columns)
            if not basis.shape[1]:
                continue
            estimates = self.coefficients[np.ix_(columns, responses)]
            classical = self.inverse[np.ix_(columns, columns)] * variance[:, None, None]
            wald = plain = _quadratic_form(estimates, classical, basis)
            covariance = classical
            if sandwiches is not None:
                exact = variance <= _LEAST_VARIANCE
                covariance = sandwiches[k] + classical * np.where(exact, 1, 1e-12)[:, None, None]
                wald = _quadratic_form(estimates, covariance, basis)
                # A sandwich built on a handful of events can be far too small.
                lumpy = design.lumpy[responses] | design.lumpy[design.owner == causes[k]].any()
                wald = np.where(lumpy, np.minimum(wald, plain), wald)
            statistic[k] = wald / basis.shape[1]
            log_p[k] = log_f_tail(statistic[k], basis.shape[1], self.freedom)
            strength[k] = np.sqrt(plain / (plain + self.freedom))
            spreads = np.diagonal(covariance, axis1=1, axis2=2).T + 1e-300
            lag_statistics[:, k] = (estimates**2 / spreads).reshape(*block.shape, -1).max(axis=1)
            slopes[:, k] = estimates.reshape(*block.shape, -1)[:, 0]
        return Tests(log_p, statistic, strength, slopes, lag_statistics)

    def _testable(self, columns: Ints) -> Floats:
        """A basis of those combinations of `columns` that no other column can stand in for."""
        tangled = self.unresolved[columns]
        if not tangled.size:
            return np.eye(len(columns))
        directions, sizes, _ = linalg.svd(tangled)
        return directions[:, np.count_nonzero(sizes > 1e-4) :]

    def _sandwiches(self, blocks: list[Ints], responses: Ints) -> list[Floats]:
        """For each block of coefficients, its HC3 covariance: (responses, size, size)."""
        design, width = self.design, self.design.width
        sums: list[Floats] = [
            np.zeros((len(responses), len(block), len(block))) for block in blocks
        ]
        for piece in in_chunks(self.rows, 2 * width):
            rows = self.rows[piece]
            groups = design.groups[rows]
            centred = design.with_responses(rows) - self.means[groups]
            predictors = centred[:, :width]
            errors = centred[:, width + responses] - predictors @ self.coefficients[:, responses]
            influence = self.inverse @ predictors.T
            leverage = np.einsum("ct,tc->t", influence, predictors) + 1 / self.group_sizes[groups]
            squares = (errors / np.maximum(1 - leverage, 1e-4)[:, None]) ** 2
            for total, block in zip(sums, blocks, strict=True):
                part = influence[block]
                if len(block) < len(responses):
                    for row, one in enumerate(part):
                        total[:, row] += ((part * one) @ squares).T
                else:
                    for response, weights in enumerate(squares.T):
                        total[response] += (part * weights) @ part.T
        return sums


def _quadratic_form(estimates: Floats, covariance: Floats, basis: Floats) -> Floats:
    """bᵀ Cov⁻¹ b within `basis`, for each response."""
    reduced = (basis.T @ estimates).T
    solved = np.linalg.solve(basis.T @ covariance @ basis, reduced[:, :, None])[:, :, 0]
    return np.maximum(np.sum(reduced * solved, axis=1), 0.0)
