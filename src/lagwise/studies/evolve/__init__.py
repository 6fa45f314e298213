"""How the links change over time."""

from lagwise.studies.evolve.evolution import Evolution
from lagwise.studies.evolve.study import evolve

__all__ = ["Evolution", "evolve"]
