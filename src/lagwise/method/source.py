"""One series as the tests of a pair see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.prepare import Encoding, Prepared
from lagwise.stats.dependence import sign_if_monotone
from lagwise.stats.discrete import information
from lagwise.stats.lag_range import LagRange, choose_lag_range
from lagwise.stats.least_squares import group_sums
from lagwise.stats.past_model import PastModel, fit_past
from lagwise.stats.scaling import normal_scores, z_scores
from lagwise.stats.surrogates import local_scale
from lagwise.stats.terms import Term
from lagwise.task import Task

# A delay that moves, or acts through a curve, may escape the scan that extends the range. So
# these families search twice as far as the others in any case.
USUAL_LAGS = 12
_OWN_DEPTH = 24
_MOST_INDICATORS = 16


@dataclass(frozen=True, eq=False)
class Source:
    """One series of the table, with the `values` that these methods start from.

    A discrete series (categorical, binary, or mostly one value) keeps its own values, since
    subtracting a season would split its ties. Its patterns and the controls enter its forecast
    instead.

    Attributes
    ----------
    imputed
        Which of `values` were filled in, if any.
    """

    data: Prepared
    position: int
    discrete: bool
    values: Floats
    imputed: Bools | None = None

    @classmethod
    def each(cls, data: Prepared) -> tuple[Source, ...]:
        """Every series of the table."""
        free = data.without_controls()
        return tuple(
            cls(data, k, discrete, (data.scaled if discrete else free.levels)[:, k])
            for k, discrete in enumerate(data.discrete.tolist())
        )

    def completed(self, values: Floats) -> Source:
        return replace(self, values=values, imputed=np.isnan(self.values) & ~np.isnan(values))

    @property
    def categorical(self) -> bool:
        return bool(self.data.categorical[self.position])

    @property
    def differences(self) -> int:
        return 0 if self.discrete else int(self.data.differences[self.position])

    @cached_property
    def stationary(self) -> Floats:
        return self.values if self.categorical else self.columns(stationary=True)[:, 0]

    @property
    def seasons(self) -> list[float]:
        """The frequencies of the seasons that are still in `values`."""
        patterns = self.data.patterns(self.position) if self.discrete else ()
        return [pattern.value for pattern in patterns if pattern.kind == "seasons"]

    def symbols(self, bins: information.Bins) -> Ints:
        return (
            information.categories(self.values)
            if self.categorical
            else information.binned(self.stationary, bins)
        )

    def columns(self, stationary: bool = False) -> Floats:
        """(rows, columns) z-scores: the series, or an indicator for each common category."""
        view, timeline = self.values[:, None], self.data.timeline
        categorical, times = np.array([self.categorical]), np.array([stationary * self.differences])
        encoding = Encoding.fit(view, timeline, [0], categorical, times, most=_MOST_INDICATORS)
        return encoding.apply(view, timeline)

    def covariates(self, column: Floats) -> Floats | None:
        """The patterns, controls and trial levels that are still in a discrete series."""
        if not self.discrete:
            return None
        data = self.data
        patterns = data.covariates(data.patterns(self.position), np.arange(data.n_rows))
        groups = data.groups(self.position)
        both = np.column_stack([np.nan_to_num(column), ~np.isnan(column)])
        sums, sizes = group_sums(both, groups, int(groups.max()) + 1).T
        controls = [] if data.controls is None else [np.nan_to_num(data.controls)]
        return np.column_stack([patterns, *controls, (sums / np.maximum(sizes, 1))[groups]])

    def past_models(self, bends: bool, given: Floats | None = None) -> list[PastModel]:
        """A forecast of each column from its own past, and that of the `given` columns."""
        timeline = self.data.timeline
        depth = max(min(_OWN_DEPTH, timeline.typical_run // 5), 1)
        columns = self.columns()
        if self.imputed is not None:
            columns[self.imputed] = np.nan
        return [
            fit_past(
                column,
                column[:, None] if given is None else np.column_stack([column, given]),
                timeline,
                depth,
                bends and not self.categorical,
                self.covariates(column),
            )
            for column in columns.T
        ]

    def innovations(self) -> Floats:
        """(rows, columns): what is new in the series at each row, as z-scores."""
        # An imputed value is a reading like any other here: a cause is never conditioned on.
        models = replace(self, imputed=None).past_models(bends=False)
        errors = np.column_stack([model.errors for model in models])
        return self.scores(errors / self.error_scale(models)[:, None])

    def error_scale(self, models: list[PastModel]) -> Floats:
        """How large the errors tend to be at each row: in a burst, say, or in the wet season."""
        errors = models[0].errors
        if not self.discrete:
            return local_scale(errors)
        if self.categorical or not (outlook := outlook_bins(models)):
            return np.ones(len(errors))
        strata, squares = outlook[0] + 1, np.nan_to_num(errors) ** 2
        sizes = np.maximum(np.bincount(strata, ~np.isnan(errors)), 1)
        return np.sqrt(np.bincount(strata, squares) / sizes / (squares.mean() or 1.0) + 0.05)[
            strata
        ]

    def scores(self, columns: Floats) -> Floats:
        """`columns` made from this series, on a common scale and with their gaps shared."""
        columns = np.where(np.isnan(columns).any(axis=1, keepdims=True), np.nan, columns)
        return z_scores(columns if self.discrete else normal_scores(columns[:, :1]))


def outlook_bins(models: list[PastModel]) -> list[Ints]:
    """Bins of what the older past and the calendar add to a discrete series' last value."""
    forecasts = []
    for model in models:
        last = np.flatnonzero([term[:2] == (0, 1) for term in model.terms])
        forecasts.append(np.delete(model.design * model.weights, last, axis=1).sum(axis=1))
    widest = max(forecasts, key=lambda forecast: np.nan_to_num(forecast).std())
    return [information.binned(widest, 4)] if np.nan_to_num(widest).any() else []


def series_lag_range(
    task: Task, usual: int = USUAL_LAGS, columns: tuple[Floats, Ints] | None = None
) -> LagRange:
    """The shared choice of lags, with an entry for each series and not for each column.

    `columns` are those to scan and the series of each; by default the levels.
    """
    data = task.data
    values, owner = columns or data.as_columns(data.without_controls().levels)
    effects = np.flatnonzero(np.isin(owner, task.effects))
    found = choose_lag_range(values, data.timeline, task.max_lag, usual, effects)
    distant: dict[int, list[Term]] = {}
    for column, terms in found.distant.items():
        distant.setdefault(int(owner[column]), []).extend(terms)
    return replace(found, distant=distant)


def link_sign(cause: Floats, errors: Floats, explained: float) -> float:
    """The sign of a link that `explained` a share of the `errors`; NaN if it is far from a line."""
    known = ~np.isnan(cause + errors)
    if known.sum() < 2:
        return np.nan
    x, y = cause[known] - cause[known].mean(), errors[known] - errors[known].mean()
    return float(sign_if_monotone(x @ y, (x @ y) ** 2, explained * (x @ x) * (y @ y)))
