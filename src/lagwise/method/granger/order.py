"""Choosing the order of the autoregression, once, before anything is tested."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from lagwise.arrays import Floats, Ints
from lagwise.method.granger.design import Design
from lagwise.stats.innovations import own_innovations
from lagwise.stats.least_squares import moments
from lagwise.stats.tails import chi2_cut
from lagwise.stats.volatility import recent_power
from lagwise.stats.windows import spread_sample

_MOST_ROWS = 100_000
_ROWS_PER_COEFFICIENT = 3
_CHANCE_OF_OVERSHOOT = 0.01


def longest_order(design: Design, wanted: int) -> int:
    """The longest order up to `wanted` that the rows can support; 0 if none."""
    data = design.data
    present = 1 - data.missing[:, np.unique(design.owner)].mean(axis=0).max()
    fixed = design.n_covariates + int(design.groups.max()) + 1
    for order in range(min(wanted, max(data.timeline.typical_run // 4, 1)), 0, -1):
        depth = order + design.extra
        rows = np.count_nonzero(data.timeline.age >= depth)
        coefficients = fixed + depth * len(design.owner)
        if order == 1:
            return int(rows > coefficients + 2)
        # Gaps cost the rows whose own window is incomplete.
        if rows * present ** (order + 1) >= _ROWS_PER_COEFFICIENT * coefficients:
            return order
    return 0


def choose_order(design: Design, longest: int, n_pairs: int) -> int:
    """The order by BIC, raised to the last lag at which any single coefficient stands out.

    BIC alone weighs a whole lag of coefficients at once, so it overlooks a lone delayed link.
    """
    if longest == 1:
        return 1
    full = replace(design, order=longest, extra=0)
    size, width = len(design.owner), full.width
    rows = spread_sample(design.data.timeline.rows(longest), _MOST_ROWS)
    # Bursts of volatility would make long lags stand out, so wild stretches are scaled down.
    timeline = design.data.timeline
    calm = 1 / np.sqrt(0.05 + recent_power(own_innovations(design.values, timeline, 1))[0])

    def steadied(some: Ints) -> Floats:
        return full.with_responses(some) * calm[some, None]

    gram = moments(steadied, width + size, rows, design.groups[rows]).gram
    gram += np.diag(1e-10 * np.diag(gram) + 1e-12 * len(rows))
    # With the columns in order of lag, one Cholesky factor holds the fit of every order.
    factor = linalg.cholesky(gram[:width, :width], lower=True, check_finite=False)
    gains = linalg.solve_triangular(factor, gram[:width, width:], lower=True, check_finite=False)
    patterns, by_lag = gains[: full.n_covariates], gains[full.n_covariates :]
    scatter = gram[width:, width:] - patterns.T @ patterns
    cut = chi2_cut(_CHANCE_OF_OVERSHOOT / (longest * max(size**2, 2 * n_pairs)))
    criteria, standing_out = [], 1
    for order, block in enumerate(by_lag.reshape(longest, size, size), start=1):
        scatter = scatter - block.T @ block
        floored = scatter + 1e-8 * len(rows) * np.eye(size)
        charge = order * size**2 * np.log(len(rows)) / len(rows)
        criteria.append(np.linalg.slogdet(floored)[1] + charge)
        variance = np.diag(floored) / max(len(rows) - full.n_covariates - order * size - 1, 1)
        if (block**2 / variance).max() > cut:
            standing_out = order
    return max(int(np.argmin(criteria)) + 1, standing_out)
