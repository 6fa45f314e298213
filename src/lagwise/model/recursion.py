"""The recursion that carries a model forward: on data, on its own output, or after an impulse."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from lagwise.arrays import Bools, Floats, Ints
from lagwise.model.atoms import Atoms
from lagwise.model.dynamic import DynamicModel
from lagwise.stats.windows import Timeline, in_chunks

_MOST_ROUNDS, _SETTLED = 50, 1e-9
# How far a curve is followed beyond a column's typical values, as a share of their range.
_BEYOND = 0.5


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
    course = np.concatenate([past, np.full((steps, *past.shape[1:]), np.nan)])
    for k, row in enumerate(range(len(past), len(course))):
        course[row] = step(course[: row + 1], k)
    return course[len(past) :]


def filter_hidden(model: DynamicModel, errors: Floats) -> Floats:
    """(rows, lags from 0, drivers): the drivers' recent course, given the rows up to each.

    `errors` is (rows, columns): what the equations leave when the drivers are taken as 0, with
    NaN where that is unknown.
    """
    hidden, atoms = np.flatnonzero(model.columns.hidden), model.atoms
    seen = np.flatnonzero(model.explained & ~model.columns.hidden & (model.variances > 0))
    lags = int(atoms.lag[model.columns.hidden[atoms.column]].max(initial=0))
    cells = (np.arange(lags + 1)[:, None] * model.size + hidden).ravel()
    slopes, drivers = model.slopes()[:, cells].toarray(), len(hidden)
    transition = np.eye(len(cells), k=-drivers)
    transition[:drivers, :-drivers] = slopes[hidden, drivers:]
    noise = np.diag(np.r_[model.variances[hidden], np.zeros(len(cells) - drivers)])
    loadings = slopes[seen]
    weighted = loadings.T / model.variances[seen]
    states = np.empty((len(errors), len(cells)))
    state, doubt = np.zeros(len(cells)), np.eye(len(cells))
    for row, left in enumerate(errors[:, seen]):
        state, doubt = transition @ state, transition @ doubt @ transition.T + noise
        known = ~np.isnan(left)
        information = weighted[:, known] @ loadings[known]
        doubt = np.linalg.solve(np.eye(len(cells)) + doubt @ information, doubt)
        state = state + doubt @ (weighted[:, known] @ left[known] - information @ state)
        states[row] = state
    return states.reshape(len(errors), lags + 1, drivers)[:, : model.depth]


class _TermSum:
    """Some atoms, weighted and added up for each equation."""

    def __init__(
        self, model: DynamicModel, atoms: Atoms, coefficients: Floats, bounds: Floats | None
    ) -> None:
        self.straight, self.curved = atoms.take(~atoms.curved), atoms.take(atoms.curved)
        self.bounds, self.empty = bounds, not len(atoms)
        self.tangents: Callable[[Floats], Floats] | None = None
        self._sums = []
        for part in (self.straight, self.curved):
            cells = part.tap, (part.response, np.arange(len(part)))
            total = sparse.csr_array(cells, shape=(model.size, len(part)))
            self._sums.append((total, coefficients[part.term]))

    def __call__(self, window: Floats) -> Floats:
        total, weights = self._sums[0]
        values = window[self.straight.lag, self.straight.column]
        values *= weights
        added: Floats = total @ values
        if len(self.curved):
            total, weights = self._sums[1]
            bent = (
                self.tangents(window)
                if self.tangents
                else self.curved.evaluate(window, self.bounds)
            )
            added += total @ (bent * weights)
        return added


class Stepper:
    """Steps a model on many paths at once, each with its own coefficients if they are given.

    Parameters
    ----------
    coefficients
        (terms, paths), in place of the fitted ones.
    bounded
        Hold curves level far outside the data, where a square would make a path explode.
    """

    def __init__(
        self, model: DynamicModel, coefficients: Floats | None = None, bounded: bool = True
    ) -> None:
        self.model, atoms = model, model.atoms
        chosen = model.coefficients[:, None] if coefficients is None else coefficients
        low, high = model.columns.grid.T[[0, -1], :, None]
        margin = _BEYOND * (high - low)
        bounds = np.array([low - margin, high + margin]) if bounded else None
        self._earlier = _TermSum(model, atoms.take(~atoms.same_step), chosen, bounds)
        self._present = _TermSum(model, atoms.take(atoms.same_step), chosen, bounds)
        self._solvers: dict[bytes, SuperLU] = {}

    def step(
        self,
        window: Floats,
        inputs: Floats,
        given: Floats | None = None,
        uniforms: Floats | None = None,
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
        """
        fixed = np.zeros(self.model.size, dtype=bool) if given is None else ~np.isnan(given[:, 0])
        base = self._earlier(window) + inputs

        def outcome(means: Floats) -> Floats:
            drawn = means if uniforms is None else self.model.columns.draw(means, uniforms)
            return drawn if given is None else np.where(fixed[:, None], given, drawn)

        window[0] = outcome(base)
        # Newton's method with the mean slopes: exact at once if the same-step links are linear.
        for _ in range(0 if self._present.empty else _MOST_ROUNDS):
            misfit = outcome(base + self._present(window)) - window[0]
            if not np.any(np.abs(misfit) > _SETTLED):
                break
            discrete = ~self.model.columns.continuous & (uniforms is not None)
            window[0] += self._solver(fixed | discrete).solve(misfit)
        return np.asarray(window[0])

    def run(
        self,
        past: Floats,
        inputs: Floats,
        given: Floats | None = None,
        uniforms: Floats | None = None,
    ) -> Floats:
        """The (steps, columns, paths) course after `past`. The rest are `step`'s, by step."""

        def step(course: Floats, k: int) -> Floats:
            window = course[::-1][: self.model.depth + 1]
            now = None if given is None else given[k]
            return self.step(window, inputs[k], now, None if uniforms is None else uniforms[k])

        with np.errstate(over="ignore", invalid="ignore"):
            return roll(step, _padded(past, self.model.depth)[-self.model.depth :], len(inputs))

    def follow_tangents(self, cloud: Floats) -> None:
        """From now on, replace each curve by its mean tangent over the paths of a window."""
        for part in (self._earlier, self._present):
            part.tangents = part.curved.tangents(cloud, part.bounds)

    def errors(self, window: Floats, inputs: Floats) -> Floats:
        """What the equations leave of `window[0]`, with the present of the others known."""
        return np.asarray(window[0] - self._earlier(window) - self._present(window) - inputs)

    @cached_property
    def _same_step(self) -> sparse.csr_array:
        return self.model.slopes()[:, : self.model.size]

    def _solver(self, fixed: Bools) -> SuperLU:
        if (key := fixed.tobytes()) not in self._solvers:
            free = sparse.diags_array(1.0 - fixed) @ self._same_step
            self._solvers[key] = splu((sparse.eye_array(len(fixed)) - free).tocsc())
        return self._solvers[key]


