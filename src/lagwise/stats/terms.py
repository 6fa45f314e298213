"""The terms that an effect's model is built from, and the prior weight of each.

The weights of all terms that involve one cause sum to at most 1. They set both the price of a
term in the search and the charge on its test, so simple terms at short lags are the
easiest to find and nothing is searched for free.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.windows import Timeline


@dataclass(frozen=True)
class Shape:
    """A function of one z-scored series: a bend, or a filter over `len(taps)` adjacent lags.

    With a `span`, it is the mean of that many rows, or of as many as the run has.
    """

    name: str
    weight: float
    bend: Callable[[Floats], Floats] | None = None
    taps: tuple[float, ...] = (1.0,)
    span: int = 0


def _hinge(knot: float) -> Shape:
    return Shape(f"hinge at {knot:g} sd", 0.0, lambda x: np.maximum(x - knot, 0))


def _step(knot: float) -> Shape:
    return Shape(f"step at {knot:g} sd", 0.0, lambda x: np.tanh(8 * (x - knot)))


SEARCHED = (
    Shape("linear", 0.55),
    Shape("change", 0.07, taps=(1.0, -1.0)),
    Shape("mean of 3", 0.10, taps=(1 / 3, 1 / 3, 1 / 3)),
    Shape("saturating", 0.05, lambda x: np.tanh(2 * x)),
    Shape("absolute", 0.05, np.abs),
    Shape("square", 0.04, np.square),
    Shape("wave", 0.02, lambda x: x * (1.5 - x * x) * np.exp(-x * x / 2)),
)
# These only improve the fit of a variable already in the model; they are never evidence for it.
# Without them, other series would stand in for the part of a curve that the bends miss.
REFINING = (
    Shape("gently saturating", 0.0, np.tanh),
    Shape("cube", 0.0, lambda x: x * x * x),
    *(_hinge(knot) for knot in (-1, 1, 2)),
    *(_step(knot) for knot in (-1, -0.5, 0, 0.5, 1)),
)
# These follow a slowly moving level that no pattern describes. They are no evidence either.
_LEVELS = tuple(Shape(f"mean of {span}", 0.0, taps=(), span=span) for span in (5, 12, 30))
SHAPES = SEARCHED + REFINING + _LEVELS
SHAPE_WEIGHTS = np.array([shape.weight for shape in SHAPES])
LEVELS = range(len(SHAPES) - len(_LEVELS), len(SHAPES))
LINEAR, CHANGE, MEAN, SATURATING, ABSOLUTE, SQUARE = range(6)
STRAIGHT = (LINEAR, CHANGE, MEAN)
PRODUCT_WEIGHT = 0.12
REFINING_WEIGHT = 0.01


class Term(NamedTuple):
    """`shape` of `column` at `lag`; or, if there is a `partner`, the product with it."""

    column: int
    lag: int
    shape: int = LINEAR
    partner: int = -1
    partner_lag: int = 0

    @classmethod
    def product(cls, first: tuple[int, int], second: tuple[int, int]) -> "Term":
        """The product of two (column, lag) variables."""
        if first == second:
            return cls(*first, SQUARE)
        first, second = sorted((first, second))
        return cls(*first, LINEAR, *second)

    @property
    def is_product(self) -> bool:
        return self.partner >= 0

    @property
    def variables(self) -> list[tuple[int, int]]:
        """Each (column, lag) that the term reads."""
        column, lag, shape, partner, partner_lag = self
        if partner >= 0:
            return [(column, lag), (partner, partner_lag)]
        taps = len(SHAPES[shape].taps)
        return [(column, lag)] if taps == 1 else [(column, lag + k) for k in range(taps)]

    @property
    def deepest(self) -> int:
        """How many earlier rows of its run the term needs."""
        return max((lag for _, lag in self.variables), default=0)

    def evaluate(self, past: Callable[[int, int], Floats]) -> Floats:
        """The term's values, where `past(column, lag)` gives a variable's. Not for a `span`."""
        shape, first = SHAPES[self.shape], past(self.column, self.lag)
        if self.is_product:
            return first * past(self.partner, self.partner_lag)
        if shape.bend is not None:
            return shape.bend(first)
        if len(shape.taps) == 1:
            return first
        total = shape.taps[0] * first
        for lag, tap in enumerate(shape.taps[1:], start=self.lag + 1):
            total = total + tap * past(self.column, lag)
        return total


def lagged_terms(
    columns: Iterable[int], lags: Iterable[int], shapes: Iterable[int] = (LINEAR,)
) -> list[Term]:
    """Every shape of every column at every lag, which may be 0. Columns vary fastest, then lags."""
    return [Term(int(c), int(lag), shape) for shape, lag, c in product(shapes, lags, columns)]


def term_matrix(values: Floats, timeline: Timeline, terms: Sequence[Term], rows: Ints) -> Floats:
    """(rows, terms) from z-scored (all rows, columns).

    A cell is NaN where the term reads a gap, or a row before its run. A mean with a `span` takes
    the rows that its run has, and needs `values` without gaps.
    """
    age = timeline.age[rows]
    youngest = age.min(initial=len(values))

    def past(column: int, lag: int) -> Floats:
        read = values[:, column][rows - lag if lag <= youngest else np.maximum(rows - lag, 0)]
        return read if lag <= youngest else np.where(age >= lag, read, np.nan)

    matrix = np.empty((len(terms), len(rows)))
    for out, term in zip(matrix, terms, strict=True):
        if span := SHAPES[term.shape].span:
            means = timeline.past_mean(values[:, term.column], 0, len(values), term.lag, span)
            out[:] = means[rows]
        else:
            out[:] = term.evaluate(past)
    return matrix.T


def lag_weights(longest: int) -> Floats:
    """The prior weight of lags 1 to `longest`, at those indices."""
    weights = 1 / np.arange(1, longest + 1)
    return np.concatenate([[0.0], weights / weights.sum()])
