"""Compiled counts of symbols, and the transfer entropy that they give."""

import numpy as np
from numba import njit

from lagwise.arrays import Floats, Ints


def transfer_entropies(
    present: Ints, state: Ints, sources: Ints, rows: Ints, lags: Ints | range
) -> Floats:
    """I(present; source at a lag | state), and I(present; source at a lag), in bits.

    Args:
        present, state: the effect's symbols at each of `rows`, with no gaps.
        sources: (series, all rows) symbols. A gap, -1, leaves its row out.

    Returns:
        (series, lags, 2).
    """
    n_present, n_states = int(present.max(initial=0)) + 1, int(state.max(initial=0)) + 1
    counts = np.zeros((n_states, n_present, int(sources.max(initial=0)) + 2), dtype=np.int64)
    starts = (state * n_present + present) * counts.shape[2] + 1
    found = np.zeros((len(sources), len(lags), 2))
    _count(
        starts.astype(np.int64),
        np.ascontiguousarray(sources, dtype=np.int16),
        rows.astype(np.int64),
        np.array(lags, dtype=np.int64),
        counts,
        np.zeros_like(counts[:1]),
        found,
    )
    return found


def information(first: Ints, second: Ints, given: Ints) -> float:
    """I(first; second | given) in bits, over the rows where all three are known."""
    rows = np.flatnonzero((first >= 0) & (given >= 0))
    return float(
        transfer_entropies(first[rows], given[rows], second[None], rows, range(1))[0, 0, 0]
    )


@njit(nogil=True, cache=True)
def _count(
    starts: Ints, sources: Ints, rows: Ints, lags: Ints, counts: Ints, pooled: Ints, found: Floats
) -> None:
    cells, pooled_cells = counts.reshape(-1), pooled.reshape(-1)
    for series in range(len(sources)):
        source = sources[series]
        for slot in range(len(lags)):
            cells[:] = 0
            pooled_cells[:] = 0
            lag = lags[slot]
            for i in range(len(rows)):
                # Unsigned positions spare the check for counting from the end.
                cells[np.uint64(starts[i] + source[np.uint64(rows[i] - lag)])] += 1
            for start in range(0, len(cells), len(pooled_cells)):
                for cell in range(len(pooled_cells)):
                    pooled_cells[cell] += cells[start + cell]
            found[series, slot, 0] = _information(counts)
            found[series, slot, 1] = _information(pooled)


@njit(nogil=True, cache=True)
def _information(counts: Ints) -> float:
    """From (state, present, source) counts, whose first source column holds the gaps."""
    total, nats = 0, 0.0
    for state in range(counts.shape[0]):
        in_state = 0
        for present in range(counts.shape[1]):
            in_row = 0
            for source in range(1, counts.shape[2]):
                in_row += counts[state, present, source]
                nats += _n_log_n(counts[state, present, source])
            nats -= _n_log_n(in_row)
            in_state += in_row
        for source in range(1, counts.shape[2]):
            in_column = 0
            for present in range(counts.shape[1]):
                in_column += counts[state, present, source]
            nats -= _n_log_n(in_column)
        nats += _n_log_n(in_state)
        total += in_state
    return nats / total / np.log(2.0) if nats > 1e-12 * total else 0.0


@njit(nogil=True, cache=True)
def _n_log_n(count: int) -> float:
    return count * np.log(count) if count > 1 else 0.0
