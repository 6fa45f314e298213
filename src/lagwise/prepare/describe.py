"""What the preparation does, in plain sentences."""

import math
from collections.abc import Sequence

import numpy as np

from lagwise.data.panel import Panel
from lagwise.prepare.preparation import Treatment
from lagwise.wording import listed


def describe_treatments(treatments: Sequence[Treatment], panel: Panel) -> tuple[str, ...]:
    def showing(kind: str) -> list[int]:
        return [k for k, t in enumerate(treatments) if any(p.kind == kind for p in t.patterns)]

    def named(positions: Sequence[int]) -> str:
        return listed([panel.names[position] for position in positions])

    notes = []
    if by_trial := [k for k, treatment in enumerate(treatments) if treatment.by_trial]:
        notes.append(f"Each trial was given its own level in {named(by_trial)}.")
    if trending := showing("trends"):
        notes.append(f"A trend was allowed for in {named(trending)}.")
    if seasonal := showing("seasons"):
        periods = {describe_period(season_periods(treatments[k])[0], panel) for k in seasonal}
        notes.append(
            f"A season was allowed for in {named(seasonal)} "
            f"(main period {listed(sorted(periods), most=3, last='or')})."
        )
    if shifted := showing("shifts"):
        places = sorted({step for k in shifted for step in shift_steps(treatments[k])})
        where = listed([describe_step(step, panel) for step in places], most=3)
        notes.append(f"A level shift was allowed for in {named(shifted)} (at {where}).")
    if wandering := [k for k, treatment in enumerate(treatments) if treatment.differences]:
        notes.append(
            f"A unit root (wandering with no fixed level) was allowed for in {named(wandering)}."
        )
    return tuple(notes)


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
