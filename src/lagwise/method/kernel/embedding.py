"""The past that an effect is explained from, before any cause is tested.

Every lag of every series soon makes more features than there are rows, so the few lags that
matter are chosen first. The cause under test takes no part in that choice.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.source import Source
from lagwise.prepare import Prepared
from lagwise.stats.lag_range import LagRange
from lagwise.stats.past_model import fit_past
from lagwise.stats.windows import spread_sample

MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """All series as z-scored `columns`, in the order of their names, and the `owner` of each."""

    data: Prepared
    sources: tuple[Source, ...]
    columns: Floats
    filled: Floats
    owner: Ints
    lags: LagRange

    @classmethod
    def of(cls, data: Prepared, lags: LagRange) -> Inputs:
        sources = Source.each(data)
        order = np.argsort(data.names)
        groups = [sources[position].columns(stationary=True) for position in order]
        columns, owner = np.hstack(groups), np.repeat(order, [group.shape[1] for group in groups])
        return cls(data, sources, columns, data.timeline.fill_from_past(columns), owner, lags)


@dataclass(frozen=True, eq=False)
class Embedding:
    """One effect at its usable `rows`.

    Attributes
    ----------
    terms
        The (column, lag) of each chosen input, the effect's last value first.
    design
        The chosen terms and covariates, which stay in every model.
    scale
        The size of the errors at each row, by which it is divided.
    """

    inputs: Inputs
    effect: int
    rows: Ints
    terms: tuple[tuple[int, int], ...]
    design: Floats
    scale: Floats

    @classmethod
    def of(cls, inputs: Inputs, effect: int, choose: bool, cause: int = -1) -> Embedding:
        timeline, own = inputs.data.timeline, np.flatnonzero(inputs.owner == effect)
        offered = np.flatnonzero(inputs.owner != cause)
        reach = inputs.lags.of_column(effect)
        rows = timeline.rows(reach)
        rows = rows[~np.isnan(inputs.columns[rows, own[0]])]
        terms = [(int(own[0]), 1)] if len(own) == 1 else []
        depth, past, models = reach * choose, inputs.columns[:, offered], []
        source = inputs.sources[effect]
        for response in inputs.columns[:, own].T:
            covariates = source.covariates(response)
            if source.differences:
                # If the unit root is not real, another series could stand in for the lost level.
                covariates = timeline.shift(np.nan_to_num(source.columns()), 1)
            models.append(model := fit_past(response, past, timeline, depth, True, covariates))
            rows = rows[model.trusted[rows]]
            terms += [(int(offered[term.column]), term.lag) for term in model.terms]
        rows = spread_sample(rows, MOST_ROWS)
        design = np.hstack([model.design[rows] for model in models])
        scale = source.error_scale(models)[rows] if choose else np.ones(len(rows))
        return cls(inputs, effect, rows, tuple(dict.fromkeys(terms)), design, scale)

    @property
    def reach(self) -> int:
        return self.inputs.lags.of_column(self.effect)

    @property
    def responses(self) -> Floats:
        return self.inputs.columns[np.ix_(self.rows, self.inputs.owner == self.effect)]

    def without(self, cause: int) -> Embedding:
        if all(self.inputs.owner[column] != cause for column, _ in self.terms):
            return self
        return Embedding.of(self.inputs, self.effect, choose=True, cause=cause)

    def series_but(self, cause: int) -> list[int]:
        return [series for series in range(self.inputs.data.n_series) if series != cause]

    def past(self, series: Sequence[int], lags: Sequence[int]) -> Floats:
        columns = self.inputs.filled[:, np.isin(self.inputs.owner, series)]
        return self.inputs.data.timeline.window(columns, self.rows, lags).reshape(
            len(self.rows), -1
        )

    def leading_terms(self, count: int) -> Floats:
        columns = [self.inputs.filled[self.rows - lag, k] for k, lag in self.terms[:count]]
        return np.column_stack(columns) if columns else np.empty((len(self.rows), 0))
