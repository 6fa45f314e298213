"""The terms that an effect's model is built from, and the prior weight of each.

The weights of all terms that involve one cause sum to at most 1. They set both the penalty of a
term in the search and the charge on its test, so simple terms at short lags are the
easiest to find and nothing is searched for free.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.windows import Timeline

Past = Callable[[Any, Any], Floats]
PastMean = Callable[[int, int, int], Floats]


@dataclass(frozen=True)
class Shape:
    """A basis function of one z-scored series: a bend, or a filter over adjacent lags.

    A new shape is one more entry in `SEARCHED` or `REFINING`. The search, the model, its tables
    and `evolve` all read those.

    Attributes
    ----------
    odds
        Its prior weight against the other shapes. With 0 it is never evidence for a link.
    span
        If not 0, it is the mean of that many rows, or of as many as the run has.
    monotone
        Whether its coefficient gives a link a sign.
    typical
        Whether it stands for the bends like it, where only a few can be tried.
    """

    name: str
    odds: float
    bend: Callable[[Floats], Floats] | None = None
    taps: tuple[float, ...] = (1.0,)
    span: int = 0
    monotone: bool = True
    typical: bool = False

    @property
    def filter(self) -> tuple[float, ...]:
        """The weight of each lag that it reads."""
        return (1 / self.span,) * self.span if self.span else self.taps


def _hinge(knot: float) -> Shape:
    return Shape(f"hinge at {knot:g} sd", 0.0, lambda x: np.maximum(x - knot, 0))


def _step(knot: float) -> Shape:
    return Shape(f"step at {knot:g} sd", 0.0, lambda x: np.tanh(8 * (x - knot)))


def _corner(knot: float) -> Shape:
    return Shape(f"corner at {knot:g} sd", 0.0, lambda x: np.sqrt((x - knot) ** 2 + 0.25))


SEARCHED = (
    Shape("linear", 0.55),
    Shape("change", 0.07, taps=(1.0, -1.0)),
    Shape("mean of 3", 0.10, taps=(1 / 3, 1 / 3, 1 / 3)),
    Shape("saturating", 0.05, lambda x: np.tanh(2 * x), typical=True),
    Shape("absolute", 0.05, np.abs, monotone=False, typical=True),
    Shape("square", 0.04, np.square, monotone=False),
    Shape("wave", 0.02, lambda x: x * (1.5 - x * x) * np.exp(-x * x / 2), monotone=False),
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
# With the line, these span the curves of a raw series. They are smooth, and straight far out.
_SPLINE = tuple(_corner(knot) for knot in (-1.5, -0.5, 0.5, 1.5))
SHAPES = SEARCHED + REFINING + _SPLINE + _LEVELS
# Products have this share of a cause's prior weight, and the shapes divide the rest by their odds.
PRODUCT_WEIGHT = 0.12
SHAPE_WEIGHTS = np.array([shape.odds for shape in SHAPES])
SHAPE_WEIGHTS *= (1 - PRODUCT_WEIGHT) / SHAPE_WEIGHTS.sum()
LEVELS = range(len(SHAPES) - len(_LEVELS), len(SHAPES))
LINEAR, CHANGE, MEAN, SATURATING, ABSOLUTE, SQUARE = range(6)
STRAIGHT = tuple(k for k, shape in enumerate(SEARCHED) if shape.bend is None)
BENDS = tuple(k for k, shape in enumerate(SEARCHED + REFINING) if shape.bend)
SPLINE = tuple(SHAPES.index(shape) for shape in _SPLINE)
TYPICAL_BENDS = tuple(k for k in BENDS if SHAPES[k].typical)
CUBE = SHAPES.index(REFINING[1])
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

    def evaluate(self, past: Past, mean: PastMean | None = None) -> Floats:
        """The term's values. Every design, scan and simulation gets them from here.

        `past(column, lag)` gives a variable's values, and `mean(column, lag, span)` their mean
        over a span. The columns and lags may be arrays, for many terms of one shape at once.
        """
        shape = SHAPES[self.shape]
        if shape.span and mean is not None:
            return mean(self.column, self.lag, shape.span)
        first, taps = past(self.column, self.lag), shape.filter
        if np.ndim(self.partner) or self.is_product:
            return first * past(self.partner, self.partner_lag)
        if shape.bend is not None:
            return shape.bend(first)
        if len(taps) == 1:
            return first
        total = taps[0] * first
        for back, tap in enumerate(taps[1:], start=1):
            total = total + tap * past(self.column, self.lag + back)
        return total

    def label(self, variable: Callable[[int, int], str]) -> str:
        """The term in words, where `variable(column, lag)` names one."""
        text = variable(self.column, self.lag)
        if self.is_product:
            return f"{text} × {variable(self.partner, self.partner_lag)}"
        return text if self.shape == LINEAR else f"{SHAPES[self.shape].name}({text})"


def lagged_terms(
    columns: Iterable[int], lags: Iterable[int], shapes: Iterable[int] = (LINEAR,)
) -> list[Term]:
    """Every shape of every column at every lag, which may be 0. Columns vary fastest, then lags."""
    return [Term(int(c), int(lag), shape) for shape, lag, c in product(shapes, lags, columns)]


def term_matrix(
    values: Floats, timeline: Timeline, terms: Sequence[Term], rows: Ints, padded: bool = False
) -> Floats:
    """(rows, terms) from z-scored (all rows, columns).

    A cell is NaN where the term reads a gap, or a row before its run. With `padded`, the run's
    first row stands in for those, so that no row is lost. A mean with a `span` takes the rows that
    its run has, and needs `values` without gaps.
    """
    age = timeline.age[rows]
    youngest = age.min(initial=len(values))

    def past(column: int, lag: int) -> Floats:
        if lag <= youngest:
            return values[:, column][rows - lag]
        read = values[:, column][rows - np.minimum(lag, age)]
        return read if padded else np.where(age >= lag, read, np.nan)

    def mean(column: int, lag: int, span: int) -> Floats:
        return timeline.past_mean(values[:, column], 0, len(values), lag, span)[rows]

    matrix = np.empty((len(terms), len(rows)))
    for out, term in zip(matrix, terms, strict=True):
        out[:] = term.evaluate(past, mean)
    return matrix.T


def lag_weights(longest: int) -> Floats:
    """The prior weight of lags 1 to `longest`, at those indices."""
    weights = 1 / np.arange(1, longest + 1)
    return np.concatenate([[0.0], weights / weights.sum()])
