"""Fitting the preparation: each treatment is applied only where the data show the need."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.panel import Panel
from lagwise.errors import DataError, SettingError
from lagwise.prepare.confirm import Sighting, confirmed
from lagwise.prepare.describe import describe_treatments
from lagwise.prepare.detect import Fit, PatternSearch
from lagwise.prepare.patterns import Pattern, pattern_matrix
from lagwise.prepare.preparation import Preparation, Treatment
from lagwise.prepare.profile import seasonal_profile
from lagwise.prepare.stuck import stuck_rows
from lagwise.stats.unit_roots import integration_order
from lagwise.stats.windows import Timeline

TREATMENTS = ("trends", "seasons", "shifts", "trial-levels", "unit-roots", "stuck-values")
Adjust = bool | str | Collection[str]

_LEAST_ROWS = 12
_MOST_OFFERS = 24
_HARMONICS = 12
# Trials are also searched one by one if they are few, and long enough to show a pattern.
_MOST_TRIALS_APART, _LEAST_ROWS_APART = 20, 50


def fit_preparation(panel: Panel, adjust: Adjust = True) -> Preparation:
    """Scale each series, and find its trial levels, patterns and unit roots."""
    wanted = chosen_treatments(adjust)
    timeline = Timeline(panel.trial, panel.steps)
    treatments = [_scaling(panel, series, wanted) for series in range(panel.n_series)]

    def scaled(series: int) -> Floats:
        return treatments[series].scaled(panel.values[:, series])

    observed = np.count_nonzero(~np.isnan(panel.values), axis=0)
    treatable = [
        position
        for position, series in enumerate(panel.series)
        if wanted and series.kind != "categorical" and observed[position] >= _LEAST_ROWS
    ]
    found = {series: _sightings(series, scaled(series), timeline, wanted) for series in treatable}
    any_by_trial = any(by_trial for _, by_trial in found.values())
    sightings = confirmed(
        [sighting for seen, _ in found.values() for sighting in seen],
        sorted(treatable, key=panel.names.__getitem__),
        scaled,
        timeline,
        groups=timeline.trial * any_by_trial,
        periods=panel.clock.periods if panel.clock else (),
    )
    offers = _offers(sightings, len(treatable), panel, wanted)
    own: dict[int, list[Pattern]] = {series: [] for series in treatable}
    for sighting in sightings:
        own[sighting.series].append(sighting.pattern)
    local = any(sighting.pattern.trial is not None for sighting in sightings)
    for series in treatable:
        values = scaled(series)
        by_trial = found[series][1] or (local and "trial-levels" in wanted)
        treatment = treatments[series]
        if own[series] or by_trial or offers:
            search = PatternSearch(values, timeline, by_trial)
            treatment = _with_patterns(treatment, search, values, own[series], offers, panel)
        if "unit-roots" in wanted and treatment.subtract:
            levels = values - treatment.baseline(timeline)
            detrended = any(pattern.kind != "seasons" for pattern in treatment.patterns)
            if np.nanstd(levels) > 1e-6:
                order = integration_order(levels, timeline, detrended)
                treatment = replace(treatment, differences=order)
        treatments[series] = treatment
    return Preparation(tuple(treatments), describe_treatments(treatments, panel))


def chosen_treatments(adjust: Adjust) -> frozenset[str]:
    """The treatments that `adjust` names. Singulars and underscores are understood."""
    if isinstance(adjust, bool | np.bool_):
        return frozenset(TREATMENTS if adjust else ())
    if not isinstance(adjust, Collection):
        raise SettingError(f"adjust must be True, False or a set of treatments, not {adjust!r}.")
    chosen = set()
    for word in [adjust] if isinstance(adjust, str) else adjust:
        name = str(word).strip().lower().replace("_", "-").replace(" ", "-").removesuffix("s") + "s"
        name = {"trials": "trial-levels", "level-shifts": "shifts"}.get(name, name)
        if name not in TREATMENTS:
            raise SettingError(
                f"{word!r} is not a treatment. Adjust for any of: {', '.join(TREATMENTS)}."
            )
        chosen.add(name)
    return frozenset(chosen)


def _scaling(panel: Panel, position: int, wanted: frozenset[str]) -> Treatment:
    series, values = panel.series[position], panel.values[:, position]
    kept = ~np.isnan(values)
    sticks = False
    if "stuck-values" in wanted and series.kind == "continuous":
        stuck = stuck_rows(values)
        kept, sticks = kept & ~stuck, bool(stuck.any())
    values = values[kept]
    if not len(values):
        raise DataError(f"{series.name!r} has no value in these rows. Leave it out with --columns.")
    if series.kind == "categorical":
        return Treatment(subtract=False)
    size = float(np.abs(values).max()) or 1.0  # squares of extreme units would overflow
    scale = float(np.std(values / size)) * size
    centre = float(np.mean(values / size)) * size
    return Treatment(centre, scale or 1.0, subtract=series.kind == "continuous", sticks=sticks)


def _sightings(
    series: int, values: Floats, timeline: Timeline, wanted: frozenset[str]
) -> tuple[list[Sighting], bool]:
    """The patterns that one series shows by itself, and whether its trials' levels differ."""
    sightings: list[Sighting] = []

    def look(search: PatternSearch, kinds: Collection[str], trial: int | None = None) -> Fit:
        fit, gains = search.find(kinds)
        for pattern, gain in zip(fit.patterns, gains, strict=True):
            placed = replace(pattern, trial=trial)
            sightings.append(Sighting(series, placed, gain, search.price(pattern)))
        return fit

    pooled, apart = PatternSearch(values, timeline), None
    if timeline.n_trials > 1 and "trial-levels" in wanted:
        apart = PatternSearch(values, timeline, by_trial=True)
        pooled = apart if apart.levels_differ(pooled) else pooled
    fit = look(pooled, wanted)
    if 1 < timeline.n_trials <= _MOST_TRIALS_APART:
        if apart and "trends" in wanted and (sloped := apart.trial_slopes(fit, pooled.by_trial)):
            lines = sloped.patterns[len(fit.patterns) :]
            sightings += [Sighting(series, line, sloped.gain_over(fit), 0.0) for line in lines]
            fit = sloped
        for trial in np.flatnonzero(np.bincount(pooled.trial) >= _LEAST_ROWS_APART).tolist():
            rows = pooled.trial == trial
            alone = Timeline(np.zeros(rows.sum(), dtype=int), pooled.steps[rows])
            look(PatternSearch(fit.rest[rows], alone), wanted, trial)
    return sightings, pooled.by_trial


