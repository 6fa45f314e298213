"""How finely each series was written down, which bounds what a formula may miss it by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats

_SAMPLE = 64
_MOST_DIGITS = 13  # beyond these, the error of a float is no longer small against the last digit


@dataclass(frozen=True)
class Rounding:
    """A series' last decimal place (0 if it has none), and its significant digits."""

    grid: float
    digits: float

    def steps(self, values: Floats) -> Floats:
        """The distance from each value to the next one that could have been written."""
        return np.asarray(np.maximum(self.grid, 10 ** (_exponent(values) + 1 - self.digits)))


def roundings(columns: Sequence[Floats]) -> list[Rounding]:
    samples = np.zeros((_SAMPLE, len(columns)))
    for position, column in enumerate(columns):
        spread = column[:: len(column) // (16 * _SAMPLE) + 1]
        known = spread[np.abs(spread) > 0]
        known = known[:: len(known) // _SAMPLE + 1]
        samples[: len(known), position] = known
    exponents = _exponent(samples)
    top = exponents.max(axis=0)
    grid = np.zeros(len(columns))
    with np.errstate(over="ignore"):
        digits = np.where((samples.astype(np.float32) == samples).all(axis=0), 7.0, 15.0)
    error = 10 ** (0.5 - digits)  # of the float itself, relative to its size
    for count in range(_MOST_DIGITS, 0, -1):
        place = 10 ** (top + 1 - count)
        grid = np.where(_are_whole(samples / place, error), place, grid)
        digits = np.where(_are_whole(samples / 10 ** (exponents + 1 - count), error), count, digits)
    return [Rounding(*pair) for pair in zip(grid.tolist(), digits.tolist(), strict=True)]


def _exponent(values: Floats) -> Floats:
    return np.floor(np.log10(np.fmax(np.abs(values), 1e-280)))


def _are_whole(values: Floats, error: Floats) -> np.ndarray:
    allowed = np.minimum(error * np.abs(values).max(axis=0), 0.01)
    return np.asarray((np.abs(values - np.rint(values)) <= allowed).all(axis=0))
