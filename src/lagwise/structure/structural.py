"""A sparse structural autoregression with hidden drivers and noisy readings, and its search.

The model is that of `whittle`. Each round of the search takes one step of Fisher scoring, in
which forward and backward selection run on the quadratic approximation of the likelihood.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.stats.least_squares import solve
from lagwise.stats.selection import Stepwise
from lagwise.structure.whittle import Layout, Likelihood
from lagwise.structure.window_covariance import WindowCovariance

# Penalties, in χ². A series' own past and its noise are cheap, lest a link stand in for them.
_OWN_LAG, _NOISE = 6.0, 3.0
_ROUNDS = 25
# A unit root may be estimated a little above 1.
_LARGEST_ROOT = 1.02
_CANDIDATES_PER_SERIES, _TERMS_PER_SERIES = 4, 12
_LEAST_DAMPING, _FIRST_DAMPING, _TRIES = 1e-7, 1e-2, 5
# A model this far from fitting, whose search has slowed to this gain in two rounds, never will fit.
_HOPELESS_DISPERSION, _SLOW = 3.0, 0.15
# One that is nearer, but not within this, may be at a local optimum.
_FAIR_DISPERSION = 1.15
# With so many rows and so large an error, `Stepwise` gives plain Wald statistics as gains.
_KNOWN_VARIANCE = 1e10


@dataclass(frozen=True, eq=False)
class StructuralFit:
    """A point of the search. `penalties` and `active` are laid out as the parameters are.

    A penalty of minus infinity keeps a parameter in the model, and plus infinity holds it fixed.
    """

    likelihood: Likelihood
    active: Bools
    penalties: Floats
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

    @property
    def hopeless(self) -> bool:
        return self.deviance > _HOPELESS_DISPERSION * self.freedom

    def at(self, parameters: Floats, active: Bools) -> StructuralFit | None:
        """Another point, or None if it is not a valid model."""
        if np.linalg.eigvalsh(self.layout.shock_covariance(parameters))[0] <= 0:
            return None
        # An explosive root has the same spectrum as its inverse, but other links.
        if _largest_root(self.layout.split(parameters)[0]) > _LARGEST_ROOT:
            return None
        likelihood = Likelihood(self.layout, parameters, self.spectrum)
        return replace(self, likelihood=likelihood, active=active)


def _largest_root(coefficients: Floats) -> float:
    size = coefficients.shape[1]
    depth = int(np.flatnonzero(coefficients.any(axis=(1, 2))).max(initial=1))
    companion = np.eye(size * depth, k=-size)
    companion[:size] = np.linalg.solve(
        np.eye(size) - coefficients[0], np.hstack(list(coefficients[1 : depth + 1]))
    )
    return float(np.abs(np.linalg.eigvals(companion)).max())


def fit_structure(
    covariance: WindowCovariance, drivers: int, links: Floats, same_step: Floats
) -> StructuralFit:
    """Search for the model with that many hidden `drivers`.

    `links` is the (lag from 0, effect, cause) penalty of each link, and `same_step` the penalty
    for letting two series' shocks be correlated.
    """
    start = _start(covariance, len(links) - 1, drivers)
    if not drivers:
        return _in_stages(start, links, same_step, lagged=3)
    best = _in_stages(_with_loadings(start), links, same_step, lagged=3)
    if best.deviance > _FAIR_DISPERSION * best.freedom and not best.hopeless:
        again = _in_stages(search(start, rounds=1), links, same_step, lagged=6)
        best = min(best, again, key=lambda fit: fit.cost)
    return best


def _with_loadings(start: StructuralFit) -> StructuralFit:
    """A few rounds with no links. The drivers' memory is held, lest it run off to a unit root."""
    held, size = start.penalties.copy(), start.layout.observed
    start.layout.split(held)[0][:, size:, size:] = np.inf
    fit = search(replace(start, penalties=held, active=start.active & (held < np.inf)), rounds=3)
    return replace(fit, penalties=start.penalties, active=fit.active | (start.penalties == -np.inf))


def with_noise(fit: StructuralFit, covariance: WindowCovariance) -> StructuralFit | None:
    """A new start under the same penalties, in which half of each error is noise."""
    start = _start(covariance, fit.layout.depth, fit.layout.hidden)
    parameters, active = start.parameters.copy(), start.active.copy()
    _, shocks, noise = fit.layout.split(parameters)
    shocks /= 2
    noise[:], fit.layout.split(active)[2][:] = shocks.diagonal()[: len(noise)], True
    lagged = fit.penalties.copy()
    coefficients, tied, _ = fit.layout.split(lagged)
    coefficients[0], tied[np.triu_indices_from(tied, 1)] = np.inf, np.inf
    moved = replace(fit, penalties=lagged).at(parameters, active)
    return moved and replace(search(moved, rounds=8), penalties=fit.penalties)


def _in_stages(fit: StructuralFit, links: Floats, same_step: Floats, lagged: int) -> StructuralFit:
    """Some rounds with `lagged` links and noise, then some with same-step links too.

    Whatever comes in first can take the place of what comes later, so no order suits every table.
    """
    penalties, size = fit.penalties.copy(), fit.layout.observed
    coefficients, shocks, noise = fit.layout.split(penalties)
    cross = ~np.eye(size, dtype=bool)
    coefficients[:, :size, size:] = np.log(fit.rows)
    coefficients[1:, :size, :size][:, cross] = links[1:, cross]
    noise[:] = _NOISE
    fit = search(replace(fit, penalties=penalties.copy()), rounds=lagged)
    coefficients[0, :size, :size][cross] = links[0, cross]
    shocks[:size, :size][np.triu(cross)] = same_step[np.triu(cross)]
    return search(replace(fit, penalties=penalties))


