"""What the searches of all effects share: the columns, their shapes, and the lag range."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.auto import limits
from lagwise.method.auto.products import Factors
from lagwise.method.base import Task
from lagwise.method.dynamic import ModelData
from lagwise.prepare import Prepared
from lagwise.stats.lag_range import LagRange, choose_lag_range
from lagwise.stats.terms import LINEAR, MEAN, SATURATING, SEARCHED, STRAIGHT, Term
from lagwise.stats.unit_roots import dickey_fuller
from lagwise.stats.windows import spread_sample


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
    def of(cls, task: Task, nonlinear: bool = True) -> Library:
        data, source = task.data, ModelData.of(task.data)
        owner, continuous, timeline = source.columns.owner, source.columns.continuous, data.timeline
        lag_range = choose_lag_range(
            np.where(source.missing, np.nan, source.values) if data.gappy.any() else source.values,
            timeline,
            # Links within a step are judged given the last step, so the search always has that.
            None if task.max_lag is None else max(task.max_lag, 1),
            effects=np.flatnonzero(np.isin(owner, task.effects)),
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
            plain = replace(task, data=_without_levels(data), max_lag=lag_range.usual)
            unadjusted = cls.of(plain, nonlinear)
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
            nodes=task.nodes,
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
