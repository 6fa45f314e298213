"""Choosing the lags of the autoregression, once, before anything is tested."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from lagwise.arrays import Floats, Ints, Table
from lagwise.method.granger.design import VarDesign
from lagwise.stats.lag_range import LagRange
from lagwise.stats.least_squares import moments
from lagwise.stats.robust import robust_chi2
from lagwise.stats.significance import chi2_cut
from lagwise.stats.windows import in_chunks, spread_sample

# With fewer rows for each coefficient than the first, the robust test has little power left.
# With the second, lags that the data do not ask for cost next to nothing.
FEWEST_ROWS_PER_COEFFICIENT, _AMPLE_ROWS_PER_COEFFICIENT = 3, 20
_MOST_CELLS = 50_000_000
_CHANCE_OF_OVERSHOOT = 0.01
_CANDIDATES = 30


@dataclass(frozen=True, eq=False)
class LagChoice:
    """The design with its lags, the information criteria by order, and what to tell the user."""

    design: VarDesign
    criteria: Table
    notes: tuple[str, ...] = ()


def longest_order(design: VarDesign, wanted: int) -> int:
    """The longest order up to `wanted` that the rows can support, and at least 1."""
    for order in range(min(wanted, max(design.data.timeline.typical_run // 4, 1)), 1, -1):
        if design.of_order(order).rows_per_coefficient() >= FEWEST_ROWS_PER_COEFFICIENT:
            return order
    return 1


def choose_lags(design: VarDesign, reach: LagRange, effects: Ints, n_pairs: int) -> LagChoice:
    """The order by HQIC, raised to each lag at which a single coefficient stands out.

    A criterion weighs a whole lag of coefficients at once, so it overlooks a lone delayed link.
    Where the rows cannot spare every lag up to a distant one, those in between are left out.
    """
    columns, wanted = set(design.columns.tolist()), reach.usual
    while True:
        longest = longest_order(design, wanted)
        order, criteria = compare_orders(design.of_order(longest), effects, n_pairs, design.calm)
        if order < wanted or wanted >= reach.scanned:
            break
        wanted = min(2 * wanted, reach.scanned)
    far = {
        term.lag
        for k in design.columns[np.isin(design.owner, effects)].tolist()
        for term in reach.distant.get(k, [])
        if term.column in columns and term.lag > order
    }
    chosen, notes = design.of_order(order), []
    if far:
        # What a cause's distant lag adds, the effect's own past passes on over the next ones.
        passed_on = sorted({lag + k for lag in far for k in range(1, order + 1)} - far)
        for lag in [*sorted(far), *passed_on]:
            longer = replace(design, lags=tuple(sorted({*chosen.lags, lag})))
            if longer.rows_per_coefficient() >= FEWEST_ROWS_PER_COEFFICIENT:
                chosen = longer
        whole = design.of_order(chosen.order)
        chosen = whole if whole.rows_per_coefficient() >= _AMPLE_ROWS_PER_COEFFICIENT else chosen
    if left_out := far - set(chosen.lags):
        notes.append(
            f"The data call for lag {min(left_out)}, which the rows cannot spare, so links may be "
            "missed or misplaced. The default method, auto, has no such limit."
        )
    elif (longest < wanted and not far) or reach.capped:
        notes.append(f"Lags were capped at {max(longest, chosen.order)}: the rows allow no more.")
    criteria["chosen"] = criteria["order"] == order
    return LagChoice(chosen, criteria, tuple(notes))


def compare_orders(
    design: VarDesign, effects: Ints, n_pairs: int, calm: Floats | None = None
) -> tuple[int, Table]:
    """The best order up to the design's, and AIC, BIC and HQIC of each on the same rows.

    Each row is scaled by `calm`, since the chance patterns of a burst would raise the order.
    """
    full = replace(design, extra=0)
    size, width, fixed = len(full.columns), full.width, full.n_covariates
    rows = spread_sample(full.rows, max(_MOST_CELLS // (width + size), 20 * width))

    def table(some: Ints) -> Floats:
        return full.table(some) if calm is None else full.table(some) * calm[some, None]

    found = moments(table, width + size, rows, full.groups[rows])
    gram = found.gram + np.diag(1e-12 * np.diag(found.gram) + 1e-13 * len(rows))
    # With the columns in order of lag, one Cholesky factor holds the fit of every order.
    factor = linalg.cholesky(gram[:width, :width], lower=True, check_finite=False)
    responses = np.flatnonzero(np.isin(full.owner, effects))
    cross = gram[:width, width + responses]
    gains = linalg.solve_triangular(factor, cross, lower=True, check_finite=False)
    scatter = gram[np.ix_(width + responses, width + responses)] - gains[:fixed].T @ gains[:fixed]
    log_dets, chi2 = [], []
    for order, block in enumerate(gains[fixed:].reshape(full.order, size, -1), start=1):
        scatter = scatter - block.T @ block
        floored = scatter / len(rows) + 1e-10 * np.eye(len(responses))
        log_dets.append(np.linalg.slogdet(floored)[1])
        chi2.append(
            block**2 / np.diag(floored) * max(1 - (fixed + order * size + 1) / len(rows), 0)
        )
    orders, units = np.arange(1, full.order + 1), full.source.columns.unit[full.columns[responses]]
    fit = np.array(log_dets) + 2 * np.log(units).sum()
    share = len(responses) * (orders * size + fixed + np.count_nonzero(found.sizes)) / len(rows)
    penalties = {"aic": 2.0, "bic": np.log(len(rows)), "hqic": 2 * np.log(np.log(len(rows)))}
    criteria: Table = {"order": orders} | {name: fit + k * share for name, k in penalties.items()}
    cut = chi2_cut(_CHANCE_OF_OVERSHOOT / (full.order * max(size * len(responses), 2 * n_pairs)))

    def stands_out(order: int) -> bool:
        """Whether a coefficient of that lag passes the cut by the robust test too."""
        best = np.argsort(-chi2[order - 1], axis=None)[:_CANDIDATES]
        column, slot = np.unravel_index(best[chi2[order - 1].flat[best] > cut], chi2[0].shape)
        if not len(column):
            return False
        before, picks = fixed + (order - 1) * size, np.zeros((width, 2 * len(column)))
        picks[before + column, np.arange(len(column))] = 1.0
        picks[:before, len(column) :] = -gains[:before, slot]
        weights = np.zeros((width + size, picks.shape[1]))
        weights[:width] = linalg.solve_triangular(factor, picks, lower=True, trans="T")
        weights[width + responses[slot], len(column) + np.arange(len(column))] = 1.0
        pieces = (rows[piece] for piece in in_chunks(rows, width))
        parts: list[Floats] = [(table(r) - found.means[full.groups[r]]) @ weights for r in pieces]
        regressors, errors = np.hsplit(np.vstack(parts), 2)
        return bool(np.diag(robust_chi2(regressors, errors)).max() > cut)

    best_fit = int(np.argmin(criteria["hqic"])) + 1
    return next((k for k in range(full.order, best_fit, -1) if stands_out(k)), best_fit), criteria
