"""The sparse vector autoregression of Tank et al. (2022)."""

import numpy as np

from lagwise import limits
from lagwise.arrays import Floats, Ints
from lagwise.errors import SettingError
from lagwise.simulation import checks
from lagwise.simulation.outcome import Simulation
from lagwise.simulation.recursion import Influence, draw_causes, propagate, spectral_radius

_BURN_IN = 100
_LARGEST_RADIUS = 0.97
_BYTES_PER_TERM = 300


def var(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    lags: int = 3,
    parents: int = 2,
    signs: str = "positive",
    coefficient: float | None = None,
    noise: float = 0.1,
) -> Simulation:
    """The autoregression of Tank et al. (2022): `x[t] = B (x[t-1] + ... + x[t-lags]) + noise`.

    Parameters
    ----------
    lags
        Every link acts at all of them.
    parents
        Entries in each row of B. As in the paper, the series itself counts as one.
    signs
        "positive", or "random" for the links between series.
    coefficient
        The size of each entry; by default the first power of 0.95 that keeps the spectral radius
        within 0.97. An unstable one is refused.
    noise
        The standard deviation of the innovations.
    """
    lags = checks.whole("lags", lags, 1, limits.MAX_LAG)
    parents = checks.whole("parents (which counts the series itself)", parents, 1, series)
    signs = checks.choice("signs", signs, ("positive", "random"))
    noise = checks.number("noise", noise, 1e-6, 1e6)
    size = _BYTES_PER_TERM * series * parents * lags
    limits.require_memory(size, "This autoregression", "Lower parents or lags.")

    causes = np.array([[i, *draw_causes(rng, series, i, parents - 1)] for i in range(series)])
    weights = np.ones(causes.shape)
    if signs == "random":
        weights[:, 1:] = rng.choice([-1, 1], (series, parents - 1))
    if coefficient is None:
        weights *= stable_coefficient(parents, lags)
    else:
        weights *= checks.number("coefficient", coefficient, 1e-6, 1)
        _require_stable(causes, weights, lags)

    terms = [
        Influence(cause, effect, lag, float(weights[effect][slot]))
        for (effect, slot), cause in np.ndenumerate(causes)
        for lag in range(1, lags + 1)
    ]
    values = propagate(rng.normal(0, noise, (lags + _BURN_IN + rows, series)), terms)
    links = [(j, i, 1 if lags == 1 else None) for i in range(series) for j in causes[i, 1:]]
    return Simulation.from_arrays(values[-rows:], links, self_driven=range(series))


def stable_coefficient(parents: int, lags: int) -> float:
    """The first power of 0.95 at which the spectral radius is at most 0.97.

    Every row of B sums to `s = parents * coefficient`, so the radius is the positive root r of
    `s (1/r + ... + 1/r**lags) = 1`, whatever the graph. Negative entries can only lower it.
    """
    gain = parents * sum(_LARGEST_RADIUS**-lag for lag in range(1, lags + 1))
    return float(0.95 ** np.ceil(np.log(1 / gain) / np.log(0.95)))


def _require_stable(causes: Ints, weights: Floats, lags: int) -> None:
    series, parents = causes.shape
    if np.abs(weights[0]).sum() * lags < 1:
        return
    if (weights < 0).any():
        matrix = np.zeros((series, series))
        np.put_along_axis(matrix, causes, weights, axis=1)
        if all(spectral_radius([root] * lags) < 1 - 1e-9 for root in np.linalg.eigvals(matrix)):
            return
    raise SettingError(
        f"With coefficient {weights[0, 0]:g} this autoregression is unstable. "
        f"Choose one below {1 / (parents * lags):.3g}, or leave it out."
    )
