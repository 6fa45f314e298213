"""The three linear tests, as settings over one regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.errors import DataError
from lagwise.limits import MAX_LAG, require_memory
from lagwise.method.base import Block, Evidence, Method, Task, gather, stack
from lagwise.method.granger.design import Design
from lagwise.method.granger.order import choose_order, longest_order
from lagwise.method.granger.report import PairResults
from lagwise.method.granger.wald import Regression
from lagwise.method.settings import require_range
from lagwise.stats.unit_roots import integration_order
from lagwise.wording import counted, listed

_DEFAULT_LONGEST = 10
# With gaps, a series that matters this much to an effect must be observed, not filled in.
_MATTERS = np.log(0.01)


@dataclass(frozen=True)
class _Shared:
    design: Design
    longest: int
    regression: Regression | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Granger(Method):
    """Conditional Granger test: do a cause's lags help, given the lags of every series?

    Attributes:
        order: lags of each series. By default chosen from the data, up to `max_lag` or 10.
        robust: use the HC3 covariance, which stays valid when the variance changes over time.
    """

    order: int | None = None
    robust: bool = True

    def check(self) -> None:
        require_range(self, "order", least=1, most=MAX_LAG)

    def extra_lags(self, task: Task) -> int:
        return int(task.data.differences.max())

    def share(self, task: Task) -> _Shared:
        design = replace(Design.of(task.data), extra=self.extra_lags(task))
        longest, notes = self._longest(task, design)
        require_memory(
            40 * replace(design, order=longest).width ** 2,
            f"A regression on {len(design.owner):,} series at {counted(longest, 'lag')}",
            "Lower --max-lag, or use the default method.",
        )
        design = replace(design, order=self._order(task, design, longest))
        notes.append(f"The model has {counted(design.order, 'lag')} of each series.")
        if design.extra:
            notes.append(f"It also has {counted(design.extra, 'untested lag')}, for unit roots.")
        if task.data.gappy.any():
            return _Shared(design, longest, None, tuple(notes))
        regression = Regression(design, task.data.timeline.rows(design.depth))
        return _Shared(design, longest, regression, (*notes, *_collinearity_notes(regression)))

    def block_size(self, task: Task, shared: _Shared) -> int:
        return 1 if shared.regression is None else 256

    def fit_block(self, task: Task, shared: _Shared, effects: Ints) -> Block:
        results = PairResults(task, effects)
        everyone = np.arange(task.data.n_series)
        regression = shared.regression or self._despite_gaps(shared.design, int(effects[0]))
        if regression is not None:
            results.add(regression, everyone, effects, self.robust)
        return results.block()

    def decide(self, task: Task, shared: _Shared, blocks: Sequence[Block]) -> Evidence:
        log_p = gather(task, blocks, "log_p")
        notes = list(shared.notes)
        if starved := np.flatnonzero((np.isnan(log_p) & task.examined).any(axis=0)).tolist():
            names = listed([task.data.names[effect] for effect in starved])
            notes.append(f"Gaps left too few rows to test some causes of {names}.")
        return Evidence(
            score=np.nan_to_num(-log_p / np.log(10)),
            max_lag=int(np.nanmax(gather(task, blocks, "order"), initial=1)),
            p_value=np.exp(log_p),
            lag=gather(task, blocks, "lag"),
            sign=gather(task, blocks, "sign"),
            strength=gather(task, blocks, "strength"),
            lags=stack(blocks, "lags"),
            tables={"tests": stack(blocks, "tests"), "self_links": stack(blocks, "self_links")},
            notes=notes,
        )

    def _longest(self, task: Task, design: Design) -> tuple[int, list[str]]:
        rows, series = task.data.n_rows, len(np.unique(design.owner))
        if self.order is not None:
            fixed = replace(design, order=self.order)
            if len(task.data.timeline.rows(fixed.depth)) > fixed.width + design.groups.max() + 1:
                return self.order, []
            raise DataError(
                f"{counted(rows, 'row')} are too few for {series} series at order {self.order}. "
                "Lower the order, or leave it to be chosen."
            )
        wanted = task.max_lag or _DEFAULT_LONGEST
        longest = longest_order(design, wanted)
        if not longest:
            raise DataError(
                f"{counted(rows, 'row')} are too few for a regression on {series} series. "
                "Choose fewer with --columns, or use the default method."
            )
        capped = f"Lags were capped at {longest}: the rows allow no more."
        return longest, [capped] if longest < wanted else []

    def _order(self, task: Task, design: Design, longest: int) -> int:
        return self.order or choose_order(design, longest, task.data.n_series**2)

    def _despite_gaps(self, design: Design, effect: int) -> Regression | None:
        """A regression on the rows that this effect needs.

        Filled gaps are harmless in a series that does not matter to the effect. In one that
        does, other series would stand in for the hidden values, and look like causes.
        """
        first = _regression(design, design.rows_for(effect, []))
        others = [k for k in np.unique(design.owner) if k != effect and design.data.gappy[k]]
        if first is None or not others:
            return first
        responses = np.flatnonzero(design.owner == effect)
        log_p: Floats = first.test(np.array(others), responses, robust=False).log_p.min(axis=1)
        needed = np.array(others)[log_p + np.log(len(responses)) < _MATTERS]
        return _regression(design, design.rows_for(effect, needed)) if len(needed) else first


@dataclass(frozen=True)
class TodaYamamoto(Granger):
    """Granger test in levels that stays valid for integrated and cointegrated series.

    Attributes:
        integration: the highest order of integration, and so the number of untested extra
            lags. By default found by unit-root tests, and at least 1.
    """

    integration: int | None = None

    def check(self) -> None:
        super().check()
        require_range(self, "integration", least=0, most=2)

    def extra_lags(self, task: Task) -> int:
        if self.integration is not None:
            return self.integration
        data = task.data
        continuous = (k for k, kind in enumerate(data.kinds) if kind == "continuous")
        return max([1, *(integration_order(data.levels[:, k], data.timeline) for k in continuous)])


@dataclass(frozen=True)
class PairwiseGranger(Granger):
    """Granger test on each pair alone. It also reports indirect and confounded links.

    Attributes:
        order: lags of both series. By default chosen for each pair, up to `max_lag` or 10.
    """

    @property
    def conditional(self) -> bool:
        return False

    def share(self, task: Task) -> _Shared:
        design = Design.of(task.data)
        narrowest = np.argsort(np.bincount(design.owner), kind="stable")[:2]
        longest, notes = self._longest(task, design.restricted_to(*narrowest))
        return _Shared(design, longest, None, tuple(notes))

    def fit_block(self, task: Task, shared: _Shared, effects: Ints) -> Block:
        results = PairResults(task, effects)
        effect = int(effects[0])
        for cause in np.flatnonzero(task.examined[:, effect]).tolist():
            extra = int(task.data.differences[[cause, effect]].max())
            design = replace(shared.design.restricted_to(cause, effect), extra=extra)
            longest = max(longest_order(design, shared.longest), 1)
            design = replace(design, order=self._order(task, design, longest))
            if regression := self._despite_gaps(design, effect):
                results.add(regression, np.array([cause]), effects, self.robust)
        return results.block()


def _regression(design: Design, rows: Ints) -> Regression | None:
    if len(rows) <= design.width + len(np.unique(design.groups[rows])):
        return None
    return Regression(design, rows)


def _collinearity_notes(regression: Regression) -> list[str]:
    design = regression.design
    tangled = [
        design.data.names[series]
        for series in np.unique(design.owner)
        if np.any(np.abs(regression.unresolved[design.tested_columns(series).ravel()]) > 1e-4)
    ]
    if not tangled:
        return []
    return [
        f"Some lags of {listed(tangled)} are exact combinations of others, so only what each "
        "adds alone was tested. Leave out a series that is computed from the rest."
    ]
