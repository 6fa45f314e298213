"""From a step, fitted or still to come, to the local time and date."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lagwise.arrays import Array, Floats, Ints
from lagwise.data.panel import BUSINESS_DAY, Panel

DAY = 86_400
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
# A trial and a step as one sortable number.
_TRIAL = 1 << 42
_YEARS_AHEAD = 10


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
