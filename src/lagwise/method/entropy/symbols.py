"""From values to symbols, and to scores on a common scale. -1 is the symbol of a gap."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lagwise.arrays import Floats, Ints
from lagwise.stats.windows import Timeline

Bins = int | tuple[float, ...]

# A value that fills this share of a series, such as no rain, is a state and not a quantity.
_COMMON = 0.3


def quantiles(bins: Bins) -> Floats:
    return np.arange(1, bins) / bins if isinstance(bins, int) else np.array(bins)


def commonest(values: Floats) -> float | None:
    """The value that a series mostly holds, if there is one."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(counts) and counts.max() >= _COMMON * counts.sum():
        return float(levels[counts.argmax()])
    return None


def binned(values: Floats, bins: Bins) -> Ints:
    """Bins of equal frequency. Ties share a bin, and a very common value has one to itself."""
    known = ~np.isnan(values)
    present, shares = values[known], quantiles(bins)
    levels = np.unique(present)
    if len(levels) <= len(shares) + 1:
        cuts = levels[:-1]
    elif (common := commonest(present)) is None:
        cuts = np.quantile(present, shares, method="median_unbiased")
    else:
        rest = np.quantile(present[present != common], quantiles(len(shares)))
        cuts = np.sort([*rest, np.nextafter(common, -np.inf), common])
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
    return np.nan_to_num(timeline.shift(symbols.astype(float), lag), nan=-1).astype(int)


def z_scores(values: Floats) -> Floats:
    """Each column with mean 0 and variance 1, or all zeros if it is constant. Gaps stay."""
    known = values[~np.isnan(values).any(axis=1)]
    if not len(known):
        return values
    spread = known.std(axis=0)
    return (values - known.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)


def normal_scores(values: Floats) -> Floats:
    """The normal quantiles of one series' ranks, so that no outlier can carry a link."""
    known = ~np.isnan(values)
    _, position, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    scores = np.full(len(values), np.nan)
    scores[known] = special.ndtri((np.cumsum(counts) - counts / 2) / max(known.sum(), 1))[position]
    return z_scores(scores[:, None])[:, 0]
