"""At which lags, and in which direction, a head responds to a series."""

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.neural.heads import Heads, present, ranked
from lagwise.method.neural.networks import Initial

# A response that follows the cause less closely than this has no one direction.
_MONOTONE = 0.5


def lag_profiles(
    heads: Heads, parameters: Initial, wanted: Bools, rows: Ints
) -> tuple[Floats, Floats]:
    """For the `wanted` (heads, series): how far hiding each lag moves the forecast, and the sign.

    The first is (heads, lags, series), as a standard deviation. The sign is that of the lag
    which moves it most, and NaN where the response bends back or the series is categorical.
    """
    moves = np.zeros((len(heads), heads.lags, wanted.shape[1]))
    signs = np.full(wanted.shape, np.nan)
    whole = heads.forecast(parameters, rows)
    for series in ranked(np.zeros(wanted.shape), wanted, wanted.shape[1]).T:
        lags = range(1, heads.lags + 1)
        changes = whole - np.array([heads.forecast(parameters, rows, series, lag) for lag in lags])
        for head, cause in present(series):
            moves[head, :, cause] = changes[:, head].std(axis=1)
            main = int(moves[head, :, cause].argmax())
            values = heads.past(cause, rows)[:, main]
            spread = moves[head, main, cause] * values.std()
            if values.shape[1] == 1 and spread > 0:
                correlation = np.mean(changes[main, head] * (values[:, 0] - values.mean())) / spread
                signs[head, cause] = (
                    np.sign(correlation) if abs(correlation) > _MONOTONE else np.nan
                )
    return moves, signs
