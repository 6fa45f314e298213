"""Columns that are not series, and the rows that `where` picks by them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Bools
from lagwise.errors import DataError, SettingError
from lagwise.io.names import find, flag, listed, locate, quoted, series_of
from lagwise.io.options import Options, several
from lagwise.io.panel import Extra, Label, Panel
from lagwise.io.time.dates import MONTHS

_CALENDAR = ("year", "quarter", "season", "month", "day", "weekday", "hour", "minute")
_SEASONS = ("DJF", "MAM", "JJA", "SON")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def column_of(panel: Panel, name: Label, role: str = "column") -> Extra:
    """A column by name: one that is not a series, a series, or a part of the local calendar."""
    columns = [*panel.extras, *map(panel.as_extra, range(panel.n_series))]
    times = panel.local_times
    dated = times is not None and times.dtype.kind == "M"
    if panel.clock and times is not None and not dated:
        columns.append(Extra(panel.clock.name, times))
    if panel.trial_names and "trial" not in [str(one.label).casefold() for one in columns]:
        columns.append(Extra("trial", panel.trial.astype(float), panel.trial_names))
    labels, part = [column.label for column in columns], str(name).strip().casefold()
    if part not in _CALENDAR or part in [str(label).casefold() for label in labels]:
        return columns[find(labels, name, role)]
    if not dated:
        raise SettingError(f"The {role} {quoted(name)} is not a column, and the data has no dates.")
    clock = pd.DatetimeIndex(times)
    values = clock.month % 12 // 3 if part == "season" else getattr(clock, part)
    words = {"season": _SEASONS, "weekday": _WEEKDAYS}.get(part, ())
    return Extra(part, np.asarray(values, dtype=float), words)


def in_logs(panel: Panel, names: Any) -> Panel:
    """The panel with the named series in logarithms. Those that are so already stay."""
    positions = sorted({locate(panel, name, "series to take logs of") for name in several(names)})
    if not (positions := [one for one in positions if not panel.series[one].logged]):
        return panel
    series, values = list(panel.series), panel.values.copy(order="F")
    for position in positions:
        if series[position].categories:
            raise DataError(
                f"{quoted(series[position].label)} holds categories, which have no logarithm. "
                f"Leave it out of {flag('logs')}."
            )
        series[position] = replace(series[position], logged=True)
        values[:, position] = series[position].analysed(values[:, position])
    note = (
        f"Analysed as 100 × the natural logarithm, so that sizes read in per cent: "
        f"{listed(series[position].label for position in positions)}."
    )
    return replace(panel, values=values, series=tuple(series), notes=(*panel.notes, note))


def with_wanted_rows(panel: Panel, options: Options, mask: Bools | None) -> Panel:
    """The panel with the rows marked that pass `mask`, which is on its rows, and all conditions."""
    if mask is None and not options.conditions:
        return panel
    if mask is not None and len(mask) != panel.n_rows:
        raise SettingError(
            f"{flag('where')} has {len(mask):,} values, and needs one for each row of the data "
            f"({panel.n_rows:,} as read)."
        )
    tests = [_passes(column_of(panel, name), values) for name, values in options.conditions]
    wanted = np.logical_and.reduce([one for one in (mask, panel.wanted, *tests) if one is not None])
    if not wanted.any():
        raise SettingError(f"No row passes {flag('where')}.")
    said = [f"{name} is {series_of(values, 'or')}" for name, values in options.conditions]
    said += [] if mask is None else ["the mask is true"]
    note = (
        f"Effects are explained only where {series_of(said)}: {wanted.sum():,} of "
        f"{panel.n_rows:,} rows. The other rows still serve as their past."
    )
    return replace(panel, wanted=wanted, notes=(*panel.notes, note))


def _passes(column: Extra, values: tuple[str, ...]) -> Bools:
    codes = [_code(column, value) for value in values]
    if not (passes := np.isin(column.values, codes)).any():
        raise SettingError(
            f"{quoted(column.label)} is never {listed(values, 'or')}. Give {flag('where')} "
            f"{listed(column.levels()[1], 'or', most=12)}."
        )
    return passes


def _code(column: Extra, value: str) -> float:
    """A value as the column holds it."""
    word = value.casefold()
    if column.categories == _WEEKDAYS:
        value = next((day for day in _WEEKDAYS if day[:3].casefold() == word), value)
    if column.categories:
        return find(column.categories, value, f"{column.label} value")
    if str(column.label).casefold() == "month" and word in MONTHS:
        return MONTHS[word]
    try:
        return float({"true": "1", "false": "0"}.get(word, word))
    except ValueError:
        raise SettingError(
            f"{quoted(column.label)} holds numbers, so {flag('where')} cannot ask for "
            f"{quoted(value)}."
        ) from None
