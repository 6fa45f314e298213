"""Making long simulations keep the data's mean and spread.

A fit is made for one step. Independent errors take a path where the data never went, and there a
curve has another mean, or no pull back. A persistent series would add up the difference.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.model.recursion import Recursion, padded_past
from lagwise.model.system import EquationSystem

# The trial run takes so many steps from so many places in the table, on so many paths from each.
STEPS, STARTS, _PATHS = 400, 20, 6
# A series' variance may be this many times the data's. Less than the least loss counts as none.
_MOST_VARIANCE, _LEAST_LOSS, _MOST_LOSS = 1.5, 3e-4, 0.2
_RATE = 0.05


class Steadying(NamedTuple):
    """For each column: what is added to its error, and the share of its past that a step keeps."""

    shift: Floats
    kept: Floats

    @classmethod
    def of(cls, model: EquationSystem, inputs: Floats, stationary: Bools) -> Steadying:
        """What it takes, in a trial run, to hold the `stationary` columns to their z-scores.

        `inputs` is (`STEPS`, columns, `STARTS`).
        """
        recursion, rng = Recursion(model), np.random.default_rng(0)
        held = stationary & model.columns.continuous & ~model.columns.hidden
        centred, slopes = ~model.columns.states, model.slopes()
        window = np.zeros((model.depth + 1, model.size, STARTS * _PATHS))
        shift, kept, course = np.zeros(model.size), np.ones(model.size), []
        loss, extra = np.zeros((2, model.size))
        lags, each = np.arange(len(window))[:, None], np.arange(model.size)
        own_lags = slopes[np.tile(each, len(lags)), np.arange(slopes.shape[1])].reshape(
            -1, len(each)
        )

        def pull(kept: Floats) -> Floats:
            """The share of its own level that each column loses in a step."""
            return np.asarray(np.clip(1 - np.sum(own_lags * kept**lags, 0), 0, 1))

        for own in inputs:
            own = np.tile(own, _PATHS)
            present = _advance(recursion, window, own + _errors(model, rng) + shift[:, None], kept)
            # Lines keep a mean of 0, so all else that an equation adds must be taken back.
            means = window.mean(axis=2) * centred
            added = np.mean(window[0] - recursion.errors(window, own), axis=1)
            needed = (slopes @ means.ravel() - added) * centred
            # What the limits add is learnt from the mean that it leaves.
            extra -= _RATE * means[0] * pull(kept)
            needed += extra
            window -= _RATE * means[0, :, None]
            excess = np.minimum(np.mean(present**2, axis=1) / _MOST_VARIANCE, 4.0) * held
            loss = np.clip(loss * np.exp(_RATE * (excess - 1)), _LEAST_LOSS / 2, _MOST_LOSS)
            kept = 1 - loss * excess
            course.append([needed, kept])
            shift = shift + _RATE * (needed - shift)
        shift, kept = np.mean(course[STEPS // 3 :], axis=0)
        shift, kept = shift * held, np.where(kept < 1 - _LEAST_LOSS, kept, 1.0)
        # Those paths were kept centred. Left free, they may be drawn to another level by a curve.
        pulls, shifts = held * pull(kept), [shift]
        window[:] = 0.0
        for own in inputs:
            pushes = np.tile(own, _PATHS) + _errors(model, rng) + shifts[-1][:, None]
            means = _advance(recursion, window, pushes, kept).mean(axis=1)
            shifts.append(shifts[-1] - _RATE / 3 * means * pulls)
        return cls(np.mean(shifts[STEPS // 2 :], axis=0), kept)

    def over(self, steps: int) -> tuple[Floats, Floats]:
        """Both for each of (steps, columns). They set in slowly, as the first steps need none."""
        share = -np.expm1(-_RATE * np.arange(steps))[:, None]
        return share * self.shift, self.kept**share


def _errors(model: EquationSystem, rng: np.random.Generator) -> Floats:
    """(columns, paths) of one step of a trial run. Their mean is 0."""
    half = rng.standard_normal((1, model.size, STARTS * _PATHS // 2))
    errors = model.errors_of(np.dstack([half, -half]))[0]
    return np.asarray(errors - errors.mean(axis=1, keepdims=True))


def steadied_run(
    recursion: Recursion,
    past: Floats,
    inputs: Floats,
    kept: Floats | float = 1.0,
    uniforms: Floats | None = None,
) -> tuple[Floats, Floats]:
    """`recursion.run`, where each step keeps (steps, columns) of the past; and the new past."""
    kept = np.broadcast_to(kept, inputs.shape[:2])
    if not np.any((kept < 1) | recursion.model.confined):
        course = recursion.run(past, inputs, None, uniforms)
        return course, course[-len(past) :]
    rows = max(len(past), recursion.model.depth + 1)
    window, course = padded_past(past, rows)[::-1], np.empty((len(inputs), *past.shape[1:]))
    for k, own in enumerate(inputs):
        drawn = None if uniforms is None else uniforms[k]
        course[k] = _advance(recursion, window, own, kept[k], drawn)
    return course, window[::-1]


def _advance(
    recursion: Recursion,
    window: Floats,
    inputs: Floats,
    kept: Floats,
    uniforms: Floats | None = None,
) -> Floats:
    """Move a (lags from 0, columns, paths) `window` on by a step, and give its new present."""
    window[1:] = window[:-1] * kept[:, None]
    present = recursion.step(window, inputs, None, uniforms).copy()
    # A path starts afresh at a limit. After that kink a smooth series would swing for good.
    np.copyto(window, 0.0, where=recursion.at_limits(present))
    return present
