"""A second look at each edge: where the score alone invents one, and where it cannot afford one.

1. It tries thousands of edges, and some pay by chance. The level here counts them all.
2. It takes rows for independent. Where what is unexplained in both series is persistent or
   seasonal, the statistic is divided by Bartlett's factor for the rows that this wastes.
3. A bin hides where in it a value lies, and any related series gives that away. So the edge
   must also hold given the unbinned values of the other parents and of the child's own past.

Only observed cells count, never repaired ones.

A table has a parameter for each joint state, so a few hundred rows cannot pay for a second
parent. A straight line needs far fewer rows, and can vouch for an edge that the score cannot.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import fft, special

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.discrete.information import freedom, information, log_tail
from lagwise.stats.discrete.search import GAP, Parents, StateTable
from lagwise.stats.least_squares import whitener
from lagwise.stats.regression import Regression
from lagwise.stats.robust import robust_chi2
from lagwise.stats.selection import select_terms
from lagwise.stats.significance import chi2_cut
from lagwise.stats.terms import Term, term_matrix
from lagwise.stats.windows import Timeline, rows_despite_gaps, spread_sample

_OWN_LAGS = 3
_ROWS_PER_BEND = 8
_MOST_ROWS = 200_000

# Beyond this the tables can speak for themselves, and a line's misfit would begin to show.
_MOST_UNBINNED_ROWS = 1_000
_LEAST_ROWS = 50


@dataclass(frozen=True, eq=False)
class Confirmation:
    """The test of an edge.

    Attributes
    ----------
    ranks
        The unbinned values of each binned series, with gaps filled from the past.
    controls
        The user's covariates, which are held fixed too.
    outlooks
        For each series whose states still hold a trend or season, the chances that these give.
    level
        The most that an edge's p-value may be.
    """

    ranks: dict[int, Floats]
    controls: Floats | None
    outlooks: dict[int, Floats]
    timeline: Timeline
    level: float

    def doubt(self, data: StateTable, child: int, others: Parents, parent: int) -> float:
        """The log of the edge's p-value over the level: above 0, the edge fails."""
        statistic, degrees = g_test(data, child, others, parent)
        log_p = float(log_tail(statistic, degrees))
        if data.series[parent] != child and log_p < np.log(self.level):
            inflation, unbinned = self._closer_look(data, child, others, parent)
            tests = [(statistic, degrees), *unbinned]
            log_p = max(float(log_tail(value / inflation, count)) for value, count in tests)
        return log_p - float(np.log(self.level))

    def _closer_look(
        self, data: StateTable, child: int, others: Parents, parent: int
    ) -> tuple[float, list[tuple[float, int]]]:
        """Bartlett's factor, and if bins hide anything, χ² and its freedom given what they hide."""
        given = data.configuration(others)
        complete = data.configuration((*others, parent, child)) != GAP
        rows = spread_sample(np.flatnonzero(complete), _MOST_ROWS)
        hidden, bends = self._hidden(data, child, others, data.rows[rows])
        split = int(data.sizes[child])
        rest = np.hstack([np.eye(data.sizes[k])[data.cells[k, rows]] for k in (child, parent)])
        statistic, degrees = 0.0, 0
        by_stratum = np.argsort(given[rows], kind="stable")
        for members in np.split(by_stratum, np.flatnonzero(np.diff(given[rows][by_stratum])) + 1):
            roomy = len(members) >= _ROWS_PER_BEND * bends.shape[1]
            known = np.hstack([hidden[members], bends[members]]) if roomy else hidden[members]
            explained, left = _basis(known), rest[members]
            left -= explained @ (explained.T @ left)
            rest[members] = left
            one, other = _basis(left[:, :split]), _basis(left[:, split:])
            # Near a cut both series are uncertain at once, which widens their products.
            statistic += float(robust_chi2(one, other, len(members) - explained.shape[1]).sum())
            degrees += one.shape[1] * other.shape[1]
        inflation = bartlett_factor(rest[:, :split], rest[:, split:])
        return inflation, [(statistic, degrees)] if hidden.shape[1] > 1 else []

    def _hidden(
        self, data: StateTable, child: int, others: Parents, rows: Ints
    ) -> tuple[Floats, Floats]:
        """An intercept and the unbinned values to hold fixed; and powers, to follow their bends."""
        wanted = {(int(data.series[other]), int(data.lags[other])) for other in others}
        wanted |= {(child, lag) for lag in range(1, _OWN_LAGS + 1)}
        columns = [
            self.timeline.window(self.ranks[series], rows, [lag])
            for series, lag in sorted(wanted)
            if series in self.ranks
        ]
        columns += [] if self.controls is None else [self.controls[rows]]
        columns += [self.outlooks[child][rows]] if child in self.outlooks else []
        hidden = np.nan_to_num(np.hstack([np.ones((len(rows), 1)), *columns]))
        if child not in self.ranks:
            return hidden, np.hstack([hidden[:, 1:] ** 2, hidden[:, 1:] ** 3])
        # The chance of a bin turns sharply where the forecast from all of them crosses a cut.
        normal = _normal(hidden[:, 1:])
        target = _normal(self.ranks[child][rows])
        errors = Regression(normal, target).residuals[:, 0]
        forecast, spread = target - errors, float(errors.std()) + 0.01
        cuts = special.ndtri(np.arange(1, data.sizes[child]) / data.sizes[child])
        chances = special.ndtr((forecast[:, None] - cuts) / spread)
        return hidden, np.hstack([hidden[:, 1:] ** 2, hidden[:, 1:] ** 3, chances])


