"""From values to symbols. -1 is the symbol of a gap."""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.windows import Timeline

Bins = int | tuple[float, ...]


def quantiles(bins: Bins) -> Floats:
    return np.arange(1, bins) / bins if isinstance(bins, int) else np.array(bins)


def equal_shares(values: Floats, bins: int) -> Floats:
    """Cuts that never part equal values. Each shares out evenly what earlier ones left."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.cumsum(counts)[:-1]
    places: list[int] = []
    for left in range(bins, 1, -1):
        first, done = (places[-1] + 1, below[places[-1]]) if places else (0, 0)
        if first < len(below):
            wanted = done + (len(values) - done) / left
            places.append(first + int(np.abs(below[first:] - wanted).argmin()))
    return np.array([(distinct[place] + distinct[place + 1]) / 2 for place in places])


def binned(values: Floats, bins: Bins) -> Ints:
    """Bins of equal frequency, or between quantiles. Ties share a bin."""
    known = ~np.isnan(values)
    levels = np.unique(values[known])
    if len(levels) <= len(quantiles(bins)) + 1:
        cuts = levels[:-1]
    elif isinstance(bins, int):
        cuts = equal_shares(values[known], bins)
    else:
        cuts = np.quantile(values[known], bins, method="median_unbiased")
    return renumbered(np.where(known, np.searchsorted(cuts, values), -1))


def categories(codes: Floats) -> Ints:
    """A symbol for each category, with the rarest merged where rows are too few for them all."""
    symbols = renumbered(np.nan_to_num(codes, nan=-1).astype(int))
    counts = np.bincount(symbols[symbols >= 0], minlength=1)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    most = max(int(counts.sum() ** 0.5), 4)
    return np.where(symbols >= 0, np.minimum(rank[symbols], most - 1), -1)


def renumbered(symbols: Ints) -> Ints:
    """The same partition, numbered from 0 with no number unused."""
    used = np.unique(symbols[symbols >= 0])
    return np.where(symbols >= 0, np.searchsorted(used, symbols), -1)


def combined(parts: Sequence[Ints], n_rows: int) -> Ints:
    """One symbol for each combination of `parts`."""
    joint: Ints = np.zeros(n_rows, dtype=int)
    for part in parts:
        joint = renumbered(np.where((joint >= 0) & (part >= 0), joint + part * n_rows, -1))
    return joint


def earlier(symbols: Ints, timeline: Timeline, lag: int) -> Ints:
    return np.where(
        timeline.age < lag, -1, symbols.take(np.arange(-lag, len(symbols) - lag), mode="clip")
    )
