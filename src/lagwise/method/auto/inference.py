"""Testing each cause of one effect.

The null model for a cause is searched afresh *without* it, so that rivals get the chance to
explain what it explained. The cause's best terms are then tested against that model, and their
p-values are joined by the harmonic mean weighted by their priors (Wilson, 2019). Those weights
are shares of everything that was searched, screened out or not, so the search is paid for.
"""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.auto.bench import Bench
from lagwise.stats.events import log_coincidence_tail
from lagwise.stats.selection import Stepwise
from lagwise.stats.tails import log_f_tail
from lagwise.stats.terms import LINEAR, SHAPES

_TESTED_TERMS = 3
# A harmonic mean of p-values runs a little small, and the choice of lag range is not in the priors.
_SURCHARGE = 1.3
_MOST_EVENTS = 300
_STRETCH, _LEAST_STRETCHES = 16, 8
# Regressing on a series that wanders can double the variance of a t statistic. The allowance
# fades as the series crosses its mean more often; see benchmarks/calibration.py.
_WANDERING_INFLATION, _WANDERING_SCALE = 1.2, 25.0


@dataclass(frozen=True)
class Case:
    """What speaks for one cause.

    Attributes:
        null: the best model without it.
        columns: its best terms to add to that model, best first.
        support: its worth by the search's own criterion, in log odds.
    """

    null: Stepwise
    columns: list[int]
    support: float


def build_cases(bench: Bench) -> dict[int, Case]:
    """A case for each cause that has a testable term on the bench."""
    model, cases = bench.model, {}
    merit_given_all = _merits(bench, model)
    chosen = set(bench.chosen_columns())
    for cause, columns in bench.columns_of.items():
        null, merit, odds = model, merit_given_all, -np.inf
        if not chosen.isdisjoint(columns):
            null = _without(bench, columns)
            # The prices include a charge for choosing among causes; the merits do not.
            odds = (_cost(bench, null) - _cost(bench, model)) / 2 + 1 + np.log(bench.problem.rivals)
            # A slow drift that both series share is as visible in the cause's older past as in
            # its recent lags. A link must show beyond that.
            null.add_all([c for c in columns if SHAPES[bench.term(c).shape].span])
            merit = _merits(bench, null)
        if ranked := sorted((c for c in columns if merit[c] > -np.inf), key=lambda c: -merit[c]):
            support = max(merit[ranked[0]] / 2, odds)
            cases[cause] = Case(null, ranked[:_TESTED_TERMS], float(support))
    return cases


def charged_tests(bench: Bench, cases: list[Case]) -> list[tuple[float, int]]:
    """For each case its log p-value, which may exceed 0, and the term that gave most evidence."""
    if not cases:
        return []
    nulls = list(dict.fromkeys(case.null for case in cases))
    slots = [nulls.index(case.null) for case in cases for _ in case.columns]
    columns = [column for case in cases for column in case.columns]
    evidence = bench.log_priors[columns] - _test_terms(bench, nulls, slots, columns)
    ends = np.cumsum([len(case.columns) for case in cases])
    return [
        (float(np.log(_SURCHARGE) - np.logaddexp.reduce(part)), case.columns[int(part.argmax())])
        for case, part in zip(cases, np.split(evidence, ends[:-1]), strict=True)
    ]


def _merits(bench: Bench, model: Stepwise) -> list[float]:
    """Twice the log odds of adding each column to `model`; minus infinity where it cannot be."""
    return list(np.where(model.can_add(), model.gains() + 2 * bench.log_priors, -np.inf).tolist())


def _without(bench: Bench, columns: list[int]) -> Stepwise:
    null, prices = bench.model.copy(), bench.prices.copy()
    prices[columns] = np.inf
    for column in columns:
        if null.chosen[column]:
            null.toggle(column)
    null.select(prices, bench.most)
    return null


def _cost(bench: Bench, model: Stepwise) -> float:
    prices = np.maximum(bench.prices[model.chosen], 0).sum()
    return float(bench.model.freedom * np.log(model.error) + prices)


