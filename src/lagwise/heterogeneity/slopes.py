"""Slopes by group, and the tests in which each group is one unit.

A group is a segment of time, a trial or a condition. Rows are sorted by group, and `bounds` holds
each group's first row, then their number. `GroupFit` takes out what is given, and `group_slopes`
is the estimator behind `evolve`, `contrast` and the analysis of trials.

Estimates are (units, tests) or (groups, units, tests), with NaN where a unit has none.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.least_squares import solve
from lagwise.stats.robust import product_variance

_LEAST_FREEDOM = 5
_MOST_HAC_LAGS = 20
# No slope is taken to be known better than this, so a trifle in a huge table is no change.
_RESOLUTION = 0.005
# A cell in which a column has this little of its usual variance says nothing about it.
_IDLE = 0.01
# A column with less than this mean square in a cell, once the others are fitted, adds nothing.
_ROUNDING = 1e-10


class GroupFit:
    """Least squares on `design` and a level, in each cell apart.

    Attributes
    ----------
    freedom
        Each cell's rows less what is fitted there; 0 if too few are left, and the cell is not used.
    """

    def __init__(self, design: Floats, bounds: Ints) -> None:
        self.freedom = np.zeros(len(bounds) - 1, dtype=int)
        self._shape = design.shape
        self._batches = []
        for cells, rows, real in _batches(bounds):
            centred, sizes = _centred(design, rows, real), real.sum(axis=1)
            ridge = _ROUNDING * sizes[:, None, None] * np.eye(design.shape[1])
            gram = centred.mT @ centred
            inverse = np.linalg.inv(gram + ridge)
            freedom = sizes - 1 - np.einsum("cij,cij->c", inverse, gram).round().astype(int)
            used = freedom >= _LEAST_FREEDOM
            self.freedom[cells[used]] = freedom[used]
            self._batches.append((rows[used], real[used], centred[used], inverse[used]))

    def residuals(self, columns: Floats) -> Floats:
        """What the fit leaves of other columns; 0 in the cells that are not used."""
        rest = np.zeros_like(columns)
        for rows, real, design, inverse in self._batches:
            centred = _centred(columns, rows, real)
            slopes = inverse @ (design.astype(columns.dtype).mT @ centred)
            centred -= design.astype(columns.dtype) @ slopes.astype(columns.dtype)
            rest[rows[real]] = centred[real]
        return rest

    def partials(self) -> Floats:
        """What the design's other columns leave of each of its own."""
        rest = np.zeros(self._shape)
        for rows, real, design, inverse in self._batches:
            rest[rows[real]] = (design @ (inverse / inverse.diagonal(0, 1, 2)[:, None]))[real]
        return rest


def _batches(bounds: Ints) -> Iterator[tuple[Ints, Ints, Bools]]:
    """Cells of about one length, their rows padded to the longest, and which rows are real."""
    sizes = np.diff(bounds)
    classes = np.where(sizes > _LEAST_FREEDOM, np.ceil(2 * np.log2(np.maximum(sizes, 1))), 0)
    for size_class in np.unique(classes[classes > 0]):
        cells = np.flatnonzero(classes == size_class)
        places = np.arange(sizes[cells].max())
        real = places < sizes[cells, None]
        yield cells, np.where(real, bounds[cells, None] + places, 0), real


def _centred(columns: Floats, rows: Ints, real: Bools) -> Floats:
    padded = columns[rows]
    shares = (real / real.sum(axis=1, keepdims=True)).astype(columns.dtype)
    padded -= shares[:, None] @ padded
    padded[~real] = 0
    return padded


def local_residuals(columns: Floats, nuisance: Floats, bounds: Ints) -> tuple[Floats, Ints]:
    """`columns` less a fit on `nuisance` and a level in each cell; and each cell's freedom."""
    fit = GroupFit(nuisance.astype(float), bounds)
    return fit.residuals(columns), fit.freedom


def cell_sums(values: Floats, bounds: Ints) -> Floats:
    """The sum of the rows in each cell, which may be empty."""
    sums, filled = np.zeros((len(bounds) - 1, *values.shape[1:])), np.diff(bounds) > 0
    if filled.any():
        sums[filled] = np.add.reduceat(values, bounds[:-1][filled])
    return sums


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


def group_slopes(
    terms: Floats, responses: Floats, bounds: Ints, freedom: Ints, lumpy: bool
) -> tuple[Floats, Floats]:
    """Each link's slopes in each group, and 1 / their variance: (groups, links, terms × responses).

    `terms` is (rows, links, terms) and `responses` is (rows, links, responses), both less what is
    given in each group. A link's terms are uncorrelated, with a mean square of 1. The variances
    allow for serial correlation, by one factor for each link.
    """
    common = np.einsum("tlk,tlm->lkm", terms, responses) / max(len(terms), 1)
    errors = (responses - np.einsum("tlk,lkm->tlm", terms, common))[:, :, None]
    slopes, weights = slope_departures(terms[..., None], errors, bounds, freedom, lumpy)
    scores = (terms[..., None] * errors).reshape(len(terms), common.size)
    inflation = _hac_inflation(scores, bounds).reshape(common.shape).mean(axis=(1, 2))
    shape = len(freedom), len(common), common.shape[1] * common.shape[2]
    return (slopes + common).reshape(shape), weights.reshape(shape) / np.maximum(inflation, 1)[
        :, None
    ]


