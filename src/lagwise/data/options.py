"""The reading options, checked once."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from lagwise.data.names import flag, listed, quoted
from lagwise.data.panel import Label
from lagwise.errors import SettingError

_LAYOUTS = {name: name for name in ("wide", "long", "across")}
_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ","}
_DATE_ORDERS = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd", "day-first": "dmy", "month-first": "mdy"}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

NONE = ("none",)  # as time, trial or missing: do not look for one
BY_FILE = ("file",)  # as trial: each file or sheet is one


@dataclass(frozen=True)
class Options:
    """The arguments of `read`, with every "one or several" as a tuple."""

    encoding: str | None
    sheets: tuple[Label, ...]
    missing: tuple[str, ...]
    layout: str | None
    time: tuple[Label, ...]
    trial: tuple[Label, ...]
    columns: tuple[Label, ...]
    targets: tuple[Label, ...]
    decimal: str | None
    date_order: str | None
    resample: str | None
    separator: str | None

    @classmethod
    def check(cls, **given: Any) -> "Options":
        return cls(
            encoding=_encoding(given["encoding"]),
            sheets=several(given["sheet"]),
            missing=tuple(str(word).strip() for word in several(given["missing"])),
            layout=_choice(given["layout"], _LAYOUTS, "layout"),
            time=several(given["time"]),
            trial=several(given["trial"]),
            columns=several(given["columns"]),
            targets=several(given["targets"]),
            decimal=_choice(given["decimal"], _DECIMALS, "decimal"),
            date_order=_choice(given["date_order"], _DATE_ORDERS, "date_order"),
            resample=None if given["resample"] is None else str(given["resample"]),
            separator=_separator(given["separator"]),
        )

    def asks_for(self, label: Label) -> bool:
        """Whether the user named this column as a series."""
        return str(label).casefold() in {str(n).casefold() for n in self.columns + self.targets}


def several(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _choice(value: object, choices: Mapping[str, str], option: str) -> str | None:
    if value is None:
        return None
    if str(value).lower() not in choices:
        raise SettingError(f"{flag(option)} is {listed(choices, 'or')}, not {quoted(value)}.")
    return choices[str(value).lower()]


def _encoding(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise SettingError(
            f"{flag('encoding')} is the name of an encoding, such as utf-8, cp1251 or shift_jis, "
            f"not {quoted(name)}."
        ) from None
    return codecs.lookup(name).name


def _separator(value: object) -> str | None:
    if value is None:
        return None
    mark = _SEPARATORS.get(str(value).lower(), str(value))
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise SettingError(
            f"{flag('separator')} is one character, 'tab' or 'space', not {quoted(value)}."
        )
    return mark
