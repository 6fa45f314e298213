"""From the learned structure to the tables of the result, and the arrays of its model."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from lagwise.arrays import Array, Floats, Table
from lagwise.method.bayes.learn import Learner
from lagwise.method.bayes.orient import OrientedEdges
from lagwise.method.bayes.ranking import MEASURES, measure
from lagwise.method.bayes.settings import Settings
from lagwise.method.bayes.setup import Setup
from lagwise.stats.discrete.inference import direct_effect
from lagwise.stats.discrete.search import Parents, mdl, without
from lagwise.task import Task
from lagwise.wording import counted, listed

# Below this, a second parent of three states must explain about a fifth of what is left.
_FEW_ROWS = 500
_EDGE = {"cause": int, "effect": int, "lag": int, "kind": str}


def describe(settings: Settings, task: Task, setup: Setup, edges: Table) -> list[str]:
    return [
        *_state_notes(settings, task, setup),
        *_search_notes(settings, task, setup, edges),
        *_order_notes(task, edges),
    ]


def _state_notes(settings: Settings, task: Task, setup: Setup) -> list[str]:
    data, notes = task.data, []
    bases = np.array([one.basis for one in setup.states])
    treated = [one.changes_levels or one.differences > 0 for one in data.preparation.treatments]
    given = np.isin(data.names, [str(name) for name, _ in settings.cuts])
    if binned := _names(task, np.isin(bases, ("value", "adjusted", "change")) & ~given):
        notes.append(f"{settings.bins} {settings.scheme} bins were made for {binned}.")
    if changes := _names(task, bases == "change"):
        notes.append(f"The states of {changes} describe changes from row to row, not levels.")
    if numbers := _names(task, (bases == "as is") & (np.array(data.kinds) == "continuous")):
        notes.append(f"Each value of {numbers} was taken as a state.")
    if untouched := _names(task, np.isin(bases, ("as is", "value")) & treated):
        notes.append(f"The states of {untouched} come from the values before any adjustment.")
    if "shape" in bases:
        notes.append(
            "Successive shape symbols share readings, so even noise seems to drive itself. Ignore "
            "own-past links, take lags as approximate, and doubt the weaker way of a two-way link."
        )
    sizes, rows = setup.learner.data.sizes[: data.n_series], len(setup.learner.data)
    # The cheapest edge to a series of three states costs (r - 1) log2 N bits, and gains < N.
    if crowded := _names(task, (sizes > 5) & ((sizes - 1) * np.log2(rows) > 0.25 * rows)):
        notes.append(
            f"There are too many categories in {crowded} for {counted(rows, 'row')}, so hardly "
            "any link can show. Merge the rare ones."
        )
    if setup.learner.copies:
        role = "proposed edges, which the observed cells had to confirm"
        notes.append(
            f"Gaps were drawn from a tree, as if missing at random. {len(setup.learner.copies)} "
            f"repaired copies {role if settings.confirm else 'voted on the edges'}."
        )
    return notes


def _search_notes(settings: Settings, task: Task, setup: Setup, edges: Table) -> list[str]:
    data, search, count = setup.learner.data, setup.learner.search, task.data.n_series
    notes = [] if settings.lags else setup.lags.notes
    if silent := _names(task, np.bincount(data.series[count:], minlength=count) == 0):
        notes.append(f"There are no lags of {silent} in the data set, so no link from there shows.")
    if full := _names(task, np.bincount(edges["effect"], minlength=count) >= settings.max_parents):
        notes.append(
            f"The limit of {counted(settings.max_parents, 'parent')} was reached by {full}."
        )
    if 0 < search.look_ahead < len(data.lags) - count:
        notes.append(
            f"The look-ahead was narrowed to the {search.look_ahead} most promising parents of "
            "each series. It may miss two causes that act only together."
        )
    if len(data) < _FEW_ROWS:
        notes.append(
            f"Probability tables need many rows: with {len(data)}, expect only the strongest "
            "parent or two of each series."
        )
    return notes


def _order_notes(task: Task, edges: Table) -> list[str]:
    def pairs(direction: str, mark: str) -> tuple[str, str]:
        rows, names = edges["direction"] == direction, task.data.names
        ends = zip(edges["cause"][rows], edges["effect"][rows], strict=True)
        shown = [f"{names[a]} {mark} {names[b]}" for a, b in ends]
        return counted(len(shown), "same-step link"), listed(shown, most=3)

    notes = []
    if (found := pairs("undirected", "with"))[1]:
        notes.append(
            f"The data cannot orient {found[0]} ({found[1]}). To intervene across one, say which "
            "comes first with the setting order."
        )
    if (found := pairs("assumed", "→"))[1]:
        notes.append(
            f"The direction of {found[0]} ({found[1]}) is that of the entropies, which says "
            "nothing of mechanism. Interventions depend on it."
        )
    return notes


def _names(task: Task, marked: np.ndarray) -> str:
    return listed([task.data.names[series] for series in np.flatnonzero(marked)])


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
