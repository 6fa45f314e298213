"""Dates and times of day as people write them."""

import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagwise.arrays import Array, Floats
from lagwise.data.names import flag, quoted
from lagwise.data.table import Text, spelled
from lagwise.data.time.zones import ZONE, zone_offsets
from lagwise.errors import DataError

DAY = 86_400.0
MONTH = 365.25 * DAY / 12
NO_DATE = np.datetime64("NaT", "us")

_MONTH_NAMES = (
    "january januar janvier janv enero ene jän",
    "february februar février févr febrero",
    "march märz mär mrz mars marzo",
    "april avril avr abril abr",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet juil julio",
    "august août agosto ago",
    "september sept septembre septiembre",
    "october oktober okt octobre octubre",
    "november novembre noviembre",
    "december dezember dez décembre déc diciembre dic",
)
MONTHS = {
    name: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in (names[:3], *names.split())
}
WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"

_TIME = (
    r"(?P<hour>\d{1,2})[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?"
)
_STAMP = rf"^(?P<date>.*?[\d日])(?:(?:t|[ ,_]+|,? at ){_TIME}\s*(?P<zone>{ZONE}))?$"
_STAMP_PATTERN, _TIME_PATTERN = re.compile(_STAMP), re.compile(_TIME)

Day = tuple[int, int, int]  # year (below 100 if written with two digits), month, day
Where = Callable[[int], str]
_ORDERS = ("dmy", "mdy", "ymd")


def is_date(cell: str) -> bool:
    found = _STAMP_PATTERN.match(cell.lower()) if len(cell) < 60 else None
    return any(_readings(found["date"] if found else cell.lower()[:60]))


def is_time_of_day(cell: str) -> bool:
    return bool(_TIME_PATTERN.fullmatch(cell.lower())) and not re.fullmatch(r"\d+\.\d+", cell)


def mostly(text: Text, test: Callable[[str], bool]) -> bool:
    sample = text.sample()
    return 2 * sum(map(test, sample)) > len(sample)


def read_dates(
    text: Text, order: str | None, where: Where, hours: Callable[[], Array] | None = None
) -> tuple[Array, Array | None, str]:
    """Local dates and times, the offsets of their zones, and a remark on how they were read.

    `hours` gives the times of day in another column, which may settle the order of day and month.
    """
    try:
        return text.spread(_array(text.words.cast(pa.timestamp("us"))), NO_DATE), None, ""
    except pa.ArrowInvalid:
        words = pc.utf8_lower(text.words)
    parts = pc.extract_regex(words, _STAMP)
    days = Text.of(pc.coalesce(pc.struct_field(parts, "date"), words))
    per_order = zip(*map(_readings, days.words.to_pylist()), strict=True)
    time_of_day = as_duration(np.nan_to_num(_seconds(parts), posinf=np.nan))
    readings = {
        name: days.spread(_dates(one), NO_DATE) + time_of_day
        for name, one in zip(_ORDERS, per_order, strict=True)
    }
    chosen, remark = _choose(text, readings, order, where, hours)
    offsets = text.spread(zone_offsets(Text.of(pc.struct_field(parts, "zone"))), 0)
    return text.spread(readings[chosen], NO_DATE), offsets if offsets.any() else None, remark


def read_times_of_day(text: Text, where: Where) -> Array:
    seconds = _seconds(pc.extract_regex(pc.utf8_lower(text.words), f"^{_TIME}$"), hours=99)
    if not np.isfinite(seconds).all():
        row = int(np.argmax(text.spread(~np.isfinite(seconds), False)))
        raise DataError(
            f"{quoted(spelled(text, row))} in {where(row)} is not a time of day like the rest of "
            "the column. Correct or remove that row."
        )
    return as_duration(text.spread(seconds, np.nan))


def as_duration(seconds: Floats) -> Array:
    known = np.abs(seconds) < 1e12
    micro = np.rint(np.where(known, seconds, 0) * 1e6).astype("timedelta64[us]")
    return np.where(known, micro, np.timedelta64("NaT", "us"))


def from_parts(year: Floats, month: Floats | float = 1, day: Floats | float = 1) -> Array:
    """Dates from numbers; no date where the calendar has none."""
    year, month, day = np.broadcast_arrays(year, month, day)
    known = (year >= 1) & (year <= 9999) & np.isin(month, range(1, 13)) & np.isin(day, range(1, 32))
    months = np.where(known, 12 * (year - 1970) + month - 1, 0).astype(np.int64).astype("M8[M]")
    dates = months.astype("M8[D]") + np.where(known, day - 1, 0).astype(np.int64).astype("m8[D]")
    return np.where(known & (dates.astype("M8[M]") == months), dates.astype("M8[us]"), NO_DATE)


def full_years(years: Floats) -> Floats:
    """Two-digit years in the centuries that keep them together, and out of the far future."""
    short = np.unique(years[years < 100])
    if not len(short):
        return years
    first = short[np.argmax(np.diff(short, prepend=short[-1] - 100))]
    running = np.where(years < first, years + 100, years)
    century = 2000 if 2000 + running[years < 100].max() <= date.today().year + 10 else 1900
    return np.where(years < 100, running + century, years)


def _array(values: pa.Array) -> Array:
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _field(parts: pa.Array, name: str, absent: float = np.nan) -> Floats:
    text = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
    return _array(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()).fill_null(absent))


