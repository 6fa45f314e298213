"""Refining what the scans found on a grid: frequencies, ramps, dates and profiles."""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Floats
from lagwise.prepare.pattern_fit import PatternFit, PatternFitter
from lagwise.prepare.patterns import Cycle, Pattern, Ramp, Shift, Template, Wave
from lagwise.prepare.penalties import MARGIN
from lagwise.prepare.rows import LEAST_CYCLES

_MOST_STEPS = 8


def tuned(fitter: PatternFitter, fit: PatternFit, patterns: tuple[Pattern, ...]) -> PatternFit:
    """`fit` with the ramps and free cycles among `patterns` moved by Gauss-Newton steps."""
    # A table over the phases pins its cycle.
    fixed = {*fitter.rows.cycles, *(p.cycle for p in fit.patterns if isinstance(p, Template))}
    free = [p.cycle for p in patterns if isinstance(p, Wave) and p.trial is None]
    for cycle in dict.fromkeys(cycle for cycle in free if cycle not in fixed):
        fit = _with_best_frequency(fitter, fit, cycle)
    for ramp in patterns:
        if isinstance(ramp, Ramp) and ramp.trial is None and ramp in fit.patterns:
            fit = _with_best_ramp(fitter, fit, ramp)
    return fit


def with_fresh_profiles(fitter: PatternFitter, fit: PatternFit) -> PatternFit:
    """Each profile measured again, now that the other patterns are known."""
    for pattern, _, size in list(fit.parts()):
        if isinstance(pattern, Template) and pattern.role == "profile" and pattern.trial is None:
            parts = len(pattern.table)
            phases = fitter.rows.phases(pattern.cycle, parts)
            counts = np.maximum(np.bincount(phases, minlength=parts), 1)
            table = size * np.array(pattern.table) + np.bincount(phases, fit.rest, parts) / counts
            fresh = replace(pattern, table=tuple(table.tolist()))
            fit = fitter.fit([fresh if p is pattern else p for p in fit.patterns], fit)
    return fit


def with_dated_shifts(fitter: PatternFitter, fit: PatternFit, reach: int) -> PatternFit:
    """Each shift moved, by up to `reach` steps, to where its size fits best."""
    rows = fitter.rows
    moved: dict[Pattern, Pattern] = {}
    for shift, _, size in fit.parts():
        if isinstance(shift, Shift):
            near = np.abs(rows.steps - shift.value) < reach
            near &= shift.trial is None or rows.trial == shift.trial
            steps = rows.steps[near]
            # Above 0 a row is nearer to the new level than to the old.
            leaning = size * (fit.rest[near] + size * ((steps >= shift.value) - 0.5))
            before = np.cumsum(np.bincount(steps - steps.min(), leaning))
            moved[shift] = replace(shift, value=int(steps.min() + before.argmin() + 1))
    if all(old == new for old, new in moved.items()):
        return fit
    dated = fitter.fit([moved.get(p, p) for p in fit.patterns], fit)
    return dated if dated.spread < fit.spread else fit


def _with_best_frequency(fitter: PatternFitter, fit: PatternFit, cycle: Cycle) -> PatternFit:
    rows = fitter.rows
    elapsed = 2 * np.pi * (rows.steps - (rows.first + rows.last) / 2) / rows.span

    def own(fit: PatternFit) -> list[tuple[Wave, Floats, Floats]]:
        return [(p, b, c) for p, b, c in fit.parts() if isinstance(p, Wave) and p.cycle == cycle]

    def moved(to: Cycle) -> PatternFit:
        swaps: dict[Pattern, Wave] = {p: to.wave(p.multiple, p.trial) for p, _, _ in own(fit)}
        return fitter.fit([swaps.get(p, p) for p in fit.patterns], fit)

    for _ in range(_MOST_STEPS if own(fit) else 0):
        slope = sum(p.direction * p.multiple * (c[1] * b[0] - c[0] * b[1]) for p, b, c in own(fit))
        move = float(np.clip(fitter.slopes(fit, (slope * elapsed)[None])[0], -0.25, 0.25))
        target = Cycle(
            float(np.clip(cycle.frequency + move / rows.span, LEAST_CYCLES / rows.span, 0.5))
        )
        if target == cycle or (gain := (better := moved(target)).gain_over(fit)) <= 0:
            break
        fit, cycle = better, target
        if gain < 1:
            break
    # The calendar's period, or a whole number of rows, is taken if it fits about as well.
    plain = dict.fromkeys([*rows.cycles, Cycle(1 / round(cycle.period))])
    near = [one for one in plain if abs(one.frequency - cycle.frequency) * rows.span < 0.5]
    snapped = max(map(moved, near), key=lambda one: one.gain_over(fit), default=fit)
    return snapped if snapped.gain_over(fit) > -MARGIN else fit


def _with_best_ramp(fitter: PatternFitter, fit: PatternFit, ramp: Ramp) -> PatternFit:
    rows = fitter.rows
    for _ in range(_MOST_STEPS):
        size = next(c[0] for p, _, c in fit.parts() if p == ramp)
        curve = ramp.columns(rows.steps, rows.trial)[0]
        slope = -size * curve * (1 - curve)
        distance = (rows.steps - ramp.value) / ramp.spread
        later, wider = np.clip(fitter.slopes(fit, np.array([slope, slope * distance])), -1, 1)
        moved = Ramp(
            float(np.clip(ramp.value + later * ramp.spread, rows.first, rows.last)),
            float(np.clip(ramp.spread * np.exp(wider), 0.5, rows.span / 4)),
        )
        better = fitter.fit([moved if p == ramp else p for p in fit.patterns], fit)
        gain = rows.size * np.log((fit.spread + 1e-30) / (better.spread + 1e-30))
        if gain > 0:
            fit, ramp = better, moved
        if gain < 1 or better.overreaches:
            break
    return fit
