"""Scoring every possible term against a model's errors, to propose the few worth fitting.

A lagged feature is a slice of the unlagged one, and all products of two variables are one
matrix product, so no term is ever formed here.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.bench import Bench
from lagwise.method.auto.library import Library
from lagwise.method.auto.problem import Problem
from lagwise.method.auto.terms import CHANGE, PRODUCT_WEIGHT, SEARCHED, Term

# Multiplications allowed for one scan of products.
_PRODUCT_BUDGET = 400_000_000
_PRODUCT_ROWS = 20_000
_FINALISTS = 400


@dataclass(frozen=True, eq=False)
class Features:
    """`Library.features`, kept for all effects."""

    values: Floats
    columns: Ints
    shapes: Ints

    @classmethod
    def of(cls, library: Library) -> Features:
        return cls(*library.features())


def product_lags(library: Library, longest: int) -> int:
    """Up to which lag all products are scanned; 0 if only those with a chosen variable are."""
    rows = min(library.values.shape[1], _PRODUCT_ROWS)
    affordable = np.sqrt(_PRODUCT_BUDGET / rows) / max(library.smooth.sum(), 1)
    return int(min(longest, affordable))


class Screen:
    """After `scan`, `merit` holds each (feature, lag)'s gain less twice its negative log prior."""

    def __init__(self, problem: Problem, features: Features, products: bool) -> None:
        self.problem, self.features = problem, features
        self.series = problem.library.owner[features.columns]
        self.lags = np.arange(1, problem.longest + 1)
        self.start = problem.depth
        self.at = problem.rows - self.start
        self.roots = np.ones(len(self.at))
        if problem.weights is not None:
            self.roots = np.sqrt(problem.weights[problem.rows])
        self.spreads = self._spreads()
        self.log_prior = self._log_prior()
        self.products = _Products(problem, self.roots) if products else None

    def scan(self, bench: Bench) -> None:
        model = bench.model
        chosen = np.flatnonzero(model.chosen)
        # The swept block is minus the inverse of the chosen columns' cross-products.
        strengths, directions = np.linalg.eigh(-model.table[np.ix_(chosen, chosen)])
        weights = np.zeros((1 + len(chosen), len(model.chosen)))
        weights[0] = model.remainder([0])[0] / np.sqrt(model.error / model.freedom)
        weights[1:, chosen] = (directions * np.sqrt(np.maximum(strengths, 0))).T
        basis = np.hstack([combined for _, combined in bench.combine(weights)])
        probes = self._on_all_rows(np.vstack([basis, self.roots / np.linalg.norm(self.roots)]))
        self.slopes, self.gains = np.empty((2, *self.spreads.shape))
        for k, lag in enumerate(self.lags.tolist()):
            inner = self._lagged(self.features.values, lag) @ probes
            left = self.spreads[:, k] - np.einsum("fb,fb->f", inner[:, 1:], inner[:, 1:])
            # Single precision cannot resolve less than this share of a feature's spread.
            left = np.maximum(left, 1e-5 * self.spreads[:, k] + 1e-6)
            self.slopes[:, k], self.gains[:, k] = inner[:, 0], inner[:, 0] ** 2 / left
        self.merit = self.gains + 2 * self.log_prior
        if self.products is not None:
            self.products.scan(basis[0], bench.chosen_terms())

    def best(self, total: int, each: int, products: int) -> list[Term]:
        """The `total` best single terms, at most `each` of a series, and the best products."""
        merit = self.merit.ravel()
        order = _top(merit, max(_FINALISTS, 8 * total))
        taken: dict[int, int] = {}
        terms: list[Term] = []
        for feature, k in zip(*np.divmod(order, len(self.lags)), strict=True):
            series = self.series[feature]
            if taken.get(series, 0) < each:
                taken[series] = taken.get(series, 0) + 1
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

    def _lagged(self, values: Floats, lag: int) -> Floats:
        return values[:, self.start - lag : values.shape[1] - lag]

    def _on_all_rows(self, vectors: Floats) -> Floats:
        """(rows from `start`, vectors), weighted, and zero on the rows that are not used."""
        spread = np.zeros((self.features.values.shape[1] - self.start, len(vectors)), np.float32)
        spread[self.at] = (vectors * self.roots).T
        return spread

    def _spreads(self) -> Floats:
        weights = self._on_all_rows(self.roots[None])[:, 0]
        values = self.features.values
        shifted = np.zeros((values.shape[1], len(self.lags)), dtype=np.float32)
        for k, lag in enumerate(self.lags.tolist()):
            shifted[self.start - lag : -lag, k] = weights
        size = max(500_000 // values.shape[1], 1)
        return np.vstack([values[k : k + size] ** 2 @ shifted for k in range(0, len(values), size)])

    def _log_prior(self) -> Floats:
        problem, shapes = self.problem, self.features.shapes
        weights = np.array([shape.weight for shape in SEARCHED])[shapes]
        weights = weights * problem.column_shares[self.features.columns]
        log_prior = np.log(weights[:, None] * problem.lag_weights[self.lags])
        reach = np.array([len(shape.taps) - 1 for shape in SEARCHED])[shapes]
        limit = np.where(shapes == CHANGE, problem.depth, problem.longest)
        limit[(shapes == CHANGE) & (self.series == problem.effect)] = 0
        log_prior[self.lags + reach[:, None] > limit[:, None]] = -np.inf
        return log_prior


class _Products:
    """The products of two lagged variables. Their gains ignore overlap with the model."""

    def __init__(self, problem: Problem, roots: Floats) -> None:
        self.problem = problem
        self.kept = np.linspace(0, len(roots) - 1, min(len(roots), _PRODUCT_ROWS)).astype(int)
        self.roots = roots[self.kept].astype(np.float32)
        lags = product_lags(problem.library, problem.longest)
        self.exhaustive = lags > 0
        smooth = np.flatnonzero(problem.library.smooth).tolist()
        lags = lags or min(problem.longest, 3)
        self.variables = [(column, lag) for lag in range(1, lags + 1) for column in smooth]
        rows, values = problem.rows[self.kept], problem.library.values
        continuous = values[smooth].astype(np.float32)
        self.values = np.vstack([continuous.take(rows - k, axis=1) for k in range(1, lags + 1)])
        self.values -= self.values.mean(axis=1, keepdims=True)
        self.squares = (self.values * self.roots) ** 2
        self.spreads = self.squares @ (self.values**2).T if self.exhaustive else None
        self.log_lag = np.log(problem.lag_weights[np.repeat(np.arange(1, lags + 1), len(smooth))])

    def scan(self, errors: Floats, chosen: list[Term]) -> None:
        problem = self.problem
        weighted = errors[self.kept].astype(np.float32) * self.roots
        if self.spreads is not None:
            self.partners, partners, spreads = self.variables, self.values, self.spreads
        else:
            smooth = problem.library.smooth
            found = (v for term in chosen for v in term.variables if smooth[v[0]])
            self.partners = list(dict.fromkeys(v for v in found if v[1] <= problem.longest))
            rows = problem.rows[self.kept]
            columns = [problem.library.values[column, rows - lag] for column, lag in self.partners]
            partners = np.array(columns, dtype=np.float32).reshape(len(columns), len(rows))
            spreads = self.squares @ (partners**2).T
        gains = (self.values @ (partners * weighted).T) ** 2 / (spreads + 1e-6)
        log_partner = np.log(problem.lag_weights[[lag for _, lag in self.partners]])
        log_prior = np.log(PRODUCT_WEIGHT / problem.n_partners) + log_partner
        self.merit = gains + 2 * (self.log_lag[:, None] + log_prior)

    def best(self, total: int) -> list[Term]:
        order = _top(self.merit.ravel(), 2 * total)
        pairs = zip(*np.unravel_index(order, self.merit.shape), strict=True)
        terms = (Term.product(self.variables[a], self.partners[b]) for a, b in pairs)
        return list(dict.fromkeys(terms))[:total]


def _top(merit: Floats, count: int) -> Ints:
    """The positions of the `count` largest finite values, largest first."""
    top = np.argpartition(-merit, count)[:count] if count < len(merit) else np.arange(len(merit))
    top = top[np.isfinite(merit[top])]
    return top[np.argsort(-merit[top], kind="stable")]
