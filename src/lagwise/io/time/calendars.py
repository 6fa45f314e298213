"""Dates that are given as numbers: in parts, such as year, month and day, or packed in one."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from lagwise.arrays import Array, Floats
from lagwise.io.names import plain
from lagwise.io.panel import Label
from lagwise.io.table import Cells, RawTable, Text, is_numeric, is_whole
from lagwise.io.time.dates import DAY, MONTHS, as_duration, from_parts, full_years

_PART_NAMES = {
    "year": "years yr yyyy yy jahr année annee año ano anno 年 年份",
    "quarter": "qtr quartal",
    "month": "months mo mon mm mnth monat mois mes 月 月份",
    "week": "weeks wk",
    "day": "days dd dy tag jour dia día 日",
    "day of year": "doy yday dayofyear",
    "hour": "hours hr hh stunde heure hora 时",
    "minute": "minutes min mn",
    "second": "seconds sec secs ss",
}
PARTS = {name: part for part, names in _PART_NAMES.items() for name in [part, *names.split()]}
# Running means of three or two months are dated by the middle or the later one.
RUNNING_MEANS = [{"djfmamjjasondj"[n : n + size]: n + 1 for n in range(12)} for size in (3, 2)]
_MONTH_WORDS = RUNNING_MEANS[0] | MONTHS
DAY_ZERO = np.datetime64("1899-12-30", "us")  # of spreadsheets
# In seconds. As fractions of a unit they are neither round nor a usual rate of sampling.
_CLOCK_STEPS = np.append(np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30]), [3600, 7200, 7 * DAY])
_RANGES = {
    "year": (0, 2500),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "day": (1, 31),
    "day of year": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}


def find_parts(table: RawTable, labels: Sequence[Label]) -> dict[str, Label]:
    """Columns that are named like parts of a date, and mostly hold what such a part would."""
    parts: dict[str, Label] = {}
    for label in sorted(labels, key=lambda label: plain(label) not in PARTS):
        cells, part = table.columns[label], PARTS.get(plain(label))
        if not part and _holds_months(cells):
            part = "month"
        elif plain(label) == "mm" == plain(parts.get("month", "")):  # as in YY MM DD hh mm
            part = "minute"
        if part and is_whole(values := part_values(cells)):
            low, high = _RANGES[part]
            if np.mean((values >= low) & (values <= high)) > 0.9:
                parts.setdefault(part, label)
    return parts


def _holds_months(cells: Cells) -> bool:
    words = cells.words[:13].to_pylist() if isinstance(cells, Text) else []
    return len(words) > 3 and all(word.lower() in _MONTH_WORDS for word in words)


def part_values(cells: Cells) -> Floats:
    """A part as numbers: "March" and "FMA" are 3, "Q2" is 2, and any other word is -1."""
    if not isinstance(cells, Text):
        return cells
    words = [word.lower().rstrip(".") for word in cells.words.to_pylist()]
    known = _MONTH_WORDS | {w: int(w.lstrip("q")) for w in words if re.fullmatch(r"q?\d\d?", w)}
    numbers = [known.get(word, -1) for word in words]
    return cells.spread(np.array(numbers, dtype=float), np.nan)


def join_parts(table: RawTable, parts: Mapping[str, Label]) -> tuple[tuple[Label, ...], Array]:
    """The columns that make up a date, the year first, and the dates that they make."""
    value = {part: part_values(table.columns[label]) for part, label in parts.items()}
    year = full_years(value["year"])
    if "month" in parts and "day" in parts:
        used, times = ["month", "day"], from_parts(year, value["month"], value["day"])
    elif "day of year" in parts:
        used = ["day of year"]
        times = from_parts(year) + as_duration(DAY * (value["day of year"] - 1))
    elif "week" in parts:
        fourth = from_parts(year, 1, 4)  # always in the first week
        used = ["week"]
        times = fourth + as_duration(DAY * (7 * value["week"] - 7 - weekday(fourth)))
    elif "month" in parts:
        used, times = ["month"], from_parts(year, value["month"])
    elif "quarter" in parts:
        used, times = ["quarter"], from_parts(year, 3 * value["quarter"] - 2)
    else:
        used, times = [], from_parts(year)
    return tuple(parts[part] for part in ["year", *used]), times


def find_packed_time(table: RawTable, days: Array) -> tuple[Label, Array] | None:
    """A column "time" that tells the rows of a day apart: by hours, parts of a day, or as 1830."""
    for label, cells in table.columns.items():
        if plain(label) in ("time", "hour", "hhmm") and is_numeric(cells):
            hours = 24 * cells if cells.max() < 1 else cells
            hours, minutes = (hours, 0 * hours) if hours.max() <= 24 else np.divmod(hours, 100)
            if np.all((hours >= 0) & (hours <= 24) & (minutes < 60)):
                times = as_duration(np.round(3600 * hours + 60 * minutes))
                apart = np.diff(np.unique(days + times))
                if len(apart) and np.mean(apart == apart.min()) > 0.6:
                    return label, times
    return None


def weekday(times: Array) -> Array:
    """Monday is 0."""
    return (times.astype("M8[D]").astype(np.int64) + 3) % 7


def are_years(values: Floats) -> bool:
    return bool(np.all((values >= 1700) & (values <= 2100)))


def are_day_numbers(values: Floats, label: Label) -> bool:
    """Whether numbers could be a spreadsheet's dates, of 1927 to 2119, for all their name says."""
    has_unit = re.search(r"[\W_](m?s|secs?|seconds|min|minutes|h|hours|steps?)\W*$", str(label))
    return bool(not has_unit and 10_000 < np.nanmin(values) <= np.nanmax(values) < 80_000)


