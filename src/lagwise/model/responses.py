"""Impulse responses, with bands from draws of the model's coefficients."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.model.estimates import COVERAGE
from lagwise.model.recursion import Recursion, roll
from lagwise.model.sampling import draw_coefficients
from lagwise.model.system import EquationSystem

_SETTLING_STEPS = 40
_PATHS, _FEWEST_PATHS, _MOST_CELLS = 8000, 400, 80_000
# So many of the paths place the tangents.
_TANGENT_PATHS = 200
_DRAWS, _NONLINEAR_DRAWS, _FEWEST_DRAWS = 1000, 400, 200
_CELLS_AT_ONCE, _CELLS_IN_ALL = 4_000_000, 40_000_000


def ordered_shocks(covariance: Floats, order: Ints) -> Floats:
    """(columns, shocks): the Cholesky factor, in which each column moves only those after it."""
    left, factor = covariance[np.ix_(order, order)], np.zeros(covariance.shape)
    for k in np.flatnonzero(np.diag(left) > 0):
        column = left[k:, k] - factor[k:, :k] @ factor[k, :k]
        # The last category of a series has no shock of its own.
        if column[0] > 1e-10 * left[k, k]:
            factor[k:, k] = column / np.sqrt(column[0])
    place = np.argsort(order)
    return factor[np.ix_(place, place)]


def draw_impacts(
    model: EquationSystem, impacts: Floats, causes: Ints, draws: int, rng: np.random.Generator
) -> Floats:
    """(1 + draws, columns, causes): `impacts`, then draws of them.

    An impact is the slope of one column's error on the cause's, and has a slope's sampling error.
    """
    spill = impacts != 0
    spill[causes, np.arange(len(causes))] = False
    if not spill.any():
        return impacts[None]
    freedom = np.median([equation.freedom for equation in model.equations])
    ratios = model.variances[:, None] / np.maximum(model.variances[causes], 1e-300)
    errors = spill * np.sqrt(np.maximum(ratios - impacts**2, 0.0) / freedom)
    noise = rng.standard_normal((draws + 1, *impacts.shape))
    noise[0] = 0.0
    return np.asarray(impacts + errors * noise)


class Ensemble:
    """Mean courses of a model under its fitted coefficients, and under draws of them.

    The estimate is averaged over many paths. A draw takes a single path, on which each curve is
    replaced by its mean tangent over those.

    Parameters
    ----------
    drawn
        (terms of `model.widened()`, draws).
    inputs
        (steps, columns): the intercepts and covariates of each step.
    state
        (rows, columns) to start from. By default each path starts from a typical state.
    """

    def __init__(
        self,
        model: EquationSystem,
        drawn: Floats,
        inputs: Floats,
        rng: np.random.Generator,
        state: Floats | None = None,
    ) -> None:
        wide, paths = model.widened(), 1
        if not model.is_linear:
            paths = int(np.clip(_MOST_CELLS // len(model.atoms), _FEWEST_PATHS, _PATHS)) // 2 * 2

        def errors(steps: int) -> Floats:
            if model.is_linear:
                return np.zeros((steps, model.size, 1))
            half = model.draw_errors(steps, paths // 2, rng)
            return np.stack([half, -half], axis=-1).reshape(steps, model.size, paths)

        self._fitted, self._drawn = (
            Recursion(model),
            Recursion(wide, np.c_[wide.coefficients, drawn]),
        )
        if state is None:
            calm = model.intercepts()[:, None] + errors(_SETTLING_STEPS + wide.depth)
            past = self._fitted.run(np.zeros((1, model.size, paths)), calm)
        else:
            past = np.repeat(np.r_[state[[0] * wide.depth], state][..., None], paths, axis=2)
        self._past, self._inputs = past[-wide.depth :], inputs[..., None]
        self._errors, self._draws = errors(len(inputs)), drawn.shape[1]
        self.baseline = self.means()

    def means(self, push: Floats | None = None, given: Floats | None = None) -> Floats:
        """(steps, 1 + draws, columns): the mean course under the estimate, then each draw.

        `push` is (1 + draws or 1, columns), added at the first step. `given` is (steps, columns):
        values that are held, and NaN elsewhere.
        """
        held, depth = None if given is None else given[..., None], len(self._past)
        first = self._inputs[0] + (0.0 if push is None else push.T)
        inputs = self._inputs + self._errors
        inputs[0] = first[:, :1] + self._errors[0]
        course = self._fitted.run(self._past, inputs, held)
        cloud = np.concatenate([part[..., :_TANGENT_PATHS] for part in (self._past, course)])

        def step(so_far: Floats, k: int) -> Floats:
            self._drawn.follow_tangents(cloud[k : k + depth + 1][::-1])
            now = self._inputs[k] if k else first
            return self._drawn.step(
                so_far[::-1][: depth + 1], now, None if held is None else held[k]
            )

        start = cloud[:depth].mean(axis=2, keepdims=True)
        by_draw = roll(step, np.repeat(start, self._draws + 1, axis=2), len(course))
        return np.asarray(by_draw - by_draw[..., :1] + course.mean(axis=2, keepdims=True)).swapaxes(
            1, 2
        )


def banded(values: Floats) -> Floats:
    """(3, ..) estimate, low and high, from (1 + draws, ..): the estimate, then the draws."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(values[1:], 0, -1), dtype=np.float32))
    # Of n draws, the k-th from an end leaves k / (n + 1) of the distribution outside.
    tail = max(round((1 - COVERAGE) / 2 * len(values)), 1)
    low, high = ordered[..., tail - 1], ordered[..., -tail]
    # The draws allow for a bias that the estimate has, so they can all lie to one side of it.
    return np.array([values[0], np.minimum(low, values[0]), np.maximum(high, values[0])])


