"""The values of options, from the text that was typed."""

import csv
import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from lagwise.errors import SettingError
from lagwise.method.registry import build_method


def comma_separated(values: list[str] | None) -> list[str]:
    """The items of "a,b" values. An item with a comma of its own goes in double quotes."""
    rows = csv.reader((value.replace("\n", " ") for value in values or []), skipinitialspace=True)
    return [item for row in rows for item in row if item]


def assignments_of(texts: list[str] | None, usage: str) -> Iterator[tuple[str, str]]:
    """The two sides of each NAME=VALUE. `usage` says what the option takes."""
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise SettingError(f"{usage}, not {text!r}.")
        yield name.strip(), value.strip()


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON if it can be, a list if it has commas, else text."""
    given = assignments_of(assignments, "--set takes NAME=VALUE, such as order=2")
    return {name.replace("-", "_"): _parse_value(value) for name, value in given}


def _parse_value(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        items = comma_separated([text])
        return [_parse_value(item) for item in items] if len(items) > 1 else text


def parse_adjust(text: str | None) -> bool | list[str]:
    text = "all" if text is None else text
    words = {"all": True, "true": True, "none": False, "false": False}
    return words.get(text.lower(), comma_separated([text]))


def parse_pairs(pairs: list[str] | None) -> list[Any]:
    return [tuple(comma_separated([pair])) for pair in pairs or []]


def parse_groups(assignments: list[str] | None) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, members in assignments_of(assignments, "--group takes NAME=A,B, such as V1=O1,O2"):
        groups.setdefault(name, []).extend(comma_separated([members]))
    return groups


def parse_method(text: str, assignments: list[str] | None) -> Any:
    """A method from its name, any NAME=VALUE after that, and those of --set."""
    return _built(text, parse_settings(assignments))


def parse_methods(texts: list[str], assignments: list[str] | None) -> list[Any]:
    """Several methods. Each --set goes to those that have the setting; one of them must."""
    texts, shared = comma_separated(texts), parse_settings(assignments)
    known = [{setting.name for setting in fields(_built(text, {}))} for text in texts]
    unknown = shared.keys() - set().union(*known)
    return [
        _built(text, {name: value for name, value in shared.items() if name in has | unknown})
        for text, has in zip(texts, known, strict=True)
    ]


def _built(text: str, settings: dict[str, Any]) -> Any:
    name, *own = text.split() or [""]
    return build_method(name, settings | parse_settings(own))
