"""Dates and times of day as people write them, and the even clock behind a local one."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.errors import DataError
from lagwise.io.names import flag, quoted
from lagwise.io.numerals import matches
from lagwise.io.table import Cells, Text, spelled

ZONE = r"(?:z|utc|gmt|me?s?z|[a-z]{1,3}t)?\s*(?:[+-]\d\d?(?::?\d\d)?)?"
_SUMMER = r"[a-z]{1,2}dt|[cemw]est|mesz|bst|ist"
_KNOWN = rf"{_SUMMER}|[cemw]et|mez|(a[ceku]?|[cemp]|nz)st|(utc|gmt)([+-][\d:]+)?|[+-]\d\d:\d\d"
_HOUR = np.timedelta64(3_600_000_000, "us")
_NONE = 0 * _HOUR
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
    r"(?P<hour>\d{1,2})[:.h](?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?"
)
_STAMP = rf"^(?P<date>.*?[\d日])(?:(?:t|[ ,_]+|,? at ){_TIME}\s*(?P<zone>{ZONE}))?$"
_COMPACT = r"^(\d{8})[t:_ ](\d\d)(\d\d)"  # 20240131T1830
_FILLER = re.compile(rf"^{WEEKDAY}\b\.?,?|(?<=\d)(?:st|nd|rd|th)\b|[年月日]|\bde\b")
_NO_DATE = re.compile(r"\D*|-?\d*[.,]\d*(e.*)?|\D?\d{1,4}")
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+")
_YEAR = re.compile(r"(?i)(?:x|y|yr|fy)?(1[5-9]\d\d|2[01]\d\d)(?: \[.*\])?")
_LAST_SHORT_YEAR = 2049  # where spreadsheets, too, end the years that have two digits
Where = Callable[[int], str]
_ORDERS = ("dmy", "mdy", "ymd")
# By the shape of a date: Y has four digits, n one or two, b is a month's name. One format for each
# of the orders, or one for all.
_FORMATS = {
    "nnY": ("%d %m %Y", "%m %d %Y", None),
    "nnn": ("%d %m %y", "%m %d %y", None),
    "n-n-n": ("%d %m %y", "%m %d %y", "%y %m %d"),
    **{"Ynn": "%Y %m %d", "Ybn": "%Y %m %d", "nbY": "%d %m %Y", "nbn": "%d %m %y"},
    **{"bnY": "%m %d %Y", "bnn": "%m %d %y", "bY": "%m %Y", "bn": "%m %y"},
    **{"Yn": "%Y %m", "Yb": "%Y %m", "nY": "%m %Y", "Ywn": "%G w %V %u", "C": "%Y%m%d"},
}
_MONTHS_IN = {"m": 1, "q": 3, "h": 6, "s": 6}


def as_zones(text: Text) -> Text | None:
    """The column if it holds one place's zones, such as CET and CEST, with any slips mended."""
    if len(text.words) > 5:
        return None
    zones = text.keeping(matches(pc.utf8_lower(text.words), f"^({_KNOWN})$"))
    if len(zones.words) > 2 or np.mean(zones.codes >= 0) < 0.9:
        return None
    return Text(
        pd.Series(zones.codes).replace(-1, np.nan).ffill().bfill().to_numpy(int), zones.words
    )


def zone_offsets(zones: Text) -> Array:
    """How far each zone is ahead of UTC if it says so in figures, else of its standard time."""
    minutes = []
    for zone in zones.words.to_pylist():
        if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
            minutes.append(int(found[1] + "1") * (60 * int(found[2]) + int(found[3] or 0)))
        else:
            minutes.append(60 * bool(re.fullmatch(_SUMMER, zone.lower())))
    return zones.spread(np.array(minutes, dtype="m8[m]").astype("m8[us]"), _NONE)


def is_finer_than_days(times: Array) -> bool:
    """Such a clock has even steps in UTC. A coarser one has them in its local dates."""
    moves = np.diff(np.unique(times[~np.isnat(times)][:10_000]))
    return not len(moves) or bool(np.median(moves) < 22 * _HOUR)


