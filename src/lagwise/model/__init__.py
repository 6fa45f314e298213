"""The fitted dynamic model, in arrays: its equations, its links, and running it forward."""

from lagwise.model.columns import HIDDEN, ModelColumns
from lagwise.model.dynamic import DynamicModel
from lagwise.model.equation import Equation, pack_equations, unpack_equations
from lagwise.model.estimates import response_curves
from lagwise.model.links import LinkReadings, read_links
from lagwise.model.recursion import Predictor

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