def g_test(data: StateTable, child: int, others: Parents, parent: int) -> tuple[float, int]:
    """The likelihood-ratio χ² of an edge given the other parents, and its degrees of freedom."""
    table = next(data.tables(child, others, np.array([parent])))
    return float(2 * np.log(2) * information(table)[0]), int(freedom(table)[0])


def bartlett_factor(one: Floats, other: Floats) -> float:
    """The largest Σ_k r_a(k) r_b(k), over all lags k, of a column a of `one` and b of `other`.

    It is the variance of the correlation of two independent series, over that for white noise.
    """
    length = fft.next_fast_len(2 * len(one), real=True)
    spectra = []
    for columns in (one, other):
        power = np.abs(fft.rfft(columns.T, length)) ** 2
        spectra.append(power / (np.sum(columns**2, axis=0)[:, None] + 1e-9))
    return max(float((spectra[0] @ spectra[1].T).max()) / spectra[0].shape[1], 1.0)


def _normal(ranks: Floats) -> Floats:
    """Ranks from -1 to 1 as normal scores."""
    return np.asarray(special.ndtri(0.5 + 0.499 * np.clip(ranks, -1, 1, dtype=float)))


def _basis(columns: Floats) -> Floats:
    """Orthonormal columns that span `columns`."""
    return columns @ whitener(columns.T @ columns, np.full(columns.shape[1], float(len(columns))))


@dataclass(frozen=True, eq=False)
class UnbinnedSeries:
    """The (rows, series) `levels`, the same with gaps `filled`, and which series were `binned`."""

    levels: Floats
    filled: Floats
    binned: Bools
    timeline: Timeline

    def causes(self, child: int, series: Ints, lags: Ints, rows: Ints, level: float) -> list[int]:
        """The series among the candidates (`series`, `lags`) that pass at `level`, best first."""
        series, lags = series[self.binned[series]], lags[self.binned[series]]
        rows = spread_sample(rows[~np.isnan(self.levels[rows, child])], _MOST_UNBINNED_ROWS)
        own = series == child
        if len(rows) < _LEAST_ROWS or own.all() or not own.any():
            return []

        terms = [Term(*variable) for variable in zip(series.tolist(), lags.tolist(), strict=True)]
        given, offered = list(compress(terms, own)), list(compress(terms, ~own))

        def past(some: list[Term]) -> Floats:
            return term_matrix(self.filled, self.timeline, some, rows, padded=True)

        # Its own past comes first, or a follower would stand in for it.
        alone = Regression(past(given), self.levels[rows, child])
        chosen = select_terms(
            self.filled, self.timeline, offered, rows, alone, chi2_cut(level), padded=True
        )
        if not chosen:
            return []
        terms = given + chosen
        log_p = Regression(past(terms), self.levels[rows, child]).log_p_values()[:, 0]
        variables = [term.variables for term in terms]
        rows = rows_despite_gaps(np.isnan(self.levels), self.timeline, rows, variables, log_p)

        def holds(cause: int) -> bool:
            """Whether it is needed even beside the bends of the other terms."""
            others = past([term for term in terms if term.column != cause])
            null = Regression(np.hstack([others, others**2, others**3]), self.levels[rows, child])
            tested = past([term for term in terms if term.column == cause])
            return bool(null.test(tested).log_p[0] < np.log(level))

        return [cause for cause in dict.fromkeys(term.column for term in chosen) if holds(cause)]
