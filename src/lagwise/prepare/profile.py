"""The fine shape of a long season, such as the sharp edges of a working day in minutes.

A dozen harmonics round those edges off, and in a long table what they leave fakes links. With many
cycles to average over, each phase can have its own mean.
"""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.prepare.detect import Fit, PatternSearch
from lagwise.stats.tails import chi2_cut

_LEAST_CYCLES = 20
# Harmonics describe any shorter cycle in full.
_SHORTEST_PERIOD = 25
_LEVEL = 0.001


def seasonal_profile(search: PatternSearch, fit: Fit, calendar: tuple[float, ...]) -> Floats:
    """The mean of what `fit` leaves at each phase of a whole period; empty if none shows."""
    span = search.last - search.first + 1
    lengths = [1 / pattern.value for pattern in fit.patterns if pattern.kind == "seasons"]
    periods = {
        round(length)
        for length in (*lengths, *(calendar if lengths else ()))
        if _SHORTEST_PERIOD <= length <= search.size / _LEAST_CYCLES
        and abs(1 / round(length) - 1 / length) * span < 0.1
    }
    steps = search.steps[search.forecastable + search.order]
    best, most = 0, 0.0
    for period in sorted(periods):
        explained = _phase_means(fit.errors, steps, period)[steps % period]
        excess = float(explained @ explained / (fit.errors.var() + 1e-20))
        excess -= chi2_cut(_LEVEL, period)
        best, most = (period, excess) if excess > most else (best, most)
    return _phase_means(fit.rest, search.steps, best) if best else np.empty(0)


def _phase_means(values: Floats, steps: Ints, period: int) -> Floats:
    phases = steps % period
    return np.bincount(phases, values, period) / np.maximum(np.bincount(phases, None, period), 1)
