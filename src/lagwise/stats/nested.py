"""Many small nested regressions from one Gram matrix. Variables are rows."""

from collections.abc import Sequence
from itertools import chain
from math import log1p

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf

from lagwise.arrays import Floats

# Standard deviations beyond which a value counts only by its square root.
_TAIL = 4.0


class NestedRegressions:
    """A gain is the fall in the log of the error variance that some regressors bring."""

    def __init__(self, *blocks: Floats) -> None:
        self.variables = variables = np.concatenate(blocks, dtype=float)
        self.rows, self.means = variables.shape[1], variables.mean(axis=1)
        self.gram = variables @ variables.T - self.rows * np.outer(self.means, self.means)
        self.gram.flat[:: len(variables) + 1] += 1e-7 * (self.rows + self.gram.diagonal())

    def gains(self, response: int, given: Sequence[int], *blocks: Sequence[int]) -> list[float]:
        """The gain of each block, given those before it."""
        order = [*given, *chain(*blocks), response]
        last = dpotrf(self.gram.take(order, 0).take(order, 1), lower=True, clean=False)[0][-1]
        squares, end, gains = (last * last).tolist(), len(order) - 1, []
        left = squares[end] + 1e-300
        for block in reversed(blocks):
            explained = sum(squares[end - len(block) : end])
            gains.append(log1p(explained / left))
            left, end = left + explained, end - len(block)
        return gains[::-1]

    def evidence(self, response: int, given: Sequence[int], *blocks: Sequence[int]) -> list[float]:
        """The same as the log of about an F statistic."""
        freedom = max(self.rows - len(given) - sum(map(len, blocks)), 1)
        gains = zip(self.gains(response, given, *blocks), blocks, strict=True)
        return [log1p(gain * freedom / max(len(block), 1)) for gain, block in gains]

    def slopes(self, response: int, given: Sequence[int]) -> Floats:
        near = self.gram.take(given, 0)
        return np.asarray(dposv(near.take(given, 1), near[:, response])[1])

    def errors(self, *regressions: tuple[int, Sequence[int]]) -> Floats:
        """The z-scored errors of each (response, given) regression."""
        weights = np.zeros((len(regressions), len(self.gram)))
        for own, (response, given) in zip(weights, regressions, strict=True):
            own[list(given)], own[response] = -self.slopes(response, given), 1.0
        return standard(weights @ self.variables)


def standard(values: Floats) -> Floats:
    """Z-scores along the last axis, with the far tails drawn in so that no one row decides."""
    share = 1 / max(values.shape[-1], 1)
    values = (values - np.add.reduce(values, -1, keepdims=True) * share).astype(np.float32)
    squares = values * values
    values /= np.sqrt(
        np.sqrt(squares + _TAIL**2 * share * np.add.reduce(squares, -1, keepdims=True) + 1e-30)
    )
    values -= np.add.reduce(values, -1, keepdims=True) * share
    values /= np.sqrt(np.vecdot(values, values) * share + 1e-20)[..., None]
    return np.asarray(values)
