"""Numbers that stand for a missing value, such as -999."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.panel import Label

_FILL_VALUES = np.array([1e20, 1e30, 1e35, 1e36, 9.96921e36, 9.9e37, 1e38, 3.402823e38])
_INTEGER_LIMITS = {-32768, -32767, -2147483648, -2147483647, 32767, 65535, 2147483647}
_ONE_DIGIT = re.compile(r"-(99|(\d)\2{2,})(\.9+)?|9{3,}(\.9+)?")
_SHORT_NINES = (99, -9.9, -9.99, -9.999, -0.99)  # common codes, but also readings
_ROUND = re.compile(r"-[1-9]00+")
_ENOUGH = 10  # different readings, to know their range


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
    """The codes in each column, which must stand out among that column's own readings.

    A round number also piles up among real amounts, so its pile counts only if the same number
    stands apart in another column. 99 is where percentages stop, so it counts only beside others.
    """
    found = {label: _suspects(values) for label, values in columns.items()}
    plain = {code for apart, _ in found.values() for code in apart}
    codes = {
        label: [code for code in apart if plain != {99}]
        + [code for code in piles if code in plain or not _is_round(code)]
        for label, (apart, piles) in found.items()
    }
    return {label: own for label, own in codes.items() if own}


def _suspects(values: Floats) -> tuple[list[float], list[float]]:
    """The likely codes that stand apart from the readings, and those that pile up among them."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    short = [n for n in (low, high) if n in _SHORT_NINES and np.count_nonzero(values == n) > 1]
    if not (short or low <= -99 or _is_shaped(high)):
        return [], []
    # A pile among the readings is found from a sample, which spares sorting every long column.
    sample, counts = np.unique(values[:: len(values) // 20_000 + 1], return_counts=True)
    common = sample[(sample <= -99) & (counts >= 5)]
    shaped = short + [code for code in {low, high, *common.tolist()} if _is_shaped(code)]
    if not shaped:
        return [], []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    readings = distinct[~np.isin(distinct, shaped)]
    if len(readings) < _ENOUGH or np.mean(readings % 10 == 0) > 0.5:
        shaped = [code for code in shaped if not _is_round(code)]
        readings = distinct[~np.isin(distinct, shaped)]
    apart = [float(code) for code in sorted(shaped) if _stands_apart(code, readings)]
    piles = [
        float(code)
        for code in shaped
        if code not in apart + short and _piles_up(code, distinct, counts)
    ]
    return apart, piles


def _is_round(value: float) -> bool:
    return bool(_ROUND.fullmatch(f"{value:.7g}"))


def _is_shaped(value: float) -> bool:
    """One digit repeated, a round negative number, or the limit of a type of number."""
    fill = abs(value) >= 1e19 and np.isclose(abs(value), _FILL_VALUES, rtol=1e-5).any()
    repeated = _ONE_DIGIT.fullmatch(f"{value:.7g}")  # seven digits, which float32 also keeps
    return bool(fill or repeated or _is_round(value) or value in _INTEGER_LIMITS)


def _stands_apart(code: float, readings: Floats) -> bool:
    """Far outside the readings, or far below zero where no reading is."""
    if len(readings) < 2:
        return False
    distance = max(readings[0] - code, code - readings[-1])
    if code < 0 <= readings[0] and len(readings) >= _ENOUGH:
        return True
    return bool(distance > (1 if len(readings) >= _ENOUGH else 5) * (readings[-1] - readings[0]))


def _piles_up(code: float, distinct: Floats, counts: np.ndarray) -> bool:
    """Much more common than its neighbours, unless it is the floor where a sensor clips."""
    position = int(np.searchsorted(distinct, code))
    if code >= 0 or len(distinct) < 2 * _ENOUGH:
        return False
    if position == 0 and distinct[1] - code < 0.1 * (distinct[-1] - distinct[1]):
        return False
    around = np.delete(counts[max(position - 5, 0) : position + 6], min(position, 5))
    return bool(counts[position] >= 5 * around.max())
