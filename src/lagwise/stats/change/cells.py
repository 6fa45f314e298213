"""The slope of each pair in each cell of rows: a trial, or a condition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.local_slopes import LocalFit, cell_sums, echo_factors, paired_slopes
from lagwise.stats.terms import Term, term_matrix
from lagwise.stats.windows import Timeline

_OWN_LAGS = 2
# Each cell's regression has a term for every so many of its rows, and at most so many terms.
_ROWS_PER_TERM, _MOST_TERMS = 5, 24
# Above this autocorrelation a slope's t-statistic is normal only beside the cause's next lag.
_PERSISTENT = 0.8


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
        fit = LocalFit(design[:, 1:], bounds)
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
        common = (terms * responses).sum(axis=0) / max(len(rows), 1)
        errors = responses - terms * common
        slopes, weights = paired_slopes(
            terms, errors, bounds, fit.freedom, bool(self.lumpy[effect])
        )
        weights /= np.maximum(echo_factors(terms * errors, bounds), 1)
        sizes, left = spreads[0] / spreads[1], np.zeros(len(self.cell), dtype=np.float32)
        left[rows] = rest[:, 0]
        return CellSlopes((slopes + common) / sizes, weights * sizes**2, sizes, left)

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
            usual = np.outer(power.sum(axis=0), noise.sum(axis=0)) / max(len(rows), 1)
            variance = np.maximum(power.T @ noise, usual).reshape(total.shape)
            scores = (past.T @ left).reshape(total.shape) / np.sqrt(variance + 1e-12)
            total += scores
            squares += scores**2
            count += variance > 0
        scatter = np.maximum(squares - total**2 / np.maximum(count, 1), 0)
        return special.chdtrc(np.maximum(count - 1, 1), scatter), squares
