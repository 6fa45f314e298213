"""Scoring every single term against a model's residuals, to propose the few worth fitting.

The gain of a term x is (r·x)² / (σ² |x⊥|²), where r is the residual and x⊥ is what the model
leaves of x. The residuals are shifted forward rather than the features back, so no lagged term is
ever formed.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto import limits
from lagwise.method.auto.design import Design
from lagwise.method.auto.priors import column_shares, lag_shares, log_choices
from lagwise.method.auto.products import largest
from lagwise.method.auto.working_set import WorkingSet
from lagwise.stats.least_squares import whitener
from lagwise.stats.terms import CHANGE, SATURATING, SEARCHED, SHAPE_WEIGHTS, SQUARE, Term
from lagwise.stats.windows import spread_sample

# Single precision cannot resolve less than this share of a feature's sum of squares.
_LEAST_TOLERANCE = 1e-5
# A sample that has under this share of a feature's variance has missed its events.
_LEAST_SAMPLED_VARIANCE = 0.1


class Screen:
    """The score of each feature at each of a design's lags.

    Attributes
    ----------
    slopes, gains, log_odds
        (features, lags), after `scan`: the sign of the coefficient, the gain in twice the
        log-likelihood, and half that gain plus the log prior.
    thorough
        Whether the last scan covered every column and every product that is searched at all.
    """

    def __init__(self, design: Design) -> None:
        self.design, self.features = design, design.library.features
        self.log_prior = self._log_prior()
        self.slopes, self.gains = np.zeros((2, *self.log_prior.shape))
        self.thorough = self._all_columns = False
        self._residuals = np.zeros(self.features.values.shape[1], dtype=np.float32)
        self._chosen: set[int] | None = None
        self._best: tuple[Ints, Ints] | None = None
        self._products: list[Term] = []
        self._wide = len(design.library.owner) > limits.WIDE
        self._shortlist: Ints | slice = slice(None)
        self._sample = design.kept
        if len(design.rows) > 1.5 * limits.TOLERANCE_ROWS:
            self._sample = spread_sample(design.kept, limits.TOLERANCE_ROWS, pieces=25)
        read = self._sample + design.span.start - design.lags[:, None]
        self._read, slots = np.unique(read, return_inverse=True)
        self._slots = slots.reshape(read.shape)
        self._sampled: Floats | None = None

    def scan(self, working: WorkingSet, thorough: bool = False) -> None:
        """Score the terms. Unless `thorough`, the costly parts of a large table are skipped."""
        design, model, factors = self.design, working.model, self.design.library.factors
        chosen, longest = set(working.chosen_columns()), design.lags[-1]
        if chosen != self._chosen:
            self._residuals[design.span] = working.residuals() * design.roots
            self._residuals /= np.sqrt(model.error / model.freedom)
        if self._sampled is None or (thorough and not self._all_columns):
            self._score(working, all_columns=True)
        elif chosen != self._chosen:
            self._score(working, all_columns=not self._wide)
        self._chosen, self._products = chosen, []
        all_products = factors is None or thorough or factors.is_cheap(longest)
        if factors is not None and all_products:
            self._products = factors.best(self._residuals, longest, working.chosen_terms())
        self.thorough = self._all_columns and all_products

    def proposals(self) -> list[Term]:
        """The best single terms, only a few of any one series, and the best products."""
        order = largest(self.log_odds.ravel(), 10 * limits.PROPOSALS)
        order = order[self.log_odds.ravel()[order] > log_choices(self.design) - limits.NEAR_MISS]
        features, lags = np.divmod(order, len(self.design.lags))
        owners = self.design.library.owner[self.features.column[features]]
        taken: Counter[int] = Counter()
        terms: list[Term] = []
        for series, feature, k in zip(owners.tolist(), features, lags, strict=True):
            taken[series] += 1
            if taken[series] <= limits.PROPOSALS_PER_SERIES and len(terms) < limits.PROPOSALS:
                terms.append(self.term(feature, k))
        return terms + self._products

    def best_of_each_series(self) -> tuple[Ints, Ints]:
        """The (feature, place among the lags) with the best odds in each series."""
        if self._best is None:
            series, lag = self.design.library.owner[self.features.column], self.log_odds.argmax(1)
            odds, top = self.log_odds[np.arange(len(lag)), lag], np.full(series.max() + 1, -np.inf)
            np.maximum.at(top, series, odds)
            leading = np.flatnonzero(odds == top[series])
            feature = leading[np.unique(series[leading], return_index=True)[1]]
            self._best = feature, lag[feature]
        return self._best

    def term(self, feature: int, place: int) -> Term:
        column, shape = self.features.column[feature], self.features.shape[feature]
        return Term(int(column), int(self.design.lags[place]), int(shape))

    def _score(self, working: WorkingSet, all_columns: bool) -> None:
        design = self.design
        first, stop = design.span.start - design.lags[-1], design.span.stop
        values = self.features.values[:, first:stop]
        ahead = np.zeros((len(design.lags), stop - first), dtype=np.float32)
        for row, lag in zip(ahead, design.lags, strict=True):
            row[:-lag] = self._residuals[first + lag : stop]
        if self._wide and all_columns:
            self._survey(values, ahead)
            self._shorten(working)
        self.slopes[self._shortlist] = values[self._shortlist] @ ahead.T
        self.gains[self._shortlist] = self.slopes[self._shortlist] ** 2 / self._leftover(working)
        self.log_odds, self._all_columns = self.gains / 2 + self.log_prior, all_columns
        self._best = None

    def _survey(self, values: Floats, ahead: Floats) -> None:
        """The slopes of enough shapes of every column to tell which columns matter.

        Those of changes and means follow from the linear ones. A saturating term shows in the
        linear one and a square in the absolute value, so they are left out.
        """
        bounds = np.searchsorted(self.features.shape, range(len(SEARCHED) + 1))
        self.slopes[:] = 0.0
        for shape, one in enumerate(SEARCHED):
            own = slice(bounds[shape], bounds[shape + 1])
            if len(one.taps) > 1:
                linear = self.slopes[self.features.column[own]]
                self.slopes[own] = sum(t * np.roll(linear, -k, 1) for k, t in enumerate(one.taps))
            elif shape not in (SATURATING, SQUARE):
                self.slopes[own] = values[own] @ ahead.T

    def _shorten(self, working: WorkingSet) -> None:
        """Score all terms as if the model left them whole, and shortlist the likely columns.

        That underrates a column that resembles the model's terms, so those that resemble the
        response are listed too.
        """
        design, features, width = self.design, self.features, len(self.design.library.owner)
        self.gains[:] = self.slopes**2 / (
            features.variance[:, None] * design.group_weights.sum() + 1e-6
        )
        best = np.full(width, -np.inf)
        np.maximum.at(best, features.column, (self.gains / 2 + self.log_prior).max(axis=1))
        listed = [largest(best, limits.SHORTLIST), self._like_the_response]
        listed.append(np.array([c for term in working.chosen_terms() for c, _ in term.variables]))
        self._shortlist = np.flatnonzero(np.isin(features.column, np.concatenate(listed)))
        self._sampled = None

    @cached_property
    def _like_the_response(self) -> Ints:
        columns = self.features.values[: len(self.design.library.owner)]
        return largest(np.abs(columns @ columns[self.design.response]), limits.SHORTLIST // 4)

    def _leftover(self, working: WorkingSet) -> Floats:
        """|x⊥|² of each shortlisted term: exact in a short table, else scaled from a sample."""
        design, roots = self.design, self.design.roots[self._sample]
        if self._sampled is None:
            self._sampled = self.features.values[self._shortlist].take(self._read, axis=1)
            self._spreads = self._at_each_lag(self._sampled**2, roots[None] ** 2)[..., 0]
        regressors = np.vstack([working.regressors(self._sample), roots])
        basis = whitener(regressors @ regressors.T).T @ regressors
        inner = self._at_each_lag(self._sampled, basis * roots)
        left = self._spreads - np.einsum("flb,flb->fl", inner, inner)
        left = np.maximum(left, _LEAST_TOLERANCE * self._spreads)
        if len(self._sample) == len(design.rows):
            return np.asarray(left + 1e-6)
        variance = self.features.variance[self._shortlist, None]
        sampled = np.einsum("ft,ft->f", self._sampled, self._sampled)[:, None] / len(self._read)
        seen = sampled > _LEAST_SAMPLED_VARIANCE * variance
        share = np.where(seen, left / (roots @ roots) / (sampled + 1e-30), 1.0)
        return np.asarray(share * variance * design.group_weights.sum() + 1e-6)

    def _at_each_lag(self, features: Floats, vectors: Floats) -> Floats:
        """(features, lags, vectors): products over the sample, with the features lagged."""
        ahead = np.zeros((len(self._read), len(self._slots), len(vectors)), dtype=np.float32)
        ahead[self._slots, np.arange(len(self._slots))[:, None]] = vectors.T
        return (features @ ahead.reshape(len(ahead), -1)).reshape(len(features), *ahead.shape[1:])

    def _log_prior(self) -> Floats:
        design, column, shape = self.design, self.features.column, self.features.shape
        of_lag = np.tile(np.log(lag_shares(design, design.lags)), (len(SEARCHED), 1))
        lags = design.lags.tolist()
        for row, one in zip(of_lag, SEARCHED, strict=True):
            # A change or a mean reads further lags, which must be in range too.
            row[[lag + len(one.taps) - 1 not in lags for lag in lags]] = -np.inf
        weights = SHAPE_WEIGHTS[shape] * column_shares(design)[column]
        log_prior = np.log(weights)[:, None] + of_lag[shape]
        log_prior[(shape == CHANGE) & (design.library.owner[column] == design.effect)] = -np.inf
        return np.asarray(log_prior)
