"""Why a pair that is not directly linked still depends: read off the graph of direct links."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from lagwise.arrays import Array, Bools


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
    status = np.full(direct.shape, "", dtype="U13")
    via = np.full(direct.shape, None, dtype=object)
    status[others], status[undirected], status[direct] = "faint", "undirected", "direct"
    causes, effects = np.nonzero((status == "faint") & explained)
    upstream = csr_array((direct | undirected).T)
    # For each series: its ancestors, nearest first, and the next step from each towards it.
    routes = {k: breadth_first_order(upstream, k) for k in np.union1d(causes, effects)}
    for cause, effect in zip(causes, effects, strict=True):
        above_cause, (above_effect, onward) = routes[cause][0], routes[effect]
        shared = above_effect[1:][np.isin(above_effect[1:], above_cause[1:])]
        drivers = np.flatnonzero(driven[:, cause] & driven[:, effect])
        if cause in above_effect and (leaky[effect] or not len(drivers)):
            path = [int(onward[cause])]
            while onward[path[-1]] != effect:
                path.append(int(onward[path[-1]]))
            found = "indirect", tuple(path)
        elif len(drivers):
            found = "shared-driver", tuple(map(driver_name, drivers))
        elif len(shared) and effect not in above_cause:
            found = "shared-driver", (int(shared[0]),)
        else:
            continue
        status[cause, effect], via[cause, effect] = found
    return status, via
