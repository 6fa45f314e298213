"""JAX, loaded on first use, and only where it can run."""

import os
import sys
from types import ModuleType

from lagwise.errors import SettingError

_forked_from_jax = False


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
