"""The robust test of adding some terms to a null model, with allowances for dependence in time."""

from __future__ import annotations

from dataclasses import dataclass
from math import exp

import numpy as np

from lagwise.arrays import Floats
from lagwise.model.search import limits
from lagwise.model.search.working_set import WorkingSet
from lagwise.stats.least_squares import whitener
from lagwise.stats.regression import Regression
from lagwise.stats.robust import (
    DirectionSums,
    unit_root_shift,
)
from lagwise.stats.selection import EXACT, Stepwise
from lagwise.stats.significance import log_coincidence_tail, log_f_tail
from lagwise.stats.terms import LINEAR, SATURATING, SHAPES, term_matrix

# The share of the level that goes to the count of events, where the response has amounts too.
_COUNT_SHARE = 0.8
_CACHED_CELLS = 20_000


@dataclass(frozen=True)
class Hypothesis:
    """That some columns of a working set add to a null model.

    Attributes
    ----------
    slopes, explained, width
        Their coefficients, the sum of squares that they explain, and their rank.
    statistic, discount
        The classical Wald statistic after the discount: the factor that pays for choosing `null`.
    """

    null: Stepwise
    columns: list[int]
    log_prior: float
    slopes: Floats
    explained: float
    width: int
    statistic: float
    discount: float

    @classmethod
    def of(
        cls, null: Stepwise, columns: list[int], log_prior: float, cost: float = 0.0
    ) -> Hypothesis | None:
        """None if the columns add no direction, or leave no rows to judge by.

        `cost` is taken from twice the log-likelihood that they gain.
        """
        if len(columns) == 1:
            cross, pivot = null.table[columns[0], 0], null.table[columns[0], columns[0]]
            slopes, explained, width = np.array([cross / pivot]), float(cross**2 / pivot), 1
        else:
            to_basis = whitener(null.table[columns][:, columns], 100 * null.spreads[columns])
            along = null.table[columns, 0] @ to_basis
            slopes, explained, width = to_basis @ along, float(along @ along), len(along)
        freedom = null.freedom - width
        if explained <= 0 or freedom < 1:
            return None
        left = max(null.error - explained, EXACT * null.spreads[0])
        ratio = explained / left
        discount = max((1 + ratio) * exp(-cost / freedom) - 1, 0.0) / ratio if cost else 1.0
        statistic = discount * ratio * freedom
        return cls(null, columns, log_prior, slopes, explained, width, statistic, discount)


def classical_tests(hypotheses: list[Hypothesis]) -> Floats:
    """The log p-value of each hypothesis by the F test alone."""
    table = np.array([(one.statistic, one.width, one.null.freedom) for one in hypotheses])
    statistic, width, freedom = table.reshape(-1, 3).T
    return log_f_tail(statistic / width, width, freedom - width)


def robust_tests(working: WorkingSet, hypotheses: list[Hypothesis]) -> Floats:
    """The log p-value of each hypothesis."""
    if not hypotheses:
        return np.empty(0)
    explained, width, error, freedom, discount = np.array(
        [(h.explained, h.width, h.null.error, h.null.freedom, h.discount) for h in hypotheses]
    ).T
    freedom = freedom - width
    variance = np.maximum(error - explained, EXACT * working.model.spreads[0]) / freedom
    sums, roughness = _row_sums(working, hypotheses)
    shift = _allowance_for_unit_roots(working, hypotheses, roughness)
    log_p = sums.log_p(explained * discount, variance, width, freedom, shift)
    return np.array(
        [_with_exact_count(working, *both) for both in zip(hypotheses, log_p, strict=True)]
    )


