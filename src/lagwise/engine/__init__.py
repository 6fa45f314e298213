"""Running a method's three stages: on threads or on a cluster, with finished blocks kept."""

from lagwise.engine.checkpoint import Checkpoint
from lagwise.engine.runner import run_method

__all__ = ["Checkpoint", "run_method"]
