"""Fitting an effect as the sum of its causes' transfer functions, a calendar and persistent noise.

Each cause's form, cascades and memories are chosen by BIC given the others, in turn, and then the
noise is fitted to what is left. The effect counts only where it was read. Variables are rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.filters import memories
from lagwise.stats.least_squares import solve, whitener
from lagwise.stats.regression import Regression
from lagwise.stats.selection import Stepwise
from lagwise.stats.serial_noise import SerialNoise
from lagwise.stats.transfer_function import Cascade, Form, TransferFunction, fading_start
from lagwise.stats.windows import Timeline

_SWEEPS, _MOST_CASCADES, _MOST_ORDER = 2, 3, 3
# The memories that are tried rise by this ratio, and a kernel's mean lag is at most this share of a
# run. A size can be had from a shorter record than a test needs.
_RATIO, _LONGEST = 2**0.5, 0.25
_CURVED: tuple[Form, ...] = ("before", "after")
Place = tuple[int, int]


@dataclass(frozen=True, eq=False)
class TransferFit:
    """The fitted functions, and all that their intervals need.

    Attributes
    ----------
    regression, places
        The whitened regression on every function's `jacobian`, and where each one's columns are.
    covariates
        The slope of each optional covariate; 0 for one that did not earn its place.
    """

    functions: list[TransferFunction]
    regression: Regression
    places: list[slice]
    covariates: Floats
    noise: SerialNoise


def fit_transfers(
    target: Floats,
    causes: Sequence[Floats],
    timeline: Timeline,
    fixed: Floats,
    optional: Floats,
    at_first: Bools,
    nonlinear: Sequence[bool],
) -> TransferFit:
    """`target` has NaN where it is not to be explained; the z-scored `causes` have no gaps.

    The `fixed` columns include the intercepts. Of the `optional`, those `at_first` are in the
    model until the causes have had their turn. Only the `nonlinear` causes may be curved.
    """
    read = np.flatnonzero(~np.isnan(target))
    gaps = np.diff(read, prepend=-1).astype(float)
    gaps[timeline.age[read] < gaps] = np.inf
    target, fixed, optional, kept = target[read], fixed[:, read], optional[:, read], at_first
    found: dict[int, TransferFunction] = {}
    noise = SerialNoise(gaps, 10 * float(np.median(gaps).clip(1, 1e6)), 1.0)

    def columns(without: int = -1) -> Floats:
        own = (np.r_[one.basis, one.start] for k, one in found.items() if k != without)
        return np.concatenate([fixed, *(one[:, read] for one in own)])

    def refitted(noise: SerialNoise) -> SerialNoise:
        design = np.r_[columns(), optional[kept]]
        whitened = noise.whiten(design)
        slopes = solve(whitened @ whitened.T, whitened @ noise.whiten(target))
        return noise.fitted(target - slopes @ design, np.ones((1, len(read))))

    for _ in range(_SWEEPS):
        noise = refitted(noise)
        for k, values in enumerate(causes):
            search = _Search(noise, read, target, np.r_[columns(k), optional[kept]])
            found[k] = search.best(values, timeline, nonlinear[k], found.get(k))
        kept = _worth_keeping(noise, target, columns(), optional)
    functions = [one.widened() for one in found.values()]
    given = np.concatenate([optional[kept], fixed, *(one.start[:, read] for one in functions)])
    # A kernel's error is of second order in a curve's, so the curve is solved again after its step.
    for last in (False, True):
        jacobians = [one.jacobian()[:, read] for one in functions]
        design, ends = np.concatenate([*jacobians, given]), np.cumsum([0, *map(len, jacobians)])
        noise = noise if last else noise.fitted(target, orthonormal(design))
        fit = Regression(noise.whiten(design).T, noise.whiten(target), intercept=False)
        slopes, places = fit.coefficients[:, 0], list(map(slice, ends, ends[1:]))
        functions = [
            _stepped(one, slopes[k], not last) for one, k in zip(functions, places, strict=True)
        ]
    covariates = np.zeros(len(optional))
    covariates[kept] = slopes[ends[-1] :][: np.count_nonzero(kept)]
    return TransferFit(functions, fit, places, covariates, noise)


def orthonormal(columns: Floats) -> Floats:
    return np.asarray(whitener(columns @ columns.T).T @ columns)


def _stepped(function: TransferFunction, slopes: Floats, kernel_too: bool) -> TransferFunction:
    """After a step of Gauss and Newton's method, from a regression on its `jacobian`."""
    size = len(function.basis)
    function = function.solved(slopes[:size])
    if function.form == "line" or not kernel_too:
        return function
    return replace(function, weights=function.weights + function.shifts @ slopes[size:])


