"""Testing each cause of one effect.

The null model for a cause is searched afresh *without* it, so that rivals get the chance to
explain what it explained. The cause's best terms are then tested against that model, and each
p-value is divided by the term's prior weight: a Bonferroni bound over everything searched.
"""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.auto.problem import Bench
from lagwise.method.auto.stepwise import Stepwise
from lagwise.method.auto.terms import LINEAR
from lagwise.stats.events import log_coincidence_tail
from lagwise.stats.tails import log_f_tail

_TESTED_TERMS = 3
_MOST_EVENTS = 300
# Regressing on a series that wanders can double the variance of a t statistic. The allowance
# fades as the series crosses its mean more often; see benchmarks/calibration.py.
_WANDERING_INFLATION, _WANDERING_SCALE = 1.2, 25.0


@dataclass(frozen=True)
class Verdict:
    """One cause's test.

    Attributes:
        log_p: the charged log p-value. It may exceed 0, and then still ranks.
        support: the cause's worth by the search's own criterion, in log odds.
        column: the term that gave the evidence.
    """

    log_p: float
    support: float
    column: int


def judge_causes(bench: Bench, columns_of: dict[int, list[int]]) -> dict[int, Verdict]:
    """A verdict for each cause that has a testable term among `columns_of`."""
    problem = bench.problem
    priors = np.r_[np.zeros(bench.offset), [*map(problem.prior, bench.terms)]]
    with np.errstate(divide="ignore"):
        log_priors = np.log(priors)
    nulls, support, tests = [bench.model], {}, []
    full_merit = bench.model.gains() + 2 * log_priors
    for cause, columns in columns_of.items():
        null, merit, slot = bench.model, full_merit, 0
        if bench.model.chosen[columns].any():
            null, slot = _without(bench, columns), len(nulls)
            merit = null.gains() + 2 * log_priors
            nulls.append(null)
        addable = null.can_add()
        ranked = sorted((c for c in columns if priors[c] and addable[c]), key=lambda c: -merit[c])
        tests += [(cause, slot, column) for column in ranked[:_TESTED_TERMS]]
        support[cause] = merit[ranked[0]] / 2 if ranked else -np.inf
        if slot:
            odds = (_cost(bench, null) - _cost(bench, bench.model)) / 2
            support[cause] = max(support[cause], odds + 1 + np.log(problem.library.owner[-1]))
    if not tests:
        return {}
    slots, columns = [test[1] for test in tests], [test[2] for test in tests]
    log_p = _test_terms(bench, nulls, slots, columns) - log_priors[columns]
    verdicts: dict[int, Verdict] = {}
    for (cause, _, column), value in zip(tests, log_p.tolist(), strict=True):
        if cause not in verdicts or value < verdicts[cause].log_p:
            verdicts[cause] = Verdict(value, float(support[cause]), column)
    return verdicts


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
    meat, meat_squares, kurtosis, jumps = np.zeros((4, len(columns)))
    for piece, combined in bench.combine(weights):
        terms = combined[len(nulls) :]
        leverage = terms**2 / spread[:, None]
        left_out = (combined[slots] - slope[:, None] * terms) / np.maximum(1 - leverage, 1e-6)
        shares = leverage * left_out**2
        meat += shares.sum(axis=1)
        meat_squares += np.einsum("kt,kt->k", shares, shares)
        kurtosis += np.einsum("kt,kt->k", leverage, leverage)
        jumps += np.diff(terms, axis=1) ** 2 @ follows[piece][1:]
    inflation = _wandering_inflation(bench, jumps / spread / max(follows.mean(), 1e-9))
    explained = slope * cross / inflation
    meat = meat * len(problem.rows) / freedom + 1e-6 * variance
    carrying = np.minimum(1 / kurtosis, 3 * meat**2 / (meat_squares + 1e-300))
    log_p = np.maximum(
        log_f_tail(explained / variance, 1, freedom),
        log_f_tail(explained / meat, 1, np.clip(carrying - 1, 0.5, freedom)),
    )
    for k, (model, column) in enumerate(zip(models, columns, strict=True)):
        exact = _coincidence_test(bench, model, column)
        log_p[k] = log_p[k] if exact is None else exact
    return log_p


def _wandering_inflation(bench: Bench, roughness: Floats) -> Floats:
    """`roughness` is the mean squared change over the variance: 2(1 - autocorrelation)."""
    problem = bench.problem
    slow_patterns = sum(pattern.kind != "seasons" for pattern in problem.patterns)
    rows_per_level = len(problem.rows) / (problem.n_groups + slow_patterns / 2)
    return 1 + _WANDERING_INFLATION * np.exp(-rows_per_level * roughness / 2 / _WANDERING_SCALE)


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
