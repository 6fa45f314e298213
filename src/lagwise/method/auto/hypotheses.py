"""Testing each cause of one response.

The null model for a cause is selected afresh *without* it, so that other series get the chance
to explain what it explained. Single terms, blocks of lags and sets of terms are each tested
against that model, and their p-values are joined by the harmonic mean weighted by their priors
(Wilson, 2019). Those weights are shares of all that could have been tried, so the search is paid
for.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from math import lgamma

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.added_terms import Hypothesis, classical_tests, robust_tests
from lagwise.model.search import limits
from lagwise.model.search.design import COEFFICIENT_PENALTY, lag_shares, log_choices
from lagwise.model.search.rounds import can_drift
from lagwise.model.search.screen import Screen
from lagwise.model.search.working_set import WorkingSet
from lagwise.stats.selection import Stepwise
from lagwise.stats.significance import chi2_cut
from lagwise.stats.terms import (
    CHANGE,
    LEVELS,
    LINEAR,
    SHAPES,
    Term,
    lagged_terms,
)

# How a cause's test divides its weight: among single terms, blocks of its linear lags, and sets
# of the terms that the search found.
SINGLE_SHARE, BLOCK_SHARE, SET_SHARE = 0.7, 0.25, 0.05
# The blocks run from lag 1 to each of these, as far as the range goes.
BLOCK_ENDS = (2, 4, 8, 12)


@dataclass(frozen=True)
class NullModel:
    """The best model without one cause, and the log odds for that cause and each of its terms."""

    model: Stepwise
    log_odds: float
    of_terms: Floats


def terms_to_test(working: WorkingSet, screen: Screen) -> tuple[list[Term], list[int]]:
    """The likely causes' best terms and blocks of lags, and the causes that have blocks."""
    design = working.design
    best = screen.best_of_each_series()
    leaders = np.argsort(-screen.log_odds[best], kind="stable")[: limits.FINALISTS]
    terms = [screen.term(best[0][k], best[1][k]) for k in leaders]
    promise = _promise_of_blocks(working, screen)
    sampled = design.library.source is not design.library.searched
    room = limits.BLOCK_COLUMNS_IF_SAMPLED if sampled else limits.BLOCK_COLUMNS
    blocked = []
    for cause in np.argsort(-promise, kind="stable").tolist():
        if room <= 0 or promise[cause] <= 0:
            break
        blocks = [block for block, _ in _blocks(working, cause, terms)]
        blocked.append(cause)
        needed = dict.fromkeys(term for block in blocks for term in block)
        terms += needed
        room -= len(needed)
    return terms, blocked


def _promise_of_blocks(working: WorkingSet, screen: Screen) -> Floats:
    """For each cause, positive if a block of its lags might change its verdict.

    A link that is spread thinly over its lags shows in the sum of their gains, or of those of its
    changes. Without a link that sum is about χ², and it must stand out among the series.
    """
    design, features = working.design, screen.features
    gains, least = screen.gains[:, : BLOCK_ENDS[-1]], max(log_choices(design) - 1, 1)
    promise = np.zeros(design.source.data.n_series)
    for shape in (LINEAR, CHANGE):
        causes = design.cause_of[features.column[features.shape == shape]]
        total = np.bincount(causes, gains[features.shape == shape].sum(axis=1), len(promise))
        count = np.bincount(causes, minlength=len(promise)) * gains.shape[1]
        promise = np.maximum(promise, (total - count) / np.sqrt(2 * count + 1e-9) - least)
    profits = working.model.gains() - working.penalties
    for cause, columns in working.columns_of.items():
        if (profit := profits[columns][working.model.chosen[columns]]).size:
            promise[cause] = np.inf if profit.max() < limits.DECISIVE_GAIN else 0.0
    promise[design.effect] = 0.0
    return promise


def older_pasts(working: WorkingSet) -> list[Term]:
    """For each cause in the model, the mean of its rows before those that it may act from."""
    design = working.design
    deepest: dict[int, int] = {}
    for column, lag in (v for term in working.chosen_terms() for v in term.variables):
        deepest[column] = max(deepest.get(column, design.library.lag_range.usual), lag)
    return [
        Term(column, lag + 1, LEVELS[-1])
        for column, lag in deepest.items()
        if design.library.owner[column] != design.effect and can_drift(design)
    ]


