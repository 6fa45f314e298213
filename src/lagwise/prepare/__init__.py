"""The fitted preparation that every method draws on."""

from lagwise.prepare.fit import TREATMENTS, Adjust, fit_preparation
from lagwise.prepare.preparation import Preparation, Prepared

__all__ = ["TREATMENTS", "Adjust", "Preparation", "Prepared", "fit_preparation"]
