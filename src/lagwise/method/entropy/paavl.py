"""PAAVL-TE (Zhou and Zhou 2024): variable-lag transfer entropy on imputed, compressed series."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.errors import DataError
from lagwise.limits import MAX_LAG
from lagwise.method.base import Table, Task
from lagwise.method.entropy.aligned import AlignedPair
from lagwise.method.entropy.compression import SegmentGrid, clarity, tolerated_size
from lagwise.method.entropy.effect import Effect
from lagwise.method.entropy.imputation import impute_by_chains, impute_from_past
from lagwise.method.entropy.variable_lag import VLTE, AlignedInputs, Cause
from lagwise.method.pairwise import (
    Pair,
)
from lagwise.method.settings import require_range
from lagwise.method.source import Source
from lagwise.stats.surrogates import Outcome
from lagwise.wording import counted, listed

_FEW_SEGMENTS = 100


@dataclass(frozen=True)
class PAAVLTE(VLTE):
    """PAAVL-TE: impute, z-score, average into segments, align, and measure transfer entropy.

    Attributes:
        compression: rows in a segment. By default the most that loses no more than `tolerance`
            of either series' variance, leaves 1,000 segments, and hides no clear short lag.
        imputations: completed copies of a series with gaps.
        imputation: what a gap is drawn from: the series' "past", its "neighbours" either side,
            or those and the other series ("chained"). Only the first cannot plant a link.
    """

    compression: int | None = None
    tolerance: float = 0.1
    imputations: int = 5
    imputation: Literal["past", "neighbours", "chained"] = "past"

    def check(self) -> None:
        super().check()
        require_range(self, "compression", least=1, most=MAX_LAG)
        require_range(self, "tolerance", least=0, most=1)
        require_range(self, "imputations", least=1, most=50)

    def pair(self, task: Task, shared: AlignedInputs, cause: int, effect: int) -> Pair | None:
        copies = self._aligned(task, shared, cause, effect)
        scores, errors = shared.causes[cause][0].scores, shared.effects[effect][0].errors
        plain = partial(clarity, scores, errors, task.data.timeline)
        return Copies(copies, plain) if copies else None

    def notes(self, task: Task, shared: AlignedInputs, tests: Table) -> list[str]:
        data, notes = task.data, super().notes(task, shared, tests)
        shares = {
            name: copies[0].source.imputed.mean()
            for name, copies in zip(data.names, shared.causes, strict=True)
            if copies[0].source.imputed is not None and copies[0].source.imputed.any()
        }
        if shares:
            most = sorted(shares, key=lambda name: -shares[name])
            named = listed([f"{name} ({shares[name]:.1%})" for name in most])
            notes.append(f"Gaps were imputed {counted(self.imputations, 'time')} in {named}.")
        sizes = tests.get("compression", np.empty(0))
        if len(sizes := sizes[sizes > 1].astype(int)):
            span = f"{sizes.min()} to " * int(sizes.min() < sizes.max()) + str(sizes.max())
            notes.append(
                f"For {counted(len(sizes), 'pair')}, rows were averaged into segments of {span}. "
                "Delays are that coarse, and shorter ones can be missed."
            )
            if (fewest := data.n_rows // sizes.max()) < _FEW_SEGMENTS:
                notes.append(f"That leaves {fewest} segments, so only strong links can show.")
        return notes

    def _copies(self, task: Task, sources: Sequence[Source]) -> list[list[Source]]:
        timeline = task.data.timeline
        # In the order of their names, so that the order of the columns does not matter.
        chained = sorted(
            (s for s in sources if self.imputation != "past" and not s.categorical),
            key=lambda source: task.data.names[source.position],
        )
        gappy = [source for source in sources if task.data.gappy[source.position]]
        copies: list[list[Source]] = [[] for _ in sources]
        for turn in range(1, self.imputations + 1 if gappy else 0):
            rngs = [task.generator(source.position, stream=turn) for source in sources]
            values, own = [s.values for s in chained], [rngs[s.position] for s in chained]
            completed = impute_by_chains(values, timeline, own, self.imputation == "chained")
            done = dict(zip(chained, completed, strict=True))
            for source in gappy:
                if source not in done:
                    rng = rngs[source.position]
                    done[source] = impute_from_past(
                        source.values, timeline, rng, source.categorical
                    )
                copies[source.position].append(source.completed(done[source]))
        return [found or [source] for found, source in zip(copies, sources, strict=True)]

    def _longest_segment(self, task: Task, source: Source) -> int:
        timeline = task.data.timeline
        if self.compression is None:
            most = min((task.max_lag or MAX_LAG // 4) // 3, timeline.typical_run // 60)
            return tolerated_size(source.columns(), timeline, self.tolerance, most)
        if timeline.typical_run < 4 * self.compression:
            raise DataError(
                f"A compression of {self.compression} leaves under 4 segments of the "
                f"{timeline.typical_run:,} consecutive rows. Lower it, or leave it to be chosen."
            )
        return self.compression

    def _segment(self, task: Task, longest: int, cause: Cause, effect: Effect) -> int:
        if self.compression is not None or longest == 1:
            return longest
        clear = clarity(cause.scores, effect.errors, task.data.timeline, range(1, longest)) > 1
        return int(clear.argmax()) + 1 if clear.any() else longest

    def _compressed(self, effect: Effect, segments: SegmentGrid) -> Effect:
        return segments.compress_effect(effect, self.bins, self.history)


class Copies(Pair):
    """One pair in several imputed copies, which take turns to supply the surrogates.

    The observed statistic is the copies' median, and so its p-value is their median p-value.
    """

    def __init__(self, copies: Sequence[AlignedPair], clarity: Callable[[range], Floats]) -> None:
        """`clarity` says how plainly the pair is correlated at some lags, before compression."""
        self.clarity = clarity
        self.copies, self.shuffler, self.width = copies, copies[0].shuffler, copies[0].width

    def statistics(self, orders: Ints) -> Floats:
        return np.median([copy.statistics(orders) for copy in self.copies], axis=0)

    def surrogates(self, rng: np.random.Generator, count: int) -> Floats:
        shares = rng.multinomial(count, np.full(len(self.copies), 1 / len(self.copies)))
        parts = zip(self.copies, shares.tolist(), strict=True)
        return np.vstack([copy.surrogates(rng, share) for copy, share in parts if share])

    @cached_property
    def _observed(self) -> Floats:
        return np.array([copy.observed() for copy in self.copies])

    def observed(self) -> Floats:
        return np.median(self._observed, axis=0)

    def describe(self, outcome: Outcome | None) -> dict[str, float]:
        spread = self._observed[:, outcome.view if outcome else 0].std()
        first = self.copies[0]
        found, size = first.describe(outcome), first.segments.size
        if size > 1 and not np.isnan(lag := found["lag"]):
            near = range(max(int(lag) - size + 1, 1), min(int(lag) + size, first.span + 1))
            if (clarity := self.clarity(near)).max() > 1:
                found["lag"] = near[clarity.argmax()]
        return found | {"compression": size, "spread": float(spread)}
