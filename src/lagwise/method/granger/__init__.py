"""Linear Granger tests: conditional, pairwise and Toda-Yamamoto."""

from lagwise.method.granger.methods import Granger, PairwiseGranger, TodaYamamoto

__all__ = ["Granger", "PairwiseGranger", "TodaYamamoto"]
