"""Nuisances that follow the calendar. Each gives the rows their times, and adds to the values."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lagwise.arrays import Floats
from lagwise.errors import SettingError

Dated = tuple[pd.DatetimeIndex, Floats]
_LAST_YEAR = 9999


def _clock(rng: np.random.Generator, rows: int, step: str, rows_a_year: int) -> pd.DatetimeIndex:
    if rows > (most := (_LAST_YEAR - 2030) * rows_a_year):
        raise SettingError(f"This nuisance has dates for at most {most:,} rows. Ask for fewer.")
    start = pd.Timestamp("2015-01-01") + pd.Timedelta(days=int(rng.integers(3000)))
    return pd.date_range(start, periods=rows, freq=step, unit="s")


def _month_days(rng: np.random.Generator, values: Floats) -> Dated:
    """Daily rows, each series with a spike on day 1, 3 or 5 of every month."""
    rows, series = values.shape
    days = _clock(rng, rows, "D", 365)
    spikes = days.day.to_numpy()[:, None] == 1 + 2 * (rng.permutation(series) % 3)
    return days, values + spikes * rng.uniform(3, 8, series)


def _month_ends(rng: np.random.Generator, values: Floats) -> Dated:
    """Business days, with a spike on one of the last two or the first of each month.

    It is twice as high at the end of a quarter.
    """
    rows, series = values.shape
    days = _clock(rng, rows + 2, "B", 260)
    month = days.month.to_numpy()
    ends = (np.diff(month) != 0) * (1.0 + (month[:-1] % 3 == 0))
    spikes = np.array([ends[1:], ends[:-1], np.r_[0.0, ends[:-2]]])[rng.permutation(series) % 3]
    return days[:rows], values + spikes.T * rng.uniform(3, 6, series)


def _working_days(rng: np.random.Generator, values: Floats) -> Dated:
    """Monthly totals that rise with the number of working days in the month."""
    rows, series = values.shape
    months = _clock(rng, rows + 1, "MS", 12)
    firsts = months.to_numpy("M8[D]")
    working = np.busday_count(firsts[:-1], firsts[1:])
    return months[:rows], values + np.outer(working - 22, rng.uniform(1, 3, series))


def _summer_time(rng: np.random.Generator, values: Floats) -> Dated:
    """Hourly rows on a local working day, with a change to summer time in the middle."""
    rows, series = values.shape
    start = pd.Timestamp("2021-03-28", tz="Europe/Berlin") - pd.Timedelta(hours=rows // 2 % 8000)
    hours = pd.date_range(start, periods=rows, freq="h", unit="s")
    since = hours.hour.to_numpy()[:, None] - 7 - rng.permutation(series) % 3
    return hours, values + ((since >= 0) & (since < 9)) * rng.uniform(4, 8, series)


CALENDARS: dict[str, Callable[[np.random.Generator, Floats], Dated]] = {
    "month-days": _month_days,
    "month-ends": _month_ends,
    "working-days": _working_days,
    "summer-time": _summer_time,
}