def _worth_keeping(noise: SerialNoise, target: Floats, given: Floats, optional: Floats) -> Bools:
    whitened = noise.whiten(np.vstack([target, given, optional]))
    model, first = Stepwise(whitened @ whitened.T, len(target)), 1 + len(given)
    model.add_all(range(1, len(whitened)))
    penalties = np.where(np.arange(len(whitened)) < first, -np.inf, np.log(len(target)))
    model.select(np.r_[np.inf, penalties[1:]], len(whitened))
    return model.chosen[first:]


class _Search:
    """The choice of one cause's function, given the other columns."""

    def __init__(self, noise: SerialNoise, read: Ints, target: Floats, given: Floats) -> None:
        self.noise, self.read, self.penalty = noise, read, np.log(len(read))
        self.basis = orthonormal(noise.whiten(given))
        self.errors = _less(noise.whiten(target), self.basis)

    def best(
        self, values: Floats, timeline: Timeline, nonlinear: bool, last: TransferFunction | None
    ) -> TransferFunction:
        run, at_once = timeline.typical_run, (Cascade(0.0, 1),)
        plain = TransferFunction(values, timeline.age, "line", at_once, np.ones(1))
        found = [self._solved(self._with_best_kernel(plain, run))]
        line = found[0][1]
        shape = replace(line, weights=line.weights / (line.weights.sum() or 1.0))
        starts = [replace(shape, form=form) for form in _CURVED]
        if last is None:
            # A curve that turns back leaves no line from which to learn the kernel.
            kernels = [(Cascade(memory, 1),) for memory in memories(2, 4, run)]
            starts += [replace(plain, form=form, cascades=k) for k in kernels for form in _CURVED]
            starts += [replace(plain, form="before")]
        elif last.form != "line":
            starts.append(last)
        cost, curved = min(map(self._solved, starts), key=_first) if nonlinear else (np.inf, line)
        if cost < found[0][0] + self.penalty:
            found += [(cost, curved), self._solved(self._with_best_kernel(curved, run))]
        best = min(found, key=_first)[1]
        # Without a kernel the two curved forms are one.
        same = best.form == "after" and best.cascades == at_once
        return self._solved(replace(best, form="before"))[1] if same else best

    def cleared(self, columns: Floats) -> Floats:
        return _less(self.noise.whiten(columns.take(self.read, -1)), self.basis)

    def _solved(self, function: TransferFunction) -> tuple[float, TransferFunction]:
        """Its BIC, with the coefficients in which it is linear fitted afresh.

        A curve is charged for just the corners that it needs, so a simple one is cheap.
        """
        columns, size = self.cleared(np.r_[function.basis, function.start]), len(function.basis)
        gram, cross, rows = columns @ columns.T, columns @ self.errors, len(self.errors)
        corners, found = range(1, size * (function.form != "line")), []
        for count in range(bool(corners), len(corners) + 1):
            for bent in combinations(corners, count):
                kept = [k for k in range(len(gram)) if k in bent or k not in corners]
                slopes = np.zeros(len(gram))
                slopes[kept] = solve(gram[kept][:, kept], cross[kept])
                left = max(float(self.errors @ self.errors - slopes @ cross), 1e-12)
                fitted = replace(function.solved(slopes[:size]), corners=count)
                found.append((rows * np.log(left) + self.penalty * fitted.parameters, fitted))
        return min(found, key=_first)

    def _with_best_kernel(self, function: TransferFunction, run: int) -> TransferFunction:
        ladder = np.r_[0, np.exp(np.arange(np.log(0.5), np.log(_LONGEST * run), np.log(_RATIO)))]
        age, errors = function.age, self.errors
        blocks = np.empty((len(ladder), _MOST_ORDER + 1, len(self.read)))
        for block, memory in zip(blocks, ladder, strict=True):
            stages = Cascade(memory, _MOST_ORDER).columns(function.input, age)
            block[0] = fading_start(age[self.read], memory)
            block[1:] = (stages * function.steepness).take(self.read, 1)
        if function.form == "after":
            errors = errors - self.cleared(function.output - function.steepness * function.mixed)
        columns = self.noise.whiten(blocks.reshape(-1, len(errors)))
        along, orders = columns @ self.basis.T, np.arange(1, _MOST_ORDER + 1)
        gram = columns @ columns.T
        gram += np.diag(1e-9 * gram.diagonal() + 1e-20) - along @ along.T
        penalties = self.penalty * (orders + (ladder[:, None] > 0))
        penalties[ladder[:, None] * orders > max(_LONGEST * run, 1)] = np.inf
        choice = _Cascades(gram, columns @ errors, float(errors @ errors), len(errors), penalties)
        chosen = choice.best()
        weights = choice.weights(chosen)
        weights = weights / (1.0 if function.form == "line" else weights.sum() or 1.0)
        cascades = tuple(Cascade(float(ladder[k]), order + 1) for k, order in chosen)
        return replace(function, cascades=cascades, weights=weights + (not weights.any()))


