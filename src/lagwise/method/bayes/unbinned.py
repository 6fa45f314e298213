"""The causes that a regression on the unbinned values finds.

A table has a parameter for each joint state, so a few hundred rows cannot pay for a second
parent. A straight line needs far fewer rows, and can vouch for an edge that the score cannot.
"""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.gaps import rows_despite_gaps
from lagwise.stats.regression import Regression
from lagwise.stats.selection import forward_selection
from lagwise.stats.tails import chi2_cut
from lagwise.stats.windows import Timeline, spread_sample

# Beyond this the tables can speak for themselves, and a line's misfit would begin to show.
_MOST_ROWS = 1_000
_LEAST_ROWS = 50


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
        rows = spread_sample(rows[~np.isnan(self.levels[rows, child])], _MOST_ROWS)
        own = series == child
        if len(rows) < _LEAST_ROWS or own.all() or not own.any():
            return []

        def past(rows: Ints, terms: Ints | Bools) -> Floats:
            return self.filled[rows[:, None] - lags[terms], series[terms]]

        # Its own past comes first, or a follower would stand in for it.
        alone = Regression(past(rows, own), self.levels[rows, child])
        offered, penalty = alone.residualise(past(rows, ~own)), chi2_cut(level)
        chosen = np.flatnonzero(~own)[forward_selection(offered, alone.residuals, penalty)]
        if not len(chosen):
            return []
        terms = np.r_[np.flatnonzero(own), chosen]
        log_p = Regression(past(rows, terms), self.levels[rows, child]).log_p_values()[:, 0]
        variables = [[(int(series[k]), int(lags[k]))] for k in terms]
        rows = rows_despite_gaps(np.isnan(self.levels), self.timeline, rows, variables, log_p)

        def holds(cause: int) -> bool:
            """Whether it is needed even beside the bends of the other terms."""
            others = past(rows, terms[series[terms] != cause])
            held = np.hstack([others, others**2, others**3])
            tested = past(rows, terms[series[terms] == cause])
            return bool(
                Regression(held, self.levels[rows, child]).test(tested).log_p[0] < np.log(level)
            )

        return [cause for cause in dict.fromkeys(series[chosen].tolist()) if holds(cause)]
