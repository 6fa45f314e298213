"""The work before the search: states, lag sets, repaired copies and the order."""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.errors import DataError, SettingError
from lagwise.io.names import find
from lagwise.limits import require_memory
from lagwise.method.bayes import states as discretise
from lagwise.method.bayes.confirm import Confirmation, UnbinnedSeries
from lagwise.method.bayes.learn import Learner
from lagwise.method.bayes.order import entropy_tiers, order_series, require_no_cycle
from lagwise.method.bayes.repair import COPIES, completed_copies, likeliest_tree
from lagwise.method.bayes.settings import Settings
from lagwise.method.bayes.states import States
from lagwise.method.source import series_lag_range
from lagwise.prepare import Prepared
from lagwise.stats.discrete.information import code_length
from lagwise.stats.discrete.search import GAP, MOST_PAIR_ROWS, ParentSearch, StateTable
from lagwise.stats.lag_range import USUAL_LAGS, LagRange
from lagwise.stats.regression import Regression
from lagwise.stats.scaling import z_scores
from lagwise.stats.windows import spread_sample
from lagwise.task import Task
from lagwise.wording import counted

_LEAST_ROWS = 5
_TELLING_ROWS = 2_000
# Word operations that the look-ahead may spend on a whole network: some twenty seconds.
_PAIR_BUDGET = 2e10


@dataclass(frozen=True, eq=False)
class Setup:
    """What the search of every series shares.

    Attributes
    ----------
    tiers
        The entropy order, if the user asked for it; else all 0.
    lags
        The range of the series that were not given lags of their own.
    asked
        Which series' causes are sought.
    """

    states: tuple[States, ...]
    entropies: Floats
    tiers: Ints
    learner: Learner
    lags: LagRange
    asked: Bools

    @property
    def ordered(self) -> Bools:
        return np.array([series.ordered for series in self.states])


def set_up(settings: Settings, task: Task) -> Setup:
    data = task.data
    states = _states(settings, task)
    codes = np.array([series.codes for series in states])
    sizes = np.array([len(series.names) for series in states])
    entropies = np.array([code_length(one.counts) / max(one.counts.sum(), 1) for one in states])
    ranks, outlooks = _ranks_by_values(data.scaled), _outlooks(data, states)
    levels = data.without_controls().levels
    lags = _lag_range(task, states, levels, outlooks)
    lag_sets = _lag_sets(settings, task, codes, sizes, lags.longest)
    observed = StateTable.of(codes, sizes, lag_sets, data.timeline)
    copies = []
    if data.gappy.any() and settings.repair != "none":
        tree = likeliest_tree(observed, ranks, settings.repair == "lagged-tree")
        gappy = [k for k in np.argsort(ranks).tolist() if (codes[k] == GAP).any()]
        generators = {k: task.generator(stream=data.n_series + int(ranks[k])) for k in gappy}
        copies = completed_copies(codes, sizes, tree, data.timeline, generators)
    reach = np.array([lags.of_column(series) for series in range(data.n_series)])
    if settings.lags:
        reach[:] = observed.lags.max()
    binned = np.array([one.ranks is not None for one in states])
    learner = Learner(
        search=_search(settings, task, observed),
        copies=tuple(StateTable.of(copy, sizes, lag_sets, data.timeline) for copy in copies),
        allowed=task.examined,
        given=_given_directions(settings, task, ranks),
        reach=reach,
        ranks=ranks,
        overlapping=np.array([one.basis == "shape" for one in states]),
        same_step=settings.same_step,
        unbinned=UnbinnedSeries(
            levels, data.timeline.fill_from_past(levels), binned, data.timeline
        ),
        confirmation=_confirmation(task, states, outlooks, observed, reach)
        if settings.confirm
        else None,
    )
    sign = {"evidence": 0, "low-entropy-first": 1, "high-entropy-first": -1}[settings.ordering]
    asked = np.asarray(task.examined.any(axis=0))
    return Setup(states, entropies, entropy_tiers(sign * entropies), learner, lags, asked)


def _ranks_by_values(values: Floats) -> Ints:
    """An order of the series that neither their names, places nor units affect."""
    sample = values[spread_sample(np.arange(len(values)), _TELLING_ROWS)]
    return np.argsort(np.lexsort(np.nan_to_num(sample).round(6)))


