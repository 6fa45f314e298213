"""Choosing how far back to look."""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.method.auto.bench import Bench
from lagwise.method.auto.screen import Features
from lagwise.prepare import Prepared
from lagwise.stats.tails import chi2_cut
from lagwise.stats.terms import ABSOLUTE, LINEAR

_USUAL = 6
_FARTHEST = 60
_EXTRA_OWN = 4
_CHANCE_OF_OVERSHOOT = 0.01
# Multiplications allowed for one scan of long lags, and for one screen of an extended range.
_SCAN_BUDGET, _SCREEN_BUDGET = 100_000_000, 15_000_000


@dataclass(frozen=True)
class Reach:
    """Lags up to `usual` are searched, and those up to `farthest` if a scan calls for it."""

    usual: int
    farthest: int
    capped: bool

    @classmethod
    def of(cls, data: Prepared, max_lag: int | None, cells: int) -> "Reach":
        run = data.timeline.typical_run
        if max_lag is not None:
            allowed = max(min(max_lag, run // 2, data.n_rows // 4), 1)
            return cls(allowed, allowed, allowed < max_lag)
        usual = max(min(_USUAL, max(run // 7, min(run // 3, 3)), max(data.n_rows // 20, 3)), 1)
        farthest = min(_FARTHEST, run // 6, max(_SCAN_BUDGET // cells, 12))
        return cls(usual, max(usual, farthest), usual < _USUAL)


def own_depth(data: Prepared, longest: int) -> int:
    """How many of its own lags an effect may use: more, where the rows can be spared."""
    return longest + int(np.clip(data.timeline.typical_run // 25, 0, _EXTRA_OWN))


def lag_needed(bench: Bench, features: Features, shocks: Floats, farthest: int) -> int:
    """The longest lag at which some series plainly predicts the model's errors.

    `shocks` is (columns, rows): what is new in each column at each row.
    """
    problem = bench.problem
    lags = np.arange(problem.longest + 1, farthest + 1)
    if not len(lags):
        return problem.longest
    errors = bench.residuals()
    errors /= np.sqrt(bench.model.error / bench.model.freedom)
    ahead = np.zeros((len(lags), features.values.shape[1]), dtype=np.float32)
    age = problem.library.timeline.age[problem.rows]
    for row, lag in zip(ahead, lags, strict=True):
        row[problem.rows[age >= lag] - lag] = errors[age >= lag]
    power = ahead**2
    gains = np.zeros(len(lags))
    levels = [features.values[features.shapes == shape] for shape in (LINEAR, ABSOLUTE)]
    for candidates in (shocks, *levels):
        squares = candidates**2
        classical = squares.mean(axis=1, keepdims=True) * power.sum(axis=1)
        variance = np.maximum(squares @ power.T, classical) + 1e-9
        gains = np.maximum(gains, ((candidates @ ahead.T) ** 2 / variance).max(axis=0, initial=0))
    n_series = int(problem.library.owner[-1]) + 1
    tests = 3 * len(lags) * len(shocks) * n_series
    standing_out = np.flatnonzero(gains > chi2_cut(_CHANCE_OF_OVERSHOOT / tests))
    if not len(standing_out):
        return problem.longest
    # A long table has faint echoes at every lag; follow them only as far as is affordable.
    affordable = max(_SCREEN_BUDGET // shocks.size, lags[gains.argmax()])
    return int(min(lags[standing_out[-1]] + 1, farthest, affordable))
