"""From a system of the prior to the pairs that the judge would be asked about, with their truth."""

import numpy as np
from prior import draw_system
from prior.sources import z
from prior.system import System

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.prepare.patterns import Cycle
from lagwise.prepare.rows import LEAST_CYCLES
from lagwise.prepare.transfers import Transfers
from lagwise.stats.regression import Regression
from lagwise.stats.significance import chi2_cut
from lagwise.stats.windows import Timeline
from lagwise.structure.by_separation import leakage_floor, separated_parts
from lagwise.structure.features import pair_features
from lagwise.structure.profiles import Lags, Profile
from lagwise.structure.window_covariance import WindowCovariance

_LEVEL, _MOST_PAIRS = 0.001, 7


def examples(family: str, seed: int, number: int) -> dict[str, Array] | None:
    """Features, and for each order of a pair whether it drives, and does so within a row."""
    rng = np.random.default_rng([seed, number, *family.encode()])
    system = draw_system(family, rng)
    values = system.values
    if not np.isfinite(values).all() or values.std(axis=0).min() < 1e-6 or _explodes(values):
        return None
    raw, timeline = z(values), Timeline.single(len(values))
    period = system.period * (len(raw) >= LEAST_CYCLES * system.period)
    (levels, cycles), lags = _adjusted(raw, period, rng), Lags.of(timeline)
    transfers = Transfers(raw.T.__getitem__, timeline, cycles)
    drivers = _estimated_drivers(system, levels, rng)
    complete = [Profile.of(one, level, lags) for one, level in zip(raw.T, levels.T, strict=True)]
    if not len(pairs := _candidates(system, complete, transfers, drivers, rng)):
        return None
    profiles = complete
    if rng.random() < 0.16:
        gaps = _gaps(raw.shape, rng)
        transfers = Transfers((raw + gaps).T.__getitem__, timeline, cycles)
        profiles = [
            Profile.of(*both, lags) for both in zip((raw + gaps).T, (levels + gaps).T, strict=True)
        ]
    graph = rng.permutation(pairs)
    pairs = graph[-_MOST_PAIRS:]
    at = pairs, pairs[:, ::-1]
    return {
        "features": pair_features(
            profiles, graph, transfers.test, drivers, first=len(graph) - len(pairs)
        ),
        "drives": system.drives[at],
        "quick": system.quick[at],
        "kind": np.full(len(pairs), family),
    }


def _gaps(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """NaN at random in every series, or at most rows of one that is seldom read; else 0."""
    rows, size = shape
    missing = rng.random(shape) < rng.uniform(0, 0.7, size) ** 2
    if rng.random() < 0.35 and rows > 200:
        every = int(np.exp(rng.uniform(np.log(2), np.log(min(rows / 60, 30)))))
        unread = np.arange(rows) % every > 0 if rng.random() < 0.6 else rng.random(rows) > 1 / every
        missing = np.outer(unread, np.arange(size) == rng.integers(size))
    return np.where(missing, np.nan, 0)


def _explodes(values: Floats) -> bool:
    early, late = np.array_split(np.abs(np.diff(values, axis=0)), 2)
    return bool((late.mean(axis=0) > 30 * early.mean(axis=0) + 1e-12).any())


def _adjusted(raw: Floats, period: float, rng: np.random.Generator) -> tuple[Floats, list[Cycle]]:
    """Less a trend and a season where they show, much as `prepare` would; and that season."""
    time, levels, cycles = np.arange(len(raw)), raw.copy(), []
    harmonics = range(1, int(min(period / 2, rng.integers(2, 9), len(raw) / 20)) + 1)
    waves = [f(2 * np.pi * k * time / period) for k in harmonics for f in (np.sin, np.cos)]
    trend = [z(1.0 * time) ** k for k in range(1, rng.integers(2, 5))]
    for columns, share in ((waves, 0.95), (trend, 0.15)):
        if columns:
            left = Regression(np.array(columns).T, levels).residuals
            shows = left.var(axis=0) < levels.var(axis=0) * (1 - 4 * len(columns) / len(raw))
            levels = np.where(shows & (rng.random(len(shows)) < share), left, levels)
            cycles += [Cycle(1 / period)] if columns is waves and shows.any() else []
    return levels, cycles


def _estimated_drivers(system: System, levels: Floats, rng: np.random.Generator) -> list[Floats]:
    """The hidden drivers as a smoother would draw them, where enough series show them."""
    if not system.drivers or levels.shape[1] < 4 or rng.random() < 0.25:
        return []
    around = np.hstack([np.roll(levels, lag, axis=0) for lag in range(-3, 3)])
    unknown = Regression(around, np.array(system.drivers).T).residuals
    other = np.roll(unknown, len(unknown) // 2, axis=0) * (rng.random() < 0.7)
    return list(z(np.array(system.drivers).T - unknown + other).T)


def _candidates(
    system: System,
    profiles: list[Profile],
    transfers: Transfers,
    drivers: list[Floats],
    rng: np.random.Generator,
) -> Ints:
    """The true links that show, and the other pairs that a skeleton would keep."""
    values, timeline = np.array([one.adjusted for one in profiles]).T, profiles[0].lags.timeline
    size, rows = values.shape[1], timeline.rows(3)
    covariance = WindowCovariance.of(np.column_stack([values, *drivers]), timeline, rows, 3)
    covariance = covariance.given_last(len(drivers)) if drivers else covariance
    left = separated_parts(covariance, ~np.eye(size, dtype=bool))[1]
    dependence = left.sum(axis=2)
    dependence *= (len(rows) * left[..., 2] > chi2_cut(_LEVEL)) | (
        len(rows) * dependence > chi2_cut(_LEVEL, 7)
    )
    kept: Bools = dependence > rng.uniform(0.8, 1.1) * leakage_floor(dependence, left)
    for a, b in np.argwhere(system.links & ~kept).tolist():
        partners = [profiles[k] for k in (b, *np.flatnonzero(system.links[:, b]))]
        kept[a, b] = kept[b, a] = kept[a, b] or _shows(profiles[a], profiles[b], partners)
    # No third series can account for what the transfer test finds between the only two.
    for a, b in np.argwhere(system.links | (~np.eye(size, dtype=bool) & (size == 2))).tolist():
        if not kept[a, b] and (test := transfers.test(a, b)) and test.log_p < np.log(5 * _LEVEL):
            kept[a, b] = kept[b, a] = True
    return np.argwhere(np.triu(kept))


def _shows(cause: Profile, effect: Profile, partners: list[Profile]) -> bool:
    """Whether a search over lags, bends and products would find the link."""
    rows, depth = len(effect.shocks), min(40, len(effect.shocks) // 4)
    views = z(np.array([cause.shocks, cause.adjusted, np.abs(cause.adjusted)]).T).T
    best = max(np.abs(views[:, : rows - k] @ effect.shocks[k:]).max() for k in range(depth))
    pasts = cause.lags.pasts[:7]
    factors = np.vstack([one.adjusted[pasts[1:]] for one in partners])
    scores = cause.adjusted[pasts[1:]] * effect.shocks[pasts[0]]
    paired = (scores @ factors.T) ** 2 / (scores**2 @ factors.T**2 + 1e-6)
    return bool(max(best**2 / rows, paired.max() - 4) > chi2_cut(_LEVEL / 20))
