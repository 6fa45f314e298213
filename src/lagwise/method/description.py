"""A method's help: its docstring, with the settings that its base classes describe."""

import inspect
import re
from dataclasses import fields

from lagwise.method.base import Method

# A numpydoc entry: a line of names, perhaps with a type, then indented text.
_ENTRY = re.compile(r"^(?P<names>[\w, ]+?)(?: : .*)?(?:\n    .*)+", re.M)


def inherited_settings(method: type[Method]) -> list[str]:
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