def regressed(
    fit: StructuralFit, covariance: WindowCovariance, effects: Ints, within: Bools
) -> StructuralFit | None:
    """`fit` with the equations of `effects` selected afresh by least squares.

    `within` is (effect, cause): the same-step links that may be used. If they have no cycle and
    there is no noise or driver, this is the maximum, however far from it `fit` was.
    """
    layout, size = fit.layout, fit.layout.observed
    parameters, active = fit.parameters.copy(), fit.active.copy()
    (values, shocks, noise), (chosen, tied, noisy) = map(layout.split, (parameters, active))
    for part in (shocks, tied):
        part[effects], part[:, effects] = 0, 0
    noise[effects], noisy[effects], tied[effects, effects] = 0.0, False, True
    for effect in effects:
        costs = layout.split(fit.penalties)[0][:, effect, :size].copy()
        costs[0, ~within[effect]] = np.inf
        lag, cause = np.nonzero(costs < np.inf)
        series, lags = np.r_[effect, cause], np.r_[0, lag]
        gram = fit.rows * covariance.cells[series[:, None], lags[:, None], series, lags]
        model = Stepwise(gram, fit.rows)
        model.select(np.r_[np.inf, costs[lag, cause]], _TERMS_PER_SERIES)
        values[:, effect], chosen[:, effect] = 0.0, False
        values[lag, effect, cause] = model.table[1:, 0] * model.chosen[1:]
        chosen[lag, effect, cause], shocks[effect, effect] = (
            model.chosen[1:],
            model.error / fit.rows,
        )
    return fit.at(parameters, active)


def search(fit: StructuralFit, rounds: int = _ROUNDS) -> StructuralFit:
    """Lower the penalised deviance from `fit`, until it settles or plainly cannot fit."""
    damping = _LEAST_DAMPING
    costs: list[float] = []
    for _ in range(rounds):
        step = _ScoringStep(fit)
        for _ in range(_TRIES):
            moved = fit.at(*step.target(damping))
            if moved and moved.cost < fit.cost + 1e-6:
                break
            damping = max(10 * damping, _FIRST_DAMPING)
        else:
            break
        assert moved is not None
        settled = (moved.active == fit.active).all() and fit.cost - moved.cost < 1
        fit, damping, costs = moved, max(damping / 10, _LEAST_DAMPING), [*costs, moved.cost]
        slow = len(costs) > 3 and costs[-1] > (1 - _SLOW) * costs[-3]
        if settled or (slow and fit.hopeless):
            break
    return fit


def wald_statistics(fit: StructuralFit) -> Floats:
    """Of each active parameter, laid out as the parameters are; 0 for the others."""
    gains, active = np.zeros(fit.layout.size), np.flatnonzero(fit.active)
    variances = np.diag(solve(fit.rows * fit.likelihood.information(active), np.eye(len(active))))
    gains[active] = fit.parameters[active] ** 2 / np.abs(variances)
    return gains


class _ScoringStep:
    """The quadratic approximation of the likelihood, in the active and the likeliest parameters."""

    def __init__(self, fit: StructuralFit) -> None:
        waiting = np.flatnonzero(~fit.active & (fit.penalties < np.inf))
        slope, own = fit.likelihood.score(waiting)
        # The model's other terms make a candidate's own score an understatement.
        promise = 3 * fit.rows * slope**2 / (own + 1e-300) - fit.penalties[waiting]
        best = np.argsort(-promise, kind="stable")[: _CANDIDATES_PER_SERIES * fit.layout.series]
        self.fit, self.working = fit, np.r_[np.flatnonzero(fit.active), waiting[best]]
        self.information = fit.rows * fit.likelihood.information(self.working)
        self.slope = fit.rows * fit.likelihood.score(self.working)[0]

    def target(self, damping: float) -> tuple[Floats, Bools]:
        """The best parameters under Levenberg and Marquardt's damping, and which are active."""
        fit, working, layout = self.fit, self.working, self.fit.layout
        curvature = self.information + damping * np.diag(np.diag(self.information))
        right = self.slope + curvature @ fit.parameters[working]
        gram = np.block([[np.array([[_KNOWN_VARIANCE]]), right], [right[:, None], curvature]])
        model, penalties = Stepwise(gram, _KNOWN_VARIANCE), np.r_[np.inf, fit.penalties[working]]
        model.add_all(range(1, 1 + np.count_nonzero(fit.active)))
        is_noise = working >= layout.size - layout.observed
        while True:
            model.select(penalties, _TERMS_PER_SERIES * layout.series)
            values = model.table[1:, 0] * model.chosen[1:]
            if not (negative := is_noise & (values < 0)).any():
                break
            penalties[1:][negative] = np.inf
        target, chosen = fit.parameters.copy(), np.zeros_like(fit.active)
        target[working], chosen[working] = values, model.chosen[1:]
        # The approximation is poor for a variance that falls far.
        shocks, before = layout.split(target)[1], layout.split(fit.parameters)[1]
        np.fill_diagonal(shocks, np.maximum(shocks.diagonal(), before.diagonal() / 3))
        return target, chosen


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
    spectrum, order = covariance.spectrum, covariance.depth
    return StructuralFit(
        Likelihood(layout, parameters, spectrum),
        active=(penalties == -np.inf) | ((parameters != 0) & (penalties < np.inf)),
        penalties=penalties,
        spectrum=spectrum,
        # Bartlett's correction keeps the deviance near χ² when the full model is large.
        rows=covariance.rows - (size * (order + 1) + 1) / 2,
        moments=size * size * order + size * (size + 1) / 2,
    )
