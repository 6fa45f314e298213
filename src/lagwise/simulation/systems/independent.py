"""Unrelated series under the nuisances that make tests report false links."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lagwise import checks, limits
from lagwise.arrays import Floats
from lagwise.errors import SettingError
from lagwise.simulation.outcome import Influence, Simulation, own_past, propagate

Dated = tuple[pd.DatetimeIndex, Floats]
_LAST_YEAR = 9999
NUISANCES = (
    "none",
    "white",
    "random-walk",
    "drift",
    "trend",
    "season",
    "shift",
    "volatility",
    "heavy-tails",
    "gaps",
    "units",
    "trials",
    "month-days",
    "month-ends",
    "working-days",
    "summer-time",
    "growing-season",
    "drifting-season",
    "s-curve",
    "outliers",
    "common-shocks",
    "evoked",
)
_BURN_IN = 100
_WHITE_STEPS = ("white", "random-walk", "drift")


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


def independent(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    nuisance: str = "none",
    link: float = 0.0,
    lag: int = 2,
) -> Simulation:
    """Unrelated autoregressions, with coefficients of 0.2 to 0.8: any link found is false.

    Parameters
    ----------
    nuisance
        What the series suffer. The calendar's nuisances add a column `time`, and those of trials
        a column `trial`.

        - "none", "white": they are stationary, with or without memory.
        - "random-walk", "drift": they add up white steps, without or with a mean.
        - "trend", "s-curve": they follow straight lines, or one logistic curve.
        - "season": they share a random period, with their own phases. Half the time the period
          is not whole, and half the time the wave is no sine.
        - "growing-season", "drifting-season": a peak that grows with the level; a season whose
          timing and size wander.
        - "month-days", "month-ends", "working-days", "summer-time": spikes on days of the month
          or at its end; totals that follow its working days; a day that follows the local clock.
        - "shift": they change level at one shared, random time.
        - "volatility": they share bursts of three to five times the noise.
        - "heavy-tails": their noise is Student's t with 3 degrees of freedom.
        - "outliers": one reading in 100 is far off.
        - "gaps": they lack 10% of their cells.
        - "units": their scales run from 10⁻⁹ to 10⁹, with large offsets.
        - "trials": they come in trials of unequal length, each with its own levels.
        - "common-shocks", "evoked": all trials share each period's shock, or one brief wave,
          which reaches each series at its own delay.
    link, lag
        The coefficient and delay of a link planted from x1 to x2. It acts beneath the nuisance:
        between the steps of random walks, and before a trend, season, shift or change of units.
    """
    nuisance = checks.choice("nuisance", nuisance, NUISANCES)
    link = checks.number("link", link, -100, 100)
    lag = checks.whole("lag", lag, 1, limits.MAX_LAG)

    memory = rng.uniform(0.2, 0.8, series) * (nuisance not in _WHITE_STEPS)
    terms = [*own_past(memory), Influence(0, 1, lag, link)]
    lengths = _trial_lengths(rng, nuisance, rows)
    pieces = [
        propagate(_innovations(rng, nuisance, length, lag + _BURN_IN, series), terms)[-length:]
        for length in lengths
    ]
    if nuisance in _OVERLAYS:
        pieces = [_OVERLAYS[nuisance](rng, piece) for piece in pieces]
    if nuisance in _SHARED_BY_TRIALS:
        shared = _SHARED_BY_TRIALS[nuisance](rng, lengths[0], series)
        pieces = [piece + shared[: len(piece)] for piece in pieces]
    times = None
    if nuisance in CALENDARS:
        times, pieces[0] = CALENDARS[nuisance](rng, pieces[0])

    simulation = Simulation.from_arrays(
        np.concatenate(pieces),
        [(0, 1, lag)] if link else [],
        self_driven=() if nuisance == "white" else range(series),
    )
    if times is not None:
        simulation.data.insert(0, "time", times)
    if len(lengths) > 1:
        simulation.data.insert(0, "trial", np.repeat(np.arange(1, len(lengths) + 1), lengths))
    return simulation


def _trial_lengths(rng: np.random.Generator, nuisance: str, rows: int) -> list[int]:
    if nuisance in _SHARED_BY_TRIALS:
        return [len(part) for part in np.array_split(np.arange(rows), round(np.sqrt(rows) / 2))]
    if nuisance != "trials":
        return [rows]
    shares = rng.uniform(0.5, 1.5, int(np.clip(rows // 50, 2, 100))).cumsum()
    ends = np.rint(rows * shares / shares[-1]).astype(int)
    return list(np.diff(ends, prepend=0))


def _innovations(
    rng: np.random.Generator, nuisance: str, rows: int, burn_in: int, series: int
) -> Floats:
    shape = (burn_in + rows, series)
    if nuisance == "heavy-tails":
        return rng.standard_t(3, shape) / np.sqrt(3)
    innovations = rng.standard_normal(shape)
    if nuisance == "volatility":
        innovations[burn_in:] *= _bursts(rng, rows)[:, None]
    return innovations


def _bursts(rng: np.random.Generator, rows: int) -> Floats:
    """A scale of 1, raised to between 3 and 5 for 10 to 30 rows about once in 100."""
    scale = np.ones(rows)
    for start in rng.integers(0, rows, max(1, rows // 100)):
        scale[start : start + rng.integers(10, 31)] = rng.uniform(3, 5)
    return scale


def _sizes(rng: np.random.Generator, values: Floats, low: float, high: float) -> Floats:
    """For each series, a size between `low` and `high` of either sign."""
    series = values.shape[1]
    return rng.uniform(low, high, series) * rng.choice([-1, 1], series)


def _random_walk(rng: np.random.Generator, values: Floats) -> Floats:
    return values.cumsum(axis=0)


def _drift(rng: np.random.Generator, values: Floats) -> Floats:
    return (values + _sizes(rng, values, 0.1, 0.5)).cumsum(axis=0)


def _trend(rng: np.random.Generator, values: Floats) -> Floats:
    return values + np.outer(np.linspace(0, 1, len(values)), _sizes(rng, values, 4, 16))


def _season(rng: np.random.Generator, values: Floats) -> Floats:
    rows, series = values.shape
    period = rng.uniform(5, np.clip(rows / 8, 6, 60))
    if rng.random() < 0.5:
        period = round(period)
    angle = 2 * np.pi * (np.arange(rows)[:, None] / period + rng.random(series))
    wave = np.sin(angle)
    if rng.random() < 0.5:
        for harmonic in (2, 3):
            wave += np.sin(harmonic * angle + rng.uniform(0, 2 * np.pi)) / harmonic
    return values + wave * rng.uniform(1.5, 4, series)


def _shift(rng: np.random.Generator, values: Floats) -> Floats:
    after = np.arange(len(values)) >= rng.uniform(0.2, 0.8) * len(values)
    return values + np.outer(after, _sizes(rng, values, 3, 6))


def _gaps(rng: np.random.Generator, values: Floats) -> Floats:
    return np.where(rng.random(values.shape) < 0.1, np.nan, values)


def _units(rng: np.random.Generator, values: Floats) -> Floats:
    series = values.shape[1]
    scales = rng.permutation(np.logspace(-9, 9, series)) * rng.uniform(0.5, 2, series)
    offsets = _sizes(rng, values, 1, 10) * 10 ** rng.uniform(0, 5, series)
    return (values + offsets) * scales


def _own_levels(rng: np.random.Generator, values: Floats) -> Floats:
    return values + rng.normal(0, 3) + rng.normal(0, 3, values.shape[1])


def _growing_season(rng: np.random.Generator, values: Floats) -> Floats:
    """A level that doubles or more, times a yearly peak of one month in twelve."""
    rows, series = values.shape
    level = np.exp(np.outer(np.linspace(0, 1, rows), rng.uniform(0.7, 1.5, series)))
    peak = np.arange(rows)[:, None] % 12 == rng.integers(0, 3, series)
    return level * (20 + values) * (1 + peak * rng.uniform(0.3, 0.6, series))


def _drifting_season(rng: np.random.Generator, values: Floats) -> Floats:
    """A season whose timing and size wander, in all the series alike."""
    rows, series = values.shape
    period = rng.uniform(6, np.clip(rows / 12, 7, 30))
    slow = np.sin(
        np.pi * np.outer(np.linspace(0, 1, rows), rng.uniform(1, 3, 2)) + rng.uniform(0, 6, 2)
    )
    angle = 2 * np.pi * (np.arange(rows)[:, None] / period + rng.random(series)) + slow[:, :1]
    wave = np.sin(angle) + np.sin(2 * angle + rng.uniform(0, 2 * np.pi)) / 2
    return values + wave * (1 + slow[:, 1:] / 3) * rng.uniform(2, 4, series)


def _s_curve(rng: np.random.Generator, values: Floats) -> Floats:
    distance = (np.linspace(0, 1, len(values)) - rng.uniform(0.3, 0.7)) / rng.uniform(0.01, 0.08)
    return values + np.outer(1 / (1 + np.exp(-distance)), _sizes(rng, values, 10, 50))


def _outliers(rng: np.random.Generator, values: Floats) -> Floats:
    """In each series about one reading in 100 is off by 30 to a million standard deviations."""
    wild = rng.random(values.shape) < 0.01
    wild[rng.choice([0, -1])] = True
    return values + wild * rng.choice([-1, 1], values.shape) * 10 ** rng.uniform(
        1.5, 6, values.shape
    )


def _common_shocks(rng: np.random.Generator, rows: int, series: int) -> Floats:
    """One shock in each period, which reaches each series 0 to 2 periods later."""
    shocks = rng.standard_normal(rows + 2)
    delays = rng.permutation(series) % 3
    return np.column_stack([shocks[2 - d : rows + 2 - d] for d in delays]) * rng.uniform(
        1, 2, series
    )


def _evoked(rng: np.random.Generator, rows: int, series: int) -> Floats:
    """A brief wave, at a latency of each series' own."""
    since = np.arange(rows)[:, None] - rows / 3 - rng.uniform(0, 4, series)
    return np.exp(-((since / 4) ** 2)) * np.sin(since) * rng.uniform(3, 6, series)


_SHARED_BY_TRIALS = {"common-shocks": _common_shocks, "evoked": _evoked}
_OVERLAYS: dict[str, Callable[[np.random.Generator, Floats], Floats]] = {
    "random-walk": _random_walk,
    "drift": _drift,
    "trend": _trend,
    "season": _season,
    "shift": _shift,
    "gaps": _gaps,
    "units": _units,
    "trials": _own_levels,
    "growing-season": _growing_season,
    "drifting-season": _drifting_season,
    "s-curve": _s_curve,
    "outliers": _outliers,
    "common-shocks": _own_levels,
}
