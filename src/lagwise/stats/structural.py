"""A sparse structural autoregression with hidden drivers and noisy readings, and its search.

The model is that of `whittle`. Each round of the search takes one step of Fisher scoring, in
which forward and backward selection run on the quadratic approximation of the likelihood.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Array, Bools, Floats
from lagwise.stats.selection import Stepwise
from lagwise.stats.whittle import Layout, Likelihood
from lagwise.stats.window_covariance import WindowCovariance

# Penalties, in χ². A series' own past and its noise are cheap, lest a link stand in for them.
_OWN_LAG, _NOISE = 6.0, 3.0
_ROUNDS = 25
_CANDIDATES_PER_SERIES = 5
_STEPS = (1, 0.5, 0.2, 0.05)
# A model this far from fitting, whose search has slowed to this gain a round, never will fit.
_HOPELESS_DISPERSION, _SLOW = 3.0, 0.2
# With so many rows and so large an error, `Stepwise` gives plain Wald statistics as gains.
_KNOWN_VARIANCE = 1e10


@dataclass(frozen=True, eq=False)
class StructuralFit:
    """A point of the search. `penalties` and `active` are laid out as the parameters are.

    A penalty of minus infinity keeps a parameter in the model, and plus infinity holds it fixed.
    `gains` are the Wald statistics of the active parameters.
    """

    likelihood: Likelihood
    active: Bools
    penalties: Floats
    gains: Floats
    spectrum: Array
    rows: float
    moments: float

    @property
    def layout(self) -> Layout:
        return self.likelihood.layout

    @property
    def parameters(self) -> Floats:
        return self.likelihood.parameters

    @property
    def deviance(self) -> float:
        """The likelihood-ratio χ² against the full autoregression."""
        return self.rows * self.likelihood.deviance

    @property
    def freedom(self) -> float:
        return max(self.moments - np.count_nonzero(self.active), 1.0)

    @property
    def cost(self) -> float:
        """The penalised deviance."""
        return self.deviance + float(np.maximum(self.penalties[self.active], 0).sum())

    def at(self, parameters: Floats, active: Bools) -> StructuralFit | None:
        """Another point, or None if it is not a valid model."""
        if np.linalg.eigvalsh(self.layout.shock_covariance(parameters))[0] <= 0:
            return None
        likelihood = Likelihood(self.layout, parameters, self.spectrum)
        return replace(self, likelihood=likelihood, active=active)


def fit_structure(
    covariance: WindowCovariance, depth: int, drivers: int, links: Floats, same_step: Floats
) -> StructuralFit:
    """Search for the model with that many hidden `drivers` and lags up to `depth`.

    `links` is the (lag from 0, effect, cause) penalty of each link, and `same_step` the penalty
    for letting two series' shocks be correlated.
    """
    fit, size = _start(covariance, depth, drivers), covariance.n_series
    penalties = fit.penalties.copy()
    coefficients, shocks, noise = fit.layout.split(penalties)
    if drivers:
        # The drivers settle first, or links would take their place.
        fit = search(fit, rounds=3)
        coefficients[:, :size, size:] = np.log(fit.rows)
    cross = ~np.eye(size, dtype=bool)
    coefficients[:, :size, :size][:, cross] = links[:, cross]
    shocks[:size, :size][np.triu(cross)] = same_step[np.triu(cross)]
    noise[:] = _NOISE
    return search(replace(fit, penalties=penalties))


def search(fit: StructuralFit, rounds: int = _ROUNDS) -> StructuralFit:
    """Lower the penalised deviance from `fit`, until it settles or plainly cannot fit."""
    for _ in range(rounds):
        target, chosen, gains = _scoring_step(fit)
        fit = replace(fit, gains=gains)
        for step in _STEPS:
            active = chosen if step == 1 else chosen | fit.active
            moved = fit.at(fit.parameters + step * (target - fit.parameters), active)
            if moved and (moved.cost < fit.cost if step == 1 else moved.deviance < fit.deviance):
                break
        else:
            return fit
        assert moved is not None
        progress, settled, fit = fit.cost - moved.cost, (active == fit.active).all(), moved
        hopeless = (
            fit.deviance > _HOPELESS_DISPERSION * fit.freedom and 0 < progress < _SLOW * fit.cost
        )
        if hopeless or (settled and progress < 1):
            break
    return fit


def _scoring_step(fit: StructuralFit) -> tuple[Floats, Bools, Floats]:
    """The best parameters by the quadratic approximation, which are active, and today's gains."""
    layout, likelihood = fit.layout, fit.likelihood
    is_noise = np.arange(layout.size) >= layout.size - layout.observed
    waiting = np.flatnonzero(~fit.active & (fit.penalties < np.inf))
    slope, own = likelihood.score(waiting)
    # The model's other terms make a candidate's own score an understatement.
    promise = 3 * fit.rows * slope**2 / (own + 1e-300) - fit.penalties[waiting]
    best = np.argsort(-promise, kind="stable")[: _CANDIDATES_PER_SERIES * layout.series]
    working = np.r_[np.flatnonzero(fit.active), waiting[best]]
    information = fit.rows * likelihood.information(working)
    information[np.diag_indices_from(information)] *= 1 + 1e-7
    right = fit.rows * likelihood.score(working)[0] + information @ fit.parameters[working]
    gram = np.block([[np.array([[_KNOWN_VARIANCE]]), right], [right[:, None], information]])
    model, penalties = Stepwise(gram, _KNOWN_VARIANCE), np.r_[np.inf, fit.penalties[working]]
    model.add_all(range(1, 1 + np.count_nonzero(fit.active)))
    target, chosen, gains = fit.parameters.copy(), np.zeros_like(fit.active), np.zeros(layout.size)
    gains[working] = model.gains()[1:] * model.chosen[1:]
    while True:
        model.select(penalties, len(gram))
        target[working], chosen[working] = model.table[1:, 0] * model.chosen[1:], model.chosen[1:]
        negative = (is_noise & (target < 0))[working]
        if not negative.any():
            return target, chosen, gains
        penalties[1:][negative] = np.inf


