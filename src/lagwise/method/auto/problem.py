"""One response, the rows it is fitted on, and what each term costs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.auto.library import Library
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.stats.terms import (
    LEVELS,
    LINEAR,
    PRODUCT_WEIGHT,
    REFINING_WEIGHT,
    SHAPE_WEIGHTS,
    Term,
    lag_weights,
)
from lagwise.stats.windows import in_chunks

_OWN_LEVEL_PRICE = 3.0


@dataclass(frozen=True, eq=False)
class Problem:
    """A weighted regression of one column of a library on terms.

    Attributes:
        longest: the longest lag of another series.
        depth: the longest lag of the effect itself. Too short a past of its own would let the
            series that it drives stand in for that past, and look like causes.
        weights: of every row of the library, or None if they are all alike.
        target: the response's values, if they are not simply the library's.
    """

    library: Library
    response: int
    longest: int
    depth: int
    rows: Ints
    weights: Floats | None
    patterns: tuple[Pattern, ...]
    by_trial: bool
    target: Floats | None = None

    @property
    def effect(self) -> int:
        return int(self.library.owner[self.response])

    @cached_property
    def groups(self) -> Ints:
        """Which intercept each of the rows has."""
        trial = self.library.timeline.trial[self.rows]
        return np.cumsum(np.diff(trial, prepend=trial[0]) != 0) * self.by_trial

    @property
    def n_groups(self) -> int:
        return int(self.groups[-1]) + 1

    @cached_property
    def offset(self) -> int:
        """Where the terms start among the columns: after the response and the patterns."""
        return 1 + sum(pattern.width for pattern in self.patterns)

    @cached_property
    def lag_weights(self) -> Floats:
        weights = lag_weights(self.longest)
        return np.r_[weights, np.full(self.depth - self.longest, weights[-1])]

    @cached_property
    def column_shares(self) -> Floats:
        """The share of its series' prior weight that each column has."""
        owner = self.library.owner
        return 1 / np.bincount(owner)[owner]

    @cached_property
    def n_partners(self) -> int:
        return max(int(self.library.smooth.sum()), 1)

    @property
    def rivals(self) -> int:
        """How many other series there are."""
        return int(self.library.owner[-1])

    def reach_of(self, column: int) -> int:
        """The longest lag at which a column may be used."""
        return self.depth if self.library.owner[column] == self.effect else self.longest

    def appraise(self, terms: list[Term]) -> tuple[Ints, Floats, Floats]:
        """For each term: the two series that it reads, its log prior, and its price.

        The prior is its weight among the terms of one cause, and 0 if it can be no evidence. The
        price is the gain in twice the log-likelihood at which it is worth having.
        """
        column, lag, shape, partner, partner_lag = np.array(terms).T
        is_product, is_level = partner >= 0, shape >= LEVELS.start
        series = self.library.owner[[column, np.where(is_product, partner, column)]]
        own = (series == self.effect).all(axis=0)
        of_lag = self.lag_weights[np.minimum(lag, self.depth)]
        prior = of_lag * np.where(
            is_product,
            PRODUCT_WEIGHT * self.lag_weights[partner_lag] / self.n_partners,
            SHAPE_WEIGHTS[shape] * self.column_shares[column],
        )
        weight = np.where(
            prior > 0, prior / np.where(own, 1, self.rivals), REFINING_WEIGHT * of_lag
        )
        price = 2 - 2 * np.log(weight)
        # The effect's own past is cheap: leaving it out would let other series stand in for it.
        own_lag = own & ~is_product & (shape == LINEAR)
        price[own_lag] = 1 + 2 * np.log(lag[own_lag])
        price[own_lag & (lag == 1) & (column == self.response)] = -np.inf
        price[is_level] = np.where(own[is_level], _OWN_LEVEL_PRICE, np.inf)
        with np.errstate(divide="ignore"):
            return series, np.log(prior), price

    def pieces(self, terms: list[Term]) -> Iterator[tuple[slice, Floats]]:
        """(columns, rows) of the response, the patterns and `terms`, a slice of rows at a time."""
        library, timeline = self.library, self.library.timeline
        target = library.values[self.response] if self.target is None else self.target
        for piece in in_chunks(self.rows, self.offset + len(terms)):
            rows = self.rows[piece]
            start, stop = int(rows[0]), int(rows[-1]) + 1
            matrix = np.empty((self.offset + len(terms), stop - start))
            matrix[0] = target[start:stop]
            steps, trial = timeline.steps[start:stop], timeline.trial[start:stop]
            matrix[1 : self.offset] = pattern_matrix(self.patterns, steps, trial).T
            library.fill(matrix[self.offset :], terms, start, stop)
            yield piece, matrix if len(rows) == stop - start else matrix.take(rows - start, axis=1)
