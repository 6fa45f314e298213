"""The default method: a search over nonlinear terms, with tests that charge for the search."""

from lagwise.method.auto.method import Auto

__all__ = ["Auto"]
