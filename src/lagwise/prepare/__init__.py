"""The fitted preparation that every method draws on."""

from lagwise.prepare.encoding import Encoding, differenced
from lagwise.prepare.fit import TREATMENTS, Adjust, fit_preparation
from lagwise.prepare.preparation import Preparation
from lagwise.prepare.view import Prepared

__all__ = [
    "TREATMENTS",
    "Adjust",
    "Encoding",
    "Preparation",
    "Prepared",
    "differenced",
    "fit_preparation",
]