@dataclass(frozen=True, eq=False)
class _Cascades:
    """The choice of cascades, each a (memory, order - 1) place in `penalties`.

    For each memory, the columns of `gram` are its unknown start and then its filters.
    """

    gram: Floats
    cross: Floats
    total: float
    rows: int
    penalties: Floats

    def best(self) -> list[Place]:
        """Cascades are added while one earns its place, and each time the others are tuned."""
        cost, chosen = self._extended([])
        for _ in range(_MOST_CASCADES - 1):
            # Two plain cascades may serve better than one of a high order.
            lower, more = min(self._extended(chosen), self._extended([(k, 0) for k, _ in chosen]))
            for _ in range(2 * len(more)):
                lower, more = self._extended(more[1:])
            # A faint, slow tail can multiply the gain, so that change has a Cauchy prior.
            before, after = self.weights(chosen), self.weights(more)
            change = (after.sum() - before.sum()) / (np.abs(before).sum() + 1e-12)
            if lower + 2 * np.log1p(change**2) >= cost:
                break
            cost, chosen = lower, more
        return sorted(chosen)

    def weights(self, chosen: list[Place]) -> Floats:
        own = self._columns(chosen)
        return solve(self.gram[np.ix_(own, own)], self.cross[own])[own % (_MOST_ORDER + 1) > 0]

    def _columns(self, chosen: list[Place]) -> Ints:
        width = _MOST_ORDER + 1
        return np.array([k * width + j for k, order in chosen for j in range(order + 2)], dtype=int)

    def _extended(self, chosen: list[Place]) -> tuple[float, list[Place]]:
        """The lowest BIC with one more cascade."""
        own, shape = self._columns(chosen), (-1, _MOST_ORDER + 1)
        basis = whitener(self.gram[np.ix_(own, own)])
        along, known = self.gram[:, own] @ basis, self.cross[own] @ basis
        places = np.arange(len(self.gram)).reshape(shape)
        whole, near = self.gram[places[..., None], places[:, None]], along[places]
        ridge = 1e-7 * whole * np.eye(shape[1])
        factor = np.linalg.cholesky(whole - near @ near.swapaxes(1, 2) + ridge)
        gains = np.linalg.solve(factor, (self.cross - along @ known)[places, None])[..., 0] ** 2
        left = np.maximum(self.total - known @ known - gains.cumsum(axis=1)[:, 1:], 1e-12)
        costs = self.rows * np.log(left) + self.penalties
        costs[[k for k, _ in chosen]] = np.inf
        k, order = np.unravel_index(costs.argmin(), costs.shape)
        paid = sum(self.penalties[one] for one in chosen)
        return float(costs[k, order] + paid), [*chosen, (int(k), int(order))]


def _less(columns: Floats, basis: Floats) -> Floats:
    return np.asarray(columns - (columns @ basis.T) @ basis)


def _first(pair: tuple[float, TransferFunction]) -> float:
    return pair[0]
