"""The fitted networks as a forecaster, in the user's units."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Floats, Ints
from lagwise.errors import SettingError
from lagwise.method.base import Fitted
from lagwise.method.neural.encoding import Encoding
from lagwise.method.neural.heads import Heads
from lagwise.method.neural.history import history_values
from lagwise.method.neural.networks import Network
from lagwise.prepare import Prepared
from lagwise.stats.windows import Timeline

# Rows kept beyond the window, for differences and for filling gaps.
_SPARE_ROWS = 20
_MOST_STEPS = 10_000


def recent_rows(data: Prepared, lags: int) -> dict[str, Array]:
    """What a model needs to carry on from the end of its data, and to know their start again."""
    timeline = data.timeline
    last = slice(-min(lags + _SPARE_ROWS, int(timeline.age[-1]) + 1), None)
    return {
        "recent.levels": data.levels[last],
        "recent.clock": np.array([timeline.trial[-1], timeline.steps[last][0]]),
        "first_row": data.scaled[0],
    }


class NeuralModel:
    """Forecasts from the network of each effect, at the penalty with the least held-out error.

    A `history` is a frame with the fitted columns, or an array with them in order. It is one
    unbroken run, oldest first, and may have gaps. If trends, seasons or shifts were removed and
    it does not begin with the fitted table's first row, `start` must say at which row it does.
    """

    def __init__(self, network: Network, fitted: Fitted) -> None:
        self._network, self._series = network, fitted.series
        self._preparation, self._arrays = fitted.preparation, fitted.arrays
        self._encoding = Encoding(**self._named("encoding."))
        self._effects = np.unique(self._encoding.owner[fitted.arrays["column"]])
        self.lags = int(fitted.arrays["lags"])

    def __repr__(self) -> str:
        return f"NeuralModel({self._network}, lags={self.lags}, effects={len(self._effects)})"

    def forecast(
        self, steps: int = 1, history: Any = None, *, start: int | None = None
    ) -> pd.DataFrame:
        """The next `steps` rows after `history`, or after the fitted data, indexed from 1."""
        if not (isinstance(steps, Integral) and 0 < int(steps) <= _MOST_STEPS):
            raise SettingError(
                f"steps must be a whole number from 1 to {_MOST_STEPS:,}. To go on from other "
                "data, call forecast(steps, history=frame)."
            )
        if steps > 1 and len(self._effects) < len(self._series):
            raise SettingError(
                "Only some series were fitted as effects, so the model sees one step ahead. "
                "To go further, fit it without targets and exogenous series."
            )
        if history is None:
            levels, (trial, first) = self._arrays["recent.levels"], self._arrays["recent.clock"]
        else:
            levels, trial, first = self._read(history, start)
        known = len(levels)
        levels = np.vstack([levels, np.full((steps, levels.shape[1]), np.nan)])
        for row in range(known, known + steps):
            recent = levels[max(row - self.lags - _SPARE_ROWS, 0) : row + 1]
            levels[row] = self._one_ahead(recent, np.array([len(recent) - 1]))[-1]
        frame = self._in_units(levels[known:], _run(trial, first + known, steps))
        return frame.set_axis(range(1, steps + 1)).rename_axis("step")

    def predict(self, history: Any, *, start: int | None = None) -> pd.DataFrame:
        """Each row of `history` as forecast from the rows before it. The first few are empty."""
        levels, trial, first = self._read(history, start)
        ahead = self._one_ahead(levels, np.arange(self.lags, len(levels)))
        frame = self._in_units(ahead, _run(trial, first, len(levels)))
        return frame.set_axis(getattr(history, "index", frame.index))

    def _named(self, prefix: str) -> dict[str, Array]:
        arrays = self._arrays
        return {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}

    def _one_ahead(self, levels: Floats, rows: Ints) -> Floats:
        """Levels like `levels`, forecast at `rows` and NaN elsewhere."""
        encoding, columns = self._encoding, self._arrays["column"]
        timeline = Timeline.single(len(levels))
        values = encoding.apply(levels, timeline)
        heads = Heads.of(
            self._network, self.lags, columns, self._arrays["reads"], encoding.owner,
            values, timeline.fill_from_past(values), timeline, "cpu",
        )  # fmt: skip
        forecasts = np.zeros((len(columns), len(levels)))
        forecasts[:, rows] = heads.forecast(self._named("head."), rows)
        ahead = np.full(levels.shape, np.nan)
        for series in self._effects:
            own = np.flatnonzero(encoding.owner[columns] == series)
            found = np.array(
                [encoding.undo(columns[h], forecasts[h], levels, timeline) for h in own]
            )
            ahead[rows, series] = (found[0] if len(own) == 1 else found.argmax(axis=0))[rows]
        return ahead

    def _read(self, history: Any, start: int | None) -> tuple[Floats, int, int]:
        """The levels of `history`, and its trial and first step on the fitted clock."""
        treatments = self._preparation.treatments
        if start is not None and not (isinstance(start, Integral) and start >= 0):
            raise SettingError(f"start must be a whole number, 0 or more, not {start!r}.")
        scaled = history_values(history, self._series, self.lags)
        scaled -= [treatment.centre for treatment in treatments]
        scaled /= [treatment.scale for treatment in treatments]
        same_start = np.allclose(scaled[0], self._arrays["first_row"], equal_nan=True)
        if start is None and not same_start and any(t.subtract and t.patterns for t in treatments):
            raise SettingError(
                "The model has trends, seasons or shifts, so it must know when the history "
                "begins. Give start=, the number of rows since the start of the fitted table."
            )
        # Any other history counts as a new trial, at the mean level of the fitted ones.
        last = int(self._arrays["recent.clock"][0])
        trial = 0 if same_start or not last else last + 1
        timeline = _run(trial, start or 0, len(scaled))
        return scaled - np.array([t.baseline(timeline) for t in treatments]).T, trial, start or 0

    def _in_units(self, levels: Floats, timeline: Timeline) -> pd.DataFrame:
        columns: dict[Any, Any] = {}
        for k in self._effects:
            series, values = self._series[k], self._preparation.restore(k, levels[:, k], timeline)
            if series.kind == "categorical":
                codes = np.nan_to_num(values, nan=-1).round().astype(int)
                values = pd.Categorical.from_codes(codes, list(series.categories))
            columns[series.label] = values
        return pd.DataFrame(columns)


def _run(trial: int, first: int, rows: int) -> Timeline:
    return Timeline(np.full(rows, trial), first + np.arange(rows))
