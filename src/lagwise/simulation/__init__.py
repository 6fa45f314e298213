"""Systems whose causal graph is known, and the scoring of a result against such a graph."""

from lagwise.simulation.catalogue import SYSTEMS, System, simulate
from lagwise.simulation.outcome import Simulation
from lagwise.simulation.scoring import Scores, roc_curve, score
from lagwise.simulation.systems.independent import NUISANCES

__all__ = [
    "NUISANCES",
    "SYSTEMS",
    "Scores",
    "Simulation",
    "System",
    "roc_curve",
    "score",
    "simulate",
]
