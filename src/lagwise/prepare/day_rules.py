"""The rules by which special days recur, such as "the last working day of a quarter"."""

from functools import lru_cache

import numpy as np

from lagwise.arrays import Ints

# The months that a rule holds in: all, one of each quarter, or one of the year.
SCOPES = 16
NUMBERS = 64
_BLOCK = 512
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_NAMES = (
    "January February March April May June July August September October November December"
)
_BEFORE_EASTER = 8

# Rules that pick out single days, simplest first, and how to say them.
RULES = {
    "day": "day {n}",
    "day from the end": "day {n} from the end",
    "working day": "working day {n}",
    "working day from the end": "working day {n} from the end",
    "day or before": "the working day on or before day {n}",
    "day or after": "the working day on or after day {n}",
    "weekday": "{weekday} {week}",
    "last weekday": "the last {weekday}",
    "easter": "",
}
# What a long row, such as a month, holds a varying number of.
COUNTS = (("working days", 1), ("days", 1), *(("weekdays", day) for day in range(1, 8)))


def day_numbers(first: int, stop: int) -> dict[str, Ints]:
    """For each rule, (ways, days): the numbers that each day answers to, or 0."""
    start = first // _BLOCK * _BLOCK
    table = _numbers(start, -(-stop // _BLOCK) * _BLOCK)
    return {rule: numbers[:, first - start : stop - start] for rule, numbers in table.items()}


@lru_cache(maxsize=8)
def _numbers(first: int, stop: int) -> dict[str, Ints]:
    from dateutil.easter import easter

    count = np.arange(first, stop)
    days = count.astype("M8[D]")
    month = days.astype("M8[M]")
    start, end = month.astype("M8[D]"), (month + 1).astype("M8[D]")
    weekday, left = (count + 3) % 7, (end - days).astype(int)
    working, friday, monday = weekday < 5, weekday == 4, weekday == 0

    def day(later: int = 0) -> Ints:
        return ((days + later) - (days + later).astype("M8[M]")).astype(int) + 1

    years, year = np.unique(days.astype("M8[Y]").astype(int) + 1970, return_inverse=True)
    sundays = np.array([easter(int(one)) for one in np.clip(years, 1, 9999)], dtype="M8[D]")
    feast = (days - sundays[year]).astype(int) + _BEFORE_EASTER
    table = {
        "day": [day()],
        "day from the end": [left * (left <= 7)],
        "working day": [(np.busday_count(start, days) + 1) * working],
        "working day from the end": [np.busday_count(days, end) * working * (left <= 7)],
        "day or before": [day() * working, day(1) * friday, day(2) * friday],
        "day or after": [day() * working, day(-1) * monday, day(-2) * monday],
        "weekday": [(day() - 1) // 7 * 7 + weekday + 1],
        "last weekday": [(weekday + 1) * (left <= 7)],
        "easter": [feast * ((feast > 0) & (feast < NUMBERS))],
        "working days": [working],
        "days": [np.ones(len(days))],
        "weekdays": [weekday + 1],
        "scopes": [0 * count, 1 + month.astype(int) % 3, 4 + month.astype(int) % 12],
    }
    return {rule: np.array(numbers, dtype=np.int8) for rule, numbers in table.items()}


def describe_rule(rule: str, number: int, scope: int) -> str:
    """A rule in words, such as "day 3 of the month"."""
    if rule not in RULES:
        return f"the number of {_WEEKDAYS[number - 1] + 's' if rule == 'weekdays' else rule}"
    if rule == "easter":
        return "days set by Easter"
    words = RULES[rule].format(
        n=number, weekday=_WEEKDAYS[(number - 1) % 7], week=(number - 1) // 7 + 1
    )
    if number == 1 and rule.endswith("from the end"):
        words = f"the last {rule.removesuffix(' from the end')}"
    quarters = [f"a quarter's {which} month" for which in ("first", "second", "last")]
    return f"{words} of {['the month', *quarters, *_MONTH_NAMES.split()][scope]}"