def _seconds(parts: pa.Array, hours: int = 24) -> Floats:
    """Seconds since midnight: NaN where no time is written, infinite where it is impossible."""
    hour, minute, second = (
        _field(parts, "hour"),
        _field(parts, "minute"),
        _field(parts, "second", 0),
    )
    half = _array(pc.struct_field(parts, "half").fill_null(""))
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    impossible = (hour > hours) | (minute > 59) | (second >= 61)
    return np.where(impossible, np.inf, 3600 * hour + 60 * minute + second)


@lru_cache(maxsize=4096)
def _readings(text: str) -> tuple[Day | None, ...]:
    """What a date means if it is day first, month first or year first."""
    text = re.sub(rf"^{WEEKDAY}\b\.?,?|(?<=\d)(?:st|nd|rd|th)\b|[年月日]|\bde\b", " ", text).strip()
    tokens = re.findall(r"[0-9]+|[^\W\d_]+", text)
    if re.search(r"[^\w\s/.,:'-]|^-", text) or not 1 <= len(tokens) <= 3:
        return (None,) * 3
    shape = "".join(map(_token_kind, tokens))
    numbers = [int(token) if token.isdecimal() else MONTHS.get(token, 0) for token in tokens]
    if shape in ("nnY", "nnn"):
        a, b, c = numbers
        year_first = shape == "nnn" and len(tokens[0]) == 2 and ("-" in text or a > 31)
        if len(tokens[2]) == 1 or (shape == "nnn" and (":" in text or "," in text)):
            return (None,) * 3
        return _valid(c, b, a), _valid(c, a, b), _valid(a, b, c) if year_first else None
    if shape in ("Yn", "nY") and ("." in text or "," in text):  # a plain number
        return (None,) * 3
    return (_only_reading(shape, numbers),) * 3


def _token_kind(token: str) -> str:
    if token.isdecimal():
        return {1: "n", 2: "n", 4: "Y", 8: "C"}.get(len(token), "?")
    return "b" if token in MONTHS else token if token in "qmwh" and len(token) == 1 else "?"


def _only_reading(shape: str, numbers: list[int]) -> Day | None:
    match shape, numbers:
        case ("Ynn" | "Ybn", [year, month, day]) | ("nbY" | "nbn", [day, month, year]):
            return _valid(year, month, day)
        case "bnY" | "bnn", [month, day, year]:
            return _valid(year, month, day)
        case ("Yn" | "Yb", [year, month]) | ("nY" | "bY" | "bn", [month, year]):
            return _valid(year, month, 1)
        case "Ymn", [year, _, month]:
            return _valid(year, month, 1)
        case ("Yqn", [year, _, part]) | ("qnY", [_, part, year]) | ("nqY", [part, _, year]):
            return _valid(year, 3 * part - 2, 1)
        case "Yhn", [year, _, part]:
            return _valid(year, 6 * part - 5, 1)
        case "Ywn", [year, _, week] if 1 <= week <= 53 and 1 < year < 9999:
            monday = date.fromordinal(date.fromisocalendar(year, 1, 1).toordinal() + 7 * week - 7)
            return monday.year, monday.month, monday.day
        case "C", [digits]:
            return _valid(digits // 10_000, digits // 100 % 100, digits % 100)
    return None


def _valid(year: int, month: int, day: int) -> Day | None:
    return (year, month, day) if 1 <= month <= 12 and 1 <= day <= 31 else None


def _dates(days: tuple[Day | None, ...]) -> Array:
    year, month, day = np.array([one or (np.nan,) * 3 for one in days], dtype=float).T
    return from_parts(full_years(year), month, day)


def _choose(
    text: Text,
    readings: dict[str, Array],
    order: str | None,
    where: Where,
    hours: Callable[[], Array] | None,
) -> tuple[str, str]:
    """The order of day and month: the only one that fits, or the one that makes a regular clock."""
    failures = {name: int(np.isnat(dates).sum()) for name, dates in readings.items()}
    best = order or min(failures, key=failures.__getitem__)
    if failures[best]:
        row = int(np.argmax(text.spread(np.isnat(readings[best]), False)))
        raise DataError(
            f"{quoted(spelled(text, row))} in {where(row)} is not a date"
            f"{f' in the order {order}' if order else ' like the rest of the column'}. Correct "
            "or remove that row; a heading or a total cannot stand among the data."
        )
    rivals = [
        name
        for name in _ORDERS
        if not failures[name] and not np.array_equal(readings[name], readings[best])
    ]
    if order or not rivals:
        return best, ""
    extra = hours() if hours else np.timedelta64(0, "us")
    ranked = sorted(
        (_regularity(text.spread(readings[name], NO_DATE) + extra), name)
        for name in [best, *rivals]
    )
    (runner_up, other), (score, best) = ranked[-2:]
    if score < 0.1 or score < 1.5 * runner_up:
        row = int(np.argmax(text.spread(readings[best] != readings[other], False)))
        one, two = (spelled(readings[name], text.codes[row]) for name in (best, other))
        raise DataError(
            f"{quoted(spelled(text, row))} in {where(row)} could be {one} or {two}. Give 'dmy' "
            f"(day first), 'mdy' (month first) or 'ymd' to {flag('date_order')}."
        )
    first = {"dmy": "day", "mdy": "month", "ymd": "year"}[best]
    return best, f"Dates were read {first} first, which alone gives a regular clock."


def _regularity(times: Array) -> float:
    """How full the clock is, and how closely the rows follow it: 1 at best."""
    ticks = times[~np.isnat(times)].astype(np.int64)
    moves, apart = np.diff(ticks), np.diff(np.unique(ticks))
    if not len(apart):
        return 1.0
    step = np.median(apart)
    in_order = np.mean(np.abs(moves[moves != 0]) <= 4 * step)
    return float(min(1, step / apart.mean()) * (1 + in_order) / 2)