def _test_terms(
    bench: Bench, nulls: list[Stepwise], slots: list[int], columns: list[int]
) -> Floats:
    """The log p-value of adding each column to its null model: the larger of two tests'.

    The F test fails when the variance changes, and the HC3 test when few rows carry the term.
    """
    problem = bench.problem
    models = [nulls[slot] for slot in slots]
    spread = np.array([m.table[c, c] for m, c in zip(models, columns, strict=True)])
    cross = np.array([m.table[0, c] for m, c in zip(models, columns, strict=True)])
    error = np.array([model.error for model in models])
    freedom = np.maximum([model.freedom - 1 for model in models], 1)
    slope = cross / spread
    variance = np.maximum(error - slope * cross, 1e-11 * error) / freedom
    weights = np.vstack(
        [null.remainder([0]) for null in nulls]
        + [m.remainder([c]) for m, c in zip(models, columns, strict=True)]
    )
    follows = np.diff(problem.rows, prepend=-2) == 1
    follows &= problem.library.timeline.age[problem.rows] > 0
    meat, meat_squares, kurtosis, jumps, stretches = np.zeros((5, len(columns)))
    for piece, combined in bench.combine(weights):
        terms = combined[len(nulls) :]
        leverage = terms**2 / spread[:, None]
        left_out = (combined[slots] - slope[:, None] * terms) / np.maximum(1 - leverage, 1e-6)
        shares = leverage * left_out**2
        meat += shares.sum(axis=1)
        meat_squares += np.einsum("kt,kt->k", shares, shares)
        starts = np.arange(0, terms.shape[1], _STRETCH)
        stretches += (np.add.reduceat(terms * left_out, starts, axis=1) ** 2).sum(axis=1) / spread
        kurtosis += np.einsum("kt,kt->k", leverage, leverage)
        jumps += np.diff(terms, axis=1) ** 2 @ follows[piece][1:]
    inflation = _wandering_inflation(bench, columns, jumps / spread / max(follows.mean(), 1e-9))
    inflation *= np.maximum(stretches / (meat + 1e-300) / _chance_bunching(len(problem.rows)), 1.0)
    explained = slope * cross / inflation
    meat = meat * len(problem.rows) / freedom + 1e-6 * variance
    carrying = np.minimum(1 / (kurtosis + 1e-300), 3 * meat**2 / (meat_squares + 1e-300))
    log_p = np.maximum(
        log_f_tail(explained / variance, 1, freedom),
        log_f_tail(explained / meat, 1, np.clip(carrying - 1, 0.5, freedom)),
    )
    for k, (model, column) in enumerate(zip(models, columns, strict=True)):
        exact = _coincidence_test(bench, model, column)
        log_p[k] = log_p[k] if exact is None else exact
    return log_p


def _chance_bunching(rows: int) -> float:
    """How far chance alone can raise the variance over stretches of rows above that over rows.

    Beyond it the evidence is bunched in time, as where a shift was missed, and counts for less.
    """
    stretches = rows / _STRETCH
    return float(1 + np.sqrt(2 / stretches)) if stretches >= _LEAST_STRETCHES else np.inf


def _wandering_inflation(bench: Bench, columns: list[int], roughness: Floats) -> Floats:
    """`roughness` is the mean squared change over the variance: 2(1 - autocorrelation)."""
    problem = bench.problem
    slow_patterns = sum(pattern.width for pattern in problem.patterns if pattern.kind != "seasons")
    rows_per_level = len(problem.rows) / (problem.n_groups + slow_patterns / 2)
    # A smooth cycle changes little from row to row, but its series does not wander.
    terms = [bench.term(column) for column in columns]
    of_series = [min(problem.library.reversion[k] for k, _ in term.variables) for term in terms]
    reversion = np.maximum(
        rows_per_level * roughness / 2, np.divide(of_series, 1 + slow_patterns / 2)
    )
    return 1 + _WANDERING_INFLATION * np.exp(-reversion / _WANDERING_SCALE)


def _coincidence_test(bench: Bench, null: Stepwise, column: int) -> float | None:
    """An exact test of a rare event on a binary effect; None for any other term."""
    problem, term = bench.problem, bench.term(column)
    library = problem.library
    if library.smooth[problem.response] or library.smooth[term.column] or term.shape != LINEAR:
        return None
    rows = problem.rows
    cause, effect = library.values[term.column, rows - term.lag], library.values[problem.response]
    effect = effect[rows]
    # The rarer of two z-scored values is the one further from zero.
    events = cause == cause[np.abs(cause).argmax()]
    high, low = effect[np.abs(effect).argmax()], effect[np.abs(effect).argmin()]
    if events.sum() > min(_MOST_EVENTS, 0.1 * len(rows)) or high == low:
        return None
    errors = np.hstack([part[0] for _, part in bench.combine(null.remainder([0]), weighted=False)])
    happened = effect == high
    floor = max(0.5 * happened.mean(), 1 / len(rows))
    chances = np.clip((effect - errors - low) / (high - low), floor, 1 - floor)
    return log_coincidence_tail(chances[events], int(happened[events].sum()))
