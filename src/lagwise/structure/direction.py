"""Which of two series that move together within a step is the cause.

If y = r x + e, then a third cumulant of x keeps the share r when one x in it is replaced by y,
and r² when two are. Each statistic is a z-score, positive for first → second.

Each kind of evidence is a z-score, positive for first → second, and is about N(0, 1) where it
has nothing to say. Only significant evidence counts, so a pair without any has no direction.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.stats.least_squares import solve
from lagwise.stats.significance import chi2_cut
from lagwise.stats.windows import Timeline, spread_sample
from lagwise.structure.window_covariance import (
    WindowCovariance,
    geweke_parts,
    irreversibility,
    time_reversed,
)

# Hyvärinen's (1998) approximation of negentropy: two weights, and E log cosh of a normal variable.
_EVEN, _ODD, _NORMAL_LOG_COSH = 79.047, 7.4129, 0.37457
_CUMULANT_LAGS = 5

# The chance that one kind of evidence invents a direction: for one pair, and for a whole table.
LEVEL = 0.01
_TABLE_LEVEL = 0.05
CUT = float(np.sqrt(chi2_cut(LEVEL)))
# Two sensors seldom have quite the same delay, so a lead counts for less than its z-score.
_LEAD_WEIGHT = 1 / 3
_LEAST_ROWS, _MOST_ROWS = 30, 20_000


def likelihood_ratio(first: Floats, second: Floats) -> float:
    """The pairwise likelihood ratio of Hyvärinen and Smith (2013).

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
    return _z_score(_batches([1, 1, -1, -1] @ negentropy).mean(axis=1)) / 2


def skewness_difference(first: Floats, second: Floats) -> float:
    """E[x²y] - E[xy²], signed by the correlation (Hyvärinen and Smith, 2013).

    It takes the cause to lean upwards.
    """
    x, y = _standard(first), _standard(second)
    r = x @ y / len(x)
    scores = x * y * (x - y) - (2 * r - 1) * (x - y)
    return float(np.sign(r)) * _z_score(_batches(scores).mean(axis=1))


def window_ends(rows: Ints) -> Ints:
    """The positions in `rows` that enough others precede without a break for `lagged_cumulants`."""
    return _CUMULANT_LAGS + np.flatnonzero(
        rows[_CUMULANT_LAGS:] - rows[:-_CUMULANT_LAGS] == _CUMULANT_LAGS
    )


def lagged_cumulants(first: Floats, second: Floats, ends: Ints) -> Floats:
    """(own or mixed, series, batch, lags i ≤ j): E[x(t) x(t-i) x(t-j)] of two white series.

    They are first made uncorrelated, in the way that favours neither. A mixed cumulant is the sum
    over each factor replaced by the other series, signed by the correlation. All are scaled to
    equal variance under a normal law. The plain skewness is left out.
    """
    x, y, width = _standard(first), _standard(second), _CUMULANT_LAGS + 1
    total, gap = _standard(x + y), _standard(x - y)
    apart = np.array([total + gap, total - gap], dtype=np.float32) / np.float32(np.sqrt(2))
    at = _batches(ends)[:, None] - np.arange(width)[:, None]
    windows = np.hstack([series.take(at) for series in apart])
    products = windows[:, ::width, None] * windows[:, None] @ windows.swapaxes(1, 2)[:, None]
    # (batch, the series now, one series and its lag, another and its lag)
    moments = products.reshape(len(at), 2, 2, width, 2, width) / at.shape[2]
    means = windows.mean(axis=2).reshape(len(at), 2, width)
    i, j = (lags[1:] for lags in np.triu_indices(width))
    repeated, single = (i == 0) | (i == j), np.where(i == 0, j, 0)
    own, mixed = np.zeros((2, 2, len(at), len(i)))
    for u, v in (0, 1), (1, 0):
        # A square has mean 1, so a batch's mean of the third factor is taken off their product.
        own[u] = moments[:, u, u, i, u, j] - repeated * means[:, u, single]
        mixed[u] = moments[:, v, u, i, u, j] + moments[:, u, v, i, u, j] + moments[:, u, u, i, v, j]
        mixed[u] -= repeated * means[:, v, single]
    return np.asarray(np.array([own, np.sign(x @ y) * mixed]) / np.sqrt(1 + repeated))


