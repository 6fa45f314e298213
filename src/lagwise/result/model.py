"""What `result.model` is: a model of equations, or of networks."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lagwise.arrays import Floats
from lagwise.data.panel import Label
from lagwise.errors import SettingError
from lagwise.method.base import Fitted
from lagwise.method.dynamic import all_patterns
from lagwise.prepare.patterns import pattern_matrix
from lagwise.result.model_base import MOST_STEPS, Model
from lagwise.result.model_history import SPARE_ROWS, Recent, read_controls
from lagwise.result.model_tables import ModelTables
from lagwise.stats.model import DynamicModel, Predictor
from lagwise.stats.model.recursion import roll, square_root
from lagwise.stats.model.running import Stepper, draw_errors, latest_state, predict
from lagwise.stats.windows import Timeline, in_chunks
from lagwise.wording import counted, listed


def user_model(core: Any, fitted: Fitted, recent: Recent | None) -> Any:
    """What a method's `model` gave, as users hold it. Anything unknown passes through."""
    recent = recent or Recent.of_format_1(fitted.arrays)
    if isinstance(core, DynamicModel):
        return EquationModel(core, fitted, recent)
    return NeuralModel(core, fitted, recent) if isinstance(core, Predictor) else core


class NeuralModel(Model):
    """Forecasts from the network of each effect, at the penalty with the least held-out error."""

    def __init__(self, core: Predictor, fitted: Fitted, recent: Recent | None) -> None:
        super().__init__(fitted, recent, core.lags, core.effects)
        self._core = core

    def __repr__(self) -> str:
        return f"NeuralModel(lags={self.lags}, effects={len(self._effects)})"

    @property
    def residual_covariance(self) -> pd.DataFrame:
        """The covariance of the one-step errors of the numeric series, in the user's units."""
        series, treatments = self._fitted.series, self._fitted.preparation.treatments
        kept = [k for k in self._effects if series[k].kind != "categorical"]
        labels, scales = [series[k].label for k in kept], [treatments[k].scale for k in kept]
        cells = self._noise()[np.ix_(kept, kept)] * np.outer(scales, scales)
        return pd.DataFrame(cells, index=labels, columns=labels)

    def _noise(self) -> Floats:
        if self._core.noise is None:
            raise SettingError("This model was saved without the size of its errors. Fit it again.")
        return np.nan_to_num(self._core.noise)

    def _one_step(self, run: Recent) -> Floats:
        return self._core.one_step(run.levels, np.arange(self.lags, len(run.levels)))

    def _course(
        self, past: Recent, controls: Floats, paths: int, rng: np.random.Generator | None
    ) -> Floats:
        errors = np.zeros((paths, len(controls), past.levels.shape[1]))
        if rng is not None:
            errors = rng.standard_normal(errors.shape) @ square_root(self._noise())
            errors[..., [series.kind == "categorical" for series in self._fitted.series]] = 0.0

        def path(shocks: Floats) -> Floats:
            def step(course: Floats, k: int) -> Floats:
                recent = course[-self.lags - SPARE_ROWS :]
                return np.asarray(
                    self._core.one_step(recent, np.array([len(recent) - 1]))[-1] + shocks[k]
                )

            return roll(step, past.levels, len(shocks))

        return np.stack([path(shocks) for shocks in errors], axis=1)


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

    def scenario(self, steps: int, history: Any, start: int | None) -> Scenario:
        """Where the model stands after `history`, for `lagwise.effects` to go on from."""
        self._check(steps, MOST_STEPS)
        past, columns = self._past(history, start), self.dynamics.columns
        state, inputs = self._outlook(past, read_controls(None, steps, self._fitted.arrays))
        origins, clock = np.tile(columns.origin, (steps, 1)), past.timeline(len(past.levels), steps)
        for k in np.flatnonzero(~columns.hidden & (columns.code < 0)):
            centre = np.full(steps, columns.centre[k])
            origins[:, k] = self._fitted.preparation.restore(columns.owner[k], centre, clock)
        return Scenario(state, inputs, origins)

    def _outlook(self, past: Recent, controls: Floats) -> tuple[Floats, Floats]:
        """The state after `past`, and the inputs of a step for each row of `controls`."""
        model, known, steps = self.dynamics, len(past.levels), len(controls)
        kept = min(known, model.depth + SPARE_ROWS)
        controls = np.vstack([past.controls[-kept:], controls])
        inputs = self._inputs(past.timeline(known - kept, kept + steps), controls)
        state = latest_state(model, model.columns.encode(past.levels[-kept:]), inputs[:kept])
        return state, inputs[kept:]

    def _one_step(self, run: Recent) -> Floats:
        model = self.dynamics
        inputs = self._inputs(run.timeline(), run.controls)
        return model.columns.decode(predict(model, model.columns.encode(run.levels), inputs))

    def _course(
        self, past: Recent, controls: Floats, paths: int, rng: np.random.Generator | None
    ) -> Floats:
        model, steps, (state, inputs) = self.dynamics, len(controls), self._outlook(past, controls)
        ahead, uniforms = inputs[:, :, None], None
        if rng is not None:
            continuous = model.columns.continuous
            ahead = ahead + draw_errors(model, steps, paths, rng) * continuous[:, None]
            uniforms = None if continuous.all() else rng.random(ahead.shape)
        course = Stepper(model).run(
            np.repeat(state[..., None], paths, axis=2), ahead, None, uniforms
        )
        return model.columns.decode(course.swapaxes(1, 2))

    def _inputs(self, timeline: Timeline, controls: Floats) -> Floats:
        patterns = all_patterns(self._fitted.preparation)
        parts = []
        for piece in in_chunks(timeline.steps, sum(pattern.width for pattern in patterns)):
            columns = pattern_matrix(
                patterns, np.maximum(timeline.steps[piece], 0), timeline.trial[piece]
            )
            parts.append(
                self.dynamics.inputs(np.c_[controls[piece], columns], int(timeline.trial[0]))
            )
        return np.concatenate(parts)
