"""Linked autoregressions: sparse, curved, switching, or imperfectly recorded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lagwise import checks, limits
from lagwise.arrays import Floats, Ints
from lagwise.errors import SettingError
from lagwise.simulation.outcome import (
    KINDS,
    Influence,
    Link,
    Simulation,
    draw_causes,
    own_past,
    propagate,
    spectral_radius,
)

_BURN_IN = 100
_LARGEST_RADIUS = 0.97
_BYTES_PER_TERM = 300
_LONG_BURN_IN = 200
_MAX_PARENTS = 20

# Mean and standard deviation of each shape over normal causes of a typical spread, 1.35.
# They put the kinds on one scale of strength.
_MOMENTS = {
    "linear": (0.0, 1.35),
    "saturating": (0.0, 0.71),
    "even": (1.74, 2.2),
    "threshold": (0.36, 0.48),
    "product": (0.0, 1.72),
}
# The weight of a switching link while it is not in its first regime.
_OTHERWISE = {"on-off": 0.0, "sign": -1.0, "none": 1.0}
_LINKS = ((0, 1, 1), (2, 3, 2), (4, 5, 1))
_DRIVER_MEMORY = 0.7
PAIRS = ("same-step", "noisy-cause", "mixed-sources")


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


def mixed(
    rng: np.random.Generator,
    series: int,
    rows: int,
    *,
    links: str | Sequence[str] = KINDS,
    parents: int | None = None,
    lags: int = 3,
    strength: float = 0.5,
) -> Simulation:
    """Each series keeps 0.2 to 0.5 of its last value, with normal noise of size 1 and a few causes.

    The truth's column `kind` gives each link's shape: "linear" x, "saturating" tanh x, "even"
    min(x², 9), "threshold" 1 where x > 0.5, or "product" of two causes, each at its own lag, cut
    off at ±6. Linear links are weakened where they could make a loop explode.

    Parameters
    ----------
    links
        The kinds to draw from, as a list or with commas; "nonlinear" is all but "linear".
    parents
        How many other series cause each one: two, if there are two. With 1 there are no products.
    lags
        The longest lag.
    strength
        Roughly the standard deviation that a link adds.
    """
    parents = min(2, series - 1) if parents is None else parents
    parents = checks.whole("parents", parents, 0, min(series - 1, _MAX_PARENTS))
    lags = checks.whole("lags", lags, 1, limits.MAX_LAG)
    strength = checks.number("strength", strength, 0.01, 2)
    kinds = _chosen_kinds(links, parents)

    memory = rng.uniform(0.2, 0.5, series)
    terms = []
    for effect in range(series):
        causes = list(draw_causes(rng, series, effect, parents))
        drawn = _draw_terms(rng, effect, causes, kinds, lags, strength)
        terms += _limit_linear_gain(drawn, 0.9 * (1 - memory[effect]))
    innovations = rng.standard_normal((lags + _LONG_BURN_IN + rows, series))
    values = propagate(innovations, own_past(memory) + terms)

    edges, edge_kinds = [], []
    for term in terms:
        for cause, lag in ((term.cause, term.lag), (term.partner, term.partner_lag)):
            if lag:
                edges.append((cause, term.effect, lag))
                edge_kinds.append(KINDS[term.kind])
    simulation = Simulation.from_arrays(values[-rows:], edges, self_driven=range(series))
    return replace(simulation, truth=simulation.truth.assign(kind=edge_kinds))


def _chosen_kinds(links: str | Sequence[str], parents: int) -> list[str]:
    words = checks.several("links", links)
    names = {checks.choice("links", word, (*KINDS, "nonlinear")) for word in words}
    if names == {"product"} and parents % 2:
        raise SettingError("A product joins two causes. Make parents even, or add another kind.")
    return [kind for kind in KINDS if kind in names or ("nonlinear" in names and kind != "linear")]


def _draw_terms(
    rng: np.random.Generator,
    effect: int,
    causes: list[int],
    kinds: list[str],
    lags: int,
    strength: float,
) -> list[Influence]:
    terms = []
    while causes:
        kind = str(rng.choice([kind for kind in kinds if kind != "product" or len(causes) > 1]))
        centre, spread = _MOMENTS[kind]
        weight = rng.choice([-1, 1]) * rng.uniform(0.8, 1.2) * strength / spread
        lag, partner_lag = rng.integers(1, lags + 1, size=2)
        term = Influence(causes.pop(), effect, lag, weight, KINDS.index(kind), centre)
        if kind == "product":
            term = term._replace(partner=causes.pop(), partner_lag=partner_lag)
        terms.append(term)
    return terms


def _limit_linear_gain(terms: list[Influence], limit: float) -> list[Influence]:
    """Shrink the linear weights to a total of `limit`.

    The other shapes are bounded, so this keeps any graph stable, loops included.
    """
    linear = KINDS.index("linear")
    gain = sum(abs(term.weight) for term in terms if term.kind == linear)
    factor = limit / max(gain, limit)
    return [
        term._replace(weight=term.weight * factor) if term.kind == linear else term
        for term in terms
    ]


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
