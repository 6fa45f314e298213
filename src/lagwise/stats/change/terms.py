"""The terms in which a link can show: shapes of a lag, and products of two lags."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.windows import Timeline

# (series, shape, lag)
Factor = tuple[int, int, int]
Term = tuple[Factor, ...]

USUAL_LAGS = 6
_FEW_VALUES = 5
_MOST_STATES = 6
_MOST_IN_PRODUCTS = 4
_MOST_CURVED, _ROWS_PER_CURVE, _CELLS_OF_CURVES = 6, 10, 30_000_000
_KNOTS = (-1.2, -0.4, 0.4, 1.2)


@dataclass(frozen=True, eq=False)
class Shapes:
    """Each series as a few centred columns, NaN at its gaps.

    Attributes:
        columns: for a number: itself, its size, and itself clipped. For states: indicators.
        plain: how many of the leading columns stand for the series itself.
        numeric: whether the series is a number, so that a slope on its first column has a sign.
        lumpy: whether one value fills much of it.
    """

    columns: tuple[Floats, ...]
    plain: Ints
    numeric: Bools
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
    ) -> Shapes:
        columns, plain, numeric = [], [], []
        for series, raw in enumerate(scaled.T):
            values, counts = np.unique(raw[~np.isnan(raw)], return_counts=True)
            states = categorical[series] or 2 < len(values) <= _FEW_VALUES
            if states:
                shown = values[np.argsort(-counts, kind="stable")[1:_MOST_STATES]]
                shapes = np.where(np.isnan(raw)[:, None], np.nan, raw[:, None] == shown)
            elif len(values) <= 2:
                shapes = raw[:, None].copy()
            else:
                x = raw if lumpy[series] else stationary[:, series]
                shapes = np.column_stack([x, np.abs(x), np.clip(x, -1, 1)])
            shapes -= np.nansum(shapes, axis=0) / np.maximum((~np.isnan(shapes)).sum(axis=0), 1)
            columns.append(shapes)
            plain.append(shapes.shape[1] if states else 1)
            numeric.append(not states)
        return cls(tuple(columns), np.array(plain), np.array(numeric), lumpy, timeline)

    def response(self, series: int, rows: Ints) -> Floats:
        return self.columns[series][rows, : self.plain[series]]

    def last_value(self, series: int) -> list[Term]:
        return [((series, shape, 1),) for shape in range(self.plain[series])]

    def single(self, series: int, lags: Sequence[int]) -> list[Term]:
        shapes = range(self.columns[series].shape[1])
        return [((series, shape, lag),) for lag in lags for shape in shapes]

    def products(self, lags: Mapping[int, Sequence[int]]) -> list[Term]:
        """Products of two of the first few series in `lags`, each at its lags."""
        factors = [
            [(series, shape, lag) for lag in lags[series] for shape in range(self.plain[series])]
            for series in list(lags)[:_MOST_IN_PRODUCTS]
        ]
        return [term for one, other in combinations(factors, 2) for term in product(one, other)]

    def matrix(self, terms: Sequence[Term], rows: Ints, dtype: type = float) -> Floats:
        """(rows, terms), NaN where a factor is a gap or lies before the row's run."""
        matrix: Floats = np.ones((len(terms), len(rows)), dtype=dtype)
        for column, term in zip(matrix, terms, strict=True):
            for series, shape, lag in term:
                column *= self.timeline.window(self.columns[series][:, shape], rows, [lag])[:, 0]
        return matrix.T

    def curves(self, terms: Sequence[Term], rows: Ints) -> Floats:
        """(rows, columns) that can follow bends and products which `terms` only approximate."""
        bent = [term for term in terms if len(term) > 1 or term[0][1] > 0]
        factors = [(k, 0, lag) for term in (*bent, *terms) for k, _, lag in term if self.numeric[k]]
        factors = list(dict.fromkeys(factors))[:_MOST_CURVED] if bent else []
        values = np.clip(self.matrix([(factor,) for factor in factors], rows), -4, 4).T
        columns = []
        for place, x in enumerate(values):
            columns += [x, x**2, x**3, *(np.maximum(x - knot, 0) ** 2 for knot in _KNOTS)]
            columns += [x * other for other in values[:place]]
        columns = columns[
            : min(len(rows) // _ROWS_PER_CURVE, _CELLS_OF_CURVES // max(len(rows), 1))
        ]
        return np.array(columns).reshape(len(columns), len(rows)).T


def series_in(term: Term) -> set[int]:
    return {series for series, _, _ in term}
