"""A sparse regression that forecasts one response from lags, bends and products of some columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.regression import Regression
from lagwise.stats.selection import forward_selection
from lagwise.stats.terms import ABSOLUTE, LINEAR, SATURATING, SHAPES, SQUARE, Term, term_matrix
from lagwise.stats.windows import Timeline, spread_sample

_BENDS = (LINEAR, SATURATING, ABSOLUTE, SQUARE)
_ROUNDS, _SHORTLIST, _MOST_TERMS = 3, 40, 40
_LAGS_IN_PRODUCTS, _FACTORS = 3, 4
_MOST_ROWS = 20_000
# Huber's constant, in standard deviations: 95% efficient if the errors are normal.
_HUBER = 1.345
_REWEIGHTINGS = 4


@dataclass(frozen=True, eq=False)
class SparseForecaster:
    """Terms of z-scored columns, and their coefficients after the intercept.

    A bend or a product is held within the range that it had in training, and a plain lag within
    three times that, so that one wild input cannot run away with a forecast.
    """

    terms: tuple[Term, ...]
    coefficients: Floats
    ranges: Floats

    @classmethod
    def fit(
        cls,
        columns: Floats,
        timeline: Timeline,
        response: Floats,
        rows: Ints,
        window: int,
        forced: Sequence[Term],
    ) -> SparseForecaster:
        """Learn `response` at `rows` from the `window` rows before each. Columns have no gaps.

        Each round shortlists the terms most like what is left, and selects among them by the
        extended BIC. Wild errors are given less weight (Huber), in the selection too.
        """
        sample, terms = spread_sample(rows, _MOST_ROWS), list(forced)
        penalty = np.log(len(sample)) + np.log(columns.shape[1] * window)
        for _ in range(_ROUNDS):
            design = _design(columns, timeline, terms, sample)
            weights = _huber_weights(design, response[sample])
            fit = Regression(design, response[sample], weights)
            errors = fit.residuals[:, 0]
            scores = np.zeros(len(columns))
            scores[sample] = errors * np.sqrt(weights)
            offered = [
                k for k in _shortlist(columns, timeline, scores, terms, window) if k not in terms
            ]
            rest = fit.residualise(_design(columns, timeline, offered, sample))
            prices = np.array([penalty * (1 if _is_straight(term) else 1.5) for term in offered])
            room = min(_MOST_TERMS, len(sample) // 10) - len(terms)
            chosen = forward_selection(rest, errors, prices, room) if offered else []
            if not chosen:
                break
            terms += [offered[k] for k in chosen]
        design = _design(columns, timeline, terms, rows)
        weights = _huber_weights(design, response[rows])
        slopes = Regression(design, response[rows], weights).coefficients[:, 0]
        level = np.average(response[rows] - design @ slopes, weights=weights)
        free = np.ptp(design, axis=0) * [_is_straight(term) for term in terms]
        ranges = np.array([design.min(axis=0) - free, design.max(axis=0) + free])
        return cls(tuple(terms), np.r_[level, slopes], ranges)

    def predict(self, columns: Floats, timeline: Timeline, rows: Ints) -> Floats:
        design = np.clip(_design(columns, timeline, self.terms, rows), *self.ranges)
        return np.asarray(self.coefficients[0] + design @ self.coefficients[1:])


def _is_straight(term: Term) -> bool:
    return term.shape == LINEAR and not term.is_product


def _design(columns: Floats, timeline: Timeline, terms: Sequence[Term], rows: Ints) -> Floats:
    return np.nan_to_num(term_matrix(columns, timeline, terms, rows), copy=False)


def _huber_weights(design: Floats, response: Floats) -> Floats:
    weights = np.ones(len(response))
    for _ in range(_REWEIGHTINGS):
        sizes = np.abs(Regression(design, response, weights).residuals[:, 0]) / np.sqrt(weights)
        # The mean size, unlike the median, is not zero for a series that mostly rests.
        reach = _HUBER * np.sqrt(np.pi / 2) * sizes.mean() + 1e-12
        weights = reach / np.maximum(sizes, reach)
    return weights


def _shortlist(
    columns: Floats, timeline: Timeline, scores: Floats, terms: Sequence[Term], window: int
) -> list[Term]:
    """The lags, bends, and products with a variable in `terms`, that go most with `scores`."""
    rows, width = np.flatnonzero(scores), columns.shape[1]
    if not len(rows):
        return []
    columns, scores = columns[: rows[-1] + 1], scores[: rows[-1] + 1]
    bent = np.hstack([(SHAPES[shape].bend or np.asarray)(columns) for shape in _BENDS])
    bent = (bent - bent.mean(axis=0)) / (bent.std(axis=0) + 1e-9)
    age, found = timeline.age[: len(scores)], {}
    for lag in range(1, min(window, len(scores) - 1) + 1):
        for k, size in enumerate(np.abs((scores * (age >= lag))[lag:] @ bent[:-lag])):
            found[Term(k % width, lag, _BENDS[k // width])] = size
    factors = list(dict.fromkeys(one for term in terms for one in term.variables))[:_FACTORS]
    if width <= 2 * _FACTORS:  # then also two causes that act only together
        factors += product(range(width), range(1, min(_LAGS_IN_PRODUCTS, window) + 1))
    for factor in dict.fromkeys(factors):
        values = np.zeros(len(scores))
        values[rows] = _design(columns, timeline, [Term(*factor)], rows)[:, 0]
        for lag in range(1, min(_LAGS_IN_PRODUCTS, window) + 1):
            first = (values * (age >= lag))[lag:]
            spread = np.sqrt(first**2 @ columns[:-lag] ** 2 / len(rows)) + 1e-9
            for k, size in enumerate(np.abs((first * scores[lag:]) @ columns[:-lag]) / spread):
                found[Term.product(factor, (k, lag))] = size
    return sorted(found, key=found.__getitem__, reverse=True)[:_SHORTLIST]
