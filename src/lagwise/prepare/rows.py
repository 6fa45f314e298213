"""The rows that patterns are fitted on, and what series observed on the same rows can share."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.io.panel import BUSINESS_DAY
from lagwise.prepare.calendar import Calendar
from lagwise.prepare.patterns import Cycle

Kept = TypeVar("Kept")

# Fewer turns of a cycle are a bend in the trend.
LEAST_CYCLES = 1.5
_MOST_LAGS, _ROWS_PER_LAG = 4, 15
# Readings on either side of a shorter gap count as neighbours: it only has to be roughly so.
_LONGEST_BRIDGE = 50
_MOST_KEPT = 24
_DAYS_A_YEAR = 366


@dataclass(frozen=True, eq=False)
class Rows:
    """The steps and trials at which a series was observed.

    Attributes
    ----------
    run : int
        The typical length of an unbroken stretch.
    periods : tuple of float
        The calendar's cycles, in rows.
    total : int
        How many rows these stand for, if they are a sample of a longer series.
    """

    steps: Ints
    trial: Ints
    run: int
    calendar: Calendar | None = None
    periods: tuple[float, ...] = ()
    total: int = 0
    _kept: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def take(self, rows: Any, total: int = 0) -> Rows:
        return Rows(
            self.steps[rows], self.trial[rows], self.run, self.calendar, self.periods, total
        )

    def keep(self, key: Hashable, build: Callable[[], Kept]) -> Kept:
        """What `build` gives, worked out once for all the series on these rows."""
        found = self._kept.pop(key) if key in self._kept else build()
        self._kept[key] = found
        if len(self._kept) > _MOST_KEPT:
            self._kept.pop(next(iter(self._kept)))
        return found

    @property
    def size(self) -> int:
        return len(self.steps)

    @cached_property
    def first(self) -> int:
        return int(self.steps.min())

    @cached_property
    def last(self) -> int:
        return int(self.steps.max())

    @property
    def span(self) -> int:
        return self.last - self.first + 1

    @property
    def order(self) -> int:
        """How many lags the autoregression has by which patterns are judged."""
        return max(min(self.size // _ROWS_PER_LAG, self.run // 8, _MOST_LAGS), 1)

    @cached_property
    def forecastable(self) -> Ints | slice:
        """The rows that have `order` neighbours before them."""
        order = self.order
        usable = self.trial[order:] == self.trial[:-order]
        near = usable & (self.steps[order:] - self.steps[:-order] <= _LONGEST_BRIDGE * order)
        usable = near if 2 * near.sum() > usable.sum() else usable
        return slice(order, None) if usable.all() else np.flatnonzero(usable) + order

    def lagged(self, values: Floats) -> Floats:
        """(order + 1, forecastable rows): `values` and each of their lags."""
        order, rows = self.order, self.forecastable
        if isinstance(rows, slice):
            return np.array([values[order - lag : self.size - lag] for lag in range(order + 1)])
        return np.array([values[rows - lag] for lag in range(order + 1)])

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints | None, Floats]:
        if self.trial[0] == self.trial[-1]:
            return self.steps, None, np.ones(self.size)
        steps, slot, counts = np.unique(self.steps, return_inverse=True, return_counts=True)
        return steps, slot, counts.astype(float)

    def by_step(self, values: Floats) -> tuple[Ints, Floats, Floats]:
        """The steps that occur, and the total of `values` and the number of rows at each."""
        steps, slot, counts = self._distinct
        return steps, values if slot is None else np.bincount(slot, values).astype(float), counts

    def phases(self, cycle: Cycle, parts: int) -> Ints:
        return self.keep((cycle, parts), lambda: cycle.phases(self.steps, self.trial, parts))

    @cached_property
    def cycles(self) -> tuple[Cycle, ...]:
        """The calendar's cycles that these rows can show, on the even clock and on the local."""
        calendar = self.calendar if self.calendar and not self.calendar.even else None
        # A year of weeks or days is as often 52 or 365 rows as its true length.
        even = [*self.periods, *(round(period) for period in self.periods if period < _DAYS_A_YEAR)]
        local = even if calendar else []
        if calendar and calendar.unit == BUSINESS_DAY:
            week = calendar.week.count("1")
            local = [week, week * 365.25 / 7]
        cycles = [*(Cycle(1 / p, calendar) for p in local), *(Cycle(1 / p) for p in even)]
        return tuple(c for c in dict.fromkeys(cycles) if self.span >= LEAST_CYCLES * c.period)
