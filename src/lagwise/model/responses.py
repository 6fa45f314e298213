"""Impulse responses, with bands from draws of the model's coefficients."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from lagwise.arrays import Floats, Ints
from lagwise.model.dynamic import DynamicModel
from lagwise.model.estimates import COVERAGE
from lagwise.model.recursion import Stepper, draw_errors, roll
from lagwise.model.sampling import draw_coefficients

# Solving the same-step links leaves this much where there is no path at all.
_ROUNDING = 1e-14
# With this share of all possible slopes, dense products are the quicker.
_DENSE = 0.3
_SETTLING_STEPS = 40
_PATHS, _FEWEST_PATHS, _MOST_CELLS = 8000, 400, 80_000
# So many of the paths place the tangents.
_TANGENT_PATHS = 200
_DRAWS, _NONLINEAR_DRAWS, _FEWEST_DRAWS = 1000, 400, 200
_CELLS_AT_ONCE, _CELLS_IN_ALL = 4_000_000, 40_000_000


class LinearDraws:
    """The linearised model's slopes under each of the (terms, draws) `coefficients`.

    Attributes
    ----------
    lag, effect, cause
        Of each slope.
    slopes
        (slopes, draws).
    """

    def __init__(self, model: DynamicModel, coefficients: Floats) -> None:
        self.size, self.depth, self.draws = model.size, model.depth, coefficients.shape[1]
        self._columns, jacobian = model.columns, model.jacobian
        cells, slot = np.unique(jacobian.row, return_inverse=True)
        shape = (len(cells), len(coefficients))
        self.slopes = sparse.csr_array((jacobian.data, (slot, jacobian.col)), shape) @ coefficients
        self.lag, self.effect, self.cause = np.unravel_index(
            cells, (self.depth + 1, *[self.size] * 2)
        )

    def respond(self, impacts: Floats, steps: int) -> Floats:
        """(steps + 1, draws, columns, pushes), after the errors move by `impacts` at step 0.

        `impacts` is (draws or 1, columns, pushes).
        """
        pushes, depth = impacts.shape[-1], self.depth
        course = np.zeros((depth + steps + 1, self.draws * self.size, pushes))
        now = np.broadcast_to(impacts, (self.draws, self.size, pushes)).reshape(-1, pushes)
        for step in range(steps + 1):
            if step:
                now = self._next(course[step : step + depth])
            course[depth + step] = now if self._present is None else self._present.solve(now)
        if self._present is not None:
            course[np.abs(course) < _ROUNDING] = 0.0
        return course[depth:].reshape(steps + 1, self.draws, self.size, pushes)

    def split(self, responses: Floats) -> tuple[Ints, Ints, Floats]:
        """Each numeric column's summed response, by the series from which it arrives.

        Returns the effect and the source of each link, and its (links, draws, pushes) part. What
        arrives goes on through the effect's own past, so the parts add up to the whole.
        """
        steps, own = len(responses) - 1, self.effect == self.cause
        own_past = np.zeros((self.depth + 1, self.size, self.draws))
        own_past[self.lag[own], self.effect[own]] = self.slopes[own]
        echo = np.zeros((steps + 1, self.size, self.draws))
        echo[0] = 1.0
        for step in range(1, steps + 1):
            back = min(step, self.depth)
            echo[step] = np.sum(own_past[back:0:-1] * echo[step - back : step], axis=0)
        # kept[k]: what one unit that arrives at step k adds up to by the last step.
        kept = np.concatenate([echo.cumsum(axis=0)[::-1], np.zeros((self.depth, *echo.shape[1:]))])
        cross = ~own & (self._columns.code[self.effect] < 0)
        links, link = np.unique(np.c_[self.cause, self.effect][cross], axis=0, return_inverse=True)
        source, effect = links.T
        by_lag = np.zeros((self.depth + 1, len(links), self.draws))
        by_lag[self.lag[cross], link.ravel()] = self.slopes[cross]
        parts = np.empty((len(links), self.draws, responses.shape[-1]))
        for column in np.unique(source):
            mine = np.flatnonzero(source == column)
            weights = sum(
                slopes[mine] * kept[lag : lag + steps + 1, effect[mine]]
                for lag, slopes in enumerate(by_lag)
            )
            by_draw = np.transpose(weights, (2, 1, 0)) @ responses[:, :, column].swapaxes(0, 1)
            parts[mine] = by_draw.swapaxes(0, 1)
        for indicators in self._columns.categorical:
            source[np.isin(source, indicators)] = indicators[0]
        merged, link = np.unique(source * self.size + effect, return_inverse=True)
        if len(merged) == len(links):
            return effect, source, parts
        sums = np.zeros((len(merged), *parts.shape[1:]))
        np.add.at(sums, link, parts)
        return merged % self.size, merged // self.size, sums

    def _next(self, past: Floats) -> Floats:
        """From the last `depth` steps of every draw, oldest first."""
        earlier, pushes = self._earlier, past.shape[-1]
        if sparse.issparse(earlier):
            return np.asarray(earlier @ past.reshape(-1, pushes))
        by_lag = earlier @ past.reshape(self.depth, self.draws, self.size, pushes)
        return np.asarray(by_lag.sum(axis=0).reshape(-1, pushes))

    @cached_property
    def _earlier(self) -> sparse.csr_array | Floats:
        lagged, slot = self.lag > 0, self.depth - self.lag
        if lagged.sum() <= _DENSE * self.depth * self.size**2:
            return self._blocks(lagged, slot, self.depth).tocsr()
        dense = np.zeros((self.depth, self.draws, self.size, self.size))
        dense[slot[lagged], :, self.effect[lagged], self.cause[lagged]] = self.slopes[lagged]
        return dense

    @cached_property
    def _present(self) -> sparse.linalg.SuperLU | None:
        if (self.lag > 0).all():
            return None
        links = self._blocks(self.lag == 0, self.lag, 1)
        return splu((sparse.eye_array(links.shape[0]) - links).tocsc())

    def _blocks(self, which: np.ndarray, slot: Ints, slots: int) -> sparse.coo_array:
        width, starts = self.draws * self.size, self.size * np.arange(self.draws)
        rows = self.effect[which, None] + starts
        columns = (slot * width + self.cause)[which, None] + starts
        cells = self.slopes[which].ravel(), (rows.ravel(), columns.ravel())
        return sparse.coo_array(cells, shape=(width, slots * width))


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
    model: DynamicModel, impacts: Floats, causes: Ints, draws: int, rng: np.random.Generator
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


def variance_shares(model: DynamicModel, order: Ints, steps: int) -> Floats:
    """(steps, columns, shocks): each shock's share of the error of a forecast 1.. steps ahead."""
    shocks = ordered_shocks(model.error_covariance(), order)
    responses = LinearDraws(model, model.coefficients[:, None]).respond(shocks[None], steps - 1)
    powers = np.cumsum(responses[:, 0] ** 2, axis=0)
    return np.asarray(powers / (powers.sum(axis=2, keepdims=True) + 1e-300))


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
        model: DynamicModel,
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
            half = draw_errors(model, steps, paths // 2, rng)
            return np.stack([half, -half], axis=-1).reshape(steps, model.size, paths)

        self._fitted, self._drawn = Stepper(model), Stepper(wide, np.c_[wide.coefficients, drawn])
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
