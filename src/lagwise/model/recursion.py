"""The recursion that carries a model forward: on data, on its own output, or after an impulse."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.slopes import Slopes
from lagwise.model.system import EquationSystem

_MOST_ROUNDS, _SETTLED = 50, 1e-9
# How far a `confined` column may go beyond its data, as a share of their range.
_LEEWAY = 0.25
# Solving the same-step links leaves this much where there is no path at all.
_ROUNDING = 1e-14


@runtime_checkable
class Predictor(Protocol):
    """A model that sees one step ahead, in the levels of the prepared series.

    Attributes
    ----------
    lags
        How many rows it needs before the one that it predicts.
    effects
        The series that it predicts.
    noise
        The (series, series) covariance of its errors, or None if that is not known.
    """

    @property
    def lags(self) -> int: ...

    @property
    def effects(self) -> Ints: ...

    @property
    def noise(self) -> Floats | None: ...

    def one_step(self, levels: Floats, rows: Ints) -> Floats:
        """Like the (rows, series) `levels` of one run: forecasts at `rows`, and NaN elsewhere."""


def roll(step: Callable[[Floats, int], Floats], past: Floats, steps: int) -> Floats:
    """The `steps` rows after `past`.

    `step(course, k)` gives the k-th of them from the course so far, whose last row is the one to
    be found. That row is NaN, and `step` may write to it.
    """
    course = np.empty((len(past) + steps, *past.shape[1:]))
    course[: len(past)] = past
    for k, row in enumerate(range(len(past), len(course))):
        course[row] = np.nan
        course[row] = step(course[: row + 1], k)
    return course[len(past) :]


def filter_hidden(model: EquationSystem, errors: Floats) -> Floats:
    """(rows, lags from 0, drivers): the drivers' recent course, given the rows up to each.

    `errors` is (rows, columns): what the equations leave when the drivers are taken as 0, with
    NaN where that is unknown.
    """
    hidden, atoms = np.flatnonzero(model.columns.drivers), model.atoms
    seen = np.flatnonzero(model.explained & ~model.columns.hidden & (model.variances > 0))
    lags = int(atoms.lag[model.columns.drivers[atoms.column]].max(initial=0))
    cells = (np.arange(lags + 1)[:, None] * model.size + hidden).ravel()
    slopes, drivers = model.slopes()[:, cells].toarray(), len(hidden)
    transition = np.eye(len(cells), k=-drivers)
    transition[:drivers, :-drivers] = slopes[hidden, drivers:]
    noise = np.diag(np.r_[model.variances[hidden], np.zeros(len(cells) - drivers)])
    loadings = slopes[seen]
    weighted = loadings.T / model.variances[seen]
    states = np.empty((len(errors), len(cells)))
    state, state_covariance = np.zeros(len(cells)), np.eye(len(cells))
    for row, left in enumerate(errors[:, seen]):
        state, state_covariance = (
            transition @ state,
            transition @ state_covariance @ transition.T + noise,
        )
        known = ~np.isnan(left)
        information = weighted[:, known] @ loadings[known]
        state_covariance = np.linalg.solve(
            np.eye(len(cells)) + state_covariance @ information, state_covariance
        )
        state = state + state_covariance @ (weighted[:, known] @ left[known] - information @ state)
        states[row] = state
    return states.reshape(len(errors), lags + 1, drivers)[:, : model.depth]


class _Curves:
    """What some bends and products add to their best lines, summed for each equation.

    Beyond the data that stays as it is at their edge, so a curve goes on along its best line. A
    polynomial that was followed further would make a path explode.
    """

    def __init__(
        self, model: EquationSystem, which: Bools, coefficients: Floats, bounds: Floats
    ) -> None:
        self.atoms = atoms = model.atoms.take(which)
        self._weights, self._bounds = coefficients[atoms.term], bounds
        each = np.arange(len(atoms))
        self._total = sparse.csr_array((atoms.tap, (atoms.response, each)), (model.size, len(each)))
        atom, self._column, self._lag, lines = atoms.gradients(model.columns.grid)
        self._lines, self._second = lines[:, None], atom[len(atoms) :]

    def __call__(self, window: Floats) -> Floats | float:
        """(columns, paths). Each draw has an equal share of the paths."""
        if not len(self.atoms):
            return 0.0
        read = window[self._lag, self._column].clip(*self._bounds[:, self._column])
        beyond = self.atoms.evaluate(window, self._bounds) - self._by_atom(self._lines * read)
        weighted = beyond.reshape(*self._weights.shape, -1) * self._weights[..., None]
        return np.asarray(self._total @ weighted.reshape(beyond.shape))

    def _by_atom(self, by_variable: Floats) -> Floats:
        by_variable[self._second] += by_variable[len(self.atoms) :]
        return by_variable[: len(self.atoms)]


class Recursion:
    """Steps a model on many paths at once, under its own coefficients or draws of them.

    Parameters
    ----------
    coefficients
        (terms, draws), in place of the fitted ones. Each draw has an equal share of the paths.
    linearised
        Replace each curve by its best straight line.
    beyond
        How far to follow a curve beyond the data, as a share of their range.
    """

    def __init__(
        self,
        model: EquationSystem,
        coefficients: Floats | None = None,
        *,
        linearised: bool = False,
        beyond: float = 0.0,
    ) -> None:
        self.model, atoms = model, model.atoms
        chosen = model.coefficients[:, None] if coefficients is None else coefficients
        curved = atoms.curved & (not linearised)
        self.slopes = Slopes(model, chosen)
        bounds = model.columns.bounds_with(beyond)
        self._earlier, self._present = (
            _Curves(model, curved & when, chosen, bounds)
            for when in (~atoms.same_step, atoms.same_step)
        )
        self._confined = np.flatnonzero(model.confined & (not linearised))
        self._limits = model.columns.bounds_with(beyond + _LEEWAY)
        self._simultaneous = bool(atoms.same_step.any())

    def step(
        self,
        window: Floats,
        inputs: Floats | float,
        given: Floats | None = None,
        uniforms: Floats | None = None,
        push: Floats | float = 0.0,
    ) -> Floats:
        """The (columns, paths) present, which is also written to `window[0]`.

        Parameters
        ----------
        window
            (lags from 0, columns, paths).
        inputs
            (columns, paths or 1): what is added to the terms, such as intercepts and errors.
        given
            (columns, paths or 1): values that replace their equations, and NaN for the others.
        uniforms
            (columns, paths) to draw the discrete series with. By default they keep their means.
        push
            Like `inputs`, but it moves the limits of a `confined` column too.
        """
        fixed = np.zeros(self.model.size, dtype=bool) if given is None else ~np.isnan(given[:, 0])
        base = self.slopes.lagged(window) + self._earlier(window) + inputs + push

        def outcome(means: Floats) -> Floats:
            drawn = means if uniforms is None else self.model.columns.draw(means, uniforms)
            return drawn if given is None else np.where(fixed[:, None], given, drawn)

        window[0] = outcome(base)
        # Newton's method with the best lines: exact at once if the same-step links are linear.
        exact = uniforms is None and not len(self._present.atoms)
        fixed_or_drawn = fixed | (~self.model.columns.continuous & (uniforms is not None))
        for _ in range((1 if exact else _MOST_ROUNDS) * self._simultaneous):
            misfit = outcome(base + self._within_step(window)) - window[0]
            if not (exact or np.any(np.abs(misfit) > _SETTLED)):
                break
            window[0] += self.slopes.settle(misfit, fixed_or_drawn)
        if len(free := self._confined[~fixed[self._confined]]):
            low, high = (self._limits + push)[:, free]
            last = window[1, free]
            window[0, free] = window[0, free].clip(np.minimum(low, last), np.maximum(high, last))
        return np.asarray(window[0])

    def run(
        self,
        past: Floats,
        inputs: Floats | Sequence[Floats | float],
        given: Floats | None = None,
        uniforms: Floats | None = None,
    ) -> Floats:
        """The (steps, columns, paths) course after `past`. The rest are `step`'s, by step."""

        def step(course: Floats, k: int) -> Floats:
            window = course[::-1][: self.model.depth + 1]
            now = None if given is None else given[k]
            return self.step(window, inputs[k], now, None if uniforms is None else uniforms[k])

        with np.errstate(over="ignore", invalid="ignore"):
            return roll(step, padded_past(past, self.model.depth)[-self.model.depth :], len(inputs))

    def respond(self, impacts: Floats, steps: int) -> Floats:
        """(steps + 1, draws, columns, pushes) of a linear model, whose errors move at step 0.

        `impacts` is (draws or 1, columns, pushes).
        """
        size, draws, pushes = self.model.size, self.slopes.draws, impacts.shape[-1]
        first = np.broadcast_to(impacts, (draws, size, pushes)).swapaxes(0, 1).reshape(size, -1)
        course = self.run(np.zeros((1, size, draws * pushes)), [first, *[0.0] * steps])
        if self._simultaneous:
            course[np.abs(course) < _ROUNDING] = 0.0
        return course.reshape(steps + 1, size, draws, pushes).swapaxes(1, 2)

    def at_limits(self, present: Floats) -> Bools:
        """Where a (columns, paths) present is as far out as a `confined` column may go."""
        low, high = self._limits
        return np.asarray(self.model.confined[:, None] & ((present <= low) | (present >= high)))

    def errors(self, window: Floats, inputs: Floats) -> Floats:
        """What the equations leave of `window[0]`, with the present of the others known."""
        earlier = self.slopes.lagged(window) + self._earlier(window)
        return np.asarray(window[0] - earlier - self._within_step(window) - inputs)

    def _within_step(self, window: Floats) -> Floats:
        return self.slopes.same_step(window[0]) + self._present(window)


def padded_past(past: Floats, depth: int) -> Floats:
    return np.concatenate([np.repeat(past[:1], max(depth - len(past), 0), axis=0), past])
