"""The work that all effects share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.library import Library
from lagwise.method.auto.reach import Reach
from lagwise.method.auto.screen import Features
from lagwise.prepare import Prepared
from lagwise.stats.innovations import own_innovations
from lagwise.stats.volatility import recent_power
from lagwise.stats.windows import spread_sample

# Longer tables are searched on a sample of their rows, and then tested on all of them.
_SEARCH_ROWS, _SEARCH_CELLS = 60_000, 4_000_000
_GRID_POINTS = 25


@dataclass(frozen=True, eq=False)
class Workshop:
    """What every effect's search reads.

    Attributes:
        sample, sampled: the rows that are searched, and the library on those rows.
        shocks: (columns, rows) errors of each column's own autoregression; NaN where unknown.
        sampled_shocks: the same on the sample, with 0 where unknown.
        shared_power: the recent volatility of all series together.
        grid: (columns, points) typical values of each column.
    """

    library: Library
    sample: Ints
    sampled: Library
    features: Features
    reach: Reach
    shocks: Floats
    sampled_shocks: Floats
    shared_power: Floats
    grid: Floats
    nonlinear: bool

    @classmethod
    def of(cls, data: Prepared, max_lag: int | None, nonlinear: bool) -> Workshop:
        library = Library.of(data, data.levels)
        limit = int(np.clip(_SEARCH_CELLS // len(library.owner), 10_000, _SEARCH_ROWS))
        pieces = int(np.clip(limit // (20 * (max_lag or 1)), 1, 20))
        sample = spread_sample(np.arange(data.n_rows), limit, pieces)
        sampled = library if len(sample) == data.n_rows else library.take(sample)
        features = Features.of(sampled, nonlinear)
        order = int(np.clip(data.timeline.typical_run // 10, 1, 3))
        shocks = own_innovations(library.values.T, data.timeline, order).T
        shocks[library.missing] = np.nan
        return cls(
            library=library,
            sample=sample,
            sampled=sampled,
            features=features,
            reach=Reach.of(data, max_lag, sampled.values.size),
            shocks=shocks,
            sampled_shocks=np.nan_to_num(shocks.take(sample, axis=1)),
            shared_power=recent_power(shocks[library.smooth].T),
            grid=_grid(sampled),
            nonlinear=nonlinear,
        )


def _grid(library: Library) -> Floats:
    """The means of equal shares of each column's sorted values, so that rare extremes count."""
    shares = np.array_split(np.sort(library.values), min(_GRID_POINTS, library.values.shape[1]), 1)
    grid = np.column_stack([share.mean(axis=1) for share in shares])
    # An indicator has only a slope, so any points with its unit variance will do.
    grid[~library.smooth] = np.linspace(-np.sqrt(3), np.sqrt(3), grid.shape[1])
    return grid
