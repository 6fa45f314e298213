"""A simulation: series that are sums of lagged terms and a shock, and the graph that made them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from lagwise.arrays import Floats, Ints

Link = tuple[int, int, int | None]
KINDS = ("linear", "saturating", "even", "threshold", "product")
"""Positions of the cause and the effect, and the lag where there is exactly one."""


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Simulated series with their true graph.

    Attributes
    ----------
    data
        One column for each series, after `trial` and `time` where the system has them.
    truth
        One row for each link between two series: cause, effect and lag. The lag is missing where
        the link has no single one.
    self_driven
        The series that depend on their own past.
    delays
        The true lag at each row of a `moving-lag` pair; otherwise None.
    weights
        For `switching`, the (rows, links) size of each link of `truth`; otherwise None.
    """

    data: pd.DataFrame
    truth: pd.DataFrame
    self_driven: tuple[str, ...] = ()
    delays: Ints | None = None
    weights: Floats | None = None

    @classmethod
    def from_arrays(
        cls,
        values: Floats,
        links: Iterable[Link],
        *,
        self_driven: Iterable[int],
        names: Sequence[str] | None = None,
        delays: Ints | None = None,
    ) -> Self:
        """Label a rows × series array and its links, by default with x1, x2, ..."""
        names = names or [f"x{number}" for number in range(1, values.shape[1] + 1)]
        rows = [(names[cause], names[effect], lag) for cause, effect, lag in links]
        truth = pd.DataFrame(rows, columns=["cause", "effect", "lag"])
        return cls(
            data=pd.DataFrame(values, columns=list(names), copy=False),
            truth=truth.astype({"cause": str, "effect": str, "lag": "Int64"}),
            self_driven=tuple(names[position] for position in self_driven),
            delays=delays,
        )

    @property
    def names(self) -> list[str]:
        """The series, in the order of their columns."""
        return [name for name in self.data.columns if name not in ("trial", "time")]

    def matrix(self, diagonal: bool = False) -> pd.DataFrame:
        """The graph as 0 and 1, with causes down the index and effects across the columns."""
        names = pd.Index(self.names)
        cells = np.zeros((len(names), len(names)), dtype=int)
        cells[names.get_indexer(self.truth["cause"]), names.get_indexer(self.truth["effect"])] = 1
        if diagonal:
            np.fill_diagonal(cells, names.isin(self.self_driven))
        return pd.DataFrame(cells, index=names.rename("cause"), columns=names.rename("effect"))

    def __repr__(self) -> str:
        return (
            f"Simulation(series={len(self.names)}, rows={len(self.data)}, links={len(self.truth)})"
        )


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