def _outlooks(data: Prepared, states: tuple[States, ...]) -> dict[int, Floats]:
    """The chance of each state but the first by the calendar, where states were not adjusted."""
    found: dict[int, Floats] = {}
    for series, one in enumerate(states):
        patterns, rows = data.patterns(series), np.flatnonzero(one.codes != GAP)
        groups = data.groups(series)[rows]
        if one.basis in ("category", "as is", "value") and (patterns or groups.any()):
            marks = one.indicators[rows]
            calendar = data.covariates(patterns, rows)
            straight = marks - Regression(calendar, marks, groups=groups).residuals
            # A middle state is likeliest twice in a cycle, which the series' own waves miss.
            bends = np.hstack([calendar, *(z_scores(straight) ** k for k in (2, 3, 4))])
            fit = Regression(bends, marks, groups=groups)
            found[series] = np.zeros((data.n_rows, marks.shape[1]))
            found[series][rows] = marks - fit.residuals
    return found


def _lag_range(
    task: Task, states: tuple[States, ...], levels: Floats, outlooks: dict[int, Floats]
) -> LagRange:
    """Numbers that stand for states are scanned as categories, so that any table shows."""
    columns = [
        one.indicators - outlooks.get(k, 0.0)
        if one.basis in ("category", "as is")
        else levels[:, [k]]
        for k, one in enumerate(states)
    ]
    owner = np.repeat(np.arange(len(states)), [group.shape[1] for group in columns])
    return series_lag_range(task, USUAL_LAGS, (np.hstack(columns), owner))


def _position(task: Task, name: str | int, setting: str) -> int:
    return find(task.data.names, name, f"series in the setting {setting}")


def _states(settings: Settings, task: Task) -> tuple[States, ...]:
    data, free, found = task.data, task.data.without_controls(), []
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
            found.append(discretise.by_scheme(free, series, *scheme, adjusted=free is not data))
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
    if settings.screen:
        table = StateTable.of(codes, sizes, lag_sets, timeline)
        for series in set(range(count)) - set(given):
            lag_sets[series] = _screened_lags(
                ParentSearch(table, settings.max_parents), series, task
            )
    return lag_sets


def _screened_lags(search: ParentSearch, series: int, task: Task) -> list[int]:
    """The lags at which a series drives itself; if there are any, also its likeliest delays.

    Without those, the nearest of its own lags would stand in for the true delay.
    """
    lags = search.data.lags
    columns = np.flatnonzero((search.data.series == series) & (lags > 0))
    kept = set(search.parents(series, columns))
    for effect in np.flatnonzero(task.examined[series]).tolist() if kept else ():
        gains = search.gains(effect, (), columns)
        kept |= {int(columns[gains.argmax()])} if gains.max() > 0 else set()
    return sorted(lags[list(kept)].tolist())


def _search(settings: Settings, task: Task, data: StateTable) -> ParentSearch:
    effects = len(task.effects)
    per_pair = 9 * (min(len(data), MOST_PAIR_ROWS) / 64 + 60)
    width = int(np.clip(np.sqrt(2 * _PAIR_BUDGET / (per_pair * effects)), 40, 1000))
    level = task.alpha / 5 / effects
    return ParentSearch(
        data, settings.max_parents, width * settings.look_ahead, level, settings.confirm
    )


def _given_directions(settings: Settings, task: Task, ranks: Ints) -> Bools:
    constraints = [
        (_position(task, earlier, "order or before"), _position(task, later, "order or before"))
        for earlier, later in settings.constraints
    ]
    names = task.data.names  # spellings that differ in case may close a cycle only now
    require_no_cycle([(names[earlier], names[later]) for earlier, later in constraints])
    # A forbidden link is knowledge too: within one step, only the other direction is left.
    known = task.examined.any(axis=0) | np.isin(np.arange(len(names)), task.exogenous)
    barred = ~task.examined & known
    barred[tuple(np.array(task.forbidden, dtype=int).reshape(-1, 2).T)] = True
    one_way = np.argwhere(task.examined & barred.T).tolist()
    constraints += [(a, b) for a, b in sorted(one_way, key=lambda pair: ranks[pair].tolist())]
    return order_series(np.argsort(ranks), constraints).known


def _confirmation(
    task: Task,
    states: tuple[States, ...],
    outlooks: dict[int, Floats],
    table: StateTable,
    reach: Ints,
) -> Confirmation:
    timeline = task.data.timeline
    ranks = {
        series: timeline.fill_from_past(one.ranks[:, None])[:, 0]
        for series, one in enumerate(states)
        if one.ranks is not None
    }
    edges = np.count_nonzero(task.examined[table.series] & (table.lags[:, None] <= reach))
    # The search tries an edge beside more than one set of parents, so each counts twice.
    return Confirmation(ranks, task.data.controls, outlooks, timeline, task.alpha / (2 * edges))
