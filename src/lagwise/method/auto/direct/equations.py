"""Each effect's terms once its direct causes are known, and the links that no line describes.

The readings of a cluster are linear, and see only a few lags. A bend, a product, a distant lag or
a series that they cannot read is therefore tested here, given the linear terms that could stand in
for it.
"""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.auto.direct.cluster import NEAR, readable
from lagwise.method.dynamic import ModelData
from lagwise.stats.regression import Regression
from lagwise.stats.selection import forward_selection
from lagwise.stats.terms import SHAPES, STRAIGHT, Term, lagged_terms
from lagwise.stats.windows import spread_sample

_MOST_ROWS = 20_000
_MOST_TERMS = 40


def causes_of(source: ModelData, term: Term) -> set[int]:
    """The series that a term reads, hidden drivers as -1."""
    return {int(source.columns.owner[column]) for column, _ in term.variables or [(term.column, 0)]}


def beyond_linear(
    source: ModelData, response: int, searched: Sequence[Term], given: Sequence[Term], wanted: Bools
) -> dict[int, tuple[float, float]]:
    """The log p and the dependence of each `wanted` cause's terms beyond the readings."""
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
    matrix = level.residualise(source.matrix(terms, rows))
    now = np.array([term.lag == 0 for term in terms])
    penalties = np.where(now, -np.inf, np.log(len(rows)))
    chosen = forward_selection(matrix, level.residuals, penalties, _MOST_TERMS)
    for cause in np.flatnonzero(causes):
        reads = np.array([cause in causes_of(source, term) for term in terms])
        if not reads[chosen].any():
            rest = Regression(matrix[:, chosen], level.residuals)
            only = np.where(reads, 0.0, np.inf)
            chosen += forward_selection(rest.residualise(matrix), rest.residuals, only, 1)
    return [terms[k] for k in sorted(chosen)]


def _regression(source: ModelData, response: int, design: Floats, rows: Ints) -> Regression:
    data, series = source.data, int(source.columns.owner[response])
    weights = data.weights(series)
    return Regression(
        np.hstack([design, source.covariates((), rows)]),
        source.values[rows, response],
        None if weights is None else weights[rows],
        data.groups(series)[rows],
    )
