"""One series in the role of an effect or of a cause."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.entropy import symbols as sym
from lagwise.prepare import Prepared
from lagwise.stats.least_squares import group_sums
from lagwise.stats.past_model import PastModel, fit_past
from lagwise.stats.surrogates import local_scale
from lagwise.stats.windows import Timeline
from lagwise.wording import counted, listed

_OWN_DEPTH = 24
_MOST_INDICATORS = 16
_STUCK_ROWS, _SELDOM = 8, 0.05


@dataclass(frozen=True, eq=False)
class Source:
    """One series of the table, with the `values` that these methods start from.

    A discrete series (categorical, binary, or mostly one value) keeps its own values, since
    subtracting a season would split its ties. Its patterns enter its forecast instead.

    Attributes:
        imputed: which of `values` were filled in, if any.
    """

    data: Prepared
    position: int
    discrete: bool
    values: Floats
    imputed: Bools | None = None

    @classmethod
    def of(cls, data: Prepared, position: int) -> Source:
        scaled, stuck = data.scaled[:, position], _stuck(data, position)
        discrete = data.kinds[position] != "continuous" or sym.commonest(scaled[~stuck]) is not None
        values = scaled if discrete else data.levels[:, position]
        return cls(data, position, discrete, np.where(stuck, np.nan, values))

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
        values = self.values
        for _ in range(self.differences):
            values = values - self.data.timeline.shift(values, 1)
        return values if self.categorical else sym.z_scores(values[:, None])[:, 0]

    @property
    def seasons(self) -> list[float]:
        """The frequencies of the seasons that are still in `values`."""
        patterns = self.data.patterns(self.position) if self.discrete else ()
        return [pattern.value for pattern in patterns if pattern.kind == "seasons"]

    def symbols(self, bins: sym.Bins) -> Ints:
        return (
            sym.categories(self.values) if self.categorical else sym.binned(self.stationary, bins)
        )

    def columns(self, stationary: bool = False) -> Floats:
        """(rows, columns) z-scores: the series, or an indicator for each common category."""
        if not self.categorical:
            return sym.z_scores((self.stationary if stationary else self.values)[:, None])
        codes = np.minimum(sym.categories(self.values), _MOST_INDICATORS - 1)[:, None]
        return sym.z_scores(
            np.where(codes < 0, np.nan, codes == np.arange(max(codes.max(), 0) + 1))
        )

    def covariates(self, column: Floats) -> Floats | None:
        """The patterns and trial levels that are still in a discrete series."""
        if not self.discrete:
            return None
        data = self.data
        patterns = data.covariates(data.patterns(self.position), np.arange(data.n_rows))
        groups = data.groups(self.position)
        both = np.column_stack([np.nan_to_num(column), ~np.isnan(column)])
        sums, sizes = group_sums(both, groups, int(groups.max()) + 1).T
        return np.column_stack([patterns, (sums / np.maximum(sizes, 1))[groups]])

    def past_models(self, powers: int, given: Floats | None = None) -> list[PastModel]:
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
                1 if self.categorical else powers,
                self.covariates(column),
            )
            for column in columns.T
        ]

    def innovations(self) -> Floats:
        """(rows, columns): what is new in the series at each row, as z-scores."""
        # An imputed value is a reading like any other here: a cause is never conditioned on.
        models = replace(self, imputed=None).past_models(powers=1)
        errors = np.column_stack([model.errors for model in models])
        return self.scores(errors / self.error_scale(models)[:, None])

    def error_scale(self, models: list[PastModel]) -> Floats:
        """How large the errors tend to be at each row: in a burst, say, or in the wet season."""
        errors = models[0].errors
        if not self.discrete:
            return local_scale(errors)
        if self.categorical or not (outlook := _outlook(models)):
            return np.ones(len(errors))
        strata, squares = outlook[0] + 1, np.nan_to_num(errors) ** 2
        sizes = np.maximum(np.bincount(strata, ~np.isnan(errors)), 1)
        return np.sqrt(np.bincount(strata, squares) / sizes / (squares.mean() or 1.0) + 0.05)[
            strata
        ]

    def scores(self, columns: Floats) -> Floats:
        """`columns` made from this series, on a common scale and with their gaps shared."""
        columns = np.where(np.isnan(columns).any(axis=1, keepdims=True), np.nan, columns)
        return sym.z_scores(columns) if self.discrete else sym.normal_scores(columns[:, 0])[:, None]


@dataclass(frozen=True, eq=False)
class Effect:
    """What a cause is asked to explain. Rows that cannot be used are NaN or -1.

    Attributes:
        errors: (rows, columns) z-scores of what the effect's past does not foretell.
        present: the symbol to explain: the bin of the error, or a discrete series' own value.
        state: the symbol of all that is conditioned on.
        idle_state: whether the state says nothing about `present`, and so may be left out.
        filter: the (lag, weight) of each straight term in its forecast from its own past.
    """

    errors: Floats
    present: Ints
    state: Ints
    idle_state: bool
    timeline: Timeline
    categorical: bool
    filter: tuple[tuple[int, float], ...] = ()

    @classmethod
    def of(
        cls,
        source: Source,
        bins: sym.Bins,
        history: int | None,
        whiten: bool,
        given: tuple[tuple[Source, int], ...] = (),
        calm: bool = False,
    ) -> Effect:
        """`given` holds further series to condition on, each with the lag at which it acts.

        `calm` also evens out the size of the errors.
        """
        timeline, own = source.data.timeline, source.symbols(bins)
        parts = [
            sym.earlier(own, timeline, k + 1) for k in range(1 if history is None else history)
        ]
        parts += [sym.earlier(other.symbols(bins), timeline, lag) for other, lag in given]
        if whiten:
            others = np.hstack([other.columns(True) for other, _ in given]) if given else None
            models = source.past_models(powers=3, given=others)
            errors = np.column_stack([np.where(m.trusted, m.errors, np.nan) for m in models])
            if calm:
                errors /= source.error_scale(models)[:, None]
            if source.discrete:
                parts += _outlook(models)
        else:
            models, errors = [], source.columns(stationary=True)
        errors = source.scores(errors)
        present = own if source.discrete or not whiten else sym.binned(errors[:, 0], bins)
        present = np.where(np.isnan(errors[:, 0]), -1, present)
        state = sym.combined(parts, len(own))
        idle = history is None and whiten and is_idle(state, present)
        terms = zip(models[0].terms.tolist(), models[0].weights, strict=False) if models else ()
        straight = tuple((lag, weight) for (k, lag, power), weight in terms if (k, power) == (0, 1))
        return cls(errors, present, state, idle, timeline, source.categorical, straight)

    def rows(self, reach: int, with_state: bool = True) -> Ints:
        """The rows that can be explained at every delay up to `reach`."""
        rows = self.timeline.rows(reach)
        return rows[(self.present[rows] >= 0) & ((self.state[rows] >= 0) | (not with_state))]

    def rows_per_cell(self, rows: Ints, cause_symbols: int) -> float:
        states = 1 if self.idle_state else int(self.state.max()) + 1
        return len(rows) / max(states * (int(self.present.max()) + 1) * cause_symbols, 1)


def is_idle(state: Ints, present: Ints) -> bool:
    """Whether a G test at 5% finds `present` independent of `state`."""
    from lagwise.method.entropy.counting import information
    from lagwise.stats.tails import chi2_cut

    known = np.count_nonzero((state >= 0) & (present >= 0))
    statistic = 2 * np.log(2) * known * information(present, state, np.zeros_like(state))
    return bool(statistic <= chi2_cut(0.05, max(state.max() * present.max(), 1)))


def stuck_notes(data: Prepared) -> list[str]:
    counts = {name: int(_stuck(data, k).sum()) for k, name in enumerate(data.names)}
    stuck = [f"{name} ({counted(count, 'row')})" for name, count in counts.items() if count]
    return [f"Rows that repeat one stuck value were left out of {listed(stuck)}."] if stuck else []


def _stuck(data: Prepared, position: int) -> Bools:
    """The rows where a series that seldom repeats itself holds its last value for long.

    Series that freeze together, as in an outage, would seem to foretell each other. A value that
    is held more than once, such as a floor or a ceiling, is a reading.
    """
    values = data.scaled[:, position]
    starts = np.append(True, values[1:] != values[:-1])
    run = np.cumsum(starts) - 1
    lengths = np.bincount(run)
    held = np.flatnonzero(lengths > 1)
    if data.kinds[position] != "continuous" or len(held) > _SELDOM * len(lengths):
        return np.zeros(len(values), dtype=bool)
    _, level, times = np.unique(values[starts][held], return_inverse=True, return_counts=True)
    return np.isin(run, held[(times[level] == 1) & (lengths[held] >= _STUCK_ROWS)]) & ~starts


def _outlook(models: list[PastModel]) -> list[Ints]:
    """Bins of what the older past and the calendar add to a discrete series' last value."""
    forecasts = []
    for model in models:
        last = np.flatnonzero((model.terms[:, :2] == (0, 1)).all(axis=1))
        forecasts.append(np.delete(model.design * model.weights, last, axis=1).sum(axis=1))
    widest = max(forecasts, key=lambda forecast: np.nan_to_num(forecast).std())
    return [sym.binned(widest, 4)] if np.nan_to_num(widest).any() else []
