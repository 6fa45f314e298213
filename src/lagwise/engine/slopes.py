"""A verdict's pairs, followed through trials or conditions. Links that cancel are found here."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.engine.verdict import Verdict
from lagwise.stats.change.cells import CellSlopes, CellTable
from lagwise.stats.change_points import mean_level
from lagwise.stats.lag_range import USUAL_LAGS
from lagwise.stats.terms import Term

# The share of alpha that the search for links which cancel may spend, over the whole table.
_SHARE_OF_ALPHA = 0.2
# Such a link must scatter by this much, as a partial correlation: Cohen's "small".
_LEAST_SCATTER = 0.1
# How many of them one effect may have.
_MOST_CANCELLING = 4
# The search gives up longer lags, and at last itself, rather than take more multiplications.
_SCAN_MULTIPLICATIONS = 2e10


@dataclass(frozen=True, eq=False)
class PairSlopes:
    """Some rows of a verdict's `pairs`, each with one lag and its slope in every cell.

    Attributes:
        slopes, weights: (cells, rows), in the user's units, and 1 / their variance.
        sizes: what turns each slope into about a partial correlation.
        cancelling: for a link that the method missed because its slopes differ, the p-value of
            that, allowing for the whole search; else NaN.
        lags_tried: how many lags the one lag was chosen from.
    """

    rows: Ints
    lag: Ints
    slopes: Floats
    weights: Floats
    sizes: Floats
    cancelling: Floats
    lags_tried: int

    @property
    def known(self) -> Floats:
        """`slopes`, with NaN where a cell cannot tell."""
        return np.where(self.weights > 0, self.slopes, np.nan)


def pair_slopes(verdict: Verdict, cell: Ints, every_pair: bool) -> PairSlopes:
    """The slopes of the links, or of `every_pair` of numbers, in each row's `cell` (-1: none)."""
    search = _Search(verdict, cell)
    search.add_cancelling_links(every_pair)
    data, pairs, place = search.data, verdict.pairs, search.place
    row_of = np.full(search.open.shape, -1)
    row_of[pairs["cause"], pairs["effect"]] = np.arange(len(pairs["cause"]))
    units = np.array([treatment.scale for treatment in data.preparation.treatments])
    found: list[tuple[int, int, float]] = []
    parts = [np.empty((2 * (cell.max() + 1) + 1, 0))]
    for effect in search.effects:
        lags = {k: lag for k, lag in search.main[effect].items() if not data.categorical[k]}
        if every_pair:
            numeric = np.flatnonzero(verdict.task.examined[:, effect] & ~data.categorical)
            lags = {k: int(search.likeliest[k, effect]) for k in numeric.tolist()} | lags
        fit = search.fit(effect, [Term(place[cause], lag) for cause, lag in lags.items()])
        ratio = units[effect] / units[list(lags)]
        parts.append(
            np.vstack([fit.slopes * ratio, fit.weights / ratio / ratio, fit.sizes / ratio])
        )
        found += [(row_of[k, effect], lag, search.chance[k, effect]) for k, lag in lags.items()]
    rows, lag, cancelling = np.array(found).reshape(-1, 3).T
    table = np.hstack(parts)
    slopes, weights = np.split(table[:-1], 2)
    tried = len(search.lags)
    return PairSlopes(
        rows.astype(int), lag.astype(int), slopes, weights, table[-1], cancelling, tried
    )


def scatter_of(slopes: Floats, weights: Floats) -> Floats:
    """The standard deviation of the true slopes over the cells (DerSimonian and Laird, 1986)."""
    total = weights.sum(axis=0) + 1e-300
    excess = (weights * (slopes - mean_level(slopes, weights)) ** 2).sum(axis=0)
    excess -= np.count_nonzero(weights, axis=0) - 1
    scale = total * (1 - ((weights / total) ** 2).sum(axis=0))
    return np.asarray(np.sqrt(np.maximum(excess, 0) / np.where(scale > 0, scale, np.inf)))


