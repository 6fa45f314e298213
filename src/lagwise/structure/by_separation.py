"""Direct links where no sparse model fits, as on most real data.

Noise, averaging and unseen causes then leak dependence past any set of series, so significance
alone keeps every pair. A pair is adjacent if no few series account for it, and what is left is
more than could have leaked along the links around it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.innovations import joint_innovations
from lagwise.stats.regression import Regression
from lagwise.stats.significance import chi2_cut
from lagwise.stats.windows import in_chunks
from lagwise.structure.cluster import Cluster, Drivers, Skeleton, near_depth
from lagwise.structure.window_covariance import WindowCovariance, geweke_parts

_CANDIDATES, _MOST_SEPARATORS = 6, 4

# A driver must account for as much of the errors as this many series have, beyond chance.
_LEAST_SERIES = 3.0
_MOST_FACTORS = 12
# It is said to act on a series if it accounts for a tenth of that one's errors.
_LEAST_LOADING = np.sqrt(0.1)

# A leak is weaker than the weakest link of the path that it takes, and far weaker than the
# strongest links at its ends. These are the shares of each that a link must reach.
_OF_DETOUR, _OF_STRONGEST = 0.55, 0.15
# A delay is clear if one direction exceeds the other by this share of the pair's dependence.
_CLEAR_LEAD = 0.7
# A principal component of fewer series is too like each of them to be told from a hub.
_MANY_SERIES = 10
_FADING = 0.7 ** np.arange(12)


def separate(covariance: WindowCovariance, pairs: Ints, closeness: Floats) -> Floats:
    """(pairs, 3): Geweke's parts, given the present and past of the best separating set.

    The set grows greedily from the series that are closest to both ends, by `closeness`.
    """
    width = covariance.depth + 1
    count = min(_CANDIDATES, covariance.n_series - 2)
    parts = np.empty((len(pairs), 3))
    for piece in in_chunks(pairs, 4 * ((2 + count) * width) ** 2 + covariance.n_series):
        ends = pairs[piece]
        near = np.minimum(closeness[ends[:, 0]], closeness[ends[:, 1]])
        np.put_along_axis(near, ends, -np.inf, axis=1)
        candidates = np.argsort(-near, axis=1, kind="stable")[:, :count]
        blocks = covariance.blocks(np.hstack([ends, candidates]))
        parts[piece] = _least_dependence(blocks, width, covariance.rows)
    return parts


def _least_dependence(blocks: Floats, width: int, rows: int) -> Floats:
    """`blocks` holds the windows of a pair, then those of its candidates."""
    pair, count = 2 * width, blocks.shape[1] // width - 2
    best, open_ = geweke_parts(blocks[:, :pair, :pair]), np.arange(len(blocks))
    places = pair + np.arange(count * width).reshape(count, width)
    used = np.zeros((len(blocks), count), dtype=bool)
    # A separator must take off more than chance does, which is about a unit for each coefficient.
    chance = 2 * width / rows
    for _ in range(min(_MOST_SEPARATORS, count, rows // (5 * width) - 2)):
        own = blocks[:, places[:, :, None], places[:, None, :]] + used[..., None, None] * np.eye(
            width
        )
        cross = blocks[:, places, :pair]
        given = blocks[:, None, :pair, :pair] - cross.swapaxes(2, 3) @ np.linalg.solve(own, cross)
        options = geweke_parts(given)
        choice = options.sum(axis=2).argmin(axis=1)
        found = options[np.arange(len(open_)), choice]
        better = found.sum(axis=1) < best[open_].sum(axis=1) - chance
        open_, blocks, used, choice = open_[better], blocks[better], used[better], choice[better]
        best[open_], each = found[better], np.arange(len(open_))
        used[each, choice] = True
        cross = blocks[each[:, None], places[choice]]
        pivot = np.take_along_axis(cross, places[choice][:, None], axis=2)
        blocks = blocks - cross.swapaxes(1, 2) @ np.linalg.solve(pivot, cross)
    return best


def count_factors(cluster: Cluster, covariance: WindowCovariance, lags: Bools) -> int:
    """How many common components the errors have, given the (lag, cause, effect) links."""
    rows, errors = cluster.rows(covariance.depth), _structural_errors(cluster, covariance, lags)
    return _components(errors, rows, _chance(cluster, rows)).shape[1]


def common_factors(
    cluster: Cluster, covariance: WindowCovariance, most: int
) -> tuple[Floats, Floats]:
    """The (driver, lag from 0, series) loadings, and the drivers' (rows, drivers) courses.

    One driver that acts at several lags makes several principal components. They forecast each
    other, so the drivers are the components of their forecast errors (Bai and Ng, 2007).
    """
    size, depth, timeline = cluster.size, covariance.depth, cluster.timeline
    rows, none = cluster.rows(depth), (np.empty((0, 1, size)), np.empty((len(timeline), 0)))
    # No link is allowed for, since false ones would hide a part of a driver's course.
    errors = _structural_errors(cluster, covariance, np.zeros((depth + 1, size, size), dtype=bool))
    if not (components := _components(errors, rows, _chance(cluster, rows))).size:
        return none
    news = joint_innovations(components, timeline, depth)
    courses = _components(np.nan_to_num(news).astype(float), rows, 0.5)[:, :most]
    if not courses.size:
        return none
    past = timeline.window(courses, rows, range(depth + 1)).swapaxes(1, 2).reshape(len(rows), -1)
    loadings = Regression(past, errors[rows]).coefficients.reshape(-1, depth + 1, size)
    loadings *= np.abs(loadings) > _LEAST_LOADING
    real = loadings.any(axis=1).sum(axis=1) >= _LEAST_SERIES
    return loadings[real], courses[:, real]


def _chance(cluster: Cluster, rows: Ints) -> float:
    return float(_LEAST_SERIES * (1 + np.sqrt(cluster.size / len(rows))) ** 2)


def _components(errors: Floats, rows: Ints, least: float) -> Floats:
    """The z-scored principal components whose variance is above `least`, largest first."""
    power, axes = np.linalg.eigh(errors[rows].T @ errors[rows] / len(rows))
    kept = np.flatnonzero(power > least)[::-1][:_MOST_FACTORS]
    return np.asarray(errors @ (axes[:, kept] / np.sqrt(power[kept])))


def _structural_errors(cluster: Cluster, covariance: WindowCovariance, lags: Bools) -> Floats:
    """(rows, series) z-scores of what its own past and its direct causes leave of each series."""
    size, cells = cluster.size, covariance.cells
    weights = np.zeros(lags.shape)
    for effect in range(size):
        used = lags[:, :, effect].copy()
        used[:, effect] = True
        lag, cause = np.nonzero(used)
        precision = np.linalg.inv(cells[cause[:, None], lag[:, None], cause, lag])
        own = np.flatnonzero((cause == effect) & (lag == 0))[0]
        weights[lag, cause, effect] = precision[own] / np.sqrt(precision[own, own])
    shifted = (cluster.timeline.shift(cluster.values @ one, lag) for lag, one in enumerate(weights))
    return np.nan_to_num(sum(shifted, np.zeros(cluster.values.shape)))


class _Separated(NamedTuple):
    """Each pair's `whole` dependence, and the (cause, effect, 3) parts `left` by its separators."""

    covariance: WindowCovariance
    whole: Floats
    left: Floats


