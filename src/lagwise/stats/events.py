"""An exact test for rare events, where the normal approximation fails."""

import numpy as np

from lagwise.arrays import Floats


def log_coincidence_tail(chances: Floats, observed: int) -> float:
    """The two-sided log p-value of `observed` successes in independent trials with `chances`."""
    from scipy.stats import poisson_binom

    # The survival function is 1 - cdf, which loses a small tail; the masses do not.
    masses = poisson_binom.pmf(np.arange(len(chances) + 1), chances)
    tail = min(masses[observed:].sum(), masses[: observed + 1].sum())
    return float(np.log(np.clip(2 * tail, 1e-300, 1.0)))