def summer_offsets(group: Ints, times: Array) -> Array | None:
    """The hour of summer time in local times that name no zone, if the rows show its end.

    Summer time ends where, at night, the clock falls back by an hour. It starts where, at night
    and months away from an end, the clock leaps by one.
    """
    order = np.argsort(group, kind="stable")
    within = np.diff(group[order]) == 0
    if np.median(np.diff(times[order])[within]) < _NONE:
        order, within = order[::-1], within[::-1]
    local, group = times[order], group[order]
    jumps = np.diff(local)
    step = np.median(jumps[within])
    if not _NONE < step <= _HOUR:
        return None
    hour = (local[:-1] + step).astype("M8[h]").astype(np.int64) % 24
    at_night = within & (hour <= 4)
    ends = at_night & (abs(jumps - step + _HOUR) < step / 2)
    starts = at_night & (abs(jumps - step - _HOUR) < step / 2) & (hour <= 3)
    # Clocks change on one day of a weekend in spring and autumn, and 4 to 9 months apart.
    days, months = (local[1:].astype(f"M8[{unit}]").astype(np.int64) for unit in "DM")
    ends &= np.isin(months % 12 + 1, (2, 3, 4, 9, 10, 11)) & ((days + 3) % 7 >= 4)
    if not ends.any():
        return None
    before_end = (days[np.argmax(ends)] - days) % 365.25
    starts &= (before_end > 120) & (before_end < 270) & ((days - days[np.argmax(ends)]) % 7 == 0)
    _, first = np.unique(days[starts | ends], return_index=True)
    to_summer = starts[starts | ends][first]
    moment = local[1:][starts | ends][first]
    last = np.searchsorted(moment, local, side="right") - 1
    summer = np.where(last < 0, ~to_summer[0], to_summer[last])
    for row in np.flatnonzero(ends).tolist():  # the first pass through the repeated hour
        passed = slice(max(0, row + 1 - int(_HOUR / step + 0.5)), row + 1)
        summer[passed] |= group[passed] == group[row]
    offsets = np.empty(len(times), dtype="m8[us]")
    offsets[order] = summer * _HOUR
    return offsets


def are_dates(cells: Sequence[str]) -> Bools:
    dated = np.array([_NO_DATE.fullmatch(cell) is None for cell in cells], dtype=bool)
    days, _ = _split(pa.array(compress(cells, dated), pa.string()))
    dated[dated] = days.spread(np.any(~np.isnat(_readings(days.words.to_pylist())), axis=0), False)
    return dated


def are_times_of_day(cells: Sequence[str]) -> Bools:
    fits = [re.fullmatch(_TIME, c.lower()) and not re.fullmatch(r"\d+\.\d+", c) for c in cells]
    return np.array(list(map(bool, fits)), dtype=bool)


def holds_dates(cells: Cells) -> bool:
    return mostly(cells, are_dates) if isinstance(cells, Text) else cells.dtype.kind == "M"


def holds_times_of_day(cells: Cells) -> bool:
    if not isinstance(cells, Text):
        return cells.dtype.kind == "m"
    # 05.03.21 could be either, but a column of times soon has one that is no date.
    return mostly(cells, are_times_of_day) and not are_dates(cells.sample()).all()


def mostly(text: Text, test: Callable[[list[str]], Any]) -> bool:
    """Whether most of a sample of the column passes a test of many cells."""
    sample = text.sample()
    return bool(2 * np.sum(test(sample)) > len(sample))


def period_names(names: Sequence[str]) -> dict[int, str]:
    """The names that are years or dates, by position, if there are enough to be a clock."""
    found = {}
    for position, (name, dated) in enumerate(zip(names, are_dates(names), strict=True)):
        if year := _YEAR.fullmatch(name):
            found[position] = year[1]
        elif dated and len(name) > 5 and not name.isdigit():
            found[position] = name
    years = [int(name) for name in found.values() if name.isdigit()]
    steps = Counter(later - earlier for earlier, later in pairwise(years))
    steady = not steps or (2 * max(steps.values()) > len(years) and min(steps) * max(steps) > 0)
    enough = len(found) >= max(5, sum(map(bool, names)) / 2)
    return found if enough and steady and len(set(found.values())) == len(found) else {}


