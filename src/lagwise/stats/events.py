"""An exact test for rare events, where the normal approximation fails."""

import numpy as np

from lagwise.arrays import Floats


def log_coincidence_tail(chances: Floats, observed: int) -> float:
    """The two-sided log p-value of `observed` successes in independent trials with `chances`."""
    counts = np.ones(1)
    for chance in chances:
        counts = np.convolve(counts, [1 - chance, chance])
    tail = min(counts[observed:].sum(), counts[: observed + 1].sum())
    return float(np.log(np.clip(2 * tail, 1e-300, 1.0)))
