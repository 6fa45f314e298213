"""Reading a link's delay, sign, strength and response curve off its terms."""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.auto.bench import Bench
from lagwise.stats.terms import SHAPES

# A curve has a sign if it correlates with a straight line at least this well.
_MONOTONE = 0.6
# A lag is listed if it has this share of the main lag's effect.
_NOTABLE = 0.2


@dataclass(frozen=True)
class Profile:
    """`sizes` is the standard deviation of the cause's effect at each notable lag."""

    lag: int
    sign: float
    strength: float
    sizes: dict[int, float]
    curve: Floats | None


def profile_of(bench: Bench, cause: int, best: int, grid: Floats) -> Profile:
    """Describe the cause's chosen terms or, if it has none, its `best` one.

    `grid` is (library columns, points): typical values of each column.
    """
    model, library = bench.model, bench.problem.library
    chosen = [column for column in bench.columns_of[cause] if model.chosen[column]]
    chosen = [column for column in chosen if not SHAPES[bench.term(column).shape].span]
    if chosen:
        slopes = model.table[chosen, 0]
        explained = float(slopes @ np.linalg.solve(-model.table[np.ix_(chosen, chosen)], slopes))
        share = explained / (explained + model.error)
    else:
        chosen, slopes = [best], np.array([model.table[0, best] / model.table[best, best]])
        share = float(slopes[0] * model.table[0, best] / model.error)
    curves: dict[tuple[int, int], Floats] = {}
    variances: dict[int, float] = {}
    for column, slope in zip(chosen, slopes, strict=True):
        term = bench.term(column)
        shape = SHAPES[term.shape]
        if term.is_product:
            for lag in {lag for k, lag in term.variables if library.owner[k] == cause}:
                variances[lag] = variances.get(lag, 0.0) + slope**2 / 2
            continue
        values = grid[term.column] if shape.bend is None else shape.bend(grid[term.column])
        for tap, variable in zip(shape.taps, term.variables, strict=True):
            curves[variable] = curves.get(variable, 0.0) + slope * tap * values
    for (column, lag), curve in curves.items():
        if lag <= bench.problem.reach_of(column):
            variances[lag] = variances.get(lag, 0.0) + float(curve.var())
    # Rounding must not decide between the equal lags of a change or a mean.
    main = max(variances, key=lambda lag: variances[lag] * (1 - 1e-6 * lag))
    sizes = {
        lag: float(np.sqrt(variance))
        for lag, variance in variances.items()
        if variance >= _NOTABLE**2 * variances[main]
    }
    own = np.flatnonzero(library.owner == cause)
    curve_at_main = curves.get((int(own[0]), main)) if len(own) == 1 else None
    sign = np.nan if curve_at_main is None else _sign(curve_at_main, grid[own[0]])
    return Profile(main, sign, float(np.sqrt(np.clip(share, 0, 1))), sizes, curve_at_main)


def _sign(curve: Floats, points: Floats) -> float:
    straight = np.mean(curve * (points - points.mean()))
    monotone = straight**2 > _MONOTONE**2 * curve.var() * points.var()
    return float(np.sign(straight)) if monotone else np.nan
