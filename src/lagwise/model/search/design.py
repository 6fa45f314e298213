"""The regression of one response: its rows, weights and lags, and the prior weight of each term.

The weights of all terms that read one cause sum to at most 1: a shape's weight, times a share of
1 / lag. So simple terms at short lags are the easiest to find, and nothing is searched for free.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, log

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.data import ModelData
from lagwise.model.search import limits
from lagwise.model.search.library import Library
from lagwise.prepare.patterns import Pattern
from lagwise.stats.terms import (
    LEVELS,
    LINEAR,
    PRODUCT_WEIGHT,
    REFINING_WEIGHT,
    SHAPE_WEIGHTS,
    SHAPES,
    Term,
    lag_weights,
)
from lagwise.stats.windows import Timeline, spread_sample

# Akaike's penalty for a coefficient, to which that of choosing it is added.
COEFFICIENT_PENALTY = 2.0
# The effect's own past costs less, since other series would stand in for whatever is left out of
# it: this much for a lag, plus 2 ln(lag), and this much for a moving mean.
_OWN_LAG_PENALTY, _OWN_LEVEL_PENALTY = 1.0, 3.0


@dataclass(frozen=True, eq=False)
class Design:
    """A weighted regression of one column on terms, with controls, patterns and intercepts.

    Its vectors cover the `span` from its first row to its last, with weight 0 on the rows left
    out, so that a lagged column is a slice and never a copy.

    Attributes
    ----------
    source
        The library's columns: on all rows, or on those that are searched.
    lags
        The lags at which another series may act.
    depth
        The longest lag at which the effect's own past is always on offer.
    weights
        Of every row of `source`, or None if they are all alike.
    target
        The response's values, if they are not simply those of `source`.
    """

    library: Library
    source: ModelData
    response: int
    lags: Ints
    depth: int
    rows: Ints
    weights: Floats | None
    patterns: tuple[Pattern, ...]
    target: Floats | None = None

    @classmethod
    def of(
        cls, library: Library, source: ModelData, response: int, last_step_only: bool = False
    ) -> Design | None:
        """The design of a column, or None if it has too few rows."""
        lag_range, effect = library.lag_range, int(library.owner[response])
        distant = [term.lag + k for term in lag_range.distant.get(response, []) for k in (-1, 0, 1)]
        lags = np.array(sorted({*range(1, lag_range.usual + 1), *distant}))
        lags, depth = lags[lags <= lag_range.of_column(response)], library.own_depth
        if last_step_only:
            lags, depth = lags[:1], 1
        rows = source.rows_for(response, [], source.data.timeline.rows(max(depth, lags[-1])))
        if last_step_only:
            rows = spread_sample(rows, limits.FIRST_ORDER_ROWS, pieces=1)
        intercepts = int(np.count_nonzero(np.bincount(source.data.groups(effect)[rows])))
        if len(rows) < limits.LEAST_ROWS + max(intercepts - 1, 0) + len(source.data.control_names):
            return None
        patterns = source.usual_patterns(effect, len(rows) // 3)
        weights = source.data.weights(effect)
        return cls(library, source, response, lags, depth, rows, weights, patterns)

    @cached_property
    def effect(self) -> int:
        return int(self.library.owner[self.response])

    @property
    def timeline(self) -> Timeline:
        return self.source.data.timeline

    @cached_property
    def cause_of(self) -> Ints:
        """The cause that each column belongs to: its series, or the first series of its node."""
        nodes, owner = self.library.nodes, self.library.owner
        if nodes is None:
            return owner
        _, first, inverse = np.unique(nodes, return_index=True, return_inverse=True)
        return np.where(nodes[owner] == nodes[self.effect], owner, first[inverse][owner])

    @cached_property
    def column_shares(self) -> Floats:
        """The share of its cause's prior weight that each column has."""
        return 1 / np.bincount(self.cause_of)[self.cause_of]

    @cached_property
    def lag_weights(self) -> Floats:
        return lag_weights(int(self.lags[-1]))

    @cached_property
    def span(self) -> slice:
        return slice(int(self.rows[0]), int(self.rows[-1]) + 1)

    @cached_property
    def kept(self) -> Ints:
        """Where the rows lie in the span."""
        return self.rows - self.rows[0]

    @cached_property
    def roots(self) -> Floats:
        """The square root of each row's weight."""
        roots = np.zeros(self.span.stop - self.span.start)
        roots[self.kept] = 1.0 if self.weights is None else np.sqrt(self.weights[self.rows])
        return roots

    @cached_property
    def follows(self) -> Bools:
        """Which rows of the span are used, and so is the step before."""
        follows = (self.roots > 0) & (self.timeline.age[self.span] > 0)
        follows[1:] &= self.roots[:-1] > 0
        follows[0] = False
        return follows

    @cached_property
    def groups(self) -> Ints:
        """Which intercept each row of the span has."""
        groups = self.source.data.groups(self.effect)[self.span]
        return groups - groups[0]

    @cached_property
    def group_weights(self) -> Floats:
        return np.asarray(np.bincount(self.groups, self.roots**2), dtype=float)

    @cached_property
    def n_intercepts(self) -> int:
        return int(np.count_nonzero(self.group_weights))

    @cached_property
    def n_fixed(self) -> int:
        """How many columns come before the terms: the response, the controls and the patterns."""
        controls = len(self.source.data.control_names)
        return 1 + controls + sum(pattern.width for pattern in self.patterns)

    def matrix(
        self, terms: Sequence[Term], piece: slice, fixed: bool = False, out: Floats | None = None
    ) -> Floats:
        """Weighted (columns, rows) of `terms` on a piece of the span; `fixed` ones first."""
        values, roots = self.source.values.T, self.roots[piece]
        start = self.span.start + piece.indices(len(self.roots))[0]
        stop, first = start + len(roots), self.n_fixed * fixed
        matrix = np.empty((first + len(terms), len(roots))) if out is None else out
        if fixed:
            matrix[0] = (values[self.response] if self.target is None else self.target)[start:stop]
            data, filled = self.source.data, 1 + len(self.source.data.control_names)
            if data.controls is not None:
                matrix[1:filled] = np.nan_to_num(data.controls[start:stop].T)
            matrix[:filled] *= roots
            for block in data.pattern_blocks(self.patterns, slice(start, stop)):
                np.multiply(block, roots, out=matrix[filled : filled + len(block)])
                filled += len(block)

        def past(column: int, lag: int) -> Floats:
            return values[column, start - lag : stop - lag]

        def rough_past(column: int, lag: int) -> Floats:
            # A bend is a guess at a curve, and five times quicker in single precision.
            return past(column, lag).astype(np.float32)

        def mean(column: int, lag: int, span: int) -> Floats:
            return self.timeline.past_mean(values[column], start, stop, lag, span)

        for row, term in zip(matrix[first:], terms, strict=True):
            read = rough_past if SHAPES[term.shape].bend else past
            np.multiply(term.evaluate(read, mean), roots, out=row)
        return matrix


