"""One response from start to finish: search, choose the rows, test, describe."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.inference import judge_causes
from lagwise.method.auto.library import Library
from lagwise.method.auto.problem import Bench, Problem
from lagwise.method.auto.profile import Profile, profile_of
from lagwise.method.auto.reach import Reach, lag_needed, own_depth
from lagwise.method.auto.screen import Features, Screen
from lagwise.method.auto.search import observed_rows, refit, search
from lagwise.method.auto.terms import CHANGE, LINEAR, MEAN, Term
from lagwise.prepare import Prepared
from lagwise.stats.innovations import own_innovations
from lagwise.stats.tails import log_chi2_tail
from lagwise.stats.volatility import recent_power, volatility_weights
from lagwise.stats.windows import spread_sample

# Longer tables are searched on a sample of their rows, and then tested on all of them.
_SEARCH_ROWS, _SEARCH_CELLS = 60_000, 4_000_000
_FINALISTS = 60
_MOST_LINEAR_EXTRAS = 150
_GRID_POINTS = 25
_LEAST_ROWS = 6


@dataclass(frozen=True, eq=False)
class Workshop:
    """What every effect's search shares."""

    library: Library
    sample: Ints
    sampled: Library
    features: Features
    reach: Reach
    shocks: Floats
    shared_power: Floats
    grid: Floats
    nonlinear: bool

    @classmethod
    def of(cls, data: Prepared, max_lag: int | None, nonlinear: bool) -> Workshop:
        library = Library.of(data, data.levels)
        limit = int(np.clip(_SEARCH_CELLS // len(library.owner), 10_000, _SEARCH_ROWS))
        pieces = int(np.clip(limit // (20 * (max_lag or 1)), 1, 20))
        sample = spread_sample(np.arange(data.n_rows), limit, pieces)
        sampled = library if len(sample) == data.n_rows else library.take(sample)
        features = Features.of(sampled)
        if not nonlinear:
            linear = np.isin(features.shapes, (LINEAR, CHANGE, MEAN))
            features = Features(*(part[linear] for part in vars(features).values()))
        order = int(np.clip(data.timeline.typical_run // 10, 1, 3))
        shocks = own_innovations(library.values.T, data.timeline, order).T
        shocks[library.missing] = np.nan
        levels = (np.arange(_GRID_POINTS) + 0.5) / _GRID_POINTS
        return cls(
            library=library,
            sample=sample,
            sampled=sampled,
            features=features,
            reach=Reach.of(data, max_lag, sampled.values.size),
            shocks=shocks,
            shared_power=recent_power(shocks[library.smooth].T),
            grid=np.quantile(sampled.values, levels, axis=1, method="nearest").T,
            nonlinear=nonlinear,
        )


@dataclass(frozen=True)
class Findings:
    """The evidence on each series as a cause of one response. Arrays have a value per series."""

    bench: Bench
    log_p: Floats
    support: Floats
    lag: Floats
    sign: Floats
    strength: Floats
    profiles: dict[int, Profile]


def examine(data: Prepared, shop: Workshop, response: int) -> Findings | None:
    """Find and test the causes of one column. None if it has too few rows."""
    library = shop.library
    weights = None
    if library.smooth[response]:
        weights = volatility_weights(shop.shocks[response], shop.shared_power)
    sampled_weights = None if weights is None else weights[shop.sample]
    problem = _problem(data, shop.sampled, response, shop.reach.usual, sampled_weights)
    if problem is None:
        return None
    products = shop.nonlinear and bool(library.smooth.any())
    screen = Screen(problem, shop.features, products)
    bench = search(problem, screen, shop.nonlinear)
    shocks = shop.shocks if shop.sampled is library else shop.shocks.take(shop.sample, axis=1)
    longest = lag_needed(bench, shop.features, np.nan_to_num(shocks), shop.reach.farthest)
    if longest > problem.longest and (
        wider := _problem(data, shop.sampled, response, longest, sampled_weights)
    ):
        problem, screen = wider, Screen(wider, shop.features, products)
        bench = search(problem, screen, shop.nonlinear, start=bench)

    feature, lag = screen.best_of_each_series()
    leaders = np.argsort(-screen.merit[feature, lag], kind="stable")[:_FINALISTS]
    finalists = [screen.term(feature[k], lag[k]) for k in leaders]
    if shop.sampled is not library:
        problem = _problem(data, library, response, problem.longest, weights) or problem
        lags = range(1, problem.longest + 1)
        linear = [Term(column, k) for k in lags for column in range(len(library.owner))]
        finalists += linear[:_MOST_LINEAR_EXTRAS]
    if data.gappy.any():
        # The first pass drops terms that only stood in for gaps, which gives their rows back.
        bench = refit(bench, observed_rows(bench, problem), [])
        problem = observed_rows(bench, problem)
    return _findings(refit(bench, problem, finalists), screen, shop.grid)


def _problem(
    data: Prepared, library: Library, response: int, longest: int, weights: Floats | None
) -> Problem | None:
    effect = int(library.owner[response])
    depth = own_depth(data, longest)
    rows = library.timeline.rows(depth)
    rows = rows[~library.missing[response, rows]]
    if len(rows) < _LEAST_ROWS:
        return None
    by_trial = bool(data.groups(effect)[-1])
    problem = Problem(library, response, longest, depth, rows, weights, (), by_trial)
    if len(rows) < _LEAST_ROWS + problem.n_groups - 1:
        return None
    return replace(problem, patterns=data.patterns(effect)[: len(rows) // 8])


def _findings(bench: Bench, screen: Screen, grid: Floats) -> Findings:
    """Causes with a term on the bench are tested there; the rest keep the screen's figures."""
    problem = bench.problem
    feature, lag_index = screen.best_of_each_series()
    gains = screen.gains[feature, lag_index]
    # The screen's test is not robust, so it may rank a cause but never select one.
    support = screen.merit[feature, lag_index] / 2
    log_p = np.maximum(log_chi2_tail(gains) - screen.log_prior[feature, lag_index], np.log(0.5))
    lag = lag_index + 1.0
    straight = np.isin(screen.features.shapes[feature], (LINEAR, CHANGE, MEAN))
    sign = np.where(straight, np.sign(screen.slopes[feature, lag_index]), np.nan)
    strength = np.sqrt(np.minimum(gains / len(screen.problem.rows), 1.0))

    columns_of: dict[int, list[int]] = {}
    for column, term in enumerate(bench.terms, start=bench.offset):
        for cause in problem.causes(term):
            columns_of.setdefault(cause, []).append(column)
    profiles = {}
    for cause, verdict in judge_causes(bench, columns_of).items():
        profile = profile_of(bench, cause, columns_of[cause], verdict.column, grid)
        log_p[cause], support[cause] = verdict.log_p, verdict.support
        lag[cause], sign[cause], strength[cause] = profile.lag, profile.sign, profile.strength
        profiles[cause] = profile
    return Findings(
        bench, log_p, support, lag, np.where(sign == 0, np.nan, sign), strength, profiles
    )
