"""Features whose inner products are a kernel, or come close to it at a low rank."""

from collections.abc import Callable
from functools import cache
from itertools import combinations_with_replacement
from math import comb, factorial, prod

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist, pdist

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.windows import spread_sample

_CLUSTER_ROWS = 2_000


def monomial_count(inputs: int, degree: int) -> int:
    return comb(inputs + degree, degree) - 1


def monomials(inputs: Floats, degree: int) -> Floats:
    """The exact features of the kernel (1 + a·b)^degree, without the constant."""
    factors, weights = _monomial_table(inputs.shape[1], degree)
    padded = np.vstack([np.ones(len(inputs)), inputs.T])
    features = padded[factors[:, 0]] * weights[:, None]
    for place in range(1, degree):
        features *= padded[factors[:, place]]
    return features.T


def uses_last(inputs: int, degree: int, last: int) -> Bools:
    """Which monomials hold one of the `last` inputs."""
    return _monomial_table(inputs, degree)[0][:, -1] > inputs - last


def low_rank_polynomial(inputs: Floats, degree: int, rank: int) -> Floats:
    diagonal = (1 + (inputs**2).sum(axis=1)) ** degree
    return _pivoted_cholesky(lambda row: (1 + inputs @ inputs[row]) ** degree, diagonal, rank)


def low_rank_gaussian(inputs: Floats, width: float, rank: int) -> Floats:
    def column(row: int) -> Floats:
        return np.exp(-cdist(inputs, inputs[[row]], "sqeuclidean")[:, 0] / (2 * width**2))

    return _pivoted_cholesky(column, np.ones(len(inputs)), rank)


def radial_basis(vectors: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Gaussian bumps at k-means centres, as wide as the median distance between the centres."""
    sample = vectors[spread_sample(np.arange(len(vectors)), _CLUSTER_ROWS)]
    centres = _k_means(sample, count, rng)
    apart = pdist(centres, "sqeuclidean")
    squared_width = max(float(np.median(apart)), 1e-6) if len(apart) else 1.0
    return np.exp(-cdist(vectors, centres, "sqeuclidean") / (2 * squared_width))


def principal_directions(features: Floats, tolerance: float) -> Floats:
    """The unit eigenvectors of features·featuresᵀ above `tolerance` of the largest."""
    strengths, mixes = np.linalg.eigh(features.T @ features)
    kept = strengths > tolerance * strengths.max(initial=1e-12)
    return features @ (mixes[:, kept] / np.sqrt(strengths[kept]))


@cache
def _monomial_table(inputs: int, degree: int) -> tuple[Ints, Floats]:
    factors = list(combinations_with_replacement(range(inputs + 1), degree))[1:]
    ways = [factorial(degree) / prod(factorial(f.count(k)) for k in set(f)) for f in factors]
    return np.array(factors, dtype=int).reshape(-1, degree), np.sqrt(ways)


def _pivoted_cholesky(column: Callable[[int], Floats], diagonal: Floats, rank: int) -> Floats:
    """L with L·Lᵀ close to the kernel matrix, from `rank` of its columns at most."""
    factor, left = np.empty((rank, len(diagonal))), diagonal.copy()
    for step in range(rank):
        pivot = int(left.argmax())
        if left[pivot] <= 1e-8 * diagonal.max():
            return factor[:step].T
        factor[step] = (column(pivot) - factor[:step, pivot] @ factor[:step]) / np.sqrt(left[pivot])
        left -= factor[step] ** 2
    return factor.T


def _k_means(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    distinct = np.unique(points, axis=0)
    start = distinct[rng.permutation(len(distinct))[:count]]
    # Unlike `kmeans2`, this drops a centre that loses all its points.
    return np.asarray(kmeans(points, start, thresh=1e-3)[0])
