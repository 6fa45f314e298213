"""The block bootstrap."""

from itertools import pairwise

import numpy as np

from lagwise.arrays import Ints
from lagwise.stats.windows import Timeline

_ROWS_PER_LAG = 6


def block_resample(timeline: Timeline, max_lag: int, generator: np.random.Generator) -> Ints:
    """Rows of blocks drawn with replacement, in time order. A short run is one block.

    Each block brings the `max_lag` rows before it, so that it loses none of its own to lags.
    """
    length = max(_ROWS_PER_LAG * max_lag, int(np.sqrt(len(timeline))))
    length = min(length, max(len(timeline) // 5, 1))
    blocks = []
    for start, stop in pairwise(timeline.bounds):
        cuts = np.linspace(start, stop, max((stop - start) // length, 1) + 1).astype(int)
        blocks += [np.arange(max(a - max_lag, start), b) for a, b in pairwise(cuts)]
    drawn = np.sort(generator.integers(len(blocks), size=len(blocks)))
    return np.concatenate([blocks[k] for k in drawn])
