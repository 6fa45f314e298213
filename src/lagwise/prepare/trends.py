"""Trends, S-shaped curves and level shifts."""

import numpy as np
from scipy import special

from lagwise.arrays import Floats, Ints
from lagwise.prepare.pattern_fit import PatternFit
from lagwise.prepare.patterns import SHORTEST_LEVEL, Pattern, Ramp, Shift, Trend
from lagwise.prepare.penalties import Penalties, Proposal
from lagwise.prepare.rows import Rows

_TREND_WIDTHS = (1, 2, 3, 5, 8, 12, 18, 26, 36)
_STEPS_PER_BEND = 15
# Smooth curves are scanned on this many means of the series.
_BINS = 256
_RAMP_PLACES, _RAMP_SPREADS = np.linspace(0.05, 0.95, 37), (0.006, 0.015, 0.035, 0.08)
# Further splits go on while each is five standard errors, were the series white.
_MOST_SHIFTS, _FURTHER_SPLIT = 8, 25


class _Curves:
    """Orthonormal trends, and unit ramps, on bins of the rows."""

    def __init__(self, rows: Rows) -> None:
        self.bins = (rows.steps - rows.first) * min(_BINS, rows.span) // rows.span
        counts = np.bincount(self.bins)
        self.roots = np.sqrt(np.maximum(counts, 1))
        steps = np.bincount(self.bins, rows.steps) / self.roots**2
        most = max(min(rows.span // _STEPS_PER_BEND, int(np.count_nonzero(counts)) // 2), 2)
        self.trends = [Trend(w, rows.first, rows.last) for w in _TREND_WIDTHS if w <= most]
        columns = np.vstack([np.ones(len(steps)), self.trends[-1].columns(steps, 0 * counts)])
        self.basis = np.linalg.qr((columns * np.sqrt(counts)).T)[0].T
        places, spreads = np.meshgrid(_RAMP_PLACES, _RAMP_SPREADS)
        self.places = rows.first + rows.span * places.ravel()
        self.spreads = np.maximum(rows.span * spreads.ravel(), 1.0)
        ramps = special.expit((steps - self.places[:, None]) / self.spreads[:, None])
        self.ramps = []
        for given in (self.basis[:1], self.basis[:2]):
            left = ramps * np.sqrt(counts)
            left -= left @ given.T @ given
            self.ramps.append(left / (np.linalg.norm(left, axis=1, keepdims=True) + 1e-9))


def trend_proposals(fit: PatternFit, penalties: Penalties) -> list[Proposal]:
    """The next wider trend, wider ones that least squares finds worthwhile, and the best ramp."""
    rows = penalties.rows
    curves = rows.keep("curves", lambda: _Curves(rows))
    means = np.bincount(curves.bins, fit.rest) / curves.roots
    explained = np.cumsum((curves.basis @ means) ** 2)
    now = max((p.width for p in fit.patterns if isinstance(p, Trend)), default=0)
    found = []
    if wider := [trend for trend in curves.trends if now < trend.width < len(explained)]:
        left = np.maximum(fit.spread - explained[[trend.width for trend in wider]], 1e-20)
        costs = min(rows.size, 2 * _BINS) * np.log(left) + [2 * penalties.of(t) for t in wider]
        best = int(costs.argmin())
        for k in sorted({0, max(best - 1, 0), best}):
            found.append(_proposal(fit, (wider[k],), explained[wider[k].width]))
    if rows.span >= 2 * _STEPS_PER_BEND:
        alone, with_line = ((ramps @ means) ** 2 for ramps in curves.ramps)
        with_line += explained[1]
        # The line comes along if it takes a good part of what the ramp alone leaves.
        sloped = not now and fit.spread - with_line.max() < 0.9 * (fit.spread - alone.max())
        gains = with_line if sloped or now else alone
        best = int(gains.argmax())
        ramp = Ramp(float(curves.places[best]), float(curves.spreads[best]))
        found.append(_proposal(fit, (*curves.trends[: int(sloped)], ramp), gains[best]))
    return found


def shift_proposals(fit: PatternFit, rows: Rows) -> list[Proposal]:
    """The best shift, all that splitting again and again finds, and the sharpest jump."""
    steps, totals, counts = rows.by_step(fit.rest)
    if len(steps) <= 2 * SHORTEST_LEVEL:
        return []
    sums = np.concatenate([[0.0], np.cumsum(totals)])
    sizes = rows.keep("sizes", lambda: np.concatenate([[0.0], np.cumsum(counts)]))

    def best_split(start: int, stop: int) -> tuple[float, int, int, int]:
        cuts = slice(start + SHORTEST_LEVEL, stop - SHORTEST_LEVEL + 1)
        if cuts.start >= cuts.stop:
            return 0.0, start, start, stop
        before, size = sizes[cuts] - sizes[start], sizes[stop] - sizes[start]
        excess = sums[cuts] - sums[start] - before * ((sums[stop] - sums[start]) / size)
        gains = excess**2 / (before * (size - before))
        best = int(gains.argmax())
        return float(gains[best] * size), cuts.start + best, start, stop

    splits, explained = [best_split(0, len(steps))], [0.0]
    shifts: list[Pattern] = []
    while len(shifts) < _MOST_SHIFTS:
        splits.sort()
        gain, cut, start, stop = splits.pop()
        if gain <= _FURTHER_SPLIT * bool(shifts) * (fit.spread - explained[-1]) / rows.size:
            break
        explained.append(explained[-1] + gain)
        shifts.append(Shift(int(steps[cut])))
        splits += [best_split(start, cut), best_split(cut, stop)]
    found = [_proposal(fit, tuple(shifts[:k]), explained[k]) for k in {1, len(shifts)} if shifts]
    return [*found, _jump(fit, rows, steps, sizes)]


def _jump(fit: PatternFit, rows: Rows, steps: Ints, sizes: Floats) -> Proposal:
    """The best shift once memory is removed, which makes it a pulse and a smaller shift."""
    _, totals, counts = rows.by_step(np.convolve(fit.errors, fit.whitening[::-1])[rows.order :])
    inner = slice(SHORTEST_LEVEL, len(steps) - SHORTEST_LEVEL + 1)
    response, before = np.cumsum(fit.whitening), sizes[inner]
    spread = before * (rows.size - before) * (response[-1] ** 2 / rows.size)
    spread += counts[inner] * (response[:-1] @ response[:-1])
    gains = np.cumsum(totals)[inner.start - 1 : inner.stop - 1] ** 2 / spread
    best = int(gains.argmax())
    return Proposal((Shift(int(steps[inner][best])),), float(gains[best]) / fit.variance)


def _proposal(fit: PatternFit, patterns: tuple[Pattern, ...], explained: float) -> Proposal:
    """A slow pattern's score is what it explains, over the long-run variance."""
    score = explained * fit.whitening.sum() ** 2 / fit.variance
    return Proposal(patterns, float(score), float(explained / fit.spread))
