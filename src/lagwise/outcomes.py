"""The class of each study's answer, in one place for annotations and `isinstance`."""

from lagwise.result.discovery import Result
from lagwise.studies.compare import Comparison
from lagwise.studies.contrast import Contrast
from lagwise.studies.effects_result import Effects
from lagwise.studies.evolve import Evolution
from lagwise.studies.explain import Explanation
from lagwise.studies.forecast import Forecast
from lagwise.studies.inspect import Inspection

__all__ = [
    "Comparison",
    "Contrast",
    "Effects",
    "Evolution",
    "Explanation",
    "Forecast",
    "Inspection",
    "Result",
]
