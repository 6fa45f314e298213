"""Does what a head learnt from a series also hold on rows that it never saw?

A series' contribution is the head's forecast less its forecast with that series hidden. On the
held-out rows, the effect is regressed on the contribution, given the forecast without it, the
effect's own lags, and the lags of the head's other series. A real cause has a positive slope.
"""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.neural.heads import Heads, present, ranked
from lagwise.method.neural.networks import Initial
from lagwise.prepare import Prepared
from lagwise.stats.gaps import rows_despite_gaps
from lagwise.stats.lag_range import USUAL_LAGS
from lagwise.stats.regression import Regression

MOST_CAUSES = 32
_ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS = 4, 120
# Single precision cannot resolve a smaller contribution to a z-score.
_LEAST_SPREAD = 1e-6


def confirm(data: Prepared, heads: Heads, parameters: Initial, rows: Ints) -> tuple[Floats, Floats]:
    """(heads, series) log one-sided p-values and partial correlations; 0 where never read."""
    weights = np.linalg.norm(heads.weights(parameters, data.n_series), axis=1)
    log_p, correlation = np.zeros((2, *weights.shape))
    candidates = ranked(weights, weights > 0, MOST_CAUSES)
    whole = heads.forecast(parameters, rows)
    without = np.array([heads.forecast(parameters, rows, series) for series in candidates.T])
    for head, target in enumerate(heads.samples.targets(rows).astype(float)):
        effect = int(heads.owner[heads.columns[head]])
        others = [int(k) for k in candidates[head] if k not in (-1, effect)]
        given, source, usable = _lags_given(heads, [effect, *others], rows, target)
        if not len(usable):
            continue
        fixed, groups = _nuisances(data, effect, rows[usable])
        for slot, cause in present(candidates[head]):
            rest = without[slot, head, usable]
            design = np.c_[rest, fixed, given[:, source != cause]]
            log_p[head, cause], correlation[head, cause] = slope_test(
                Regression(design, target[usable], groups=groups), whole[head, usable] - rest
            )
    return log_p, correlation


def slope_test(fit: Regression, contribution: Floats) -> tuple[float, float]:
    """The log p-value for a positive slope on `contribution`, and its partial correlation."""
    if contribution.std() < _LEAST_SPREAD:
        return 0.0, 0.0
    test = fit.test(contribution)
    correlation = float(np.sign(test.slopes[0, 0]) * np.sqrt(test.share[0]))
    return float(test.log_p[0] - np.log(2)) if correlation > 0 else 0.0, correlation


def _nuisances(data: Prepared, effect: int, rows: Ints) -> tuple[Floats, Ints | None]:
    """The user's controls, and the patterns and trial levels that are still in the effect."""
    controls = np.empty((len(rows), 0)) if data.controls is None else data.controls[rows]
    if data.preparation.treatments[effect].subtract and not data.categorical[effect]:
        return controls, None
    return np.c_[controls, data.covariates(data.patterns(effect), rows)], data.groups(effect)[rows]


def _lags_given(
    heads: Heads, series: list[int], rows: Ints, target: Floats
) -> tuple[Floats, Ints, Ints]:
    """As many lags of `series` as the rows can bear, the series of each, and which rows to use."""
    usable, timeline = np.flatnonzero(~np.isnan(target)), heads.samples.timeline
    variables = [
        (int(column), lag)
        for one in series
        for lag in range(1, heads.lags + 1)
        for column in np.flatnonzero(heads.owner == one)
    ]
    variables.sort(key=lambda variable: variable[1] > USUAL_LAGS)
    variables = variables[: min(len(usable) // _ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS)]
    columns, lags = np.array(variables, dtype=int).reshape(-1, 2).T
    earlier = rows[usable, None] - lags
    given = heads.table.filled[earlier, columns].astype(float)
    if np.isnan(heads.table.values[earlier, columns]).any():
        # A value can matter by its size alone, as under a square.
        straight = Regression(given, target[usable]).log_p_values()
        bent = Regression(np.abs(given), target[usable]).log_p_values()
        kept = rows_despite_gaps(
            np.isnan(heads.table.values), timeline, rows[usable],
            [[variable] for variable in variables], np.minimum(straight, bent)[:, 0],
        )  # fmt: skip
        observed = np.isin(rows[usable], kept)
        given, usable = given[observed], usable[observed]
    return given, heads.owner[columns], usable
