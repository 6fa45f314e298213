"""Probabilities in an ordinary discrete Bayesian network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from lagwise.arrays import Array, Floats, Ints

# (series, step)
Variable = tuple[int, int]

SAMPLES = 200_000
_MOST_CELLS, _MOST_AXES = 1_000_000, 30


@dataclass(frozen=True, eq=False)
class Conditional:
    """`table` has an axis for each parent, then one for the variable."""

    variable: Variable
    parents: tuple[Variable, ...]
    table: Floats


def smoothed(counts: Array) -> Floats:
    """P(last axis | the others), with one imagined row spread evenly over the whole table."""
    padded = counts + 1 / counts.size
    return np.asarray(padded / padded.sum(axis=-1, keepdims=True))


def direct_effect(counts: Array, axis: int) -> Floats:
    """Σ_z P(y | u, z) P(z), by (u, y): u is the parent on `axis`, and z are the others."""
    shape = counts.shape[axis], -1, counts.shape[-1]
    others = smoothed(np.moveaxis(counts, axis, 0).reshape(shape).sum(axis=(0, 2)))
    return np.asarray(others @ np.moveaxis(smoothed(counts), axis, 0).reshape(shape))


def lifetimes(nodes: Sequence[Conditional], target: Variable) -> list[list[Variable]]:
    """After each node, the variables that a later one, or the answer, still needs."""
    uses = Counter(parent for node in nodes for parent in node.parents)
    live: list[list[Variable]] = [[]]
    for node in nodes:
        uses.subtract(node.parents)
        live.append([k for k in (*live[-1], node.variable) if uses[k] or k == target])
    return live[1:]


def is_tractable(nodes: Sequence[Conditional], target: Variable) -> bool:
    sizes = {node.variable: node.table.shape[-1] for node in nodes}
    return all(
        len(live) <= _MOST_AXES and prod(sizes[k] for k in live) <= _MOST_CELLS
        for live in lifetimes(nodes, target)
    )


def eliminate(
    nodes: Sequence[Conditional], target: Variable, seen: Mapping[Variable, int]
) -> Floats:
    """The exact distribution of `target`, by variable elimination. Parents precede children."""
    joint = np.ones(())
    axes: list[Variable] = []
    for node, live in zip(nodes, lifetimes(nodes, target), strict=True):
        table = node.table
        if node.variable in seen:
            table = table * (np.arange(table.shape[-1]) == seen[node.variable])
        number = {variable: k for k, variable in enumerate((*axes, node.variable))}
        family = [number[k] for k in (*node.parents, node.variable)]
        operands: list[Any] = [joint, list(range(len(axes))), table, family]
        joint = np.einsum(*operands, [number[k] for k in live])
        joint, axes = joint / (joint.sum() or 1.0), live
    return joint


def sample(nodes: Sequence[Conditional], target: Variable, seen: Mapping[Variable, int]) -> Floats:
    """The distribution of `target` by forward sampling, resampled to agree with what is seen."""
    rng = np.random.default_rng(0)
    drawn: dict[Variable, Ints] = {}
    size = next(node.table.shape[-1] for node in nodes if node.variable == target)
    for node, live in zip(nodes, lifetimes(nodes, target), strict=True):
        given = np.zeros(SAMPLES, dtype=np.intp)
        for parent, count in zip(node.parents, node.table.shape, strict=False):
            given = given * count + drawn[parent]
        lines = node.table.reshape(-1, node.table.shape[-1])
        states = np.zeros(SAMPLES, dtype=np.int8)
        if node.variable in seen:
            weights = lines[:, seen[node.variable]][given].cumsum()
            if not weights[-1]:
                return np.zeros(size)
            kept = np.searchsorted(weights, (np.arange(SAMPLES) + 0.5) / SAMPLES * weights[-1])
            drawn = {variable: values[kept] for variable, values in drawn.items()}
            states += seen[node.variable]
        else:
            chance = rng.random(SAMPLES)
            for bound in lines.cumsum(axis=1).T[:-1]:
                states += chance >= bound[given]
        drawn[node.variable] = states
        drawn = {variable: drawn[variable] for variable in live}
    return np.bincount(drawn[target], minlength=size) / SAMPLES
