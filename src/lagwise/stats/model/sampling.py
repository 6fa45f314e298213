"""The joint uncertainty of a model's coefficients.

Each equation keeps the covariance of its own coefficients. Two equations' coefficients go together
as their errors do, through the terms that they share: exactly so if they have the same terms.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from lagwise.arrays import Floats, Ints
from lagwise.stats.model.dynamic import DynamicModel
from lagwise.stats.model.equation import Equation, term_table
from lagwise.stats.model.recursion import square_root


def coefficient_covariance(model: DynamicModel, equations: Sequence[Equation]) -> Floats:
    """Of the coefficients of some of the model's equations, one equation after another."""
    kinds, responses = _kinds(equations)
    root = model.correlation_root[responses].toarray()
    shared = (root @ root.T) * (kinds[:, None] == kinds)
    factor = linalg.block_diag(np.empty((0, 0)), *_factors(equations))
    return np.asarray(factor @ shared @ factor.T)


def draw_coefficients(model: DynamicModel, draws: int, rng: np.random.Generator) -> Floats:
    """(terms, draws) from the normal distribution about the estimates, in mirrored pairs."""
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
