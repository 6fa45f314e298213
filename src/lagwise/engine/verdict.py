"""From a method's evidence to a verdict on each pair of nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.engine.cautions import data_cautions, link_doubts, same_step_cautions
from lagwise.errors import FitError
from lagwise.method.base import Evidence, Method, Table, Task
from lagwise.method.same_step import correlated_errors
from lagwise.stats.combining import simes
from lagwise.stats.fdr import benjamini_hochberg

SLOPES = ("slope", "slope_low", "slope_high")
# A pair of groups takes the first of these that any of its pairs of series has.
_STATUSES = ("direct", "predictive", "undirected", "faint", "indirect", "shared-driver", "")


@dataclass(frozen=True, eq=False)
class Verdict:
    """A method's answer, with positions of series in place of names.

    Attributes:
        pairs: the columns of `Result.pairs`, for each pair of series.
        tables: further details, which unlike the method's own hold positions of nodes.
    """

    method: Method
    task: Task
    evidence: Evidence
    pairs: Table
    same_step: Table
    notes: tuple[str, ...]
    tables: Mapping[str, Table] = field(default_factory=dict)

    @classmethod
    def of(cls, method: Method, task: Task, evidence: Evidence) -> Verdict:
        same_step = evidence.same_step
        if same_step is None:
            same_step = correlated_errors(task, evidence.innovations, evidence.max_lag)
        notes = (
            *evidence.notes,
            *data_cautions(task, method.conditional),
            *same_step_cautions(task, same_step, method.conditional, evidence.status is not None),
        )
        pairs = judge_pairs(task, evidence)
        tables = {name: table for name, table in evidence.tables.items() if name != "doubts"}
        if doubts := link_doubts(task, evidence, pairs, same_step):
            tables["doubts"] = doubts
        return cls(method, task, replace(evidence, tables=tables), pairs, same_step, notes)


def judge_pairs(task: Task, evidence: Evidence) -> Table:
    """A row for each examined pair, most likely first, with false discoveries controlled."""
    cause, effect = _ranked(task, evidence)

    def cells(matrix: Floats | None) -> Floats:
        if matrix is None:
            return np.full(len(cause), np.nan)
        return np.add(matrix[cause, effect], 0.0, dtype=float)

    # A method that gives a status has allowed for period levels before it decided.
    tested = evidence.p_value
    if tested is not None and evidence.status is None:
        tested = task.data.discounted(tested)
    p_value = cells(tested)
    q_value = benjamini_hochberg(p_value)
    if evidence.status is not None:
        status = evidence.status[cause, effect].astype(object)
        selected = status == "direct"
    else:
        own_rule = evidence.selected
        selected = q_value <= task.alpha if own_rule is None else own_rule[cause, effect]
        status = np.array(["", "predictive"], dtype=object)[selected.astype(int)]
    nothing = np.broadcast_to(np.array(None), len(cause))
    via = nothing if evidence.via is None else evidence.via[cause, effect]
    return {
        "cause": cause,
        "effect": effect,
        "selected": selected,
        **{name: cells(getattr(evidence, name)) for name in ("score", "lag", "sign", "strength")},
        "p_value": p_value,
        "q_value": q_value,
        "status": status,
        "via": via,
        **{name: cells(getattr(evidence, name)) for name in SLOPES},
        "varies": np.full(len(cause), np.nan, dtype=np.float32),
    }


def _ranked(task: Task, evidence: Evidence) -> tuple[Ints, Ints]:
    score = evidence.score[task.examined]
    if not np.isfinite(score).all():
        raise FitError("The fit gave scores that are not finite. Try the default method.")
    order = np.argsort(-score, kind="stable")
    cause, effect = (end.astype(np.int32)[order] for end in np.nonzero(task.examined))
    return cause, effect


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
