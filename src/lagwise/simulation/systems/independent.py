"""Unrelated series under the nuisances that make tests report false links."""

from collections.abc import Callable

import numpy as np

from lagwise import limits
from lagwise.arrays import Floats
from lagwise.simulation import checks
from lagwise.simulation.outcome import Simulation
from lagwise.simulation.recursion import Term, own_past, propagate

NUISANCES = (
    "none",
    "white",
    "random-walk",
    "drift",
    "trend",
    "season",
    "shift",
    "volatility",
    "heavy-tails",
    "gaps",
    "units",
    "trials",
)

_BURN_IN = 100
_WHITE_STEPS = ("white", "random-walk", "drift")


def independent(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    nuisance: str = "none",
    link: float = 0.0,
    lag: int = 2,
) -> Simulation:
    """Independent autoregressions under one nuisance; `link` plants x1 → x2 at `lag`.

    The link acts beneath the nuisance: between the steps of random walks, and before a trend,
    season, shift or change of units is applied.
    """
    nuisance = checks.choice("nuisance", nuisance, NUISANCES)
    link = checks.number("link", link, -100, 100)
    lag = checks.whole("lag", lag, 1, limits.MAX_LAG)

    memory = rng.uniform(0.2, 0.8, series) * (nuisance not in _WHITE_STEPS)
    terms = [*own_past(memory), Term(0, 1, lag, link)]
    lengths = _trial_lengths(rng, rows) if nuisance == "trials" else [rows]
    pieces = [
        propagate(_innovations(rng, nuisance, length, lag + _BURN_IN, series), terms)[-length:]
        for length in lengths
    ]
    if nuisance in _OVERLAYS:
        pieces = [_OVERLAYS[nuisance](rng, piece) for piece in pieces]

    simulation = Simulation.from_arrays(
        np.concatenate(pieces),
        [(0, 1, lag)] if link else [],
        self_driven=() if nuisance == "white" else range(series),
    )
    if nuisance == "trials":
        simulation.data.insert(0, "trial", np.repeat(np.arange(1, len(lengths) + 1), lengths))
    return simulation


def _trial_lengths(rng: np.random.Generator, rows: int) -> list[int]:
    shares = rng.uniform(0.5, 1.5, int(np.clip(rows // 50, 2, 100))).cumsum()
    ends = np.rint(rows * shares / shares[-1]).astype(int)
    return list(np.diff(ends, prepend=0))


def _innovations(
    rng: np.random.Generator, nuisance: str, rows: int, burn_in: int, series: int
) -> Floats:
    shape = (burn_in + rows, series)
    if nuisance == "heavy-tails":
        return rng.standard_t(3, shape) / np.sqrt(3)
    innovations = rng.standard_normal(shape)
    if nuisance == "volatility":
        innovations[burn_in:] *= _bursts(rng, rows)[:, None]
    return innovations


def _bursts(rng: np.random.Generator, rows: int) -> Floats:
    """A scale of 1, raised to between 3 and 5 for 10 to 30 rows about once in 100."""
    scale = np.ones(rows)
    for start in rng.integers(0, rows, max(1, rows // 100)):
        scale[start : start + rng.integers(10, 31)] = rng.uniform(3, 5)
    return scale


def _sizes(rng: np.random.Generator, values: Floats, low: float, high: float) -> Floats:
    """For each series, a size between `low` and `high` of either sign."""
    series = values.shape[1]
    return rng.uniform(low, high, series) * rng.choice([-1, 1], series)


def _random_walk(rng: np.random.Generator, values: Floats) -> Floats:
    return values.cumsum(axis=0)


def _drift(rng: np.random.Generator, values: Floats) -> Floats:
    return (values + _sizes(rng, values, 0.1, 0.5)).cumsum(axis=0)


def _trend(rng: np.random.Generator, values: Floats) -> Floats:
    return values + np.outer(np.linspace(0, 1, len(values)), _sizes(rng, values, 4, 16))


def _season(rng: np.random.Generator, values: Floats) -> Floats:
    rows, series = values.shape
    period = rng.uniform(5, np.clip(rows / 8, 6, 60))
    if rng.random() < 0.5:
        period = round(period)
    angle = 2 * np.pi * (np.arange(rows)[:, None] / period + rng.random(series))
    wave = np.sin(angle)
    if rng.random() < 0.5:
        for harmonic in (2, 3):
            wave += np.sin(harmonic * angle + rng.uniform(0, 2 * np.pi)) / harmonic
    return values + wave * rng.uniform(1.5, 4, series)


def _shift(rng: np.random.Generator, values: Floats) -> Floats:
    after = np.arange(len(values)) >= rng.uniform(0.2, 0.8) * len(values)
    return values + np.outer(after, _sizes(rng, values, 3, 6))


def _gaps(rng: np.random.Generator, values: Floats) -> Floats:
    return np.where(rng.random(values.shape) < 0.1, np.nan, values)


def _units(rng: np.random.Generator, values: Floats) -> Floats:
    series = values.shape[1]
    scales = rng.permutation(np.logspace(-9, 9, series)) * rng.uniform(0.5, 2, series)
    offsets = _sizes(rng, values, 1, 10) * 10 ** rng.uniform(0, 5, series)
    return (values + offsets) * scales


def _own_levels(rng: np.random.Generator, values: Floats) -> Floats:
    return values + rng.normal(0, 3) + rng.normal(0, 3, values.shape[1])


_OVERLAYS: dict[str, Callable[[np.random.Generator, Floats], Floats]] = {
    "random-walk": _random_walk,
    "drift": _drift,
    "trend": _trend,
    "season": _season,
    "shift": _shift,
    "gaps": _gaps,
    "units": _units,
    "trials": _own_levels,
}
