"""Series that are read at one interval, each at its own moment, as monitoring systems do."""

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Ints
from lagwise.data.time.clocks import Timing
from lagwise.data.time.dates import DAY, as_duration
from lagwise.data.time.spacing import clock_of, usual_step

_LATE = 0.01  # the share of readings that jitter may push into their neighbour's step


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
