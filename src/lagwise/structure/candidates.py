"""Each effect's terms once its direct causes are known, and the links that no line describes.

The skeleton of a cluster is linear, and sees only a few lags. A bend, a product, a distant lag or
a series that it cannot read is therefore tested here, given the linear terms that could stand in
for it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.data import ModelData
from lagwise.stats.regression import Regression
from lagwise.stats.selection import select_terms
from lagwise.stats.terms import SHAPES, STRAIGHT, Term, lagged_terms
from lagwise.stats.windows import spread_sample
from lagwise.structure.cluster import NEAR, first_columns, near_depth, readable
from lagwise.task import Task

_MOST_ROWS = 20_000
_MOST_TERMS = 40


def causes_of(source: ModelData, term: Term) -> set[int]:
    """The series that a term reads, hidden drivers as -1."""
    return {int(source.columns.owner[column]) for column, _ in term.variables or [(term.column, 0)]}


def beyond_linear(
    source: ModelData, response: int, searched: Sequence[Term], given: Sequence[Term], wanted: Bools
) -> dict[int, tuple[float, float]]:
    """The log p and the dependence of each `wanted` cause's terms beyond the skeleton."""
    if not wanted.any():
        return {}
    owner, unread = source.columns.owner, ~readable(source)
    effect = int(owner[response])

    def is_plain(term: Term) -> bool:
        straight = term.shape in STRAIGHT and not term.is_product and term.deepest <= NEAR
        unseen = owner[term.column] != effect and unread[[effect, owner[term.column]]].any()
        return bool(SHAPES[term.shape].span or (straight and not unseen))

    special = [term for term in searched if not is_plain(term)]
    causes = sorted({k for term in special for k in causes_of(source, term) if wanted[k]})
    if not causes:
        return {}
    deepest = min(NEAR, max(term.deepest for term in searched))
    read = {v for term in searched for v in term.variables if 0 < v[1] <= NEAR}
    columns = [k for cause in causes for k in source.columns_of(cause).tolist()]
    read |= {(k, lag) for k in [response, *columns] for lag in range(1, deepest + 1)}
    lines = [Term(*variable) for variable in sorted(read) if is_plain(Term(*variable))]
    terms = list(dict.fromkeys([*searched, *given, *lines]))
    rows = spread_sample(source.rows_for(response, terms), _MOST_ROWS)
    matrix, found = source.matrix(terms, rows), {}
    for cause in causes:
        own = np.array([term in special and cause in causes_of(source, term) for term in terms])
        test = _regression(source, response, matrix[:, ~own], rows).test(matrix[:, own])
        found[cause] = float(test.log_p[0]), float(-np.log1p(-min(test.share[0], 1 - 1e-12)))
    return found


def linear_log_p(
    source: ModelData, response: int, searched: Sequence[Term], offered: Sequence[Term], cause: int
) -> float:
    """The robust test of the terms `offered` for one cause, given the other series' terms."""
    own = [term for term in offered if cause in causes_of(source, term)]
    others = [t for t in dict.fromkeys([*searched, *offered]) if cause not in causes_of(source, t)]
    rows = spread_sample(source.rows_for(response, [*own, *others]), _MOST_ROWS)
    if not own or len(rows) <= len(own) + len(others):
        return 0.0
    null = _regression(source, response, source.matrix(others, rows), rows)
    return float(null.test(source.matrix(own, rows)).log_p[0])


def structural_terms(
    source: ModelData,
    response: int,
    searched: Sequence[Term],
    offered: Sequence[Term],
    causes: Bools,
) -> list[Term]:
    """The best of the terms, always with those at lag 0 and one for each of the `causes`."""
    own = lagged_terms(
        [response], range(1, 1 + min(NEAR, max((t.lag for t in searched), default=0)))
    )
    terms = list(dict.fromkeys([*searched, *offered, *own]))
    rows = spread_sample(source.rows_for(response, terms), _MOST_ROWS)
    if not terms or len(rows) < 10:
        return list(searched)
    level = _regression(source, response, np.empty((len(rows), 0)), rows)
    penalties = np.where([term.lag == 0 for term in terms], -np.inf, np.log(len(rows)))
    reading = (np.array([k in causes_of(source, t) for t in terms]) for k in np.flatnonzero(causes))
    chosen = select_terms(
        source.values,
        source.data.timeline,
        terms,
        rows,
        level,
        penalties,
        most=_MOST_TERMS,
        one_of_each=reading,
    )
    return [term for term in terms if term in chosen]


