"""Sparse forecasting networks: a model, a penalty and an objective over one trainer."""

from lagwise.method.neural.methods import CLSTM, CMLP, CRVAE, GCGAN, TCDF, VARLasso

__all__ = ["CLSTM", "CMLP", "CRVAE", "GCGAN", "TCDF", "VARLasso"]
