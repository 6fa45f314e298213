"""Finding the patterns of one series.

Least squares alone sees trends, seasons and shifts in any persistent series. So it only
*proposes* them; a pattern is kept if removing it leaves a series that its own past forecasts
better than before.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from lagwise.arrays import Floats, Ints
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.stats.least_squares import group_sums, solve
from lagwise.stats.tails import chi2_cut
from lagwise.stats.windows import Timeline

_MOST_DEGREE = 6
_MOST_COLUMNS = 48
_LEAST_CYCLES = 1.5
_SHORTEST_LEVEL = 4
# Two shifts or a shift and a trend can hide each other, so the search goes on this far past
# its last improvement.
_PATIENCE = 2


@dataclass(frozen=True)
class Fit:
    """Patterns fitted to a series, and what they leave.

    `costs` are minus twice the Gaussian and the Laplace log-likelihood of the forecast errors.
    """

    patterns: tuple[Pattern, ...]
    columns: Floats
    coefficients: Floats
    rest: Floats
    memory: Floats
    errors: Floats
    costs: Floats

    def gain_over(self, other: Fit) -> float:
        # A few outliers can buy a Gaussian gain; they cannot buy both.
        return float(np.min(other.costs - self.costs))


class PatternSearch:
    """The observed rows of one series, ready to have patterns tried on them."""

    def __init__(self, series: Floats, timeline: Timeline, by_trial: bool = False) -> None:
        observed = ~np.isnan(series)
        self.steps, self.trial = timeline.steps[observed], timeline.trial[observed]
        self.size = len(self.steps)
        self.by_trial = by_trial
        self.groups = self.trial if by_trial else np.zeros(self.size, dtype=int)
        self.group_sizes = np.maximum(np.bincount(self.groups), 1)
        self.series = self._centred(series[observed][:, None])[:, 0]
        self.first, self.last = int(self.steps.min()), int(self.steps.max())
        self.order = int(np.clip(min(self.size // 15, timeline.typical_run // 8), 1, 4))
        # Readings on either side of a gap count as neighbours here: it only has to be roughly so.
        self.forecastable = np.flatnonzero(self.trial[self.order :] == self.trial[: -self.order])
        self.plain = self.fit(())

    def fit(self, patterns: Sequence[Pattern], known: Fit | None = None) -> Fit:
        """Fit `patterns`, after those of `known` if given."""
        columns = self._centred(pattern_matrix(patterns, self.steps, self.trial))
        if known is not None:
            patterns, columns = (*known.patterns, *patterns), np.hstack([known.columns, columns])
        return self._fit_columns(tuple(patterns), columns)

    def find(self, kinds: Collection[str]) -> tuple[Fit, list[float]]:
        """Add the best proposal while that pays, then drop what no longer does.

        Returns the fit, and the gain of each of its patterns.
        """
        best = current = self.plain
        room = min(_MOST_COLUMNS, self.size // 8)
        misses = 0
        while misses < _PATIENCE and current.columns.shape[1] < room and not self._exact(current):
            tried = [self.fit(extra, current) for extra in self._proposals(current, kinds)]
            if not tried:
                break
            choice = max(tried, key=lambda fit: self._profit(fit, current))
            if self._profit(choice, current) <= 0:
                choice = min(tried, key=lambda fit: float(fit.rest @ fit.rest))
                shrinkage = (choice.rest @ choice.rest) / (current.rest @ current.rest)
                if shrinkage > np.exp(-self.price(choice.patterns[-1]) / self.size):
                    break
            current = self._tune_seasons(choice)
            best, misses = (current, 0) if self._profit(current, best) > 0 else (best, misses + 1)
        return self._prune(best)

    def adopt(self, fit: Fit, offers: Sequence[Pattern]) -> Fit:
        """Add those of `offers` that help. They were not searched for, so they cost less."""
        remaining = [offer for offer in offers if not self.has_like(fit.patterns, offer)]
        while remaining and fit.columns.shape[1] < min(2 * _MOST_COLUMNS, self.size // 6):
            gains = self._quick_gains(fit, remaining)
            useful = [
                remaining[k]
                for k in np.argsort(-gains, kind="stable")
                if gains[k] > 4 + 2 * remaining[k].width
            ]
            if not useful or self._exact(fit):
                break
            # Seasons at different frequencies are nearly orthogonal, so they can go in together.
            chosen = useful[:1]
            for offer in useful[1 : self.size // 30]:
                if offer.kind == "seasons" and not self.has_like(chosen, offer):
                    chosen.append(offer)
            wider = self.fit(chosen, fit)
            fit = wider if fit.costs[0] - wider.costs[0] > 4 * len(chosen) else fit
            remaining = [offer for offer in useful if not self.has_like(chosen, offer)]
        return fit

    def has_like(self, patterns: Sequence[Pattern], pattern: Pattern) -> bool:
        """Whether `patterns` holds one that these rows could not tell from `pattern`."""
        near = 0.5 / (self.last - self.first + 1) if pattern.kind == "seasons" else 0.5
        return any(
            (other.kind, other.trial) == (pattern.kind, pattern.trial)
            and abs(other.value - pattern.value) < near
            for other in patterns
        )

    def price(self, pattern: Pattern) -> float:
        """The gain that chance alone rarely gives, with the search for time or period counted."""
        if pattern.kind == "trends":
            return 11.0 if pattern.value == 1 else 9.0
        return 2 * np.log(self.size) + 9

    def levels_differ(self, pooled: PatternSearch) -> bool:
        """Whether this search, with a level per trial, fits better than the pooled one."""
        gain = pooled.plain.costs[0] - self.plain.costs[0]
        return bool(gain > chi2_cut(0.01, len(self.group_sizes) - 1))

    def _profit(self, fit: Fit, before: Fit) -> float:
        price = sum(map(self.price, fit.patterns)) - sum(map(self.price, before.patterns))
        return fit.gain_over(before) - price

    def _exact(self, fit: Fit) -> bool:
        return bool(fit.rest @ fit.rest <= 1e-16 * self.size)

    def _centred(self, columns: Floats) -> Floats:
        means = group_sums(columns, self.groups, len(self.group_sizes)) / self.group_sizes[:, None]
        return columns - (means[self.groups] if self.by_trial else means)

    def _fit_columns(self, patterns: tuple[Pattern, ...], columns: Floats) -> Fit:
        coefficients = solve(columns.T @ columns, columns.T @ self.series)
        rest = self.series - columns @ coefficients
        lagged = self._lagged(rest)
        lagged -= lagged.sum(axis=1, keepdims=True) / max(lagged.shape[1], 1)
        gram = lagged @ lagged.T
        memory = solve(gram[1:, 1:], gram[1:, 0])
        errors = lagged[0] - memory @ lagged[1:]
        spreads = np.array([errors @ errors, np.abs(errors).sum() ** 2])
        costs = len(errors) * np.log(spreads + 1e-20 * self.size)
        return Fit(patterns, columns, coefficients, rest, memory, errors, costs)

    def _lagged(self, values: Floats) -> Floats:
        """(1 + order, forecastable rows, ...): the values, then each of their lags."""
        lags = np.array(
            [values[self.order - lag : self.size - lag] for lag in range(self.order + 1)]
        )
        return lags if lags.shape[1] == len(self.forecastable) else lags[:, self.forecastable]

    def _quick_gains(self, fit: Fit, offers: Sequence[Pattern]) -> Floats:
        """Each offer's score statistic, with the series' memory held fixed."""
        variance = fit.errors @ fit.errors / max(len(fit.errors), 1) + 1e-300
        gains = np.zeros(len(offers))
        for k, offer in enumerate(offers):
            for column in self._centred(pattern_matrix([offer], self.steps, self.trial)).T:
                whitened = np.r_[1.0, -fit.memory] @ self._lagged(column)
                gains[k] += (whitened @ fit.errors) ** 2 / (whitened @ whitened + 1e-9) / variance
        return gains

    def _proposals(self, fit: Fit, kinds: Collection[str]) -> list[tuple[Pattern, ...]]:
        found: list[tuple[Pattern, ...]] = []
        if "trends" in kinds:
            used = {pattern.value for pattern in fit.patterns if pattern.kind == "trends"}
            degrees = [d for d in range(1, _MOST_DEGREE + 1) if d not in used][:2]
            trends = tuple(Pattern("trends", d, self.first, self.last) for d in degrees)
            found += [trends[: k + 1] for k in range(len(trends))]
        # Strong patterns show in what is left; weak ones only once its memory is removed.
        whitened = np.zeros(self.size)
        whitened[self.forecastable + self.order] = fit.errors
        if "shifts" in kinds:
            jumps = np.convolve(whitened, np.r_[1.0, -fit.memory][::-1])[self.order :]
            found += [self._best_shift(fit.rest), self._best_shift(jumps, fit.memory)]
        if "seasons" in kinds:
            found += [self._best_season(fit.rest), self._best_season(whitened)]
        return [extra for extra in dict.fromkeys(found) if extra]

    def _by_step(self, values: Floats | None) -> tuple[Floats, Ints]:
        """Totals over the trials at each step that occurs, and those steps."""
        if self.trial[0] == self.trial[-1]:
            return np.ones(self.size) if values is None else values, self.steps
        steps, slot = np.unique(self.steps, return_inverse=True)
        return np.bincount(slot, values).astype(float), steps

    def _best_shift(self, values: Floats, memory: Floats | None = None) -> tuple[Pattern, ...]:
        totals, steps = self._by_step(values)
        if len(steps) <= 2 * _SHORTEST_LEVEL:
            return ()
        counts = self._by_step(None)[0]
        before = np.cumsum(counts)[:-1]
        spread = before * (self.size - before) / self.size
        if memory is not None:
            # Whitened, a shift is a pulse followed by a smaller shift.
            response = np.cumsum(np.r_[1.0, -memory])
            spread = spread * response[-1] ** 2 + counts[1:] * (response[:-1] @ response[:-1])
        gains = np.cumsum(totals)[:-1] ** 2 / spread
        inner = gains[_SHORTEST_LEVEL - 1 : len(gains) - _SHORTEST_LEVEL + 1]
        return (Pattern("shifts", int(steps[int(inner.argmax()) + _SHORTEST_LEVEL])),)

    def _best_season(self, values: Floats) -> tuple[Pattern, ...]:
        span = self.last - self.first + 1
        if span > 20 * self.size or span < 8:
            return ()
        length = fft.next_fast_len((4 if span < 100_000 else 2) * span, real=True)
        by_step = np.bincount(self.steps - self.first, values).astype(np.float32)
        power = np.abs(fft.rfft(by_step, length))
        lowest = int(np.ceil(_LEAST_CYCLES * length / span))
        return (Pattern("seasons", (lowest + int(power[lowest:].argmax())) / length),)

    def _tune_seasons(self, fit: Fit) -> Fit:
        """Move the frequencies off the transform's grid, by Gauss-Newton steps."""
        starts = np.cumsum([0, *(pattern.width for pattern in fit.patterns)])
        seasons = [k for k, pattern in enumerate(fit.patterns) if pattern.kind == "seasons"]
        span = self.last - self.first + 1
        elapsed = 2 * np.pi * (self.steps - (self.first + self.last) / 2) / span
        for _ in range(3 if seasons else 0):
            at = starts[seasons]
            cosine, sine = fit.coefficients[at], fit.coefficients[at + 1]
            slopes = (sine * fit.columns[:, at] - cosine * fit.columns[:, at + 1]) * elapsed[
                :, None
            ]
            design = np.hstack([fit.columns, self._centred(slopes)])
            moves = solve(design.T @ design, design.T @ self.series)[-len(seasons) :]
            patterns = list(fit.patterns)
            for k, move in zip(seasons, np.clip(moves, -0.25, 0.25), strict=True):
                frequency = np.clip(patterns[k].value + move / span, _LEAST_CYCLES / span, 0.5)
                frequency = 0.5 if (0.5 - frequency) * span < 0.25 else frequency
                patterns[k] = replace(patterns[k], value=float(frequency))
            tuned = self.fit(patterns)
            gain = fit.costs[0] - tuned.costs[0]
            fit = tuned if gain > 0 else fit
            if gain < 1:
                break
        return fit

    def _prune(self, fit: Fit) -> tuple[Fit, list[float]]:
        gains: list[float] = []
        for k in reversed(range(len(fit.patterns))):
            start = sum(pattern.width for pattern in fit.patterns[:k])
            dropped = np.arange(start, start + fit.patterns[k].width)
            patterns = fit.patterns[:k] + fit.patterns[k + 1 :]
            narrower = self._fit_columns(patterns, np.delete(fit.columns, dropped, axis=1))
            if self._profit(fit, narrower) < 0:
                fit = narrower
            else:
                gains.insert(0, fit.gain_over(narrower))
        return fit, gains
