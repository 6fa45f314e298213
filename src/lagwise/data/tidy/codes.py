"""Numbers that stand for a missing value, such as -999."""

from collections.abc import Mapping, Sequence

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.panel import Label

_NINES = (999, 9999, 99999, 999999, 9999999, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 99999.9)
_CODES = np.array(
    [
        *(-200, -99, -888, -8888, -777, -7777, -32767, -32768, -2147483648, 32767, 65535),
        *(-nines for nines in _NINES),
        *(nines for nines in _NINES if nines > 100),
    ],
    dtype=float,
)
_CODES = np.unique([_CODES, _CODES.astype(np.float32)])
_FILL_VALUES = np.array([1e20, 1e30, 1e35, 1e36, 9.96921e36, 9.9e37, 1e38, 3.402823e38])
_KNOWN = frozenset(_CODES.tolist())


def given_codes(words: Sequence[str]) -> list[float]:
    """The numbers among the user's marks for a missing value."""
    codes = []
    for word in words:
        try:
            code = float(word.replace(",", "."))
        except ValueError:
            continue
        codes += [code, -code] if np.isinf(code) else [code]
    return codes


def find_codes(columns: Mapping[Label, Floats]) -> dict[Label, list[float]]:
    """The codes in each column. A negative one that is plain in one column holds in all."""
    found = {label: _own_codes(values) for label, values in columns.items()}
    shared = {code for codes in found.values() for code in codes if code < 0}
    for label, values in columns.items():
        found[label] += [c for c in sorted(shared) if c not in found[label] and (values == c).any()]
    return {label: codes for label, codes in found.items() if codes}


def _own_codes(values: Floats) -> list[float]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (low <= -99 or high >= 999):
        return []
    suspects = {code for code in (low, high) if code in _KNOWN or _is_fill_value(code)}
    suspects |= {code for code in (-9999.0, -999.0, -200.0) if low < code < high and code in values}
    if not suspects:
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    usual = ~(np.isin(distinct, _CODES) | np.isin(distinct, list(suspects)))
    return [
        float(distinct[position])
        for position in np.flatnonzero(~usual).tolist()
        if _stands_apart(distinct[position], distinct[usual])
        or _piles_up(position, distinct, counts)
    ]


def _is_fill_value(value: float) -> bool:
    return abs(value) >= 1e19 and bool(np.isclose(abs(value), _FILL_VALUES, rtol=1e-5).any())


def _stands_apart(code: float, readings: Floats) -> bool:
    """Far outside the readings, or far below zero where no reading is."""
    if len(readings) < 2:
        return False
    distance = max(readings[0] - code, code - readings[-1])
    if code < 0 <= readings[0] and len(readings) >= 10:
        return True
    return bool(distance > (1 if len(readings) >= 10 else 5) * (readings[-1] - readings[0]))


def _piles_up(position: int, distinct: Floats, counts: np.ndarray) -> bool:
    """Much more common than its neighbours. A floor of -99 or -200 may be where a sensor clips."""
    code = distinct[position]
    if code >= 0 or len(distinct) < 20:
        return False
    if code > -777 and position == 0 and distinct[1] - code < 0.1 * (distinct[-1] - distinct[1]):
        return False
    if code == -200 and position > 0 and np.mean(distinct % 10 == 0) > 0.2:
        return False  # among round amounts, a round amount is common
    around = np.delete(counts[max(position - 5, 0) : position + 6], min(position, 5))
    return bool(counts[position] >= 5 * around.max())
