"""Telling a season from a cycle that the series make among themselves, as predator and prey do.

Removing such a cycle would remove the very evidence of the link. A true season keeps its phase
whatever the series do, so it still helps a forecast that knows the past of *all* of them.
"""

from collections.abc import Callable

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.panel import Clock
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.stats.least_squares import solve
from lagwise.stats.windows import Timeline

# Over more cycles than this a self-made cycle drifts in phase, and is not proposed as a season.
_MOST_CYCLES = 12
_MOST_SERIES = 6
_LAGS = 2


def drop_self_made_cycles(
    found: dict[int, tuple[Pattern, ...]],
    scaled: Callable[[int], Floats],
    timeline: Timeline,
    clock: Clock | None,
) -> dict[int, tuple[Pattern, ...]]:
    """`found`, less the seasons of a short record if the series' joint past explains them."""
    span = int(np.ptp(timeline.steps)) + 1
    periods = clock.periods if clock else ()
    cycling = [k for k in found if any(pattern.kind == "seasons" for pattern in found[k])]
    if not cycling or len(found) > _MOST_SERIES:
        return found
    strongest = [next(p.value for p in found[k] if p.kind == "seasons") for k in cycling]
    on_calendar = any(abs(f - 1 / period) * span < 0.5 for f in strongest for period in periods)
    if on_calendar or min(strongest) * span > _MOST_CYCLES:
        return found
    values = np.column_stack([scaled(series) for series in found])
    rows = timeline.rows(_LAGS)
    past = timeline.window(timeline.fill_from_past(values), rows, range(1, _LAGS + 1))
    past = past.reshape(len(rows), -1)
    others = {k: tuple(p for p in found[k] if p.kind != "seasons") for k in found}
    profit = 0.0
    for series in cycling:
        target = scaled(series)[rows]
        without, with_seasons = (
            _cost(
                target, past, pattern_matrix(patterns, timeline.steps[rows], timeline.trial[rows])
            )
            for patterns in (others[series], found[series])
        )
        seasons = len(found[series]) - len(others[series])
        profit += without - with_seasons - seasons * (2 * np.log(len(rows)) + 9)
    return found if profit > 0 else others


def _cost(target: Floats, past: Floats, patterns: Floats) -> float:
    observed = ~np.isnan(target)
    design = np.column_stack([np.ones(len(target)), past, patterns])[observed]
    errors = target[observed] - design @ solve(design.T @ design, design.T @ target[observed])
    return float(len(errors) * np.log(errors @ errors + 1e-20))
