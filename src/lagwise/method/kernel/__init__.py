"""Granger tests on nonlinear features of the past."""

from lagwise.method.kernel.kernel_granger import KernelGranger
from lagwise.method.kernel.rbf import RBFGranger

__all__ = ["KernelGranger", "RBFGranger"]
