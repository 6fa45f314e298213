"""Least squares of one series on patterns, judged by how well what is left can be forecast."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats
from lagwise.prepare.patterns import Pattern, Ramp, Shift, Wave
from lagwise.prepare.rows import Rows
from lagwise.stats.least_squares import group_sums, solve

# What k slow terms leave of a random walk has about 3 k independent stretches; 5 k is rare.
_STRETCHES_PER_TERM = 5
# A cycle that the calendar lacks, seen fewer times than this, is as slow as a trend.
_FEW_TURNS = 3
# A mean square of z-scores below this is rounding error.
_EXACT = 1e-14
# χ² at 0.5%.
_LEAST_SUPPORT = 7.9
# What a fit gains by leaving nothing at all.
EXACT_GAIN = 1e9


@dataclass(frozen=True, eq=False)
class PatternFit:
    """Patterns fitted to a series, and what they leave.

    Attributes
    ----------
    blocks : tuple of ndarray
        Each pattern's centred (width, rows) columns.
    gram : ndarray
        The cross-products of the series, which comes first, and the columns.
    rest : ndarray
        The series less the patterns.
    """

    rows: Rows
    patterns: tuple[Pattern, ...]
    blocks: tuple[Floats, ...]
    gram: Floats
    coefficients: Floats
    rest: Floats

    @cached_property
    def _autoregression(self) -> tuple[Floats, Floats, int]:
        lagged = self.rows.lagged(self.rest)
        count, sums = max(lagged.shape[1], 1), lagged.sum(axis=1)
        moments = lagged @ lagged.T - sums[:, None] * (sums / count)
        # What centring leaves of equal values is rounding error, which must not be divided by.
        moments += 1e-12 * np.vdot(lagged, lagged) * np.eye(len(moments))
        whitening = np.concatenate([[1.0], -solve(moments[1:, 1:], moments[1:, 0])])
        errors = np.zeros(len(self.rest))
        errors[self.rows.forecastable] = whitening @ lagged - whitening @ sums / count
        return whitening, errors, count

    @property
    def whitening(self) -> Floats:
        """The filter of the autoregression of `rest`: 1, then minus the weight of each lag."""
        return self._autoregression[0]

    @property
    def errors(self) -> Floats:
        """That autoregression's errors, with 0 where a row cannot be forecast."""
        return self._autoregression[1]

    @cached_property
    def costs(self) -> Floats:
        """Minus twice the Gaussian and the Laplace log-likelihood of the errors."""
        _, errors, count = self._autoregression
        spreads = np.array([errors @ errors, np.abs(errors).sum() ** 2])
        return np.asarray(count * np.log(spreads + 1e-20 * len(errors)))

    @property
    def width(self) -> int:
        return len(self.coefficients)

    @cached_property
    def spread(self) -> float:
        """The sum of squares that is left."""
        return float(self.rest @ self.rest)

    @cached_property
    def variance(self) -> float:
        """The variance of the forecast errors."""
        return float(self.errors @ self.errors) / self._autoregression[2] + 1e-30

    @property
    def exact(self) -> bool:
        return self.spread <= _EXACT * len(self.rest)

    @property
    def overreaches(self) -> bool:
        """Whether the slow patterns are so many that they only trace the series' wandering."""
        slow = sum(3 if isinstance(p, Ramp) else p.width for p in self.patterns if p.slow)
        cycles = [p.cycle for p in self.patterns if isinstance(p, Wave)]
        free = (cycle for cycle in cycles if cycle not in self.rows.cycles)
        slow += 2 * sum(cycle.frequency * self.rows.span < _FEW_TURNS for cycle in free)
        if slow < 2 or self.exact:
            return False
        changes = np.diff(self.rest)
        # Under first-order memory, independent stretches per row are (1 - ρ) / (1 + ρ).
        roughness = float(changes @ changes) / (2 * self.spread)
        return len(self.rest) * roughness / max(2 - roughness, 1e-6) < _STRETCHES_PER_TERM * slow

    def gain_over(self, other: PatternFit) -> float:
        if self.exact != other.exact:
            # A pure cycle is forecast exactly by its own past too, but it is still a cycle.
            return EXACT_GAIN if self.exact else -EXACT_GAIN
        # A few outliers can buy a Gaussian gain; they cannot buy both.
        return float((other.costs - self.costs).min())

    def level_holds(self, shift: Shift) -> bool:
        """Whether many rows bear a shift out, and not one spike or the few of its decay.

        The errors on its two sides are compared by a statistic that no row can raise by over 1.
        """
        rows = self.rows
        size = next(size[0] for pattern, _, size in self.parts() if pattern == shift)
        others = [p.value for p in self.patterns if isinstance(p, Shift) and p.trial == shift.trial]
        near = rows.steps >= max((v for v in others if v < shift.value), default=rows.first)
        near &= rows.steps < min((v for v in others if v > shift.value), default=rows.last + 1)
        near &= shift.trial is None or rows.trial == shift.trial
        if self.exact or not near.any():
            return self.exact
        side = (rows.steps[near] >= shift.value) * 1.0
        side -= side.mean()
        errors = self.errors[near] + size * self.whitening.sum() * side
        errors = np.clip(errors, -np.sqrt(self.variance), np.sqrt(self.variance))
        scores = side * (errors - errors.mean())
        return bool(scores.sum() ** 2 > _LEAST_SUPPORT * (scores @ scores))

    def parts(self) -> Iterator[tuple[Pattern, Floats, Floats]]:
        """Each pattern, its columns and their coefficients."""
        start = 0
        for pattern, block in zip(self.patterns, self.blocks, strict=True):
            yield pattern, block, self.coefficients[start : start + len(block)]
            start += len(block)


