"""Patterns as plain values, for saving, and back."""

from dataclasses import fields
from typing import Any

from lagwise.prepare.calendar import Calendar
from lagwise.prepare.patterns import (
    Cycle,
    Hum,
    Pattern,
    Ramp,
    Seasonal,
    Shift,
    SpecialDay,
    Template,
    Trend,
    Wave,
)

_FORMS = {form.__name__: form for form in (Trend, Ramp, Shift, Wave, Template, Hum, SpecialDay)}


def pattern_record(pattern: Pattern) -> dict[str, Any]:
    """A pattern as plain values. The calendar, which all share, is left out."""
    record = {one.name: getattr(pattern, one.name) for one in fields(pattern)}
    record.pop("calendar", None)
    if isinstance(pattern, Seasonal):
        record["cycle"] = [pattern.cycle.frequency, pattern.cycle.calendar is not None]
    return {"form": type(pattern).__name__} | record


def pattern_from(record: dict[str, Any], calendar: Calendar | None) -> Pattern:
    """The inverse of `pattern_record`. A record with no form is of format 1."""
    if "form" not in record:
        value, trial = record["value"], record["trial"]
        if record["kind"] == "trends":
            return Trend(value, record["start"], record["stop"], trial=trial)
        if record["kind"] == "shifts":
            return Shift(value, trial=trial)
        return Wave(value, Cycle(value), trial=trial)
    record = frozen(record)
    form = _FORMS[record.pop("form")]
    if "cycle" in record:
        frequency, local = record["cycle"]
        record["cycle"] = Cycle(frequency, calendar if local else None)
    if form is SpecialDay:
        record["calendar"] = calendar
    return form(**record)


def frozen(record: dict[str, Any]) -> dict[str, Any]:
    """JSON's lists as tuples."""

    def freeze(value: Any) -> Any:
        return tuple(map(freeze, value)) if isinstance(value, list) else value

    return {name: freeze(value) for name, value in record.items()}