def separated_skeleton(cluster: Cluster) -> Skeleton:
    """Separate each pair, set the floor, and see whether hidden drivers made the links."""
    depth = near_depth(cluster.timeline)
    covariance = cluster.covariance(depth)
    plain = _separated(cluster, covariance)
    skeleton = _skeleton(cluster, plain, plain)
    # Same-step links can soak up a driver, so one is tried even if they leave no trace of it.
    shown = count_factors(cluster, covariance, _by_lead(skeleton, plain))
    if not shown and cluster.size < _MANY_SERIES:
        return skeleton
    loadings, courses = common_factors(cluster, covariance, max(shown, 1))
    if not len(loadings):
        return skeleton
    # A fading mean of the driver's shocks also covers those from before the window.
    fading = [np.convolve(one, _FADING)[: len(one)] for one in courses.T]
    given = cluster.covariance(depth, np.array(fading).T).given_last(len(fading))
    # An estimated driver takes up some of the real links too, so it must have faked many.
    linked = np.argwhere(skeleton.adjacent)
    before, after = (_dependence(one, linked) for one in (covariance, given))
    if np.count_nonzero(after < before / 4) > len(linked) / (8 if shown else 2):
        skeleton = _skeleton(cluster, plain, _separated(cluster, given))
    elif not shown:
        return skeleton
    return replace(skeleton, drivers=Drivers(loadings, courses, courses))


