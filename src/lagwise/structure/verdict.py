"""From predictive links to direct ones: find the skeletons, orient them, and explain the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.limits import pair_float
from lagwise.model.data import ModelData
from lagwise.model.transfer_equations import TransferPlan
from lagwise.stats.significance import ARROW_CUT
from lagwise.stats.terms import Term
from lagwise.structure.by_model import modelled_skeleton
from lagwise.structure.by_separation import separated_skeleton
from lagwise.structure.candidates import Candidates
from lagwise.structure.cluster import Cluster, Drivers, Skeleton, clusters, readable
from lagwise.structure.judge import Judgement
from lagwise.structure.orient import Orienter
from lagwise.structure.raw_links import RawLinks
from lagwise.structure.statuses import explain_pairs
from lagwise.structure.transfer_plans import transfer_plans
from lagwise.task import Task

_SURE = 0.95

Skeletons = list[tuple[Cluster, Skeleton]]


@dataclass(frozen=True, eq=False)
class Dependence:
    """What the tests found. Matrices are (cause, effect).

    Attributes
    ----------
    linked
        The pair depends at all, at some lag in either direction or within a step.
    predictive, strength
        The cause helps to forecast the effect, and the partial correlation by which it does.
    coupling
        The correlation of their forecast errors where it is significant, else 0.
    """

    linked: Bools
    predictive: Bools
    strength: Floats
    coupling: Floats


@dataclass(frozen=True, eq=False)
class Structure:
    """The direct links, and all else that the result says of them. Matrices are (cause, effect).

    Attributes
    ----------
    probability
        That the cause drives the effect, for adjacent pairs; else NaN.
    within, unordered
        The direct links that act within a step, and the other pairs that are adjacent within one.
    source, terms
        The model's columns, with the hidden drivers last, and the revised terms of those columns
        whose causes are not simply the ones that the search found.
    plans
        The transfer functions to try, for each column.
    floored
        The series among which links had to pass a floor, as no sparse model fitted.
    """

    status: Array
    via: Array
    probability: Floats
    within: Bools
    unordered: Bools
    source: ModelData
    terms: dict[int, list[Term]]
    floored: Bools
    drivers: Drivers
    plans: dict[int, TransferPlan]


def direct_links(
    task: Task,
    source: ModelData,
    found: Dependence,
    searched: Mapping[int, Sequence[Term]],
    raw: RawLinks,
) -> Structure:
    """Decide which dependent pairs are directly linked, and which way."""
    predictive, unread = found.predictive & (task.max_lag != 0), ~readable(source)
    skeletons = [
        (cluster, skeleton)
        for cluster in clusters(task, source, found.predictive, found.coupling, found.strength)
        if (skeleton := _skeleton(cluster))
    ]
    whole = _joined(task, skeletons, found, unread)
    drivers, floor, adjacent = whole.drivers, whole.floor, whole.adjacent
    driven, floored = np.count_nonzero(drivers.loadings, axis=1) > 0, floor.max(axis=0) > 0
    farthest = max((term.deepest for own in searched.values() for term in own), default=0)
    known = task.data, task.allowed, farthest, drivers.draws, driven, raw.categories
    orienter = Orienter(*known, transfers=raw.transfers)
    pairs = np.argwhere(np.triu(adjacent))
    judgement = orienter.judge(pairs)
    lags = _pointed(whole, pairs, judgement)[: None if task.max_lag is None else task.max_lag + 1]
    if len(drivers.loadings):
        source = source.with_hidden(drivers.draws)
    candidates = Candidates.of(task, source, searched, lags, drivers.loadings)
    unshown = lags.any(axis=0) & ~found.predictive & task.examined
    # Within a step, the robust test of the two errors has already borne the link out.
    unshown[pairs, pairs[:, ::-1]] &= ~((judgement.drives > _SURE) & lags[0, pairs, pairs[:, ::-1]])
    slow = np.zeros_like(unshown)
    for cause, effect in np.argwhere(unshown).tolist():
        if not candidates.confirm(cause, effect):
            lags[:, cause, effect], slow[cause, effect] = (
                False,
                raw.shows(candidates, cause, effect),
            )
    direct = np.asarray(lags.any(axis=0)) | slow

    # A link that is under the floor as a whole has no part that is over it.
    doubted = predictive & ~adjacent & (found.strength**2 > -np.expm1(-floor))
    bent = candidates.beyond_the_skeleton(doubted, floor)
    seen = found.predictive | found.predictive.T | (found.coupling != 0)
    explained = (whole.explained & seen) | (driven.T @ driven)
    unsettled = found.linked & ~(adjacent | bent | bent.T | explained)
    # No other series accounts for these pairs, so little of them can have leaked.
    standing = raw.standing(candidates, unsettled, direct | bent, floor / 2, found.strength)
    more = np.argwhere(np.triu(bent | bent.T | standing | standing.T))
    further, at = orienter.judge(more, pairs).drives, (more, more[:, ::-1])
    # A cause has no parents to explain its effect away, so a test against the arrow proves little.
    kept = (bent[at] | (standing[at] & (further >= further[:, ::-1]))).any(axis=1)
    more, further = more[kept], further[kept]
    at = more, more[:, ::-1]
    for cause, effect in np.transpose(at, (1, 2, 0))[further > ARROW_CUT].tolist():
        by_terms = (bent[cause, effect] or bent[effect, cause]) and predictive[cause, effect]
        slow[cause, effect] = not by_terms and (
            standing[cause, effect] or raw.shows(candidates, cause, effect)
        )
        direct[cause, effect] = by_terms or slow[cause, effect]
    adjacent[at], pairs = True, np.vstack([pairs, more])
    probability = np.full(direct.shape, np.nan, pair_float(len(direct)))
    probability[pairs, pairs[:, ::-1]] = np.vstack([judgement.drives, further])

    added = task.kept & ~direct
    for cause, effect in np.argwhere(added).tolist():
        # What the user requires wins over an arrow the other way, though not over a loop.
        lags[:, effect, cause] &= task.kept[effect, cause]
        direct[effect, cause], direct[cause, effect] = task.kept[effect, cause], True
        lags[0, cause, effect] = whole.within[cause, effect]
        candidates.withdraw(effect, cause)
    probability[task.kept] = 1.0
    # A pair that shows only in the direction that the user ruled out is no link.
    undirected = adjacent & ~(direct | direct.T) & ((task.allowed & task.allowed.T) | whole.within)
    status, via = explain_pairs(direct, undirected, predictive, whole.explained, driven, floored)
    changed = ((direct != found.predictive) | lags[0]).any(axis=0) | driven.any(axis=0)
    terms = candidates.revised(direct, changed, unsearched=added | (direct & slow))
    plans = transfer_plans(raw, source, {**searched, **terms}, direct, direct & slow)
    within, unordered = lags[0], whole.within & ~(lags[0] | lags[0].T)
    return Structure(
        status, via, probability, within, unordered, source, terms, floored, drivers, plans
    )


def _pointed(whole: Skeleton, pairs: Ints, judgement: Judgement) -> Bools:
    """The (lag from 0, cause, effect) links of the pairs that the judge gives an arrow."""
    cause, effect, lags = pairs, pairs[:, ::-1], np.zeros_like(whole.lags)
    arrow, within = judgement.drives > ARROW_CUT, whole.within[cause, effect]
    offered = whole.lags[:, cause, effect]
    now = within & ((judgement.quick > 0.5) | ~arrow[:, ::-1])
    offered[0] &= now
    # A structural model may have had the pair the other way round, and then knows no lag for it.
    lags[:, cause, effect] = arrow & (offered | ~offered.any(axis=0))
    lags[0, cause, effect] = arrow & now
    return lags


def telling_categories(source: ModelData, searched: Mapping[int, Sequence[Term]]) -> dict[int, int]:
    """For each categorical series, a category that the search tied to another series."""
    owner, code = source.columns.owner, source.columns.code
    tied = (
        column
        for response, terms in searched.items()
        for term in terms
        if owner[term.column] != owner[response]
        for column in (term.column, response)
    )
    return {int(owner[k]): int(code[k]) for k in reversed([*tied]) if code[k] >= 0}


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


def _joined(task: Task, skeletons: Skeletons, found: Dependence, unread: Bools) -> Skeleton:
    """One skeleton of the whole table. A predictive link that none speaks of stands at lag 1."""
    shape, either = found.predictive.shape, unread | unread[:, None]
    lags = np.zeros((max([2, *(len(one.lags) for _, one in skeletons)]), *shape), dtype=bool)
    explained, floor = np.zeros(shape, dtype=bool), np.zeros(shape)
    lags[1], adjacent = found.predictive, found.predictive | found.predictive.T
    within = either & (found.coupling != 0) & ~adjacent
    for cluster, one in skeletons:
        at = cause, effect = np.ix_(cluster.members, cluster.members)
        lags[:, cause, effect] = False
        lags[: len(one.lags), cause, effect], adjacent[at], within[at] = (
            one.lags,
            one.adjacent,
            one.within,
        )
        explained[at], floor[at] = one.explained, one.floor
    # A series that is in no skeleton faces the usual floor of the one at the other end.
    usual = np.array([np.median(row[row > 0]) if row.any() else 0 for row in floor])
    floor[unread], floor[:, unread] = usual, usual[:, None]
    adjacent &= ~(either & (floor > 0)) & (task.max_lag != 0)
    # Pairs that were not examined still belong to the graph, as the neighbours of those that were.
    kept = found.linked | ~(task.examined | task.examined.T)
    drivers = _all_drivers(task, skeletons)
    return Skeleton((adjacent | within) & kept, within & kept, explained, floor, drivers, lags)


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
