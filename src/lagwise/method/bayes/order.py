"""The order of the series within one time step. A same-step edge points from earlier to later."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.errors import SettingError

NEAR_TIE = 0.01  # bits


@dataclass(frozen=True, eq=False)
class StepOrder:
    """Attributes:
    places: each series' place, from 0.
    known: (earlier, later) mask of what the user's knowledge fixes, directly or by a chain.
    tiers: series share a tier if their entropies nearly tie.
    """

    places: Ints
    known: Bools
    tiers: Ints


def require_no_cycle(constraints: Sequence[tuple[str, str]]) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for earlier, later in constraints:
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError as error:
        raise SettingError(
            f"The order constraints form a cycle: {' before '.join(map(repr, error.args[1]))}. "
            "Remove one of them from the settings order and before."
        ) from None


def order_series(
    entropies: Floats, by_name: Ints, constraints: Sequence[tuple[int, int]], last: Bools
) -> StepOrder:
    """Ordering by variable deletion, corrected by (earlier, later) `constraints`.

    The paper repeatedly takes the series i with H(i | j) / H(i) ≤ H(j | i) / H(j) for every j.
    As H(i | j) = H(i) - I(i; j), that is a sort by entropy. Near ties go by name, and the series
    marked `last` follow the others. A constraint that contradicts earlier ones is passed over.
    """
    count = len(entropies)
    rising = np.argsort(entropies, kind="stable")
    tiers = np.empty(count, dtype=int)
    tiers[rising] = np.cumsum(np.diff(entropies[rising], prepend=-np.inf) >= NEAR_TIE)
    known = np.eye(count, dtype=bool)
    for earlier, later in constraints:
        if not known[later, earlier] and not known[earlier, later]:
            known[known[:, earlier].copy()] |= known[later]
    np.fill_diagonal(known, False)
    preferred = np.lexsort((by_name, tiers, last))
    places, waiting = np.empty(count, dtype=int), known.sum(axis=0)
    for place in range(count):
        series = preferred[np.argmax(waiting[preferred] == 0)]
        places[series], waiting[series] = place, -1
        waiting -= known[series]
    return StepOrder(places, known, tiers)
