"""The test of the directions that a cause adds to a kernel's feature space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.kernel.features import principal_directions
from lagwise.stats.least_squares import solve
from lagwise.stats.tails import log_f_tail

_LEAST_FREEDOM = 5


@dataclass(frozen=True, eq=False)
class Gain:
    """What a cause adds for one response.

    Attributes:
        squares: the squared correlation of each added direction with the response's errors.
        freedom: the rows less the dimensions of the model without the cause.
    """

    log_p: float
    squares: Floats
    freedom: int

    @property
    def index(self) -> float:
        """The share of the squared errors that is removed: 1 - S1/S0."""
        return float(self.squares.sum())

    @property
    def excess(self) -> float:
        """The index, less what as many useless directions would remove."""
        return max(1 - (1 - self.index) * self.freedom / (self.freedom - len(self.squares)), 0.0)

    def component_log_p(self) -> Floats:
        statistics = (self.freedom - 1) * self.squares / np.maximum(1 - self.squares, 1e-15)
        return log_f_tail(statistics, 1, self.freedom - 1)


class Restricted:
    """The least-squares model of (rows, responses) on `features` that leave the cause out.

    Each row is divided by its `scale`.
    """

    def __init__(self, features: Floats, responses: Floats, scale: Floats) -> None:
        self.roots = 1 / scale[:, None]
        centred = np.column_stack([np.ones(len(features)), features - features.mean(axis=0)])
        self.basis = principal_directions(self.roots * centred, 1e-12)
        self.errors = self.rest(responses)
        self.leverage = (self.basis**2).sum(axis=1)
        self.freedom = len(features) - self.basis.shape[1]

    def rest(self, columns: Floats) -> Floats:
        centred = self.roots * (columns - columns.mean(axis=0))
        return centred - self.basis @ (self.basis.T @ centred)

    def gain(self, features: Floats) -> Gain | None:
        """What `features` add to the best response, or None if they leave no rows to judge by."""
        added = principal_directions(self.rest(features), 1e-9, float((features**2).sum()))
        if self.freedom - added.shape[1] < _LEAST_FREEDOM:
            return None
        spare = np.maximum(1 - self.leverage - (added**2).sum(axis=1), 1e-6)
        gains = [self._tested(added, errors, spare) for errors in self.errors.T]
        best = min(gains, key=lambda gain: gain.log_p)
        return Gain(min(best.log_p + np.log(len(gains)), 0.0), best.squares, self.freedom)

    def _tested(self, added: Floats, errors: Floats, spare: Floats) -> Gain:
        """By the smaller of the F and the HC3 Wald statistics.

        Products of heavy-tailed inputs fool the first; rare events fool the second.
        """
        count, total = added.shape[1], float(errors @ errors)
        if not count or total < 1e-10 * len(errors):
            return Gain(0.0, np.zeros(count), self.freedom)
        slopes, freedom = errors @ added, self.freedom - count
        left = errors - added @ slopes
        floor = 1e-14 * total / freedom
        classical = slopes @ slopes / (left @ left / freedom + floor)
        weighted = added * (left / spare)[:, None]
        robust = slopes @ solve(weighted.T @ weighted + floor * np.eye(count), slopes)
        log_p = log_f_tail(np.array(min(classical, robust) / count), count, freedom)
        return Gain(float(log_p), slopes**2 / total, self.freedom)
