"""From prepared series to the columns that the networks read, and back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.prepare import Prepared
from lagwise.stats.windows import Timeline


@dataclass(frozen=True, eq=False)
class Encoding:
    """One z-scored column for each series, or for each category of a categorical one.

    The columns stand in the order of the series' names, so the user's order cannot matter.

    Attributes:
        owner: the series of each column.
        code: the category that it indicates, or -1.
        differences: how often it is differenced, for unit roots.
    """

    owner: Ints
    code: Ints
    differences: Ints
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, data: Prepared, adjusted: bool = True) -> Encoding:
        """For `data.levels`, or if not `adjusted`, for `data.scaled` with no differences."""
        pairs = [
            (series, code)
            for series in sorted(range(data.n_series), key=data.names.__getitem__)
            for code in (range(len(data.categories[series])) if data.categorical[series] else [-1])
        ]
        owner, code = np.array(pairs).T
        differences = data.differences[owner] * adjusted
        plain = cls(owner, code, differences, np.zeros(len(owner)), np.ones(len(owner)))
        centre, scale = np.zeros(len(owner)), np.ones(len(owner))
        for k in range(len(owner)):
            column = plain.column(k, data.levels if adjusted else data.scaled, data.timeline)
            if len(known := column[~np.isnan(column)]):
                centre[k], scale[k] = known.mean(), known.std() if known.std() > 1e-9 else 1.0
        return cls(owner, code, differences, centre, scale)

    def column(self, k: int, levels: Floats, timeline: Timeline) -> Floats:
        values = levels[:, self.owner[k]]
        if self.code[k] >= 0:
            values = np.where(np.isnan(values), np.nan, values == self.code[k])
        for _ in range(self.differences[k]):
            values = values - timeline.shift(values, 1)
        return np.asarray((values - self.centre[k]) / self.scale[k])

    def apply(self, levels: Floats, timeline: Timeline) -> Floats:
        """(rows, columns) in single precision, with NaN for gaps."""
        columns = np.empty((len(levels), len(self.owner)), dtype=np.float32)
        for k in range(len(self.owner)):
            columns[:, k] = self.column(k, levels, timeline)
        return columns

    def undo(self, k: int, forecasts: Floats, levels: Floats, timeline: Timeline) -> Floats:
        """Forecasts of column k for every row, as levels, or as a category's chance."""
        restored = forecasts * self.scale[k] + self.centre[k]
        values = levels[:, self.owner[k]]
        latest = values[
            np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
        ]
        for _ in range(self.differences[k]):
            earlier = timeline.shift(latest, 1)
            restored, latest = restored + earlier, latest - earlier
        return np.asarray(restored)
