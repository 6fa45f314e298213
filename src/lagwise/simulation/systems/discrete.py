"""A sampled discrete dynamic Bayesian network."""

from collections.abc import Sequence

import numpy as np

from lagwise import checks, limits
from lagwise.arrays import Floats, Ints
from lagwise.errors import SettingError
from lagwise.simulation.outcome import Simulation, draw_causes

_BURN_IN = 100
_XOR_NOISE = 0.2


def discrete(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    states: int = 3,
    parents: int = 2,
    lags: int = 3,
    concentration: float = 1.0,
    xor: bool = False,
    missing: float = 0.0,
) -> Simulation:
    """A dynamic Bayesian network over the states 0, 1, ...

    Each series is drawn from a random probability table, given its own last state and a few other
    series, each at one lag.

    Parameters
    ----------
    states
        How many each series has.
    parents
        Each series has from none to this many other causes; 0 makes all independent.
    lags
        The longest lag.
    concentration
        Of the Dirichlet distribution of a table's rows: lower makes links stronger.
    xor
        x1 and x2 are fair dice, and x3 is their sum modulo `states`, redrawn in 20% of rows, so
        neither tells anything of it alone.
    missing
        The share of cells left empty, at random.
    """
    states = checks.whole("states", states, 2, 10)
    parents = min(checks.whole("parents", parents, 0, 3), series - 1)
    lags = checks.whole("lags", lags, 1, limits.MAX_LAG)
    concentration = checks.number("concentration", concentration, 0.01, 1000)
    missing = checks.number("missing", missing, 0, 0.9)
    if (xor := checks.flag("xor", xor)) and series < 3:
        raise SettingError("xor needs at least 3 series.")

    families, tables = [], []
    for effect in range(series):
        causes = draw_causes(rng, series, effect, int(rng.integers(parents + 1))).tolist()
        families.append([(effect, 1), *((k, int(rng.integers(lags)) + 1) for k in causes)])
        tables.append(rng.dirichlet([concentration] * states, states ** len(families[-1])))
    if xor:
        fair, faces = np.full((1, states), 1 / states), np.arange(states)
        sums = np.eye(states)[np.add.outer(faces, faces).ravel() % states]
        families[:3] = [], [], [(k, int(rng.integers(lags)) + 1) for k in (0, 1)]
        tables[:3] = fair, fair, (1 - _XOR_NOISE) * sums + _XOR_NOISE * fair

    codes = _sample(rng, families, tables, lags + _BURN_IN + rows, lags)[-rows:]
    values = np.where(rng.random(codes.shape) < missing, np.nan, codes)
    links = [(k, to, lag) for to, family in enumerate(families) for k, lag in family if k != to]
    return Simulation.from_arrays(values, links, self_driven=range(3 * xor, series))


def _sample(
    rng: np.random.Generator,
    families: list[list[tuple[int, int]]],
    tables: Sequence[Floats],
    rows: int,
    start: int,
) -> Ints:
    series, states = len(families), tables[0].shape[1]
    source, delay, weight = np.zeros((3, series, max(map(len, families))), dtype=int)
    for effect, family in enumerate(families):
        for slot, (cause, lag) in enumerate(family):
            at = effect, slot
            source[at], delay[at], weight[at] = cause, lag, states**slot
    bounds = np.vstack(tables).cumsum(axis=1)[:, :-1]
    offsets = np.cumsum([0, *map(len, tables[:-1])])
    codes, chances = rng.integers(states, size=(rows, series)), rng.random((rows, series, 1))
    for row in range(start, rows):
        lines = offsets + (codes[row - delay, source] * weight).sum(axis=1)
        codes[row] = (chances[row] >= bounds[lines]).sum(axis=1)
    return codes
