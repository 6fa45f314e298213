"""At which lags, and in which direction, a head responds to a series."""

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.neural.heads import Heads, present, ranked
from lagwise.method.neural.networks import Initial
from lagwise.stats.signs import sign_of_curve

_REBOUND_DISCOUNT = 0.5


def lag_profiles(
    heads: Heads, parameters: Initial, wanted: Bools, rows: Ints
) -> tuple[Floats, Floats, Floats]:
    """For the `wanted` (heads, series): how far hiding each lag moves the forecast, as a
    (heads, lags, series) standard deviation, then the main lag, and the sign at that lag.
    """
    moves = np.zeros((len(heads), heads.lags, wanted.shape[1]), dtype=np.float32)
    main, signs = np.full((2, *wanted.shape), np.nan)
    whole = heads.forecast(parameters, rows)
    for series in ranked(np.zeros(wanted.shape), wanted, wanted.shape[1]).T:
        lags = range(1, heads.lags + 1)
        changes = whole - np.array([heads.forecast(parameters, rows, series, lag) for lag in lags])
        for head, cause in present(series):
            moves[head, :, cause] = changes[:, head].std(axis=1)
            if moves[head, :, cause].any():
                found = _main_lag(changes[:, head].T, heads.past(cause, rows))
                main[head, cause], signs[head, cause] = found
    return moves, main, signs


def _main_lag(changes: Floats, past: Floats) -> tuple[int, float]:
    """The sign is NaN where the response bends back, or the cause is categorical."""
    moves = changes.std(axis=0)
    if past.shape[2] > 1:
        return int(moves.argmax()) + 1, np.nan
    values = past[:, :, 0] - past[:, :, 0].mean(axis=0)
    along = np.mean(changes * values, axis=0) / (values.std(axis=0) + 1e-12)
    signs = sign_of_curve(values, changes)
    # A lag that pulls against the net effect only takes back part of what another did.
    best = int(np.argmax(moves * np.where(signs * along.sum() < 0, _REBOUND_DISCOUNT, 1.0)))
    return best + 1, float(signs[best])
