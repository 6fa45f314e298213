"""A pair under each estimator of transfer entropy, with its search over fixed delays."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.entropy.effect import Effect
from lagwise.method.entropy.settings import ratio_columns
from lagwise.method.pairwise import Pair
from lagwise.method.source import Source, link_sign
from lagwise.stats.discrete.information import lagged_information
from lagwise.stats.ranks import normal_scores
from lagwise.stats.surrogates import Outcome, Shuffler
from lagwise.stats.windows import spread_sample

MOST_NEIGHBOUR_ROWS = 2_000
# Categories this far apart are never each other's neighbours.
_CATEGORY_SPACING = 10.0


class FixedLagPair(Pair):
    """The statistic is the largest entropy over `lags`. `reverse` is that of the opposite pair."""

    reverse = 0.0

    def __init__(self, cause: Source, effect: Effect, lags: range, shuffler: Shuffler) -> None:
        self.cause, self.effect, self.lags, self.shuffler = cause, effect, lags, shuffler
        self.rows = effect.rows(lags[-1])

    @abstractmethod
    def entropies(self, orders: Ints) -> Floats:
        """(orders, lags, views), in bits. The first view is given the effect's state."""

    def surrogates(self, rng: np.random.Generator, count: int) -> Floats:
        return self.entropies(self.shuffler.draw(rng, count)).max(axis=1)

    @cached_property
    def _profile(self) -> Floats:
        return self.entropies(self.shuffler.identity())[0]

    def observed(self) -> Floats:
        return self._profile.max(axis=0)

    def best_lag(self, view: int = 0) -> int:
        return self.lags[self._profile[:, view].argmax()]

    def describe(self, outcome: Outcome | None) -> dict[str, float]:
        lag, bits = self.best_lag(outcome.view if outcome else 0), float(self.observed()[0])
        strength = max(float(outcome.excess[outcome.view]) if outcome else bits, 0.0)
        sign = np.nan
        if not (self.cause.categorical or self.effect.categorical):
            past = self.cause.stationary[self.rows - lag]
            sign = link_sign(past, self.effect.errors[self.rows, 0], 1 - 4.0**-strength)
        return {
            "lag": lag,
            "sign": sign,
            "strength": strength,
            "reach": self.lags[-1],
            "effective_entropy": max(float(outcome.excess[0]), 0.0) if outcome else np.nan,
            **ratio_columns(max(bits, 0.0), max(self.reverse, 0.0)),
        }


class BinnedPair(FixedLagPair):
    """Where the state is idle, a second view leaves it out, and so has fuller cells."""

    def __init__(
        self, cause: Source, effect: Effect, lags: range, shuffler: Shuffler, symbols: Ints
    ) -> None:
        super().__init__(cause, effect, lags, shuffler)
        self.symbols = symbols

    def entropies(self, orders: Ints) -> Floats:

        present, state = self.effect.present[self.rows], self.effect.state[self.rows]
        found = lagged_information(present, state, self.symbols.take(orders), self.rows, self.lags)
        return found[:, :, : 1 + self.effect.idle_state]

    def describe(self, outcome: Outcome | None) -> dict[str, float]:
        density = self.effect.rows_per_cell(self.rows, int(self.symbols.max()) + 1)
        return super().describe(outcome) | {"rows_per_cell": density}


class NeighbourPair(FixedLagPair):
    """The state is the value of each of `given` at its lag. A little noise breaks ties."""

    def __init__(
        self,
        cause: Source,
        effect: Effect,
        lags: range,
        shuffler: Shuffler,
        given: tuple[tuple[Source, int], ...],
        neighbours: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(cause, effect, lags, shuffler)
        self.rows, self.neighbours = spread_sample(self.rows, MOST_NEIGHBOUR_ROWS), neighbours

        def untied(values: Floats) -> Floats:
            return values + 1e-6 * rng.random(values.shape)

        state = [_coordinates(source)[self.rows - lag] for source, lag in given]
        self.state = untied(np.column_stack(state or [np.zeros(len(self.rows))]))
        self.state *= bool(given)
        present = _CATEGORY_SPACING * effect.present if effect.categorical else effect.errors[:, 0]
        self.present = untied(present[self.rows])
        # A gap in the cause is a reading from elsewhere in it, which says nothing.
        values = _coordinates(cause)
        spare = rng.choice(values[~np.isnan(values)], len(values))
        self.values = untied(np.where(np.isnan(values), spare, values))

    def entropies(self, orders: Ints) -> Floats:
        from lagwise.method.entropy.neighbours import neighbour_entropies

        sources = self.values.take(orders)
        return neighbour_entropies(
            self.present, self.state, sources, self.rows, self.lags, self.neighbours
        )[:, :, None]


def _coordinates(source: Source) -> Floats:
    if source.categorical:
        return _CATEGORY_SPACING * source.values
    return normal_scores(source.stationary[:, None])[:, 0]
