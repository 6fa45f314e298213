"""Conditional mutual information from nearest neighbours (Frenzel and Pompe 2007)."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats, Ints
from lagwise.compiled import compiled


def neighbour_entropies(
    present: Floats, state: Floats, sources: Floats, rows: Ints, lags: range, neighbours: int
) -> Floats:
    """(series, lags): I(present; source at a lag | state) in bits, under the maximum norm.

    Parameters
    ----------
    present, state
        (rows,) and (rows, dimensions), with no gaps or ties.
    sources
        (series, all rows), with no gaps or ties.
    """
    order = np.argsort(state[:, 0], kind="stable")
    present, state, rows = present[order], np.ascontiguousarray(state[order]), rows[order]
    digamma = special.digamma(np.arange(len(rows) + 1.0) + 1)
    nearest = np.empty(min(neighbours, len(rows) - 1))
    nats = [
        [_estimate(present, state, source[rows - lag], digamma, nearest) for lag in lags]
        for source in sources
    ]
    return np.array(nats) / np.log(2)


@compiled()
def _estimate(
    present: Floats, state: Floats, source: Floats, digamma: Floats, nearest: Floats
) -> float:
    """Rows are sorted by the state's first dimension, so only a slab around each is searched."""
    size, last, total = len(present), len(nearest) - 1, 0.0
    for i in range(size):
        nearest[:] = np.inf
        for step in (-1, 1):
            j = i + step
            while 0 <= j < size and abs(state[j, 0] - state[i, 0]) < nearest[last]:
                distance = max(abs(present[j] - present[i]), abs(source[j] - source[i]))
                if distance < nearest[last]:
                    distance, slot = max(distance, _apart(state, i, j)), last
                    if distance < nearest[last]:
                        while slot > 0 and nearest[slot - 1] > distance:
                            nearest[slot] = nearest[slot - 1]
                            slot -= 1
                        nearest[slot] = distance
                j += step
        radius, alone, with_present, with_source = nearest[last], 0, 0, 0
        for step in (-1, 1):
            j = i + step
            while 0 <= j < size and abs(state[j, 0] - state[i, 0]) < radius:
                if state.shape[1] == 1 or _apart(state, i, j) < radius:
                    alone += 1
                    with_present += abs(present[j] - present[i]) < radius
                    with_source += abs(source[j] - source[i]) < radius
                j += step
        total += digamma[alone] - digamma[with_present] - digamma[with_source]
    return digamma[last] + total / size


@compiled(inline="always")
def _apart(state: Floats, i: int, j: int) -> float:
    distance = 0.0
    for dimension in range(state.shape[1]):
        distance = max(distance, abs(state[j, dimension] - state[i, dimension]))
    return distance
