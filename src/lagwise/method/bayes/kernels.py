"""Counting, compiled. Import this on first use: it loads Numba."""

import numpy as np
from numba import njit

from lagwise.arrays import Array, Floats, Ints

_ODD, _PAIRS, _NIBBLES, _BYTES = (
    np.uint64(int(digits * 8, 16)) for digits in ("55", "33", "0f", "01")
)


@njit(nogil=True, cache=True)
def count(cells: Ints, columns: Ints, base: Ints, tables: Ints) -> None:
    """Count each column's states against `base`, into (columns, base, state). -1 is a gap."""
    for slot in range(len(columns)):
        states, table = cells[columns[slot]], tables[slot]
        for row in range(len(base)):
            if base[row] >= 0 and states[row] >= 0:
                table[np.uint32(base[row]), np.uint32(states[row])] += 1


@njit(nogil=True, cache=True)
def _ones(word: np.uint64) -> int:
    """The number of set bits. The compiler knows this idiom, and emits one instruction."""
    word = word - ((word >> np.uint64(1)) & _ODD)
    word = (word & _PAIRS) + ((word >> np.uint64(2)) & _PAIRS)
    word = (word + (word >> np.uint64(4))) & _NIBBLES
    return np.int64((word * _BYTES) >> np.uint64(56))  # type: ignore[return-value]


@njit(nogil=True, cache=True)
def pair_information(
    bits: Array, planes: Ints, words: Ints, n_log_n: Floats, totals: Ints, out: Floats
) -> None:
    """What each pair of columns tells of a child given its parents, counting 64 rows at a time.

    Args:
        bits: a row of bits for each state of each column, sorted by (parents' states, child's).
        planes: where each column's states start in `bits`.
        words: where each (parents' states, child's state) starts in a row of bits.
        n_log_n: n log2 n, by n.
        totals: scratch, one for each state of the child.
        out: (2, columns, columns), to hold the bits of information and the rows counted.
    """
    states = len(totals)
    for a in range(len(planes) - 1):
        for b in range(a + 1, len(planes) - 1):
            information, rows = 0.0, 0
            for start in range(0, len(words) - 1, states):
                stratum = 0
                for state in range(states):
                    totals[state] = 0
                for i in range(planes[a], planes[a + 1]):
                    for j in range(planes[b], planes[b + 1]):
                        both = 0
                        for state in range(states):
                            n = 0
                            for word in range(words[start + state], words[start + state + 1]):
                                n += _ones(bits[i, np.uint64(word)] & bits[j, np.uint64(word)])
                            information += n_log_n[n]
                            totals[state] += n
                            both += n
                        information -= n_log_n[both]
                        stratum += both
                for state in range(states):
                    information -= n_log_n[totals[state]]
                information += n_log_n[stratum]
                rows += stratum
            out[0, a, b], out[1, a, b] = information, rows
