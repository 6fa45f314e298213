"""Seasons: a new cycle, its harmonics and its sharp edges."""

import numpy as np
from scipy import fft

from lagwise.arrays import Floats
from lagwise.prepare.pattern_fit import PatternFit
from lagwise.prepare.patterns import Cycle, Pattern, Seasonal, Template, Wave, rotation
from lagwise.prepare.prices import Prices, Proposal
from lagwise.prepare.rows import LEAST_CYCLES, Rows
from lagwise.stats.tails import chi2_cut

# A cycle with no whole period is folded into this many parts, enough for that many harmonics.
_PARTS, _HARMONICS = 256, 24
_MOST_WAVES_AT_ONCE = 12
_MOST_MULTIPLE = 12
# Waves describe any shorter cycle in full. A profile needs a few rows at each phase.
_SHORTEST_PROFILE, _ROWS_PER_PHASE = 25, 3


def line_proposals(fit: PatternFit, rows: Rows, lines: Floats | None) -> list[Proposal]:
    """The highest peak in the spectrum of what is left, and in that of its forecast errors.

    Strong cycles show in the first; weak ones only once memory is removed. A sample of the rows
    has no spectrum of its own, and chooses among the `lines` of the whole series.
    """
    both = np.array([fit.rest, fit.errors], dtype=np.float32)
    if lines is not None:
        peaks = lines.tolist()
        waves = rows.keep("lines", lambda: [rotation(f, rows.steps) for f in peaks])
        power = np.array([np.hypot(both @ w.real, both @ w.imag) ** 2 for w in waves]).T
    elif 8 <= rows.span <= 20 * rows.size:
        length = fft.next_fast_len((4 if rows.span < 5000 else 2) * rows.span, real=True)
        laid_out = np.zeros((2, length), dtype=np.float32)
        for out, values in zip(laid_out, both, strict=True):
            steps, totals, _ = rows.by_step(values)
            out[steps - rows.first] = totals
        lowest = int(np.ceil(LEAST_CYCLES * length / rows.span))
        power = np.abs(fft.rfft(laid_out)[:, lowest:]) ** 2
        lines = np.arange(lowest, length // 2 + 1) / length
    if lines is None or not len(lines):
        return []
    return [
        Proposal(
            (Cycle(float(lines[k])).wave(1),),
            float(2 * power[1, k] / (rows.size * fit.variance)),
            float(2 * power[0, k] / (rows.size * fit.spread)),
        )
        for k in dict.fromkeys(power.argmax(axis=1).tolist())
    ]


def cycle_proposals(fit: PatternFit, cycle: Cycle, prices: Prices) -> list[Proposal]:
    """What more a known cycle explains, if it never changes."""
    waves = harmonics(fit, cycle, prices)
    # A few waves cost less than a profile, and get their turn first.
    sharp = waves is None or len(waves.patterns) > _MOST_WAVES_AT_ONCE // 2
    sharp |= any(isinstance(pattern, Wave) for pattern in fit.patterns)
    found = waves, profile(fit, cycle, prices) if sharp else None
    return [proposal for proposal in found if proposal]


def harmonics(fit: PatternFit, cycle: Cycle, prices: Prices) -> Proposal | None:
    """The waves of a cycle that pay, or all the rest if only together they show."""
    rows, parts = prices.rows, parts_of(cycle)
    phases = rows.phases(cycle, parts)
    count = min(parts // 2, 8 * _HARMONICS) if cycle.whole else _HARMONICS
    if not cycle.whole and sum(is_steady_part(p, cycle) for p in fit.patterns) < 3:
        # Only a sharp season has waves so quick that they fold back, and could fit anything.
        count = max(min(count, int(cycle.period / 2)), 2)
    folded = np.array([np.bincount(phases, values, parts) for values in (fit.errors, fit.rest)])
    power = 2 * np.abs(fft.rfft(folded)[:, 1 : count + 1]) ** 2 / rows.size
    power[:, 2 * np.arange(1, count + 1) == parts] /= 2
    scores, shares = power[0] / fit.variance, power[1] / fit.spread
    for shorter in rows.cycles if cycle in rows.cycles else ():
        # A week's seventh harmonic belongs to the day.
        times = cycle.period / shorter.period
        if times > 1 and abs(times - round(times)) < 1e-6:
            scores[round(times) - 1 :: round(times)] = shares[round(times) - 1 :: round(times)] = 0
    # The series' memory can mimic a strong wave, and hide it from the errors.
    strong = (shares > 0.1) & (shares * rows.size > 2 * prices.of_cycle(cycle))
    open_ = np.flatnonzero((scores > prices.of_wave(1)) | strong).tolist()
    wanted = [k for k in open_ if strong[k] or scores[k] > prices.of_wave(k + 1)]
    wanted.sort(key=lambda k: (not strong[k], -scores[k]))
    if not wanted and prices.lenient and count <= _MOST_WAVES_AT_ONCE and cycle.whole:
        rest = np.flatnonzero(shares > 1e-4 / rows.size).tolist()
        cut = max(chi2_cut(0.05, 2 * len(rest)), prices.harmless) if rest else np.inf
        wanted = rest if scores[rest].sum() > cut else []
    waves: dict[Wave, int] = {}
    for k in wanted[: 2 * _MOST_WAVES_AT_ONCE]:
        wave = cycle.wave(int(k) + 1)
        is_new = not any(wave.resembles(other, rows.span) for other in (*fit.patterns, *waves))
        if is_new and wave.value * rows.span >= 1 and len(waves) < _MOST_WAVES_AT_ONCE:
            waves[wave] = k
    chosen = list(waves.values())
    if not chosen:
        return None
    return Proposal(tuple(waves), float(scores[chosen].sum()), float(shares[chosen].sum()))


def longer_cycle(fit: PatternFit, wave: Wave, prices: Prices) -> Proposal | None:
    """The waves of the cycle, if any, of which a lone `wave` is only a harmonic."""
    rows, best, most = prices.rows, None, prices.of_cycle(wave.cycle) / 2
    for multiple in range(2, min(_MOST_MULTIPLE, int(wave.value * rows.span / 3)) + 1):
        period = multiple / wave.value
        if abs(multiple / round(period) - wave.value) * rows.span < 0.1:
            period = round(period)
        cycle = Cycle(1 / period)
        if found := harmonics(fit, cycle, prices):
            profit = found.score - sum(map(prices.of, found.patterns))
            if any(wave.beside(p, rows.span) for p in found.patterns):
                continue
            if profit > most and any(getattr(p, "multiple", 0) % multiple for p in found.patterns):
                waves = (cycle.wave(multiple), *found.patterns)
                best, most = Proposal(waves, found.score, found.share), profit
    return best


def profile(fit: PatternFit, cycle: Cycle, prices: Prices) -> Proposal | None:
    """A mean for each phase: for sharp edges, such as those of a working day in minutes."""
    rows = prices.rows
    # A year is resolved to the day. A short cycle with no whole period falls between the rows.
    parts = round(cycle.period) if cycle.whole else min(round(4 * cycle.period), 365)
    if not _SHORTEST_PROFILE <= parts <= rows.size / _ROWS_PER_PHASE:
        return None
    slip = abs(cycle.period - round(cycle.period)) * rows.span * cycle.frequency
    if not cycle.whole and cycle.period < _SHORTEST_PROFILE and slip < _ROWS_PER_PHASE:
        return None  # each phase would be seen in one part of the table only
    if rows.span < _ROWS_PER_PHASE * cycle.period and rows.trial[0] == rows.trial[-1]:
        return None
    phases = rows.phases(cycle, parts)
    counts = np.maximum(np.bincount(phases, minlength=parts), 1)
    score = float(np.sum(np.bincount(phases, fit.errors, parts) ** 2 / counts) / fit.variance)
    table = np.bincount(phases, fit.rest, parts) / counts
    share = float(table**2 @ counts / fit.spread)
    if score < 0.75 * prices.of_profile(parts) and share < 0.9:
        return None
    for pattern, _, size in fit.parts():
        if isinstance(pattern, Template) and (pattern.cycle, pattern.role) == (cycle, "profile"):
            table += size * np.array(pattern.table)
    return Proposal((Template(cycle.frequency, cycle, tuple(table.tolist())),), score, share)


def is_steady_part(pattern: Pattern, cycle: Cycle) -> bool:
    steady = isinstance(pattern, Wave) or (isinstance(pattern, Template) and not pattern.degree)
    return (
        steady and isinstance(pattern, Seasonal) and (pattern.cycle, pattern.trial) == (cycle, None)
    )


def parts_of(cycle: Cycle) -> int:
    return round(cycle.period) if cycle.whole else _PARTS
