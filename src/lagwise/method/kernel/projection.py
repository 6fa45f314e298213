"""The test of the directions that a cause adds to a kernel's feature space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.stats.regression import Regression
from lagwise.stats.tails import log_f_tail

_LEAST_FREEDOM = 5


@dataclass(frozen=True, eq=False)
class Gain:
    """What a cause adds for one response.

    Attributes
    ----------
    squares
        The squared correlation of each added direction with the response's errors.
    freedom
        The rows less the dimensions of the model without the cause.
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


def best_gain(model: Regression, features: Floats) -> Gain | None:
    """What `features` add to the best response, or None if they leave no rows to judge by."""
    added = model.test(features)
    if added.freedom < _LEAST_FREEDOM:
        return None
    best = int(added.log_p.argmin())
    log_p = min(added.log_p[best] + np.log(len(added.log_p)), 0.0)
    return Gain(float(log_p), added.components[:, best], model.freedom)
