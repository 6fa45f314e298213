"""Which way the edges within one step point, and which of them the data leave open."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lagwise.arrays import Array, Bools, Ints
from lagwise.method.bayes.learn import Learner
from lagwise.method.bayes.order import order_series
from lagwise.method.bayes.setup import Setup
from lagwise.stats.discrete.search import GAP, Parents, mdl, without
from lagwise.stats.significance import ARROW_CUT
from lagwise.structure.orient import Orienter
from lagwise.task import Task

# Bits by which one direction must beat the other: odds of about 1,000 to 1.
_DECISIVE = 10.0


@dataclass(frozen=True, eq=False)
class OrientedEdges:
    """The network's edges.

    Attributes
    ----------
    parents
        Of each series. An undirected edge is stored one way, which fits as well as the other.
    places
        Each series' place within a step.
    direction
        (cause, effect): what a same-step edge's direction rests on. It is "given" by the user,
        "inferred" from the data, "assumed" by the paper's rule, or "undirected".
    """

    parents: list[Parents]
    places: Ints
    direction: Array


def oriented(
    task: Task, setup: Setup, sure: list[Parents], neighbours: Mapping[int, Parents]
) -> OrientedEdges:
    """Order the series by the evidence on each pair of `neighbours`, and fit their edges."""
    learner, count = setup.learner, len(sure)
    near = np.zeros((count, count), dtype=bool)
    for series, others in neighbours.items():
        near[series, list(others)] = near[list(others), series] = True
    votes, spouses = _colliders(learner, sure, near & np.outer(setup.asked, setup.asked))
    near &= ~spouses
    pairs = np.argwhere(near & (learner.ranks[:, None] < learner.ranks))
    pairs = pairs[np.lexsort(learner.ranks[pairs].T)]
    for (a, b), shared in zip(pairs.tolist(), _shared_evidence(task, setup, pairs), strict=True):
        by_past = _explaining_away(learner, sure, a, b) if setup.asked[[a, b]].all() else 0
        for vote in (shared, by_past):
            votes[a, b] |= vote > 0
            votes[b, a] |= vote < 0

    def listed(mask: Bools) -> list[tuple[int, int]]:
        edges = np.argwhere(mask)
        return [(a, b) for a, b in edges[np.lexsort(learner.ranks[edges].T)].tolist()]

    assumed = near & (setup.tiers[:, None] < setup.tiers)
    # Where two kinds of evidence disagree, neither counts.
    constraints = [*listed(learner.given), *listed(assumed), *listed(near & votes & ~votes.T)]
    order = order_series(np.lexsort((learner.ranks, setup.tiers, setup.asked)), constraints, near)
    earlier = near & (order.places[:, None] < order.places)
    parents = [learner.parents(k, sure[k], earlier[:, k]) for k in range(count)]
    inferred = _propagated(parents, order.known, order.places)
    kinds = [learner.given, assumed, inferred], ["given", "assumed", "inferred"]
    return OrientedEdges(parents, order.places, np.select(*kinds, "undirected"))


def _shared_evidence(task: Task, setup: Setup, pairs: Ints) -> Array:
    """1 or -1 where the judge of direction gives a pair one arrow. It reads measured quantities."""
    evidence = np.zeros(len(pairs))
    measured = ~task.data.discrete & [one.basis != "as is" for one in setup.states]
    usable = measured[pairs].all(axis=1)
    chances = Orienter(task.data, task.allowed).judge(pairs[usable]).drives
    evidence[usable] = (chances > ARROW_CUT) @ [1, -1]
    return evidence


def _explaining_away(learner: Learner, sure: list[Parents], a: int, b: int) -> int:
    """1 if a → b accounts for a lagged parent of b and so scores far better; -1 for the reverse."""
    with_a, with_b = (
        learner.with_same_step(b, sure[b], [a]),
        learner.with_same_step(a, sure[a], [b]),
    )
    cells = learner.data.cells[[a, b, *sure[a], *sure[b]]]
    data = learner.data.take(np.flatnonzero((cells != GAP).all(axis=0)))
    forward = mdl(data, b, sure[b]) - mdl(data, b, with_a)
    backward = mdl(data, a, sure[a]) - mdl(data, a, with_b)
    if forward - backward > _DECISIVE and without(sure[b], *with_a):
        return 1
    return -1 if backward - forward > _DECISIVE and without(sure[a], *with_b) else 0


def _colliders(learner: Learner, sure: list[Parents], near: Bools) -> tuple[Bools, Bools]:
    """Masks of the arrows a → c ← b, and of such pairs (a, b): dependent only given c."""

    def gain(child: int, other: int, *given: int) -> float:
        return float(learner.search.gains(child, (*sure[child], *given), np.array([other]))[0])

    triples = [
        (a, b, c)
        for c in range(len(sure))
        for a, b in combinations(np.flatnonzero(near[c]).tolist(), 2)
        if max(gain(a, b), gain(b, a)) <= 0 and max(gain(a, b, c), gain(b, a, c)) > 0
    ]
    arrows, spouses = np.zeros((2, *near.shape), dtype=bool)
    for a, b, c in triples:
        arrows[a, c] = arrows[b, c] = spouses[a, b] = spouses[b, a] = True
    return arrows, spouses


def _propagated(parents: list[Parents], directed: Bools, places: Ints) -> Bools:
    """Add b → c where a → b is directed, and b alone carries a to c (Meek's first rule)."""
    directed, count = directed.copy(), len(parents)
    for c in np.argsort(places).tolist():
        for b in (k for k in parents[c] if k < count):
            sources = without(parents[b], *parents[c])
            directed[b, c] |= any(a < count and directed[a, b] for a in sources)
    return directed
