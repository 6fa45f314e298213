"""The series in the form that the search reads: shared by all effects, and never a lag matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.prepare import Prepared
from lagwise.stats.terms import LINEAR, MEAN, SEARCHED, SHAPES, Term
from lagwise.stats.unit_roots import dickey_fuller
from lagwise.stats.windows import Timeline


@dataclass(frozen=True, eq=False)
class Library:
    """Columns of one view of the data. A categorical series has a column for each category.

    Attributes:
        values: (columns, rows) z-scores, with gaps filled from the past.
        missing: (columns, rows), where the gaps were.
        owner: the series of each column.
        smooth: which columns are continuous, and so can be bent and multiplied.
        reversion: rows × (1 - root) of each column in a typical trial, small if it wanders.
        centres, scales: what takes `values` back to the view.
    """

    values: Floats
    missing: Bools
    owner: Ints
    smooth: Bools
    reversion: Floats
    centres: Floats
    scales: Floats
    timeline: Timeline

    @classmethod
    def of(cls, data: Prepared, view: Floats) -> Library:
        columns, owner = data.as_columns(view)
        values = np.empty(columns.shape[::-1])
        reversion, centres, scales = np.empty((3, len(owner)))
        for k, column in enumerate(columns.T):
            centres[k], scales[k] = np.nanmean(column), np.nanstd(column) or 1.0
            standard = (column - centres[k]) / scales[k]
            values[k] = data.timeline.fill_from_past(standard[:, None])[:, 0]
            statistic, _ = dickey_fuller(values[k], data.timeline, lags=1)
            reversion[k] = 2 * min(statistic, 0.0) ** 2 / data.timeline.n_trials
        smooth = np.array([data.kinds[series] == "continuous" for series in owner])
        missing = np.ascontiguousarray(np.isnan(columns).T)
        return cls(values, missing, owner, smooth, reversion, centres, scales, data.timeline)

    def take(self, rows: Ints) -> Library:
        timeline = self.timeline.take(rows)
        values, missing = self.values.take(rows, axis=1), self.missing.take(rows, axis=1)
        return replace(self, values=values, missing=missing, timeline=timeline)

    def fill(self, out: Floats, terms: list[Term], start: int, stop: int) -> None:
        """Write each term's values at rows `start` to `stop` into a row of `out`."""
        values = self.values
        for row, (column, lag, shape, partner, partner_lag) in zip(out, terms, strict=True):
            if span := SHAPES[shape].span:
                row[:] = self.timeline.past_mean(values[column], start, stop, lag, span)
                continue
            past = values[column, start - lag : stop - lag]
            if partner >= 0:
                np.multiply(
                    past, values[partner, start - partner_lag : stop - partner_lag], out=row
                )
            elif (bend := SHAPES[shape].bend) is not None:
                row[:] = bend(past)
            else:
                taps = SHAPES[shape].taps
                np.multiply(past, taps[0], out=row)
                for back, tap in enumerate(taps[1:], start=lag + 1):
                    row += tap * values[column, start - back : stop - back]

    def features(self, wanted: Sequence[int]) -> tuple[Floats, Ints, Ints]:
        """The `wanted` shapes of every column, unlagged, with the column and shape of each."""
        everything = np.arange(len(self.owner))
        groups = [
            everything if shape in (LINEAR, MEAN) else everything[self.smooth] for shape in wanted
        ]
        columns = np.concatenate(groups)
        shapes = np.repeat(wanted, [len(group) for group in groups])
        rows = self.values.shape[1]
        features = np.zeros((len(columns), rows), dtype=np.float32)
        for feature, column, shape in zip(features, columns.tolist(), shapes.tolist(), strict=True):
            start = len(SEARCHED[shape].taps) - 1
            self.fill(feature[None, start:], [Term(column, 0, shape)], start, rows)
            feature -= feature.mean()
        return features, columns, shapes
