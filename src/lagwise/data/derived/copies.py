"""Series that repeat another, perhaps in other units."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lagwise.arrays import Floats, Ints

_PROBE_ROWS = 192
_BLOCK = 512
_ROUNDING = 1e-3  # what a copy may differ by, as a share of the series' usual change


def find_copies(columns: Sequence[Floats], categorical: Sequence[bool]) -> dict[int, int]:
    """For each column that copies an earlier one, the position of that one.

    Matrix products over a few rows find the suspects, and only those are compared in full.
    """
    copies: dict[int, int] = {}
    seen: dict[bytes, int] = {}
    for position in np.flatnonzero(categorical).tolist():
        pattern = pd.factorize(columns[position])[0].astype(np.int8).tobytes()
        if (original := seen.setdefault(pattern, position)) != position:
            copies[position] = original
    numeric = np.flatnonzero(np.logical_not(categorical)).tolist()
    if len(numeric) < 2 or len(columns[0]) < 8:
        return copies
    for later, earlier in _suspects([columns[position] for position in numeric]):
        copy, original = numeric[later], numeric[earlier]
        if (
            copy not in copies
            and original not in copies
            and is_copy(columns[copy], columns[original])
        ):
            copies[copy] = original
    return copies


def _suspects(columns: Sequence[Floats]) -> Iterator[Ints]:
    """Each (later, earlier) whose bends are in proportion. A bend ignores a shared trend."""
    rows = np.unique(np.linspace(1, len(columns[0]) - 2, _PROBE_ROWS).astype(int))
    bends = _bends(columns, rows)
    # A rare event or a short record may miss every probe, so it gets probes of its own.
    quiet = np.flatnonzero((np.abs(bends) > 0).sum(axis=1) < 4).tolist()
    if quiet:
        extra = [np.flatnonzero(np.abs(np.diff(columns[one], 2)) > 0)[:4] + 1 for one in quiet]
        bends = _bends(columns, np.union1d(rows, np.concatenate(extra)))
    known = (~np.isnan(bends)).astype(np.float32)
    bends = np.nan_to_num(bends)
    bends /= np.maximum(np.abs(bends).max(axis=1, keepdims=True), 1e-300)
    bends = bends.astype(np.float32)
    squares = bends**2
    for start in range(0, len(columns), _BLOCK):
        block, upto = slice(start, start + _BLOCK), slice(start + _BLOCK)
        if known.all():
            sizes = np.outer(squares[block].sum(axis=1), squares[upto].sum(axis=1))
        else:
            sizes = (squares[block] @ known[upto].T) * (known[block] @ squares[upto].T)
        later, earlier = np.nonzero((bends[block] @ bends[upto].T) ** 2 > 0.9999 * sizes)
        yield from np.column_stack([start + later, earlier])[start + later > earlier]


def _bends(columns: Sequence[Floats], rows: Ints) -> Floats:
    around = rows + np.array([[-1], [0], [1]])
    return np.diff([column[around] for column in columns], 2, axis=1)[:, 0]


def is_copy(one: Floats, other: Floats) -> bool:
    """Whether two series are one, in any units, wherever both have values."""
    both = ~(np.isnan(one) | np.isnan(other))
    if both.sum() < max(8, min(np.isfinite(one).sum(), np.isfinite(other).sum()) / 2):
        return False
    x, y = one[both] - one[both].mean(), other[both] - other[both].mean()
    if not (x.any() and y.any()):
        return False
    x, y = x / np.abs(x).max(), y / np.abs(y).max()
    misfit = np.abs(y - x * (x @ y) / (x @ x))
    changes = np.abs(np.diff(y, 2))
    usual = np.median(changes[changes > 1e-12]) if (changes > 1e-12).any() else 0
    return bool(misfit.mean() <= _ROUNDING * usual / 2 and misfit.max() <= 20 * _ROUNDING * usual)