class _Search:
    """Each effect's causes: the method's links, then those that show only cell by cell."""

    def __init__(self, verdict: Verdict, cell: Ints) -> None:
        task, pairs, listed = verdict.task, verdict.pairs, verdict.evidence.lags
        self.data = data = task.data
        columns, self.owner = data.as_columns(data.levels, drop_one=True)
        self.place: list[int] = np.searchsorted(self.owner, np.arange(data.n_series)).tolist()
        self.table = CellTable(columns, data.timeline, cell, data.lumpy[self.owner], data.controls)
        self.effects: list[int] = [k for k in task.effects.tolist() if not data.categorical[k]]
        self.level = _SHARE_OF_ALPHA * task.alpha
        affordable = int(_SCAN_MULTIPLICATIONS // (data.scaled.size * max(len(self.effects), 1)))
        self.can_scan = affordable > 0 and task.max_lag != 0
        longest = max(verdict.evidence.max_lag, min(USUAL_LAGS, data.timeline.typical_run // 8))
        self.lags = range(1, max(min(task.max_lag or longest, longest, affordable), 1) + 1)

        self.main: dict[int, dict[int, int]] = {effect: {} for effect in range(data.n_series)}
        for cause, effect, lag in zip(*(pairs[k][pairs["selected"]] for k in _ENDS), strict=True):
            self.main[effect][int(cause)] = 1 if np.isnan(lag) else int(lag)
        self.further: dict[int, list[tuple[int, int]]] = {effect: [] for effect in self.main}
        for cause, effect, lag in zip(*(listed[k] for k in _ENDS), strict=True) if listed else ():
            if cause in self.main[effect]:
                self.further[effect].append((int(cause), int(lag)))
        # A pair that the method has accounted for is not taken up again.
        self.open: Bools = np.zeros(task.examined.shape, dtype=bool)
        self.open[pairs["cause"], pairs["effect"]] = np.isin(pairs["status"], ("", "faint"))
        self.open[data.categorical] = False
        # Where a cell has no room for all that predicts an effect, what is left out would pass
        # for a slope that varies.
        predictors = np.bincount(pairs["effect"], pairs["status"] != "", data.n_series)
        self.open[:, predictors > self.table.room // 2] = False
        self.chance = np.full(self.open.shape, np.nan)
        self.likeliest = np.ones(self.open.shape, dtype=int)

    def fit(self, effect: int, tested: list[Term]) -> CellSlopes:
        causes = [
            Term(int(column), lag)
            for cause, lag in (*self.main[effect].items(), *self.further[effect])
            for column in np.flatnonzero(self.owner == cause)
        ]
        return self.table.slopes(self.place[effect], causes, tested)

    def add_cancelling_links(self, every: bool) -> None:
        """Add to each effect the cause whose slopes differ most, while that is beyond chance.

        With `every`, each pair's likeliest lag is found, even if no cause can be added.
        """
        effects = [k for k in self.effects if self.can_scan and (every or self.open[:, k].any())]
        tests = max(self.open.sum(), 1) * len(self.lags)
        for _ in range(_MOST_CANCELLING):
            if not effects:
                return
            errors = np.column_stack([self.fit(effect, []).errors for effect in effects])
            p_values, squares = self.table.scan(self.data.innovations, errors, self.lags)
            self.likeliest[:, effects] = 1 + squares.argmax(axis=0)
            p_values = np.where(self.open[:, effects], p_values * tests, np.inf)
            effects = [k for at, k in enumerate(effects) if self._add(k, p_values[..., at])]

    def _add(self, effect: int, p_values: Floats) -> bool:
        if p_values.min() > self.level:
            return False
        back, cause = (int(k) for k in np.unravel_index(p_values.argmin(), p_values.shape))
        self.open[cause, effect] = False
        self.main[effect][cause] = back + 1
        fit = self.fit(effect, [Term(self.place[cause], back + 1)])
        if (scatter_of(fit.slopes, fit.weights) * fit.sizes)[0] < _LEAST_SCATTER:
            del self.main[effect][cause]
        else:
            self.chance[cause, effect] = p_values.min()
        return True


_ENDS = ("cause", "effect", "lag")
