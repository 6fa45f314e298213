"""False-discovery control."""

import numpy as np

from lagwise.arrays import Floats


def benjamini_hochberg(p_values: Floats) -> Floats:
    """The q-value of each test. A NaN stays NaN, and still counts towards the family."""
    # This equals SciPy's false_discovery_control, whose import would add 0.5 s to every run.
    known = np.nan_to_num(p_values, nan=1.0)
    order = np.argsort(known, kind="stable")
    scaled = known[order] * len(known) / np.arange(1, len(known) + 1)
    q_values = np.empty(len(known))
    q_values[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1.0)
    return np.where(np.isnan(p_values), np.nan, q_values)
