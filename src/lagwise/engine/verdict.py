"""From a method's evidence to a verdict on each pair of nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.engine.cautions import data_cautions, link_doubts, same_step_cautions
from lagwise.errors import FitError
from lagwise.limits import pair_float
from lagwise.method.base import Evidence, Method, Table, Task
from lagwise.method.same_step import correlated_errors
from lagwise.stats.significance import benjamini_hochberg, simes

SLOPES = ("slope", "slope_low", "slope_high")
_MEASURES = ("score", "lag", "sign", "strength")
_MATRICES = (*_MEASURES, *SLOPES, "p_value", "selected", "status", "via")
# A pair of groups takes the first of these that any of its pairs of series has.
_STATUSES = ("direct", "predictive", "undirected", "faint", "indirect", "shared-driver", "")


@dataclass(frozen=True, eq=False)
class Verdict:
    """A method's answer, with positions of series in place of names.

    Attributes:
        evidence: without its matrices, which `pairs` holds.
        direct: whether the method judged which links are direct.
        pairs: the columns of `Result.pairs`, for each pair of series.
        tables: further details, which unlike the method's own hold positions of nodes.
    """

    method: Method
    task: Task
    evidence: Evidence
    pairs: Table
    same_step: Table
    notes: tuple[str, ...]
    direct: bool
    tables: Mapping[str, Table] = field(default_factory=dict)

    @classmethod
    def of(cls, method: Method, task: Task, evidence: Evidence) -> Verdict:
        same_step = evidence.same_step
        if same_step is None:
            same_step = correlated_errors(task, evidence.innovations, evidence.max_lag)
        direct = evidence.status is not None
        notes = (
            *evidence.notes,
            *data_cautions(task, method.conditional),
            *same_step_cautions(task, same_step, method.conditional, direct),
        )
        # With thousands of series, each matrix must be let go as soon as it has become a column.
        matrices = {name: getattr(evidence, name) for name in _MATRICES}
        cleared: dict[str, Any] = dict.fromkeys(_MATRICES)
        evidence = replace(evidence, **cleared)
        pairs = _judged(task, matrices)
        tables = {name: table for name, table in evidence.tables.items() if name != "doubts"}
        if doubts := link_doubts(task, evidence, pairs, same_step, direct):
            tables["doubts"] = doubts
        return cls(method, task, replace(evidence, tables=tables), pairs, same_step, notes, direct)


def judge_pairs(task: Task, evidence: Evidence) -> Table:
    """A row for each examined pair, most likely first, with false discoveries controlled."""
    return _judged(task, {name: getattr(evidence, name) for name in _MATRICES})


def _judged(task: Task, matrices: dict[str, Any]) -> Table:
    """`judge_pairs`, which uses up the evidence's `matrices`."""
    cells, kind = _ranked(task, matrices["score"]), pair_float(task.data.n_series)

    def column(name: str, empty: Any) -> Array:
        if (matrix := matrices.pop(name)) is None:
            return np.broadcast_to(empty, len(cells))
        return np.asarray(matrix.ravel()[cells])

    def measure(name: str, dtype: str = kind) -> Floats:
        return np.add(column(name, np.nan), 0.0, dtype=dtype)

    # A method that gives a status has allowed for period levels before it decided.
    if matrices["p_value"] is not None and matrices["status"] is None:
        matrices["p_value"] = task.data.discounted(matrices["p_value"])
    p_value = measure("p_value", "float64")
    q_value = benjamini_hochberg(p_value)
    if matrices["status"] is not None:
        status = column("status", "").astype(object, copy=False)
        selected = status == "direct"
    else:
        selected = q_value <= task.alpha if matrices["selected"] is None else column("selected", 0)
        status = np.array(["", "predictive"], dtype=object)[selected.astype(np.int8)]
    cause, effect = np.divmod(cells, task.data.n_series)
    return {
        "cause": cause,
        "effect": effect,
        "selected": selected,
        **{name: measure(name) for name in _MEASURES},
        "p_value": p_value,
        "q_value": q_value,
        "status": status,
        "via": column("via", np.array(None)),
        **{name: measure(name) for name in SLOPES},
        "varies": np.broadcast_to(np.nan, len(cells)),
    }


def _ranked(task: Task, score: Floats) -> Ints:
    """The examined cells of a flattened matrix, the highest score first."""
    score = -score[task.examined]
    if not np.isfinite(score).all():
        raise FitError("The fit gave scores that are not finite. Try the default method.")
    return np.flatnonzero(task.examined).astype(np.int32)[np.argsort(score, kind="stable")]


def merge_pairs(pairs: Table, node: Ints) -> Table:
    """`pairs` of series as pairs of nodes. Each is described by its best pair of series.

    Its p-value is Simes', which leaves a joint test's as it is. It has a sign only if its
    links agree, and a slope only if both ends are single series.
    """
    cause, effect = node[pairs["cause"]], node[pairs["effect"]]
    _, merged, sizes = np.unique(
        cause.astype(int) * len(node) + effect, return_inverse=True, return_counts=True
    )
    standing = np.array([_STATUSES.index(status) for status in pairs["status"]])
    firsts = np.cumsum(sizes) - sizes
    best = np.lexsort((-pairs["score"], standing, merged))[firsts]
    table = {name: values[best] for name, values in pairs.items()}

    def over_members(combine: np.ufunc, values: Array) -> Array:
        return np.asarray(combine.reduceat(values[np.argsort(merged, kind="stable")], firsts))

    table["p_value"] = simes(pairs["p_value"], merged)
    table["q_value"] = benjamini_hochberg(table["p_value"])
    table["score"] = over_members(np.maximum, pairs["score"])
    table["varies"] = over_members(np.fmax, pairs["varies"])
    opposed = pairs["selected"] & (pairs["sign"] * table["sign"][merged] < 0)
    table["sign"] = np.where(over_members(np.logical_or, opposed), np.nan, table["sign"])
    members = np.bincount(node)
    single = (members[cause[best]] == 1) & (members[effect[best]] == 1)
    table |= {name: np.where(single, table[name], np.nan) for name in SLOPES}
    table |= {"cause": cause[best], "effect": effect[best]}
    order = np.argsort(-table["score"], kind="stable")
    return {name: values[order] for name, values in table.items()}


def node_pairs(task: Task, pairs: Table) -> Table:
    """`pairs` as the user sees them: between nodes, if there are groups."""
    return pairs if task.nodes is None else merge_pairs(pairs, task.nodes)
