"""The slope of each pair in each trial or condition. Links that cancel are found here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats, Ints, Table
from lagwise.heterogeneity.change_points import mean_level
from lagwise.heterogeneity.slopes import (
    GroupFit,
    cell_sums,
    group_slopes,
)
from lagwise.stats.lag_range import USUAL_LAGS
from lagwise.stats.robust import product_variance
from lagwise.stats.terms import Term, term_matrix
from lagwise.stats.windows import Timeline
from lagwise.task import Task

_OWN_LAGS = 2
# Each cell's regression has a term for every so many of its rows, and at most so many terms.
_ROWS_PER_TERM, _MOST_TERMS = 5, 24
# Above this autocorrelation a slope's t-statistic is normal only beside the cause's next lag.
_PERSISTENT = 0.8

# The share of alpha that the search for links which cancel may spend, over the whole table.
_SHARE_OF_ALPHA = 0.2
# Such a link must scatter by this much, as a partial correlation: Cohen's "small".
_LEAST_SCATTER = 0.1
# How many of them one effect may have.
_MOST_CANCELLING = 4
# The search gives up longer lags, and at last itself, rather than take more multiplications.
_SCAN_MULTIPLICATIONS = 2e10
_ENDS = ("cause", "effect", "lag")


@dataclass(frozen=True, eq=False)
class CellSlopes:
    """Attributes
    ----------
    slopes, weights
        (cells, terms): the estimates, and 1 / their variance; 0 where a cell cannot tell.
    sizes
        (terms,): what turns a slope into about a partial correlation.
    errors
        For every row of the table, what its cell's regression leaves; 0 where it was not used.
    """

    slopes: Floats
    weights: Floats
    sizes: Floats
    errors: Floats


@dataclass(frozen=True, eq=False)
class CellTable:
    """Z-scored `columns` whose rows fall into cells.

    Attributes
    ----------
    cell
        Each row's cell, from 0; -1 if it is in none.
    lumpy
        Which columns hold one value much of the time.
    controls
        (rows, columns) to adjust for in the same step, or None.
    """

    columns: Floats
    timeline: Timeline
    cell: Ints
    lumpy: Bools
    controls: Floats | None = None

    @cached_property
    def rows(self) -> Ints:
        """The rows to explain, by cell."""
        rows = np.flatnonzero((self.cell >= 0) & self.timeline.wanted)
        return rows[np.argsort(self.cell[rows], kind="stable")]

    @cached_property
    def room(self) -> int:
        """How many terms a typical cell can bear."""
        sizes = np.diff(self.bounds(self.rows))
        return int(np.clip(np.median(sizes[sizes > 0]) // _ROWS_PER_TERM, 3, _MOST_TERMS))

    @cached_property
    def _persistent(self) -> Bools:
        return np.array([abs(self.timeline.persistence(x)) > _PERSISTENT for x in self.columns.T])

    def bounds(self, rows: Ints) -> Ints:
        return np.searchsorted(self.cell[rows], np.arange(self.cell.max() + 2))

    def slopes(self, effect: int, causes: Sequence[Term], tested: Sequence[Term]) -> CellSlopes:
        """The slopes of `tested`, each given the effect's own past and the other `causes`.

        `causes` come strongest first, since short cells have no room for the last of them.
        """
        own = [Term(effect, lag) for lag in range(1, min(_OWN_LAGS, self.room - 2) + 1)]
        after = [Term(one.column, one.lag + 1) for one in causes if self._persistent[one.column]]
        given = list(dict.fromkeys([*own, *causes, *after]))[: self.room]
        others = [term for term in tested if term not in given]
        design = term_matrix(self.columns, self.timeline, [Term(effect, 0), *given], self.rows)
        if self.controls is not None:
            design = np.hstack([design, self.controls[self.rows]])
        complete = ~np.isnan(design).any(axis=1)
        rows, design = self.rows[complete], design[complete]
        bounds = self.bounds(rows)
        fit = GroupFit(design[:, 1:], bounds)
        further = np.nan_to_num(term_matrix(self.columns, self.timeline, others, rows))
        rest = fit.residuals(np.hstack([design[:, :1], further]))
        place = {term: k for k, term in enumerate([*given, *others])}
        terms = np.hstack([fit.partials()[:, : len(given)], rest[:, 1:]])
        terms = terms[:, [place[term] for term in tested]]

        # The response to a term in the design is the residual with that term's part put back.
        own_slopes = cell_sums(terms * design[:, :1], bounds) / (cell_sums(terms**2, bounds) + 1e-9)
        own_slopes *= [term in given for term in tested]
        responses = rest[:, :1] + terms * np.repeat(own_slopes, np.diff(bounds), axis=0)
        spreads = [
            np.sqrt((x**2).sum(axis=0) / max(len(rows), 1)) + 1e-9 for x in (terms, responses)
        ]
        terms, responses = terms / spreads[0], responses / spreads[1]
        lumpy = bool(self.lumpy[effect])
        found = group_slopes(terms[..., None], responses[..., None], bounds, fit.freedom, lumpy)
        slopes, weights = (part[..., 0] for part in found)
        sizes, left = spreads[0] / spreads[1], np.zeros(len(self.cell), dtype=np.float32)
        left[rows] = rest[:, 0]
        return CellSlopes(slopes / sizes, weights * sizes**2, sizes, left)

    def scan(self, shocks: Floats, errors: Floats, lags: Sequence[int]) -> tuple[Floats, Floats]:
        """How each column of `shocks` bears on each of `errors`, with any slope in any cell.

        Shocks are serially uncorrelated, so each cell's score is about normal however short it is.

        Returns
        -------
        For each (lag, shock, error): the p-value that the scores differ between cells, and the
        sum of their squares, which does not depend on their signs or on the order of the cells.
        """
        shocks, shape = np.nan_to_num(shocks).astype(np.float32), (shocks.shape[1], errors.shape[1])
        total, squares, count = (np.zeros((len(lags), *shape)) for _ in range(3))
        for rows in np.split(self.rows, self.bounds(self.rows)[1:-1]):
            left = errors[rows]
            past = np.nan_to_num(self.timeline.window(shocks, rows, lags))
            past = past.reshape(len(rows), len(lags) * shape[0])
            noise, power = left**2, past**2
            spreads = np.outer(power.sum(axis=0), noise.sum(axis=0))
            variance = product_variance(power.T @ noise, spreads, len(rows)).reshape(total.shape)
            scores = (past.T @ left).reshape(total.shape) / np.sqrt(variance + 1e-12)
            total += scores
            squares += scores**2
            count += variance > 0
        scatter = np.maximum(squares - total**2 / np.maximum(count, 1), 0)
        return special.chdtrc(np.maximum(count - 1, 1), scatter), squares


@dataclass(frozen=True, eq=False)
class PairSlopes:
    """Some rows of the judged `pairs`, each with one lag and its slope in every cell.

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