class Impulses:
    """The responses of every column to some `causes`, from step 0 to `steps`.

    `impacts`, wherever it is asked for, is (columns, causes): how far each column's error moves at
    step 0 for one unit of the cause's.
    """

    def __init__(self, model: EquationSystem, causes: Ints, steps: int, seed: int) -> None:
        self._chosen = model.without_curved_misses() if model.is_linear else model
        self.model, self.causes, self.steps, self._seed = (
            self._chosen.widened(),
            causes,
            steps,
            seed,
        )
        cells = (steps + 1) * model.size * len(causes) + len(self.model.coefficients)
        most = _DRAWS if model.is_linear else _NONLINEAR_DRAWS
        self.draws = int(np.clip(_CELLS_IN_ALL // cells, _FEWEST_DRAWS, most))

    @cached_property
    def drawn(self) -> Floats:
        """(terms, draws)."""
        return draw_coefficients(self._chosen, self.draws, self._generator(0))

    def responses(self, impacts: Floats, pushes: Floats) -> tuple[Floats, Floats]:
        """The responses per unit, and their running sums: each (3, steps + 1, columns, causes).

        A nonlinear model is pushed by `pushes`, one for each cause, and averaged over its states.
        """
        courses: Iterator[Floats]
        if self.model.is_linear:
            courses = (course for _, course in self._linear_courses(impacts))
        else:
            courses = self._simulated_courses(impacts, pushes)
        bands = [
            (banded(course.swapaxes(0, 1)), banded(course.cumsum(axis=0).swapaxes(0, 1)))
            for course in courses
        ]
        plain, summed = (np.concatenate(parts, axis=-1) for parts in zip(*bands, strict=True))
        return plain, summed

    def paths(self, impacts: Floats) -> tuple[Ints, Ints, Ints, Floats]:
        """The cause's slot, the effect, the source and the (3, rows) part of each path's last link.

        Every pair of numeric columns has a direct row, whose source is the cause. It holds the
        impact too. A categorical source is one mediator, known by its first column.
        """
        rows, numeric = [], self.model.columns.code < 0
        for first, course in self._linear_courses(impacts):
            effect, source, parts = self._linear.slopes.split(course)
            direct = course.sum(axis=0)
            for k in range(course.shape[-1]):
                cause = self.causes[first + k]
                others, real = (source != cause) & (effect != cause), parts[:, 0, k] != 0
                np.subtract.at(direct[:, :, k].T, effect[others], parts[others, :, k])
                kept, reached = (
                    others & real,
                    np.flatnonzero(course[:, 0, :, k].any(axis=0) & numeric),
                )
                reached = reached[reached != cause]
                linked = np.isin(reached, effect[real & ~others]) | (
                    impacts[reached, first + k] != 0
                )
                values = np.c_[direct[:, reached, k] * linked, parts[kept, :, k].T]
                sources = np.r_[np.full(len(reached), cause), source[kept]]
                slots = np.full(len(sources), first + k)
                rows.append((slots, np.r_[reached, effect[kept]], sources, banded(values)))
        slot, effect, source, bands = (np.concatenate(c, axis=-1) for c in zip(*rows, strict=True))
        return slot, effect, source, bands

    def held(self, state: Floats, inputs: Floats, given: Floats) -> tuple[Floats, Floats]:
        """The mean course from `state`, and its (3, steps, columns) change if some are held."""
        ensemble = Ensemble(self._chosen, self.drawn, inputs, self._generator(1), state)
        change = ensemble.means(given=given) - ensemble.baseline
        return ensemble.baseline[:, 0], banded(change.swapaxes(0, 1))

    @cached_property
    def _linear(self) -> Recursion:
        return Recursion(self.model, np.c_[self.model.coefficients, self.drawn], linearised=True)

    @cached_property
    def _ensemble(self) -> Ensemble:
        inputs = np.tile(self.model.intercepts(), (self.steps + 1, 1))
        return Ensemble(self._chosen, self.drawn, inputs, self._generator(1))

    def _linear_courses(self, impacts: Floats) -> Iterator[tuple[int, Floats]]:
        """The first cause's slot and (steps + 1, 1 + draws, columns, causes), a few at a time."""
        width = max(
            self.model.size * (self.steps + 1 + self.model.depth), len(self._linear.slopes.lag)
        )
        size = max(_CELLS_AT_ONCE // (width * self.draws), 1)
        for first in range(0, len(self.causes), size):
            yield first, self._linear.respond(self._impacts(impacts, first, size), self.steps)

    def _simulated_courses(self, impacts: Floats, pushes: Floats) -> Iterator[Floats]:
        for k, push in enumerate(pushes):
            pushed = self._ensemble.means(self._impacts(impacts, k, 1)[..., 0] * push)
            yield ((pushed - self._ensemble.baseline) / push)[..., None]

    def _impacts(self, impacts: Floats, first: int, size: int) -> Floats:
        some = slice(first, first + size)
        rng = self._generator(2 + first)
        return draw_impacts(self.model, impacts[:, some], self.causes[some], self.draws, rng)

    def _generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])
