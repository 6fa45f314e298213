"""The design of a vector autoregression, built a few rows at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.prepare import Prepared
from lagwise.prepare.patterns import Pattern, within


@dataclass(frozen=True, eq=False)
class Design:
    """Columns: the patterns, then every series at lag 1, at lag 2, and so on.

    Attributes:
        values: (rows, columns), with gaps filled from the past.
        owner: the series of each column of `values`; a categorical one has several.
        lumpy: per column, whether most of its values are the same, as with rare events.
        order: the lags that are tested.
        extra: further lags that stay in the model untested, which makes the test valid under
            that many unit roots (Toda and Yamamoto, 1995).
    """

    data: Prepared
    values: Floats
    owner: Ints
    lumpy: Bools
    patterns: tuple[Pattern, ...]
    groups: Ints
    order: int = 1
    extra: int = 0

    @classmethod
    def of(cls, data: Prepared) -> Design:
        values, owner = data.as_columns(data.levels, drop_one=True)
        sample = data.as_columns(data.scaled, drop_one=True)[0][:: max(data.n_rows // 5000, 1)]
        lumpy = np.array([_is_lumpy(column) for column in sample.T])
        filled = data.timeline.fill_from_past(values)
        return cls(data, filled, owner, lumpy, data.patterns(), data.groups())

    def restricted_to(self, *series: int) -> Design:
        columns = np.flatnonzero(np.isin(self.owner, series))
        patterns = (pattern for k in series for pattern in self.data.patterns(k))
        return replace(
            self,
            values=self.values[:, columns],
            owner=self.owner[columns],
            lumpy=self.lumpy[columns],
            patterns=within(list(dict.fromkeys(patterns)), self.data.n_rows // 4),
        )

    @property
    def depth(self) -> int:
        return self.order + self.extra

    @property
    def n_covariates(self) -> int:
        return sum(pattern.width for pattern in self.patterns)

    @property
    def width(self) -> int:
        return self.n_covariates + self.depth * len(self.owner)

    def matrix(self, rows: Ints) -> Floats:
        past = self.data.timeline.window(self.values, rows, range(1, self.depth + 1))
        past = past.reshape(len(rows), -1)
        if not self.patterns:
            return past
        return np.hstack([self.data.covariates(self.patterns, rows), past])

    def with_responses(self, rows: Ints) -> Floats:
        return np.hstack([self.matrix(rows), self.values[rows]])

    def tested_columns(self, series: int) -> Ints:
        """(order, columns of the series): where its tested lags are in `matrix`."""
        starts = self.n_covariates + len(self.owner) * np.arange(self.order)
        return starts[:, None] + np.flatnonzero(self.owner == series)

    def rows_for(self, effect: int, causes: Ints | list[int]) -> Ints:
        """The rows on which `effect`, its own past and the past of `causes` were observed."""
        data = self.data
        rows = data.timeline.rows(self.depth)
        for series in (effect, *causes):
            if data.gappy[series]:
                lags = range(int(series != effect), self.order + 1)
                rows = rows[data.timeline.complete(data.missing[:, series], rows, lags)]
        return rows


def _is_lumpy(column: Floats) -> bool:
    observed = column[~np.isnan(column)]
    return bool(len(observed) and np.mean(observed == np.median(observed)) >= 0.5)
