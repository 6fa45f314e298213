"""Which of two series that move together within a step is the cause.

Each kind of evidence is a z-score, positive for first → second, and is about N(0, 1) where it
has nothing to say. Only significant evidence counts, so a pair without any has no direction.
"""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.tails import chi2_cut
from lagwise.stats.window_covariance import (
    WindowCovariance,
    geweke_parts,
    irreversibility,
    time_reversed,
)
from lagwise.stats.windows import Timeline, spread_sample

# The chance that one kind of evidence invents a direction: for one pair, and for a whole table.
LEVEL = 0.01
_TABLE_LEVEL = 0.05
CUT = float(np.sqrt(chi2_cut(LEVEL)))
# Two sensors seldom have quite the same delay, so a lead counts for less than its z-score.
_LEAD_WEIGHT = 1 / 3
_MOST_ROWS = 20_000
# Hyvärinen's (1998) approximation of negentropy: two weights, and E log cosh of a normal variable.
_EVEN, _ODD, _NORMAL_LOG_COSH = 79.047, 7.4129, 0.37457


def same_step_direction(values: Floats, timeline: Timeline, pairs: Ints, depth: int = 3) -> Floats:
    """For each of (pairs, 2) columns of `values`: positive for first → second, 0 if undecided.

    `values` is (rows, series), z-scored and without gaps. `depth` may be 0.
    """
    rows = timeline.rows(depth)
    blocks = WindowCovariance.of(values, timeline, rows, depth).blocks(pairs)
    likelihood, skew = shape_evidence(values, timeline, rows, pairs, blocks)
    return combined(lead_evidence(blocks, len(rows)), likelihood, skew)


def combined(lead: Floats, likelihood: Floats, skew: Floats) -> Floats:
    """The significant evidence, summed."""
    # In a table whose shocks are known to be skewed, half the usual skewness is evidence enough.
    usual = np.sqrt(max(np.mean(skew**2) - 1, 0)) if len(skew) else 0.0
    skew = np.where((abs(likelihood) > CUT) & (likelihood * skew < 0), 0.0, skew)
    parts = (_LEAD_WEIGHT, lead, CUT), (1, likelihood, CUT), (1, skew, min(CUT, usual / 2))
    return np.sum([weight * z * (abs(z) > cut) for weight, z, cut in parts], axis=0)


def lead_evidence(blocks: Floats, rows: int) -> Floats:
    """How much better the first series forecasts the second than the other way round.

    The cleaner of two readings of one signal forecasts the other, also backwards in time (Haufe
    et al., 2013). So where forecasts go both ways, a lead counts only in a pair that looks
    different backwards, and half of what the reversed pair shows is taken off.
    """
    depth = blocks.shape[-1] // 2 - 1
    if not depth:
        return np.zeros(len(blocks))
    ahead, back = (np.sqrt(rows * geweke_parts(b)[:, :2]) for b in (blocks, time_reversed(blocks)))
    lead, echo, cut = ahead @ [1, -1], back @ [1, -1], chi2_cut(LEVEL, depth)
    delayed = rows * irreversibility(blocks) > cut
    one_way = (ahead**2).min(axis=1) < cut
    return np.where(delayed, lead - (lead + echo) / 4, lead * one_way)


def shape_evidence(
    values: Floats, timeline: Timeline, rows: Ints, pairs: Ints, blocks: Floats
) -> tuple[Floats, Floats]:
    """What non-Gaussianity says: the likelihood ratio of the pair's errors, and its skewness.

    Gaussian noise in the readings leaves the skewness alone, so it is often the stronger. It
    takes shocks to lean upwards, as bursts do. It is turned round if the likelihood ratios say
    the opposite, and is 0 if they say neither, or if the pairs together show no skewness.
    """
    rows, width = spread_sample(rows, _MOST_ROWS), blocks.shape[-1] // 2
    # These rows of the inverse turn the two windows into multiples of the two forecast errors.
    filters = np.linalg.inv(blocks)[:, ::width]
    filters = np.linalg.solve(filters[:, :, ::width], filters)
    likelihood, skew = np.zeros((2, len(pairs)))
    for k, pair in enumerate(pairs):
        windows = np.array([values[rows - lag, series] for series in pair for lag in range(width)])
        likelihood[k] = likelihood_ratio(*(filters[k] @ windows))
        skew[k] = skewness_difference(*windows[::width])
    count, size = len(pairs), np.linalg.norm(skew)
    if not count or size**2 < chi2_cut(_TABLE_LEVEL if count > 2 else LEVEL, count):
        return likelihood, 0 * skew
    agreement, telling = likelihood @ skew / size, likelihood @ likelihood > chi2_cut(LEVEL, count)
    if telling and abs(agreement) < np.linalg.norm(likelihood) / 3:
        return likelihood, 0 * skew
    return likelihood, -skew if agreement < -2 else skew


def likelihood_ratio(first: Floats, second: Floats) -> float:
    """The z-score of the pairwise likelihood ratio of Hyvärinen and Smith (2013).

    In the true direction, the cause and what it leaves of the effect are furthest from normal.
    """
    x, y = _standard(first), _standard(second)
    r = x @ y / len(x)
    parts = np.array([x, _standard(y - r * x), y, _standard(x - r * y)])
    bell = np.exp(-(parts**2) / 2)
    even = np.abs(parts) + np.log1p(np.exp(-2 * np.abs(parts))) - np.log(2) - _NORMAL_LOG_COSH
    odd = parts * bell
    # Standardising fixes two moments, which takes these terms off each row's influence.
    even -= _mean(np.tanh(parts) * parts) * (parts**2 - 1) / 2
    odd -= _mean((1 - parts**2) * bell) * parts
    negentropy = _EVEN * _mean(even) * even + _ODD * _mean(odd) * odd
    # It is a square of means, so its error is twice that of the mean of these rows.
    return _batch_z([1, 1, -1, -1] @ negentropy) / 2


def skewness_difference(first: Floats, second: Floats) -> float:
    """The z-score of E[x²y] - E[xy²], signed by the correlation (Hyvärinen and Smith, 2013)."""
    x, y = _standard(first), _standard(second)
    r = x @ y / len(x)
    return float(np.sign(r)) * _batch_z(x * y * (x - y) - (2 * r - 1) * (x - y))


def _standard(series: Floats) -> Floats:
    return np.asarray((series - series.mean()) / (series.std() + 1e-300))


def _mean(rows: Floats) -> Floats:
    return np.asarray(rows.mean(axis=1, keepdims=True))


def _batch_z(series: Floats) -> float:
    """The z-score of a mean, by the spread of the means of batches, which allows for memory."""
    length = max(int(np.sqrt(len(series)) / 2), 1)
    means = series[: len(series) // length * length].reshape(-1, length).mean(axis=1)
    return float(means.mean() / (means.std() + 1e-300) * np.sqrt(len(means) - 1))
