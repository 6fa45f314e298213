"""The one step that points the arrows of a skeleton."""

import numpy as np

from lagwise.arrays import Bools
from lagwise.stats.significance import chi2_cut
from lagwise.structure import direction
from lagwise.structure.arrows import shape_evidence
from lagwise.structure.cluster import Cluster, Skeleton
from lagwise.structure.window_covariance import geweke_parts, irreversibility

# A reverse link with less than this share of the forward one's dependence is an echo of it.
_OF_FORWARD = 1 / 3


def orient(cluster: Cluster, skeleton: Skeleton) -> tuple[Bools, Bools]:
    """The (lag from 0, cause, effect) links of the adjacent pairs, and those with no direction."""
    if skeleton.fitted is None:
        return _by_evidence(cluster, skeleton)
    return _by_model(cluster, skeleton, skeleton.fitted.copy())


def _by_model(cluster: Cluster, skeleton: Skeleton, lags: Bools) -> tuple[Bools, Bools]:
    pasts, allowed = skeleton.covariance, cluster.allowed
    undirected = skeleton.within & ~(lags[0] | lags[0].T)
    strength = np.nan_to_num(cluster.strength) * (cluster.predictive & cluster.tested)
    linked = lags.any(axis=0) | (strength > strength.T / 2)
    pairs = np.argwhere(np.triu(undirected | (linked & linked.T & skeleton.within)))
    blocks = pasts.blocks(pairs)
    # Two readings or mixtures of the same signals forecast each other, and are reversible.
    a, b = pairs[pasts.rows * irreversibility(blocks) < chi2_cut(direction.LEVEL, pasts.depth)].T
    lags[:, a, b] = lags[:, b, a] = False
    undirected[a, b] = undirected[b, a] = True
    lags[0] |= undirected & allowed & ((shape_evidence(cluster, undirected) > 0) | ~allowed.T)
    return lags, undirected & ~(lags[0] | lags[0].T)


def _by_evidence(cluster: Cluster, skeleton: Skeleton) -> tuple[Bools, Bools]:
    covariance, adjacent, level = skeleton.covariance, skeleton.adjacent, skeleton.level
    depth, rows, allowed = covariance.depth, covariance.rows, cluster.allowed
    lags, undirected = np.zeros((depth + 1, *adjacent.shape), dtype=bool), np.zeros_like(adjacent)
    if not len(pairs := np.argwhere(np.triu(adjacent))):
        return lags, undirected
    (a, b), blocks = pairs.T, covariance.blocks(pairs)
    within = skeleton.within[a, b]
    # Given drivers, the series' own shapes would show the loadings, not a direction.
    shaped = within & (not skeleton.given_drivers)
    arrow, skew = direction.significant_lead(blocks, rows), np.zeros(len(pairs))
    arrow[shaped] += cluster.shapes.significant(cluster.columns[pairs[shaped]])
    skew[shaped] = cluster.shapes.skewness(cluster.columns[pairs[shaped]])
    # A pair that was not tested is judged by the lags of the two series alone.
    whole = geweke_parts(blocks)
    alone = rows * whole[:, :2] > chi2_cut(level, depth)
    forward = cluster.predictive[a, b] & (cluster.tested[a, b] | alone[:, 0])
    backward = cluster.predictive[b, a] & (cluster.tested[b, a] | alone[:, 1])
    # Failing all else, a forecast test that is significant one way only gives the direction.
    sole = (forward & ~backward) * 1.0 - (backward & ~forward)
    arrow = np.where((arrow == 0) & (sole * (whole[:, 0] - whole[:, 1]) > 0), sole, arrow)
    balanced = whole[:, :2].min(axis=1) > _OF_FORWARD * whole[:, :2].max(axis=1)
    # Delayed feedback looks very different backwards.
    delayed = (irreversibility(blocks) > whole[:, 2]) & balanced & forward & backward
    # Quick feedback cancels the skewness that the one-way links of the same table show.
    usual = np.median(np.abs(skew[within])) if within.any() else 0.0
    quick = within & (usual > direction.CUT) & (np.abs(skew) < usual / 2) & (forward | backward)
    quick &= whole.sum(axis=1) >= np.median(whole.sum(axis=1))
    # A pair that does not move together keeps what the forecast test said, but for an echo.
    plain = ~cluster.coupled[a, b] & ~(forward & backward & ~balanced) | (~within & (arrow == 0))
    ahead = np.where(plain, forward, (arrow > 0) | delayed | quick | ~allowed[b, a])
    behind = np.where(plain, backward, (arrow < 0) | delayed | quick | ~allowed[a, b])
    lags[1:, a, b], lags[1:, b, a] = ahead, behind
    lags[0, a, b], lags[0, b, a] = ahead & within & ~delayed, behind & within & ~delayed
    lags &= allowed
    undirected[a, b] = undirected[b, a] = within & ~lags[0, a, b] & ~lags[0, b, a]
    return lags, undirected
