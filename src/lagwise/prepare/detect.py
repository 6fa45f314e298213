"""Finding the patterns of one series.

Least squares alone sees trends, seasons and shifts in any persistent series. So it only
*proposes* them; a pattern is kept if removing it leaves a series that its own past forecasts
better than before.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from lagwise.arrays import Floats
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.prepare.propose import LEAST_CYCLES, Proposer
from lagwise.stats.least_squares import group_sums, solve
from lagwise.stats.tails import chi2_cut
from lagwise.stats.windows import Timeline

_STRETCHES_PER_TERM = 5
# Each pattern added refits the others, so a long series gets fewer columns.
_MOST_COLUMNS, _MOST_CELLS, _COLUMNS_IF_LONG = 56, 2_500_000, 16
_LEAST_ROWS_FOR_A_LINE = 8
# Two shifts or a shift and a trend can hide each other, so the search goes on this far past
# its last improvement.
_PATIENCE = 2
# Only a pattern that leaves less than this share of the variance can be hiding another.
_HIDING = 0.88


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

    @property
    def overreaches(self) -> bool:
        """Whether the trends and shifts are so many that they merely trace the series' wandering.

        What is left of a random walk after k slow terms has about 3 k independent stretches.
        """
        slow = sum(pattern.width for pattern in self.patterns if pattern.kind != "seasons")
        if slow < 2:
            return False
        changes, spread = np.diff(self.rest), self.rest @ self.rest
        # Under first-order memory, independent stretches per row are (1 - ρ) / (1 + ρ).
        roughness = float(changes @ changes / (2 * spread + 1e-300))
        stretches = len(self.rest) * roughness / max(2 - roughness, 1e-6)
        return bool(stretches < _STRETCHES_PER_TERM * slow and spread > 1e-16 * len(self.rest))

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
        affordable = max(_MOST_CELLS // self.size, _COLUMNS_IF_LONG)
        self.room = max(min(_MOST_COLUMNS, self.size // 7, affordable), 2)
        self.proposer = Proposer(self.steps, self.trial)
        self.plain = self.fit(())

    def fit(self, patterns: Sequence[Pattern], known: Fit | None = None) -> Fit:
        """Fit `patterns`, after those of `known` if given."""
        if known is not None and any(pattern.kind == "trends" for pattern in patterns):
            # A wider trend contains the narrower one, and takes its place.
            replaced = {pattern.trial for pattern in patterns if pattern.kind == "trends"}
            kept = [p for p in known.patterns if p.kind != "trends" or p.trial not in replaced]
            return self.fit([*kept, *patterns])
        columns = self._centred(pattern_matrix(patterns, self.steps, self.trial))
        if known is not None and known.patterns:
            patterns, columns = (*known.patterns, *patterns), np.hstack([known.columns, columns])
        return self._fit_columns(tuple(patterns), columns)

    def find(self, kinds: Collection[str]) -> tuple[Fit, list[float]]:
        """Add the best proposal while that pays, then drop what no longer does.

        Returns the fit, and the gain of each of its patterns.
        """
        best = current = self.plain
        misses = 0
        while misses < _PATIENCE and not self._exact(current):
            if (choice := self._next(current, kinds)) is None:
                break
            current = self._tune_seasons(choice)
            best, misses = (current, 0) if self._profit(current, best) > 0 else (best, misses + 1)
        return self._prune(best)

    def adopt(self, fit: Fit, offers: Sequence[Pattern]) -> Fit:
        """Add those of `offers` that help. They were not searched for, so they cost less."""
        remaining = [offer for offer in offers if not self.has_like(fit.patterns, offer)]
        while remaining and fit.columns.shape[1] < min(2 * self.room, self.size // 5):
            gains = self._quick_gains(fit, remaining)
            useful = [
                remaining[k]
                for k in np.argsort(-gains, kind="stable")
                if gains[k] > 4 + 2 * remaining[k].width or remaining[k].kind == "trends"
            ]
            if not useful or self._exact(fit):
                break
            # Seasons at different frequencies are nearly orthogonal, so they can go in together.
            chosen = useful[:1]
            for offer in useful[1 : self.room // 4]:
                if offer.kind == "seasons" and not self.has_like(chosen, offer):
                    chosen.append(offer)
            wider = self.fit(chosen, fit)
            added = wider.columns.shape[1] - fit.columns.shape[1]
            helps = fit.costs[0] - wider.costs[0] > 2 + 2.5 * added
            fit = wider if helps and not wider.overreaches else fit
            left = (offer for offer in useful if offer not in chosen)
            remaining = [offer for offer in left if not self.has_like(fit.patterns, offer)]
        return fit

    def has_like(self, patterns: Sequence[Pattern], pattern: Pattern) -> bool:
        """Whether `patterns` holds one that these rows could not tell from `pattern`."""
        if pattern.kind == "trends":
            alike = (p for p in patterns if (p.kind, p.trial) == (pattern.kind, pattern.trial))
            return any(other.value >= pattern.value for other in alike)
        near = 0.5 / (self.last - self.first + 1) if pattern.kind == "seasons" else 0.5
        return any(
            (other.kind, other.trial) == (pattern.kind, pattern.trial)
            and abs(other.value - pattern.value) < near
            for other in patterns
        )

    def price(self, pattern: Pattern) -> float:
        """The gain that chance alone rarely gives, with the search for time or period counted."""
        if pattern.kind == "trends":
            return 5.0 + 5.0 * pattern.width
        return 2 * np.log(self.size) + (6 if pattern.kind == "seasons" else 2)

    def trial_slopes(self, fit: Fit, had_levels: bool) -> Fit | None:
        """The patterns of `fit` with a level and a line in each trial, if that pays."""
        trials = np.flatnonzero(np.bincount(self.trial) >= _LEAST_ROWS_FOR_A_LINE).tolist()
        lines = [Pattern("trends", 1, self.first, self.last, trial) for trial in trials]
        wider = self.fit([*fit.patterns, *lines])
        added = len(lines) + (0 if had_levels else len(self.group_sizes))
        pays = lines and wider.gain_over(fit) > chi2_cut(0.01, added)
        return wider if pays and not wider.overreaches else None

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
        rest = self.series - np.dot(columns, coefficients)
        lagged = self._lagged(rest)
        rows = max(len(self.forecastable), 1)
        sums = np.array([lag.sum() for lag in lagged])
        gram = np.empty((len(lagged), len(lagged)))
        for a, b in combinations_with_replacement(range(len(lagged)), 2):
            gram[a, b] = gram[b, a] = lagged[a] @ lagged[b] - sums[a] * sums[b] / rows
        memory = solve(gram[1:, 1:], gram[1:, 0])
        errors = self._whitened(rest, memory)
        errors -= errors.sum() / rows
        spreads = np.array([errors @ errors, np.abs(errors).sum() ** 2])
        costs = len(errors) * np.log(spreads + 1e-20 * self.size)
        return Fit(patterns, columns, coefficients, rest, memory, errors, costs)

    def _lagged(self, values: Floats) -> list[Floats]:
        """The values and each of their lags, on the forecastable rows; no copies in one trial."""
        lags = (values[self.order - lag : self.size - lag] for lag in range(self.order + 1))
        return [self._usable(lag) for lag in lags]

    def _whitened(self, values: Floats, memory: Floats) -> Floats:
        return self._usable(np.convolve(values, np.concatenate([[1.0], -memory]), mode="valid"))

    def _usable(self, values: Floats) -> Floats:
        return values if len(values) == len(self.forecastable) else values[self.forecastable]

    def _quick_gains(self, fit: Fit, offers: Sequence[Pattern]) -> Floats:
        """Each offer's score statistic, with the series' memory held fixed."""
        variance = fit.errors @ fit.errors / max(len(fit.errors), 1) + 1e-300
        gains = np.zeros(len(offers))
        for k, offer in enumerate(offers):
            for column in self._centred(pattern_matrix([offer], self.steps, self.trial)).T:
                whitened = self._whitened(column, fit.memory)
                gains[k] += (whitened @ fit.errors) ** 2 / (whitened @ whitened + 1e-9) / variance
        return gains

    def _next(self, current: Fit, kinds: Collection[str]) -> Fit | None:
        """The most profitable proposal or, if none pays, one large enough to be hiding another."""
        paying: Fit | None = None
        largest = current
        for extra in self._proposals(current, kinds):
            if current.columns.shape[1] + sum(pattern.width for pattern in extra) > self.room:
                continue
            fit = self.fit(extra, current)
            if not fit.overreaches:
                paying = fit if self._profit(fit, paying or current) > 0 else paying
                largest = fit if fit.rest @ fit.rest < largest.rest @ largest.rest else largest
        if paying is not None or largest is current:
            return paying
        shrinkage = (largest.rest @ largest.rest) / (current.rest @ current.rest)
        by_chance = np.exp(-self.price(largest.patterns[-1]) / self.size)
        return largest if shrinkage < min(_HIDING, by_chance) else None

    def _proposals(self, fit: Fit, kinds: Collection[str]) -> list[tuple[Pattern, ...]]:
        # Strong patterns show in what is left; weak ones only once its memory is removed.
        whitened = np.zeros(self.size)
        whitened[self.forecastable + self.order] = fit.errors
        propose, found = self.proposer, []
        if "trends" in kinds:
            now = max((p.width for p in fit.patterns if p.kind == "trends"), default=0)
            found += propose.trends(fit.rest, now, self.price)
        if "shifts" in kinds:
            jumps = np.convolve(whitened, np.r_[1.0, -fit.memory][::-1])[self.order :]
            found += [*propose.shifts(fit.rest), propose.jump(jumps, fit.memory)]
        if "seasons" in kinds:
            found += [propose.season(fit.rest), propose.season(whitened)]
        return [extra for extra in dict.fromkeys(found) if extra]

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
                frequency = np.clip(patterns[k].value + move / span, LEAST_CYCLES / span, 0.5)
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