def _offers(
    sightings: list[Sighting], n_series: int, panel: Panel, wanted: frozenset[str]
) -> list[Pattern]:
    """Patterns worth trying on every series: the calendar's, and those that others show.

    A shared pattern too faint to be found in a series alone can still fake a link to it.
    """
    span = int(np.ptp(panel.steps)) + 1
    families: dict[tuple[str, float, int], list[Pattern]] = {}
    for sighting in sorted(sightings, key=lambda sighting: -sighting.gain):
        families.setdefault(sighting.pattern.family(span), []).append(sighting.pattern)
    # Among many series, a pattern that only a few show is their own affair.
    common = [members for members in families.values() if len(members) > n_series // 12]
    offers = [members[0] for members in sorted(common, key=len, reverse=True)[:_MOST_OFFERS]]
    seasons = [offer for offer in offers if offer.kind == "seasons"]
    if "seasons" in wanted and panel.clock and seasons:
        cycles = [Pattern("seasons", 1 / period) for period in panel.clock.periods]
        seasons = [cycle for cycle in cycles if cycle.value * span >= 1.5] + seasons
    harmonics = [harmonic for season in seasons[:4] for harmonic in _harmonics(season, span)]
    return list(dict.fromkeys(offers + harmonics))


def _harmonics(season: Pattern, span: int) -> list[Pattern]:
    """The frequencies that make up a season of any shape."""
    frequency = season.value
    if abs(1 / round(1 / frequency) - frequency) * span < 0.05:
        frequency = 1 / round(1 / frequency)
    # Harmonics faster than two rows a cycle fold back to lower frequencies.
    folded = (abs(k * frequency - round(k * frequency)) for k in range(1, _HARMONICS + 1))
    return [replace(season, value=round(value, 12)) for value in folded if value * span >= 1]


def _with_patterns(
    treatment: Treatment,
    search: PatternSearch,
    values: Floats,
    own: Sequence[Pattern],
    offers: Sequence[Pattern],
    panel: Panel,
) -> Treatment:
    fit = search.adopt(search.fit(own), offers)
    if not fit.patterns and not search.by_trial:
        return treatment
    explained = pattern_matrix(fit.patterns, search.steps, search.trial) @ fit.coefficients
    rest = values[~np.isnan(values)] - explained
    n_groups = panel.n_trials if search.by_trial else 1
    sizes = np.maximum(np.bincount(search.groups, minlength=n_groups), 1)
    calendar = panel.clock.periods if panel.clock else ()
    return replace(
        treatment,
        patterns=fit.patterns,
        profile=tuple(seasonal_profile(search, fit, calendar).tolist()),
        coefficients=tuple(fit.coefficients.tolist()),
        offsets=tuple((np.bincount(search.groups, rest, n_groups) / sizes).tolist()),
    )
