"""Discrete Bayesian networks for time series."""

from lagwise.method.bayes.method import BayesNet

__all__ = ["BayesNet"]
