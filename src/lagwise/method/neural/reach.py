"""How far back the networks look."""

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.errors import DataError
from lagwise.stats.innovations import joint_innovations, own_innovations
from lagwise.stats.tails import chi2_cut
from lagwise.stats.windows import Timeline
from lagwise.wording import counted

_USUAL, _FARTHEST = 5, 24
_FEWEST_ROWS = 16
_CHANCE_OF_OVERSHOOT = 0.001
_SCANNED_ROWS, _SCANNED_COLUMNS = 20_000, 64


def choose_lags(values: Floats, timeline: Timeline, max_lag: int | None) -> tuple[int, list[str]]:
    """The number of lags, and a note on it."""
    run = timeline.typical_run
    wanted = max_lag or _USUAL
    lags = max(min(wanted, run // (4 if max_lag else 8)), 1)
    if (usable := len(timeline.rows(lags))) < _FEWEST_ROWS:
        raise DataError(
            f"Only {counted(usable, 'row')} have a past to learn from, and a network needs "
            f"{_FEWEST_ROWS}. Use the default method."
        )
    if lags < wanted:
        return lags, [f"Lags were capped at {lags}: the rows allow no more."]
    if max_lag:
        return lags, []
    if values.shape[1] <= _SCANNED_COLUMNS:
        lags = _farthest_echo(values, timeline, min(_FARTHEST, run // 8))
    return lags, [f"The model looks {counted(lags, 'row')} back. Set --max-lag to change that."]


def _farthest_echo(values: Floats, timeline: Timeline, farthest: int) -> int:
    """The longest lag at which one column's shocks plainly, and best, predict another."""
    part = slice(_SCANNED_ROWS)
    values, timeline = (
        values[part].astype(float),
        timeline.take(part),
    )
    errors = np.nan_to_num(joint_innovations(values, timeline, _USUAL))
    shocks = own_innovations(values, timeline, _USUAL)
    gains = np.zeros((farthest + 1, values.shape[1], values.shape[1]))
    for lag in range(_USUAL + 1, farthest + 1):
        earlier = np.nan_to_num(timeline.shift(shocks, lag))
        steady = np.outer(np.mean(earlier**2, axis=0), np.sum(errors**2, axis=0))
        variance = np.maximum((earlier**2).T @ errors**2, steady) + 1e-6
        gains[lag] = (earlier.T @ errors) ** 2 / variance
    plain: Bools = gains.max(axis=0) > chi2_cut(_CHANCE_OF_OVERSHOOT / gains.size)
    return int(gains.argmax(axis=0)[plain].max(initial=_USUAL))