@dataclass(frozen=True, eq=False)
class CumulantPattern:
    """The lagged third cumulants that a table's series have in common.

    Bursts that rise and fall at different rates leave such a pattern, and an effect takes over
    that of its cause. A short series shows its own poorly, so it is shrunk towards the common one
    (James and Stein, 1961).
    """

    common: Floats
    shrinkage: float

    @classmethod
    def of(cls, cumulants: Floats, level: float) -> CumulantPattern | None:
        """From the `lagged_cumulants` of some pairs. None unless it is significant."""
        own = cumulants[:, 0]
        batches, count = own.shape[2:]
        pooled = own.mean(axis=(0, 1))
        common = pooled.mean(axis=0)
        if batches * common @ common <= chi2_cut(level, count) * pooled.var(axis=0, ddof=1).mean():
            return None
        noise = own.var(axis=2, ddof=1).mean() / batches
        spread = own.mean(axis=2).var(axis=(0, 1), ddof=1).mean()
        return cls(common, float(min(noise / spread, 1)))

    def direction(self, cumulants: Floats) -> float:
        """How much more of the first series' pattern the second has than the other way round."""
        own, mixed = cumulants
        patterns = self.shrinkage * self.common + (1 - self.shrinkage) * own.mean(axis=1)
        return _z_score(mixed[0] @ patterns[0] - mixed[1] @ patterns[1])


def _standard(series: Floats) -> Floats:
    return np.asarray((series - series.mean()) / (series.std() + 1e-300))


def _mean(rows: Floats) -> Floats:
    return np.asarray(rows.mean(axis=1, keepdims=True))


