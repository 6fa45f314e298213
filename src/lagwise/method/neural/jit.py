"""Compiling for fits that take about as long to compile as to run."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar

import jax

T = TypeVar("T")

# These compile sooner, and the code runs no slower.
_ALWAYS: dict[str, Any] = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 1,
}
# This halves the time to compile, but slows a recurrent network by a third.
_UNLESS_RECURRENT = {"xla_cpu_use_fusion_emitters": False}


def jitted(function: Callable[..., T]) -> Callable[..., T]:
    """`jax.jit` for a function whose static first argument says whether it is `recurrent`."""

    @cache
    def compiled(recurrent: bool) -> Any:
        options = _ALWAYS | ({} if recurrent else _UNLESS_RECURRENT) if _options_known() else {}
        return jax.jit(function, static_argnums=0, compiler_options=options)

    @wraps(function)
    def call(static: Any, *arguments: Any) -> T:
        result: T = compiled(static.recurrent)(static, *arguments)
        return result

    return call


@cache
def _options_known() -> bool:
    """XLA's options come and go between releases, and it refuses one that it does not know."""
    try:
        jax.jit(lambda x: x, compiler_options=_ALWAYS | _UNLESS_RECURRENT).lower(0).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
