"""The one Numba decorator. Import it only from modules that are themselves loaded on first use."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with `options`, free of the GIL, and cached on disk if that is possible."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home is writable
            return njit(nogil=True, **options)(function)

    return decorate
