"""The one recursion by which every model is carried forward."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from lagwise.arrays import Floats, Ints


@runtime_checkable
class Predictor(Protocol):
    """A model that sees one step ahead, in the levels of the prepared series.

    Attributes
    ----------
    lags
        How many rows it needs before the one that it predicts.
    effects
        The series that it predicts.
    noise
        The (series, series) covariance of its errors, or None if that is not known.
    """

    @property
    def lags(self) -> int: ...

    @property
    def effects(self) -> Ints: ...

    @property
    def noise(self) -> Floats | None: ...

    def one_step(self, levels: Floats, rows: Ints) -> Floats:
        """Like the (rows, series) `levels` of one run: forecasts at `rows`, and NaN elsewhere."""


def roll(step: Callable[[Floats, int], Floats], past: Floats, steps: int) -> Floats:
    """The `steps` rows after `past`.

    `step(course, k)` gives the k-th of them from the course so far, whose last row is the one to
    be found. That row is NaN, and `step` may write to it.
    """
    course = np.concatenate([past, np.full((steps, *past.shape[1:]), np.nan)])
    for k, row in enumerate(range(len(past), len(course))):
        course[row] = step(course[: row + 1], k)
    return course[len(past) :]


def square_root(covariance: Floats) -> Floats:
    """The symmetric root of the nearest positive semi-definite matrix."""
    strengths, directions = np.linalg.eigh(covariance)
    return np.asarray((directions * np.sqrt(np.maximum(strengths, 0.0))) @ directions.T)
