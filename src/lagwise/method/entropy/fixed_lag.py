"""Transfer entropy (Schreiber 2000), at the best of a range of delays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Ints
from lagwise.errors import SettingError
from lagwise.method.base import Table, Task
from lagwise.method.entropy.effect import Effect
from lagwise.method.entropy.estimators import (
    MOST_NEIGHBOUR_ROWS,
    BinnedPair,
    FixedLagPair,
    NeighbourPair,
)
from lagwise.method.entropy.settings import EntropyMethod, sparse_count_notes
from lagwise.method.pairwise import LEAST_ROWS, Pair, PairInputs
from lagwise.method.settings import require_range
from lagwise.method.source import Source
from lagwise.stats.discrete import symbols as sym
from lagwise.stats.surrogates import Shuffler
from lagwise.threads import on_threads
from lagwise.wording import listed, suggestion


@dataclass(frozen=True, eq=False)
class _TEInputs(PairInputs):
    sources: tuple[Source, ...]
    symbols: tuple[Ints, ...]
    shufflers: tuple[Shuffler, ...]
    effects: tuple[Effect, ...]
    given: tuple[int, ...]


@dataclass(frozen=True)
class TE(EntropyMethod):
    """Transfer entropy: the bits about an effect that a cause's past adds to the effect's own.

    TE = I(effect[t]; cause[t - u] | effect's past), at the best delay u.

    Attributes
    ----------
    cause_history
        How many consecutive values of the cause make up its symbol. The lag reported is that of the
        newest.
    given
        Series to condition on as well, such as a suspected common driver.
    estimator
        "bins", or "neighbours", which is finer and much slower.
    neighbours
        How many that estimator uses.
    """

    cause_history: int = 1
    given: tuple[str | int, ...] = ()
    estimator: Literal["bins", "neighbours"] = "bins"
    neighbours: int = 8

    def check(self) -> None:
        super().check()
        require_range(self, "cause_history", least=1, most=3)
        require_range(self, "neighbours", least=1, most=100)
        if self.estimator == "neighbours" and self.cause_history > 1:
            raise SettingError("The neighbours estimator takes only cause_history=1.")

    def share(self, task: Task) -> _TEInputs:
        data = task.data
        for name in map(str, self.given):
            if name not in data.names:
                raise SettingError(
                    f"The given series {name!r} is not in the data.{suggestion(name, data.names)} "
                    f"The series are: {listed(data.names, most=20)}."
                )
        sources = Source.each(data)
        lags = self.lag_range(task)

        def shuffler(source: Source) -> Shuffler:
            values = source.columns(stationary=True)
            return Shuffler.of(values, data.timeline, self.block, source.seasons, lags.longest)

        def as_effect(source: Source) -> Effect:
            return Effect.of(source, self.bins, self.history, self.whiten)

        return _TEInputs(
            lags,
            sources,
            tuple(self._cause_symbols(source) for source in sources),
            tuple(shuffler(source) for source in sources),
            tuple(on_threads(as_effect, sources, task.jobs)),
            tuple(data.names.index(name) for name in sorted({*map(str, self.given)})),
        )

    def pair(self, task: Task, shared: _TEInputs, cause: int, effect: int) -> Pair | None:
        reach = shared.lags.of_column(effect)
        pair = self._one_way(task, shared, cause, effect, reach)
        if pair and (reverse := self._one_way(task, shared, effect, cause, reach)):
            pair.reverse = float(reverse.observed()[0])
        return pair

    def notes(self, task: Task, shared: _TEInputs, tests: Table) -> list[str]:
        notes = sparse_count_notes(tests)
        if shared.given:
            names = listed([task.data.names[position] for position in shared.given])
            notes.append(f"Each link is judged given {names}, and no other series.")
        if self.estimator == "neighbours" and task.data.n_rows > MOST_NEIGHBOUR_ROWS:
            notes.append(
                f"The neighbours estimator used {MOST_NEIGHBOUR_ROWS:,} rows, spread over the data."
            )
        return notes

    def _one_way(
        self, task: Task, shared: _TEInputs, cause: int, effect: int, reach: int
    ) -> FixedLagPair | None:
        # The cause's symbol at a lag also holds the values before it.
        lags = range(1, max(reach - self.cause_history, 0) + 2)
        source = shared.sources[effect]

        def binned(position: int, target: Effect) -> BinnedPair:
            shuffler, symbols = shared.shufflers[position], shared.symbols[position]
            return BinnedPair(shared.sources[position], target, lags, shuffler, symbols)

        target = shared.effects[effect]
        given = tuple(
            (shared.sources[other], binned(other, target).best_lag())
            for other in shared.given
            if other not in (cause, effect)
        )
        if given:
            target = Effect.of(source, self.bins, self.history, self.whiten, given)
        shuffler = shared.shufflers[cause]
        if min(len(target.rows(reach)), len(shuffler.movable)) < LEAST_ROWS:
            return None
        if self.estimator == "bins":
            return binned(cause, target)
        own = tuple((source, k + 1) for k in range(1 if self.history is None else self.history))
        rng = task.generator(cause, effect, stream=1)
        return NeighbourPair(
            shared.sources[cause], target, lags, shuffler, own + given, self.neighbours, rng
        )

    def _cause_symbols(self, source: Source) -> Ints:
        own, timeline = source.symbols(self.bins), source.data.timeline
        if self.cause_history == 1:
            return own.astype(np.int16)
        parts = [sym.earlier(own, timeline, k) for k in range(self.cause_history)]
        joint = sym.combined(parts, len(own))
        return sym.categories(np.where(joint < 0, np.nan, joint)).astype(np.int16)
