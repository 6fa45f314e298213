"""Impulse responses, with bands from draws of the model's coefficients."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.model.estimates import COVERAGE
from lagwise.model.long_run import gain
from lagwise.model.recursion import Recursion, padded_past, roll
from lagwise.model.sampling import draw_coefficients, plain_draws
from lagwise.model.slopes import Slopes
from lagwise.model.steadying import steadied_run
from lagwise.model.system import EquationSystem
from lagwise.model.transfer_link import TransferLink

_SETTLING_STEPS = 40
# Each draw of a nonlinear model has so many paths, and fewer if its terms or causes are many.
_FEWEST_PATHS, _MOST_PATHS, _MOST_CELLS, _FEW_CAUSES = 2, 40, 1_500_000, 3
# The paths start from so many places in the table, so that a curve meets every season.
_PLACES = 101
_DRAWS, _FEWEST_DRAWS = 1000, 200
_CELLS_AT_ONCE, _CELLS_KEPT, _CELLS_IN_ALL = 4_000_000, 20_000_000, 40_000_000
# The difference of two equal courses is no more than this, in z-scores.
_ROUNDING = 1e-11

InputsAt = Callable[[int, int], Floats]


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


class Impacts(NamedTuple):
    """How far each column moves at step 0, for one unit of each of some `causes`.

    Attributes
    ----------
    moves
        (columns, causes). They are those of the errors, which the same-step links then pass on.
    final
        If true, they are those of the columns themselves, whatever the same-step links say.
    """

    causes: Ints
    moves: Floats
    final: bool = False

    def take(self, which: slice) -> Impacts:
        return Impacts(self.causes[which], self.moves[:, which], self.final)


class Ensemble:
    """Mean courses of a model under its fitted coefficients, and under draws of them.

    The estimate is averaged over all paths. Each draw takes a few of them, and adds to that average
    what it changes on those, so chance in the paths can only widen a band.

    Parameters
    ----------
    drawn
        (terms of `model.widened()`, draws).
    inputs
        (steps, columns): the intercepts and covariates of each step.
    each
        The paths of each draw, which come in mirrored pairs. A linear model needs one.
    start
        The (rows, columns) to go on from. Or else the function that `Impulses` takes: each path
        then starts from a typical state, with the seasons of its own place in the table.
    """

    def __init__(
        self,
        model: EquationSystem,
        drawn: Floats,
        inputs: Floats,
        each: int,
        rng: np.random.Generator,
        start: Floats | InputsAt,
    ) -> None:
        wide = model.widened()
        coefficients = np.c_[wide.coefficients, drawn]
        self._fitted, self._drawn = Recursion(model), Recursion(wide, coefficients)
        self._each, self._levels = each, wide.level_changes(coefficients)
        settling = _SETTLING_STEPS + wide.depth if callable(start) else 0
        steps, paths = settling + len(inputs), each * coefficients.shape[1]
        errors: Floats = np.zeros((steps, model.size, 1))
        if not model.is_linear:
            half = rng.standard_normal((steps, model.size, paths // 2))
            errors = model.errors_of(np.stack([half, -half], axis=-1).reshape(steps, -1, paths))
        if callable(start):
            # Only a transfer function reads a series with its seasons put back.
            if model.columns.states.any():
                seasons = start(steps, _PLACES) - model.intercepts()[:, None]
                errors += seasons[..., np.arange(paths) // 2 % _PLACES]
            calm = model.intercepts()[:, None] + errors[:settling]
            past = steadied_run(self._fitted, np.zeros((wide.depth, model.size, paths)), calm)[1]
        else:
            past = np.repeat(padded_past(start, wide.depth)[..., None], errors.shape[2], axis=2)
        self._past, self._inputs = past[-wide.depth :], inputs[..., None] + errors[settling:]
        self.baseline = self.means()

    def means(self, push: Floats | None = None, hold: _Hold | None = None) -> Floats:
        """(steps, 1 + draws, columns): the mean course under the estimate, then each draw.

        `push` is (1 + draws, columns), added at the first step. It does not go with `hold`.
        """
        pushes = np.zeros(self._levels.shape) if push is None else push.T
        fitted = self._run(self._fitted, self._past, 0.0, pushes[:, :1], hold)
        levels, pushes = (np.repeat(one, self._each, axis=1) for one in (self._levels, pushes))
        past = np.broadcast_to(self._past, (len(self._past), *levels.shape))
        changes = self._run(self._drawn, past, levels, pushes, hold) - fitted
        changes = changes.reshape(*changes.shape[:2], -1, self._each).mean(axis=3)
        return np.asarray(fitted.mean(axis=2, keepdims=True) + changes).swapaxes(1, 2)

    def _run(
        self,
        recursion: Recursion,
        past: Floats,
        levels: Floats | float,
        pushes: Floats,
        hold: _Hold | None,
    ) -> Floats:
        def step(so_far: Floats, k: int) -> Floats:
            window = so_far[::-1][: len(past) + 1]
            inputs = self._inputs[k] + levels
            if hold:
                return hold.step(recursion, window, inputs, k)
            return recursion.step(window, inputs, push=0.0 if k else pushes)

        return roll(step, past, len(self._inputs))


class _Hold(NamedTuple):
    """Some columns are brought to their values at each step, by shocks of their own.

    Attributes
    ----------
    given
        (steps, columns): the values, and NaN for what is free.
    held
        The columns that have any.
    errors, outcomes
        (1 + draws, columns, held): what a shock does to the errors, and in the end to the columns.
    """

    given: Floats
    held: Ints
    errors: Floats
    outcomes: Floats

    def step(self, recursion: Recursion, window: Floats, inputs: Floats, k: int) -> Floats:
        now, draws = ~np.isnan(self.given[k, self.held]), recursion.slopes.draws
        held, errors = self.held[now], self.errors[:draws, :, now]
        if np.delete(errors, held, axis=1).any():
            gaps = self.given[k, held, None] - recursion.step(window, inputs)[held]
            gaps = gaps.reshape(len(held), draws, -1).swapaxes(0, 1)
            shocks = np.linalg.pinv(self.outcomes[:draws, held][..., now]) @ gaps
            inputs = inputs + (errors @ shocks).swapaxes(0, 1).reshape(len(inputs), -1)
        return recursion.step(window, inputs, self.given[k, :, None])


def banded(values: Floats) -> Floats:
    """(3, ..) estimate, low and high, from (1 + draws, ..): the estimate, then the draws."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(values[1:], 0, -1), dtype=np.float32))
    # Of n draws, the k-th from an end leaves k / (n + 1) of the distribution outside.
    tail = max(round((1 - COVERAGE) / 2 * len(values)), 1)
    low, high = ordered[..., tail - 1], ordered[..., -tail]
    # The draws allow for a bias that the estimate has, so they can all lie to one side of it.
    return np.array([values[0], np.minimum(low, values[0]), np.maximum(high, values[0])])


