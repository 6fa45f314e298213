"""The terms that the search found and those that the readings offer, put to the rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.method.auto.direct.cluster import NEAR, first_columns
from lagwise.method.auto.direct.equations import (
    beyond_linear,
    causes_of,
    linear_log_p,
    structural_terms,
)
from lagwise.method.base import Task
from lagwise.method.dynamic import ModelData
from lagwise.stats.terms import Term, lagged_terms


@dataclass(frozen=True, eq=False)
class Candidates:
    """`searched` and `offered` hold the terms of each of `source`'s columns."""

    task: Task
    source: ModelData
    searched: Mapping[int, Sequence[Term]]
    offered: dict[int, list[Term]]

    @classmethod
    def of(
        cls,
        task: Task,
        source: ModelData,
        searched: Mapping[int, Sequence[Term]],
        lags: Bools,
        loadings: Floats,
    ) -> Candidates:
        """From the readings' (lag, cause, effect) links and (driver, lag, series) loadings."""
        column, numeric = first_columns(source).tolist(), ~source.data.categorical
        drivers = np.flatnonzero(source.columns.hidden).tolist()
        offered: dict[int, list[Term]] = defaultdict(list)
        for lag, cause, effect in np.argwhere(lags & numeric & numeric[:, None]).tolist():
            offered[column[effect]].append(Term(column[cause], lag))
        for driver, lag, effect in np.argwhere(loadings).tolist():
            offered[column[effect]].append(Term(drivers[driver], lag))
        return cls(task, source, searched, offered)

    def confirm(self, cause: int, effect: int) -> bool:
        """Test an offered link robustly, and withdraw it if it fails.

        The readings assume a steady variance.
        """
        source, column = self.source, int(self.source.columns_of(effect)[0])
        searched, offered = self.searched.get(column, ()), self.offered[column]
        if linear_log_p(source, column, searched, offered, cause) <= np.log(self.task.alpha / 5):
            return True
        self.offered[column] = [t for t in offered if cause not in causes_of(source, t)]
        return False

    def beyond_the_readings(self, doubted: Bools, floor: Floats) -> Bools:
        """The `doubted` links that stand on a bend, product, distant lag or unread series."""
        standing, level = np.zeros_like(doubted), np.log(self.task.alpha / doubted.size / NEAR)
        for response, terms in self.searched.items():
            effect = self.source.columns.owner[response]
            given, wanted = self.offered[response], doubted[:, effect]
            tests = beyond_linear(self.source, response, terms, given, wanted)
            for cause, (log_p, dependence) in tests.items():
                standing[cause, effect] |= log_p < level and dependence > floor[cause, effect]
        return standing

    def revised(self, direct: Bools, changed: Bools) -> dict[int, list[Term]]:
        """Drop the terms of unlinked pairs, and select afresh where the causes have `changed`."""
        source, owner = self.source, self.source.columns.owner
        barred = self.task.examined & ~(direct & (self.task.max_lag != 0))
        terms = {k: lagged_terms([k], (1, 2)) for k in np.flatnonzero(owner < 0).tolist()}
        for k, own in self.searched.items():
            kept = [t for t in own if not barred[list(causes_of(source, t)), owner[k]].any()]
            if changed[owner[k]]:
                terms[k] = structural_terms(source, k, kept, self.offered[k], direct[:, owner[k]])
            elif len(kept) < len(own):
                terms[k] = kept
        return terms
