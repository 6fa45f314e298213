"""From series to numeric columns and back: category indicators, differences and z-scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.windows import Timeline


@dataclass(frozen=True, eq=False)
class Encoding:
    """One z-scored column for each series, or for each category of a categorical one.

    Fitted on some rows, it applies to any others, and can be undone.

    Attributes
    ----------
    owner : ndarray
        The series of each column.
    code : ndarray
        The category that it indicates, or -1.
    differences : ndarray
        How often it is differenced.
    centre, scale : ndarray
        Its mean and standard deviation on the fitted rows.
    """

    owner: Ints
    code: Ints
    differences: Ints
    centre: Floats
    scale: Floats

    @classmethod
    def fit(
        cls,
        view: Floats,
        timeline: Timeline,
        series: Sequence[int],
        categorical: Bools,
        differences: Ints,
        drop_one: bool = False,
        most: int | None = None,
    ) -> Encoding:
        """Encode the given `series` of `view`, in that order. See `Prepared.encoding`."""
        pairs = [
            (k, code)
            for k in series
            for code in (_shown_codes(view[:, k], drop_one, most) if categorical[k] else [-1])
        ]
        owner, code = np.array(pairs, dtype=int).reshape(-1, 2).T
        plain = cls(owner, code, differences[owner], np.zeros(len(owner)), np.ones(len(owner)))
        centre, scale = np.zeros(len(owner)), np.ones(len(owner))
        for k in range(len(owner)):
            column = plain.column(k, view, timeline)
            if len(known := column[~np.isnan(column)]):
                spread = known.std()
                centre[k], scale[k] = known.mean(), spread if spread > 1e-9 else 1.0
        return replace(plain, centre=centre, scale=scale)

    def column(self, k: int, view: Floats, timeline: Timeline) -> Floats:
        """Column `k` for every row of `view`, with NaN for gaps."""
        values = view[:, self.owner[k]]
        if self.code[k] >= 0:
            values = np.where(np.isnan(values), np.nan, values == self.code[k])
        values = differenced(values, timeline, int(self.differences[k]))
        return np.asarray((values - self.centre[k]) / self.scale[k])

    def apply(self, view: Floats, timeline: Timeline, dtype: type = float) -> Floats:
        """(rows, columns), with NaN for gaps."""
        columns: Floats = np.empty((len(view), len(self.owner)), dtype=dtype)
        for k in range(len(self.owner)):
            columns[:, k] = self.column(k, view, timeline)
        return columns

    def undo(self, k: int, forecasts: Floats, view: Floats, timeline: Timeline) -> Floats:
        """One-step forecasts of column `k` for every row, as in `view` or as a category's chance.

        A forecast change is added to the last reading before its row.
        """
        restored = forecasts * self.scale[k] + self.centre[k]
        values = view[:, self.owner[k]]
        latest = values[
            np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
        ]
        for _ in range(self.differences[k]):
            earlier = timeline.shift(latest, 1)
            restored, latest = restored + earlier, latest - earlier
        return np.asarray(restored)


def differenced(values: Floats, timeline: Timeline, times: int = 1) -> Floats:
    """The change from each row to the next, taken `times` times; NaN where it is unknown."""
    for _ in range(times):
        values = values - timeline.shift(values, 1)
    return values


def _shown_codes(codes: Floats, drop_one: bool, most: int | None) -> list[int]:
    present, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    ranked = present[np.argsort(-counts, kind="stable")][int(drop_one and len(present) > 1) : most]
    return sorted(ranked.astype(int).tolist()) or [0]
