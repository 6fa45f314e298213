"""Screening the products of two lagged variables: all of them in one matrix product."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.library import Library
from lagwise.method.auto.problem import Problem
from lagwise.stats.terms import PRODUCT_WEIGHT, Term

# Multiplications allowed for one scan of products.
_PRODUCT_BUDGET = 400_000_000
_PRODUCT_ROWS = 20_000
_NARROWED_LAGS = 3


def product_lags(library: Library, longest: int) -> int:
    """Up to which lag all products are scanned; 0 if only those with a chosen variable are."""
    rows = min(library.values.shape[1], _PRODUCT_ROWS)
    affordable = np.sqrt(_PRODUCT_BUDGET / rows) / max(library.smooth.sum(), 1)
    return int(min(longest, affordable))


class Factors:
    """The variables that may be multiplied, on the rows that are scanned."""

    def __init__(self, problem: Problem, roots: Floats) -> None:
        self.kept = np.linspace(0, len(roots) - 1, min(len(roots), _PRODUCT_ROWS)).astype(int)
        self.roots, self.rows = roots[self.kept].astype(np.float32), problem.rows[self.kept]
        exhaustive = product_lags(problem.library, problem.longest)
        lags = range(1, (exhaustive or min(problem.longest, _NARROWED_LAGS)) + 1)
        smooth = np.flatnonzero(problem.library.smooth).tolist()
        self.variables = [(column, lag) for lag in lags for column in smooth]
        continuous = problem.library.values[smooth].astype(np.float32)
        self.values = np.vstack([continuous.take(self.rows - lag, axis=1) for lag in lags])
        self.values -= self.values.mean(axis=1, keepdims=True)
        self.squares = (self.values * self.roots) ** 2
        self.spreads = self.squares @ (self.values**2).T if exhaustive else None
        self.log_lag = np.log(problem.lag_weights[np.repeat(lags, len(smooth))])


class Products:
    """One effect's scan. Its gains ignore overlap with the model, so they only propose."""

    def __init__(self, problem: Problem, factors: Factors) -> None:
        self.problem, self.factors = problem, factors

    def scan(self, errors: Floats, chosen: list[Term]) -> None:
        problem, factors = self.problem, self.factors
        if factors.spreads is not None:
            self.partners, partners, spreads = factors.variables, factors.values, factors.spreads
        else:
            library = problem.library
            found = (v for term in chosen for v in term.variables if library.smooth[v[0]])
            self.partners = list(dict.fromkeys(v for v in found if v[1] <= problem.longest))
            columns = [library.values[column, factors.rows - lag] for column, lag in self.partners]
            partners = np.array(columns, dtype=np.float32).reshape(len(columns), len(factors.rows))
            spreads = factors.squares @ (partners**2).T
        weighted = errors[factors.kept].astype(np.float32) * factors.roots
        gains = (factors.values @ (partners * weighted).T) ** 2 / (spreads + 1e-6)
        log_partner = np.log(problem.lag_weights[[lag for _, lag in self.partners]])
        log_prior = np.log(PRODUCT_WEIGHT / problem.n_partners) + log_partner
        self.merit = gains + 2 * (factors.log_lag[:, None] + log_prior)

    def best(self, total: int) -> list[Term]:
        order = top_positions(self.merit.ravel(), 2 * total)
        pairs = zip(*np.unravel_index(order, self.merit.shape), strict=True)
        terms = (Term.product(self.factors.variables[a], self.partners[b]) for a, b in pairs)
        return list(dict.fromkeys(terms))[:total]


def top_positions(merit: Floats, count: int) -> Ints:
    """The positions of the `count` largest finite values, largest first."""
    top = np.argpartition(-merit, count)[:count] if count < len(merit) else np.arange(len(merit))
    top = top[np.isfinite(merit[top])]
    return top[np.argsort(-merit[top], kind="stable")]
