"""A simulated system and its truth."""

from dataclasses import dataclass, field

import numpy as np

from lagwise.arrays import Bools, Floats
from prior.sources import Parts

# The most fine steps that make one row.
FINEST = 8


@dataclass
class System:
    """(rows, series) `values`, and (cause, effect) masks of the links and of those within a row.

    `drivers` are the courses of unrecorded causes, if one could hope to estimate them.
    """

    values: Floats
    links: Bools
    quick: Bools
    drivers: list[Floats] = field(default_factory=list)
    period: float = 0.0

    @property
    def drives(self) -> Bools:
        """The links; and for a pair with none, a path that runs one way only."""
        size = len(self.links)
        paths = np.linalg.matrix_power(np.eye(size) + self.links, size) > 0
        return np.where(self.links | self.links.T, self.links, paths & ~paths.T)


def acyclic_graph(parts: Parts, size: int, most: int = 3) -> Bools:
    """An acyclic graph in which causes come first."""
    links, rootless = np.zeros((size, size), dtype=bool), parts.rng.uniform(0.55, 1)
    for effect in range(1, size):
        if effect == size - 1 or parts.chance(rootless):
            count = min(effect, most, 1 + parts.rng.poisson(0.6))
            links[parts.rng.choice(effect, count, replace=False), effect] = True
    return links
