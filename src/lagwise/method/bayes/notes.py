"""What `bayes-net` did, and what to doubt."""

import numpy as np

from lagwise.method.base import Table, Task
from lagwise.method.bayes.order import NEAR_TIE
from lagwise.method.bayes.settings import Settings
from lagwise.method.bayes.setup import USUAL_LAG, Setup
from lagwise.wording import counted, listed

# Below this, a second parent of three states must explain about a fifth of what is left.
_FEW_ROWS = 500


def describe(
    settings: Settings, task: Task, setup: Setup, edges: Table, turned: set[tuple[int, int]]
) -> list[str]:
    return [
        *_state_notes(settings, task, setup),
        *_search_notes(settings, task, setup, edges),
        *_order_notes(task, setup, edges, turned),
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
    data, search, notes = setup.learner.data, setup.learner.search, []
    count = task.data.n_series
    if setup.longest < (task.max_lag or USUAL_LAG):
        notes.append(f"Lags were capped at {setup.longest}: the rows allow no more.")
    elif task.max_lag is None and not settings.lags:
        notes.append(f"Lags up to {USUAL_LAG} were searched. Set --max-lag to search further.")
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


def _order_notes(task: Task, setup: Setup, edges: Table, turned: set[tuple[int, int]]) -> list[str]:
    order, names = setup.learner.order, task.data.names
    now = np.column_stack([edges["cause"], edges["effect"]])[edges["lag"] == 0].tolist()
    assumed = [(a, b) for a, b in now if not order.known[a, b]]
    if not assumed:
        return []

    def arrows(pairs: list[tuple[int, int]]) -> str:
        return listed([f"{names[a]} → {names[b]}" for a, b in pairs], most=3)

    notes = [
        f"Direction assumed for {counted(len(assumed), 'same-step link')} ({arrows(assumed)}), "
        "and interventions depend on it. If you know which comes first, give the setting order."
    ]
    if reversed_ := [edge for edge in assumed if edge in turned]:
        notes.append(f"The lagged parents favour {arrows(reversed_)}, against the entropy order.")
    tied = [(a, b) for a, b in assumed if order.tiers[a] == order.tiers[b] and (a, b) not in turned]
    if tied:
        notes.append(
            f"The entropies are within {NEAR_TIE} bit for {arrows(tied)}, so the direction "
            "is merely that of the names."
        )
    return notes


def _names(task: Task, marked: np.ndarray) -> str:
    return listed([task.data.names[series] for series in np.flatnonzero(marked)])
