"""Confirming doubtful patterns against the past of *all* the series.

Alone, a series can seem to have a season that is really a cycle it makes with others, as
predator and prey do, or a chance ripple that it passes on to them. Removing that would remove
evidence of links. A true pattern comes from outside, so it still helps forecasts that know what
every series did.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.stats.least_squares import group_sums, solve
from lagwise.stats.tails import chi2_cut
from lagwise.stats.windows import Timeline, spread_sample

_LAGS, _PRODUCT_ROUNDS = 2, 4
_MOST_SERIES, _MOST_ROWS, _MOST_KNOWN = 40, 50_000, 40
# A pattern that gains this much more than its price is no accident...
_SURE = 45.0
# ...unless it is a season of few cycles: a self-made cycle can keep its phase for that long.
_FEW_CYCLES = 12
_MARGIN = 12.0


@dataclass(frozen=True)
class Sighting:
    """A pattern in one series, with what it gains there and the price that it had to beat."""

    series: int
    pattern: Pattern
    gain: float
    price: float


def confirmed(
    sightings: list[Sighting],
    candidates: list[int],
    scaled: Callable[[int], Floats],
    timeline: Timeline,
    groups: Ints,
    periods: tuple[float, ...],
) -> list[Sighting]:
    """The sightings that are beyond doubt, or that help to forecast the `candidates` jointly."""
    span = int(np.ptp(timeline.steps)) + 1

    def is_sure(sighting: Sighting) -> bool:
        pattern = sighting.pattern
        if pattern.kind == "seasons":
            if any(abs(pattern.value - 1 / period) * span < 0.25 for period in periods):
                return True
            if pattern.value * span <= _FEW_CYCLES and span < 20 * _FEW_CYCLES:
                return False
        # Each trial's own line was judged together with the others'.
        of_trial = pattern.kind == "trends" and pattern.trial is not None
        return of_trial or sighting.gain > _SURE + sighting.price

    ranked = sorted(sightings, key=lambda sighting: -sighting.gain)
    known = {s.pattern.family(span): s.pattern for s in reversed(ranked) if is_sure(s)}
    doubtful = [s for s in ranked if s.pattern.family(span) not in known]
    if not doubtful:
        return sightings
    rows = spread_sample(timeline.rows(_LAGS), _MOST_ROWS)
    most = int(np.clip(len(rows) // 10, 1, _MOST_SERIES))
    series = list(dict.fromkeys([s.series for s in doubtful] + candidates))[:most]
    forecast = _JointForecast(np.column_stack([*map(scaled, series)]), timeline, groups, rows)
    forecast.include(list(known.values())[-_MOST_KNOWN:])
    judged = set(known)
    for sighting in doubtful:
        family, width = sighting.pattern.family(span), sighting.pattern.width
        if family not in judged:
            judged.add(family)
            by_chance = chi2_cut(0.05, width * (len(series) - 1)) if len(series) > 1 else 0.0
            beside = [
                other.pattern
                for other in doubtful
                if other.series == sighting.series and other.pattern.family(span) not in judged
            ]
            if forecast.gain(sighting.pattern, beside) > sighting.price + _MARGIN + by_chance:
                known[family] = sighting.pattern
                forecast.include([sighting.pattern])
    return [sighting for sighting in sightings if sighting.pattern.family(span) in known]


class _JointForecast:
    """A vector autoregression with some products and patterns, and its errors."""

    def __init__(self, values: Floats, timeline: Timeline, groups: Ints, rows: Ints) -> None:
        self.steps, self.trial, self.groups = (
            timeline.steps[rows],
            timeline.trial[rows],
            groups[rows],
        )
        filled = timeline.fill_from_past(values)
        past = timeline.window(filled, rows, range(1, _LAGS + 1)).reshape(len(rows), -1)
        self.design, self.targets = np.empty((len(rows), 0)), self._centred(filled[rows])
        self._add(self._centred(past))
        self._add_products(past[:, : values.shape[1]])

    def include(self, patterns: list[Pattern]) -> None:
        self._add(self._columns(patterns))

    def gain(self, pattern: Pattern, beside: list[Pattern]) -> float:
        """Twice the log-likelihood that `pattern` adds to those `beside` it, over all series."""
        return self._gain([pattern, *beside]) - self._gain(beside)

    def _gain(self, patterns: list[Pattern]) -> float:
        columns = self._rest(self._columns(patterns))
        cross = columns.T @ self.errors
        explained = np.sum(cross * solve(columns.T @ columns, cross), axis=0)
        share = explained / (np.sum(self.errors**2, axis=0) + 1e-8 * len(columns))
        freedom = len(columns) - self.design.shape[1]
        return float(-freedom * np.log1p(-np.minimum(share, 1 - 1e-12)).sum())

    def _add_products(self, last: Floats) -> None:
        """Products of last values: without them, nonlinear dynamics would pass for patterns."""
        first, second = np.triu_indices(last.shape[1])
        sample = slice(None, None, max(len(last) // 1000, 1))
        products = last[sample, first] * last[sample, second]
        products -= products.mean(axis=0)
        each_round = min(len(last) // (6 * _PRODUCT_ROUNDS), last.shape[1])
        for _ in range(_PRODUCT_ROUNDS):
            design = self.design[sample]
            fresh = products - design @ solve(design.T @ design, design.T @ products)
            errors = self.errors[sample] / (np.linalg.norm(self.errors[sample], axis=0) + 1e-12)
            use = np.abs(errors.T @ fresh).max(axis=0) / (np.linalg.norm(fresh, axis=0) + 1e-3)
            best = np.argsort(-use, kind="stable")[:each_round]
            self._add(self._centred(last[:, first[best]] * last[:, second[best]]))

    def _add(self, columns: Floats) -> None:
        self.design = np.hstack([self.design, columns])
        self.gram = self.design.T @ self.design
        self.errors = self._rest(self.targets)

    def _columns(self, patterns: list[Pattern]) -> Floats:
        return self._centred(pattern_matrix(patterns, self.steps, self.trial))

    def _centred(self, columns: Floats) -> Floats:
        sizes = np.maximum(np.bincount(self.groups), 1)
        return (
            columns - (group_sums(columns, self.groups, len(sizes)) / sizes[:, None])[self.groups]
        )

    def _rest(self, columns: Floats) -> Floats:
        return columns - self.design @ solve(self.gram, self.design.T @ columns)
