"""What is asked of a method: the prepared series, the pairs to judge, and what the user knows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.prepare import Prepared


@dataclass(frozen=True, eq=False)
class Task:
    """What is asked of a method.

    Attributes
    ----------
    data
        The prepared series.
    examined
        (cause, effect) mask of the pairs to judge. Other pairs are not reported, but every series
        may still be conditioned on.
    max_lag
        The longest delay to consider, or None for the method to choose.
    device
        "cpu" or "gpu", for methods that can use either.
    exogenous
        The series that the user says nothing drives, even within a step.
    forbidden
        The (cause, effect) pairs that the user says are no links.
    nodes
        The node of each series, where several form one; else None. Evidence stays by series. A
        method that tests a node's series jointly gives each of them that p-value.
    jobs
        The threads that one block, or `decide`, may use. It must not change the evidence.
    required
        The (cause, effect) pairs that the user says are links, to be kept whatever the test says.
    """

    data: Prepared
    examined: Bools
    max_lag: int | None = None
    alpha: float = 0.05
    seed: int = 0
    device: str = "cpu"
    exogenous: tuple[int, ...] = ()
    forbidden: tuple[tuple[int, int], ...] = ()
    nodes: Ints | None = None
    jobs: int = 1
    required: tuple[tuple[int, int], ...] = ()

    @property
    def allowed(self) -> Bools:
        """The (cause, effect) mask of the links that the user has not ruled out."""
        allowed = ~np.eye(len(self.examined), dtype=bool)
        allowed[:, list(self.exogenous)] = False
        for pair in self.forbidden:
            allowed[pair] = False
        return allowed

    @property
    def kept(self) -> Bools:
        """The (cause, effect) mask of the `required` links."""
        kept = np.zeros_like(self.examined)
        for pair in self.required:
            kept[pair] = True
        return kept

    @property
    def effects(self) -> Ints:
        return np.flatnonzero(self.examined.any(axis=0))

    def generator(self, *series: int, stream: int = 0) -> np.random.Generator:
        """Random numbers tied to the seed and the series' names, not their order or worker."""
        names = "\0".join(self.data.names[position] for position in series)
        return np.random.default_rng([self.seed, stream, *names.encode(errors="replace")])
