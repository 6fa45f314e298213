"""Scoring every single term against a model's residuals, to propose the few worth fitting.

The gain of a term x is (r·x)² / (σ² |x⊥|²), where r is the residual and x⊥ is what the model
leaves of x. The residuals are shifted forward rather than the features back, so no lagged term is
ever formed.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto import limits
from lagwise.method.auto.design import Design
from lagwise.method.auto.priors import column_shares, lag_shares, log_choices
from lagwise.method.auto.products import largest
from lagwise.method.auto.working_set import WorkingSet
from lagwise.stats.least_squares import whitener
from lagwise.stats.terms import CHANGE, SEARCHED, SHAPE_WEIGHTS, Term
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
        self.thorough = False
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
        residuals = np.zeros(self.features.values.shape[1], dtype=np.float32)
        residuals[design.span] = working.residuals() * design.roots
        residuals /= np.sqrt(model.error / model.freedom)
        first, stop = design.span.start - design.lags[-1], design.span.stop
        values = self.features.values[:, first:stop]
        ahead = np.zeros((len(design.lags), stop - first), dtype=np.float32)
        for row, lag in zip(ahead, design.lags, strict=True):
            row[:-lag] = residuals[first + lag : stop]
        everything = thorough or self._sampled is None
        if self._wide and everything:
            self.slopes[:] = values @ ahead.T
            self._shorten(working)
        else:
            self.slopes[self._shortlist] = values[self._shortlist] @ ahead.T
        self.gains[self._shortlist] = self.slopes[self._shortlist] ** 2 / self._leftover(working)
        self.log_odds = self.gains / 2 + self.log_prior
        cheap = factors is None or factors.is_cheap(design.lags[-1])
        self.thorough = thorough or (cheap and (everything or not self._wide))
        self._products = []
        if factors is not None and (cheap or thorough):
            self._products = factors.best(residuals, design.lags[-1], working.chosen_terms())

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
        series, lag = self.design.library.owner[self.features.column], self.log_odds.argmax(axis=1)
        order = np.lexsort((-self.log_odds[np.arange(len(lag)), lag], series))
        feature = order[np.flatnonzero(np.diff(series[order], prepend=-1))]
        return feature, lag[feature]

    def term(self, feature: int, place: int) -> Term:
        column, shape = self.features.column[feature], self.features.shape[feature]
        return Term(int(column), int(self.design.lags[place]), int(shape))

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
        alike = np.abs(features.values[:width] @ features.values[design.response])
        listed = [largest(best, limits.SHORTLIST), largest(alike, limits.SHORTLIST // 4)]
        listed.append(np.array([c for term in working.chosen_terms() for c, _ in term.variables]))
        self._shortlist = np.flatnonzero(np.isin(features.column, np.concatenate(listed)))
        self._sampled = None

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
        for row, one in zip(of_lag, SEARCHED, strict=True):
            # A change or a mean reads further lags, which must be in range too.
            row[~np.isin(design.lags + len(one.taps) - 1, design.lags)] = -np.inf
        weights = SHAPE_WEIGHTS[shape] * column_shares(design)[column]
        log_prior = np.log(weights)[:, None] + of_lag[shape]
        log_prior[(shape == CHANGE) & (design.library.owner[column] == design.effect)] = -np.inf
        return np.asarray(log_prior)
