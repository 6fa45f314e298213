"""A sample of a very long series that shows every pattern strong enough to fake a link.

Such a pattern gains √rows or more in the whole, and so 30 or more in 30 √rows of them.
"""

import numpy as np
from scipy import fft

from lagwise.arrays import Floats, Ints
from lagwise.prepare.rows import LEAST_CYCLES, Rows
from lagwise.prepare.search import PatternSearch

_LONG, _ROWS_PER_ROOT, _LEAST_SAMPLE = 24_000, 30, 10_000
_PIECES, _MOST_JUMPS, _MOST_LINES = 96, 8, 12
_BAND = 256
_GOLDEN = (np.sqrt(5) - 1) / 2


def search_on(values: Floats, rows: Rows, by_trial: bool = False) -> PatternSearch:
    """The search on all of `rows`, or on a sample if they are very many."""
    if rows.size <= _LONG:
        return PatternSearch(values, rows, by_trial)
    length = max(int(_ROWS_PER_ROOT * np.sqrt(rows.size)), _LEAST_SAMPLE) // _PIECES
    # Uneven spacing keeps the pieces from falling in step with a season.
    places = np.arange(_PIECES) + (np.arange(_PIECES) * _GOLDEN) ** 2 % 1
    starts = np.r_[places / _PIECES * (rows.size - length), rows.size - length].astype(int)
    starts = np.r_[starts, np.clip(_jumps(values, length // 3), 0, rows.size - length)]
    chosen = np.zeros(rows.size, dtype=bool)
    chosen[starts[:, None] + np.arange(length)] = True
    return PatternSearch(
        values[chosen], rows.take(chosen, rows.size), by_trial, _lines(values, rows)
    )


def _jumps(values: Floats, block: int) -> Ints:
    """The first row of the three blocks around each of the largest changes in level."""
    means = values[: len(values) // block * block].reshape(-1, block).mean(axis=1)
    changes = np.abs(means[2:] - means[:-2])
    padded = np.pad(changes, 1)
    peaks = np.flatnonzero((changes >= padded[:-2]) & (changes >= padded[2:]))
    return block * peaks[np.argsort(-changes[peaks], kind="stable")[:_MOST_JUMPS]]


def _lines(values: Floats, rows: Rows) -> Floats:
    """The frequencies of the strongest peaks that stand out from their band of the spectrum."""
    if rows.span > 20 * rows.size:
        return np.empty(0)
    steps, totals, _ = rows.by_step(values)
    length = fft.next_fast_len(rows.span, real=True)
    laid_out = np.zeros(length, dtype=np.float32)
    laid_out[slice(rows.span) if len(steps) == rows.span else steps - rows.first] = totals
    size = np.abs(fft.rfft(laid_out))
    size[: int(np.ceil(LEAST_CYCLES))] = 0
    starts = np.arange(0, len(size), _BAND)
    usual = np.add.reduceat(size, starts) / np.diff(starts, append=len(size))
    # Noise passes four times its mean size at one frequency in 300,000.
    high = np.flatnonzero(size > np.repeat(4 * usual, _BAND)[: len(size)])
    padded = np.pad(size, 1)
    below, above = padded[high], padded[high + 2]
    is_peak = (size[high] >= below) & (size[high] >= above)
    # A line between two frequencies divides itself between them by its distance from each.
    beside = np.maximum(below, above)
    places = (high + np.sign(above - below) * beside / (beside + size[high]))[is_peak]
    strongest = np.argsort(-size[high][is_peak], kind="stable")[:_MOST_LINES]
    return np.minimum(places[strongest] / length, 0.5)
