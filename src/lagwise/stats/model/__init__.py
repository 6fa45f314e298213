"""The fitted dynamic model, in arrays: its equations, its links, and running it forward."""

from lagwise.stats.model.columns import HIDDEN, ModelColumns
from lagwise.stats.model.contrasts import response_curves
from lagwise.stats.model.dynamic import DynamicModel
from lagwise.stats.model.equation import Equation, pack_equations, unpack_equations
from lagwise.stats.model.links import LinkReadings, read_links
from lagwise.stats.model.recursion import Predictor

__all__ = [
    "HIDDEN",
    "DynamicModel",
    "Equation",
    "LinkReadings",
    "ModelColumns",
    "Predictor",
    "pack_equations",
    "read_links",
    "response_curves",
    "unpack_equations",
]
