"""Deterministic chaos, seen through observation noise: Lorenz-96 and coupled Hénon maps."""

import math
import warnings

import numpy as np

from lagwise import checks
from lagwise.errors import SettingError
from lagwise.simulation.outcome import Simulation

_BURN_IN = 1000
_LORENZ_SETTLING_TIME = 50.0
_HENON_ATTEMPTS = 20


def lorenz96(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    forcing: float = 10.0,
    step: float = 0.1,
    noise: float = 0.1,
) -> Simulation:
    """`dx[i]/dt = (x[i+1] - x[i-2]) x[i-1] - x[i] + forcing` on a ring (Lorenz 1996).

    The truth is the equation's. Sampling lets more distant series carry some information too, so
    expect a few "false" links in long tables.

    Parameters
    ----------
    forcing
        The constant of the equation.
    step
        The time between rows.
    noise
        The standard deviation of the observation noise.
    """
    from lagwise.simulation import kernels

    forcing = checks.number("forcing", forcing, 0, 200)
    step = checks.number("step", step, 0.001, 10)
    noise = checks.noise_level("noise", noise)

    # Stronger forcing makes the flow quicker, so the solver's step shrinks with it.
    substeps = math.ceil(step * 10 * max(forcing, 10))
    burn_in = max(_BURN_IN, math.ceil(_LORENZ_SETTLING_TIME / step))
    state, values = rng.normal(0, 0.01, series), np.empty((rows, series))
    kernels.lorenz96(state, forcing, step * burn_in, substeps * burn_in, values[:1])
    kernels.lorenz96(state, forcing, step, substeps, values)
    values += rng.normal(0, noise, values.shape)

    links = [((i + offset) % series, i, None) for i in range(series) for offset in (-2, -1, 1)]
    return Simulation.from_arrays(values, links, self_driven=range(series))


def henon(
    rng: np.random.Generator, series: int, rows: int, *, coupling: float = 0.3, noise: float = 0.0
) -> Simulation:
    """A chain of Hénon maps: `x[i, t+1] = 1.4 - (e x[i-1, t] + (1 - e) x[i, t])² + 0.3 x[i, t-1]`.

    Parameters
    ----------
    coupling
        e, which is 0 for the first map. Above 0.5 it gives a warning, since the maps synchronise
        and the direction is lost.
    noise
        The standard deviation of the observation noise.
    """
    from lagwise.simulation import kernels

    coupling = checks.number("coupling", coupling, 0, 1)
    noise = checks.noise_level("noise", noise)
    if coupling > 0.5:
        warnings.warn(
            "With coupling above 0.5 the maps synchronise, and no method can tell the direction.",
            stacklevel=3,
        )

    values = np.empty((_BURN_IN + rows, series))
    for _ in range(_HENON_ATTEMPTS):
        values[:2] = rng.uniform(0, 0.1, (2, series))
        if kernels.henon(values, coupling):
            break
    else:
        raise SettingError(
            f"The Hénon chain diverged from {_HENON_ATTEMPTS} starts with coupling {coupling:g}. "
            "Choose another coupling, or fewer series or rows."
        )

    observed = values[_BURN_IN:] + rng.normal(0, noise, (rows, series))
    links = [(i - 1, i, 1) for i in range(1, series) if coupling > 0]
    return Simulation.from_arrays(observed, links, self_driven=range(series))
