"""The meta-network: which links' states depend on which others'."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Ints
from lagwise.stats.change_points import switching_p_value
from lagwise.stats.discrete import ParentSearch, StateTable

_MOST_PARENTS = 2
_MOST_CONSTANT = 0.9


class Relation(NamedTuple):
    """`first` and `second` number the links; `lag` is 1 if the second follows a segment on."""

    first: int
    second: int
    lag: int
    relation: str
    gain: float
    p_value: float


def relate(states: Sequence[Ints], alpha: float, seed: int) -> list[Relation]:
    """Learn a Bayesian network on each link's state in each segment, in which 0 is off.

    The score takes segments for independent, and any two slow links look alike. So an edge
    stays only if its links switch at the very same segments, or agree better than they would
    with their switches at random times.
    """
    shares = [np.bincount(one) / len(one) for one in states]
    kept = [link for link, share in enumerate(shares) if share.max() <= _MOST_CONSTANT]
    if len(kept) < 2:
        return []
    count, length = len(kept), len(states[0])
    now = np.array([np.unique(states[link], return_inverse=True)[1] for link in kept], np.int8)
    before = np.pad(now[:, :-1], ((0, 0), (1, 0)), mode="edge")
    links, lags = np.tile(np.arange(count), 2), np.repeat([0, 1], count)
    data = StateTable(
        np.vstack([now, before]), 1 + now.max(1)[links], links, lags, np.arange(length)
    )
    entropies = [-sum(p * np.log2(p) for p in shares[link] if p) for link in kept]
    places = np.argsort(np.argsort(np.round(entropies, 2), kind="stable"))
    search, relations = ParentSearch(data, _MOST_PARENTS), []
    for child in range(count):
        together, following = np.split(search.gains(child, (), np.arange(2 * count)), 2)
        leading = np.array(
            [search.gains(k, (), np.array([count + child]))[0] for k in range(count)]
        )
        # Each pair is offered in the one form that suits it best.
        at_once = (places < places[child]) & (together >= np.maximum(following, leading))
        later = (following > together) & (following >= leading) & (np.arange(count) != child)
        parents = search.parents(child, np.flatnonzero(np.r_[at_once, later]))
        for parent in parents:
            one, other = data.cells[parent].astype(int), now[child].astype(int)
            p_value = switching_p_value(one, other, np.random.default_rng(seed))
            if p_value <= alpha or np.array_equal(np.diff(one) != 0, np.diff(other) != 0):
                first, second, lag = kept[links[parent]], kept[child], int(lags[parent])
                word = _relation(states[first][: length - lag] > 0, states[second][lag:] > 0)
                gain = search.worth(child, parents, parent)
                relations.append(Relation(first, second, lag, word, gain, p_value))
    return sorted(relations, key=lambda relation: -relation.gain)


def _relation(one: np.ndarray, other: np.ndarray) -> str:
    if one.all() or other.all():
        return "change together"
    return "on together" if np.mean(one & other) > one.mean() * other.mean() else "take turns"
