"""One series as the judge of direction sees it: a few views, and statistics of its own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import log, sqrt

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.stats.least_squares import solve
from lagwise.stats.nested import standard
from lagwise.stats.scaling import normal_scores
from lagwise.stats.windows import Timeline

DEPTH = 10
# Hyvärinen's (1998) approximation of negentropy: two weights, and E log cosh of a normal variable.
_EVEN, _ODD, _NORMAL_LOG_COSH = 79.047, 7.4129, 0.37457
_CUMULANT_LAGS = np.triu_indices(6)


@dataclass(frozen=True, eq=False)
class Lags:
    """(lags from 0, rows): the past of each row that has one, padded at the start of a run."""

    timeline: Timeline
    pasts: Ints

    @classmethod
    def of(cls, timeline: Timeline) -> Lags:
        least = min(int(np.clip(timeline.typical_run // 8, 1, DEPTH)), timeline.age.max())
        rows = np.flatnonzero(timeline.age >= least)
        return cls(timeline, rows - np.minimum(np.arange(DEPTH + 1)[:, None], timeline.age[rows]))


@dataclass(frozen=True, eq=False)
class Profile:
    """Z-scores of one series at every row, with gaps filled from the past.

    Attributes
    ----------
    raw
        As recorded, which keeps its curves and its floor.
    adjusted, scores
        Less its trends and seasons, and the normal scores of that.
    shocks
        What its own past leaves of `adjusted`; 0 where that is unknown.
    pattern
        The trends and seasons that were taken out.
    statistics
        Of the series alone. None depends on its sign, scale or offset.
    """

    raw: Floats
    adjusted: Floats
    scores: Floats
    shocks: Floats
    pattern: Floats
    seen: Bools
    statistics: Floats
    lags: Lags

    @classmethod
    def of(cls, recorded: Floats, levels: Floats, lags: Lags) -> Profile:
        """`recorded` and `levels` have one scale, and NaN for gaps."""
        seen, timeline = ~np.isnan(recorded + levels), lags.timeline
        known = recorded[seen] if seen.any() else np.zeros(1)
        views = np.column_stack([recorded, levels, normal_scores(levels[:, None])])
        views = views - views[seen].sum(axis=0) / len(known)
        seasonal = np.log(
            (views[seen, 1] @ views[seen, 1] + 1e-9) / (len(known) * known.var() + 1e-9)
        )
        raw, adjusted, scores = standard(np.ascontiguousarray(timeline.fill_from_past(views).T))
        pasts, shocks = lags.pasts[:, seen[lags.pasts[0]]], np.zeros_like(raw)
        window, rows = adjusted[pasts].astype(float), max(pasts.shape[1], 1)
        slopes = solve(window[1:] @ window[1:].T, window[1:] @ window[0])
        errors = window[0] - slopes @ window[1:]
        shocks[pasts[0]] = tamed = standard(errors)
        counts, steps = (
            np.unique(known, return_counts=True)[1],
            standard(raw[pasts[0]] - raw[pasts[1]]),
        )
        ends = sorted(counts[[0, -1]] / len(known))
        skews = [mean(one * one * one) for one in (raw, adjusted, tamed, steps)]
        statistics = [
            *np.log(np.maximum(1 - window[[1, 2, 4, DEPTH]] @ window[0] / rows, 1e-4)),
            np.log(max(1 - raw[pasts[0]] @ raw[pasts[1]] / rows, 1e-4)),
            np.log(mean(errors**2) + 1e-7),
            *np.arcsinh([*slopes[:3], 10 * (1 - slopes.sum())]),
            *np.log1p(np.abs(skews)),
            *np.arcsinh(skews[0] * np.array(skews[2:])),
            *(np.log(mean(np.square(one * one)) + 0.1) for one in (raw, adjusted, tamed)),
            *np.log(negentropy(np.array([raw, adjusted]))),
            np.log(negentropy(tamed[None])[0]),
            *np.log(np.array([*ends, counts.max() / len(known)]) + 0.01),
            np.log(len(counts) / len(known)),
            np.sqrt(mean(raw[pasts[0]] == raw[pasts[1]])),
            correlation(np.abs(tamed), np.abs(shocks[pasts[1]])),
            abs(correlation(np.abs(tamed), raw[pasts[1]])),
            correlation(np.abs(tamed), np.abs(raw[pasts[1]])),
            max(seasonal, -6.0),
            1 - seen.mean(),
        ]
        pattern = np.nan_to_num(views[:, 0] - views[:, 1]) / (known.std() + 1e-9)
        pattern = (pattern * (pattern.std() > 1e-6)).astype(np.float32)
        return cls(raw, adjusted, scores, shocks, pattern, seen, np.array(statistics), lags)

    @property
    def spline(self) -> Floats:
        """(6, rows): a basis for curves of `raw`, whose span is the same for -`raw`."""
        raw, knots = self.raw, self._knots
        middle = np.tanh((raw - knots[1]) / (knots[2] - knots[0] + 0.1) * 3)
        return np.array([raw, *np.abs(raw - knots[:, None]), raw * raw, middle])

    @cached_property
    def _knots(self) -> Floats:
        return np.asarray(np.quantile(self.raw, [0.2, 0.5, 0.8]), dtype=np.float32)

    @cached_property
    def cumulants(self) -> Floats:
        """The third cumulants of `adjusted` and then of `shocks`, over a few lags."""
        windows = (view[self.lags.pasts[:6]] for view in (self.adjusted, self.shocks))
        return np.array([third_cumulants(one, one, one) for one in windows])


def third_cumulants(now: Floats, first: Floats, second: Floats) -> Floats:
    """E[now(t) first(t - i) second(t - j)] for i ≤ j, from (lags from 0, rows) centred windows."""
    return np.asarray(((now[0] * first) @ second.T)[_CUMULANT_LAGS] / max(now.shape[1], 1))


def negentropy(values: Floats) -> Floats:
    """How far each z-scored row is from a normal law; never quite 0."""
    size, rows = np.abs(values), max(values.shape[1], 1)
    even = np.add.reduce(size + np.log(1 + np.exp(-2 * size)), 1) / rows - log(2) - _NORMAL_LOG_COSH
    odd = np.vecdot(values, np.exp(values * values * -0.5)) / rows
    return np.asarray(_EVEN * even**2 + _ODD * odd**2 + 1 / rows)


def correlations(variables: Floats) -> Floats:
    """Of the rows of a matrix."""
    variables = variables - np.add.reduce(variables, 1, keepdims=True) / max(variables.shape[1], 1)
    products = variables @ variables.T
    sizes = np.sqrt(products.diagonal() + 1e-9)
    return np.asarray(products / sizes / sizes[:, None])


def mean(values: Floats | Bools) -> float:
    return float(np.add.reduce(values)) / max(len(values), 1)


def correlation(one: Floats, other: Floats) -> float:
    one, other = one - mean(one), other - mean(other)
    return float(one @ other / sqrt(float(one @ one) * float(other @ other) + 1e-12))
