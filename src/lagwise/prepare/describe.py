"""What the preparation does, in plain sentences."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lagwise.data.panel import Panel
from lagwise.prepare.preparation import Treatment
from lagwise.prepare.stuck import stuck_rows
from lagwise.wording import counted, listed

_OVERTONES = 12


def describe_treatments(treatments: Sequence[Treatment], panel: Panel) -> tuple[str, ...]:
    def showing(kind: str) -> list[int]:
        return [k for k, t in enumerate(treatments) if any(p.kind == kind for p in t.patterns)]

    def named(positions: Sequence[int]) -> str:
        return listed([panel.names[position] for position in positions])

    notes = []
    if stuck := [
        f"{panel.names[k]} ({counted(int(stuck_rows(panel.values[:, k]).sum()), 'row')})"
        for k, treatment in enumerate(treatments)
        if treatment.sticks
    ]:
        notes.append(f"Rows that repeat one stuck value were left out of {listed(stuck)}.")
    if by_trial := [k for k, treatment in enumerate(treatments) if treatment.by_trial]:
        notes.append(f"Each trial was given its own level in {named(by_trial)}.")
    if trending := showing("trends"):
        notes.append(f"A trend was allowed for in {named(trending)}.")
    if seasonal := showing("seasons"):
        cycles = Counter(c for k in seasonal for c in describe_seasons(treatments[k], panel)[:2])
        commonest = listed([cycle for cycle, _ in cycles.most_common(3)])
        notes.append(f"A season was allowed for in {named(seasonal)} (cycles: {commonest}).")
    if shifted := showing("shifts"):
        places = sorted({step for k in shifted for step in shift_steps(treatments[k])})
        where = listed([describe_step(step, panel) for step in places], most=3)
        notes.append(f"A level shift was allowed for in {named(shifted)} (at {where}).")
    if wandering := [k for k, treatment in enumerate(treatments) if treatment.differences]:
        notes.append(
            f"A unit root (wandering with no fixed level) was allowed for in {named(wandering)}."
        )
    return tuple(notes)


def describe_seasons(treatment: Treatment, panel: Panel) -> list[str]:
    """A series' cycles, by name where they are the calendar's, without overtones."""
    periods = season_periods(treatment)
    # A clock lacks only the cycles that are too short for its step.
    lengths = reversed(panel.clock.periods) if panel.clock else ()
    calendar = dict(zip(lengths, ("yearly", "weekly", "daily"), strict=False))

    def fits(period: float, cycle: float) -> bool:
        times = round(cycle / period)
        return 1 <= times <= _OVERTONES and abs(cycle / period - times) < 0.025 * min(times, 4)

    def describe(period: float) -> str:
        for cycle in sorted(calendar):
            if fits(period, cycle) and any(abs(own / cycle - 1) < 0.025 for own in periods):
                return calendar[cycle]
        return describe_period(max(own for own in periods if fits(period, own)), panel)

    return list(dict.fromkeys(map(describe, periods)))


def season_periods(treatment: Treatment) -> list[float]:
    """The periods in rows of a series' seasonal patterns, strongest first."""
    sizes, column = {}, 0
    for pattern in treatment.patterns:
        if pattern.kind == "seasons":
            sizes[1 / pattern.value] = math.hypot(*treatment.coefficients[column : column + 2])
        column += pattern.width
    return sorted(sizes, key=lambda period: -sizes[period])


def shift_steps(treatment: Treatment) -> list[int]:
    return sorted({int(p.value) for p in treatment.patterns if p.kind == "shifts"})


def describe_period(period: float, panel: Panel) -> str:
    if panel.clock is None or panel.clock.unit == "step":
        return f"{float(f'{period:.3g}'):g} rows"
    return f"{float(f'{period * panel.clock.size:.3g}'):g} {panel.clock.unit}s"


def describe_step(step: int, panel: Panel) -> str:
    if panel.times is None:
        return f"row {step + 1}"
    time = panel.times[int(np.argmax(panel.steps >= step))]
    if panel.times.dtype.kind != "M":
        return f"{time:g}"
    return str(np.datetime_as_string(time, unit="m")).replace("T", " ").removesuffix(" 00:00")
