"""One response from start to finish: search, choose the rows, test, describe."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.auto.bench import Bench
from lagwise.method.auto.inference import build_cases, charged_tests
from lagwise.method.auto.library import Library
from lagwise.method.auto.problem import Problem
from lagwise.method.auto.profile import Profile, profile_of
from lagwise.method.auto.reach import lag_needed, own_depth
from lagwise.method.auto.screen import Screen
from lagwise.method.auto.search import observed_rows, older_pasts, refit, search
from lagwise.method.auto.workshop import Workshop
from lagwise.prepare import Prepared
from lagwise.prepare.patterns import within
from lagwise.stats.tails import log_chi2_tail
from lagwise.stats.terms import STRAIGHT, Term
from lagwise.stats.volatility import volatility_weights

_FINALISTS = 40
_MOST_LINEAR_EXTRAS = 150
_LEAST_ROWS = 6
# Below these log odds a charged p-value is above the floor, however it is computed.
_HOPELESS, _UNTESTED_FLOOR = 0.0, np.log(0.3)
_MOST_BORROWED = 30
# An outlier is this many times the 90th percentile of the errors: four sigma if they are normal.
_OUTLIER, _WORTH_TAMING = 2.5, 0.8


@dataclass(frozen=True)
class Findings:
    """The evidence on each series as a cause of one response. Arrays have a value per series.

    `support` and `first_order` are the log odds from the full search and from one on lag 1 alone.
    """

    bench: Bench
    log_p: Floats
    support: Floats
    first_order: Floats
    lag: Floats
    sign: Floats
    strength: Floats
    profiles: dict[int, Profile]


def examine(data: Prepared, shop: Workshop, response: int) -> Findings | None:
    """Find and test the causes of one column. None if it has too few rows."""
    library, weights = shop.library, None
    if library.smooth[response]:
        weights = volatility_weights(shop.shocks[response], shop.shared_power)
    sampled_weights = None if weights is None else weights[shop.sample]

    def searched(longest: int, depth: int, start: Bench | None) -> tuple[Bench, Screen] | None:
        problem = _problem(data, shop.sampled, response, longest, depth, sampled_weights)
        if problem is None:
            return None
        screen = Screen(problem, shop.features, shop.nonlinear and bool(library.smooth.any()))
        return search(problem, screen, shop.nonlinear, start), screen

    # A smooth series' own lags can mimic its causes and end a greedy search too soon, so the
    # search starts from the best model that has only the last step to go on.
    if (found := searched(1, 1, None)) is None:
        return None
    first_order = _support(*found)
    usual = shop.reach.usual
    bench, screen = searched(usual, own_depth(data, usual), found[0]) or found
    longest = lag_needed(bench, shop.features, shop.sampled_shocks, shop.reach.farthest)
    if longest > usual:
        bench, screen = searched(longest, own_depth(data, longest), bench) or (bench, screen)
    return _findings(_final_bench(data, shop, bench, screen, weights), screen, first_order, shop)


def _problem(
    data: Prepared,
    library: Library,
    response: int,
    longest: int,
    depth: int,
    weights: Floats | None,
) -> Problem | None:
    effect = int(library.owner[response])
    rows = library.timeline.rows(depth)
    rows = rows[~library.missing[response, rows]]
    if len(rows) < _LEAST_ROWS:
        return None
    by_trial = bool(data.groups(effect)[-1])
    problem = Problem(library, response, longest, depth, rows, weights, (), by_trial)
    if len(rows) < _LEAST_ROWS + problem.n_groups - 1:
        return None
    # Removing a trend or a shift from a cause mixes its future into its past, unless the effect
    # is rid of the same pattern.
    own = data.patterns(effect)
    slow = within([p for p in data.patterns() if p.kind != "seasons"], _MOST_BORROWED)
    return replace(problem, patterns=within(list(dict.fromkeys(own + slow)), len(rows) // 3))


def _final_bench(
    data: Prepared, shop: Workshop, bench: Bench, screen: Screen, weights: Floats | None
) -> Bench:
    """The model on the rows that it is tested on, with each likely cause's best term at hand."""
    problem, library = bench.problem, shop.library
    feature, lag = screen.best_of_each_series()
    leaders = np.argsort(-screen.merit[feature, lag], kind="stable")[:_FINALISTS]
    finalists = [screen.term(feature[k], lag[k]) for k in leaders]
    if shop.sampled is not library:
        whole = _problem(data, library, problem.response, problem.longest, problem.depth, weights)
        problem = whole or problem
        lags = range(1, problem.longest + 1)
        linear = [Term(column, k) for k in lags for column in range(len(library.owner))]
        finalists += linear[:_MOST_LINEAR_EXTRAS]
    if data.gappy.any():
        # The first pass drops terms that only stood in for gaps, which gives their rows back.
        bench = refit(bench, observed_rows(bench, problem), [])
        problem = observed_rows(bench, problem)
    problem = replace(problem, target=_tamed(bench, problem, shop))
    return refit(bench, problem, finalists + older_pasts(bench))


def _tamed(bench: Bench, problem: Problem, shop: Workshop) -> Floats | None:
    """The response with its wildest errors cut back, if they would drown the other rows.

    A value only ever moves towards the forecast from its own past, never towards a cause.
    """
    if not shop.library.smooth[problem.response] or shop.sampled is not shop.library:
        return None
    rows, errors = bench.problem.rows, bench.residuals()
    limit = _OUTLIER * np.quantile(np.abs(errors), 0.9)
    tame = np.clip(errors, -limit, limit)
    if tame @ tame > _WORTH_TAMING * (errors @ errors) or limit < 1e-4:
        return None
    excess = (errors - tame) / (1 if problem.weights is None else np.sqrt(problem.weights[rows]))
    shocks = np.nan_to_num(shop.shocks[problem.response, rows])
    target = shop.library.values[problem.response].copy()
    target[rows] -= np.clip(excess, np.minimum(shocks, 0), np.maximum(shocks, 0))
    return target


def _support(bench: Bench, screen: Screen) -> Floats:
    support = screen.merit[screen.best_of_each_series()] / 2
    for cause, case in build_cases(bench).items():
        chosen = case.null is not bench.model
        support[cause] = case.support if chosen else max(case.support, support[cause])
    return support


def _findings(bench: Bench, screen: Screen, first_order: Floats, shop: Workshop) -> Findings:
    """Causes that stand a chance are tested on the bench; the rest keep the screen's figures."""
    best = feature, lag_index = screen.best_of_each_series()
    gains, support = screen.gains[best], screen.merit[best] / 2
    # The screen's test is not robust, so it may rank a cause but never select one.
    log_p = np.maximum(log_chi2_tail(gains) - screen.log_prior[best], _UNTESTED_FLOOR)
    lag = lag_index + 1.0
    straight = np.isin(screen.features.shapes[feature], STRAIGHT)
    sign = np.where(straight & (gains > 0), np.sign(screen.slopes[best]), np.nan)
    strength = np.sqrt(np.minimum(gains / len(screen.problem.rows), 1.0))
    cases, profiles = build_cases(bench), {}
    for cause, case in list(cases.items()):
        support[cause] = case.support
        if case.null is bench.model and case.support < _HOPELESS:
            del cases[cause]
    for cause, test in zip(cases, charged_tests(bench, list(cases.values())), strict=True):
        log_p[cause] = test[0]
        profile = profiles[cause] = profile_of(bench, cause, test[1], shop.grid)
        lag[cause], sign[cause], strength[cause] = profile.lag, profile.sign, profile.strength
    return Findings(bench, log_p, support, first_order, lag, sign, strength, profiles)
