"""Which gaps matter.

A gap is filled from its own series' past. That is harmless in a variable that does not bear on
the response. In one that does, other series stand in for the hidden value and look like causes,
so the rows that rest on it must go.
"""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.windows import Timeline

# A stand-in recovers only part of what a variable explains. If that variable cannot reach this
# level itself, its stand-in cannot pass a test that is corrected for many pairs.
_MATTERS = np.log(0.01)
# Past this loss of rows, the weaker variables are used as filled.
_LEAST_SHARE_KEPT = 0.2


def rows_despite_gaps(
    missing: Bools,
    timeline: Timeline,
    rows: Ints,
    variables: Sequence[Sequence[tuple[int, int]]],
    log_p: Floats,
    least: int = 20,
) -> Ints:
    """Those of `rows` on which everything that matters to a response was really observed.

    Parameters
    ----------
    missing
        (all rows, columns): where the gaps are.
    variables, log_p
        For each term, or block of terms, of a fit on the filled values: the (column, lag) pairs
        that it reads, and its log p-value. Minus infinity says that it matters in any case.
    least
        The fewest rows to keep. The strongest terms have the first claim on the rest.
    """
    fewest = max(_LEAST_SHARE_KEPT * len(rows), least)
    for term in np.argsort(log_p, kind="stable"):
        if log_p[term] > _MATTERS:
            break
        observed = np.ones(len(rows), dtype=bool)
        for column, lag in variables[term]:
            observed &= timeline.complete(missing[:, column], rows, [lag])
        if observed.sum() >= fewest:
            rows = rows[observed]
    return rows
