"""The delays of the links over time, as tables in the original rows."""

from collections.abc import Iterable

import numpy as np

from lagwise.method.base import Table
from lagwise.method.entropy.aligned import AlignedPair

_MOST_ROWS = 2_000_000
# A delay that holds for this share of the rows is listed among the link's lags.
_LEAST_SHARE = 0.05


def delay_tables(links: Iterable[tuple[int, int, AlignedPair]], cells: int) -> dict[str, Table]:
    """The tables "delays" and "lags" of (cause, effect, pair). `cells` is links × rows.

    A lag's strength is the correlation of the pair over the rows at that delay.
    """
    delays, lags = [np.empty((0, 4), dtype=int)], [np.empty((0, 4))]
    for cause, effect, pair in links:
        path, size = pair.path, pair.segments.size
        rows, known = pair.original_rows()[path.known].ravel(), path.delays[path.known]
        columns = cause, effect, rows, np.repeat(pair.in_rows(known), size)
        delays.append(np.column_stack(np.broadcast_arrays(*columns))[:: _stride(cells)].copy())
        for delay in np.flatnonzero(np.bincount(known) > _LEAST_SHARE * len(known)):
            x, y = path.cause[path.delays == delay], path.effect[path.delays == delay]
            strength = abs(x @ y) / (np.sqrt((x @ x) * (y @ y)) or 1.0)
            lags.append(np.array([[cause, effect, pair.in_rows(delay), strength]]))
    return {
        "delays": dict(zip(("cause", "effect", "row", "delay"), np.vstack(delays).T, strict=True)),
        "lags": dict(zip(("cause", "effect", "lag", "strength"), np.vstack(lags).T, strict=True)),
    }


def thinning_notes(cells: int) -> list[str]:
    stride = _stride(cells)
    return [f"The table of delays lists one row in {stride}."] if stride > 1 else []


def _stride(cells: int) -> int:
    return max(-(-cells // _MOST_ROWS), 1)
