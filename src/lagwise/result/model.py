"""What `result.model` is: forecasts, predictions and simulations in the user's units."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lagwise import checks
from lagwise.arrays import Floats, Ints
from lagwise.errors import DataError, SettingError
from lagwise.io.panel import Label, Series
from lagwise.limits import require_memory
from lagwise.method.base import Fitted
from lagwise.model.data import all_patterns
from lagwise.model.dynamic import UNRESTRICTED, DynamicModel
from lagwise.model.long_run import contribution
from lagwise.model.recursion import Predictor, roll
from lagwise.prepare.patterns import pattern_matrix
from lagwise.result.history import SPARE_ROWS, Recent, Rows, read_controls, read_history, times_of
from lagwise.result.model_tables import ModelTables
from lagwise.stats.least_squares import square_root
from lagwise.stats.windows import Timeline, in_chunks
from lagwise.wording import counted, listed

MOST_STEPS, _MOST_SIMULATED = 10_000, 1_000_000


class Model(ABC):
    """A fitted model of how the series move on, with trends and seasons put back.

    A `history` is a frame with the fitted columns, or an array with them in order. It is one
    unbroken run, oldest first, and may have gaps. If trends, seasons or shifts were removed and
    it does not begin with the fitted table's first rows, `start` must say at which row it does.

    Attributes
    ----------
    lags
        How many rows a forecast needs.
    """

    def __init__(self, fitted: Fitted, recent: Recent | None, lags: int, effects: Ints) -> None:
        self._fitted, self._recent, self._effects, self.lags = fitted, recent, effects, lags

    @property
    def series(self) -> tuple[Series, ...]:
        """What each of `names` is."""
        return self._fitted.series

    @property
    def names(self) -> list[Label]:
        """The series that it was fitted to."""
        return [series.label for series in self._fitted.series]

    def forecast(
        self,
        steps: int = 1,
        history: Any = None,
        *,
        start: int | None = None,
        controls: Any = None,
    ) -> pd.DataFrame:
        """The next rows, indexed from 1, if no further shock occurs.

        Parameters
        ----------
        steps
            How many rows.
        history, start
            The rows to go on from. By default the fitted table, which only `keep_rows` saves.
        controls
            A frame of the controls' values in those rows. By default each is at its mean.
        """
        self._check(steps, MOST_STEPS)
        past = self._past(history, start)
        return self._go_on(past, int(steps), controls, 1, None).droplevel("path")

    def predict(self, history: Any, *, start: int | None = None) -> pd.DataFrame:
        """Each row of `history` as forecast from the rows before it. The first few are empty."""
        run = self._read(history, start)
        levels = self._one_step(run)
        if run.shared is not None:
            levels[1:] += run.shared[:-1] * self._memories()
        frame = self._in_units(levels, run.timeline())
        return frame.set_axis(getattr(history, "index", frame.index))

    def simulate(
        self,
        steps: int,
        history: Any = None,
        *,
        start: int | None = None,
        controls: Any = None,
        paths: int = 1,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Random rows from the model, with errors like the fitted ones (normal for a network).

        Parameters
        ----------
        steps, controls
            As for `forecast`.
        history, start
            The rows to go on from. By default a new table begins, where the fitted one did.
        paths
            How many runs. More than one are indexed by path and step.
        seed
            Fixes the errors.
        """
        self._check(steps, _MOST_SIMULATED)
        paths, seed = checks.whole("paths", paths, 1), checks.whole("seed", seed, 0)
        width, settling = len(self._fitted.series), 0 if history is not None else SPARE_ROWS
        cells = (steps + settling + self.lags) * paths * width
        require_memory(80 * cells, "This simulation", "Ask for fewer steps or paths.")
        if history is None:
            rows = self.lags + 2
            unknown = read_controls(None, rows, self._fitted.arrays)
            past = Recent(np.zeros((rows, width)), unknown, 0, -rows - settling)
        else:
            past = self._read(history, start)
        rng = np.random.default_rng(seed)
        frame = self._go_on(past, int(steps), controls, paths, rng, settling)
        return frame if paths > 1 else frame.droplevel("path")

    @property
    @abstractmethod
    def residual_covariance(self) -> pd.DataFrame:
        """The covariance of the errors, in the user's units."""

    @abstractmethod
    def _one_step(self, run: Recent) -> Floats:
        """(rows, series) levels, each row forecast from those before it."""

    @abstractmethod
    def _course(
        self, past: Recent, controls: Floats, paths: int, rng: np.random.Generator | None
    ) -> Floats:
        """(steps, paths, series) levels after `past`, a step for each row of `controls`."""

    def _go_on(
        self,
        past: Recent,
        steps: int,
        controls: Any,
        paths: int,
        rng: np.random.Generator | None,
        settling: int = 0,
    ) -> pd.DataFrame:
        """The rows after `past`, of which the first `settling` are dropped."""
        arrays = self._fitted.arrays
        future = read_controls(self._future(controls, steps), steps, arrays)
        if controls is not None and np.isnan(future).all():
            known = listed(arrays.get("controls.name", np.empty(0)).tolist()) or "none"
            raise SettingError(f"controls has none of the model's controls, which are: {known}.")
        future = np.vstack([read_controls(None, settling, arrays), future])
        levels = self._course(past, future, paths, rng)[settling:].swapaxes(0, 1)
        levels = levels + self._fading(past, steps)
        clock = past.timeline(len(past.levels) + settling, steps)
        frame = self._in_units(np.concatenate(levels), clock.take(np.tile(np.arange(steps), paths)))
        index = [range(paths), range(1, steps + 1)]
        return frame.set_axis(pd.MultiIndex.from_product(index, names=["path", "step"]))

    def _fading(self, past: Recent, steps: int) -> Floats:
        """(steps, series): what is left, step by step, of the last of `past.shared`."""
        if past.shared is None:
            return np.zeros((steps, past.levels.shape[1]))
        return np.asarray(past.shared[-1] * self._memories() ** np.arange(1, steps + 1)[:, None])

    def _memories(self) -> Floats:
        treatments = self._fitted.preparation.treatments
        return np.array([one.periods.memory if one.periods else 0.0 for one in treatments])

    @staticmethod
    def _future(controls: Any, steps: int) -> pd.DataFrame | None:
        if controls is None:
            return None
        if not hasattr(controls, "keys") or any(np.size(controls[k]) != steps for k in controls):
            raise DataError(f"controls must be a frame with {counted(steps, 'row')}, one a step.")
        return pd.DataFrame({name: np.ravel(controls[name]) for name in controls})

    def _check(self, steps: int, most: int) -> None:
        if not (isinstance(steps, Integral) and 0 < int(steps) <= most):
            raise SettingError(
                f"steps must be a whole number from 1 to {most:,}. To go on from other "
                "data, give it as history=frame."
            )
        if steps > 1 and len(unknown := self._unexplained_causes()):
            raise SettingError(
                f"The model needs {listed([self.names[k] for k in unknown])}, whose own causes "
                "were not examined, so it sees one step ahead. To go further, make every series "
                "an effect."
            )

    def _unexplained_causes(self) -> Ints:
        """The series that forecasts read, and that the model cannot forecast."""
        return np.setdiff1d(np.arange(len(self._fitted.series)), self._effects)

    def _past(self, history: Any, start: int | None) -> Recent:
        past = self._recent if history is None else self._read(history, start)
        if past is None:
            raise SettingError(
                "A saved result holds no rows of the data, unless it was saved with keep_rows. "
                "Give those to go on from, as history=frame (--history FILE)."
            )
        return past

    def _read(self, history: Any, start: int | None) -> Recent:
        return read_history(history, start, self._fitted, self.lags)

    def _in_units(self, levels: Floats, timeline: Timeline) -> pd.DataFrame:
        columns: dict[Any, Any] = {}
        for k in self._effects:
            series = self._fitted.series[k]
            values: Any = self._fitted.preparation.restore(k, levels[:, k], timeline)
            values = series.in_own_units(values)
            if series.kind == "categorical":
                codes = np.nan_to_num(values, nan=-1).round().astype(int)
                values = pd.Categorical.from_codes(codes, pd.Index(series.categories))
            columns[series.label] = values
        return pd.DataFrame(columns)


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
        if rng is not None:
            wanders = np.array([one.differences > 0 for one in self._fitted.preparation.treatments])
            inputs = inputs + model.centring * ~wanders[model.columns.owner]
        course = model.simulate(state, inputs, paths, rng)
        return self.dynamics.columns.decode(course.swapaxes(1, 2))

    def _inputs(self, model: DynamicModel, timeline: Timeline, controls: Floats) -> Floats:
        patterns = all_patterns(self._fitted.preparation)
        parts = []
        for piece in in_chunks(timeline.steps, sum(pattern.width for pattern in patterns)):
            columns = pattern_matrix(
                patterns, np.maximum(timeline.steps[piece], 0), timeline.trial[piece]
            )
            parts.append(model.inputs(np.c_[controls[piece], columns], int(timeline.trial[0])))
        return np.concatenate(parts)
