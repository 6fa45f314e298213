"""The cores and the device to compute on. JAX is loaded on first use, and only where it can run."""

import os
import sys
from contextlib import AbstractContextManager
from functools import cache
from types import ModuleType
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded for the thread limit to reach it)
from threadpoolctl import ThreadpoolController

from lagwise.errors import SettingError
from lagwise.limits import core_count

_forked_from_jax = False
_thread_pools = cache(ThreadpoolController)


def load_jax() -> ModuleType:
    """Import JAX.

    Raises
    ------
    SettingError
        If it is not installed, or if this process was forked from one that had used it.
    """
    if _forked_from_jax:
        raise SettingError(
            "The neural methods cannot run in a process that was forked after JAX had started, "
            "since a fork copies none of its threads. Start the workers with "
            'multiprocessing.get_context("spawn"), or fork before the first neural fit.'
        )
    try:
        import jax
    except ImportError as error:
        raise SettingError(
            "The neural methods need JAX, which is not installed. Install it with "
            "`pip install jax` (on an Intel Mac, from conda-forge), or use another method, "
            "such as the default."
        ) from error
    return jax


def _after_fork() -> None:
    global _forked_from_jax
    # Importing JAX starts no thread; its first backend does.
    _forked_from_jax = bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def count_jobs(jobs: int | None) -> int:
    """How many threads to use: `jobs`, or all the cores that this process may use."""
    return core_count() if jobs is None or jobs == -1 else int(jobs)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: cores are not oversubscribed, and sums keep their order."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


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
