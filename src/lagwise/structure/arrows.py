"""The directions of a structural model's same-step links, where the data fix them."""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.structure.cluster import Cluster
from lagwise.structure.structural import StructuralFit, regressed, search
from lagwise.structure.window_covariance import WindowCovariance

# A direction holds if the alternatives are e² times less likely.
MARGIN = 4.0
# So few same-step pairs are quick to try in every way.
FEW_PAIRS = 6


def compare_directions(
    fit: StructuralFit, cluster: Cluster, covariance: WindowCovariance
) -> tuple[StructuralFit, Bools]:
    """Try each same-step pair both ways and as correlated shocks, and keep the best.

    Also gives the pairs for which the best was clearly better than the others.
    """
    size, places = covariance.n_series, fit.layout.split(np.arange(fit.layout.size))
    settled = np.zeros((size, size), dtype=bool)
    pairs = np.argwhere(np.triu(same_step_pairs(fit))).tolist()
    # The likelihood is Gaussian, so an arrow also pays the χ² that non-Gaussianity has against it.
    usual, fit = fit.penalties, replace(fit, penalties=fit.penalties.copy())
    against = np.maximum(shape_evidence(cluster, same_step_pairs(fit)), 0)
    fit.layout.split(fit.penalties)[0][0, :size, :size] += against**2
    # An arrow that turns bears on those beside it, so a few are tried twice.
    for a, b in pairs * (2 if 1 < len(pairs) <= FEW_PAIRS else 1):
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
        fit, clear = best, min(rivals, default=np.inf) > best.cost + MARGIN
        settled[a, b] = settled[b, a] = clear
    return replace(fit, penalties=usual), settled


def shape_evidence(cluster: Cluster, wanted: Bools) -> Floats:
    """(cause, effect): the z-score by which non-Gaussianity favours each `wanted` link."""
    pairs, arrows = np.argwhere(np.triu(wanted)), np.zeros(wanted.shape)
    arrows[tuple(pairs.T)] = cluster.shapes.significant(cluster.columns[pairs])
    return arrows - arrows.T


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


def same_step_pairs(fit: StructuralFit) -> Bools:
    coefficients, shocks, _ = fit.layout.split(fit.active)
    size = fit.layout.observed
    joined = (coefficients[0] | shocks)[:size, :size] & ~np.eye(size, dtype=bool)
    return np.asarray(joined | joined.T)


def compelled_links(parents: Bools) -> Bools:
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
