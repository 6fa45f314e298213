"""False-discovery control."""

import numpy as np

from lagwise.arrays import Floats


def benjamini_hochberg(p_values: Floats) -> Floats:
    """The q-value of each test. A NaN stays NaN, and still counts towards the family."""
    # This equals SciPy's false_discovery_control, whose import would add 0.5 s to every run.
    # There may be 100 million tests, so one array is worked on in place.
    order = np.argsort(p_values)
    scaled = p_values[order].astype(float, copy=False)
    known = scaled[: np.searchsorted(scaled, np.nan)]
    known *= len(scaled)
    known /= np.arange(1, len(known) + 1, dtype=np.int32)
    np.minimum.accumulate(known[::-1], out=known[::-1])
    np.minimum(known, 1.0, out=known)
    q_values = np.empty(len(scaled))
    q_values[order] = scaled
    return q_values
