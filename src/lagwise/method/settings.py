"""A method's settings: their checks, worded alike for every method, and their help."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from lagwise.errors import SettingError
from lagwise.wording import listed

_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    NoneType: "None",
}

# A numpydoc entry: a line of names, perhaps with a type, then indented text.
_ENTRY = re.compile(r"^(?P<names>[\w, ]+?)(?: : .*)?(?:\n    .*)+", re.M)


def check_types(settings: Any) -> None:
    """Hold each field of a frozen dataclass to its annotation.

    Lists become tuples, a lone item becomes a tuple of one, and NumPy numbers become plain
    ones, so settings from the command line or a saved result equal those typed in Python.
    """
    owner: Any = type(settings)
    hints = _hints(owner)
    for setting in fields(settings):
        value, hint = getattr(settings, setting.name), hints[setting.name]
        try:
            object.__setattr__(settings, setting.name, _conformed(value, hint))
        except TypeError:
            raise SettingError(
                f"The setting {setting.name} must be {_described(hint)}, not {value!r}."
            ) from None


def require_range(
    settings: Any, *names: str, least: float | None = None, most: float | None = None
) -> None:
    """Hold the named settings, where not None, between `least` and `most` inclusive."""
    for name in names:
        value = getattr(settings, name)
        if value is None:
            continue
        if least is not None and value < least:
            raise SettingError(f"The setting {name} must be at least {least:g}, not {value!r}.")
        if most is not None and value > most:
            raise SettingError(f"The setting {name} must be at most {most:g}, not {value!r}.")


@cache
def _hints(owner: type) -> dict[str, Any]:
    return get_type_hints(owner)


def _conformed(value: Any, hint: Any) -> Any:
    origin, options = get_origin(hint), get_args(hint)
    is_flag = isinstance(value, bool | np.bool_)
    if origin in (Union, UnionType):
        for option in options:
            try:
                return _conformed(value, option)
            except TypeError:
                continue
    elif origin is Literal:
        if isinstance(value, str | Integral) and value in options:
            return value
    elif origin is tuple and value is not None:
        if isinstance(value, Mapping):
            value = list(value.items())
        many = isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)
        items = list(value) if many else [value]
        kinds = [options[0]] * len(items) if options[-1] is Ellipsis else options
        if len(kinds) == len(items):
            return tuple(_conformed(item, kind) for item, kind in zip(items, kinds, strict=True))
    elif hint is bool and is_flag:
        return bool(value)
    elif hint is int and isinstance(value, Integral) and not is_flag:
        return int(value)
    elif hint is float and isinstance(value, Real) and not is_flag and np.isfinite(float(value)):
        return float(value)
    elif hint in (str, NoneType) and isinstance(value, hint):
        return value
    raise TypeError


def _described(hint: Any) -> str:
    origin, options = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return listed([_described(option) for option in options], last="or")
    if origin is Literal:
        return listed([repr(option) for option in options], most=20, last="or")
    if origin is tuple:
        return f"a list of ({', '.join(_described(o) for o in options if o is not Ellipsis)})"
    return _WORDS[hint]


def inherited_settings(method: type[Any]) -> list[str]:
    """The lines of a numpydoc section on the settings that the class's own docstring leaves out."""
    missing = {field.name for field in fields(method)}
    lines = []
    for base in method.__mro__:
        for entry in _ENTRY.finditer(inspect.cleandoc(base.__doc__ or "")):
            names = set(entry["names"].split(", "))
            if base is not method and names & missing:
                lines += entry[0].splitlines()
            missing -= names
    return ["", "Other Parameters", "----------------", *lines] if lines else []
