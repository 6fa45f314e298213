"""The joint uncertainty of a model's coefficients.

Each equation keeps the covariance of its own coefficients. Two equations' coefficients go together
as their errors do, through the terms that they share: exactly so if they have the same terms.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from lagwise.arrays import Floats, Ints
from lagwise.model.equation import Equation, term_table
from lagwise.model.panels import has_short_trials
from lagwise.model.stability import first_stable
from lagwise.model.system import EquationSystem
from lagwise.stats.least_squares import square_root
from lagwise.stats.unit_roots import dickey_fuller_drift

# These keep long-run sums finite at one unit root, and at two.
_HIGHEST_ROOT, _DAMPING, _LEAST_MEAN_LAG = 0.999, 0.98, 0.1
# A series counts as a random walk by the share of a shock that is left after this many steps.
_SLOW = 10


def coefficient_covariance(model: EquationSystem, equations: Sequence[Equation]) -> Floats:
    """Of the coefficients of some of the model's equations, one equation after another."""
    kinds, responses = _kinds(equations)
    root = model.correlation_root[responses].toarray()
    shared = (root @ root.T) * (kinds[:, None] == kinds)
    factor = linalg.block_diag(np.empty((0, 0)), *_factors(equations))
    return np.asarray(factor @ shared @ factor.T)


def draw_coefficients(
    model: EquationSystem, draws: int, steps: int, rng: np.random.Generator
) -> Floats:
    """(terms of `model.widened()`, draws): what the true coefficients may be.

    They allow for the bias of least squares, and each near miss enters with its probability. A
    draw that would explode within `steps` does with less of that allowance (Kilian, 1998), or
    failing that, is moved towards the estimate. If it explodes through a loop that near misses
    have closed, it does without those.
    """
    wide = model.widened()
    plain, correction = plain_draws(model, draws, rng)
    halfway = (plain + wide.coefficients[:, None]) / 2
    choices = [plain + share * correction for share in (1, 0.75, 0.5, 0.25, 0)]
    drawn = first_stable(wide, [*choices, halfway], model.loops, steps)
    closing = wide.feedback(wide.loops) & ~wide.feedback(model.loops)
    if not (closing := closing & (wide.coefficients == 0)).any():
        return drawn
    return first_stable(wide, [drawn, drawn * ~closing[:, None]], wide.loops, steps)


def plain_draws(
    model: EquationSystem, draws: int, rng: np.random.Generator, every_miss: bool = False
) -> tuple[Floats, Floats]:
    """Like `draw_coefficients`, stable or not; and apart from them, their corrections for bias."""
    normal = _draw_normal(model, draws, rng)
    both = np.hstack([normal, _less_root_bias(model, normal.copy()) - normal])
    ends, parts = np.cumsum([len(one.terms) for one in model.equations]), []
    for equation, own in zip(model.equations, np.split(both, ends[:-1]), strict=True):
        chance, z = equation.spare_evidence.T[..., None]
        shape = (len(chance), draws)
        entered = ((rng.random(shape) < chance) | every_miss) * rng.normal(z, 1.0, shape)
        parts.append(np.pad(equation.moves @ entered, ((0, 0), (0, draws))))
        parts[-1][: len(own)] += own
    plain, correction = np.split(np.concatenate(parts), 2, axis=1)
    return plain, correction