@dataclass(frozen=True, eq=False)
class JudgedPairs:
    """What a method made of the whole table: `pairs` by position, their `lags`, and its range."""

    task: Task
    pairs: Table
    lags: Table | None
    max_lag: int


def pair_slopes(judged: JudgedPairs, cell: Ints, every_pair: bool) -> PairSlopes:
    """The slopes of the links, or of `every_pair` of numbers, in each row's `cell` (-1: none)."""
    search = _Search(judged, cell)
    search.add_cancelling_links(every_pair)
    data, pairs, place = search.data, judged.pairs, search.place
    row_of = np.full(search.open.shape, -1)
    row_of[pairs["cause"], pairs["effect"]] = np.arange(len(pairs["cause"]))
    units = np.array([treatment.scale for treatment in data.preparation.treatments])
    found: list[tuple[int, int, float]] = []
    parts = [np.empty((2 * (cell.max() + 1) + 1, 0))]
    for effect in search.effects:
        lags = {k: lag for k, lag in search.main[effect].items() if not data.categorical[k]}
        if every_pair:
            numeric = np.flatnonzero(judged.task.examined[:, effect] & ~data.categorical)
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

    def __init__(self, judged: JudgedPairs, cell: Ints) -> None:
        task, pairs, listed = judged.task, judged.pairs, judged.lags
        self.data = data = task.data
        columns, self.owner = data.as_columns(data.levels, drop_one=True)
        self.place: list[int] = np.searchsorted(self.owner, np.arange(data.n_series)).tolist()
        self.table = CellTable(columns, data.timeline, cell, data.lumpy[self.owner], data.controls)
        self.effects: list[int] = [k for k in task.effects.tolist() if not data.categorical[k]]
        self.level = _SHARE_OF_ALPHA * task.alpha
        affordable = int(_SCAN_MULTIPLICATIONS // (data.scaled.size * max(len(self.effects), 1)))
        self.can_scan = affordable > 0 and task.max_lag != 0
        longest = max(judged.max_lag, min(USUAL_LAGS, data.timeline.typical_run // 8))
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
