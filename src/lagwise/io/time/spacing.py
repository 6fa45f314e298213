"""The step of a clock, and how many steps lie between each row and the next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Floats, Ints
from lagwise.errors import DataError
from lagwise.io.names import flag, quoted
from lagwise.io.panel import BUSINESS_DAY, Clock
from lagwise.io.table import spelled
from lagwise.io.time.calendars import weekday
from lagwise.io.time.clocks import Timing
from lagwise.io.time.dates import DAY, MONTH, as_duration
from lagwise.wording import counted

SECONDS = {
    "year": 12 * MONTH,
    "quarter": 3 * MONTH,
    "month": MONTH,
    "week": 7 * DAY,
    "day": DAY,
    "hour": 3600.0,
    "minute": 60.0,
    "second": 1.0,
    "millisecond": 1e-3,
    "microsecond": 1e-6,
}
_LONGEST_HOLIDAY = 10  # business days; a longer closure is a gap
_MOST_HOLIDAYS = 22  # in a year: China's exchanges, which have the most, close on about 19 weekdays
_LATE = 0.01  # the share of readings that jitter may push into their neighbour's step


@dataclass(frozen=True)
class Spacing:
    """The clock, and the steps from each row to the next (1 from one trial to the next)."""

    clock: Clock
    moves: Ints
    notes: tuple[str, ...] = ()


def measure(timing: Timing, trial: Ints) -> Spacing:
    """Find the step, allowing for absent rows, uneven months, weekends and a little jitter."""
    within = np.diff(trial) == 0
    dated = timing.times.dtype.kind == "M"
    apart = np.diff(timing.times)[within]
    apart = apart / np.timedelta64(1, "s") if dated else apart
    if not len(apart):
        raise DataError(f"No trial has two readings of the clock {quoted(timing.name)}.")
    clock, step = clock_of(timing, usual_step(apart))
    moves = np.ones(len(within), dtype=np.int64)
    if dated and (clock.size, clock.unit) == (1, "day") and (week := _working_week(timing.times)):
        return _business_days(timing, within, week)
    ratio = np.minimum(apart / step, 2.0**52)
    moves[within] = np.maximum(np.rint(ratio), 1)
    uneven = np.abs(ratio - moves[within]) > 0.12
    if np.mean(ratio < 0.5) > (0.1 if uneven.mean() > 0.3 else 0.02) and (ratio < 0.5).sum() > 1:
        row = np.flatnonzero(within)[np.argmax(ratio < 0.5)]
        raise DataError(
            f"The clock {quoted(timing.name)} has no even step: rows are usually "
            f"{clock.describe()} apart, but many are much closer, first at "
            f"{spelled(timing.times, row)}. Average them to one step with {flag('resample')}, or "
            f"give 'none' to {flag('time')} to count each row as a step."
        )
    if not uneven.any():
        return Spacing(clock, moves)
    if not within.all() or not _fits_one_grid(np.cumsum(apart)):
        note = "each was counted as the nearest whole number of steps, and at least one"
    else:
        moves[:], note = 1, "each was counted as one step"
    intervals = counted(int(uneven.sum()), "interval")
    return Spacing(clock, moves, (f"The clock is uneven at {intervals}; {note}.",))


def _fits_one_grid(elapsed: Floats) -> bool:
    """Whether every reading is nearest to its own tick of a clock with no gaps."""
    ticks = np.arange(len(elapsed) + 1)
    elapsed = np.append(0, elapsed)
    slope, start = np.polyfit(ticks, elapsed, 1)
    off = np.abs(elapsed - start - slope * ticks) / slope
    return bool(off.max() < 0.45 and np.diff(elapsed).max() < 1.8 * slope)


def clock_of(timing: Timing, step: float) -> tuple[Clock, float]:
    """The clock whose step is about `step` (in seconds, if it has dates), and its exact step."""
    if timing.times.dtype.kind == "M":
        return _calendar_clock(timing, step)
    return _plain_clock(timing, step), step


def usual_step(apart: Floats) -> float:
    """The mean of the intervals around the commonest one."""
    sample = apart[:: len(apart) // 100_000 + 1]
    bins, counts = np.unique(np.rint(8 * np.log2(sample)), return_counts=True)
    common = counts >= max(0.7 * counts.max(), 0.2 * len(sample))
    median = np.quantile(sample, 0.5, method="lower")
    guess = 2 ** (bins[np.argmax(common)] / 8) if common.any() else median
    near = apart[(apart > 0.6 * guess) & (apart < 1.4 * guess)]
    middle = float(np.median(near))
    return middle if np.mean(np.abs(near / middle - 1) < 1e-6) > 0.8 else float(near.mean())


def _calendar_clock(timing: Timing, step: float) -> tuple[Clock, float]:
    """The step in the largest unit that it is a whole number of."""
    days = timing.times[:100].astype("M8[D]")
    same_day = len(np.unique(days - days.astype("M8[M]"))) == 1
    for unit, seconds in SECONDS.items():
        size = round(step / seconds)
        slack = (0.1 if same_day else 0.012) if seconds >= MONTH else 0.02
        # Any long step is nearly a whole number of some small unit.
        slack = slack if size <= 100 else 1e-6
        if size and abs(step / seconds - size) <= slack * min(size, 2):
            return Clock(timing.name, float(size), unit, _periods(size * seconds)), size * seconds
    unit = next((unit for unit in ("day", "hour", "minute") if step > 2 * SECONDS[unit]), "second")
    return Clock(timing.name, float(f"{step / SECONDS[unit]:.6g}"), unit, _periods(step)), step


def _plain_clock(timing: Timing, step: float) -> Clock:
    size, unit = float(f"{step:.6g}"), timing.unit
    if timing.year_days:
        month = timing.year_days / 12
        size, unit = (round(step / month), "month") if step > 27 else (size, unit)
        size, unit = (round(24 * step, 4), "hour") if step < 0.99 else (size, unit)
        cycles = (1 / step, 12 / size if unit == "month" else timing.year_days / step)
        return Clock(timing.name, size, unit, tuple(round(n, 4) for n in cycles if n >= 2))
    for part, share in (("month", 12), ("quarter", 4)):
        if unit == "year" and abs(size * share - 1) < 0.05:
            size, unit = 1.0, part
    # Elapsed time knows the length of a day, but an experiment's seconds follow no calendar.
    periods = _periods(size * SECONDS[unit]) if SECONDS.get(unit, 0) >= 3600 else ()
    return Clock(timing.name, size, unit, periods)


def _periods(step: float) -> tuple[float, ...]:
    cycles = (SECONDS[unit] / step for unit in ("day", "week", "year"))
    return tuple(round(rows, 6) for rows in cycles if rows >= 2)


def _working_week(times: Array) -> list[bool] | None:
    """The days of the week that have rows, if the others are a weekend."""
    counts = np.bincount(weekday(times), minlength=7)
    closed = set(np.flatnonzero(counts == 0).tolist())
    if (closed == {5, 6} and len(times) >= 6) or (
        closed in ({4, 5}, {4}, {5}, {6}) and len(times) >= 40
    ):
        return [day not in closed for day in range(7)]
    return None


def _business_days(timing: Timing, within: Array, week: list[bool]) -> Spacing:
    days = timing.times.astype("M8[D]")
    holidays = _holidays(np.unique(days), week)
    elapsed = np.where(within, np.busday_count(days[:-1], days[1:], week), 1)
    moves = np.where(within, np.busday_count(days[:-1], days[1:], week, holidays), 1).clip(1)
    year = round(365.25 * sum(week) / 7 * int(moves.sum()) / int(elapsed.sum()), 2)
    # Holidays shift the week against the rows, so it is a fixed cycle only without them.
    periods = (year,) if len(holidays) else (float(sum(week)), year)
    skipped = f"weekends and {counted(len(holidays), 'holiday')}" if len(holidays) else "weekends"
    note = f"Business days count as consecutive steps: {skipped} are not gaps."
    return Spacing(Clock(timing.name, 1.0, BUSINESS_DAY, periods), moves, (note,))


def _holidays(days: Array, week: list[bool]) -> Array:
    """The working days on which no trial has a row, if a calendar could have them off."""
    span = np.arange(days[0], days[-1])
    absent = np.setdiff1d(span[np.is_busday(span, week)], days)
    closure = np.searchsorted(days, absent)
    absent = absent[np.bincount(closure)[closure] <= _LONGEST_HOLIDAY]
    years = (len(days) + len(absent)) / (52.18 * sum(week))
    if len(absent) > max(_MOST_HOLIDAYS * years, _LONGEST_HOLIDAY * min(1, 4 * years)):
        return absent[:0]
    # Every calendar has a holiday on a fixed date, which four years show at least twice.
    dates, counts = np.unique(_date_in_year(absent), return_counts=True)
    fixed = (counts > 1) & ~np.isin(dates, _date_in_year(days))
    return absent if years < 4 or fixed.any() else absent[:0]


def _date_in_year(days: Array) -> Ints:
    months = days.astype("M8[M]")
    return 31 * (months.astype(np.int64) % 12) + (days - months).astype(np.int64)


def shared_ticks(series: Ints, timing: Timing) -> tuple[Array, str] | None:
    """For each reading the start of its round, and a note; None if the times are shared already."""
    times, dated = timing.times, timing.times.dtype.kind == "M"
    start = times.min()
    elapsed = (times - start) / np.timedelta64(1, "s") if dated else times - start
    moments = len(np.unique(elapsed))
    if moments < 1.5 * np.bincount(series).max():
        return None
    order = np.lexsort((elapsed, series))
    own = np.diff(series[order]) == 0
    apart = np.diff(elapsed[order])[own]
    if not len(apart) or np.mean(apart == 0) > _LATE:
        return None
    # The round is that of most series. One that is read more often has several readings in it.
    paces = pd.Series(apart).groupby(series[order][1:][own])
    usual = paces.median().quantile(0.5, interpolation="higher")
    in_step = paces.transform("median").to_numpy() > 0.75 * usual
    clock, step = clock_of(timing, usual_step(apart[in_step & (apart > 0)]))
    if dated and step > 27 * DAY:
        ticks = times.astype("M8[M]").astype("M8[us]")
    else:
        # A round starts after the longest pause within the interval.
        phases = np.unique(elapsed % step)
        pauses = np.diff(phases, prepend=phases[-1] - step)
        first = phases[np.argmax(pauses)]
        starts = first + step * np.floor((elapsed - first + pauses.max() / 2) / step)
        ticks = start + (as_duration(starts) if dated else starts)
    late = (ticks[order][1:] == ticks[order][:-1])[own][in_step]
    if late.mean() > _LATE or 1.5 * len(np.unique(ticks)) > moments:
        return None
    return ticks, (
        f"The series are read every {clock.describe()}, each at its own moment. The readings of "
        "one round count as simultaneous."
    ) + ("" if in_step.all() else " Series that are read more often keep one reading a round.")
