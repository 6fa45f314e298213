"""Keeping a model, and each draw of its coefficients, from growing without bound."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from lagwise.arrays import Floats, Ints
from lagwise.model.recursion import Recursion
from lagwise.model.system import EquationSystem

# A unit root is often fitted a little above 1. A push that grows quicker than this is explosive.
_MOST_GROWTH = 1.004
# In a draw, it may grow by this factor more than in the estimate, over the steps that are followed.
_DRAWN_GROWTH = 1.25
# Few rows leave a root unsure by this much / rows, which a draw may use too.
_ROOT_ERROR = 2.5
_STRETCH, _STRETCHES, _DIED_OUT, _DAMPINGS = 50, 8, 1e-4, 4


def growth(model: EquationSystem, coefficients: Floats, loops: Ints) -> Floats:
    """(columns, draws): the largest root of each column's feedback loop, under the best lines.

    It is found by power iteration, since the eigenvalues of a thousand draws would take too long.
    """
    inside = model.feedback(loops)
    recursion = Recursion(model, coefficients * inside[:, None], linearised=True)
    members = sparse.csr_array((np.ones(model.size), (loops, np.arange(model.size))))
    start = np.random.default_rng(0).uniform(0.5, 1.5, (model.depth, model.size, 1))
    state, logs = np.repeat(start, coefficients.shape[1], axis=2), []
    for _ in range(_STRETCHES):
        course = recursion.run(state, [0.0] * _STRETCH)
        with np.errstate(over="ignore", invalid="ignore"):
            power = np.einsum("scd,scd->cd", course, course) / _STRETCH
            size = np.sqrt(members @ np.nan_to_num(power, nan=1e200, posinf=1e200))[loops] + 1e-100
            state = np.nan_to_num(np.concatenate([state, course])[-model.depth :] / size)
        logs.append(np.log(size))
        if np.all(np.log(np.abs(course[-5:]) + 1e-300) + sum(logs[:-1]) < np.log(_DIED_OUT)):
            return np.zeros(size.shape)
    return np.asarray(np.exp(np.mean(logs[_STRETCHES // 2 :], axis=0) / _STRETCH))


def damped(model: EquationSystem) -> Floats:
    """The coefficients, with the largest root of each explosive loop brought down to 1.

    Dividing each lag's coefficient by that power of the root divides every root by it. A curved
    loop stayed within the data, so its root goes as far below 1 as it was above. One with products
    can be unstable about its mean and yet stay within bounds, so there only a column that explodes
    by itself is damped.
    """
    coefficients, atoms = model.coefficients, model.atoms
    loops = np.where(model.confined, model.size + np.arange(model.size), model.loops)
    loops = np.unique(loops, return_inverse=True)[1]
    lags = np.bincount(atoms.term, atoms.lag) / np.bincount(atoms.term)
    open_to_it = model.feedback(loops) & (model.terms[:, 3] < 0)
    curved = model.loops[atoms.response[atoms.curved & model.feedback(model.loops)[atoms.term]]]
    lags *= 1 + np.isin(model.loops[model.response_of], curved)
    explosive = np.zeros_like(open_to_it)
    for _ in range(_DAMPINGS * bool(open_to_it.any())):
        roots = growth(model, coefficients[:, None] * open_to_it[:, None], loops)[
            model.response_of, 0
        ]
        if not (explosive := open_to_it & (roots > np.where(explosive, 1, _MOST_GROWTH))).any():
            break
        coefficients = coefficients / np.where(explosive, roots, 1.0) ** lags
    return coefficients


def first_stable(
    model: EquationSystem, choices: Sequence[Floats], loops: Ints, steps: int
) -> Floats:
    """For each draw and loop, the first of the (terms, draws) `choices` that is calm for `steps`.

    Failing that, the model's own coefficients.
    """
    fitted, chosen = model.coefficients[:, None], choices[0].copy()
    limit = np.maximum(growth(model, fitted, loops), 1.0)
    rows = np.median([equation.freedom for equation in model.equations])
    limit *= max(_DRAWN_GROWTH ** (1 / steps), 1 + _ROOT_ERROR / max(rows, 2 * steps))
    left, inside = np.arange(chosen.shape[1]), model.feedback(loops)[:, None]
    for following in (*choices[1:], np.broadcast_to(fitted, chosen.shape)):
        explosive = (growth(model, chosen[:, left], loops) > limit)[model.response_of]
        explosive &= np.isin(model.response_of, model.response_of[inside[:, 0]])[:, None]
        chosen[:, left] = np.where(explosive, following[:, left], chosen[:, left])
        if not len(left := left[explosive.any(axis=0)]):
            break
    return chosen
