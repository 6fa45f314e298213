"""Series that are sums of lagged terms and an innovation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints

KINDS = ("linear", "saturating", "even", "threshold", "product")


class Influence(NamedTuple):
    """`weight * (f(cause, lag rows ago) - centre)`, with f named by its position in KINDS."""

    cause: int
    effect: int
    lag: int
    weight: float
    kind: int = 0
    centre: float = 0.0
    partner: int = 0
    partner_lag: int = 0


_RECORD = np.dtype([(name, kind) for name, kind in Influence.__annotations__.items()])


def propagate(innovations: Floats, terms: Sequence[Influence]) -> Floats:
    """Turn innovations into series, in place. Rows before the longest lag stay as they are."""
    from lagwise.simulation import kernels

    start = max((max(term.lag, term.partner_lag) for term in terms), default=0)
    kernels.add_terms(innovations, np.array(terms, dtype=_RECORD), start)
    return innovations


def own_past(coefficients: Floats) -> list[Influence]:
    """The terms that make each series autoregressive of order 1."""
    return [Influence(series, series, 1, weight) for series, weight in enumerate(coefficients)]


def draw_causes(rng: np.random.Generator, series: int, effect: int, count: int) -> Ints:
    """Distinct series other than `effect`, in random order."""
    others = rng.choice(series - 1, size=count, replace=False)
    return others + (others >= effect)


def spectral_radius(coefficients: Sequence[complex]) -> float:
    """Largest root, by modulus, of an autoregression with these coefficients at lags 1, 2, ..."""
    return float(np.abs(np.roots([1, *(-value for value in coefficients)])).max(initial=0))
