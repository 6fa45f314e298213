"""Why a pair that is not directly linked still depends: read off the graph of direct links."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from lagwise.arrays import Array, Bools

_UNDIRECTED_LENGTH = 2.5


def driver_name(number: int) -> str:
    return f"hidden {number + 1}"


def explain_pairs(
    direct: Bools, undirected: Bools, others: Bools, explained: Bools, driven: Bools, leaky: Bools
) -> tuple[Array, Array]:
    """The (cause, effect) matrices of status and via.

    `others` are the dependent pairs, `explained` those that other series account for, and
    `driven` is (driver, series). Unless a series is `leaky`, the forecast test has allowed for its
    mediators, so a hidden driver is the likelier reason.
    """
    status = np.full(direct.shape, "", dtype=object)
    via = np.full(direct.shape, None, dtype=object)
    status[others], status[undirected], status[direct] = "faint", "undirected", "direct"
    status[others & direct.T & ~direct] = "reverse"
    causes, effects = np.nonzero(others & ~(undirected | direct | direct.T) & explained)
    # Routes follow the arrows where they can.
    lengths = csr_array(direct) + _UNDIRECTED_LENGTH * csr_array(undirected & ~direct)
    ends = np.union1d(causes, effects)
    # From each series up to its ancestors: how far, and the next step back from each.
    distances, steps = dijkstra(lengths.T, indices=ends, return_predecessors=True)
    for cause, effect in zip(causes, effects, strict=True):
        to_cause, to_effect = distances[np.searchsorted(ends, [cause, effect])]
        onward, around = steps[np.searchsorted(ends, effect)], to_cause + to_effect
        around[[cause, effect]] = np.inf
        drivers = np.flatnonzero(driven[:, cause] & driven[:, effect])
        found: tuple[str, tuple[int | str, ...]]
        if np.isfinite(to_effect[cause]) and (leaky[effect] or not len(drivers)):
            path = [int(onward[cause])]
            while onward[path[-1]] != effect:
                path.append(int(onward[path[-1]]))
            found = "indirect", tuple(path)
        elif len(drivers):
            found = "shared-driver", tuple(map(driver_name, drivers.tolist()))
        elif around.min() < to_cause[effect]:
            found = "shared-driver", (int(around.argmin()),)
        else:
            continue
        status[cause, effect], via[cause, effect] = found
    return status, via
