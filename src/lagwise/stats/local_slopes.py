"""Regression slopes segment by segment, with variances fit for testing that they are equal.

Rows are sorted by segment, and `bounds` holds each segment's first row, then their number.
"""

from itertools import pairwise

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.least_squares import solve

_LEAST_FREEDOM = 5
_MOST_ECHOES = 20
# No slope is taken to be known better than this, so a trifle in a huge table is no change.
_RESOLUTION = 0.005
# A segment in which a column has this little of its usual variance says nothing about it.
_IDLE = 0.01


def local_residuals(columns: Floats, nuisance: Floats, bounds: Ints) -> tuple[Floats, Ints]:
    """`columns` less a fit on `nuisance` and a level in each segment; and each one's freedom."""
    rest, freedom = np.zeros_like(columns), np.zeros(len(bounds) - 1, dtype=int)
    for segment, (start, stop) in enumerate(pairwise(bounds)):
        if stop - start > _LEAST_FREEDOM:
            basis = orthonormal(np.column_stack([np.ones(stop - start), nuisance[start:stop]]))
            if stop - start - basis.shape[1] >= _LEAST_FREEDOM:
                piece, basis = columns[start:stop], basis.astype(columns.dtype)
                rest[start:stop] = piece - basis @ (basis.T @ piece)
                freedom[segment] = stop - start - basis.shape[1]
    return rest, freedom


def orthonormal(columns: Floats) -> Floats:
    """Gram-Schmidt, without the columns that add nothing. Each keeps its direction."""
    basis, sizes = np.linalg.qr(columns)
    real = np.abs(np.diag(sizes)) > 1e-6 * np.sqrt(len(columns))
    if real.all():
        return np.asarray(basis * np.sign(np.diag(sizes)))
    return orthonormal(np.delete(columns, real.argmin(), axis=1))


def unexplained(columns: Floats, basis: Floats) -> Floats:
    """`columns` less one least-squares fit on `basis` for all rows."""
    return columns - basis @ solve(
        basis.T @ basis + 1e-9 * np.eye(basis.shape[1]), basis.T @ columns
    )


def local_slopes(
    terms: Floats, errors: Floats, bounds: Ints, freedom: Ints, lumpy: bool
) -> tuple[Floats, Floats]:
    """The slope of each column of `errors` on each of `terms`, and 1 / its variance.

    Both are (segments, terms, errors). `errors` are those of a fit with one slope for all
    segments, so that each sum is normalised by its own squares, and has light tails. The
    variance is the larger of that and the classical one. `lumpy` errors, such as those of rare
    events, may be absent from a segment by luck, so there it is also at least the pooled one.
    """
    shape = len(freedom), terms.shape[1], errors.shape[1]
    slopes, weights = np.zeros(shape), np.zeros(shape)
    squares, error_squares = terms**2, errors**2
    usual = squares.sum(axis=0) / max(freedom.sum(), 1)
    pooled = error_squares.sum(axis=0) / max(freedom.sum(), 1)
    for segment in np.flatnonzero(freedom):
        rows = slice(bounds[segment], bounds[segment + 1])
        size = squares[rows].sum(axis=0, dtype=float)
        size = np.where(size > _IDLE * usual * freedom[segment] + 1e-9, size, np.inf)[:, None]
        noise = np.maximum(error_squares[rows].sum(axis=0) / freedom[segment], lumpy * pooled)
        robust = squares[rows].T @ error_squares[rows] * (rows.stop - rows.start) / freedom[segment]
        variance = np.maximum(robust / size**2, noise / size) + _RESOLUTION**2
        slopes[segment] = terms[rows].T @ errors[rows] / size
        weights[segment] = np.isfinite(size) / variance
    return slopes, weights


def echo_factor(terms: Floats, errors: Floats, bounds: Ints) -> float:
    """By how much serial correlation in terms × errors widens the slopes' variance; at least 1."""
    sizes = np.diff(bounds)
    reach = int(np.clip(np.median(sizes) // 8, 1, _MOST_ECHOES))
    factors = []
    for column in errors.T:
        # A real change moves the mean of the products, which must not pass for an echo.
        products = local_residuals(terms * column[:, None], terms[:, :0], bounds)[0]
        echo = sum(
            2 * (1 - lag / (reach + 1)) * np.einsum("ij,ij->j", products[lag:], products[:-lag])
            for lag in range(1, reach + 1)
        )
        factors.append(1 + echo / (np.sum(products**2, axis=0) + 1e-300))
    return max(float(np.mean(factors)), 1.0)
