"""Tests whose delay may vary over time (Amornbunchornvej, Zheleva and Berger-Wolf 2021)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.limits import MAX_LAG, require_memory
from lagwise.method.base import Table, Task
from lagwise.method.entropy.aligned import AlignedPair, Recipe
from lagwise.method.entropy.compression import Segments
from lagwise.method.entropy.delays import delay_tables, thinning_notes
from lagwise.method.entropy.effect import Effect
from lagwise.method.entropy.settings import EntropyMethod, sparse_count_notes
from lagwise.method.pairwise import (
    DEFAULT_LAGS,
    LEAST_ROWS,
    Pair,
    SurrogateMethod,
    lag_room,
    reach,
)
from lagwise.method.settings import require_range
from lagwise.method.source import Source
from lagwise.stats.surrogates import Shuffler, local_scale
from lagwise.wording import counted

# A second form of the cause is worth aligning if it is less like the first than this.
_ALIKE = 0.9


@dataclass(frozen=True, eq=False)
class Cause:
    source: Source
    scores: Floats


@dataclass(frozen=True, eq=False)
class Shared:
    """For each series, its imputed copies (one where it has no gaps), and its longest segment."""

    causes: tuple[tuple[Cause, ...], ...]
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class _VariableLag(SurrogateMethod):
    """Aligns the cause to the effect, with one delay for each row, up to `max_lag` or 12.

    Attributes:
        alignment: "steady", where each change of delay has a price, or the papers' "dtw".
        penalty: that price, in squared z-scores. By default three are tried: for a delay that
            changes quickly, slowly, or never.
        whiten: first remove from both series what their own past foretells.
    """

    alignment: Literal["steady", "dtw"] = "steady"
    penalty: float | None = None
    whiten: bool = True

    def check(self) -> None:
        super().check()
        require_range(self, "penalty", least=0, most=1e6)

    def share(self, task: Task) -> Shared:
        data = task.data
        require_memory(
            20 * data.n_rows * reach(task),
            f"Aligning {data.n_rows:,} rows at {counted(reach(task), 'lag')}",
            "Lower --max-lag, or make the rows coarser with --resample.",
        )
        sources = [Source.of(data, position) for position in range(data.n_series)]
        causes = tuple(
            tuple(Cause(copy, self._scores(copy)) for copy in copies)
            for copies in self._copies(task, sources)
        )
        return Shared(causes, tuple(self._longest_segment(task, source) for source in sources))

    def pairs(self, task: Task, shared: Shared, effect: int, causes: Ints) -> Iterator[Pair | None]:
        for _, _, copies in self._aligned(task, shared, effect, causes):
            yield copies[0] if copies else None

    def tables(self, task: Task, shared: Shared, selected: Bools) -> dict[str, Table]:
        def links() -> Iterator[tuple[int, int, AlignedPair]]:
            for effect in np.flatnonzero(selected.any(axis=0)).tolist():
                causes = np.flatnonzero(selected[:, effect])
                aligned = self._aligned(task, shared, effect, causes)
                for cause, (_, _, copies) in zip(causes.tolist(), aligned, strict=True):
                    yield cause, effect, copies[0]

        return delay_tables(links(), int(selected.sum()) * task.data.n_rows)

    def notes(self, task: Task, shared: Shared, tests: Table) -> list[str]:
        links = np.count_nonzero(tests["selected"])
        return [*sparse_count_notes(tests), *thinning_notes(int(links) * task.data.n_rows)]

    def _recipe(self) -> Recipe:
        return Recipe(self.alignment == "dtw", self.penalty, None)

    def _effect(self, source: Source) -> Effect:
        return Effect.of(source, 3, 0, self.whiten, calm=True)

    def _scores(self, source: Source) -> Floats:
        return source.innovations() if self.whiten else source.scores(source.columns(True))

    def _copies(self, task: Task, sources: Sequence[Source]) -> list[list[Source]]:
        return [[source] for source in sources]

    def _longest_segment(self, task: Task, source: Source) -> int:
        return 1

    def _segment(self, task: Task, longest: int, cause: Cause, effect: Effect) -> int:
        return 1

    def _compressed(self, effect: Effect, segments: Segments) -> Effect:
        return effect

    def _aligned(
        self, task: Task, shared: Shared, effect: int, causes: Ints
    ) -> Iterator[tuple[Cause, Effect, list[AlignedPair]]]:
        """Each cause, the effect, and their pair in every copy, unless too few rows are left."""
        own = shared.causes[effect]
        # Imputed values are never explained, so after whitening one copy of the effect serves.
        targets = [self._effect(copy.source) for copy in (own[:1] if self.whiten else own)]
        for cause in causes.tolist():
            copies = shared.causes[cause]
            longest = min(shared.sizes[cause], shared.sizes[effect])
            size = self._segment(task, longest, copies[0], targets[0])
            segments = Segments.of(task.data.timeline, size)
            # With no `max_lag`, a coarser grid looks as many segments back, and so further.
            span = min(task.max_lag or min(DEFAULT_LAGS * size, MAX_LAG), lag_room(task))
            compressed = [self._compressed(target, segments) for target in targets]
            second = self._needs_second_form(copies[0], own[0].source, targets[0])
            pairs = []
            for turn in range(max(len(copies), len(targets))):
                copy = copies[turn % len(copies)]
                forms = [copy.scores]
                if second:
                    forms.append(_filtered(copy.source, own[0].source, targets[0]))
                    gaps = np.isnan(forms[0] + forms[1])
                    forms = [np.where(gaps, np.nan, form) for form in forms]
                forms = [segments.compress(form) for form in forms]
                target = compressed[turn % len(targets)]
                seasons = [frequency * size for frequency in copy.source.seasons]
                shuffler = Shuffler.of(forms[0], segments.timeline, self.block, seasons)
                pairs.append(AlignedPair(forms, target, shuffler, segments, span, self._recipe()))
            fewest = min(min(len(pair.rows), len(pair.shuffler.movable)) for pair in pairs)
            yield copies[0], targets[0], pairs if fewest >= LEAST_ROWS else []

    def _needs_second_form(self, cause: Cause, source: Source, effect: Effect) -> bool:
        if not self.whiten or cause.source.discrete or source.discrete or self.alignment == "dtw":
            return False
        products = cause.scores * _filtered(cause.source, source, effect)
        return not np.isnan(products).all() and bool(np.nanmean(products) < _ALIKE)


def _filtered(cause: Source, source: Source, effect: Effect) -> Floats:
    """The cause through the effect's own filter, which is what a noisy copy's errors resemble."""
    values = cause.values if cause.differences <= source.differences else cause.stationary
    timeline = cause.data.timeline
    filled = timeline.fill_from_past(values[:, None])[:, 0]
    for lag, weight in effect.filter:
        values = values - weight * timeline.shift(filled, lag)
    return cause.scores((values / local_scale(values))[:, None])


@dataclass(frozen=True)
class VLGranger(_VariableLag):
    """Variable-lag Granger test: does the aligned cause shrink the effect's forecast errors?"""


@dataclass(frozen=True)
class VLTE(_VariableLag, EntropyMethod):
    """Variable-lag transfer entropy: I(effect[t]; aligned cause[t] | effect's past)."""

    def _recipe(self) -> Recipe:
        return replace(super()._recipe(), bins=self.bins)

    def _effect(self, source: Source) -> Effect:
        return Effect.of(source, self.bins, self.history, self.whiten, calm=True)
