"""Granger causality on radial basis functions (Ancona, Marinazzo and Stramaglia 2004)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.base import Task
from lagwise.method.kernel.features import principal_directions, radial_basis
from lagwise.method.pairwise import LEAST_ROWS, Pair, SurrogateMethod, direction, reach
from lagwise.method.settings import require_range
from lagwise.method.source import Source
from lagwise.stats.surrogates import Outcome, Shuffler

_MOST_CENTRES, _ROWS_PER_CENTRE = 30, 20
_RIDGE = 1e-4
_LIMIT = 4.0


@dataclass(frozen=True, eq=False)
class _Basis:
    """(rows, features) of one series' last values, uncorrelated and of unit variance."""

    source: Source
    features: Floats
    shuffler: Shuffler


@dataclass(frozen=True)
class RBFGranger(SurrogateMethod):
    """Do radial basis functions of a cause's past improve on those of the effect's own?

    The model is additive in the two series, and the best delay up to `max_lag` or 12 is taken.

    Attributes:
        order: consecutive values of a series in each of its vectors. The lag reported is that
            of the newest.
        centres: basis functions for each series. By default 5 for each value in the vector.
    """

    order: int = 1
    centres: int | None = None

    def check(self) -> None:
        super().check()
        require_range(self, "order", least=1, most=20)
        require_range(self, "centres", least=2, most=200)

    def share(self, task: Task) -> tuple[_Basis, ...]:
        return tuple(self._basis(task, position) for position in range(task.data.n_series))

    def pairs(
        self, task: Task, shared: tuple[_Basis, ...], effect: int, causes: Ints
    ) -> Iterator[Pair | None]:
        restricted = _Restricted.of(shared[effect], max(reach(task) - self.order + 1, 1))
        for cause in (shared[position] for position in causes):
            spare = 0 if restricted is None else restricted.freedom - cause.features.shape[1]
            testable = min(spare, len(cause.shuffler.movable)) >= LEAST_ROWS
            yield _RBFPair(cause, restricted) if restricted and testable else None

    def _basis(self, task: Task, position: int) -> _Basis:
        source, timeline = Source.of(task.data, position), task.data.timeline
        columns, rows = source.columns(stationary=True), np.arange(len(timeline))
        vectors = timeline.window(columns, rows, range(self.order)).reshape(len(rows), -1)
        known = ~np.isnan(vectors).any(axis=1)
        found = vectors[known]
        if len(found) and not source.categorical:  # indicators are a full basis already
            room = max(min(_MOST_CENTRES, len(found) // _ROWS_PER_CENTRE), 3)
            count = self.centres or min(5 * self.order, room)
            found = radial_basis(np.clip(found, -_LIMIT, _LIMIT), count, task.generator(position))
        found = principal_directions(found - found.sum(axis=0) / max(len(found), 1), 1e-6)
        features = np.full((len(rows), max(found.shape[1], 1)), np.nan)
        features[known] = found * np.sqrt(len(found)) if found.shape[1] else 0.0
        return _Basis(source, features, Shuffler.of(features, timeline, self.block, source.seasons))


@dataclass(frozen=True, eq=False)
class _Restricted:
    """The effect's model of itself, from row `reach` on, and zero at rows that cannot be used.

    Attributes:
        weights: of each row, lower in a burst of variance.
        columns: an orthonormal basis of the model, then its unit errors for each response,
            all times the weights.
    """

    source: Source
    reach: int
    weights: Floats
    columns: Floats
    rank: int

    @classmethod
    def of(cls, basis: _Basis, reach: int) -> _Restricted | None:
        source, timeline = basis.source, basis.source.data.timeline
        models, last = source.past_models(powers=3), timeline.shift(basis.features, 1)
        rows = timeline.rows(reach)
        rows = rows[np.all([model.trusted[rows] for model in models], axis=0)]
        if len(rows) < LEAST_ROWS:
            return None
        design = np.hstack([np.nan_to_num(last[rows]), *(model.design[rows] for model in models)])
        scale = source.error_scale(models)[rows]
        roots = 1 / scale[:, None] / np.sqrt(np.mean(scale**-2))
        own = principal_directions(roots * np.column_stack([np.ones(len(rows)), design]), 1e-10)
        errors = roots * np.column_stack([model.errors[rows] for model in models])
        errors -= own @ (own.T @ errors)
        lengths = np.linalg.norm(errors, axis=0)
        columns = np.zeros((len(timeline), own.shape[1] + len(models)), dtype=np.float32)
        columns[rows] = roots * np.hstack([own, errors / np.where(lengths > 1e-6, lengths, np.inf)])
        weights = np.zeros(len(timeline), dtype=np.float32)
        weights[rows] = roots[:, 0] ** 2
        return cls(source, reach, weights[reach:], columns[reach:], own.shape[1])

    @property
    def freedom(self) -> int:
        return int(np.count_nonzero(self.weights)) - self.rank


class _RBFPair(Pair):
    """The cause's basis is fitted to it alone, so a surrogate's basis is the same rows, moved."""

    def __init__(self, cause: _Basis, effect: _Restricted) -> None:
        self.cause, self.effect, self.shuffler = cause.source, effect, cause.shuffler
        self.features = np.nan_to_num(cause.features).astype(np.float32)
        self.width = self.features.shape[1]

    def shares(self, orders: Ints) -> Floats:
        """(orders, lags): the share of the squared errors that the cause's features remove."""
        effect, size = self.effect, orders.shape[1]
        moved = self.features.take(orders, axis=0)
        across = np.ascontiguousarray(moved.transpose(0, 2, 1))
        grams, products, even = [], [], (effect.weights == 1).all()
        for lag in range(1, effect.reach + 1):
            past = slice(effect.reach - lag, size - lag)
            weighted = across[:, :, past] if even else across[:, :, past] * effect.weights
            grams.append(weighted @ moved[:, past])
            products.append(across[:, :, past].reshape(-1, len(effect.weights)) @ effect.columns)
        product = np.reshape(products, (effect.reach, len(orders), self.width, -1)).astype(float)
        overlap, gain = product[..., : effect.rank], product[..., effect.rank :]
        gram = np.array(grams) - overlap @ overlap.swapaxes(-1, -2)
        gram += _RIDGE * size * np.eye(self.width)
        return (gain * np.linalg.solve(gram, gain)).sum(axis=2).mean(axis=2).T

    def statistics(self, orders: Ints) -> Floats:
        return self.shares(orders).max(axis=1, keepdims=True)

    def describe(self, outcome: Outcome | None) -> dict[str, float]:
        shares, effect = self.shares(self.shuffler.identity())[0], self.effect
        lag, excess = int(shares.argmax()) + 1, max(float(outcome.excess[0]), 0.0) if outcome else 0
        sign = np.nan
        if not (self.cause.categorical or effect.source.categorical):
            rows = np.flatnonzero(effect.weights)
            past = self.cause.stationary[rows + effect.reach - lag]
            sign = direction(past, effect.columns[rows, -1], excess / 2)
        return {
            "lag": lag,
            "sign": sign,
            "strength": excess**0.5,
            "reach": effect.reach,
            "index": float(shares.max()),
        }
