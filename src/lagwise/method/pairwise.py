"""What all tests of a pair against surrogates share: drawing, refining and reporting."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.base import Block, Evidence, Method, Table, Task
from lagwise.method.settings import require_range
from lagwise.stats.fdr import benjamini_hochberg
from lagwise.stats.surrogates import ENOUGH_REACHED, Outcome, Shuffler, surrogate_test
from lagwise.wording import counted, listed

DEFAULT_LAGS = 12
LEAST_ROWS = 8
# The smallest p-value is a quarter of the cut that false-discovery control sets.
_RESOLUTION = 4
_LEAST_DRAWS, _FIRST_DRAWS, _MOST_DRAWS = 400, 1_000, 1_000_000
_CELLS_PER_BATCH = 500_000


class Pair(ABC):
    """One cause and one effect, ready to be measured in any order of the cause's rows."""

    shuffler: Shuffler
    width: int = 1  # numbers held for each row of a surrogate

    @abstractmethod
    def statistics(self, orders: Ints) -> Floats:
        """(orders, views). Every choice that looks at both series is made afresh for each."""

    @abstractmethod
    def describe(self, outcome: Outcome | None) -> dict[str, float]:
        """The lag, sign and strength, and the method's own columns of the table of tests."""

    def observed(self) -> Floats:
        return self.statistics(self.shuffler.identity())[0]

    def test(self, rng: np.random.Generator, most: int) -> Outcome:
        size = max(_CELLS_PER_BATCH // (self.shuffler.n_rows * self.width), 1)

        def draw(count: int) -> Floats:
            counts = np.diff([*range(0, count, size), count])
            return np.vstack([self.statistics(self.shuffler.draw(rng, k)) for k in counts])

        return surrogate_test(self.observed(), draw, most)


@dataclass(frozen=True)
class SurrogateMethod(Method):
    """A pairwise method whose verdict comes from surrogates of the cause.

    Attributes:
        surrogates: the most to draw for a pair. By default as many as the table needs.
        block: rows in each block that is permuted. By default longer than the cause's memory.
    """

    surrogates: int | None = None
    block: int | None = None

    def check(self) -> None:
        require_range(self, "surrogates", least=19, most=_MOST_DRAWS)
        require_range(self, "block", least=1)

    @property
    def conditional(self) -> bool:
        return False

    @property
    def by_ratio(self) -> bool:
        """Whether the papers' ratio rule takes the place of the test."""
        return False

    @abstractmethod
    def pairs(self, task: Task, shared: Any, effect: int, causes: Ints) -> Iterator[Pair | None]:
        """The pair of `effect` with each of `causes`; None where too few rows are left."""

    def notes(self, task: Task, shared: Any, tests: Table) -> list[str]:
        return []

    def tables(self, task: Task, shared: Any, selected: Bools) -> dict[str, Table]:
        """Further tables on the links. One called "lags" becomes `result.lags`."""
        return {}

    def fit_block(self, task: Task, shared: Any, effects: Ints) -> Block:
        effect = int(effects[0])
        causes = np.flatnonzero(task.examined[:, effect])
        return self._test(task, shared, effect, causes, self._first_draws(task))

    def decide(self, task: Task, shared: Any, blocks: Sequence[Block]) -> Evidence:
        tests = _joined(blocks)
        if self.by_ratio:
            tests["score"] = np.log1p(np.nan_to_num(tests["ratio"]))
            tests["selected"] = tests["ratio"] > 1
        else:
            self._refine(task, shared, tests)
            tests["selected"] = benjamini_hochberg(tests["p_value"]) <= task.alpha

        def matrix(values: Any) -> Floats:
            cells = np.full(task.examined.shape, np.nan)
            cells[tests["cause"], tests["effect"]] = values
            return cells

        selected = matrix(tests["selected"]) == 1
        tables = self.tables(task, shared, selected)
        shown = ("selected", "score", "p_value", "lag", "sign", "strength", "reach")
        lowest = np.nanmin(tests["score"], initial=0.0) - 1
        return Evidence(
            score=matrix(np.nan_to_num(tests["score"], nan=lowest)),
            max_lag=int(np.nanmax(tests["reach"], initial=1)),
            p_value=None if self.by_ratio else matrix(tests["p_value"]),
            selected=selected,
            lag=matrix(tests["lag"]),
            sign=matrix(tests["sign"]),
            strength=matrix(tests["strength"]),
            lags=tables.pop("lags", None),
            tables={"tests": {k: v for k, v in tests.items() if k not in shown}, **tables},
            notes=[*self.notes(task, shared, tests), *self._cautions(task, tests)],
        )

    def _most_draws(self, task: Task, links: int = 1) -> int:
        needed = ceil(_RESOLUTION * task.examined.sum() / task.alpha / links)
        return self.surrogates or min(max(needed, _LEAST_DRAWS), _MOST_DRAWS)

    def _first_draws(self, task: Task) -> int:
        return self.surrogates or min(self._most_draws(task), _FIRST_DRAWS)

    def _test(self, task: Task, shared: Any, effect: int, causes: Ints, most: int) -> Table:
        rows = []
        for cause, pair in zip(causes, self.pairs(task, shared, effect, causes), strict=True):
            row = dict.fromkeys(("score", "p_value", "lag", "sign", "strength", "reach"), np.nan)
            row |= {"cause": cause, "effect": effect, "surrogates": 0, "reached": 0}
            if self.by_ratio:
                row |= pair.describe(None) if pair else {"ratio": np.nan}
            elif pair:
                outcome = pair.test(task.generator(int(cause), effect), most)
                row |= {"score": outcome.score, "p_value": outcome.p_value}
                row |= {"surrogates": outcome.drawn, "reached": outcome.reached}
                row |= pair.describe(outcome)
            rows.append({name: np.array([value]) for name, value in row.items()})
        return _joined(rows)

    def _refine(self, task: Task, shared: Any, tests: Table) -> None:
        """Draw more for the pairs that may be links, until their p-values are fine enough.

        Many links lift each other over the cut, so only a nearly empty graph needs many draws.
        """

        def needed() -> int:
            links = np.count_nonzero(benjamini_hochberg(tests["p_value"]) <= task.alpha)
            return self._most_draws(task, max(int(links), 1))

        most = self._first_draws(task)
        while most < needed():
            most = min(4 * most, needed())
            unsettled = (tests["surrogates"] > 0) & (tests["reached"] < ENOUGH_REACHED)
            for effect in np.unique(tests["effect"][unsettled]).tolist():
                rows = unsettled & (tests["effect"] == effect)
                again = self._test(task, shared, effect, tests["cause"][rows], most)
                for name, values in again.items():
                    tests[name][rows] = values

    def _cautions(self, task: Task, tests: Table) -> list[str]:
        notes = reach_notes(task)
        if len(starved := np.unique(tests["effect"][np.isnan(tests["reach"])])):
            names = listed([task.data.names[effect] for effect in starved])
            notes.append(f"Too few rows were left to test some causes of {names}.")
        needed = ceil(task.examined.sum() / task.alpha) - 1
        if self.by_ratio:
            notes.append(
                "The ratio rule is for reproducing its paper, and is no test: it links about "
                "half of all unrelated pairs, or more."
            )
        elif self._most_draws(task) < needed:
            notes.append(
                f"With {counted(self._most_draws(task), 'surrogate')}, a lone link cannot pass "
                f"false-discovery control. That takes {needed:,}, or fewer pairs."
            )
        return notes


def lag_room(task: Task) -> int:
    """The longest delay that leaves enough rows in a typical run."""
    run = task.data.timeline.typical_run
    if task.max_lag:
        return max(run // 2, 1)
    # Many short trials can spare a larger share of each.
    return max(run // 5, min(run // 2, task.data.n_rows // 20, 4), 1)


def reach(task: Task) -> int:
    """The longest delay to search."""
    return min(task.max_lag or DEFAULT_LAGS, lag_room(task))


def reach_notes(task: Task) -> list[str]:
    if reach(task) < (task.max_lag or DEFAULT_LAGS):
        return [f"Lags were capped at {reach(task)}: the rows allow no more."]
    return []


def direction(cause: Floats, errors: Floats, explained: float) -> float:
    """The sign of a link, or NaN if a straight line holds under half of what it `explained`."""
    known = ~np.isnan(cause + errors)
    if known.sum() < LEAST_ROWS:
        return np.nan
    x, y = cause[known] - cause[known].mean(), errors[known] - errors[known].mean()
    return float(np.sign(x @ y)) if (x @ y) ** 2 > explained / 2 * (x @ x) * (y @ y) else np.nan


def _joined(tables: Sequence[Table]) -> Table:
    """Tables one below another. A column that one lacks is NaN there."""
    names = dict.fromkeys(name for table in tables for name in table)
    return {
        name: np.concatenate(
            [table.get(name, np.full(len(table["cause"]), np.nan)) for table in tables]
        )
        for name in names
    }
