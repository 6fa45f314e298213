"""The reading options, checked once."""

import codecs
import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Bools
from lagwise.errors import SettingError
from lagwise.io.names import flag, is_among, listed, quoted
from lagwise.io.panel import Label

_LAYOUTS = {name: name for name in ("wide", "long", "across")}
_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ","}
_DATE_ORDERS = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd", "day-first": "dmy", "month-first": "mdy"}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

NONE = ("none",)  # as time, trial or missing: do not look for one
BY_FILE = ("file",)  # as trial: each file or sheet is one
AXES = ("trials", "time", "series")
_AXIS_NAMES = {
    "trials": "trial epoch subject run",
    "time": "time row sample",
    "series": "serie channel column variable",
}
_AXES = {
    one + s: axis for axis, names in _AXIS_NAMES.items() for one in names.split() for s in ("", "s")
}

Condition = tuple[Label, tuple[str, ...]]  # a column, and the values that it may have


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
    axes: tuple[str, ...]
    names: tuple[Label, ...]
    rate: float | None
    categorical: tuple[Label, ...]
    carry: tuple[Label, ...]
    conditions: tuple[Condition, ...]
    mask: Bools | None

    @classmethod
    def check(cls, **given: Any) -> "Options":
        conditions = _conditions(given["where"])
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
            axes=_axes(given["axes"]),
            names=tuple(n if isinstance(n, int) else str(n) for n in several(given["names"])),
            rate=_rate(given["rate"]),
            categorical=several(given["categorical"]),
            carry=(*several(given["carry"]), *(name for name, _ in conditions)),
            conditions=conditions,
            mask=None if conditions else _mask(given["where"], given["paths"]),
        )

    def asks_for(self, label: Label) -> bool:
        """Whether the user named this column as a series."""
        return is_among(label, self.columns) or is_among(label, self.targets)

    def carries(self, label: Label) -> bool:
        """Whether the user named this column as something other than a series."""
        return is_among(label, self.carry)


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


def _axes(given: Any) -> tuple[str, ...]:
    words = re.findall(r"\w+", " ".join(map(str, several(given))).lower())
    for word in words:
        if word not in _AXES:
            raise SettingError(
                f"{flag('axes')} names the axes of an array in their order, such as "
                f"'trials,series,time', not {quoted(word)}."
            )
    return tuple(_AXES[word] for word in words)


def _rate(given: Any) -> float | None:
    if given is not None and not (isinstance(given, Real) and 0 < float(given) < np.inf):
        raise SettingError(f"{flag('rate')} is the samples in a second, not {quoted(given)}.")
    return None if given is None else float(given)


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


def _conditions(where: Any) -> tuple[Condition, ...]:
    if isinstance(where, Mapping):
        return tuple((name, tuple(map(str, several(values)))) for name, values in where.items())
    texts = [where] if isinstance(where, str) else where
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return ()
    conditions = []
    for text in texts:
        name, _, values = text.replace("==", "=", 1).partition("=")
        if not (name.strip() and values.strip()) or name.endswith(("<", ">", "!")):
            raise SettingError(
                f"{flag('where')} takes COLUMN=VALUE, such as month=12,1,2, or in Python a boolean "
                f"for each row, not {quoted(text)}."
            )
        cells = next(csv.reader([" ".join(values.splitlines())], skipinitialspace=True))
        conditions.append((name.strip(), tuple(cell.strip() for cell in cells)))
    return tuple(conditions)


def _mask(where: Any, sources: tuple[Any, ...]) -> Bools | None:
    if where is None or (isinstance(where, list | tuple | dict) and not where):
        return None
    if isinstance(where, pd.Series) and sources and isinstance(sources[0], pd.DataFrame):
        index = sources[0].index
        if where.index.is_unique and index.is_unique and index.isin(where.index).all():
            where = where.reindex(index)  # as pandas itself would match them
    by_trial = isinstance(where, list | tuple) and np.ndim(where[0]) > 0
    flat = pd.Series(np.concatenate(where) if by_trial else np.ravel(where)).infer_objects()
    if not (flat.isna() | flat.isin([0, 1, True, False])).all():
        raise SettingError(
            f"{flag('where')} takes a boolean for each row, or COLUMN=VALUE such as month=12,1,2."
        )
    return np.asarray(flat.isin([1, True]))
