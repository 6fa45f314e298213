"""The columns and terms in which a link can show: shapes of a lag, and products of two lags."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.terms import ABSOLUTE, LINEAR, SATURATING, Term, lagged_terms, term_matrix
from lagwise.stats.windows import Timeline

_FEW_VALUES = 5
_MOST_STATES = 6
_MOST_IN_PRODUCTS = 4
_MOST_CURVED, _ROWS_PER_CURVE, _CELLS_OF_CURVES = 6, 10, 30_000_000
_KNOTS = (-1.2, -0.4, 0.4, 1.2)


@dataclass(frozen=True, eq=False)
class ChangeColumns:
    """Each series as centred columns, NaN at its gaps: a number as itself, states as indicators.

    Attributes:
        owner: the series of each column.
        numeric: which series are numbers, so that a slope on one has a sign.
        bendable: which have more than two values.
        lumpy: which hold one value much of the time.
    """

    values: Floats
    owner: Ints
    numeric: Bools
    bendable: Bools
    lumpy: Bools
    timeline: Timeline

    @classmethod
    def of(
        cls,
        scaled: Floats,
        stationary: Floats,
        categorical: Bools,
        lumpy: Bools,
        timeline: Timeline,
    ) -> ChangeColumns:
        groups, numeric, bendable = [], [], []
        for series, raw in enumerate(scaled.T):
            values, counts = np.unique(raw[~np.isnan(raw)], return_counts=True)
            numeric.append(not categorical[series] and not 2 < len(values) <= _FEW_VALUES)
            bendable.append(numeric[-1] and len(values) > 2)
            if numeric[-1]:
                groups.append((raw if lumpy[series] else stationary[:, series])[:, None])
            else:
                shown = values[np.argsort(-counts, kind="stable")[1:_MOST_STATES]]
                groups.append(np.where(np.isnan(raw)[:, None], np.nan, raw[:, None] == shown))
        columns = np.asfortranarray(np.hstack(groups))
        columns -= np.nansum(columns, axis=0) / np.maximum((~np.isnan(columns)).sum(axis=0), 1)
        owner = np.repeat(np.arange(len(groups)), [group.shape[1] for group in groups])
        return cls(columns, owner, np.array(numeric), np.array(bendable), lumpy, timeline)

    def of_series(self, series: int) -> list[int]:
        return list(range(*np.searchsorted(self.owner, [series, series + 1])))

    def series_in(self, term: Term) -> set[int]:
        return {int(self.owner[column]) for column, _ in term.variables}

    def single(self, series: int, lags: Iterable[int]) -> list[Term]:
        shapes = (LINEAR, ABSOLUTE, SATURATING) if self.bendable[series] else (LINEAR,)
        return lagged_terms(self.of_series(series), lags, shapes)

    def products(self, lags: Mapping[int, Sequence[int]]) -> list[Term]:
        """Products of two of the first few series in `lags`, each at its lags."""
        factors = [
            list(product(self.of_series(series), lags[series]))
            for series in list(lags)[:_MOST_IN_PRODUCTS]
        ]
        return [Term.product(*two) for some in combinations(factors, 2) for two in product(*some)]

    def has_sign(self, term: Term, effect: int) -> bool:
        straight = not term.is_product and term.shape != ABSOLUTE
        return bool(straight and self.numeric[[self.owner[term.column], effect]].all())

    def matrix(self, terms: Sequence[Term], rows: Ints) -> Floats:
        return term_matrix(self.values, self.timeline, terms, rows)

    def response(self, series: int, rows: Ints) -> Floats:
        return self.values[:, self.of_series(series)][rows]

    def curves(self, terms: Sequence[Term], rows: Ints) -> Floats:
        """(rows, columns) that can follow bends and products which `terms` only approximate."""
        bent = [term for term in terms if term.is_product or term.shape != LINEAR]
        factors = [one for term in (*bent, *terms) for one in term.variables] if bent else []
        factors = [one for one in dict.fromkeys(factors) if self.numeric[self.owner[one[0]]]]
        values = np.clip(self.matrix([Term(*one) for one in factors[:_MOST_CURVED]], rows), -4, 4).T
        columns = []
        for place, x in enumerate(values):
            columns += [x, x * x, x * x * x, *(np.maximum(x - knot, 0) ** 2 for knot in _KNOTS)]
            columns += [x * other for other in values[:place]]
        most = min(len(rows) // _ROWS_PER_CURVE, _CELLS_OF_CURVES // max(len(rows), 1))
        return np.array(columns[:most]).reshape(len(columns[:most]), len(rows)).T