def _own_moves(slopes: Slopes, errors: Floats, causes: Ints) -> Floats:
    """(draws, causes): how far (draws, columns, causes) `errors` move each cause at once."""
    moved = slopes.settle(errors.swapaxes(0, 1), np.zeros(slopes.size, dtype=bool))
    return np.asarray(moved[causes, :, np.arange(len(causes))].T)


class Impulses:
    """The responses of every column to some `causes`, from step 0 to `steps`.

    A nonlinear model needs `inputs_at(steps, places)`: the (steps, columns, places) intercepts and
    covariates of so many steps, from so many places in the table.
    """

    def __init__(
        self,
        model: EquationSystem,
        causes: Ints,
        steps: int,
        seed: int,
        inputs_at: InputsAt | None = None,
    ) -> None:
        self._chosen = model.without_curved_misses()
        self.model, self.causes, self.steps = self._chosen.widened(), causes, steps
        self._seed, self._inputs_at = seed, inputs_at
        cells = (steps + 1) * model.size * len(causes) + len(self.model.coefficients)
        most = _DRAWS if model.is_linear else _FEWEST_DRAWS
        self.draws = int(np.clip(_CELLS_IN_ALL // cells, _FEWEST_DRAWS, most))
        self._kept: dict[tuple[bytes, float, int], Floats] = {}

    @cached_property
    def drawn(self) -> Floats:
        """(terms, draws)."""
        return draw_coefficients(self._chosen, self.draws, self.steps, self._generator(0))

    @property
    def multipliers(self) -> Floats:
        """How far one unit of its own error moves each cause, after feedback within the step."""
        errors = 1.0 * (np.arange(self.model.size)[None, :, None] == self.causes)
        return np.asarray(_own_moves(self._fitted, errors, self.causes)[0])

    def responses(self, impacts: Impacts, pushes: Floats) -> tuple[Floats, Floats]:
        """The responses per unit, and their running sums: each (3, steps + 1, columns, causes).

        A nonlinear model is pushed by `pushes`, one for each cause, and averaged over its states.
        """
        bands = [
            (banded(course.swapaxes(0, 1)), banded(course.cumsum(axis=0).swapaxes(0, 1)))
            for _, course in self._courses(impacts, pushes)
        ]
        plain, summed = (np.concatenate(parts, axis=-1) for parts in zip(*bands, strict=True))
        return plain, summed

    def paths(self, impacts: Impacts, pushes: Floats) -> tuple[Ints, Ints, Ints, Floats]:
        """The cause's slot, the effect, the source and the (3, rows) part of each path's last link.

        Every pair of numeric columns has a direct row, whose source is the cause. It holds the
        impact too. A categorical source is one mediator, known by its first column. In each draw,
        the parts add up to the sum of `responses`.
        """
        rows, numeric = [], self.model.columns.code < 0
        fitted = self._fitted
        # A link through a transfer function enters a state, which stands for that link's effect.
        columns = self.model.columns
        entered = np.where(columns.states, columns.carries[:, 1], np.arange(len(columns)))
        for first, course in self._courses(impacts, pushes):
            effect, source, parts = self._linear.slopes.split(course)
            totals = course.sum(axis=0)
            for k in range(course.shape[-1]):
                cause, total = self.causes[first + k], totals[:, :, k].T
                reached = np.flatnonzero(course[:, 0, :, k].any(axis=0) & numeric)
                reached = reached[reached != cause]
                via = (source != cause) & np.isin(effect, reached) & (parts[:, 0, k] != 0)
                ends, values = np.r_[reached, effect[via]], parts[via, :, k]
                values = np.r_[np.zeros((len(reached), total.shape[1])), values]
                np.subtract.at(total, ends, values)
                # What curves and near misses add goes to the direct part, or else to the largest.
                linked = np.isin(reached, entered[fitted.effect[fitted.cause == cause]])
                linked |= (impacts.moves[reached, first + k] != 0) | ~np.isin(reached, effect[via])
                rank = np.r_[np.where(linked, np.inf, -1.0), np.abs(values[len(reached) :, 0])]
                order = np.lexsort((-rank, ends))
                values[order[np.searchsorted(ends[order], reached)]] += total[reached]
                sources = np.r_[np.full(len(reached), cause), source[via]]
                rows.append((np.full(len(ends), first + k), ends, sources, banded(values.T)))
        slot, effect, source, bands = (np.concatenate(c, axis=-1) for c in zip(*rows, strict=True))
        return slot, effect, source, bands

    def held(
        self, state: Floats, inputs: Floats, given: Floats, impacts: Impacts
    ) -> tuple[Floats, Floats]:
        """The mean course from `state`, and its (3, steps, columns) change if some are held.

        `given` is (steps, columns), with NaN for what is free. `impacts` are those of the others.
        """
        ensemble = self._ensemble_from(state, inputs, 1)
        errors = self._errors(impacts, 0)
        hold = _Hold(given, impacts.causes, errors, self._linear.respond(errors, 0)[0])
        change = ensemble.means(hold=hold) - ensemble.baseline
        change[np.abs(change) < _ROUNDING] = 0.0
        return ensemble.baseline[:, 0], banded(change.swapaxes(0, 1))

    def gains(self, links: Ints) -> Floats:
        """(links, 4): `long_run.gain` of each (cause, effect) pair of columns.

        A cause that is only a near miss gets the interval that it has if every near miss enters.
        """
        model, found = self._chosen, np.empty((len(links), 4))
        read = {(c, e.response) for e in model.equations for c in e.terms[:, [0, 3]].flat}
        wide = {one.response: one for one in self.model.equations}
        missed = np.array([(cause, effect) not in read for cause, effect in links.tolist()], bool)
        by_terms = np.ones(len(links), dtype=bool)
        for link in TransferLink.all_of(model.columns, model.equations):
            place = np.all(links == (link.cause, link.effect), axis=1)
            found[place], by_terms[place] = link.gain, False
        for every_miss in np.unique(missed[by_terms]).tolist():
            drawn = np.add(*plain_draws(model, self.draws, self._generator(0), every_miss))
            for k in np.flatnonzero(by_terms & (missed == every_miss)):
                cause, effect = links[k]
                own = drawn[self.model.response_of == effect]
                found[k] = gain(model.columns, wide[effect], cause, own)
        return found

    @cached_property
    def _fitted(self) -> Slopes:
        return Slopes(self._chosen, self._chosen.coefficients[:, None])

    @cached_property
    def _linear(self) -> Recursion:
        return Recursion(self.model, np.c_[self.model.coefficients, self.drawn], linearised=True)

    @cached_property
    def _ensemble(self) -> Ensemble:
        inputs = np.tile(self.model.intercepts(), (self.steps + 1, 1))
        assert self._inputs_at
        return self._ensemble_from(self._inputs_at, inputs, len(self.causes))

    def _ensemble_from(self, start: Floats | InputsAt, inputs: Floats, runs: int) -> Ensemble:
        pairs = _MOST_CELLS // (2 * len(self.model.atoms) * self.draws * max(runs, _FEW_CAUSES) + 1)
        each = 1 if self.model.is_linear else int(np.clip(2 * pairs, _FEWEST_PATHS, _MOST_PATHS))
        return Ensemble(self._chosen, self.drawn, inputs, each, self._generator(1), start)

    def _courses(self, impacts: Impacts, pushes: Floats) -> Iterator[tuple[int, Floats]]:
        """The first cause's slot and (steps + 1, 1 + draws, columns, causes), a few at a time."""
        if not self.model.is_linear:
            for k, push in enumerate(pushes):
                yield k, self._simulated(impacts.take(slice(k, k + 1)), push, k)
            return
        width = max(
            self.model.size * (self.steps + 1 + self.model.depth), len(self._linear.slopes.lag)
        )
        size = max(_CELLS_AT_ONCE // (width * self.draws), 1)
        for first in range(0, len(self.causes), size):
            errors = self._errors(impacts.take(slice(first, first + size)), first)
            yield first, self._linear.respond(errors, self.steps)

    def _simulated(self, impacts: Impacts, push: float, slot: int) -> Floats:
        key = impacts.moves.tobytes(), push, slot
        if (course := self._kept.get(key)) is None:
            pushed = self._ensemble.means(self._errors(impacts, slot)[..., 0] * push)
            course = ((pushed - self._ensemble.baseline) / push)[..., None]
            course[np.abs(course) < _ROUNDING] = 0.0
            if len(self._kept) * course.size < _CELLS_KEPT:
                self._kept[key] = course
        return course

    def _errors(self, impacts: Impacts, stream: int) -> Floats:
        """(1 + draws, columns, causes): how far the errors move, as estimated and in each draw.

        An impact is the slope of one column's error on the cause's, with a slope's sampling error.
        """
        (causes, moves, final), model = impacts, self._chosen
        drawn = np.repeat(moves[None], self.draws + 1, axis=0)
        spill = (moves != 0) & (np.arange(model.size)[:, None] != causes)
        if spill.any():
            variances = np.diag(model.forecast_covariance) if final else model.variances
            ratios = variances[:, None] / np.maximum(variances[causes], 1e-300)
            freedom = np.median([equation.freedom for equation in model.equations])
            spreads = spill * np.sqrt(np.maximum(ratios - moves**2, 0.0) / freedom)
            drawn[1:] += spreads * self._generator(2 + stream).standard_normal(drawn[1:].shape)
        if final:
            passed = self._linear.slopes.same_step(drawn.swapaxes(0, 1).reshape(model.size, -1))
            return drawn - passed.reshape(model.size, len(drawn), -1).swapaxes(0, 1)
        # Feedback within the step returns some of a push, so less is needed for one unit in all.
        return np.asarray(drawn / _own_moves(self._linear.slopes, drawn, causes)[:, None])

    def _generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])