def slope_departures(
    terms: Floats, errors: Floats, bounds: Ints, freedom: Ints, lumpy: bool
) -> tuple[Floats, Floats]:
    """The slope of (rows, ..) `errors` on `terms` in each group, and 1 / its variance.

    The errors are those of a fit with one slope for all groups, so that each sum is normalised by
    its own squares, and has light tails. `lumpy` errors, such as those of rare events, may be
    absent from a group by luck, so their variance is at least the pooled one.
    """
    rows, left = (k.reshape(-1, *[1] * (terms.ndim - 1)) for k in (np.diff(bounds), freedom))
    products, shares = terms * errors, np.maximum(left, 1) / max(freedom.sum(), 1)
    size, noise = cell_sums(terms**2, bounds), cell_sums(errors**2, bounds)
    informative = (size > _IDLE * size.sum(axis=0) * shares + 1e-9) & (left > 0)
    spreads = size * np.maximum(noise, lumpy * noise.sum(axis=0) * shares)
    variance = product_variance(cell_sums(products**2, bounds), spreads, rows, left)
    size = np.where(informative, size, np.inf)
    return cell_sums(products, bounds) / size, informative / (variance / size**2 + _RESOLUTION**2)


def _hac_inflation(products: Floats, bounds: Ints) -> Floats:
    """By how much serial correlation widens the variance of each column's sum (Newey and West)."""
    reach = int(np.clip(np.median(np.diff(bounds)) // 8, 1, _MOST_HAC_LAGS))
    # A real change moves the mean of the products, which must not pass for serial correlation.
    sizes = np.diff(bounds)
    means = cell_sums(products, bounds) / np.maximum(sizes, 1)[:, None]
    centred = products - np.repeat(means, sizes, axis=0)
    # Bartlett's weights are those of the squared sums of reach + 1 neighbours.
    running = np.cumsum(np.pad(centred, ((reach + 1, reach), (0, 0))), axis=0)
    sums = running[reach + 1 :] - running[: -reach - 1]
    return np.asarray((sums**2).sum(axis=0) / (reach + 1) / ((centred**2).sum(axis=0) + 1e-300))


@dataclass(frozen=True)
class MeanTest:
    """A mean over units, its 95% interval, and the p-value that it is zero. NaN if unknown."""

    mean: Floats
    low: Floats
    high: Floats
    p_value: Floats

    @classmethod
    def of(cls, mean: Floats, variance: Floats, freedom: Floats) -> "MeanTest":
        """From the variance of the mean, and its degrees of freedom."""
        error = np.sqrt(variance + 1e-300)
        freedom = np.where(freedom > 0, freedom, np.nan)
        reach = special.stdtrit(freedom, 0.975) * error
        p_value = 2 * special.stdtr(freedom, -np.abs(mean) / error)
        return cls(mean, mean - reach, mean + reach, p_value)


def unit_moments(estimates: Floats) -> tuple[Floats, Floats, Floats]:
    """The number of units, their mean and their variance. The units' axis is the last but one."""
    count = (~np.isnan(estimates)).sum(axis=-2) * 1.0
    mean = np.nansum(estimates, axis=-2) / np.where(count > 0, count, np.nan)
    squares = np.nansum((estimates - mean[..., None, :]) ** 2, axis=-2)
    return count, mean, squares / np.where(count > 1, count - 1, np.nan)


def one_sample_test(estimates: Floats) -> MeanTest:
    """Student's test that the mean over units is zero."""
    count, mean, variance = unit_moments(estimates)
    return MeanTest.of(mean, variance / count, count - 1)


def two_sample_test(first: Floats, second: Floats) -> MeanTest:
    """Welch's test of the second group's mean less the first's."""
    (n, a, u), (m, b, v) = unit_moments(first), unit_moments(second)
    u, v = u / n + 1e-150, v / m + 1e-150
    return MeanTest.of(b - a, u + v, (u + v) ** 2 / (u**2 / (n - 1) + v**2 / (m - 1)))


def welch_anova(estimates: Floats) -> Floats:
    """The p-value that groups of different units, with variances of their own, have one mean."""
    count, mean, variance = unit_moments(estimates)
    groups, weights = len(estimates), count / (variance + 1e-150)
    shares = weights / weights.sum(axis=0)
    between = (weights * (mean - (shares * mean).sum(axis=0)) ** 2).sum(axis=0) / (groups - 1)
    doubt = ((1 - shares) ** 2 / (count - 1)).sum(axis=0) / (groups**2 - 1)
    return special.fdtrc(groups - 1, 1 / (3 * doubt), between / (1 + 2 * (groups - 2) * doubt))


def repeated_anova(estimates: Floats) -> Floats:
    """The same for groups that share their units, with Greenhouse and Geisser's correction.

    Only the units that are in every group count.
    """
    whole = ~np.isnan(estimates).any(axis=0)
    within = np.where(whole, estimates - estimates.mean(axis=0), 0.0)
    units, steps = np.where(whole.sum(axis=0) > 1, whole.sum(axis=0), np.nan), len(estimates) - 1
    means = within.sum(axis=1) / units
    rest = (within - means[:, None]) * whole
    scatter = np.einsum("gut,hut->ght", rest, rest)
    error = np.trace(scatter) + 1e-150
    freedom = np.clip(error**2 / ((scatter**2).sum(axis=(0, 1)) + 1e-300), 1, steps)
    ratio = units * (means**2).sum(axis=0) * (units - 1) / error
    return special.fdtrc(freedom, freedom * (units - 1), ratio)
