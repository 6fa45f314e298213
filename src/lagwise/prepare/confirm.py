"""Confirming doubtful patterns against the past of *all* the series.

Alone, a series can seem to have a season that is really a cycle it makes with others, as
predator and prey do, or a chance ripple that it passes on to them. Removing that would remove
evidence of links. A true pattern comes from outside, so it still helps forecasts that know what
every series did.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.prepare.pattern_fit import EXACT_GAIN
from lagwise.prepare.patterns import (
    Pattern,
    Seasonal,
    SpecialDay,
    Template,
    Trend,
    pattern_matrix,
    within,
)
from lagwise.prepare.penalties import MARGIN, Penalties
from lagwise.prepare.rows import Rows
from lagwise.stats.least_squares import solve
from lagwise.stats.regression import Regression
from lagwise.stats.selection import forward_selection
from lagwise.stats.significance import chi2_cut
from lagwise.stats.windows import Timeline, spread_sample

_LAGS, _PRODUCTS_EACH = 2, 4
_MOST_SERIES, _MOST_ROWS, _MOST_KNOWN, _ROWS_FOR_PRODUCTS = 40, 20_000, 40, 1000
# Memory that the autoregression misses inflates a gain, but hardly by this factor.
_SURE = 3.0

# A cycle that the series make themselves can keep its phase for about this many turns.
_FEW_CYCLES, _MOST_DRIFT = 20, 8
# Others can stand in for a little of a true pattern that was missed, but not for this much more.
_DRIVEN = 0.7


@dataclass(frozen=True)
class Sighting:
    """A pattern in one series, or the parts of one season.

    It has a gain and a penalty there, and leaves forecast errors of some `variance`.
    """

    series: int
    patterns: tuple[Pattern, ...]
    gain: float
    penalty: float
    variance: float

    @property
    def lead(self) -> Pattern:
        """The pattern that the search found first."""
        return self.patterns[0]


def confirmed(
    sightings: list[Sighting],
    candidates: list[int],
    scaled: Callable[[int], Floats],
    timeline: Timeline,
    groups: Ints,
    rows: Rows,
) -> list[Sighting]:
    """The sightings that are beyond doubt, or that help to forecast the `candidates` jointly."""
    span, ranked = rows.span, sorted(sightings, key=lambda sighting: -sighting.gain)
    known: dict[Hashable, Sighting] = {}
    doubtful: dict[Hashable, Sighting] = {}
    for sighting in ranked:
        (known if _is_sure(sighting, rows) else doubtful).setdefault(
            sighting.lead.family(span), sighting
        )
    doubtful = {family: sighting for family, sighting in doubtful.items() if family not in known}
    if not doubtful:
        return sightings
    sample = spread_sample(timeline.rows(_LAGS), _MOST_ROWS)
    most = int(np.clip(len(sample) // 10, 1, _MOST_SERIES))
    series = list(dict.fromkeys([s.series for s in doubtful.values()] + candidates))[:most]
    given = within(
        [p for s in known.values() for p in s.patterns], min(_MOST_KNOWN, len(sample) // 5)
    )
    values = np.column_stack([*map(scaled, series)])
    trials = {family: _tested_parts(sighting) for family, sighting in doubtful.items()}
    forecast = _JointForecast(values, timeline, groups, sample, given, trials)
    accepted: list[Hashable] = []
    waiting = list(doubtful)
    for family, sighting in doubtful.items():
        waiting.remove(family)
        width = sum(pattern.width for pattern in trials[family])
        by_chance = chi2_cut(0.05, width * (len(series) - 1)) if len(series) > 1 else 0.0
        # The series was chosen for its gain, which the others' pasts can raise by chance too.
        penalty = (Penalties(rows).total(trials[family]) + 2 * MARGIN) * len(sample) / rows.size
        beside = [other for other in waiting if doubtful[other].series == sighting.series]
        gain = forecast.gain([family, *accepted, *beside]) - forecast.gain(accepted + beside)
        # Where the past of the others forecasts a series better than the pattern does, the series
        # is largely their work, and so may be what looks like a pattern in it.
        ratios = [
            forecast.variance[series.index(other.series)] / (other.variance + 1e-300)
            for other in ranked
            if other.series in series and other.lead.family(span) == family
        ]
        driven = not ratios or np.median(ratios) < _DRIVEN
        if gain > (penalty + by_chance) * (_SURE if driven else 1):
            accepted.append(family)
    return [s for s in sightings if s.lead.family(span) in {*known, *accepted}]


def _is_sure(sighting: Sighting, rows: Rows) -> bool:
    lead = sighting.lead
    if sighting.gain >= EXACT_GAIN:
        return True
    if isinstance(lead, SpecialDay):
        return sighting.gain > sighting.penalty + MARGIN
    if isinstance(lead, Seasonal):
        if lead.cycle in rows.cycles or isinstance(lead, Template):
            return True
        if lead.value * rows.span <= _FEW_CYCLES:
            return False
    # Each trial's own line was judged together with the others'.
    of_trial = isinstance(lead, Trend) and lead.trial is not None
    return of_trial or sighting.gain > _SURE * sighting.penalty


def _tested_parts(sighting: Sighting) -> Sequence[Pattern]:
    """A season's waves and their first degrees of drift: with more, any cycle would pass."""
    return [p for p in sighting.patterns if getattr(p, "degree", 0) <= _MOST_DRIFT]


