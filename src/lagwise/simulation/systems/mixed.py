"""Autoregressive series joined by links of several shapes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lagwise import limits
from lagwise.errors import SettingError
from lagwise.simulation import checks
from lagwise.simulation.outcome import Simulation
from lagwise.simulation.recursion import KINDS, Influence, draw_causes, own_past, propagate

_BURN_IN = 200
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
    innovations = rng.standard_normal((lags + _BURN_IN + rows, series))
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
