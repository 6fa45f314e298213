"""From predictive links to direct ones: read each cluster, add what is not linear, and explain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from lagwise.arrays import Array, Bools, Floats
from lagwise.method.base import Task
from lagwise.model.data import ModelData
from lagwise.stats.terms import Term
from lagwise.structure.by_model import model_reading
from lagwise.structure.by_separation import separation_reading
from lagwise.structure.candidates import Candidates
from lagwise.structure.cluster import Cluster, Reading, clusters, readable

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
    loadings, courses
        (driver, lag from 0, series), and (rows, drivers).
    """

    status: Array
    via: Array
    within: Bools
    undirected: Bools
    source: ModelData
    terms: dict[int, list[Term]]
    floored: Bools
    loadings: Floats
    courses: Floats


def direct_links(
    task: Task,
    source: ModelData,
    predictive: Bools,
    coupling: Floats,
    strength: Floats,
    searched: Mapping[int, Sequence[Term]],
) -> Structure:
    """Decide which dependent pairs are directly linked."""
    found = (
        (cluster, _read(cluster))
        for cluster in clusters(task, source, predictive, coupling, strength)
    )
    unread = ~readable(source)
    table = _joined(task, predictive, unread, [(cluster, one) for cluster, one in found if one])
    _leave_undirected(task, table, predictive, coupling, unread)
    if len(table.loadings):
        source = source.with_hidden(table.draws)
    lags = table.lags[: None if task.max_lag is None else task.max_lag + 1]
    candidates = Candidates.of(task, source, searched, lags, table.loadings)
    for cause, effect in np.argwhere(lags.any(axis=0) & ~predictive & task.examined).tolist():
        lags[:, cause, effect] &= candidates.confirm(cause, effect)
    direct = np.asarray(lags.any(axis=0))
    if task.max_lag != 0:
        # A link that is under the floor as a whole has no part that is over it.
        doubted = predictive & ~direct & (strength**2 > -np.expm1(-table.floor))
        direct |= candidates.beyond_the_readings(doubted, table.floor)
    driven, floored = np.count_nonzero(table.loadings, axis=1) > 0, table.floor.max(axis=0) > 0
    others = predictive & (task.max_lag != 0)
    status, via = explain_pairs(direct, table.undirected, others, table.explained, driven, floored)
    changed = ((direct != predictive) | lags[0]).any(axis=0) | driven.any(axis=0)
    terms = candidates.revised(direct, changed)
    drivers = table.loadings, table.courses
    return Structure(status, via, lags[0], table.undirected, source, terms, floored, *drivers)


def _leave_undirected(
    task: Task, table: Reading, predictive: Bools, coupling: Floats, unread: Bools
) -> None:
    """Mark the same-step pairs whose timing is hidden by gaps, or by rows that were left out."""
    either = unread | unread[:, None]
    table.undirected[either & (coupling != 0) & ~predictive & ~predictive.T] = True
    if task.thinned:
        # A delay within the rows that were left out looks like an arrow the other way.
        unsure = table.lags[0] & ~predictive & task.examined.T
        table.lags[:, unsure], table.undirected[unsure | unsure.T] = False, True


def _read(cluster: Cluster) -> Reading | None:
    """None if the predictive links stand as they are."""
    if cluster.coupled.any():
        return model_reading(cluster) or separation_reading(cluster)
    return model_reading(cluster) if _may_be_noise(cluster) else None


def _may_be_noise(cluster: Cluster) -> bool:
    """Whether some link is as weak as noise could make it, beside a route of two or its reverse.

    Noise in a reading lets a link appear there and nowhere else.
    """
    strength = np.nan_to_num(cluster.strength) * cluster.predictive
    either = np.maximum(strength, strength.T)
    cause, effect = np.nonzero(cluster.predictive)
    route = (either[cause] * either[effect]).max(axis=1, initial=0)
    return bool((strength[cause, effect] < np.maximum(route, strength[effect, cause] / 2)).any())


def _joined(
    task: Task, predictive: Bools, unread: Bools, readings: list[tuple[Cluster, Reading]]
) -> Reading:
    """One reading of the whole table. A predictive link that none speaks of stands at lag 1."""
    size, none = task.data.n_series, np.empty((task.data.n_rows, 0))
    depth = max([2, *(max(len(r.lags), r.loadings.shape[1]) for _, r in readings)])
    lags, floor = np.zeros((depth, size, size), dtype=bool), np.zeros((size, size))
    undirected, explained = np.zeros((2, size, size), dtype=bool)
    lags[1], loadings = predictive, [np.empty((0, depth, size))]
    for cluster, reading in readings:
        at = cause, effect = np.ix_(cluster.members, cluster.members)
        lags[:, cause, effect] = False
        lags[: len(reading.lags), cause, effect] = reading.lags
        undirected[at], explained[at] = reading.undirected, reading.explained
        floor[at] = reading.floor
        loadings.append(np.zeros((len(reading.loadings), depth, size)))
        loadings[-1][:, : reading.loadings.shape[1], cluster.members] = reading.loadings
    # A series that has no reading faces the usual floor of the one at the other end.
    usual = np.array([np.median(row[row > 0]) if row.any() else 0 for row in floor])
    floor[unread], floor[:, unread] = usual, usual[:, None]
    lags[1] &= ~((unread | unread[:, None]) & (floor > 0))
    stacked = np.concatenate(loadings)
    # A driver has no sign of its own, so it is turned to raise most of its series.
    signs = np.where(stacked.sum(axis=(1, 2)) < 0, -1, 1)
    courses = np.hstack([none, *(reading.courses for _, reading in readings)]) * signs
    draws = np.hstack([none, *(reading.draws for _, reading in readings)]) * signs
    return Reading(
        lags, undirected, explained, floor, stacked * signs[:, None, None], courses, draws
    )
