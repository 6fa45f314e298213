"""Systems that are recorded imperfectly, so that some predictive links are not direct ones."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.simulation import checks
from lagwise.simulation.outcome import Link, Simulation
from lagwise.simulation.recursion import Influence, draw_causes, own_past, propagate

_BURN_IN = 100
_DRIVER_MEMORY = 0.7
PAIRS = ("same-step", "noisy-cause", "mixed-sources")


def sparse_var(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    drivers: int = 0,
    reading_noise: float = 0.0,
    averaged: int = 1,
    same_step: float = 0.0,
    shocks: str = "normal",
) -> Simulation:
    """An acyclic autoregression, whose settings spoil the record.

    Each series keeps 0.3 to 0.6 of its last value, and has one or two causes with weights of
    ±0.25 to 0.5 at lag 1 or 2.

    Parameters
    ----------
    drivers
        Hidden AR(0.7) series. Each acts on every series at one lag from 0 to 2, with a loading of
        0.5 to 1.
    reading_noise
        Noise in the readings, in each series' standard deviations.
    averaged
        The steps whose mean makes one row.
    same_step
        The share of links at lag 0.
    shocks
        "normal" or "laplace".
    """
    drivers = checks.whole("drivers", drivers, 0, series)
    reading_noise = checks.noise_level("reading_noise", reading_noise)
    averaged = checks.whole("averaged", averaged, 1, 100)
    same_step = checks.number("same_step", same_step, 0, 1)
    laplace = checks.choice("shocks", shocks, ("normal", "laplace")) == "laplace"

    links = [
        Influence(int(cause), effect, lag, rng.choice([-1, 1]) * rng.uniform(0.25, 0.5))
        for effect in range(1, series)
        for cause in draw_causes(rng, effect + 1, effect, min(int(rng.integers(1, 3)), effect))
        for lag in [0 if rng.random() < same_step else int(rng.integers(1, 3))]
    ]
    memory = np.r_[rng.uniform(0.3, 0.6, series), np.full(drivers, _DRIVER_MEMORY)]
    loadings = [
        Influence(driver, effect, int(rng.integers(3)), rng.uniform(0.5, 1))
        for driver in range(series, series + drivers)
        for effect in range(series)
    ]
    size = (_BURN_IN + rows * averaged, series + drivers)
    noise = rng.laplace(0, np.sqrt(0.5), size) if laplace else rng.standard_normal(size)
    # Terms are added in order, so a cause is complete before it acts within the step.
    values = propagate(noise, own_past(memory) + loadings + links)[_BURN_IN:, :series]
    values = values.reshape(rows, averaged, series).mean(axis=1)
    values += reading_noise * values.std(axis=0) * rng.standard_normal(values.shape)
    place = rng.permutation(series)
    truth = [(place[t.cause], place[t.effect], t.lag if averaged == 1 else None) for t in links]
    return Simulation.from_arrays(values[:, place.argsort()], truth, self_driven=range(series))


def misleading_pair(
    rng: np.random.Generator, series: int, rows: int, *, kind: str = "same-step"
) -> Simulation:
    """Two series whose forecasts of each other point the wrong way, or have the wrong sign.

    Parameters
    ----------
    kind
        - "same-step": y = -x + u, with x AR(0.6) and u AR(0.9).
        - "noisy-cause": x is AR(0.9) and drives y at lag 1, but is read with noise as large as
          itself.
        - "mixed-sources": two mixtures of independent AR(0.9) and AR(0.3) sources, with no link.
    """
    kind = checks.choice("kind", kind, PAIRS)

    def run(*terms: Influence) -> Floats:
        return propagate(rng.standard_normal((_BURN_IN + rows, 2)), list(terms))[_BURN_IN:]

    truth: list[Link] = []
    if kind == "same-step":
        values = run(*own_past(np.array([0.6, 0.9]))) @ np.array([[1, -1], [0, 1]])
        truth = [(0, 1, 0)]
    elif kind == "noisy-cause":
        values = run(*own_past(np.array([0.9, 0.3])), Influence(0, 1, 1, 0.8))
        values[:, 0] += values[:, 0].std() * rng.standard_normal(rows)
        truth = [(0, 1, 1)]
    else:
        values = run(*own_past(np.array([0.9, 0.3]))) @ np.array([[1, 0.5], [0.7, 1]])
    return Simulation.from_arrays(values, truth, self_driven=(0, 1), names=("x", "y"))