def _keep_a_calendar(times: Array) -> bool:
    """Whether times go by a clock's usual step, by months or by working days, as no count does."""
    times = np.unique(times[~np.isnat(times)])
    if len(times) < 5:
        return False
    apart, days = np.diff(times) / np.timedelta64(1, "s"), times.astype("M8[D]")
    usual = np.quantile(apart, 0.5, method="lower")
    step = apart[np.abs(apart - usual) <= 1 + usual / 10].mean()
    same_day = any(len(np.unique(day - day.astype("M8[M]"))) == 1 for day in (days, days + 1))
    working = usual == DAY and len(times) > 10 and weekday(times).max() < 5
    return bool(
        np.isclose(step, _CLOCK_STEPS, 0.005).any() or working or (same_day and usual > DAY)
    )


def packed_dates(values: Floats, label: Label) -> Array | None:
    """Numbers that spell dates: 20240131, 202401, seconds since 1970, or a spreadsheet's days."""
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    low, high = known.min(), known.max()
    values = np.where(np.isfinite(values), values, np.nan)
    for digits in (6, 8, 10, 12, 14):
        if are_years(np.array([low, high]) // 10 ** (digits - 4)) and is_whole(known):
            full = values * 10 ** (14 - digits)
            month, day, hour, minute, second = (full // 10**n % 100 for n in (8, 6, 4, 2, 0))
            times = from_parts(full // 1e10, month, day if digits > 6 else 1)
            if np.isnat(times).sum() == len(values) - len(known) and np.nanmax(hour) <= 24:
                return times + as_duration(3600 * hour + 60 * minute + second)
    for per_second in (1, 1e3, 1e6, 1e9):
        if 3e8 < low / per_second <= high / per_second < 4.2e9:
            return np.datetime64(0, "us") + as_duration(values / per_second)
    if are_day_numbers(known, label):
        times = DAY_ZERO + as_duration(np.round(values * DAY))
        if re.search("date|datum|fecha|日期|stamp", plain(label)) or _keep_a_calendar(times):
            return times
    if are_years(known) and set(np.unique(np.round(known % 1 * 100, 6))) == set(range(1, 13)):
        return from_parts(np.floor(values), np.round(values % 1 * 100))  # 2024.01 to 2024.12
    return None
