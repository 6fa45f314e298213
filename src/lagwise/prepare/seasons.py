"""Proposing seasons: a new cycle, its harmonics and sharp edges, and its growth or drift."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft

from lagwise.arrays import Array, Floats
from lagwise.prepare.pattern_fit import PatternFit
from lagwise.prepare.patterns import Cycle, Pattern, Seasonal, Template, Wave, rotation
from lagwise.prepare.penalties import MARGIN, Penalties, Proposal
from lagwise.prepare.rows import LEAST_CYCLES, Rows
from lagwise.stats.significance import chi2_cut

# A cycle with no whole period is folded into this many parts, enough for that many harmonics.
_PARTS, _HARMONICS = 256, 24
_MOST_WAVES_AT_ONCE = 12
_MOST_MULTIPLE = 12
# Waves describe any shorter cycle in full. A profile needs a few rows at each phase.
_SHORTEST_PROFILE, _ROWS_PER_PHASE = 25, 3
_MOST_DEGREE, _ROWS_PER_DEGREE, _STRETCHES = 32, 25, 256
# A sample sees the season in about 100 places only.
_MOST_DEGREE_ON_A_SAMPLE = 12
_MOST_PARTS_TO_MODULATE, _MOST_CARRIERS = 2048, 6
# A drifting wave is tried whole if it has this many turns, and this share of what is left.
_LEAST_TURNS, _STRONG, _DRIFTING_HARMONICS = 8, 0.15, 3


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


def cycle_proposals(fit: PatternFit, cycle: Cycle, penalties: Penalties) -> list[Proposal]:
    """What more a known cycle explains, if it never changes."""
    waves = harmonics(fit, cycle, penalties)
    # A few waves cost less than a profile, and get their turn first.
    sharp = waves is None or len(waves.patterns) > _MOST_WAVES_AT_ONCE // 2
    sharp |= any(isinstance(pattern, Wave) for pattern in fit.patterns)
    found = waves, profile(fit, cycle, penalties) if sharp else None
    return [proposal for proposal in found if proposal]


def harmonics(fit: PatternFit, cycle: Cycle, penalties: Penalties) -> Proposal | None:
    """The waves of a cycle that pay, or all the rest if only together they show."""
    rows, parts = penalties.rows, parts_of(cycle)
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
    strong = (shares > 0.1) & (shares * rows.size > 2 * penalties.of_cycle(cycle))
    open_ = np.flatnonzero((scores > penalties.of_wave(1)) | strong).tolist()
    wanted = [k for k in open_ if strong[k] or scores[k] > penalties.of_wave(k + 1)]
    wanted.sort(key=lambda k: (not strong[k], -scores[k]))
    if not wanted and penalties.lenient and count <= _MOST_WAVES_AT_ONCE and cycle.whole:
        rest = np.flatnonzero(shares > 1e-4 / rows.size).tolist()
        cut = max(chi2_cut(0.05, 2 * len(rest)), penalties.harmless) if rest else np.inf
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


def longer_cycle(fit: PatternFit, wave: Wave, penalties: Penalties) -> Proposal | None:
    """The waves of the cycle, if any, of which a lone `wave` is only a harmonic."""
    rows, best, most = penalties.rows, None, penalties.of_cycle(wave.cycle) / 2
    for multiple in range(2, min(_MOST_MULTIPLE, int(wave.value * rows.span / 3)) + 1):
        period = multiple / wave.value
        if abs(multiple / round(period) - wave.value) * rows.span < 0.1:
            period = round(period)
        cycle = Cycle(1 / period)
        if found := harmonics(fit, cycle, penalties):
            profit = found.score - sum(map(penalties.of, found.patterns))
            if any(wave.beside(p, rows.span) for p in found.patterns):
                continue
            if profit > most and any(getattr(p, "multiple", 0) % multiple for p in found.patterns):
                waves = (cycle.wave(multiple), *found.patterns)
                best, most = Proposal(waves, found.score, found.share), profit
    return best


def profile(fit: PatternFit, cycle: Cycle, penalties: Penalties) -> Proposal | None:
    """A mean for each phase: for sharp edges, such as those of a working day in minutes."""
    rows = penalties.rows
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
    if score < 0.75 * penalties.of_profile(parts) and share < 0.9:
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


def drifting_wave(fit: PatternFit, wave: Pattern, penalties: Penalties) -> Proposal | None:
    """A strong wave together with its drift, by complex demodulation.

    The series' own lags imitate such a wave, so that no part of it pays alone.
    """
    rows = penalties.rows
    if not isinstance(wave, Wave) or wave.value * rows.span < _LEAST_TURNS:
        return None
    cycle, parts, most = wave.cycle, parts_of(wave.cycle), _most_degree(rows, wave.value)
    stretch, legendre = rows.keep("stretches", lambda: _stretches(rows))
    slowed = fit.rest * rotation(wave.value, cycle.ticks(rows.steps, rows.trial))
    sums = [np.bincount(stretch, part, legendre.shape[1]) for part in (slowed.real, slowed.imag)]
    powers = np.sum((sums @ legendre[: most + 1].T) ** 2, axis=0) * (2 * np.arange(most + 1) + 1)
    shares = np.minimum(2 * np.cumsum(powers) / (rows.size * fit.spread), 0.999)
    # What is left is not white, so each column pays twice.
    top = int(
        np.argmin(
            rows.size * np.log1p(-shares) + 4 * penalties.of_modulation() * np.arange(most + 1)
        )
    )
    # The first degree only mends a frequency that was read off a grid.
    if top < 2 or shares[top] < max(_STRONG, 1.05 * shares[1]) or parts > _MOST_PARTS_TO_MODULATE:
        return None
    turn = 2 * np.pi * wave.direction * wave.multiple * np.arange(parts) / parts
    tables = {"cosine": np.cos(turn), "sine": np.sin(turn).round(12)}
    drift = (
        Template(
            cycle.frequency,
            cycle,
            tuple(table.tolist()),
            f"{name} {wave.multiple}",
            degree,
            rows.first,
            rows.last,
        )
        for degree in range(1, top + 1)
        for name, table in tables.items()
    )
    return Proposal((wave, *drift), 0.0, float(shares[top]))


def modulations(fit: PatternFit, cycle: Cycle, penalties: Penalties) -> Iterator[Proposal]:
    """Slow changes in a season's size and timing; then in each of its main waves."""
    rows, parts = penalties.rows, parts_of(cycle)
    degrees = range(1, _most_degree(rows, cycle.frequency) + 1)
    own = [part for part in fit.parts() if is_steady_part(part[0], cycle)]
    if not own or not degrees or parts > _MOST_PARTS_TO_MODULATE:
        return
    if any(
        getattr(p, "cycle", None) == cycle and getattr(p, "degree", 0) > 2 for p in fit.patterns
    ):
        # The harmonics of a drifting wave drift further, and may have no steady part at all.
        waves = (cycle.wave(k) for k in range(2, _DRIFTING_HARMONICS + 1))
        yield from filter(None, (drifting_wave(fit, wave, penalties) for wave in waves))
    stretch, legendre = rows.keep("stretches", lambda: _stretches(rows))
    phases = rows.phases(cycle, parts)
    cells = np.bincount(stretch * parts + phases, fit.errors, legendre.shape[1] * parts)
    # The noise often grows with the season, so each stretch has its own variance.
    noise = legendre[degrees] ** 2 @ np.bincount(stretch, fit.errors**2, legendre.shape[1])
    folded = legendre[degrees] @ cells.reshape(-1, parts)
    angles = 2j * np.pi * cycle.frequency * np.arange(parts // 2 + 1)
    response = np.exp(-np.outer(angles, np.arange(len(fit.whitening)))) @ fit.whitening
    have = {
        (p.role, p.degree) for p in fit.patterns if isinstance(p, Template) and p.cycle == cycle
    }
    for carriers in _carriers(own, parts):
        whitened = fft.irfft(fft.rfft(list(carriers.values())) * response, parts)
        scores = (whitened @ folded.T) ** 2 / (np.outer((whitened**2).mean(axis=1), noise) + 1e-12)
        chosen = []
        for role, row in zip(carriers, scores, strict=True):
            new = np.array([(role, degree) not in have for degree in degrees])
            # A drift has a little at every degree, so they go in up to the best stop.
            totals = np.cumsum((row - penalties.of_modulation()) * new)
            margin = (MARGIN / 2 if have else penalties.of_change) + 2 * np.log(len(carriers))
            wanted = new & (np.arange(len(row)) <= totals.argmax()) & (totals.max() > margin)
            chosen += [(role, degrees[k], row[k]) for k in np.flatnonzero(wanted)]
        chosen.sort(key=lambda one: -one[2])
        if chosen:
            span = rows.first, rows.last
            patterns = tuple(
                Template(
                    cycle.frequency, cycle, tuple(carriers[role].tolist()), role, degree, *span
                )
                for role, degree, _ in chosen
            )
            yield Proposal(patterns, float(sum(score for *_, score in chosen)))


def _carriers(own: Sequence[tuple[Pattern, Floats, Floats]], parts: int) -> list[dict[str, Floats]]:
    """Tables over the phases: the season and its slope; then its strongest waves."""
    angle = 2 * np.pi * np.arange(parts) / parts
    season = np.zeros(parts)
    waves: dict[str, Floats] = {}
    for pattern, _, sizes in sorted(own, key=lambda part: -float(part[2] @ part[2])):
        if isinstance(pattern, Template):
            nearest = np.rint(np.arange(parts) * len(pattern.table) / parts).astype(int)
            season += sizes[0] * np.array(pattern.table)[nearest % len(pattern.table)]
        elif isinstance(pattern, Wave):
            turn = pattern.direction * pattern.multiple * angle
            season += sizes[0] * np.cos(turn) + sizes[1] * np.sin(turn)
            if len(waves) < 2 * _MOST_CARRIERS:
                waves[f"cosine {pattern.multiple}"] = np.cos(turn)
                waves[f"sine {pattern.multiple}"] = np.sin(turn).round(12)
    slope = np.roll(season, -1) - np.roll(season, 1)
    whole = {"size": season / (season.std() or 1.0), "timing": slope / (slope.std() or 1.0)}
    return [whole, waves] if len(waves) > 2 else [whole]


def _stretches(rows: Rows) -> tuple[Array, Floats]:
    """The stretch of each row, and (degrees, stretches) Legendre polynomials."""
    count = min(_STRETCHES, rows.span)
    middles = (2 * np.arange(count) + 1) / count - 1
    stretch = (rows.steps - rows.first) * count // rows.span
    return stretch, np.polynomial.legendre.legvander(middles, _MOST_DEGREE).T


def _most_degree(rows: Rows, frequency: float) -> int:
    """A change must be slow beside the cycle itself."""
    most = _MOST_DEGREE_ON_A_SAMPLE if rows.total else _MOST_DEGREE
    return min(int(rows.span * frequency / 2), rows.size // _ROWS_PER_DEGREE, most)
