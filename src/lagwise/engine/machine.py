"""The cores and the device to compute on."""

import os
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded for the thread limit to reach it)
from threadpoolctl import ThreadpoolController

from lagwise.errors import SettingError
from lagwise.limits import core_count
from lagwise.method.runtime import load_jax


def count_jobs(jobs: int | None) -> int:
    """How many threads to use: `jobs`, or all the cores that this process may use."""
    return core_count() if jobs is None or jobs == -1 else int(jobs)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: cores are not oversubscribed, and sums keep their order."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


_thread_pools = cache(ThreadpoolController)


def choose_device(device: str, uses_jax: bool, jobs: int) -> str:
    """ "cpu" or "gpu". Only the JAX methods can use a GPU."""
    if not uses_jax:
        return "cpu"
    found = _start_jax(jobs)
    if device == "gpu" and found != "gpu":
        raise SettingError(
            "JAX finds no GPU. Install lagwise with its [gpu] extra, or use --device cpu."
        )
    return "gpu" if found == "gpu" and device != "cpu" else "cpu"


def _start_jax(jobs: int) -> str:
    """JAX's default platform. XLA sizes its thread pool from NPROC, once, when it starts."""
    jax = load_jax()
    before = os.environ.get("NPROC")
    os.environ["NPROC"] = str(jobs)
    try:
        return str(jax.default_backend())
    finally:
        del os.environ["NPROC"]
        if before is not None:
            os.environ["NPROC"] = before
