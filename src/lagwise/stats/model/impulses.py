"""Responses to a push in a cause, with bands from draws of the model's coefficients."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.model.dynamic import DynamicModel
from lagwise.stats.model.ensemble import Ensemble
from lagwise.stats.model.estimates import COVERAGE
from lagwise.stats.model.responses import LinearDraws, draw_impacts
from lagwise.stats.model.sampling import draw_coefficients

_DRAWS, _NONLINEAR_DRAWS, _FEWEST_DRAWS = 1000, 400, 200
_CELLS_AT_ONCE, _CELLS_IN_ALL = 4_000_000, 40_000_000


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

    def __init__(self, model: DynamicModel, causes: Ints, steps: int, seed: int) -> None:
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
            effect, source, parts = self._linear.split(course)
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
    def _linear(self) -> LinearDraws:
        return LinearDraws(self.model, np.c_[self.model.coefficients, self.drawn])

    @cached_property
    def _ensemble(self) -> Ensemble:
        inputs = np.tile(self.model.intercepts(), (self.steps + 1, 1))
        return Ensemble(self._chosen, self.drawn, inputs, self._generator(1))

    def _linear_courses(self, impacts: Floats) -> Iterator[tuple[int, Floats]]:
        """The first cause's slot and (steps + 1, 1 + draws, columns, causes), a few at a time."""
        width = max(self.model.size * (self.steps + 1 + self.model.depth), len(self._linear.lag))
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
