"""Links that switch at known times."""

from dataclasses import replace

import numpy as np

from lagwise.simulation import checks
from lagwise.simulation.outcome import Simulation

_BURN_IN = 100
# The weight of a switching link while it is not in its first regime.
_OTHERWISE = {"on-off": 0.0, "sign": -1.0, "none": 1.0}
_LINKS = ((0, 1, 1), (2, 3, 2), (4, 5, 1))


def switching(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    segments: int = 40,
    switches: int = 5,
    change: str = "on-off",
    strength: float = 0.5,
    together: bool = True,
) -> Simulation:
    """Autoregressions in which x1 → x2 (lag 1) and x3 → x4 (lag 2) switch, and x5 → x6 stays.

    Further series are unrelated.

    Parameters
    ----------
    segments, switches
        The switches fall at random on boundaries between equal segments.
    change
        "on-off" or "sign"; "none" makes the table stationary.
    strength
        Each link's coefficient, against noise of size 1.
    together
        False gives the two links their own switches.
    """
    from scipy.signal import lfilter

    segments = checks.whole("segments", segments, 2, 10_000)
    switches = checks.whole("switches", switches, 0, segments - 1)
    otherwise = _OTHERWISE[checks.choice("change", change, _OTHERWISE)]
    strength = checks.number("strength", strength, 1e-6, 100)
    together = checks.flag("together", together)

    def schedule() -> np.ndarray:
        flips = np.isin(np.arange(segments), 1 + rng.choice(segments - 1, switches, replace=False))
        regime = (flips.cumsum() + rng.integers(2)) % 2
        return np.where(regime, otherwise, 1.0)[np.arange(rows) * segments // rows]

    first = schedule()
    weights = strength * np.column_stack([first, first if together else schedule(), np.ones(rows)])
    padded = np.pad(weights, ((_BURN_IN, 0), (0, 0)), mode="edge")
    values = rng.standard_normal((_BURN_IN + rows, series))
    for effect, memory in enumerate(rng.uniform(0.2, 0.6, series)):
        for link, (cause, to, lag) in enumerate(_LINKS):
            if to == effect:
                values[lag:, effect] += padded[lag:, link] * values[:-lag, cause]
        values[:, effect] = lfilter([1.0], [1.0, -memory], values[:, effect])
    simulation = Simulation.from_arrays(values[-rows:], _LINKS, self_driven=range(series))
    return replace(simulation, weights=weights)
