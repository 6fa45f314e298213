"""Transfer entropy, and the tests whose delay may vary over time."""

from lagwise.method.entropy.fixed_lag import TE
from lagwise.method.entropy.paavl import PAAVLTE
from lagwise.method.entropy.variable_lag import VLTE, VLGranger

__all__ = ["PAAVLTE", "TE", "VLTE", "VLGranger"]