class _JointForecast:
    """A vector autoregression with some products, on which sets of patterns can be tried."""

    def __init__(
        self,
        values: Floats,
        timeline: Timeline,
        groups: Ints,
        rows: Ints,
        given: Sequence[Pattern],
        trials: dict[Hashable, Sequence[Pattern]],
    ) -> None:
        steps, trial, groups = timeline.steps[rows], timeline.trial[rows], groups[rows]
        filled = timeline.fill_from_past(values)
        past = timeline.window(filled, rows, range(1, _LAGS + 1)).reshape(len(rows), -1)
        design, targets = np.hstack([past, pattern_matrix(given, steps, trial)]), filled[rows]
        design = np.hstack([design, _products(past[:, : values.shape[1]], design, targets, groups)])
        fit = Regression(design, targets, groups=groups)
        columns = pattern_matrix([p for parts in trials.values() for p in parts], steps, trial)
        columns = fit.residualise(columns)
        widths = [sum(pattern.width for pattern in parts) for parts in trials.values()]
        self.places = dict(
            zip(trials, np.split(np.arange(sum(widths)), np.cumsum(widths)), strict=False)
        )
        self.gram, self.cross = columns.T @ columns, columns.T @ fit.residuals
        self.spreads = np.sum(fit.residuals**2, axis=0) + 1e-8 * len(rows)
        self.freedom, self.variance = max(fit.freedom, 1), fit.variance

    def gain(self, families: Sequence[Hashable]) -> float:
        """Twice the log-likelihood that their patterns add, over all the series."""
        if not families:
            return 0.0
        at = np.concatenate([self.places[family] for family in families])
        explained = np.sum(
            self.cross[at] * solve(self.gram[np.ix_(at, at)], self.cross[at]), axis=0
        )
        return float(
            -self.freedom * np.log1p(-np.minimum(explained / self.spreads, 1 - 1e-12)).sum()
        )


def _products(last: Floats, design: Floats, targets: Floats, groups: Ints) -> Floats:
    """Products of last values: without them, nonlinear dynamics would pass for patterns."""
    first, second = np.triu_indices(last.shape[1])
    sample = slice(None, None, max(len(last) // _ROWS_FOR_PRODUCTS, 1))
    linear = Regression(design[sample], targets[sample], groups=groups[sample])
    products = linear.residualise(last[sample][:, first] * last[sample][:, second])
    penalty = 2 * np.log(len(first)) + 4
    scores = (linear.residuals.T @ products) ** 2 / (np.sum(products**2, axis=0) + 1e-9)
    bent = np.flatnonzero(scores.max(axis=1) > penalty * linear.variance)
    picks = [
        forward_selection(products, linear.residuals[:, k], penalty, _PRODUCTS_EACH) for k in bent
    ]
    by_rank = [pick[rank] for rank in range(_PRODUCTS_EACH) for pick in picks if rank < len(pick)]
    chosen = list(dict.fromkeys(by_rank))[: len(last) // 5]
    return last[:, first[chosen]] * last[:, second[chosen]]
