"""What `bayes-net` did, and what to doubt."""

import numpy as np

from lagwise.method.base import Table, Task
from lagwise.method.bayes.settings import Settings
from lagwise.method.bayes.setup import Setup
from lagwise.wording import counted, listed

# Below this, a second parent of three states must explain about a fifth of what is left.
_FEW_ROWS = 500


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
