"""Which of two series that move together within a step is the cause.

Each kind of evidence is a z-score, positive for first → second, and is about N(0, 1) where it
has nothing to say. Only significant evidence counts, so a pair without any has no direction.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.least_squares import solve
from lagwise.stats.non_gaussian import (
    CumulantPattern,
    lagged_cumulants,
    likelihood_ratio,
    skewness_difference,
    window_ends,
)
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
_LEAST_ROWS, _MOST_ROWS = 30, 20_000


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
