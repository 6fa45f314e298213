"""One response from start to finish: design, search, test."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.auto.hypotheses import (
    NullModel,
    corrected_tests,
    null_models,
    older_pasts,
    terms_to_test,
)
from lagwise.model.search import limits
from lagwise.model.search.design import Design, log_choices
from lagwise.model.search.library import Library
from lagwise.model.search.rounds import final_design, refit, search_stages
from lagwise.model.search.screen import Screen
from lagwise.model.search.working_set import WorkingSet
from lagwise.stats.significance import log_chi2_tail
from lagwise.stats.terms import SHAPES, Term

# Volatility weights give the most power if a link is steady, and lose one that acts mainly in the
# volatile stretches. So the test without them has this share of the prior.
_UNWEIGHTED_SHARE = 0.3
_MONOTONE = np.array([shape.monotone for shape in SHAPES])

# Each tested cause's log p-value and most telling terms.
Tests = dict[int, tuple[float, list[Term]]]


@dataclass(frozen=True, eq=False)
class Findings:
    """The evidence on each series as a cause of one response. Arrays have a value per series.

    Attributes
    ----------
    log_p
        Charged for the search, and so possibly above 0.
    log_odds, first_order
        From the full search, and from one on lag 1 alone.
    lag, sign
        Of the best single term. For a cause in the model, the fitted model knows better.
    strength
        The partial correlation of the cause's terms.
    terms, coefficients, gains
        The model's terms, the strongest first.
    telling
        The terms that spoke most for each tested cause which has none in the model.
    residuals
        At the design's rows.
    """

    design: Design
    log_p: Floats
    log_odds: Floats
    first_order: Floats
    lag: Floats
    sign: Floats
    strength: Floats
    terms: list[Term]
    coefficients: Floats
    gains: Floats
    telling: dict[int, list[Term]]
    residuals: Floats


def examine(library: Library, response: int) -> Findings | None:
    """Find and test the causes of one column. None if it has too few rows."""
    if (found := _searched(library, response)) is None:
        return None
    working, screen, first_order = found
    design = final_design(working)
    if design.source is not library.searched:
        screen.rescan(WorkingSet(design, [], working.chosen_terms()))
    working, nulls, tests = _tested(working, screen, design)
    if working.design.weights is not None and len(working.design.rows) <= limits.AMPLE_ROWS:
        tests = _joined(tests, _tested(working, screen, replace(working.design, weights=None))[2])
    log_odds = _log_odds(screen, nulls)
    if library.unadjusted and (found := _searched(library.unadjusted, response)):
        unadjusted, first_order = _log_odds(found[1], null_models(found[0])), found[2]
        stands_out = log_odds > log_choices(working.design)
        log_odds = np.where(stands_out, np.maximum(log_odds, unadjusted), unadjusted)
    return _findings(working, screen, tests, log_odds, first_order)


def _searched(library: Library, response: int) -> tuple[WorkingSet, Screen, Floats] | None:
    """The full search, and each series' log odds on the last step alone."""
    if not (stages := search_stages(library, response)):
        return None
    return *stages[-1], _log_odds(stages[0][1], null_models(stages[0][0]))


def _tested(
    searched: WorkingSet, screen: Screen, design: Design
) -> tuple[WorkingSet, dict[int, NullModel], Tests]:
    terms, blocked = terms_to_test(searched, screen)
    working = refit(searched, design, terms + older_pasts(searched))
    # The refit may have chosen a further cause.
    working.extend(older_pasts(working))
    nulls = null_models(working)
    return working, nulls, corrected_tests(working, nulls, blocked)


def _joined(weighted: Tests, plain: Tests) -> Tests:
    """The harmonic mean of the two tests of each cause."""
    joined = {}
    for cause in weighted | plain:
        shares = (weighted, 1 - _UNWEIGHTED_SHARE), (plain, _UNWEIGHTED_SHARE)
        parts = [(np.log(w) - one[cause][0], one[cause][1]) for one, w in shares if cause in one]
        joined[cause] = -float(np.logaddexp.reduce([part for part, _ in parts])), max(parts)[1]
    return joined


def _log_odds(screen: Screen, nulls: dict[int, NullModel]) -> Floats:
    log_odds = screen.log_odds[screen.best_of_each_series()].astype(float)
    for cause, null in nulls.items():
        if null.log_odds > -np.inf:
            log_odds[cause] = null.log_odds
    return log_odds


def _findings(
    working: WorkingSet, screen: Screen, tests: Tests, log_odds: Floats, first_order: Floats
) -> Findings:
    design, model = working.design, working.model
    best = feature, place = screen.best_of_each_series()
    gains = screen.gains[best].astype(float)
    # The screen's test is not robust, so it may order the causes but never speak for one.
    log_p = np.maximum(log_chi2_tail(gains) - screen.log_prior[best], 0.0)
    cause_of_series = design.cause_of[np.searchsorted(design.library.owner, np.arange(len(log_p)))]
    for cause, (tested, _) in tests.items():
        log_p[cause_of_series == cause] = tested
    monotone = _MONOTONE[screen.features.shape[feature]] & (gains > 0)
    shares, terms = np.minimum(gains / len(design.rows), 1.0), working.chosen_terms()
    in_model: dict[int, list[int]] = {}
    for term in terms:
        for series in {int(design.library.owner[column]) for column, _ in term.variables}:
            in_model.setdefault(series, []).append(working.position[term])
    for series, own in in_model.items():
        slopes = model.table[own, 0]
        explained = slopes @ np.linalg.solve(-model.table[own][:, own], slopes)
        shares[series] = np.clip(explained / (explained + model.error), 0, 1)
    modelled = set(cause_of_series[list(in_model)].tolist())
    columns = [working.position[term] for term in terms]
    return Findings(
        design=design,
        log_p=log_p,
        log_odds=log_odds,
        first_order=first_order,
        lag=design.lags[place].astype(float),
        sign=np.where(monotone, np.sign(screen.slopes[best]), np.nan),
        strength=np.sqrt(shares),
        terms=terms,
        coefficients=model.table[columns, 0],
        gains=model.gains()[columns],
        telling={cause: test[1] for cause, test in tests.items() if cause not in modelled},
        residuals=working.residuals()[design.kept] / design.roots[design.kept],
    )
