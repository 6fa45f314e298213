"""From a method's evidence to a verdict on each pair of nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.arrays import SLOPES, Array, Floats, Ints, Table
from lagwise.engine.analysis import Analysis
from lagwise.engine.cautions import data_cautions, link_doubts, same_step_cautions
from lagwise.engine.checkpoint import Checkpoint
from lagwise.errors import FitError
from lagwise.heterogeneity.cells import JudgedPairs
from lagwise.heterogeneity.trials import TrialEvidence
from lagwise.limits import pair_float
from lagwise.method.base import Evidence, Method
from lagwise.stats.significance import ARROW_CUT, benjamini_hochberg, simes
from lagwise.structure.orient import Orienter
from lagwise.structure.same_step import correlated_errors
from lagwise.task import Task

_MEASURES = ("score", "lag", "sign", "strength")
# A pair of groups takes the first of these that any of its pairs of series has.
_STATUSES = (
    "required",
    "direct",
    "predictive",
    "undirected",
    "reverse",
    "faint",
    "indirect",
    "shared-driver",
    "",
)


@dataclass(frozen=True, eq=False)
class Verdict(JudgedPairs):
    """A method's answer, with positions of series in place of names.

    `pairs` has the columns of `Result.pairs`, for each pair of series. The other fields are as in
    `Evidence`.
    """

    method: Method
    same_step: Table
    hidden: Table | None
    profile: Table | None
    tables: Mapping[str, Table]
    arrays: Mapping[str, Array]
    notes: tuple[str, ...]


def decide(analysis: Analysis, method: Method, checkpoint: Checkpoint | None = None) -> Verdict:
    """Run `method` on the whole table, and judge each pair. Nothing revises this verdict."""
    task, panel, population = analysis.task(method), analysis.panel, analysis.question.population
    # With thousands of series, each matrix must be let go as soon as it has become a column.
    found = dict(vars(analysis.run(method, task, checkpoint)))
    direct, same_step, tables = (
        found["status"] is not None,
        found["same_step"],
        dict(found["tables"]),
    )
    if same_step is None:
        same_step = correlated_errors(task, found["innovations"], found["max_lag"])
    notes = [
        *found["notes"],
        *data_cautions(task, method.conditional),
        *same_step_cautions(task, same_step, method.conditional, direct),
    ]
    pairs, trial_tables = _judged(task, found), {}
    if panel.n_trials > 1:
        pooled = JudgedPairs(task, pairs, found["lags"], found["max_lag"])
        trials, word = (
            TrialEvidence.of(pooled, panel, population),
            "direct" if direct else "predictive",
        )
        pairs = (
            _by_population(pairs, trials, word, task.alpha)
            if population
            else _by_trials(pairs, trials, word)
        )
        pairs = _with_new_arrows(pairs, task, trials) if direct else pairs
        trial_tables = trials.tables(
            (pooled.pairs["selected"] | pairs["selected"])[trials.rows], panel
        )
        notes += trials.notes(panel, population)
        order = np.argsort(-pairs["score"], kind="stable")
        pairs = {name: values[order] for name, values in pairs.items()}
    if task.required:
        required = task.kept[pairs["cause"], pairs["effect"]]
        pairs["status"] = np.where(required, "required", pairs["status"]).astype(object)
        pairs["selected"] = pairs["selected"] | required
    if doubts := link_doubts(task, tables.pop("doubts", None), pairs, same_step, direct):
        tables["doubts"] = doubts
    kept = {name: found[name] for name in ("lags", "max_lag", "hidden", "profile", "arrays")}
    return Verdict(
        task,
        pairs,
        method=method,
        same_step=same_step,
        tables=tables | trial_tables,
        notes=tuple(notes),
        **kept,
    )


def judge_pairs(task: Task, evidence: Evidence) -> Table:
    """A row for each examined pair, most likely first, with false discoveries controlled."""
    return _judged(task, dict(vars(evidence)))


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
    own_family = matrices["q_value"] is not None
    q_value = measure("q_value", "float64") if own_family else benjamini_hochberg(p_value)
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
        "direction_probability": measure("direction_probability"),
    }


def _by_trials(pooled: Table, trials: TrialEvidence, word: str) -> Table:
    """`pooled` less the links that a few trials make, and with those that pooling hides.

    These rank after the method's own links, and have no one sign.
    """
    pairs = {name: values.copy() for name, values in pooled.items()}
    pairs["varies"] = _for_all_pairs(pooled, trials, trials.varies, 0.0)
    stray = trials.rows[trials.stray & pooled["selected"][trials.rows]]
    pairs["selected"][stray], pairs["status"][stray] = False, "faint" if word == "direct" else ""
    new, scores = ~np.isnan(trials.cancelling), pairs["score"]
    rows, summary = trials.rows[new], trials.summary
    least = scores[pairs["selected"]].min() if pairs["selected"].any() else scores.max()
    scores[rows] = np.maximum(scores[rows], np.nextafter(least, np.inf))
    pairs["selected"][rows], pairs["status"][rows], pairs["sign"][rows] = True, word, np.nan
    pairs["strength"][rows] = np.minimum(summary["spread"] * trials.slopes.sizes, 1)[new]
    for name in ("lag", *SLOPES):
        pairs[name][rows] = summary[name][new]
    for name in ("p_value", "q_value"):
        pairs[name][rows] = np.fmin(pairs[name][rows], trials.cancelling[new])
    return pairs


def _by_population(pooled: Table, trials: TrialEvidence, word: str, alpha: float) -> Table:
    """The pairs judged with the trial as the unit: a link is a mean slope other than 0."""
    measured = ("lag", *SLOPES, "p_value")
    pairs = {name: _for_all_pairs(pooled, trials, trials.summary[name]) for name in measured}
    q_value = benjamini_hochberg(pairs["p_value"])
    # What the method explained by other series stays explained.
    explained = ~np.isin(pooled["status"], (word, "faint", ""))
    selected = (q_value <= alpha) & ~explained
    pairs |= {
        "selected": selected,
        "sign": np.sign(pairs["slope"]),
        "q_value": q_value,
        "status": np.where(explained, pooled["status"], np.where(selected, word, "")),
    }
    # A link without a slope, such as a U-shape, cannot be judged so, and stays as it was found.
    unjudged = pooled["selected"] & np.isnan(pooled["sign"] * pairs["p_value"]) & ~selected
    pairs = {name: np.where(unjudged, pooled[name], values) for name, values in pairs.items()}
    chance = np.where(unjudged & np.isnan(pairs["p_value"]), alpha, np.fmin(pairs["p_value"], 1))
    varies = _for_all_pairs(pooled, trials, trials.varies, 0.0)
    return pooled | pairs | {"score": -np.log10(chance + 1e-300), "varies": varies}


def _with_new_arrows(pairs: Table, task: Task, trials: TrialEvidence) -> Table:
    """`pairs`, with the links that only the trials show put to the judge of direction."""
    chances, status = pairs["direction_probability"].copy(), pairs["status"].copy()
    for place in np.flatnonzero((pairs["selected"] & np.isnan(chances))[trials.rows]):
        row, signs = trials.rows[place], np.where(trials.slopes.slopes[:, place] < 0, -1.0, 1.0)
        ends = np.array([[pairs["cause"][row], pairs["effect"][row]]])
        signs = np.pad(signs, (0, task.data.timeline.n_trials - len(signs)), constant_values=1)
        turned = {ends[0, 0]: signs} if trials.varies[place] else {}
        chances[row] = Orienter(task.data, task.allowed, turned=turned).judge(ends).drives[0, 0]
        status[row] = "direct" if chances[row] > ARROW_CUT else "undirected"
    judged = {"direction_probability": chances, "status": status, "selected": status == "direct"}
    return pairs | judged


def _for_all_pairs(
    pairs: Table, trials: TrialEvidence, values: Array, rest: float = np.nan
) -> Floats:
    column = np.full(len(pairs["cause"]), rest)
    column[trials.rows] = values
    return column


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
    # A direct link keeps the q-value by which it was selected, if that is the lower.
    own = np.where(table["status"] == "direct", table["q_value"], np.nan)
    table["q_value"] = np.fmin(benjamini_hochberg(table["p_value"]), own)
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
