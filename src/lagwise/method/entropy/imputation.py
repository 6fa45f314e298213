"""Multiple imputation by predictive mean matching: a gap takes a value seen in like conditions."""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.stats.regression import Regression
from lagwise.stats.windows import Timeline

_DONORS, _SWEEPS = 5, 10
_LONGEST_GAP = 48
_ROWS_PER_PREDICTOR = 20


def impute_from_past(
    values: Floats, timeline: Timeline, rng: np.random.Generator, categorical: bool = False
) -> Floats:
    """One completed copy of a series, each gap drawn forward from the two rows before it.

    No later row and no other series is used, so no link can be planted. A gap at the start of a
    run stays, and so does all but the start of a long one.
    """
    filled, last = values.copy(), timeline.shift(values, 1)
    before = timeline.shift(values, 2)
    design = np.column_stack([last, np.where(np.isnan(before), last, before)])
    donors = ~np.isnan(values + last)
    if donors.sum() < _DONORS:
        return filled
    weights = np.array([1.0, 0.0]) if categorical else _weights(design[donors], values[donors])
    pool = _Pool(design[donors] @ weights, values[donors])
    rows = np.flatnonzero(np.isnan(values) & ~np.isnan(last))
    for _ in range(_LONGEST_GAP):
        previous = filled[rows - 1]
        earlier = np.where(timeline.age[rows] > 1, filled[rows - 2], np.nan)
        past = np.column_stack([previous, np.where(np.isnan(earlier), previous, earlier)])
        filled[rows] = pool.draw(past @ weights, rng)
        rows = rows[rows + 1 < len(values)] + 1
        rows = rows[np.isnan(values[rows]) & (timeline.age[rows] > 0)]
    return filled


def impute_by_chains(
    columns: Sequence[Floats],
    timeline: Timeline,
    generators: Sequence[np.random.Generator],
    across: bool,
) -> list[Floats]:
    """One completed copy of each series by chained equations, from linear interpolation.

    Each is regressed on its own neighbours either side and, if `across`, on the others.
    """
    missing = [np.isnan(column) for column in columns]
    steps = np.arange(len(timeline))
    filled: list[Floats] = [
        np.interp(steps, steps[~m], c[~m]) for c, m in zip(columns, missing, strict=True)
    ]
    has_next = np.append(timeline.age[1:] > 0, False)
    for _ in range(_SWEEPS):
        for series, gaps in enumerate(missing):
            if not gaps.any() or np.count_nonzero(~gaps) < _DONORS:
                continue
            own = filled[series]
            last = np.where(timeline.age > 0, np.roll(own, 1), np.roll(own, -1))
            following = np.where(has_next, np.roll(own, -1), last)
            others = _closest(filled, series, ~gaps) if across else []
            design = np.column_stack([last, following, *others])
            forecast = design @ _weights(design[~gaps], own[~gaps])
            own[gaps] = _Pool(forecast[~gaps], own[~gaps]).draw(forecast[gaps], generators[series])
    return filled


class _Pool:
    """Observed values, in the order of their forecasts."""

    def __init__(self, forecasts: Floats, values: Floats) -> None:
        order = np.argsort(forecasts, kind="stable")
        self.forecasts, self.values = forecasts[order], values[order]

    def draw(self, forecasts: Floats, rng: np.random.Generator) -> Floats:
        """For each forecast, one of the donors around it; or one of all that tie with it."""
        low = np.searchsorted(self.forecasts, forecasts - 1e-9)
        high = np.searchsorted(self.forecasts, forecasts + 1e-9)
        size = np.maximum(high - low, _DONORS)
        first = np.clip((low + high - size + 1) // 2, 0, len(self.values) - size)
        return self.values[first + rng.integers(size)]


def _weights(design: Floats, response: Floats) -> Floats:
    return Regression(design, response).coefficients[:, 0]


def _closest(filled: Sequence[Floats], series: int, rows: Bools) -> list[Floats]:
    """The other series that are most like this one: as many as the rows can bear."""
    own = filled[series][rows] - filled[series][rows].mean()
    others = [column for k, column in enumerate(filled) if k != series]
    others.sort(key=lambda column: -abs(own @ column[rows]) / (column[rows].std() or np.inf))
    return others[: min(len(own) // _ROWS_PER_PREDICTOR, 20)]