def null_models(working: WorkingSet) -> dict[int, NullModel]:
    """The null model of each cause that has a term in the working set."""
    model, found = working.model, {}
    given_all, chosen = _log_odds(working, model), set(working.chosen_columns())
    for cause, columns in working.columns_of.items():
        if chosen.isdisjoint(columns):
            of_terms = given_all[columns]
            found[cause] = NullModel(model, max(of_terms.tolist()), of_terms)
            continue
        null = _without(working, columns)
        # The penalties include that of choosing among causes, and one for the coefficient.
        log_odds = (_cost(working, null) - _cost(working, model) + COEFFICIENT_PENALTY) / 2
        log_odds += log_choices(working.design)
        # A slow drift that both series share is as visible in the cause's older past as in its
        # recent lags. A link must show beyond that.
        null.add_all([c for c in columns if _may_drift(working, c)])
        of_terms = _log_odds(working, null)[columns]
        found[cause] = NullModel(null, max(log_odds, of_terms.max()), of_terms)
    return found


def corrected_tests(
    working: WorkingSet, nulls: dict[int, NullModel], blocked: list[int]
) -> dict[int, tuple[float, list[Term]]]:
    """For each cause that stands a chance: its log p-value, and its most telling terms.

    The p-value is 1 / Σ (prior / p), which can exceed 1.
    """
    causes = [
        cause
        for cause, null in nulls.items()
        if null.log_odds > 0 or null.model is not working.model or cause in blocked
    ]
    singles = {cause: _singles(working, cause, nulls[cause]) for cause in causes}
    found = _weigh_evidence(working, {cause: own[:1] for cause, own in singles.items()}, 1)
    # More hypotheses can only lower a p-value, so they are spared where the first one decides.
    further = {
        cause: own[1:]
        + _joint_hypotheses(working, cause, nulls[cause].model, own[:1], cause in blocked)
        for cause, own in singles.items()
        if cause not in found or found[cause][0][0] < limits.DECISIVE_GAIN / 2
    }
    for cause, more in _weigh_evidence(working, further, limits.TESTED_HYPOTHESES - 1).items():
        found[cause] = found.get(cause, []) + more
    return {
        cause: (
            -float(np.logaddexp.reduce([evidence for evidence, _ in own])),
            [working.term(column) for column in max(own)[1]],
        )
        for cause, own in found.items()
    }


def _weigh_evidence(
    working: WorkingSet, offered: dict[int, list[Hypothesis]], most: int
) -> dict[int, list[tuple[float, list[int]]]]:
    """log(prior / p) and the columns of the `most` promising hypotheses of each cause."""
    flat = [(cause, one) for cause, own in offered.items() for one in own]
    # The robust p-value is never below the classical one, so that tells which are worth the work.
    at_best = np.array([one.log_prior for _, one in flat]) - classical_tests([h for _, h in flat])
    taken: Counter[int] = Counter()
    tested = []
    for cause, one in (flat[k] for k in np.argsort(-at_best, kind="stable") if at_best[k] > 0):
        taken[cause] += 1
        tested += [(cause, one)] * (taken[cause] <= most)
    found: dict[int, list[tuple[float, list[int]]]] = {}
    log_p = robust_tests(working, [one for _, one in tested])
    for (cause, one), value in zip(tested, log_p, strict=True):
        found.setdefault(cause, []).append((one.log_prior - value, one.columns))
    return found


def _singles(working: WorkingSet, cause: int, null: NullModel) -> list[Hypothesis]:
    """The cause's best single terms, best first. Below even odds they are next to no evidence."""
    ranked = sorted(zip(null.of_terms.tolist(), working.columns_of[cause], strict=True))[::-1]
    best = [column for odds, column in ranked[: limits.TESTED_HYPOTHESES] if odds > 0]
    share = np.log(SINGLE_SHARE)
    found = (Hypothesis.of(null.model, [c], working.log_priors[c] + share) for c in best)
    return [one for one in found if one is not None]


