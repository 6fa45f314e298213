"""Scoring every possible term against a model's errors, to propose the few worth fitting.

The errors are shifted forward rather than the features back, so no lagged term is ever formed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.bench import Bench
from lagwise.method.auto.library import Library
from lagwise.method.auto.problem import Problem
from lagwise.method.auto.products import Factors, Products, top_positions
from lagwise.stats.terms import CHANGE, SEARCHED, SHAPE_WEIGHTS, STRAIGHT, Term

_FINALISTS = 200
_MOST_REMEMBERED = 6
# Lags are scanned together until their probes take up this many cells.
_PROBE_CELLS = 4_000_000

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Features:
    """`Library.features`, kept for all effects, with the sums that they have in common."""

    values: Floats
    columns: Ints
    shapes: Ints
    common: dict[tuple[str, int, int], Any] = field(default_factory=dict)

    @classmethod
    def of(cls, library: Library, nonlinear: bool) -> Features:
        return cls(*library.features(range(len(SEARCHED)) if nonlinear else STRAIGHT))

    def remembered(self, name: str, problem: Problem, compute: Callable[[], T]) -> T:
        """`compute()`, done only once for all effects that have every row and no weights."""
        if problem.weights is not None or problem.library.missing[problem.response].any():
            return compute()
        key = name, problem.longest, problem.depth
        if key not in self.common and len(self.common) >= _MOST_REMEMBERED:
            return compute()
        if key not in self.common:
            self.common[key] = compute()
        return cast(T, self.common[key])


class Screen:
    """After `scan`, `merit` holds each (feature, lag)'s gain less twice its negative log prior."""

    def __init__(self, problem: Problem, features: Features, products: bool) -> None:
        self.problem, self.features = problem, features
        self.series = problem.library.owner[features.columns]
        self.lags = np.arange(1, problem.longest + 1)
        self.roots = np.ones(len(problem.rows))
        if problem.weights is not None:
            self.roots = np.sqrt(problem.weights[problem.rows])
        self.spreads = features.remembered("spreads", problem, self._spreads)
        self.log_prior = self._log_prior()
        self.products = None
        if products:
            factors = features.remembered("factors", problem, lambda: Factors(problem, self.roots))
            self.products = Products(problem, factors)

    def scan(self, bench: Bench) -> None:
        model = bench.model
        chosen = np.flatnonzero(model.chosen)
        # The swept block is minus the inverse of the chosen columns' cross-products.
        strengths, directions = np.linalg.eigh(-model.table[np.ix_(chosen, chosen)])
        weights = np.zeros((1 + len(chosen), len(model.chosen)))
        weights[0] = model.remainder([0])[0] / np.sqrt(model.error / model.freedom)
        weights[1:, chosen] = (directions * np.sqrt(np.maximum(strengths, 0))).T
        basis = np.hstack([combined for _, combined in bench.combine(weights)])
        probes = np.vstack([basis, self.roots / np.linalg.norm(self.roots)]) * self.roots
        values = self.features.values
        batches = min(
            len(self.lags) * len(probes) * values.shape[1] // _PROBE_CELLS + 1, len(self.lags)
        )
        inner = np.hstack(
            [values @ self._ahead(probes, lags).T for lags in np.array_split(self.lags, batches)]
        ).reshape(len(values), len(self.lags), len(probes))
        left = self.spreads - np.einsum("flb,flb->fl", inner[..., 1:], inner[..., 1:])
        self.slopes = inner[..., 0].astype(float)
        # Single precision cannot resolve less than this share of a feature's spread.
        self.gains = self.slopes**2 / np.maximum(left, 1e-5 * self.spreads + 1e-6)
        self.merit = self.gains + 2 * self.log_prior
        if self.products is not None:
            self.products.scan(basis[0], bench.chosen_terms())

    def best(self, total: int, each: int, products: int) -> list[Term]:
        """The `total` best single terms, at most `each` of a series, and the best products."""
        order = top_positions(self.merit.ravel(), _FINALISTS)
        features, lags = np.divmod(order, len(self.lags))
        taken: Counter[int] = Counter()
        terms: list[Term] = []
        for series, feature, k in zip(self.series[features].tolist(), features, lags, strict=True):
            taken[series] += 1
            if taken[series] <= each:
                terms.append(self.term(feature, k))
                if len(terms) == total:
                    break
        return terms + (self.products.best(products) if self.products is not None else [])

    def best_of_each_series(self) -> tuple[Ints, Ints]:
        """The (feature, lag index) with the most merit in each series."""
        lag = self.merit.argmax(axis=1)
        order = np.lexsort((-self.merit.max(axis=1), self.series))
        feature = order[np.flatnonzero(np.diff(self.series[order], prepend=-1))]
        return feature, lag[feature]

    def term(self, feature: int, lag_index: int) -> Term:
        features = self.features
        return Term(
            int(features.columns[feature]), int(lag_index) + 1, int(features.shapes[feature])
        )

    def _ahead(self, vectors: Floats, lags: Ints) -> Floats:
        """(lags × vectors, all rows): each vector as seen from that many rows earlier."""
        size, depth = self.features.values.shape[1], self.problem.depth
        spread = np.zeros((len(vectors), size + depth), dtype=np.float32)
        spread[:, self.problem.rows] = vectors
        return np.vstack([spread[:, lag : lag + size] for lag in lags])

    def _spreads(self) -> Floats:
        weights, values = self._ahead(self.roots[None] ** 2, self.lags).T, self.features.values
        size = max(200_000 // values.shape[1], 1)
        return np.vstack([values[k : k + size] ** 2 @ weights for k in range(0, len(values), size)])

    def _log_prior(self) -> Floats:
        problem, shapes = self.problem, self.features.shapes
        weights = SHAPE_WEIGHTS[shapes] * problem.column_shares[self.features.columns]
        log_prior = np.log(weights[:, None] * problem.lag_weights[self.lags])
        reach = np.array([len(shape.taps) - 1 for shape in SEARCHED])[shapes]
        limit = np.where(shapes == CHANGE, problem.depth, problem.longest)
        limit[(shapes == CHANGE) & (self.series == problem.effect)] = 0
        log_prior[self.lags + reach[:, None] > limit[:, None]] = -np.inf
        return log_prior
