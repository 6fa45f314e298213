"""Direct links from a structural model, where one fits.

The model has same-step links, correlated shocks, noisy readings and hidden drivers. If it fits
as well as the full autoregression does, then its links are the direct ones, however weak.
"""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.method.auto.direct.cluster import Cluster, Reading
from lagwise.stats import direction
from lagwise.stats.structural import (
    StructuralFit,
    fit_structure,
    regressed,
    search,
    wald_statistics,
)
from lagwise.stats.tails import chi2_cut
from lagwise.stats.whittle import hidden_course
from lagwise.stats.window_covariance import WindowCovariance, geweke_parts, irreversibility

# The work grows with the cube of the number of series.
_MOST_SERIES = 64
# The full model needs more lags than the sparse one, since noise and drivers leave long echoes.
_FULL_DEPTH, _DEPTH, _ROWS_PER_COEFFICIENT = 6, 4, 5
_MISFIT_LEVEL = 0.01
# A driver must take this share off the cost that chance does not account for. Drivers that leave
# more misfit than this share of what they took off are only standing in for something else.
_DRIVER_GAIN = 0.2
_LEAST_DRIVEN = 3
# A direction holds if the alternatives are e² times less likely.
_MARGIN = 4.0


def exact_reading(cluster: Cluster) -> Reading | None:
    """The links of the best structural model, or None if it cannot be had or does not fit."""
    affordable = len(cluster.timeline.rows(0)) // (_ROWS_PER_COEFFICIENT * cluster.size)
    order = min(_FULL_DEPTH, affordable, cluster.timeline.typical_run // 4)
    if cluster.size > _MOST_SERIES or order < 2:
        return None
    covariance = cluster.covariance(order)
    fit = plain = _without_drivers(cluster, covariance)
    if _fits(plain):
        fit, settled = _compare_directions(plain, covariance)
    if driven := _with_drivers(fit, cluster, covariance):
        fit, settled = _compare_directions(driven, covariance)
    elif not _fits(plain) or not (_same_step_pairs(fit).any() or _is_noisy(fit)):
        return None
    # Slow sampling passes for a same-step link with lagged ones both ways. One may be feedback.
    linked = fit.layout.split(fit.active)[0][:, : cluster.size, : cluster.size].any(axis=0)
    if np.count_nonzero(np.triu(linked & linked.T & _same_step_pairs(fit))) > 1:
        return None
    return _read(fit, settled, cluster, covariance)


def _link_penalty(cluster: Cluster) -> float:
    """Bonferroni's cut over every lag of every pair, and never less than that for a few series."""
    return chi2_cut(cluster.task.alpha / (max(cluster.size, 5) ** 2 * _DEPTH))


def _penalties(cluster: Cluster, depth: int) -> tuple[Floats, Floats]:
    """Of each (lag, effect, cause) link, and of correlating each pair's shocks."""
    penalty = np.where(cluster.dependent, _link_penalty(cluster), np.inf)
    # A link that the forecast test did not find needs more evidence.
    links = np.repeat([np.where(cluster.predictive.T, penalty, 1.5 * penalty)], depth + 1, axis=0)
    links[0] = penalty if cluster.coupled.any() else np.inf
    # Where both fit alike, one link is simpler than a link and a common cause.
    return np.where(cluster.allowed.T, links, np.inf), links[0] + 1


def _without_drivers(cluster: Cluster, covariance: WindowCovariance) -> StructuralFit:
    """The better of two searches: from no links, and from least squares in the order of leads."""
    fit = fit_structure(covariance, 0, *_penalties(cluster, min(_DEPTH, covariance.depth)))
    if not len(pairs := np.argwhere(cluster.coupled)):
        return fit
    parts = np.sqrt(geweke_parts(covariance.blocks(pairs)))
    lead = np.bincount(pairs[:, 0], parts[:, 0] - parts[:, 1], cluster.size)
    start = regressed(fit, covariance, np.arange(cluster.size), lead[:, None] < lead)
    if start is None or start.cost > 2 * fit.cost:
        return fit
    return min(fit, search(start), key=lambda one: one.cost)


def _fits(fit: StructuralFit) -> bool:
    return fit.deviance < chi2_cut(_MISFIT_LEVEL, fit.freedom)


def _with_drivers(
    plain: StructuralFit, cluster: Cluster, covariance: WindowCovariance
) -> StructuralFit | None:
    """Add drivers while each earns its place. None if they leave much unexplained."""
    best, size = plain, cluster.size
    coupled = np.count_nonzero(cluster.coupled.sum(axis=0) >= _LEAST_DRIVEN - 1)
    for drivers in range(1, coupled // _LEAST_DRIVEN + 1):
        fit = fit_structure(covariance, drivers, *_penalties(cluster, plain.layout.depth))
        loadings = fit.layout.split(fit.active)[0][:, :size, size:]
        # Charged as links are, so that a driver gains nothing by imitating a series.
        cost = fit.cost + max(_link_penalty(cluster) - np.log(fit.rows), 0) * loadings.sum()
        driven = loadings.any(axis=0).sum(axis=0).min()
        needed = _DRIVER_GAIN * (best.cost - best.freedom) * driven / size
        if driven < _LEAST_DRIVEN or cost > best.cost - needed:
            break
        best = fit
    left, saved = best.deviance - best.freedom, plain.cost - best.cost
    close = left < min(_DRIVER_GAIN * saved, best.freedom)
    return best if best is not plain and (close or _fits(best)) else None


def _is_noisy(fit: StructuralFit) -> bool:
    evidence = fit.layout.split(wald_statistics(fit))[2].sum()
    return bool(evidence > chi2_cut(_MISFIT_LEVEL, fit.layout.observed))


def _compare_directions(
    fit: StructuralFit, covariance: WindowCovariance
) -> tuple[StructuralFit, Bools]:
    """Try each same-step pair both ways and as correlated shocks, and keep the best.

    Also gives the pairs for which the best was clearly better than the others.
    """
    size, places = covariance.n_series, fit.layout.split(np.arange(fit.layout.size))
    settled = np.zeros((size, size), dtype=bool)
    for a, b in np.argwhere(np.triu(_same_step_pairs(fit))):
        forms = np.array([places[0][0, b, a], places[0][0, a, b], places[1][a, b]])
        now = forms[fit.active[forms]]
        fits = {
            form: fit if now.tolist() == [form] else _with_form(fit, covariance, a, b, form, forms)
            for form in [*forms[np.isfinite(fit.penalties[forms])], None]
        }
        best = min(filter(None, [fit, *fits.values()]), key=lambda one: one.cost)
        # Correlated shocks can imitate any link, so they count only where they do better.
        if best.active[forms[:2]].any():
            fits.pop(forms[2], None)
        rivals = [one.cost for one in fits.values() if one and one is not best]
        fit, clear = best, min(rivals, default=np.inf) > best.cost + _MARGIN
        settled[a, b] = settled[b, a] = clear
    return fit, settled


def _with_form(
    fit: StructuralFit, covariance: WindowCovariance, a: int, b: int, form: int | None, forms: Ints
) -> StructuralFit | None:
    """The two equations refitted, with the pair's same-step dependence in one form."""
    free, parameters, active = np.zeros_like(fit.active), fit.parameters.copy(), fit.active.copy()
    coefficients, shocks, noise = fit.layout.split(free)
    coefficients[:, [a, b]] = shocks[[a, b]] = shocks[:, [a, b]] = noise[[a, b]] = True
    penalties = np.where(free, fit.penalties, np.inf)
    parameters[forms], active[forms], penalties[forms] = 0.0, False, np.inf
    if form is not None:
        active[form], penalties[form] = True, -np.inf
    limited = replace(fit, penalties=penalties)
    starts = [limited.at(parameters, active & free)]
    if form in forms[:2] and not fit.layout.hidden:
        # Only the links that it has, lest a new one close a cycle.
        within = fit.layout.split(active)[0][0]
        starts.append(
            regressed(replace(limited, active=active & free), covariance, np.array([a, b]), within)
        )
    if not any(starts):
        return None
    found = search(min(filter(None, starts), key=lambda one: one.cost), rounds=6)
    return replace(found, penalties=fit.penalties, active=found.active | (active & ~free))


def _same_step_pairs(fit: StructuralFit) -> Bools:
    coefficients, shocks, _ = fit.layout.split(fit.active)
    size = fit.layout.observed
    joined = (coefficients[0] | shocks)[:size, :size] & ~np.eye(size, dtype=bool)
    return np.asarray(joined | joined.T)


def _compelled(parents: Bools) -> Bools:
    """The (cause, effect) links at lag 0 that no equivalent model reverses (Chickering, 1995).

    `parents` is (lag, effect, cause). A link holds if its effect has a parent that is not joined
    to its cause, or its cause a fixed parent that the effect lacks.
    """
    fixed, joined = parents.copy(), parents.copy()
    fixed[0], joined[0] = False, parents[0] | parents[0].T | np.eye(parents.shape[1], dtype=bool)
    for _ in range(np.count_nonzero(parents[0])):
        before = fixed[0].sum()
        for b, a in np.argwhere(parents[0] & ~fixed[0]):
            collider, chain = parents[:, b] & ~joined[:, a], fixed[:, a] & ~joined[:, b]
            fixed[0, b, a] = collider.any() or chain.any()
        if fixed[0].sum() == before:
            break
    return np.asarray(fixed[0].T)


def _read(
    fit: StructuralFit, settled: Bools, cluster: Cluster, covariance: WindowCovariance
) -> Reading:
    size, layout = cluster.size, fit.layout
    parents = layout.split(fit.active)[0]
    lags = parents[:, :size, :size].swapaxes(1, 2) & ~np.eye(size, dtype=bool)
    lags[0] &= settled & _compelled(parents)[:size, :size]
    # Two series that act on each other within a step, where the data clearly ask for it.
    lags[0] |= (parents[0] & parents[0].T)[:size, :size] & settled
    undirected = _same_step_pairs(fit) & ~(lags[0] | lags[0].T)
    # Two readings or mixtures of the same signals forecast each other, and are reversible.
    linked = lags.any(axis=0) | (cluster.predictive & cluster.tested)
    mutual = linked & linked.T & _same_step_pairs(fit)
    if len(pairs := np.argwhere(np.triu(undirected | mutual))):
        short = covariance.shortened(min(covariance.depth, 3))
        blocks, rows = short.blocks(pairs), cluster.rows(short.depth)
        shape = direction.shape_evidence(cluster.values, cluster.timeline, rows, pairs, blocks)
        arrows = direction.combined(np.zeros(len(pairs)), *shape)
        mixed = short.rows * irreversibility(blocks) < chi2_cut(direction.LEVEL, short.depth)
        for (a, b), arrow, reversible in zip(pairs, arrows, mixed, strict=True):
            if reversible:
                lags[:, a, b] = lags[:, b, a] = False
                undirected[a, b] = undirected[b, a] = True
            arrow = cluster.allowed[a, b] - 1.0 * cluster.allowed[b, a] or arrow
            if arrow and undirected[a, b] and (cluster.allowed[a, b] or cluster.allowed[b, a]):
                cause, effect = (a, b) if arrow > 0 else (b, a)
                lags[0, cause, effect] = True
                undirected[a, b] = undirected[b, a] = False
    courses = draws = np.empty((len(cluster.values), 0))
    loadings = layout.split(fit.parameters)[0][:, :size, size:].transpose(2, 0, 1)
    if layout.hidden:
        generator = cluster.task.generator()
        courses, draws = hidden_course(layout, fit.parameters, cluster.values, generator)
        scale = draws.std(axis=0)
        courses, draws, loadings = courses / scale, draws / scale, loadings * scale[:, None, None]
    everywhere = np.ones((size, size), dtype=bool)
    return Reading(lags, undirected, everywhere, np.zeros((size, size)), loadings, courses, draws)
