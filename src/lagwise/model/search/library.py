"""What the searches of all effects share: the columns, their shapes, and the lag range."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.data import ModelData
from lagwise.model.search import limits
from lagwise.prepare import Prepared
from lagwise.stats.lag_range import LagRange, choose_lag_range
from lagwise.stats.least_squares import inner_products
from lagwise.stats.terms import LINEAR, MEAN, PRODUCT_WEIGHT, SATURATING, SEARCHED, STRAIGHT, Term
from lagwise.stats.unit_roots import dickey_fuller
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


@dataclass(frozen=True, eq=False)
class Features:
    """Every searched shape of every column, unlagged and centred, in single precision.

    Attributes
    ----------
    values
        (features, rows). The first features are the columns themselves.
    column, shape, variance
        Of each feature.
    """

    values: Floats
    column: Ints
    shape: Ints
    variance: Floats

    @cached_property
    def of_shape(self) -> list[slice]:
        """The features of each searched shape."""
        bounds = np.searchsorted(self.shape, range(len(SEARCHED) + 1))
        return [slice(*both) for both in pairwise(bounds)]

    @classmethod
    def of(cls, columns: Floats, allowed: Bools) -> Features:
        """From (columns, rows), and which (shapes, columns) are wanted."""
        shape, column = np.nonzero(allowed)
        values = np.zeros((len(column), columns.shape[1]), dtype=np.float32)
        terms = (Term(k, 0, one) for k, one in zip(column.tolist(), shape.tolist(), strict=True))
        for out, term in zip(values, terms, strict=True):
            start, stop = term.deepest, len(out)
            out[start:] = term.evaluate(lambda k, lag: columns[k, start - lag : stop - lag])  # noqa: B023
            out -= out.mean()
        return cls(values, column, shape, np.einsum("ft,ft->f", values, values) / values.shape[1])


@dataclass(frozen=True, eq=False)
class Library:
    """The terms on offer. No matrix of lags is ever formed from it.

    Attributes
    ----------
    source, searched
        The columns on all rows, and on the rows that are searched: the same, unless very long.
    own_depth
        How many of its own lags an effect may use. Too short a past of its own would let the
        series that it drives stand in for that past, and look like causes.
    sparse
        Which columns are events: indicators, or one value in most rows.
    bendable
        Which columns may be bent and multiplied.
    reversion
        rows × (1 - root) of each column in a typical trial. It is small if the column wanders.
    nodes
        The node of each series, where several are tested as one.
    unadjusted
        The library with the trials' common course and levels left in, if removing them took
        much of a small table. They may confound, so it serves the score and never a test.
    """

    source: ModelData
    searched: ModelData
    lag_range: LagRange
    own_depth: int
    features: Features
    factors: Factors | None
    sparse: Bools
    bendable: Bools
    reversion: Floats
    nodes: Ints | None
    unadjusted: Library | None

    @classmethod
    def of(
        cls,
        data: Prepared,
        effects: Ints,
        max_lag: int | None = None,
        nonlinear: bool = True,
        nodes: Ints | None = None,
    ) -> Library:
        """What the searches for the series `effects` share."""
        source = ModelData.of(data)
        owner, continuous, timeline = source.columns.owner, source.columns.continuous, data.timeline
        lag_range = choose_lag_range(
            np.where(source.missing, np.nan, source.values) if data.gappy.any() else source.values,
            timeline,
            # Links within a step are judged given the last step, so the search always has that.
            None if max_lag is None else max(max_lag, 1),
            effects=np.flatnonzero(np.isin(owner, effects)),
        )
        spare = min(timeline.typical_run // limits.ROWS_PER_EXTRA_OWN_LAG, limits.EXTRA_OWN_LAGS)
        searched = _searched_rows(source, lag_range.longest + spare)
        sparse = ~continuous | (data.mode_share[owner] > 0.5)
        # Bends of a few events all look alike, and their products fit single rows.
        bendable = ~sparse & nonlinear
        allowed = np.tile(bendable, (len(SEARCHED), 1))
        allowed[list(STRAIGHT)] = ~sparse
        allowed[[LINEAR, MEAN]] = True
        allowed[SATURATING] = continuous & nonlinear
        unadjusted = None
        if data.n_rows <= limits.AMPLE_ROWS and any(t.periods for t in data.preparation.treatments):
            unadjusted = cls.of(_without_levels(data), effects, lag_range.usual, nonlinear, nodes)
        statistics = [dickey_fuller(column, timeline, lags=1)[0] for column in source.values.T]
        return cls(
            source=source,
            searched=searched,
            lag_range=lag_range,
            own_depth=lag_range.usual + spare,
            features=Features.of(searched.values.T, allowed),
            factors=Factors.of(searched, bendable, lag_range.usual) if bendable.any() else None,
            sparse=sparse,
            bendable=bendable,
            # The Dickey-Fuller t is about -√(rows × (1 - root) / 2).
            reversion=2 * np.minimum(statistics, 0.0) ** 2 / timeline.n_trials,
            nodes=nodes,
            unadjusted=unadjusted,
        )

    @property
    def owner(self) -> Ints:
        """The series of each column."""
        return self.source.columns.owner


def _without_levels(data: Prepared) -> Prepared:
    treatments = tuple(
        replace(t, periods=None, offsets=(0.0,)) for t in data.preparation.treatments
    )
    return replace(data, preparation=replace(data.preparation, treatments=treatments))


def _searched_rows(source: ModelData, depth: int) -> ModelData:
    """A very long table is searched on stretches of its wanted rows, with their past."""
    most = int(np.clip(limits.SEARCH_CELLS // len(source.columns), *limits.SEARCH_ROWS))
    if source.data.n_rows <= most:
        return source
    wanted = np.r_[0, np.cumsum(source.data.timeline.wanted)]
    ahead = np.minimum(np.arange(source.data.n_rows) + depth + 1, source.data.n_rows)
    needed = np.flatnonzero(wanted[ahead] > wanted[:-1])
    rows = spread_sample(needed, most, pieces=int(np.clip(most // (20 * depth), 1, 20)))
    values = source.values.T.take(rows, axis=1).T
    return replace(source, data=source.data.take(rows), values=values, missing=source.missing[rows])
