"""Screening the products of two lagged variables: all of them in one matrix product."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.auto import limits
from lagwise.method.dynamic import ModelData
from lagwise.stats.least_squares import inner_products
from lagwise.stats.terms import PRODUCT_WEIGHT, Term
from lagwise.stats.windows import spread_sample


@dataclass(frozen=True, eq=False)
class Factors:
    """The variables that may be multiplied, in order of lag, on the rows that are scanned.

    Attributes
    ----------
    values
        (variables, rows), centred.
    column, lag, squares
        Of each variable; the last is its sum of squares.
    spreads
        The sum of squares of each product. None if there are too many to scan them all; then only
        those with a variable of the model are.
    """

    rows: Ints
    values: Floats
    column: Ints
    lag: Ints
    squares: Floats
    spreads: Floats | None

    @classmethod
    def of(cls, source: ModelData, bendable: Bools, longest: int) -> Factors:
        timeline, columns = source.data.timeline, np.flatnonzero(bendable)
        rows = spread_sample(timeline.rows(1), limits.PRODUCT_ROWS)
        affordable = int(np.sqrt(limits.PRODUCT_BUDGET / max(len(rows), 1)) / len(columns))
        lags = np.arange(1, min(longest, affordable or limits.NARROWED_LAGS) + 1)
        single = source.values.T[columns].astype(np.float32)
        values = np.vstack([single.take(rows - lag, axis=1, mode="clip") for lag in lags])
        values -= values.sum(axis=1, keepdims=True) / max(len(rows), 1)
        squares = values**2
        spreads = squares @ squares.T if affordable else None
        return cls(
            rows,
            values,
            np.tile(columns, len(lags)),
            lags.repeat(len(columns)),
            squares.sum(axis=1),
            spreads,
        )

    @property
    def longest(self) -> int:
        """Up to which lag all products are scanned."""
        return 0 if self.spreads is None else int(self.lag[-1])

    def is_cheap(self, longest: int) -> bool:
        """Whether a scan up to that lag can be repeated in every round."""
        count = int(np.count_nonzero(self.lag <= longest))
        return self.spreads is not None and count**2 * len(self.rows) <= limits.CHEAP_PRODUCT_BUDGET

    def best(self, residuals: Floats, longest: int, chosen: list[Term]) -> list[Term]:
        """The products that best match `residuals`, which has a value for every row.

        Their overlap with the model is ignored, so this only proposes.
        """
        count, probe = np.count_nonzero(self.lag <= longest), residuals[self.rows]
        values = self.values[:count]
        if self.spreads is not None:
            partners, spreads = np.arange(count), self.spreads[:count, :count]
        else:
            read = {variable for term in chosen for variable in term.variables}
            is_read = [(self.column[:count] == k) & (self.lag[:count] == lag) for k, lag in read]
            partners = np.flatnonzero(np.any(is_read, axis=0))
            spreads = np.outer(self.squares[:count], self.squares[partners]) / len(probe)
        cross = inner_products(values, values[partners] * probe)
        gains = cross * cross / (spreads * (probe @ probe / len(probe)) + 1e-6)
        # At lag 1, a product's weight is about this share among all that compete.
        least = np.log(count * np.count_nonzero(self.lag == 1) / PRODUCT_WEIGHT) - limits.NEAR_MISS
        first, second = np.nonzero(gains > 2 * least)
        if not len(first):
            return []
        log_odds = gains[first, second] / 2 - np.log(self.lag[first] * self.lag[partners[second]])
        best = largest(np.where(log_odds > least, log_odds, -np.inf), 2 * limits.PRODUCT_PROPOSALS)
        first, second = first[best], second[best]
        terms = (
            Term.product(self._variable(a), self._variable(b))
            for a, b in zip(first.tolist(), partners[second].tolist(), strict=True)
        )
        return list(dict.fromkeys(terms))[: limits.PRODUCT_PROPOSALS]

    def _variable(self, place: int) -> tuple[int, int]:
        return int(self.column[place]), int(self.lag[place])


def largest(values: Floats, count: int) -> Ints:
    """The positions of the `count` largest finite values, largest first."""
    top = np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    top = top[np.isfinite(values[top])]
    return top[np.argsort(-values[top], kind="stable")]