def _joint_hypotheses(
    working: WorkingSet, cause: int, null: Stepwise, best: list[Hypothesis], blocks: bool
) -> list[Hypothesis]:
    """The hypotheses on several terms at once: the cause's blocks, and its best set."""
    found = []
    leading = [working.term(one.columns[0]) for one in best]
    for block, weight in _blocks(working, cause, leading) if blocks else []:
        if all(term in working.position for term in block):
            found.append(Hypothesis.of(null, [working.position[t] for t in block], np.log(weight)))
    if null is not working.model:
        found.append(_best_set(working, null, np.array(working.columns_of[cause])))
    return [one for one in found if one is not None]


def _blocks(working: WorkingSet, cause: int, best: list[Term]) -> list[tuple[list[Term], float]]:
    """The blocks of a cause's linear terms that are tested together, and their prior weights.

    They are its first few lags and, if it has several columns, all of those at any one lag: here
    the lag of its `best` term.
    """
    design = working.design
    columns = np.flatnonzero(design.cause_of == cause).tolist()
    ends = sorted({min(end, design.library.lag_range.usual) for end in BLOCK_ENDS})
    share = BLOCK_SHARE / (2 if len(columns) > 1 else 1)
    blocks = [(lagged_terms(columns, range(1, end + 1)), share / len(ends)) for end in ends]
    if len(columns) > 1:
        lag = next((t.lag for t in best if t.column in columns and t.lag in design.lags), 1)
        weight = float(share * lag_shares(design, np.array(lag)))
        blocks.append((lagged_terms(columns, [lag], [LINEAR]), weight))
    most = min(limits.BLOCK_COLUMNS, working.model.freedom / limits.ROWS_PER_TERM)
    return [(block, weight) for block, weight in blocks if 0 < len(block) <= most]


def _best_set(working: WorkingSet, null: Stepwise, columns: Ints) -> Hypothesis | None:
    """The set of a cause's terms that gains most for its prior.

    Causes that act together may each add little to a model that has given up the others, and
    mimics them all with the effect's own past. So the set is tested with the full model's other
    terms restored, and what those cost beyond what they gain is taken from its statistic.

    Over all sets of k terms, k! times the product of their priors sums to at most 1. Each size
    has half the weight of the last.
    """
    restored = working.model.chosen & ~null.chosen
    restored[columns] = False
    wider = null
    if restored.any():
        wider = null.copy()
        wider.add_all(np.flatnonzero(restored).tolist())
    elif np.count_nonzero(working.model.chosen[columns]) < 2:
        return None
    columns = columns[working.log_priors[columns] > -np.inf]
    among = wider.among(columns.tolist())
    among.select(np.r_[np.inf, -2 * working.log_priors[columns]], limits.MOST_TERMS // 4)
    found = columns[among.chosen[1:]].tolist()
    if len(found) < 1 + (wider is null):
        return None
    log_prior = np.log(SET_SHARE / 2 ** len(found)) + lgamma(len(found) + 1)
    cost = working.penalties[restored].sum() - wider.freedom * np.log(null.error / wider.error)
    return Hypothesis.of(wider, found, log_prior + working.log_priors[found].sum(), max(cost, 0.0))


def _log_odds(working: WorkingSet, model: Stepwise) -> Floats:
    """The log odds of adding each column to `model`; minus infinity where it is no evidence."""
    return np.where(model.can_add(), model.gains() / 2 + working.log_priors, -np.inf)


def _may_drift(working: WorkingSet, column: int) -> bool:
    """Whether a column is a cause's older past that its test must allow for.

    A random walk's older past is nearly its recent one, and would hide the level that an
    error-correction term acts through. So it is allowed for only if it adds to the model.
    """
    term, design = working.term(column), working.design
    if not SHAPES[term.shape].span:
        return False
    integrated = design.source.data.differences[design.library.owner[term.column]]
    return not integrated or working.model.gains()[column] > chi2_cut(0.05)


def _without(working: WorkingSet, columns: list[int]) -> Stepwise:
    null, penalties = working.model.copy(), working.penalties.copy()
    penalties[columns] = np.inf
    for column in columns:
        if null.chosen[column]:
            null.toggle(column)
    null.select(penalties, working.most)
    return null


def _cost(working: WorkingSet, model: Stepwise) -> float:
    penalties = np.maximum(working.penalties[model.chosen], 0).sum()
    return float(working.model.freedom * np.log(model.error) + penalties)
