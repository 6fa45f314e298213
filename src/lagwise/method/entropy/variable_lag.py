"""Tests whose delay may vary over time.

VL-Granger and VL-TE are from Amornbunchornvej, Zheleva and Berger-Wolf (2021), and PAAVL-TE
from Zhou and Zhou (2024).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.errors import DataError
from lagwise.limits import MAX_LAG, require_memory
from lagwise.method.base import Table, Task
from lagwise.method.entropy.aligned import AlignedPair, Copies, Recipe
from lagwise.method.entropy.compression import Segments, shortest_clear_lag, tolerated_size
from lagwise.method.entropy.delays import delay_tables, thinning_notes
from lagwise.method.entropy.imputation import impute_by_chains, impute_from_past
from lagwise.method.entropy.pairwise import (
    DEFAULT_LAGS,
    LEAST_ROWS,
    Pair,
    SurrogateMethod,
    lag_room,
    reach,
)
from lagwise.method.entropy.series import Effect, Source
from lagwise.method.entropy.settings import EntropyMethod, sparse_count_notes
from lagwise.method.settings import require_range
from lagwise.wording import counted, listed

_FEW_SEGMENTS = 100
# A second form of the cause is worth aligning if it is less like the first than this.
_ALIKE = 0.9


@dataclass(frozen=True, eq=False)
class _Cause:
    source: Source
    scores: Floats


@dataclass(frozen=True, eq=False)
class _Shared:
    """For each series, its imputed copies (one where it has no gaps), and its longest segment."""

    causes: tuple[tuple[_Cause, ...], ...]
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

    def share(self, task: Task) -> _Shared:
        data = task.data
        require_memory(
            20 * data.n_rows * reach(task),
            f"Aligning {data.n_rows:,} rows at {counted(reach(task), 'lag')}",
            "Lower --max-lag, or make the rows coarser with --resample.",
        )
        sources = [Source.of(data, position) for position in range(data.n_series)]
        causes = tuple(
            tuple(_Cause(copy, self._scores(copy)) for copy in copies)
            for copies in self._copies(task, sources)
        )
        return _Shared(causes, tuple(self._longest_segment(task, source) for source in sources))

    def pairs(
        self, task: Task, shared: _Shared, effect: int, causes: Ints
    ) -> Iterator[Pair | None]:
        for copies in self._aligned(task, shared, effect, causes):
            yield self._joined(copies) if copies else None

    def tables(self, task: Task, shared: _Shared, selected: Bools) -> dict[str, Table]:
        def links() -> Iterator[tuple[int, int, AlignedPair]]:
            for effect in np.flatnonzero(selected.any(axis=0)).tolist():
                causes = np.flatnonzero(selected[:, effect])
                aligned = self._aligned(task, shared, effect, causes)
                for cause, copies in zip(causes.tolist(), aligned, strict=True):
                    yield cause, effect, copies[0]

        return delay_tables(links(), int(selected.sum()) * task.data.n_rows)

    def notes(self, task: Task, shared: _Shared, tests: Table) -> list[str]:
        links = np.count_nonzero(tests["selected"])
        return [*sparse_count_notes(tests), *thinning_notes(int(links) * task.data.n_rows)]

    def _recipe(self) -> Recipe:
        return Recipe(self.alignment == "dtw", self.penalty, None, self.block)

    def _effect(self, source: Source) -> Effect:
        return Effect.of(source, 3, 0, self.whiten, calm=True)

    def _scores(self, source: Source) -> Floats:
        return source.innovations() if self.whiten else source.scores(source.columns(True))

    def _copies(self, task: Task, sources: Sequence[Source]) -> list[list[Source]]:
        return [[source] for source in sources]

    def _longest_segment(self, task: Task, source: Source) -> int:
        return 1

    def _segment(self, task: Task, longest: int, cause: _Cause, effect: Effect) -> int:
        return 1

    def _compressed(self, effect: Effect, segments: Segments) -> Effect:
        return effect

    def _joined(self, copies: Sequence[AlignedPair]) -> Pair:
        return copies[0]

    def _aligned(
        self, task: Task, shared: _Shared, effect: int, causes: Ints
    ) -> Iterator[list[AlignedPair]]:
        """Each cause's pair in every imputed copy, or none if too few rows are left."""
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
                pairs.append(AlignedPair(forms, target, segments, -(-span // size), self._recipe()))
            fewest = min(min(len(pair.rows), len(pair.shuffler.movable)) for pair in pairs)
            yield pairs if fewest >= LEAST_ROWS else []

    def _needs_second_form(self, cause: _Cause, source: Source, effect: Effect) -> bool:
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
    return cause.scores(values[:, None], calm=True)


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

    def notes(self, task: Task, shared: _Shared, tests: Table) -> list[str]:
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

    def _segment(self, task: Task, longest: int, cause: _Cause, effect: Effect) -> int:
        if self.compression is not None or longest == 1:
            return longest
        return shortest_clear_lag(cause.scores, effect.errors, task.data.timeline, longest)

    def _compressed(self, effect: Effect, segments: Segments) -> Effect:
        return segments.compress_effect(effect, self.bins, self.history)

    def _joined(self, copies: Sequence[AlignedPair]) -> Pair:
        return Copies(copies)