def _row_sums(working: WorkingSet, hypotheses: list[Hypothesis]) -> tuple[DirectionSums, Floats]:
    """The sandwich of each hypothesis, and Σ (z - previous z)² of its unit direction z."""
    design = working.design
    nulls = list(dict.fromkeys(one.null for one in hypotheses))
    sizes = np.sqrt([one.explained for one in hypotheses])
    directions = np.array([one.slopes @ one.null.remainder(one.columns) for one in hypotheses])
    coefficients = np.vstack(
        [null.remainder([0]) for null in nulls] + [directions / sizes[:, None]]
    )
    slots = np.array([nulls.index(one.null) for one in hypotheses])
    used, follows = design.roots > 0, design.follows
    sums, roughness = DirectionSums(len(sizes), len(design.rows)), np.zeros(len(sizes))
    for piece, combined in working.combine(coefficients):
        if not (kept := np.flatnonzero(used[piece])).size:
            continue
        adjacent = follows[piece][1:].astype(float)
        # A few hypotheses at a time stay in the processor's cache.
        step = _CACHED_CELLS // combined.shape[1] + 1
        for some in (slice(k, k + step) for k in range(0, len(sizes), step)):
            direction = combined[len(nulls) :][some]
            sums.add(some, direction, combined[slots[some]] - sizes[some, None] * direction, kept)
            roughness[some] += (direction[:, 1:] - direction[:, :-1]) ** 2 @ adjacent
    return sums, roughness * (len(design.rows) / max(follows.sum(), 1))


def _allowance_for_unit_roots(
    working: WorkingSet, hypotheses: list[Hypothesis], roughness: Floats
) -> Floats:
    """What to take from |t|. `roughness` is 2 (1 - autocorrelation) of the tested direction."""
    design = working.design
    # Two columns of a trend or shifts cut a series short about as one more intercept does.
    levels = sum(p.width for p in design.patterns if p.slow) / 2
    of_term = len(design.rows) / (design.n_intercepts + levels) * roughness / 2
    # Several terms can hide a wandering level in a rough combination.
    of_term *= [one.width == 1 for one in hypotheses]
    # A smooth cycle changes little from row to row, but its series does not wander.
    of_series = [
        min(design.library.reversion[k] for c in one.columns for k, _ in working.term(c).variables)
        for one in hypotheses
    ]
    return unit_root_shift(np.maximum(of_term, np.divide(of_series, 1 + levels)))


def _with_exact_count(working: WorkingSet, hypothesis: Hypothesis, log_p: float) -> float:
    """Where rare events may bring on others, count how often they do.

    For a binary response that is the whole test. Otherwise the amounts have their say too.
    """
    design, term = working.design, working.term(hypothesis.columns[0])
    sparse, source = design.library.sparse, design.source
    if not (sparse[design.response] and sparse[term.column]):
        return log_p
    if len(hypothesis.columns) > 1 or term.shape not in (LINEAR, SATURATING):
        return log_p

    def occurred(column: int, lag: int) -> Floats:
        raw = source.data.scaled[:, design.library.owner[column]]
        if source.columns.code[column] >= 0:
            raw = np.where(np.isnan(raw), np.nan, raw == source.columns.code[column])
        values = raw[design.rows - lag]
        return np.asarray(np.abs(values - np.nanmedian(raw)) > 0, dtype=float)

    events = occurred(term.column, term.lag) > 0
    if not 0 < events.sum() <= min(limits.MOST_EVENTS, 0.25 * len(design.rows)):
        return log_p
    chosen = np.flatnonzero(hypothesis.null.chosen[working.first :])
    terms = [working.terms[k] for k in chosen]
    read = {v for t in terms for v in t.variables if sparse[v[0]] and not SHAPES[t.shape].span}
    given = np.column_stack(
        [
            source.covariates(design.patterns, design.rows),
            term_matrix(source.values, design.timeline, terms, design.rows),
            *(occurred(*variable) for variable in sorted(read)),
        ]
    )
    happened = occurred(design.response, 0)
    errors = Regression(given, happened, groups=design.groups[design.kept]).residuals[:, 0]
    # A linear fit can leave the range of a chance, and no row is taken to be near certain.
    floor = max(0.5 * min(happened.mean(), 1 - happened.mean()), 1 / len(happened))
    chances = np.clip(happened - errors, floor, 1 - floor)
    exact = log_coincidence_tail(chances[events], int(happened[events].sum()))
    if not source.columns.continuous[design.response]:
        return exact
    return min(exact - np.log(_COUNT_SHARE), log_p - np.log(1 - _COUNT_SHARE))
