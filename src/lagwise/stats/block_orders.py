"""The rows of block permutations, compiled. Import this on first use: it loads Numba."""

import numpy as np

from lagwise.arrays import Ints
from lagwise.compiled import compiled


@compiled()
def block_orders(n_rows: int, movable: Ints, starts: Ints, offsets: Ints, length: int) -> Ints:
    """(orders, rows): the `movable` rows, rotated by each offset, in blocks from its `starts`."""
    size, twice = len(movable), np.concatenate((movable, movable))
    orders = np.empty((len(starts), n_rows), dtype=np.int64)
    for slot in range(len(starts)):
        order, place = orders[slot], 0
        if size < n_rows:
            order[:] = np.arange(n_rows)
        for start in starts[slot]:
            count, first = min(length, size - start), start + offsets[slot]
            for k in range(count):
                # Unsigned positions spare the check for counting from the end.
                order[np.uint64(movable[np.uint64(place + k)])] = twice[np.uint64(first + k)]
            place += count
    return orders