def _batches(series: Array) -> Array:
    """(batch, row). The spread of the batches' means allows for memory."""
    length = max(int(np.sqrt(len(series)) / 2), 1)
    return series[: len(series) // length * length].reshape(-1, length)


def _z_score(means: Floats) -> float:
    return float(means.mean() / (means.std() + 1e-300) * np.sqrt(len(means) - 1))


def same_step_direction(values: Floats, timeline: Timeline, pairs: Ints, depth: int = 3) -> Floats:
    """For each of (pairs, 2) columns of `values`: positive for first → second, 0 if undecided.

    `values` is (rows, series), z-scored and without gaps. `depth` may be 0.
    """
    rows = timeline.rows(depth)
    blocks = WindowCovariance.of(values, timeline, rows, depth).blocks(pairs)
    shapes = ShapeEvidence(values, rows, depth, pairs)
    return significant_lead(blocks, len(rows)) + shapes.significant(pairs)


def significant_lead(blocks: Floats, rows: int) -> Floats:
    lead = _lead_evidence(blocks, rows)
    return np.asarray(_LEAD_WEIGHT * lead * (abs(lead) > _cut(lead)))


def _cut(scores: Floats, usual: float = CUT) -> float:
    """The `usual` cut if the pairs together show this kind of evidence, else Bonferroni's."""
    count = max(len(scores), 1)
    shown = scores @ scores > chi2_cut(_TABLE_LEVEL if count > 2 else LEVEL, count)
    return usual if shown else float(np.sqrt(chi2_cut(LEVEL / count)))


def _lead_evidence(blocks: Floats, rows: int) -> Floats:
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


@dataclass(frozen=True)
class _TableShape:
    """How a table's pairs differ from a normal law.

    Attributes
    ----------
    lean
        1 if shocks lean upwards, -1 if downwards, and 0 if some do each.
    pattern
        Of the lagged third cumulants, if there is one.
    weights, cut
        Of the skewness and the lagged cumulants, by their usual sizes; what their sum must pass.
    likelihood_cut
        What a likelihood ratio must pass.
    """

    lean: float
    pattern: CumulantPattern | None
    weights: Floats
    cut: float
    likelihood_cut: float


class ShapeEvidence:
    """What non-Gaussianity says of the direction of a table's pairs.

    There is the likelihood ratio of a pair's errors, and there are its third moments. Gaussian
    noise in the readings leaves those alone, so they are often the stronger. One pair shows little
    of how the shocks are skewed, so that is learnt from the `typical` pairs.

    `values` is (rows, series) and z-scored, with its `missing` cells filled. Each of `rows` has
    `depth` rows before it.
    """

    def __init__(
        self, values: Floats, rows: Ints, depth: int, typical: Ints, missing: Bools | None = None
    ) -> None:
        self._values, self._missing, self._typical = values, missing, typical
        self._rows, self._depth = spread_sample(rows, _MOST_ROWS), depth
        self._ends = window_ends(self._rows)
        self._scores: dict[tuple[int, int], tuple[float, float, float]] = {}

    def significant(self, pairs: Ints) -> Floats:
        """The sum of the significant z-scores of each of (pairs, 2) columns."""
        if not len(pairs):
            return np.empty(0)
        likelihood, *moments = self._of(pairs)
        skew = self._table.weights @ moments
        likelihood *= abs(likelihood) > self._table.likelihood_cut
        return np.asarray(
            likelihood + skew * (abs(skew) > self._table.cut) * (likelihood * skew >= 0)
        )

    def skewness(self, pairs: Ints) -> Floats:
        """The z-scores of the same-step skewness alone."""
        return self._table.lean * self._of(pairs)[1] if len(pairs) else np.empty(0)

    @property
    def skewed(self) -> bool:
        """Whether skewness alone points most typical pairs."""
        return bool(np.median(np.abs(self.skewness(self._typical))) > CUT)

    def _of(self, pairs: Ints) -> Floats:
        """(likelihood ratio, skewness or lagged cumulants, pair)."""
        pattern = self._table.pattern
        for a, b in pairs.tolist():
            if (a, b) not in self._scores:
                likelihood, skew, cumulants = self._measure(a, b, pattern is not None)
                self._scores[a, b] = (
                    likelihood,
                    skew,
                    pattern.direction(cumulants) if pattern else 0.0,
                )
        return np.array([self._scores[a, b] for a, b in pairs.tolist()]).T

    def _measure(self, a: int, b: int, lagged: bool) -> tuple[float, float, Floats]:
        at = self._rows - np.arange(self._depth + 1)[:, None]
        windows = np.stack([self._values[:, a][at], self._values[:, b][at]], axis=1)
        seen = np.ones(len(self._rows), dtype=bool)
        if self._missing is not None:
            seen = ~(self._missing[:, a] | self._missing[:, b])[at].any(axis=0)
        errors, likelihood, skew = np.zeros((2, len(seen))), 0.0, 0.0
        if seen.sum() >= _LEAST_ROWS:
            windows = windows.reshape(-1, len(seen))[:, seen]
            windows -= windows.mean(axis=1, keepdims=True)
            now, past = windows[:2], windows[2:]
            errors[:, seen] = left = now - solve(past @ past.T, past @ now.T).T @ past
            likelihood, skew = likelihood_ratio(*left), skewness_difference(*now)
        cumulants = lagged_cumulants(errors[0], errors[1], self._ends) if lagged else np.empty(0)
        return likelihood, skew, cumulants

    @cached_property
    def _table(self) -> _TableShape:
        pairs, enough = list(map(tuple, self._typical.tolist())), len(self._ends) >= _LEAST_ROWS
        likelihood, skew, cumulants = map(
            np.array, zip(*(self._measure(a, b, enough) for a, b in pairs), strict=True)
        )
        pattern = CumulantPattern.of(cumulants, LEVEL) if enough else None
        lagged = np.array([pattern.direction(one) if pattern else 0.0 for one in cumulants])
        self._scores |= dict(zip(pairs, zip(likelihood, skew, lagged, strict=True), strict=True))
        count, agreement = len(pairs), likelihood @ skew / (np.linalg.norm(skew) + 1e-300)
        # Shocks are taken to lean upwards, as bursts do, unless the likelihood ratios disagree.
        lean = -1.0 if agreement < -2 else 1.0
        contrary = likelihood[likelihood * skew * lean < 0]
        if contrary @ contrary > chi2_cut(LEVEL, count):
            lean = 0.0
        weights = np.array([lean * np.linalg.norm(skew), np.linalg.norm(lagged)])
        weights /= np.linalg.norm(weights) or 1
        total = weights @ [skew, lagged]
        # In a table whose shocks are known to be skewed, half the usual size is evidence enough.
        half = float(np.sqrt(max(np.mean(total**2) - 1, 0)) / 2)
        return _TableShape(lean, pattern, weights, _cut(total, min(CUT, half)), _cut(likelihood))
