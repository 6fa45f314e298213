"""The cores and the device to compute on."""

import os
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded for the thread limit to reach it)
from threadpoolctl import threadpool_limits

from lagwise.errors import SettingError


def count_jobs(jobs: Any) -> int:
    """How many threads to use: `jobs`, or all the cores that this process may use."""
    if jobs is None or jobs == -1:
        from joblib import cpu_count

        return int(cpu_count())
    if isinstance(jobs, bool) or not isinstance(jobs, Integral) or int(jobs) < 1:
        raise SettingError(f"jobs must be a whole number, 1 or more, not {jobs!r}.")
    return int(jobs)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: cores are not oversubscribed, and sums keep their order."""
    limit: AbstractContextManager[Any] = threadpool_limits(1, user_api="blas")
    return limit


def choose_device(device: str, uses_jax: bool, jobs: int) -> str:
    """ "cpu" or "gpu". Only the JAX methods can use a GPU."""
    if device not in ("auto", "cpu", "gpu"):
        raise SettingError(f"device must be 'auto', 'cpu' or 'gpu', not {device!r}.")
    if not uses_jax:
        if device == "gpu":
            raise SettingError("Only the neural methods can use a GPU. Leave the device out.")
        return "cpu"
    found = _start_jax(jobs)
    if device == "gpu" and found != "gpu":
        raise SettingError(
            "JAX finds no GPU. Install lagwise with its [gpu] extra, or use --device cpu."
        )
    return "gpu" if found == "gpu" and device != "cpu" else "cpu"


def _start_jax(jobs: int) -> str:
    """JAX's default platform. XLA sizes its thread pool from NPROC, once, when it starts."""
    import jax

    before = os.environ.get("NPROC")
    os.environ["NPROC"] = str(jobs)
    try:
        return str(jax.default_backend())
    finally:
        del os.environ["NPROC"]
        if before is not None:
            os.environ["NPROC"] = before
