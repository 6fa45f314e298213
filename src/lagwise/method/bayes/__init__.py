"""Discrete Bayesian networks for time series. The search also serves any other table of states."""

from lagwise.method.bayes.dataset import Dataset
from lagwise.method.bayes.method import BayesNet
from lagwise.method.bayes.network import Network
from lagwise.method.bayes.order import order_series
from lagwise.method.bayes.search import Search

__all__ = ["BayesNet", "Dataset", "Network", "Search", "order_series"]
