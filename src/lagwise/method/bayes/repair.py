"""Repair of gaps: a maximum-likelihood tree stands in for the network, and is Gibbs-sampled."""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.discrete.information import information
from lagwise.stats.discrete.search import GAP, StateTable
from lagwise.stats.windows import Timeline, spread_sample

BURN_IN, COPIES, SWEEPS_APART = 20, 5, 5
_MOST_TREE_ROWS = 10_000
# (parent, lag, child)
Branch = tuple[int, int, int]


def likeliest_tree(data: StateTable, ranks: Ints, lagged: bool) -> list[Branch]:
    """The Chow-Liu tree over the series now: the spanning tree of most mutual information.

    If `lagged`, the whole past counts as one more node, the root, so that a series may hang
    from any lag column. Each series still has one parent at most.
    """
    count = len(ranks)
    data = data.take(spread_sample(np.arange(len(data)), _MOST_TREE_ROWS))
    columns = np.arange(len(data.sizes) if lagged else count)
    weights = np.empty((count, len(columns)))
    for child in range(count):
        batches = data.tables(child, (), columns)
        shares = [information(t) / np.maximum(t.sum(axis=(1, 2, 3)), 1) for t in batches]
        weights[child] = np.concatenate(shares).round(9)
    source, best = np.full(count, -1), np.full(count, -1.0)
    if len(columns) > count:
        source = count + weights[:, count:].argmax(axis=1)
        best = weights[np.arange(count), source]
    tree, outside = [], np.argsort(ranks)
    while len(outside):
        child = int(outside[best[outside].argmax()])
        outside = outside[outside != child]
        if source[child] >= 0:
            tree.append((int(data.series[source[child]]), int(data.lags[source[child]]), child))
        closer = outside[weights[outside, child] > best[outside]]
        source[closer], best[closer] = child, weights[closer, child]
    return tree


def completed_copies(
    codes: Ints,
    sizes: Ints,
    tree: Sequence[Branch],
    timeline: Timeline,
    generators: dict[int, np.random.Generator],
) -> list[Ints]:
    """Copies of (series, rows) `codes` with the gaps drawn from the tree. Other cells stay.

    `generators` has the series to repair, in the order in which each sweep visits them.
    """
    filled = codes.copy()
    gaps = {series: np.flatnonzero(codes[series] == GAP) for series in generators}
    shares = {}
    for series, rng in generators.items():
        counts = np.bincount(codes[series][codes[series] != GAP], minlength=sizes[series]) + 1
        shares[series] = counts / counts.sum()
        filled[series, gaps[series]] = rng.choice(len(counts), len(gaps[series]), p=shares[series])
    touching = {k: [b for b in tree if k in (b[0], b[2])] for k in generators}
    needed = {branch for branches in touching.values() for branch in branches}
    copies = []
    for sweep in range(BURN_IN + (COPIES - 1) * SWEEPS_APART + 1):
        tables = {branch: _table(filled, sizes, branch, timeline) for branch in needed}
        for series, rng in generators.items():
            near = {branch: tables[branch] for branch in touching[series]}
            for rows in _unlinked(gaps[series], series, touching[series]):
                odds = _odds(filled, series, rows, shares[series], near, timeline).cumsum(axis=1)
                filled[series, rows] = (odds < rng.random((len(rows), 1)) * odds[:, -1:]).sum(1)
        if sweep >= BURN_IN and (sweep - BURN_IN) % SWEEPS_APART == 0:
            copies.append(filled.copy())
    return copies


def _table(filled: Ints, sizes: Ints, branch: Branch, timeline: Timeline) -> Floats:
    """P(child | parent), with one pseudo-count a cell."""
    parent, lag, child = branch
    joint = filled[parent, : len(timeline) - lag] * sizes[child] + filled[child, lag:]
    counts = 1 + np.bincount(joint[timeline.age[lag:] >= lag], None, sizes[parent] * sizes[child])
    table = counts.reshape(sizes[parent], sizes[child])
    return np.asarray(table / table.sum(axis=1, keepdims=True))


def _unlinked(rows: Ints, series: int, branches: Sequence[Branch]) -> list[Ints]:
    """`rows` in groups that can be drawn at once: no branch joins two cells of a group."""
    for parent, lag, child in branches:
        if parent == child == series:
            return [rows[rows // lag % 2 == half] for half in (0, 1)]
    return [rows]


def _odds(
    filled: Ints,
    series: int,
    rows: Ints,
    shares: Floats,
    tables: dict[Branch, Floats],
    timeline: Timeline,
) -> Floats:
    """(rows, states): P(cell | its parent) × Π P(child | cell), up to a factor for each row."""
    log_odds = np.tile(np.log(shares), (len(rows), 1))
    for (parent, lag, child), table in tables.items():
        if child == series:
            has = timeline.age[rows] >= lag
            log_odds[has] += np.log(table / shares)[filled[parent, rows[has] - lag]]
        if parent == series:
            later = np.minimum(rows + lag, len(timeline) - 1)
            has = (later == rows + lag) & (timeline.age[later] >= lag)
            log_odds[has] += np.log(table.T)[filled[child, later[has]]]
    return np.asarray(np.exp(log_odds - log_odds.max(axis=1, keepdims=True)))
