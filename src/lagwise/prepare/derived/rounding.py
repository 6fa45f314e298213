"""How finely each series was written down, which bounds what a formula may miss it by."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats

_SAMPLE = 64
_MOST_DIGITS = 13  # beyond these, the error of a float is no longer small against the last digit


@dataclass(frozen=True)
class Rounding:
    """For each series its last decimal place (0 if it has none), and its significant digits."""

    grid: Floats
    digits: Floats

    @classmethod
    def of(cls, columns: Iterable[Floats]) -> "Rounding":
        samples = np.array([_sample(column) for column in columns]).reshape(-1, _SAMPLE).T
        sizes = 10 ** _exponent(samples)
        top = sizes.max(axis=0)
        with np.errstate(over="ignore"):
            digits = np.where((samples.astype(np.float32) == samples).all(axis=0), 7.0, 15.0)
        error = 10 ** (0.5 - digits)  # of the float itself, relative to its size
        grid = np.zeros(len(top))
        for count in range(_MOST_DIGITS, 0, -1):
            shifted = samples * 10.0 ** (count - 1)
            grid = np.where(_are_whole(shifted / top, error), top / 10.0 ** (count - 1), grid)
            digits = np.where(_are_whole(shifted / sizes, error), count, digits)
        return cls(grid, digits)

    def __getitem__(self, series: Any) -> "Rounding":
        return Rounding(self.grid[series], self.digits[series])

    def steps(self, values: Floats) -> Floats:
        """The distance from each value to the next one that could have been written."""
        return np.asarray(np.maximum(self.grid, 10 ** (_exponent(values) + 1 - self.digits)))


def _sample(column: Floats) -> Floats:
    spread, sample = column[:: len(column) // (16 * _SAMPLE) + 1], np.zeros(_SAMPLE)
    known = spread[np.abs(spread) > 0]
    known = known[:: len(known) // _SAMPLE + 1]
    sample[: len(known)] = known
    return sample


def _exponent(values: Floats) -> Floats:
    return np.floor(np.log10(np.fmax(np.abs(values), 1e-280)))


def _are_whole(values: Floats, error: Floats) -> Bools:
    allowed = np.minimum(error * np.abs(values).max(axis=0), 0.01)
    return np.asarray(np.abs(values - np.rint(values)).max(axis=0) <= allowed)
