"""From a step to its local time and date, and the rules by which special days recur."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.io.panel import BUSINESS_DAY, Panel

DAY = 86_400
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
# A trial and a step as one sortable number.
_TRIAL = 1 << 42
_YEARS_AHEAD = 10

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


@dataclass(frozen=True)
class Calendar:
    """The local clock, counted in ticks of one step.

    Ticks run level with steps, except that summer time, holidays and each trial's own start put
    them ahead or behind.

    Attributes
    ----------
    unit : str
        "second", "month", "business day", or "step" where the clock has no dates.
    size, origin : float
        One tick, and the time of tick 0 since 1970, in that unit.
    leads : tuple
        (trial, step, lead): from that step on, the tick is the step plus the lead.
    week : str
        The business days, from Monday, as in "1111100".
    """

    unit: str
    size: float
    origin: float
    leads: tuple[tuple[int, int, float], ...] = field(repr=False)
    week: str = "1111100"

    @classmethod
    def of(cls, panel: Panel) -> Calendar | None:
        """The calendar of a panel, or None if it has no clock or one too uneven to follow."""
        if panel.clock is None or panel.times is None or panel.n_rows <= panel.n_trials:
            return None
        unit, size, elapsed, week = _readings(panel, panel.times)
        lead = np.rint((elapsed - elapsed[0]) / size) - (panel.steps - panel.steps[0])
        if panel.offsets is not None and unit == "second":
            lead += panel.offsets / np.timedelta64(1, "s") / size
        changes = np.flatnonzero(np.r_[True, (np.diff(lead) != 0) | (np.diff(panel.trial) != 0)])
        if len(changes) > panel.n_trials + panel.n_rows // 10:
            return None
        starts = np.diff(panel.trial[changes], prepend=-1) != 0
        steps = np.where(starts, -_TRIAL // 4, panel.steps[changes])
        leads = [
            *zip(panel.trial[changes].tolist(), steps.tolist(), lead[changes].tolist(), strict=True)
        ]
        if panel.offsets is not None and unit == "second" and panel.clock.zone:
            leads += _leads_to_come(panel, panel.clock.zone, elapsed, size, lead)
        origin = float(elapsed[0] - size * panel.steps[0])
        return cls(unit, size, origin, tuple(sorted(leads)), week)

    @cached_property
    def _table(self) -> tuple[Ints, Array]:
        trial, step, lead = np.array(self.leads).T
        whole = (lead == np.rint(lead)).all()
        return trial.astype(int) * _TRIAL + step.astype(int), lead.astype(int) if whole else lead

    @property
    def even(self) -> bool:
        """Whether ticks and steps keep level throughout."""
        return not np.ptp(self._table[1])

    @property
    def days_per_tick(self) -> float:
        """0 where the clock has no dates."""
        return self.size * {"second": 1 / DAY, "month": 30.44, BUSINESS_DAY: 1}.get(self.unit, 0)

    def ticks(self, steps: Ints, trial: Ints) -> Array:
        keys, leads = self._table
        if len(keys) == 1:
            return np.asarray(steps + leads[0])
        at = np.searchsorted(keys, trial.astype(np.int64) * _TRIAL + steps, side="right") - 1
        return np.asarray(steps + leads[at])

    def days(self, steps: Ints, trial: Ints) -> tuple[Ints, Ints]:
        """The first day that each row covers, counted from 1970, and the day after its last."""
        time = self.origin + self.size * self.ticks(steps, trial)
        if self.unit == "month":
            start = time.astype(int).astype("M8[M]")
            stop = start + int(self.size)
            return start.astype("M8[D]").astype(int), stop.astype("M8[D]").astype(int)
        if self.unit == BUSINESS_DAY:
            first = np.busday_offset("1970-01-01", time.astype(int), "forward", self.week).astype(
                int
            )
            return first, first + 1
        first = np.floor(time / DAY).astype(int)
        return first, first + max(round(self.size / DAY), 1)


def _readings(panel: Panel, times: Array) -> tuple[str, float, Floats, str]:
    """The unit, the size of a step, each row's time in that unit, and the business days."""
    assert panel.clock is not None
    unit, size, week = panel.clock.unit, panel.clock.size, "1111100"
    if times.dtype.kind == "M" and unit in _MONTHS:
        months, size = times.astype("M8[M]").astype(float), size * _MONTHS[unit]
        return "month", size, months - months[0] % size, week
    if times.dtype.kind == "M" and unit == BUSINESS_DAY:
        days = times.astype("M8[D]")
        week = "".join("01"[bool(n)] for n in np.bincount((days.astype(int) + 3) % 7, minlength=7))
        return unit, 1.0, np.busday_count("1970-01-01", days, week).astype(float), week
    if times.dtype.kind == "M":
        times = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if unit in _SECONDS:
            return "second", float(size * _SECONDS[unit]), times, week
    within = np.diff(panel.trial) == 0
    step = np.diff(times)[within].sum() / max(np.diff(panel.steps)[within].sum(), 1)
    return "step", float(step) or 1.0, times, week


def _leads_to_come(
    panel: Panel, zone: str, elapsed: Floats, size: float, lead: Floats
) -> list[tuple[int, int, float]]:
    """The changes to and from summer time after the end of each trial."""
    import pandas as pd

    ends = np.flatnonzero(np.diff(panel.trial, append=-1))
    last = elapsed[ends].max() + _YEARS_AHEAD * 366 * DAY
    hours = np.arange(elapsed[ends].min() // 3600 * 3600, last, 3600).astype(int)
    local = pd.DatetimeIndex(hours.astype("M8[s]"), tz="UTC").tz_convert(zone).tz_localize(None)
    jumps = np.diff(local.to_numpy("M8[s]").astype(int) - hours)
    moments, jumps = hours[1:][jumps != 0], jumps[jumps != 0]
    leads = []
    for trial, row in enumerate(ends):
        later = moments > elapsed[row]
        steps = panel.steps[row] + np.ceil((moments[later] - elapsed[row]) / size).astype(int)
        ahead = lead[row] + np.cumsum(jumps[later]) / size
        leads += [(trial, int(s), float(a)) for s, a in zip(steps, ahead, strict=True)]
    return leads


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
