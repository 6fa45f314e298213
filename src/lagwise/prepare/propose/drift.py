"""Seasons that grow or drift."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft

from lagwise.arrays import Array, Floats
from lagwise.prepare.pattern_fit import PatternFit
from lagwise.prepare.patterns import Cycle, Pattern, Template, Wave, rotation
from lagwise.prepare.prices import MARGIN, Prices, Proposal
from lagwise.prepare.propose.seasons import is_steady_part, parts_of
from lagwise.prepare.rows import Rows

_MOST_DEGREE, _ROWS_PER_DEGREE, _STRETCHES = 32, 25, 256
# A sample sees the season in about 100 places only.
_MOST_DEGREE_ON_A_SAMPLE = 12
_MOST_PARTS_TO_MODULATE, _MOST_CARRIERS = 2048, 6
# A drifting wave is tried whole if it has this many turns, and this share of what is left.
_LEAST_TURNS, _STRONG, _DRIFTING_HARMONICS = 8, 0.15, 3


def drifting_wave(fit: PatternFit, wave: Pattern, prices: Prices) -> Proposal | None:
    """A strong wave together with its drift, by complex demodulation.

    The series' own lags imitate such a wave, so that no part of it pays alone.
    """
    rows = prices.rows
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
        np.argmin(rows.size * np.log1p(-shares) + 4 * prices.of_modulation() * np.arange(most + 1))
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


def modulations(fit: PatternFit, cycle: Cycle, prices: Prices) -> Iterator[Proposal]:
    """Slow changes in a season's size and timing; then in each of its main waves."""
    rows, parts = prices.rows, parts_of(cycle)
    degrees = range(1, _most_degree(rows, cycle.frequency) + 1)
    own = [part for part in fit.parts() if is_steady_part(part[0], cycle)]
    if not own or not degrees or parts > _MOST_PARTS_TO_MODULATE:
        return
    if any(
        getattr(p, "cycle", None) == cycle and getattr(p, "degree", 0) > 2 for p in fit.patterns
    ):
        # The harmonics of a drifting wave drift further, and may have no steady part at all.
        waves = (cycle.wave(k) for k in range(2, _DRIFTING_HARMONICS + 1))
        yield from filter(None, (drifting_wave(fit, wave, prices) for wave in waves))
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
            totals = np.cumsum((row - prices.of_modulation()) * new)
            margin = (MARGIN / 2 if have else prices.of_change) + 2 * np.log(len(carriers))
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
