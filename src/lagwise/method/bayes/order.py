"""The order of the series within one time step. A same-step edge points from earlier to later."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.errors import SettingError

_NEAR_TIE = 0.01  # bits


@dataclass(frozen=True, eq=False)
class StepOrder:
    """The order of the series within a step.

    Attributes
    ----------
    places
        Each series' place, from 0.
    known
        (earlier, later) mask of what the constraints fix, directly or by a chain.
    """

    places: Ints
    known: Bools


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


def entropy_tiers(entropies: Floats) -> Ints:
    """The paper's ordering by variable deletion, in which series that nearly tie share a tier.

    The paper repeatedly takes the series i with H(i | j) / H(i) ≤ H(j | i) / H(j) for every j.
    As H(i | j) = H(i) - I(i; j), that is a sort by entropy.
    """
    rising, tiers = np.argsort(entropies, kind="stable"), np.empty(len(entropies), dtype=int)
    tiers[rising] = np.cumsum(np.diff(entropies[rising], prepend=-np.inf) >= _NEAR_TIE)
    return tiers


def order_series(
    preferred: Ints, constraints: Sequence[tuple[int, int]], neighbours: Bools | None = None
) -> StepOrder:
    """The series as `preferred`, corrected by (earlier, later) `constraints`.

    A constraint that contradicts earlier ones is passed over. Where there is a choice, the next
    series is that with most `neighbours` already placed, so that the order invents no collider.
    """
    count = len(preferred)
    known = np.eye(count, dtype=bool)
    for earlier, later in constraints:
        if not known[later, earlier] and not known[earlier, later]:
            known[known[:, earlier].copy()] |= known[later]
    np.fill_diagonal(known, False)
    places, waiting, placed = np.empty(count, dtype=int), known.sum(axis=0), np.zeros(count)
    for place in range(count):
        series = preferred[np.argmax(np.where(waiting == 0, placed, -1)[preferred])]
        places[series], waiting[series] = place, -1
        waiting -= known[series]
        placed += 0 if neighbours is None else neighbours[series]
    return StepOrder(places, known)
