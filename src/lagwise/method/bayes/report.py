"""From the learned structure to the tables of the result, and the arrays of its model."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from lagwise.arrays import Array, Floats
from lagwise.method.base import Table
from lagwise.method.bayes.learn import Learner
from lagwise.method.bayes.orient import OrientedEdges
from lagwise.method.bayes.ranking import MEASURES, measure
from lagwise.method.bayes.setup import Setup
from lagwise.stats.discrete.inference import direct_effect
from lagwise.stats.discrete.search import mdl
from lagwise.stats.discrete.table import Parents, without

_EDGE = {"cause": int, "effect": int, "lag": int, "kind": str}
_EDGE |= dict.fromkeys(("gain", "effect_size", *MEASURES), float) | {"direction": str}


def family_counts(learner: Learner, parents: Sequence[Parents]) -> list[Floats]:
    """Each series' counts by (each parent's state, its own).

    Repaired cells follow the tree and not the network, so they water a table down. They are
    counted only where the structure rests on them alone.
    """
    trusted = learner.copies if learner.confirmation is None else ()
    return [
        np.mean([data.counts((*family, child)) for data in trusted or (learner.data,)], axis=0)
        for child, family in enumerate(parents)
    ]


def edge_table(setup: Setup, structure: OrientedEdges, counts: Sequence[Floats]) -> Table:
    """Every edge, each measured given the child's other parents."""
    search, data, ordered, rows = setup.learner.search, setup.learner.data, setup.ordered, []
    for child, family in enumerate(structure.parents):
        for axis, parent in enumerate(family):
            cause, lag = data.series[parent], data.lags[parent]
            kind = "non-lagged" if lag == 0 else "lagged" if cause == child else "mixed"
            others = without(family, parent)
            effects = direct_effect(counts[child], axis)
            distance = np.abs(effects[:, None] - effects).sum(axis=2).max() / 2
            found = measure(data, child, others, np.array([parent]), ordered)
            gain = search.worth(child, family, parent)
            direction = "" if lag else structure.direction[cause, child]
            measures = (found[name][0] for name in MEASURES)
            rows.append((cause, child, lag, kind, gain, distance, *measures, direction))
    return _table(rows, _EDGE)


def rows_of(edges: Table, kind: str) -> Table:
    return {name: values[edges["kind"] == kind] for name, values in edges.items()}


def with_links(ranked: dict[str, Floats], edges: Table) -> dict[str, Any]:
    """The (cause, effect) matrices, in which a link takes the measures of its strongest edge."""
    links = rows_of(edges, "mixed")
    score, selected = np.nan_to_num(ranked["score"]), np.zeros(ranked["score"].shape, dtype=bool)
    for row in np.argsort(links["score"], kind="stable"):
        at = links["cause"][row], links["effect"][row]
        selected[at], score[at] = True, max(score[at], links["score"][row])
        for name in ("lag", "sign", "strength"):
            ranked[name][at] = links[name][row]
    return ranked | {"score": score, "selected": selected}


def same_step_table(edges: Table) -> Table:
    now = rows_of(edges, "non-lagged")
    table = {
        "first": now["cause"],
        "second": now["effect"],
        **{name: now[name] for name in ("direction", "sign", "strength", "gain")},
    }
    strongest = np.argsort(-now["strength"], kind="stable")
    return {name: values[strongest] for name, values in table.items()}


def details(
    setup: Setup,
    structure: OrientedEdges,
    counts: Sequence[Floats],
    edges: Table,
    names: Sequence[str],
) -> dict[str, Table]:
    parents = structure.parents
    data, everyone = setup.learner.data, np.arange(len(parents))
    own, own_score = rows_of(edges, "lagged"), np.zeros(len(parents))
    for child, family in enumerate(parents):
        columns = np.flatnonzero((data.series == child) & (data.lags > 0))
        found = measure(data, child, without(family, *columns.tolist()), columns, setup.ordered)
        own_score[child] = found["score"].max(initial=0.0)
    return {
        "edges": {name: values for name, values in edges.items() if name != "score"},
        "self_links": {
            "series": everyone,
            "score": own_score,
            "selected": np.isin(everyone, own["effect"]),
        },
        "nodes": {
            "series": everyone,
            "order": structure.places + 1,
            "entropy": setup.entropies,
            "parents": np.array([len(family) for family in parents]),
            "mdl": np.array([mdl(data, child, family) for child, family in enumerate(parents)]),
        },
        "states": _state_table(setup),
        "probability_tables": _probability_tables(setup, parents, counts, names),
    }


def network_arrays(setup: Setup, edges: Table, counts: Sequence[Floats]) -> dict[str, Array]:
    """What `Network.from_arrays` reads."""
    return {
        **{f"state_{name}": values for name, values in _state_table(setup).items()},
        **{f"edge_{name}": edges[name] for name in ("cause", "lag", "effect")},
        "edge_undirected": edges["direction"] == "undirected",
        "counts": np.concatenate([table.ravel() for table in counts]),
    }


def _state_table(setup: Setup) -> Table:
    rows = []
    for series, one in enumerate(setup.states):
        bounds = [np.nan, *(one.cuts or [np.nan] * (len(one.names) - 1)), np.nan]
        for code, (name, count) in enumerate(zip(one.names, one.counts, strict=True)):
            rows.append((series, name, one.basis, bounds[code], bounds[code + 1], count))
    kinds = {"series": int, "state": str, "basis": str, "above": float, "up_to": float, "rows": int}
    return _table(rows, kinds)


def _probability_tables(
    setup: Setup, parents: Sequence[Parents], counts: Sequence[Floats], names: Sequence[str]
) -> Table:
    """The maximum-likelihood tables, for the states of the parents that occur."""
    data, rows = setup.learner.data, []
    for child, family in enumerate(parents):
        conditions = [
            [f"{names[k]}[t{-lag or ''}]={state}" for state in setup.states[k].names]
            for k, lag in zip(data.series[list(family)], data.lags[list(family)], strict=True)
        ]
        states = setup.states[child].names
        lines = counts[child].reshape(-1, len(states))
        for given, line in zip(product(*conditions), lines, strict=True):
            if total := line.sum():
                cells = zip(states, line / total, strict=True)
                rows += [(child, ", ".join(given), state, share, total) for state, share in cells]
    kinds = {"effect": int, "given": str, "state": str, "probability": float, "rows": float}
    return _table(rows, kinds)


def _table(rows: Sequence[tuple[Any, ...]], kinds: dict[str, type]) -> Table:
    return {
        name: np.array([row[k] for row in rows], dtype=kind)
        for k, (name, kind) in enumerate(kinds.items())
    }
