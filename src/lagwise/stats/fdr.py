"""False-discovery control."""

import numpy as np

from lagwise.arrays import Floats


def benjamini_hochberg(p_values: Floats) -> Floats:
    """The q-value of each test. A NaN stays NaN, and still counts towards the family."""
    from scipy.stats import false_discovery_control

    q_values = false_discovery_control(np.clip(np.nan_to_num(p_values, nan=1.0), 0, 1))
    return np.where(np.isnan(p_values), np.nan, q_values)
