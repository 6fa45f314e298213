"""The work before the search: states, lag sets, repaired copies and the order."""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.names import find
from lagwise.errors import DataError, SettingError
from lagwise.limits import require_memory
from lagwise.method.base import Task
from lagwise.method.bayes import states as discretise
from lagwise.method.bayes.confirm import Confirmation
from lagwise.method.bayes.learn import Learner
from lagwise.method.bayes.order import StepOrder, order_series, require_no_cycle
from lagwise.method.bayes.repair import COPIES, completed_copies, likeliest_tree
from lagwise.method.bayes.settings import Settings
from lagwise.method.bayes.states import States
from lagwise.stats.discrete.information import code_length
from lagwise.stats.discrete.search import MOST_PAIR_ROWS, ParentSearch
from lagwise.stats.discrete.table import GAP, StateTable
from lagwise.wording import counted

USUAL_LAG = 3
_LEAST_ROWS = 5
# Word operations that the look-ahead may spend on a whole network: some twenty seconds.
_PAIR_BUDGET = 2e10


@dataclass(frozen=True, eq=False)
class Setup:
    """`longest` is the longest lag of the series that were not given lags of their own."""

    states: tuple[States, ...]
    entropies: Floats
    learner: Learner
    longest: int

    @property
    def ordered(self) -> Bools:
        return np.array([series.ordered for series in self.states])


def set_up(settings: Settings, task: Task) -> Setup:
    data = task.data
    states = _states(settings, task)
    codes = np.array([series.codes for series in states])
    sizes = np.array([len(series.names) for series in states])
    entropies = np.array([code_length(one.counts) / max(one.counts.sum(), 1) for one in states])
    by_name = np.argsort(np.argsort(data.names))
    longest = max(min(task.max_lag or USUAL_LAG, data.timeline.typical_run // 3), 1)
    lag_sets = _lag_sets(settings, task, codes, sizes, longest)
    observed = StateTable.of(codes, sizes, lag_sets, data.timeline)
    copies = []
    if data.gappy.any() and settings.repair != "none":
        tree = likeliest_tree(observed, by_name, settings.repair == "lagged-tree")
        gappy = [k for k in np.argsort(by_name).tolist() if (codes[k] == GAP).any()]
        generators = {series: task.generator(series) for series in gappy}
        copies = completed_copies(codes, sizes, tree, data.timeline, generators)
    learner = Learner(
        search=_search(settings, task, observed),
        copies=tuple(StateTable.of(copy, sizes, lag_sets, data.timeline) for copy in copies),
        allowed=task.examined,
        order=_order(settings, task, entropies, by_name),
        by_name=by_name,
        same_step=settings.same_step,
        confirmation=_confirmation(task, states, lag_sets) if settings.confirm else None,
    )
    return Setup(states, entropies, learner, longest)


def _position(task: Task, name: str | int, setting: str) -> int:
    return find(task.data.names, name, f"series in the setting {setting}")


def _states(settings: Settings, task: Task) -> tuple[States, ...]:
    data, found = task.data, []
    cuts = {_position(task, name, "cuts"): values for name, values in settings.cuts}
    discrete = {_position(task, name, "discrete") for name in settings.discrete}
    for series, name in enumerate(data.names):
        if series in cuts and data.categories[series]:
            raise SettingError(f"{name!r} holds categories, not numbers. Give it no cuts.")
        if series in cuts:
            found.append(discretise.at_cuts(data, series, cuts[series]))
        elif series in discrete or discretise.looks_discrete(
            data, series, settings.scheme, settings.bins
        ):
            count = len(np.unique(data.scaled[~data.missing[:, series], series]))
            if count > settings.max_states:
                raise DataError(
                    f"{name!r} has {count:,} categories, too many for a probability table: "
                    f"bayes-net takes up to {settings.max_states}. Merge the rare ones, leave it "
                    "out with --columns, or raise the setting max_states."
                )
            found.append(discretise.as_it_is(data, series))
        else:
            scheme = settings.scheme, settings.bins, settings.tolerance
            found.append(discretise.by_scheme(data, series, *scheme))
    return tuple(found)


def _lag_sets(
    settings: Settings, task: Task, codes: Ints, sizes: Ints, longest: int
) -> list[list[int]]:
    timeline, count = task.data.timeline, len(codes)
    given = {_position(task, name, "lags"): sorted(set(lags)) for name, lags in settings.lags}
    lag_sets = [given.get(series, list(range(1, longest + 1))) for series in range(count)]
    deepest = max(max(lags, default=0) for lags in lag_sets)
    if task.max_lag and deepest > task.max_lag:
        raise SettingError(
            f"The setting lags reaches {deepest}, past max_lag ({task.max_lag}). Leave max_lag out."
        )
    if len(timeline.rows(deepest)) < _LEAST_ROWS:
        raise DataError(
            f"Too few rows have {counted(deepest, 'row')} before them. Shorten the lags."
        )
    versions = 1 + (COPIES if task.data.gappy.any() else 0)
    require_memory(
        versions * len(timeline) * (count + sum(map(len, lag_sets))),
        f"A data set of {count:,} series at {counted(deepest, 'lag')}",
        "Lower --max-lag, or choose fewer series with --columns.",
    )
    for series in set(range(count)) - set(given) if settings.screen else ():
        alone = StateTable.of(codes[[series]], sizes[[series]], [lag_sets[series]], timeline)
        own = ParentSearch(alone, settings.max_parents).parents(0, np.arange(1, len(alone.lags)))
        lag_sets[series] = sorted(alone.lags[list(own)].tolist())
    return lag_sets


def _search(settings: Settings, task: Task, data: StateTable) -> ParentSearch:
    effects = len(task.effects)
    per_pair = 9 * (min(len(data), MOST_PAIR_ROWS) / 64 + 60)
    width = int(np.clip(np.sqrt(2 * _PAIR_BUDGET / (per_pair * effects)), 40, 1000))
    level = task.alpha / 5 / effects
    return ParentSearch(
        data, settings.max_parents, width * settings.look_ahead, level, settings.confirm
    )


def _order(settings: Settings, task: Task, entropies: Floats, by_name: Ints) -> StepOrder:
    constraints = [
        (_position(task, earlier, "order or before"), _position(task, later, "order or before"))
        for earlier, later in settings.constraints
    ]
    names = task.data.names  # spellings that differ in case may close a cycle only now
    require_no_cycle([(names[earlier], names[later]) for earlier, later in constraints])
    # A forbidden link is knowledge too: within one step, only the other direction is left.
    is_effect = np.asarray(task.examined.any(axis=0))
    known = is_effect | np.isin(np.arange(len(names)), task.exogenous)
    one_way = np.argwhere(task.examined & ~task.examined.T & known[:, None]).tolist()
    constraints += [(a, b) for a, b in sorted(one_way, key=lambda pair: by_name[pair].tolist())]
    sign = 1 if settings.ordering == "low-entropy-first" else -1
    return order_series(sign * entropies, by_name, constraints, is_effect)


def _confirmation(task: Task, states: tuple[States, ...], lags: list[list[int]]) -> Confirmation:
    timeline = task.data.timeline
    ranks = {
        series: timeline.fill_from_past(one.ranks[:, None])[:, 0]
        for series, one in enumerate(states)
        if one.ranks is not None
    }
    edges = int(task.examined.sum(axis=1) @ [len(one) + 1 for one in lags])
    return Confirmation(ranks, timeline, task.alpha / edges)