def lag_shares(design: Design, lags: Ints) -> Floats:
    """The share of a shape's weight that each of `lags` has."""
    return design.lag_weights.take(lags, mode="clip")


def log_choices(design: Design) -> float:
    """The log of the number of other series, among which the search chooses."""
    return log(max(design.source.data.n_series - 1, 1))


def weigh(design: Design, term: Term) -> tuple[float, float]:
    """A term's log prior among the terms of one cause, and its penalty.

    A term that only refines the fit has a prior of 0, and is never evidence. The penalty is the
    gain in twice the log-likelihood at which a term is worth having: an extended BIC.
    """
    column, lag, shape, partner, partner_lag = term
    other, owner = partner if partner >= 0 else column, design.library.owner
    own, last = owner[column] == owner[other] == design.effect, len(design.lag_weights) - 1
    if shape in LEVELS:
        return -inf, _OWN_LEVEL_PENALTY if own else inf
    of_lag, of_shape = design.lag_weights[min(lag, last)], SHAPE_WEIGHTS[shape]
    if partner >= 0:
        of_shape = PRODUCT_WEIGHT * design.lag_weights[min(partner_lag, last)]
        of_shape /= max(np.count_nonzero(design.library.bendable), 1)
    if not of_shape:
        return -inf, COEFFICIENT_PENALTY - 2 * log(REFINING_WEIGHT * of_lag)
    shares = design.column_shares
    log_prior = log(of_shape * of_lag * min(shares[column], shares[other]))
    if own and partner < 0 and shape == LINEAR:
        always = lag == 1 and column == design.response
        return log_prior, -inf if always else _OWN_LAG_PENALTY + 2 * log(lag)
    return log_prior, COEFFICIENT_PENALTY - 2 * (log_prior - (0 if own else log_choices(design)))
