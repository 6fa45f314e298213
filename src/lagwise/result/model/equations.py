"""The model of a method that fits equations."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import constants

from lagwise.arrays import Floats, Ints
from lagwise.errors import SettingError
from lagwise.io.panel import Label
from lagwise.method.base import Fitted
from lagwise.model.data import all_patterns
from lagwise.model.dynamic import UNRESTRICTED, DynamicModel
from lagwise.model.long_run import contribution
from lagwise.model.steadying import STARTS, STEPS, Steadying
from lagwise.prepare.patterns import pattern_matrix
from lagwise.result.history import SPARE_ROWS, Recent, Rows, read_controls, times_of
from lagwise.result.model.base import MOST_STEPS, Model
from lagwise.result.model.tables import ModelTables
from lagwise.stats.windows import Timeline, in_chunks
from lagwise.wording import counted, listed


class Scenario(NamedTuple):
    """The (rows, columns) state, and for each coming step its inputs and each column's origin."""

    state: Floats
    inputs: Floats
    origins: Floats


class EquationModel(Model):
    """An equation for each series, in terms of the others' past and present.

    Attributes
    ----------
    dynamics
        The model in arrays and z-scores, which `lagwise.effects` reads.
    """

    def __init__(self, core: DynamicModel, fitted: Fitted, recent: Recent | None) -> None:
        super().__init__(fitted, recent, core.lags, core.effects)
        self.dynamics, self._tables = core, ModelTables(core, fitted)

    def __repr__(self) -> str:
        terms = counted(len(self.dynamics.coefficients), "term")
        return f"EquationModel({counted(len(self._effects), 'effect')}, {terms}, lags={self.lags})"

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """A row for each term: effect, term, cause, lag, coefficient, error, low, high, p_value.

        Coefficients are in the user's units, for series less their trends and seasons. A bend or
        a product reads z-scores. `low` and `high` bound a 95% interval.
        """
        return self._tables.coefficients()

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the terms' coefficients, indexed by effect and term."""
        return self._tables.covariance(None)

    def covariance_of(self, effect: Label) -> pd.DataFrame:
        """The part of `covariance` for one effect, for models too large to hold it whole."""
        labels = [self._fitted.series[k].label for k in self._effects]
        if effect not in labels:
            raise SettingError(f"The model has no effect {effect!r}. It has {listed(labels)}.")
        return self._tables.covariance(int(self._effects[labels.index(effect)]))

    @property
    def residual_covariance(self) -> pd.DataFrame:
        """The covariance of the equations' errors, in the user's units."""
        return self._tables.residual_covariance()

    @property
    def labels(self) -> list[Any]:
        """A name for each column of `dynamics`."""
        return self._tables.labels

    @cached_property
    def unrestricted(self) -> EquationModel:
        """The model that responses are read from: with every lag among the wandering series."""
        core = DynamicModel.from_arrays(self._fitted.arrays, UNRESTRICTED)
        return self if core is None else EquationModel(core, self._fitted, self._recent)

    def contributions(self, links: Ints, history: Any, start: int | None) -> tuple[Rows, Floats]:
        """The rows, and (links, rows) what each (cause series, effect column) added."""
        rows = self._recent.table if self._recent else None
        if history is not None:
            run = self._read(history, start)
            rows = Rows(run.levels, run.timeline(), times_of(history))
        if rows is None:
            raise SettingError(
                "Contributions need the rows of the data, which a saved or very large result "
                "does not hold. Give them as history=frame (--history FILE)."
            )
        model, timeline = self.dynamics.stable, rows.timeline
        columns, equations = model.columns, {one.response: one for one in model.equations}
        unknown = read_controls(None, len(timeline), self._fitted.arrays)
        inputs = self._inputs(model, timeline, unknown)
        values = model.filled(columns.encode(rows.levels), inputs, timeline)
        transfers = {(columns.owner[one.cause], one.effect): one for one in model.transfers}
        patterns, treatments = np.zeros(values.shape), self._fitted.preparation.treatments
        for k in np.flatnonzero(np.isin(columns.owner, links[:, 0]) & (columns.code < 0)):
            patterns[:, k] = treatments[columns.owner[k]].baseline(timeline) / columns.scale[k]
        added = np.empty((len(links), len(values)))
        for out, (cause, effect) in zip(added, links.tolist(), strict=True):
            own = np.flatnonzero(columns.owner == cause)
            if link := transfers.get((cause, effect)):
                out[:] = link.contribution(values[:, link.states[0]], timeline.age)
            else:
                out[:] = contribution(columns, equations[effect], own, values, patterns, timeline)
        return rows, added * columns.unit[links[:, 1], None]

    def scenario(self, steps: int, history: Any, start: int | None) -> Scenario:
        """Where the model stands after `history`, for `lagwise.effects` to go on from."""
        self._check(steps, MOST_STEPS)
        past, columns = self._past(history, start), self.dynamics.columns
        state, inputs = self._outlook(past, read_controls(None, steps, self._fitted.arrays))
        origins, clock = np.tile(columns.origin, (steps, 1)), past.timeline(len(past.levels), steps)
        fading = self._fading(past, steps)
        for k in np.flatnonzero(~columns.hidden & (columns.code < 0)):
            centre = columns.centre[k] + fading[:, columns.owner[k]]
            origins[:, k] = self._fitted.preparation.restore(columns.owner[k], centre, clock)
        return Scenario(state, inputs, origins)

    def _unexplained_causes(self) -> Ints:
        read = self.dynamics.columns.owner[self.dynamics.atoms.column]
        return np.intersect1d(super()._unexplained_causes(), read)

    def _outlook(self, past: Recent, controls: Floats) -> tuple[Floats, Floats]:
        """The state after `past`, and the inputs of a step for each row of `controls`."""
        model, known, steps = self.dynamics.stable, len(past.levels), len(controls)
        kept = min(known, model.memory + SPARE_ROWS)
        controls = np.vstack([past.controls[-kept:], controls])
        inputs = self._inputs(model, past.timeline(known - kept, kept + steps), controls)
        state = model.latest_state(model.columns.encode(past.levels[-kept:]), inputs[:kept])
        return state, inputs[kept:]

    def _one_step(self, run: Recent) -> Floats:
        model, timeline = self.dynamics, run.timeline()
        values, rows = model.columns.encode(run.levels), np.arange(self.lags, len(run.levels))
        ahead = np.full(values.shape, np.nan)
        ahead[rows] = model.predict(
            values, self._inputs(model, timeline, run.controls), timeline, rows
        )
        return model.columns.decode(ahead)

    def _course(
        self, past: Recent, controls: Floats, paths: int, rng: np.random.Generator | None
    ) -> Floats:
        model, (state, inputs) = self.dynamics.stable, self._outlook(past, controls)
        steadied = rng is not None or model is not self.dynamics
        course = model.simulate(state, inputs, paths, rng, self._steadying if steadied else None)
        return self.dynamics.columns.decode(course.swapaxes(1, 2))

    @cached_property
    def _steadying(self) -> Steadying:
        model = self.dynamics.stable
        wanders = np.array([one.differences > 0 for one in self._fitted.preparation.treatments])
        return Steadying.of(model, self.inputs_at(STEPS, STARTS), ~wanders[model.columns.owner])

    def inputs_at(self, steps: int, places: int) -> Floats:
        """(steps, columns, places): the intercepts and covariates, all over the first trial."""
        model, arrays = self.dynamics.stable, self._fitted.arrays
        rows = int(arrays.get("first_trial", STEPS))
        # Evenly spaced places might all fall at one time of day.
        firsts = (np.arange(places) * constants.golden % 1 * rows).astype(int)
        ticks, slots = np.unique((np.arange(steps)[:, None] + firsts) % rows, return_inverse=True)
        unknown = read_controls(None, len(ticks), arrays)
        return self._inputs(model, Timeline(0 * ticks, ticks), unknown)[slots].swapaxes(1, 2)

    def _inputs(self, model: DynamicModel, timeline: Timeline, controls: Floats) -> Floats:
        patterns = all_patterns(self._fitted.preparation)
        parts = []
        for piece in in_chunks(timeline.steps, sum(pattern.width for pattern in patterns)):
            columns = pattern_matrix(patterns, np.abs(timeline.steps[piece]), timeline.trial[piece])
            parts.append(model.inputs(np.c_[controls[piece], columns], int(timeline.trial[0])))
        return np.concatenate(parts)
