"""Running a method's three stages: on threads or on a cluster, with finished blocks kept."""

from lagwise.run.checkpoint import Checkpoint
from lagwise.run.runner import run_method

__all__ = ["Checkpoint", "run_method"]