class PatternFitter:
    """One series, ready to have patterns tried on it. A fit reuses the work of an earlier one."""

    def __init__(self, values: Floats, rows: Rows, by_trial: bool = False) -> None:
        self.rows, self.by_trial = rows, by_trial
        self.sizes = np.maximum(np.bincount(rows.trial), 1) if by_trial else np.array([rows.size])
        self.series = self.centred(values[None])[0]
        self.plain = self._solved((), (), np.array([[self.series @ self.series]]))

    def fit(self, patterns: Sequence[Pattern], known: PatternFit | None = None) -> PatternFit:
        """Fit `patterns`. Those that `known` has come first."""
        known, wanted = known or self.plain, dict.fromkeys(patterns)
        kept, blocks, positions, start = [], [], [0], 1
        for pattern, block in zip(known.patterns, known.blocks, strict=True):
            if pattern in wanted:
                kept.append(pattern)
                blocks.append(block)
                positions += range(start, start + len(block))
                del wanted[pattern]
            start += len(block)
        gram = known.gram[positions][:, positions]
        if wanted:
            built = [pattern.columns(self.rows.steps, self.rows.trial) for pattern in wanted]
            new = self.centred(built[0] if len(built) == 1 else np.concatenate(built))
            gram = self._bordered(gram, blocks, new)
            stops = np.cumsum([len(block) for block in built])
            blocks += [new[stop - len(one) : stop] for one, stop in zip(built, stops, strict=True)]
        return self._solved((*kept, *wanted), tuple(blocks), gram)

    def slopes(self, fit: PatternFit, columns: Floats) -> Floats:
        """The coefficients that (columns, rows) would get beside the patterns of `fit`."""
        gram = self._bordered(fit.gram, fit.blocks, self.centred(columns))
        return solve(gram[1:, 1:], gram[1:, 0])[fit.width :]

    def score(self, fit: PatternFit, pattern: Pattern) -> float:
        """The score statistic of a pattern, with the series' memory held fixed."""
        errors, score = fit.errors[self.rows.forecastable], 0.0
        for column in self.centred(pattern.columns(self.rows.steps, self.rows.trial)):
            whitened = fit.whitening @ self.rows.lagged(column)
            score += float((whitened @ errors) ** 2 / (whitened @ whitened + 1e-9)) / fit.variance
        return score

    def centred(self, columns: Floats) -> Floats:
        if not self.by_trial:
            return np.asarray(columns - columns.sum(axis=1, keepdims=True) / self.rows.size)
        sums = group_sums(columns.T, self.rows.trial, len(self.sizes)).T
        return np.asarray(columns - (sums / self.sizes)[:, self.rows.trial])

    def _bordered(self, gram: Floats, blocks: Sequence[Floats], new: Floats) -> Floats:
        size = len(gram)
        wider = np.empty((size + len(new), size + len(new)))
        wider[:size, :size], wider[size:, size:] = gram, new @ new.T
        wider[:size, size:] = np.concatenate([b @ new.T for b in (self.series[None], *blocks)])
        wider[size:, :size] = wider[:size, size:].T
        return wider

    def _solved(
        self, patterns: tuple[Pattern, ...], blocks: tuple[Floats, ...], gram: Floats
    ) -> PatternFit:
        coefficients = solve(gram[1:, 1:], gram[1:, 0]) if patterns else np.empty(0)
        rest, start = self.series.copy(), 0
        for block in blocks:
            rest -= np.dot(coefficients[start : start + len(block)], block)
            start += len(block)
        return PatternFit(self.rows, patterns, blocks, gram, coefficients, rest)
