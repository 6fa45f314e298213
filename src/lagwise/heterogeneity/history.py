"""The story of the links that change: when each is on, how strong, and which switch together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats, Ints
from lagwise.heterogeneity.change_points import (
    find_levels,
    level_means,
    mean_level,
    switching_p_value,
)
from lagwise.heterogeneity.model import Track
from lagwise.heterogeneity.segments import Segments
from lagwise.stats.discrete import ParentSearch, StateTable

# A level is "off" if it is under the first share of the strongest, or under the second and no
# different from nothing at this level of significance.
_FAINT, _WEAK, _PRESENT = 0.2, 0.6, 0.002
# The cosine above which two levels are the same link, only stronger or weaker.
_ALIKE = 0.5
_MOST_PARENTS = 2
_MOST_CONSTANT = 0.9


@dataclass(frozen=True)
class Change:
    """`segment` is the first that is mostly in the new state; `position` dates it to the row."""

    kind: str
    segment: int
    position: int
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class History:
    """For each segment: the link's state (0 is off), and its size there."""

    states: Ints
    sizes: Floats
    changes: tuple[Change, ...]

    @property
    def active(self) -> Bools:
        return self.states > 0

    @classmethod
    def of(cls, track: Track, segments: Segments) -> History:
        labels = _without_transitions(track, find_levels(track.slopes, track.weights), segments)
        states = _with_off_state(track, labels)
        levels = level_means(track.slopes, track.weights, states)
        levels[0] = 0.0
        directions = _directions(levels, track.signed)
        size = (levels * directions).sum(axis=1)
        edges = np.r_[0, np.flatnonzero(np.diff(states)) + 1, len(states)]
        middles = [(segments.bounds[a] + segments.bounds[b]) // 2 for a, b in pairwise(edges)]
        changes = []
        for at, (early, late) in zip(edges[1:-1].tolist(), pairwise(middles), strict=True):
            old, new = states[at - 1], states[at]
            first = (
                segments.bounds[at - 1] if at == edges[1] else max(segments.bounds[at - 1], early)
            )
            last = (
                segments.bounds[at + 1] if at == edges[-2] else min(segments.bounds[at + 1], late)
            )
            position = track.date(levels[old], levels[new], int(first), int(last))[0]
            kind = _kind(levels[old], levels[new])
            changes.append(Change(kind, at, position, float(size[old]), float(size[new])))
        return cls(states, _sizes(track, directions[states]), tuple(changes))


def steady_sizes(track: Track) -> Floats:
    """The size in each segment of a link that does not change."""
    level = mean_level(track.slopes, track.weights)
    return _sizes(track, _directions(level[None], track.signed))


def _sizes(track: Track, directions: Floats) -> Floats:
    return np.where(track.weights.any(axis=1), (track.slopes * directions).sum(axis=1), np.nan)


def _without_transitions(track: Track, labels: Ints, segments: Segments) -> Ints:
    """A segment unlike both neighbours may just hold the switch: then it joins the larger part."""
    levels, labels = level_means(track.slopes, track.weights, labels), labels.copy()
    for at in range(1, len(labels) - 1):
        if len(set(labels[at - 1 : at + 2])) == 3:
            before, here, after = levels[labels[at - 1 : at + 2]]
            first, last = segments.bounds[at : at + 2].tolist()
            position, misfit = track.date(before, after, first, last)
            if misfit < track.misfit(here, first, last).sum():
                labels[at] = labels[at - 1 if 2 * position > first + last else at + 1]
    return np.unique(labels, return_inverse=True)[1]


def _with_off_state(track: Track, labels: Ints) -> Ints:
    """`labels` from 1, and 0 for the levels at which there is no link."""
    weights = track.weights * (labels == np.arange(labels.max() + 1)[:, None])[:, :, None]
    levels, precision = mean_level(track.slopes, weights), weights.sum(axis=1)
    noise = np.divide(1, precision, out=np.zeros(precision.shape), where=precision > 0).sum(axis=1)
    size = np.sqrt(np.maximum((levels**2).sum(axis=1) - noise, 1e-12))
    absent = special.chdtrc(levels.shape[1], (precision * levels**2).sum(axis=1)) > _PRESENT
    off = size < size.max() * np.where(absent, _WEAK, _FAINT)
    return np.where(off, 0, np.cumsum(~off))[labels]


def _directions(levels: Floats, signed: bool) -> Floats:
    """A unit vector for each level, turned so that a level opposite the strongest is negative."""
    lengths = np.linalg.norm(levels, axis=1, keepdims=True)
    units = levels / np.maximum(lengths, 1e-300)
    reference = units[lengths.argmax()]
    reference = -reference if signed and reference[0] < 0 else reference
    units = np.where(lengths > 0, units, reference)
    return np.asarray(units * np.where(units @ reference < -_ALIKE, -1, 1)[:, None])


def _kind(before: Floats, after: Floats) -> str:
    old, new = np.linalg.norm(before), np.linalg.norm(after)
    if not old or not new:
        return "starts" if new else "stops"
    cosine = before @ after / (old * new)
    if cosine > _ALIKE and abs(new - old) > np.linalg.norm(after - before) / 2:
        return "strengthens" if new > old else "weakens"
    return "reverses" if cosine < -_ALIKE else "changes form"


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
