"""Series of a few states: their symbols, counts, parents and probabilities."""

from lagwise.stats.discrete.search import ParentSearch, StateTable

__all__ = ["ParentSearch", "StateTable"]
