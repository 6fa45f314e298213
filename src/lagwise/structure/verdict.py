"""From predictive links to direct ones: find the skeletons, orient them, and explain the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from lagwise.arrays import Array, Bools, Floats
from lagwise.model.data import ModelData
from lagwise.stats.terms import Term
from lagwise.structure.by_model import modelled_skeleton
from lagwise.structure.by_separation import separated_skeleton
from lagwise.structure.candidates import Candidates
from lagwise.structure.cluster import Cluster, Drivers, Skeleton, clusters, readable
from lagwise.structure.orient import orient
from lagwise.task import Task

_UNDIRECTED_LENGTH = 2.5

Skeletons = list[tuple[Cluster, Skeleton]]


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
    causes, effects = np.nonzero(others & ~undirected & ~direct & explained)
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


@dataclass(frozen=True, eq=False)
class Structure:
    """The direct links, and all else that the result says of them. Matrices are (cause, effect).

    Attributes
    ----------
    within, undirected
        The direct links that act within a step, and the adjacent pairs that have no direction.
    source, terms
        The model's columns, with the hidden drivers last, and the revised terms of those columns
        whose causes are not simply the ones that the search found.
    floored
        The series among which links had to pass a floor, as no sparse model fitted.
    """

    status: Array
    via: Array
    within: Bools
    undirected: Bools
    source: ModelData
    terms: dict[int, list[Term]]
    floored: Bools
    drivers: Drivers


def direct_links(
    task: Task,
    source: ModelData,
    predictive: Bools,
    coupling: Floats,
    strength: Floats,
    searched: Mapping[int, Sequence[Term]],
) -> Structure:
    """Decide which dependent pairs are directly linked."""
    unread = ~readable(source)
    found = [
        (cluster, skeleton)
        for cluster in clusters(task, source, predictive, coupling, strength)
        if (skeleton := _skeleton(cluster))
    ]
    explained, floor = _leakage(found, unread)
    drivers = _all_drivers(task, found)
    lags, undirected = _arrows(task, found, predictive, coupling, unread, floor)
    if len(drivers.loadings):
        source = source.with_hidden(drivers.draws)
    candidates = Candidates.of(task, source, searched, lags, drivers.loadings)
    for cause, effect in np.argwhere(lags.any(axis=0) & ~predictive & task.examined).tolist():
        lags[:, cause, effect] &= candidates.confirm(cause, effect)
    direct = np.asarray(lags.any(axis=0))
    if task.max_lag != 0:
        # A link that is under the floor as a whole has no part that is over it.
        doubted = predictive & ~direct & (strength**2 > -np.expm1(-floor))
        direct |= candidates.beyond_the_skeleton(doubted, floor)
    driven, floored = np.count_nonzero(drivers.loadings, axis=1) > 0, floor.max(axis=0) > 0
    others = predictive & (task.max_lag != 0)
    status, via = explain_pairs(direct, undirected, others, explained, driven, floored)
    changed = ((direct != predictive) | lags[0]).any(axis=0) | driven.any(axis=0)
    terms = candidates.revised(direct, changed)
    return Structure(status, via, lags[0], undirected, source, terms, floored, drivers)


def _arrows(
    task: Task, found: Skeletons, predictive: Bools, coupling: Floats, unread: Bools, floor: Floats
) -> tuple[Bools, Bools]:
    """The whole table's (lag from 0, cause, effect) links, and its pairs with no direction.

    A predictive link that no skeleton speaks of stands at lag 1.
    """
    oriented = [(cluster.members, *orient(cluster, skeleton)) for cluster, skeleton in found]
    depth, either = max([2, *(len(own) for _, own, _ in oriented)]), unread | unread[:, None]
    lags = np.zeros((depth, *predictive.shape), dtype=bool)
    lags[1] = predictive & ~(either & (floor > 0))
    # Gaps hide the timing of these pairs.
    undirected = either & (coupling != 0) & ~predictive & ~predictive.T
    for members, own, open_ in oriented:
        cause, effect = np.ix_(members, members)
        lags[:, cause, effect] = False
        lags[: len(own), cause, effect], undirected[cause, effect] = own, open_
    if task.thinned:
        # A delay within the rows that were left out looks like an arrow the other way.
        unsure = lags[0] & ~predictive & task.examined.T
        lags[:, unsure], undirected[unsure | unsure.T] = False, True
    return lags[: None if task.max_lag is None else task.max_lag + 1], undirected


def _skeleton(cluster: Cluster) -> Skeleton | None:
    """None if the predictive links stand as they are."""
    if cluster.coupled.any():
        return modelled_skeleton(cluster) or separated_skeleton(cluster)
    return modelled_skeleton(cluster) if _may_be_noise(cluster) else None


def _may_be_noise(cluster: Cluster) -> bool:
    """Whether some link is as weak as noise could make it, beside a route of two or its reverse.

    Noise in a reading lets a link appear there and nowhere else.
    """
    strength = np.nan_to_num(cluster.strength) * cluster.predictive
    either = np.maximum(strength, strength.T)
    cause, effect = np.nonzero(cluster.predictive)
    route = (either[cause] * either[effect]).max(axis=1, initial=0)
    return bool((strength[cause, effect] < np.maximum(route, strength[effect, cause] / 2)).any())


def _leakage(found: Skeletons, unread: Bools) -> tuple[Bools, Floats]:
    """`explained` and `floor` of the whole table."""
    explained, floor = np.zeros((len(unread),) * 2, dtype=bool), np.zeros((len(unread),) * 2)
    for cluster, skeleton in found:
        at = np.ix_(cluster.members, cluster.members)
        explained[at], floor[at] = skeleton.explained, skeleton.floor
    # A series that is in no skeleton faces the usual floor of the one at the other end.
    usual = np.array([np.median(row[row > 0]) if row.any() else 0 for row in floor])
    floor[unread], floor[:, unread] = usual, usual[:, None]
    return explained, floor


def _all_drivers(task: Task, found: Skeletons) -> Drivers:
    none = Drivers.none(task.data.n_rows, task.data.n_series)
    depth = max([1, *(skeleton.drivers.loadings.shape[1] for _, skeleton in found)])
    loadings = [np.empty((0, depth, task.data.n_series))]
    for cluster, skeleton in found:
        own = skeleton.drivers.loadings
        loadings.append(np.zeros((len(own), depth, task.data.n_series)))
        loadings[-1][:, : own.shape[1], cluster.members] = own
    stacked, each = np.concatenate(loadings), [none, *(skeleton.drivers for _, skeleton in found)]
    # A driver has no sign of its own, so it is turned to raise most of its series.
    signs = np.where(stacked.sum(axis=(1, 2)) < 0, -1, 1)
    courses, draws = (
        np.hstack([one.courses for one in each]),
        np.hstack([one.draws for one in each]),
    )
    return Drivers(stacked * signs[:, None, None], courses * signs, draws * signs)