def _by_lead(skeleton: Skeleton, separated: _Separated) -> Bools:
    """(lag, cause, effect): the adjacent pairs, with the one that leads first within a step."""
    lags = skeleton.lags.copy()
    lags[0] &= skeleton.within & (separated.left[..., 0] > separated.left[..., 1])
    return lags


def _dependence(covariance: WindowCovariance, pairs: Ints) -> Floats:
    return np.asarray(geweke_parts(covariance.blocks(pairs)).sum(axis=1))


def _separated(cluster: Cluster, covariance: WindowCovariance) -> _Separated:
    return _Separated(covariance, *separated_parts(covariance, cluster.dependent))


def separated_parts(covariance: WindowCovariance, dependent: Bools) -> tuple[Floats, Floats]:
    """Each `dependent` pair's whole dependence, and the (cause, effect, 3) parts that are left."""
    pairs, whole = np.argwhere(np.triu(dependent)), np.zeros(dependent.shape)
    whole[tuple(pairs.T)] = whole[tuple(pairs.T[::-1])] = _dependence(covariance, pairs)
    return whole, _as_matrix(pairs, separate(covariance, pairs, whole), len(whole))


def leakage_floor(dependence: Floats, left: Floats) -> Floats:
    """The dependence that each pair must pass, lest it have leaked along the links around it."""
    strongest, widest = dependence.max(axis=0), widest_paths(dependence)
    floor = np.maximum(_OF_STRONGEST * np.minimum.outer(strongest, strongest), _OF_DETOUR * widest)
    # A leak keeps little of the timing, so a clear delay needs only half as much.
    floor[np.abs(left[..., 0] - left[..., 1]) > _CLEAR_LEAD * left.sum(axis=2)] /= 2
    return np.asarray(floor)


def _skeleton(cluster: Cluster, plain: _Separated, separated: _Separated) -> Skeleton:
    """`separated` is `plain`, or the same given the hidden drivers."""
    covariance, left, driven = separated.covariance, separated.left, separated is not plain
    size, depth, dependence = cluster.size, covariance.depth, left.sum(axis=2)
    explained = dependence < plain.whole / 2
    # Milder than Bonferroni's level, since the search for separators errs on the safe side.
    level = cluster.task.alpha / max(5, np.count_nonzero(np.triu(cluster.dependent)) / 4)
    if driven:
        # These pairs were picked out by the driver and by chance, from among all.
        level = cluster.task.alpha / size**2
    # In a short table, the lags that add nothing would drown a same-step link.
    within = cluster.coupled & (covariance.rows * left[..., 2] > chi2_cut(level))
    dependence *= within | (covariance.rows * dependence > chi2_cut(level, 2 * depth + 1))
    floor = leakage_floor(dependence, left)
    adjacent = dependence > floor
    if driven:
        # A driver is estimated from its series, and ties them as a collider would. So a link must
        # show without it too.
        adjacent &= plain.left.sum(axis=2) > np.minimum(floor, dependence / 2)
    # Where nothing suggests a leak, the forecast test stands.
    leaky = np.any(cluster.coupled, axis=0) | np.full(size, driven)
    doubtful = cluster.coupled | (leaky & leaky[:, None]) | (explained & (leaky | leaky[:, None]))
    adjacent = np.where(doubtful, adjacent, cluster.dependent)
    none = Drivers.none(len(cluster.timeline), size)
    lags = np.repeat([adjacent], depth + 1, axis=0)
    return Skeleton(adjacent, within & adjacent, explained, floor * doubtful, none, lags)


def widest_paths(weights: Floats) -> Floats:
    """For each pair, the weakest link of the strongest path between them."""
    tree = minimum_spanning_tree(-np.triu(weights)).tocoo()
    widest, group = np.zeros(weights.shape), np.arange(len(weights))
    for k in np.argsort(tree.data, kind="stable"):
        one, other = group == group[tree.row[k]], group == group[tree.col[k]]
        widest[np.ix_(one, other)] = widest[np.ix_(other, one)] = -tree.data[k]
        group[other] = group[tree.row[k]]
    return widest


def _as_matrix(pairs: Ints, parts: Floats, size: int) -> Floats:
    """(cause, effect, 3): the forward, backward and same-step parts of each ordered pair."""
    matrix = np.zeros((size, size, 3))
    matrix[pairs[:, 0], pairs[:, 1]], matrix[pairs[:, 1], pairs[:, 0]] = parts, parts[:, [1, 0, 2]]
    return matrix
