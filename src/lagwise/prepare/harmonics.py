"""A generous calendar for series that keep their seasons: a line, and the waves of every cycle."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from lagwise.arrays import Floats
from lagwise.prepare.patterns import Cycle, Seasonal
from lagwise.prepare.preparation import Treatment
from lagwise.stats.windows import Timeline

_MOST_CYCLES, _MOST_HARMONICS, _ROWS_PER_HARMONIC = 4, 12, 40
# A slow cycle has so few harmonics, or they would leave no room for a slow cause.
FEW_HARMONICS, DAYS_A_YEAR = 3, 365.25
# A week of shorter cycles gets a level and two harmonics for each of its days.
_WEEKLY_HARMONICS = 17
# With enough turns and rows, the waves may drift: the first few with a knot every so many turns.
_TURNS_TO_DRIFT, _ROWS_TO_DRIFT, _TURNS_PER_KNOT, _KNOTS = 20, 1000, 15, (4, 24)


def common_cycles(treatments: Iterable[Treatment]) -> list[Cycle]:
    """The cycles that most series show, the shortest first."""
    alike: dict[int, Cycle] = {}
    counts: Counter[int] = Counter()
    for treatment in treatments:
        own = [pattern.cycle for pattern in treatment.patterns if isinstance(pattern, Seasonal)]
        keyed = {round(50 * np.log(cycle.period)): cycle for cycle in own}
        counts.update(keyed.keys())
        alike |= {k: max(v, alike.get(k, v), key=lambda c: c.period) for k, v in keyed.items()}
    return [alike[k] for k in sorted(sorted(alike, key=lambda k: (-counts[k], k))[:_MOST_CYCLES])]


def harmonic_calendar(cycles: list[Cycle], timeline: Timeline) -> Floats:
    """(columns, rows), the most needed first."""
    steps, trial, rows = timeline.steps, timeline.trial, len(timeline)
    span = int(np.ptp(steps)) + 1
    position, waves, drifts = (steps - steps.min()) / span, {}, []
    for cycle in cycles:
        period = cycle.period
        count = min(_MOST_HARMONICS, period / 2, rows / _ROWS_PER_HARMONIC + 1)
        if period > span / 4 > DAYS_A_YEAR / 4 or abs(period - DAYS_A_YEAR) < 2:
            count = min(count, FEW_HARMONICS)
        weekly = any(abs(period / day.period - 7) < 0.01 for day in cycles)
        drifting = not weekly and span >= _TURNS_TO_DRIFT * period and rows >= _ROWS_TO_DRIFT
        knots = int(np.clip(span / period / _TURNS_PER_KNOT, *_KNOTS))
        hats = [np.maximum(1 - np.abs(position * k - np.arange(k)[:, None]), 0) for k in (knots, 3)]
        for multiple in range(1, _WEEKLY_HARMONICS + 1 if weekly else int(count) + 1):
            if (key := round(2 * span * multiple / period)) not in waves:
                waves[key] = multiple, (wave := cycle.wave(multiple).columns(steps, trial))
                drifts += [hats[multiple > FEW_HARMONICS] * one for one in wave if drifting]
    ordered = sorted(waves.values(), key=lambda wave: wave[0])
    return np.concatenate([position[None], *(columns for _, columns in ordered), *drifts])
