"""Checks of one setting. Each returns the value, or raises a SettingError that names it."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from lagwise.errors import SettingError


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """A whole number from `low` to `high`."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or not low <= value <= high:
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise SettingError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    """A number from `low` to `high`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        raise SettingError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def noise_level(name: str, value: Any) -> float:
    """A standard deviation, which may be zero."""
    return number(name, value, 0, 1e6)


def flag(name: str, value: Any) -> bool:
    """True or false, also as a word in any case."""
    word = str(value).lower()
    if word not in ("true", "false"):
        raise SettingError(f"{name} must be true or false, not {value!r}.")
    return word == "true"


def choice(name: str, value: Any, options: Collection[str]) -> str:
    """One of the `options`."""
    if not isinstance(value, str) or value not in options:
        raise SettingError(f"{name} must be one of {', '.join(options)}, not {value!r}.")
    return value


def several(name: str, value: Any, count: int | None = None) -> list[Any]:
    """A list, which may be given as one item or as words between commas."""
    if isinstance(value, str):
        items: list[Any] = [word.strip() for word in value.split(",")]
    else:
        items = list(value) if isinstance(value, list | tuple) else [value]
    if not items or count not in (None, len(items)):
        raise SettingError(f"{name} must be a list of {count or 'one or more'}, not {value!r}.")
    return items