def read_dates(
    text: Text, order: str | None, where: Where, hours: Callable[[], Array] | None = None
) -> tuple[Array, Array | None, str]:
    """Local dates and times, the offsets of their zones, and a remark on how they were read.

    `hours` gives the times of day in another column, which may settle the order of day and month.
    """
    utc = pc.all(pc.ends_with(text.words, "Z")).as_py()
    with suppress(pa.ArrowInvalid):
        stamps = text.words.cast(pa.timestamp("us", "UTC" if utc else None))
        return text.spread(np.asarray(stamps.cast(pa.timestamp("us"))), NO_DATE), None, ""
    days, parts = _split(text.words)
    per_order = _readings(days.words.to_pylist())
    time_of_day = as_duration(np.nan_to_num(_seconds(parts), posinf=np.nan))
    readings = {
        name: days.spread(one, NO_DATE) + time_of_day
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
    """Two-digit years in the centuries that keep them together, and end by 2049."""
    short = np.unique(years[years < 100])
    if not len(short):
        return years
    first = short[np.argmax(np.diff(short, prepend=short[-1] - 100))]
    running = np.where(years < first, years + 100, years)
    century = 2000 if 2000 + running[years < 100].max() <= _LAST_SHORT_YEAR else 1900
    return np.where(years < 100, running + century, years)


def _split(stamps: pa.Array) -> tuple[Text, pa.Array]:
    """The date of each stamp, and the fields of its time and zone."""
    words = pc.replace_substring_regex(pc.utf8_lower(stamps), _COMPACT, r"\1 \2:\3")
    parts = pc.extract_regex(words, _STAMP)
    return Text.of(pc.coalesce(pc.struct_field(parts, "date"), words)), parts


def _field(parts: pa.Array, name: str, absent: float = np.nan) -> Floats:
    text = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
    return np.asarray(
        pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()).fill_null(absent)
    )


def _seconds(parts: pa.Array, hours: int = 24) -> Floats:
    """Seconds since midnight: NaN where no time is written, infinite where it is impossible."""
    hour, minute = _field(parts, "hour"), _field(parts, "minute")
    second = _field(parts, "second", absent=0)
    half = np.asarray(pc.struct_field(parts, "half").fill_null(""))
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    impossible = (hour > hours) | (minute > 59) | (second >= 61)
    return np.where(impossible, np.inf, 3600 * hour + 60 * minute + second)


def _readings(days: Sequence[str]) -> Array:
    """(3, days): what each date means if it is day first, month first or year first."""
    readings = np.full((3, len(days)), NO_DATE)
    groups = defaultdict(list)
    for position, day in enumerate(days):
        shape, spelling = _shape(day)
        groups[shape].append((position, spelling))
    for shape in groups.keys() & _FORMATS.keys():
        positions, spellings = map(list, zip(*groups[shape], strict=True))
        formats = _FORMATS[shape]
        by_order = [(slice(3), formats)] if isinstance(formats, str) else enumerate(formats)
        for order, form in by_order:
            if form:
                dates = pd.to_datetime(spellings, format=form, errors="coerce")
                year = full_years(dates.year.to_numpy(float) % 100) if "%y" in form else dates.year
                readings[order, positions] = from_parts(year, dates.month, dates.day)
    return readings


def _shape(day: str) -> tuple[str, str]:
    """The key to a date's formats, and the date as numbers with spaces between them."""
    day = _FILLER.sub(" ", day).strip()
    tokens = _TOKEN.findall(day)
    if not 1 <= len(tokens) <= 3 or re.search(r"[^\w\s/.,:'-]|^-", day):
        return "", ""
    shape = "".join(map(_token_kind, tokens))
    if found := re.fullmatch(r"Y[mqhs]n|qnY|nqY", shape):  # the nth month, quarter or half
        year, part = (tokens[found[0].index(kind)] for kind in "Yn")
        return "Yn", f"{year} {_MONTHS_IN[shape.strip('Yn')] * (int(part) - 1) + 1}"
    if shape == "nnn" and (len(tokens[2]) == 1 or ":" in day or "," in day):
        return "", ""
    if shape in ("Yn", "nY") and ("." in day or "," in day):  # a plain number
        return "", ""
    if shape == "nnn" and len(tokens[0]) == 2 and ("-" in day or int(tokens[0]) > 31):
        shape = "n-n-n"
    numbers = [str(MONTHS.get(token, token)) for token in tokens]
    return shape, " ".join(numbers + ["1"] * (shape == "Ywn"))


def _token_kind(token: str) -> str:
    if token.isdecimal():
        return {1: "n", 2: "n", 4: "Y", 8: "C"}.get(len(token), "?")
    return "b" if token in MONTHS else token if token in "qmwhs" and len(token) == 1 else "?"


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