def _draw_normal(model: EquationSystem, draws: int, rng: np.random.Generator) -> Floats:
    """About the estimates, in mirrored pairs."""
    kinds, responses = _kinds(model.equations)
    half, root = (draws + 1) // 2, model.correlation_root
    normal = np.empty((len(kinds), half))
    order = np.argsort(kinds, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        if len(alike) > 1 and len(model.pairs):
            rows = root[responses[alike]]
            mixing = square_root((rows @ rows.T).toarray())
            normal[alike] = mixing @ rng.standard_normal((len(alike), half))
        else:
            normal[alike] = rng.standard_normal((len(alike), half))
    start = 0
    for factor in _factors(model.equations):
        own = slice(start, start := start + len(factor))
        normal[own] = factor @ normal[own]
    return np.asarray(model.coefficients[:, None] + np.hstack([normal, -normal])[:, :draws])


def _less_root_bias(model: EquationSystem, drawn: Floats) -> Floats:
    """Raise each series' persistence in each draw by what least squares would lose of it.

    The loss is small in a calm series. Near a unit root it is one or two standard errors, and
    long responses would fall short. In standard errors it is the Dickey-Fuller drift at a unit
    root, and `pull` / distance far from one (Kendall, 1954; Pope, 1990).
    """
    atom, column, lag, slope = model.atoms.gradients(model.columns.grid)
    term, effect = model.atoms.term[atom], model.atoms.response[atom]
    slopes, own = slope * model.coefficients[term], column == effect
    roots = np.bincount(effect[own], slopes[own], minlength=model.size).clip(0.0, _HIGHEST_ROOT)
    lasting = sparse.csc_array((slopes * _DAMPING**lag, (effect, column)), (model.size,) * 2)
    long_run = splu(sparse.eye_array(model.size, format="csc") - lasting)
    reading = sparse.csr_array((slope, (term, column)), (len(drawn), model.size))
    delays = sparse.csr_array((slope * lag, (term, column)), reading.shape)
    shocks, start = sparse.diags_array(np.sqrt(model.variances)) @ model.correlation_root, 0
    for equation in model.equations:
        part = slice(start, start := start + len(equation.terms))
        # An error returns to its own equation through every column that it moves in the long run.
        moved = long_run.solve(shocks @ shocks[[equation.response]].toarray()[0])
        if not moved[equation.response] > 0:
            continue
        of_root = reading[part] @ moved / moved[equation.response]
        moves = equation.covariance @ of_root
        if not (variance := moves @ of_root) > 0:
            continue
        others = roots[np.setdiff1d(equation.terms[:, 0], [equation.response])]
        root, corrected = roots[equation.response], has_short_trials(equation, model.size)
        levels = 1 if corrected else len(equation.intercepts)
        walks = np.sum(np.maximum((1 - root) * others / (1 - root * others), others**_SLOW))
        drift = dickey_fuller_drift(equation.trend_terms, levels, walks)
        pull, error = 1 + levels + equation.trend_terms + walks, np.sqrt(variance)
        seen = (1 - of_root @ drawn[part]) / error
        distances = np.linspace(0, max(seen.max(), 1.0), 200)
        losses = drift / np.sqrt(1 + (drift * distances / pull) ** 2)
        loss = np.interp(seen, np.maximum.accumulate(distances + losses), losses)
        drawn[part] += np.outer(moves / error, loss)
        # If the series wanders, the persistence of its changes is understated in the same way.
        of_delay = delays[part] @ moved / moved[equation.response]
        share = pull * root**_SLOW / max(of_delay @ equation.coefficients, _LEAST_MEAN_LAG)
        drawn[part] -= (share * equation.covariance @ (of_delay - of_root))[:, None]
    return drawn


def _kinds(equations: Sequence[Equation]) -> tuple[Ints, Ints]:
    """For each coefficient: a number that equal terms share, and its equation's response."""
    terms = np.concatenate([term_table([]), *(one.terms for one in equations)])
    responses = np.repeat(
        [one.response for one in equations], [len(one.terms) for one in equations]
    )
    return np.unique(terms, axis=0, return_inverse=True)[1].ravel(), responses.astype(int)


def _factors(equations: Sequence[Equation]) -> list[Floats]:
    roots = {id(one.correlation): one.correlation for one in equations}
    roots = {key: square_root(correlation) for key, correlation in roots.items()}
    return [one.errors[:, None] * roots[id(one.correlation)] for one in equations]
