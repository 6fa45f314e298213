"""The design of a vector autoregression, built a few rows at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.model.data import ModelData
from lagwise.model.equation import term_table
from lagwise.prepare import Prepared
from lagwise.prepare.patterns import Pattern, within
from lagwise.stats.terms import lagged_terms

_MOST_WEIGHED = 20


@dataclass(frozen=True, eq=False)
class VarDesign:
    """Regressors: the controls and patterns, then every column at the first lag, and so on.

    Attributes
    ----------
    columns, values
        Those of the source that take part, and their (rows, columns) values.
    lags
        The lags that are tested, rising.
    extra
        How many further lags stay in the model untested, which makes the test valid under that
        many unit roots (Toda and Yamamoto, 1995).
    """

    source: ModelData
    columns: Ints
    values: Floats
    patterns: tuple[Pattern, ...]
    groups: Ints
    lags: tuple[int, ...] = (1,)
    extra: int = 0

    @classmethod
    def of(cls, data: Prepared) -> VarDesign:
        source = ModelData.of(data, drop_one=True)
        source = replace(source, values=np.ascontiguousarray(source.values))
        everything = np.arange(len(source.columns))
        return cls(source, everything, source.values, data.patterns(), data.groups())

    def restricted_to(self, series: list[int]) -> VarDesign:
        kept = np.isin(self.owner, series)
        patterns = dict.fromkeys(pattern for k in series for pattern in self.data.patterns(k))
        bearable = within(list(patterns), self.data.n_rows // 4)
        return replace(
            self, columns=self.columns[kept], values=self.values[:, kept], patterns=bearable
        )

    def of_order(self, order: int) -> VarDesign:
        return replace(self, lags=tuple(range(1, order + 1)))

    @property
    def data(self) -> Prepared:
        return self.source.data

    @cached_property
    def owner(self) -> Ints:
        return self.source.columns.owner[self.columns]

    @property
    def order(self) -> int:
        return self.lags[-1]

    @property
    def depth(self) -> int:
        return self.order + self.extra

    @property
    def all_lags(self) -> list[int]:
        return [*self.lags, *range(self.order + 1, self.depth + 1)]

    @cached_property
    def n_covariates(self) -> int:
        return len(self.data.control_names) + sum(pattern.width for pattern in self.patterns)

    @property
    def width(self) -> int:
        return self.n_covariates + len(self.all_lags) * len(self.columns)

    @cached_property
    def terms(self) -> Ints:
        """Of the regressors after the covariates."""
        return term_table(lagged_terms(self.columns, self.all_lags))

    @cached_property
    def rows(self) -> Ints:
        """The wanted rows that have a whole window, and their controls."""
        rows, controls = self.data.timeline.rows(self.depth), self.data.controls
        return rows if controls is None else rows[~np.isnan(controls[rows]).any(axis=1)]

    @cached_property
    def events(self) -> Floats:
        """How many rows carry each discrete column's variance, in effect; infinite for others."""
        events, discrete = np.full(len(self.columns), np.inf), self.data.discrete[self.owner]
        values = self.values[:, discrete]
        squares = (values - np.median(values, axis=0)) ** 2
        events[discrete] = squares.sum(axis=0) ** 2 / (np.sum(squares**2, axis=0) + 1e-300)
        return events

    @cached_property
    def calm(self) -> Floats | None:
        """A scale for each row that evens out bursts of volatility, or None if there are none."""
        weights = [self.data.weights(k) for k in np.unique(self.owner)[:_MOST_WEIGHED].tolist()]
        if all(one is None for one in weights):
            return None
        variance = sum(1.0 if one is None else 1 / one for one in weights) / len(weights)
        return np.asarray(1 / np.sqrt(variance))

    def rows_per_coefficient(self) -> float:
        """Allowing for the gaps of the series that has most, which cost it whole windows."""
        present = 1 - self.source.gap_shares[self.columns].max()
        usable = len(self.rows) * present ** (len(self.lags) + 1)
        return float(usable / (self.width + self.groups[-1] + 1))

    def table(self, rows: Ints) -> Floats:
        """The regressors, then the present of every column."""
        window = self.values[rows[:, None] - np.array([*self.all_lags, 0])]
        window = window.reshape(len(rows), -1)
        if not self.n_covariates:
            return window
        return np.hstack([self.source.covariates(self.patterns, rows), window])

    def tested(self, series: Ints) -> Ints:
        """(lags, columns of these series): where their tested lags are among the regressors."""
        starts = self.n_covariates + len(self.columns) * np.arange(len(self.lags))
        return starts[:, None] + np.flatnonzero(np.isin(self.owner, series))

    def observed(self, rows: Ints, series: Ints, first_lag: int) -> Ints:
        """Those of `rows` at which `series` were observed, from `first_lag` back."""
        data, lags = self.data, [lag for lag in (0, *self.lags) if lag >= first_lag]
        missing = np.asarray(data.missing[:, series[data.gappy[series]]].any(axis=1))
        return rows[data.timeline.complete(missing, rows, lags)] if missing.any() else rows