def _start(covariance: WindowCovariance, depth: int, drivers: int) -> StructuralFit:
    """Each series on its own last value, and the drivers along the errors' principal axes."""
    size, layout = covariance.n_series, Layout(covariance.n_series, drivers, depth)
    parameters, penalties = np.zeros(layout.size), np.full(layout.size, np.inf)
    (values, variances, _), (costs, shock_costs, _) = map(layout.split, (parameters, penalties))
    own, hidden, cells = np.arange(size), np.arange(size, layout.series), covariance.cells
    memory = np.clip(cells[own, 0, own, 1] / cells[own, 1, own, 1], -0.99, 0.99)
    weights = np.column_stack([np.ones(size), -memory])
    errors = np.einsum("ai,aibj,bj->ab", weights, cells[:, :2, :, :2], weights)
    spread = np.sqrt(np.diag(errors))
    power, axes = np.linalg.eigh(errors / np.outer(spread, spread))
    # Half of what the axes explain, at the middle lag, so that loadings can spread either way.
    loadings = (spread[:, None] * axes * np.sqrt(np.abs(power) / 2))[:, ::-1][:, :drivers]
    values[1, own, own], values[1, hidden, hidden] = memory, 0.5
    values[depth // 2, :size, size:] = loadings
    variances[own, own], variances[hidden, hidden] = spread**2 - (loadings**2).sum(axis=1), 1.0
    costs[1:, own, own], costs[1:3, hidden, hidden] = _OWN_LAG, _OWN_LAG
    costs[1, hidden, hidden] = costs[:, :size, size:] = shock_costs[own, own] = -np.inf
    spectrum, order = covariance.spectrum(), covariance.depth
    return StructuralFit(
        Likelihood(layout, parameters, spectrum),
        active=(penalties == -np.inf) | ((parameters != 0) & (penalties < np.inf)),
        penalties=penalties,
        gains=np.zeros(layout.size),
        spectrum=spectrum,
        # Bartlett's correction keeps the deviance near χ² when the full model is large.
        rows=covariance.rows - (size * (order + 1) + 1) / 2,
        moments=size * size * order + size * (size + 1) / 2,
    )