def _regression(source: ModelData, response: int, design: Floats, rows: Ints) -> Regression:
    data, series = source.data, int(source.columns.owner[response])
    weights = data.weights(series)
    return Regression(
        np.hstack([design, source.covariates((), rows)]),
        source.values[rows, response],
        None if weights is None else weights[rows],
        data.groups(series)[rows],
    )


@dataclass(frozen=True, eq=False)
class Candidates:
    """`searched` and `offered` hold the terms of each of `source`'s columns."""

    task: Task
    source: ModelData
    searched: Mapping[int, Sequence[Term]]
    offered: dict[int, list[Term]]

    @classmethod
    def of(
        cls,
        task: Task,
        source: ModelData,
        searched: Mapping[int, Sequence[Term]],
        lags: Bools,
        loadings: Floats,
    ) -> Candidates:
        """From the oriented (lag, cause, effect) links and (driver, lag, series) loadings."""
        column, numeric = first_columns(source).tolist(), ~source.data.categorical
        drivers = np.flatnonzero(source.columns.hidden).tolist()
        offered: dict[int, list[Term]] = defaultdict(list)
        for lag, cause, effect in np.argwhere(lags & numeric & numeric[:, None]).tolist():
            offered[column[effect]].append(Term(column[cause], lag))
        for driver, lag, effect in np.argwhere(loadings).tolist():
            offered[column[effect]].append(Term(drivers[driver], lag))
        return cls(task, source, searched, offered)

    def confirm(self, cause: int, effect: int) -> bool:
        """Test an offered link robustly, and withdraw it if it fails.

        The skeleton assumes a steady variance.
        """
        source, column = self.source, int(self.source.columns_of(effect)[0])
        searched, offered = self.searched.get(column, ()), self.offered[column]
        if linear_log_p(source, column, searched, offered, cause) <= np.log(self.task.alpha / 5):
            return True
        self.withdraw(cause, effect)
        return False

    def withdraw(self, cause: int, effect: int) -> None:
        offered = self.offered[int(self.source.columns_of(effect)[0])]
        offered[:] = [term for term in offered if cause not in causes_of(self.source, term)]

    def beyond_the_skeleton(self, doubted: Bools, floor: Floats) -> Bools:
        """The `doubted` links that stand on a bend, product, distant lag or unread series."""
        standing, level = np.zeros_like(doubted), np.log(self.task.alpha / doubted.size / NEAR)
        for response, terms in self.searched.items():
            effect = self.source.columns.owner[response]
            given, wanted = self.offered[response], doubted[:, effect]
            tests = beyond_linear(self.source, response, terms, given, wanted)
            for cause, (log_p, dependence) in tests.items():
                standing[cause, effect] |= log_p < level and dependence > floor[cause, effect]
        return standing

    def revised(self, direct: Bools, changed: Bools, unsearched: Bools) -> dict[int, list[Term]]:
        """Drop the terms of unlinked pairs, and select afresh where the causes have `changed`.

        The `unsearched` links get all their first lags, so that no choice biases their size.
        """
        source, owner = self.source, self.source.columns.owner
        barred = self.task.examined & ~(direct & (self.task.max_lag != 0))
        terms = {k: lagged_terms([k], (1, 2)) for k in np.flatnonzero(owner < 0).tolist()}
        for k, own in self.searched.items():
            kept = [t for t in own if not barred[list(causes_of(source, t)), owner[k]].any()]
            if changed[owner[k]]:
                terms[k] = structural_terms(source, k, kept, self.offered[k], direct[:, owner[k]])
            elif len(kept) < len(own):
                terms[k] = kept
        longest = min(
            near_depth(source.data.timeline),
            NEAR if self.task.max_lag is None else self.task.max_lag,
        )
        for cause, effect in np.argwhere(unsearched).tolist():
            # The last category of a series is 1 less the others.
            columns = source.columns_of(cause)[: -1 if source.data.categorical[cause] else None]
            at_once = (cause, effect) in self.task.required and not direct[effect, cause]
            near = lagged_terms(columns, range(0 if at_once or not longest else 1, longest + 1))
            for k in source.columns_of(effect).tolist():
                terms[k] = list(dict.fromkeys([*terms.get(k, self.searched.get(k, ())), *near]))
        return terms
