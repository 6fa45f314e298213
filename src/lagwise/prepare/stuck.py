"""Stretches in which a sensor repeats its last reading."""

import numpy as np

from lagwise.arrays import Bools, Floats

# Were repeats this seldom and by chance, a hold of that many rows would come once in 1e9.
_SELDOM, _LEAST_HOLD = 0.05, 8


def stuck_rows(values: Floats) -> Bools:
    """The rows where a series that seldom repeats itself holds its last value for long.

    Series that freeze together, as in an outage, would seem to foretell each other. A value that
    is held more than once, such as a floor or a ceiling, is a reading.
    """
    starts = np.append(True, values[1:] != values[:-1])
    if np.count_nonzero(~starts) < _LEAST_HOLD - 1:
        return np.zeros(len(values), dtype=bool)
    run = np.cumsum(starts) - 1
    lengths = np.bincount(run)
    held = np.flatnonzero(lengths > 1)
    if len(held) > _SELDOM * len(lengths):
        return np.zeros(len(values), dtype=bool)
    _, level, times = np.unique(values[starts][held], return_inverse=True, return_counts=True)
    return np.isin(run, held[(times[level] == 1) & (lengths[held] >= _LEAST_HOLD)]) & ~starts
