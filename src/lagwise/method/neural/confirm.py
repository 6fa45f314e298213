"""Does what a head learnt from a series also hold on rows that it never saw?

A series' contribution is the head's forecast less its forecast with that series hidden. On the
held-out rows, the effect is regressed on the contribution, given the forecast without it, the
effect's own lags, and the lags of the head's other series. A real cause has a positive slope.
"""

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.neural.heads import Heads, present, ranked
from lagwise.method.neural.networks import Initial
from lagwise.stats.least_squares import solve
from lagwise.stats.tails import log_f_tail

MOST_CAUSES = 32
_ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS = 4, 120
_MATTERS = 2.5


def confirm(
    heads: Heads, parameters: Initial, weights: Floats, rows: Ints
) -> tuple[Floats, Floats]:
    """(heads, series) log one-sided p-values and partial correlations; 0 where never read."""
    log_p, correlation = np.zeros((2, *weights.shape))
    candidates = ranked(weights, weights > 0, MOST_CAUSES)
    whole = heads.forecast(parameters, rows)
    without = np.array([heads.forecast(parameters, rows, series) for series in candidates.T])
    for head, target in enumerate(heads.samples.targets(rows).astype(float)):
        effect = int(heads.owner[heads.columns[head]])
        others = [int(k) for k in candidates[head] if k not in (-1, effect)]
        given, source, usable = _controls(heads, [effect, *others], rows, target)
        for slot, cause in present(candidates[head]):
            rest = without[slot, head]
            controls = np.c_[np.ones(len(rows)), rest, given[:, source != cause]]
            log_p[head, cause], correlation[head, cause] = slope_test(
                target[usable], (whole[head] - rest)[usable], controls[usable]
            )
    return log_p, correlation


def _controls(
    heads: Heads, series: list[int], rows: Ints, target: Floats
) -> tuple[Floats, Ints, Bools]:
    """As many lags of `series` as the rows can bear, the series of each, and the rows to use."""
    usable = ~np.isnan(target)
    room = min(int(usable.sum()) // _ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS)
    series = series[: room // heads.lags + 1]
    parts = [heads.past(one, rows).reshape(len(rows), -1) for one in series]
    source = np.repeat(series, [part.shape[1] for part in parts])[:room]
    given = np.hstack(parts)[:, :room].astype(float)
    gaps = np.hstack(
        [np.isnan(heads.past(k, rows, gaps=True)).reshape(len(rows), -1) for k in series]
    )
    if gaps[:, :room].any():
        # Where a value that matters is only filled in, any series that echoes it looks useful.
        usable &= ~gaps[:, :room][:, _mattering(given[usable], target[usable])].any(axis=1)
    return given, source, usable


def _mattering(given: Floats, target: Floats) -> Bools:
    """Which columns bear on the target, by their values or their sizes."""
    sizes, given, target = (v - v.mean(axis=0) for v in (np.abs(given), given, target))
    inverse = np.linalg.inv(given.T @ given + 1e-6 * len(given) * np.eye(given.shape[1]))
    slopes = inverse @ (given.T @ target)
    errors = target - given @ slopes
    cut = _MATTERS**2 * (errors @ errors) / (len(given) - given.shape[1])
    by_size = (errors @ sizes) ** 2 > cut * np.sum(sizes**2, axis=0)
    return np.asarray((slopes**2 > cut * np.diag(inverse)) | by_size)


def slope_test(target: Floats, tested: Floats, controls: Floats) -> tuple[float, float]:
    """The log p-value for a positive slope on `tested` given `controls`, and their correlation.

    It takes the larger of the classical and the robust (HC3) variance. The first fails when the
    variance moves, and the second on rare events.
    """
    freedom = len(target) - controls.shape[1] - 1
    if freedom < 3:
        return 0.0, 0.0
    both = np.c_[target, tested]
    errors, news = (both - controls @ solve(controls.T @ controls, controls.T @ both)).T
    products, spreads = errors * news, (errors @ errors, news @ news)
    # Single precision cannot resolve less.
    if spreads[0] < 1e-10 * len(target) or spreads[1] <= 1e-8 * (tested @ tested) + 1e-14:
        return 0.0, 0.0
    correlation = float(products.sum() / np.sqrt(spreads[0] * spreads[1]))
    classical = freedom * correlation**2 / max(1 - correlation**2, 1e-12)
    left_out = (errors - news * products.sum() / spreads[1]) / (1 + 1e-9 - news**2 / spreads[1])
    robust = freedom / len(target) * products.sum() ** 2 / (np.sum((left_out * news) ** 2) + 1e-300)
    if correlation <= 0:
        return 0.0, correlation
    return float(log_f_tail(np.array(min(classical, robust)), 1, freedom) - np.log(2)), correlation