def draw_errors(model: DynamicModel, steps: int, paths: int, rng: np.random.Generator) -> Floats:
    """(steps, columns, paths) normal errors with the fitted covariance."""
    errors = model.correlation_root @ rng.standard_normal((model.size, steps * paths))
    errors *= np.sqrt(model.variances)[:, None]
    return np.asarray(errors.reshape(model.size, steps, paths).swapaxes(0, 1))


def predict(model: DynamicModel, values: Floats, inputs: Floats) -> Floats:
    """Each row of one run's (rows, columns) `values` from the rows before it; NaN at first."""
    stepper, filled = Stepper(model, bounded=False), _filled(model, values)
    hidden = np.flatnonzero(model.columns.hidden)
    states = _hidden_states(stepper, values, filled, inputs)
    rows, ahead = np.arange(model.lags, len(values)), np.full(values.shape, np.nan)
    for piece in in_chunks(rows, _width(model)):
        some = rows[piece]
        window = _windows(model, filled, some)
        window[1 : states.shape[1] + 1, hidden] = np.moveaxis(states[some - 1], 0, -1)
        ahead[some] = stepper.step(window, inputs[some].T).T
    ahead[:, ~model.explained] = np.nan
    return ahead


def latest_state(model: DynamicModel, values: Floats, inputs: Floats) -> Floats:
    """The last rows of one run, complete: gaps are forecast and hidden drivers estimated."""
    stepper, filled = Stepper(model), _filled(model, values)
    hidden = np.flatnonzero(model.columns.hidden)
    course = _hidden_states(stepper, values, filled, inputs)[-1, : len(filled)]
    filled[len(filled) - len(course) :, hidden] = course[::-1]
    first = max(len(values) - 2 * model.depth, model.lags)
    known = model.columns.hidden | ~model.explained
    given = np.where(known, filled, values)[first:, :, None]
    filled[first:] = stepper.run(filled[:first, :, None], inputs[first:, :, None], given)[..., 0]
    return _padded(filled, model.depth)[-model.depth :]


def _filled(model: DynamicModel, values: Floats) -> Floats:
    known = np.where(model.columns.hidden, 0.0, values)
    return Timeline.single(len(values)).fill_from_past(known)


def _hidden_states(stepper: Stepper, values: Floats, filled: Floats, inputs: Floats) -> Floats:
    """(rows, lags from 0, drivers): their recent course, as it seems at each row."""
    model = stepper.model
    if not model.columns.hidden.any():
        return np.empty((len(values), 0, 0))
    rows, errors = np.arange(model.lags, len(values)), np.full(values.shape, np.nan)
    for piece in in_chunks(rows, _width(model)):
        window = _windows(model, filled, rows[piece])
        errors[rows[piece]] = stepper.errors(window, inputs[rows[piece]].T).T
    errors[np.isnan(values)] = np.nan
    return filter_hidden(model, errors)


def _windows(model: DynamicModel, filled: Floats, rows: np.ndarray) -> Floats:
    earlier = np.maximum(rows - np.arange(model.depth + 1)[:, None], 0)
    return filled[earlier].swapaxes(1, 2)


def _width(model: DynamicModel) -> int:
    return max(len(model.atoms), (model.depth + 1) * model.size)


def _padded(past: Floats, depth: int) -> Floats:
    return np.concatenate([np.repeat(past[:1], max(depth - len(past), 0), axis=0), past])
