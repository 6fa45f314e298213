"""One unpenalised LSTM that forecasts one column, a step ahead, from the past of others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.errors import DataError
from lagwise.method.neural.networks import LSTM, Initial
from lagwise.method.neural.samples import Samples
from lagwise.method.neural.schedule import ROUND, Sizes
from lagwise.method.neural.trainer import Trainer, TrainingRecipe, predict
from lagwise.stats.windows import Timeline, spread_sample

_BATCH, _RATE, _RIDGE = 64, 0.01, 1e-6
_HELD_OUT, _MOST_HELD_OUT = 0.15, 4000
_FEWEST_ROWS = 10
# Held-out error is checked this often, and training ends after so many checks without a gain.
_CHECKS, _PATIENCE = 40, 8


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A trained LSTM, and the scaling that it was trained with.

    Attributes:
        centres, scales: of each input column, then of the target.
        best_step: the training step whose weights were kept.
        curves: the columns curve, step and value, with errors as shares of the target's variance.
    """

    network: LSTM
    parameters: Initial
    window: int
    centres: Floats
    scales: Floats
    device: str
    best_step: int
    curves: dict[str, np.ndarray]

    def predict(self, inputs: Floats, timeline: Timeline, rows: Ints) -> Floats:
        """The target at each of `rows`, from `inputs` in the `window` rows before it.

        Gaps in the inputs are filled from their past, and a run's first row stands in for earlier
        ones.
        """
        standard = (inputs - self.centres[:-1]) / self.scales[:-1]
        samples = _samples(standard, np.zeros(len(inputs)), timeline, self.device)
        forecasts = predict(self.network, self.parameters, samples, np.asarray(rows), self.window)
        return np.asarray(forecasts[0] * self.scales[-1] + self.centres[-1])


def train_forecaster(
    inputs: Floats,
    target: Floats,
    timeline: Timeline,
    rows: Ints,
    *,
    window: int = 24,
    hidden: int = 32,
    steps: int = 1200,
    seed: int = 0,
    device: str = "cpu",
) -> Forecaster:
    """Train an LSTM to forecast `target[t]` from `inputs[t - window : t]`, for t in `rows`.

    Args:
        inputs: (rows, columns) in any units, with NaN for gaps. Include the target among them
            to use its own past.
        target: (rows,). Its gaps are skipped.
        rows: the rows to learn from, in order. The last 15% decide when to stop.
        steps: the most minibatches to train on.

    Raises:
        DataError: there are too few rows.
        FitError: the fit diverged.
    """
    rows = np.asarray(rows)
    rows = rows[~np.isnan(target[rows]) & (timeline.age[rows] > 0)]
    if len(rows) < _FEWEST_ROWS:
        raise DataError(f"A forecast needs {_FEWEST_ROWS} rows to learn from, not {len(rows)}.")
    table = np.c_[inputs, target]
    seen = np.ma.masked_invalid(table[rows])
    centres, scales = seen.mean(axis=0).filled(0.0), seen.std(axis=0).filled(0.0)
    scales[scales == 0] = 1.0
    table = (table - centres) / scales
    samples = _samples(table[:, :-1], table[:, -1], timeline, device)

    cut = len(rows) - max(round(_HELD_OUT * len(rows)), 1)
    held_out = spread_sample(rows[cut:], _MOST_HELD_OUT)
    network, rng = LSTM(hidden, horizon=1), np.random.default_rng(seed)
    start = network.initial(rng, window, inputs.shape[1])
    # Units begin with memories of every length up to the window's, or far lags are never learnt.
    memories = np.log(rng.uniform(1, max(window, 2), (hidden, 1)))
    start["bias"] = np.vstack([memories, -memories / 2, np.zeros((2 * hidden, 1))])
    trainer = Trainer(
        TrainingRecipe(network), samples, rows[:cut], [start],
        window=window, batch=_BATCH, rng=rng,
    )  # fmt: skip

    rounds = -(-steps // ROUND)
    every = max(rounds // _CHECKS, 1)
    best, least, best_step, points = trainer.heads, np.inf, 0, []
    for done in range(1, rounds + 1):
        error = trainer.round(_RATE * (1 - 0.95 * done / rounds), Sizes(ridge=_RIDGE))[
            "forecast error"
        ]
        if done % every and done < rounds:
            continue
        misses = predict(network, trainer.heads, samples, held_out, window) - table[held_out, -1]
        held_error, step = float(np.mean(misses**2)), done * ROUND
        points += [("forecast error", step, error), ("held-out error", step, held_error)]
        if held_error < least:
            best, least, best_step = trainer.heads, held_error, step
        elif step - best_step >= max(_PATIENCE * every * ROUND, best_step):
            break
    curves = dict(
        zip(("curve", "step", "value"), map(np.array, zip(*points, strict=True)), strict=True)
    )
    return Forecaster(network, best, window, centres, scales, device, best_step, curves)


def _samples(inputs: Floats, target: Floats, timeline: Timeline, device: str) -> Samples:
    owner = np.arange(inputs.shape[1])[None]
    return Samples.of(timeline, timeline.fill_from_past(inputs), target[None], owner, device)
