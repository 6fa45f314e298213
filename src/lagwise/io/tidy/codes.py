"""Numbers that stand for a missing value: repeated, and far outside their column's readings.

A cap, a dose or a time-out can be both as well. So a value whose digits could be an amount's needs
more evidence than one that is made up, such as -999.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.io.panel import Label

_ENOUGH = 10  # different readings, to know their range
_MOST_CODES = 3  # at either end of a column
_BEYOND_ANY_EVENT = 1e4  # times the largest reading
_LAGS = range(-3, 11)  # at which another series may show an event
_WITNESSES, _TRACE = 200, 4.5  # how many series are asked, and the z-score that shows one


class _Suspects(NamedTuple):
    """Made-up values far from the readings or piled up among them, and other far values."""

    apart: list[float]
    piles: list[float]
    doubtful: list[float]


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
    stands apart in another column.
    """
    found = {label: _suspects(values) for label, values in columns.items()}
    plain = {code for one in found.values() for code in one.apart}

    def is_event(label: Label, value: float) -> bool:
        """Whether it is a level held for a stretch or two, or shows in another series."""
        at = columns[label] == value
        onsets = np.flatnonzero(at & ~np.append(False, at[:-1]))
        others = [other for other in columns if other != label][:_WITNESSES]
        return len(onsets) < 3 or any(
            _shows(onsets, columns[other], [*found[other].apart, value]) for other in others
        )

    codes = {
        label: one.apart
        + [code for code in one.piles if code in plain or not _is_round(code)]
        + [code for code in one.doubtful if not is_event(label, code)]
        for label, one in found.items()
    }
    return {label: own for label, own in codes.items() if own}


def _suspects(values: Floats) -> _Suspects:
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if not any(end and (_is_made_up(end) or np.count_nonzero(values == end) > 1) for end in ends):
        # A pile among the readings is sought in a sample, which spares sorting every long column.
        sample, counts = np.unique(values[:: len(values) // 20_000 + 1], return_counts=True)
        if not any(map(_is_made_up, sample[(sample <= -99) & (counts >= 5)])):
            return _Suspects([], [], [])
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    tried = (distinct <= -99) & (counts >= 5)
    tried[:_MOST_CODES] = tried[-_MOST_CODES:] = True
    # Short nines are also readings, so one alone proves nothing.
    tried &= (counts > 1) | (distinct <= -99) | (distinct >= 999)
    made_up = [code for code in distinct[tried].tolist() if _is_made_up(code)]
    readings = distinct[~np.isin(distinct, made_up)]
    if len(readings) < _ENOUGH or np.mean(readings % 10 == 0) > 0.5:
        made_up = [code for code in made_up if not _is_round(code)]
        readings = distinct[~np.isin(distinct, made_up)]
    # A list price fills many rows, and is of the size of the others.
    common = distinct[(3 * counts > counts.sum()) & (distinct < 2 * readings.max(initial=0))]
    made_up = [code for code in made_up if code < 0 or code not in common]
    apart = [code for code in made_up if _stands_apart(code, readings)]
    piles = [code for code in made_up if code not in apart and _piles_up(code, distinct, counts)]
    rest, doubtful = ~np.isin(distinct, apart + piles), []
    distinct, counts = distinct[rest], counts[rest]
    for end, others in ((0, distinct[1:]), (-1, distinct[:-1])) if len(distinct) > _ENOUGH else ():
        value, size = float(distinct[end]), np.abs(others).max()
        if counts[end] > 1 and abs(value) > _BEYOND_ANY_EVENT * size:
            others_found = _suspects(values[values != value])  # which this one may have masked
            return others_found._replace(apart=[value, *others_found.apart])
        elif counts[end] > 1 and _distance(value, others) > 3 * np.ptp(others):
            doubtful += [] if _is_amount(value) else [value]
    return _Suspects(apart, piles, doubtful)


def _digits(value: float) -> str:
    return re.sub(r"\D|e.*", "", f"{value:.7g}").strip("0")  # seven, which float32 also keeps


def _is_round(value: float) -> bool:
    return value <= -100 and value % 100 == 0 and len(_digits(value)) == 1


def _is_amount(value: float) -> bool:
    """Whether it is round enough for someone's choice of a cap or a dose, or is zero."""
    return len(_digits(value)) <= 2 and value >= -1


def _is_made_up(value: float) -> bool:
    """One digit repeated, a round negative number, or the limit of a type of number."""
    digits = _digits(value)
    nines = bool(re.fullmatch("99+", digits)) and not 0 < value < 99
    repeated = value < -99 and bool(re.fullmatch(r"(\d)\1{2,}9*", digits))
    limit = any(value in (2**bits - 1, 1 - 2**bits, -(2**bits)) for bits in (15, 16, 31, 32))
    return bool(nines or repeated or limit or _is_round(value) or abs(value) >= 1e19)


def _distance(value: float, readings: Floats) -> float:
    return float(max(readings[0] - value, value - readings[-1]))


def _stands_apart(code: float, readings: Floats) -> bool:
    """Far outside the readings, or far below zero where no reading is."""
    if len(readings) < 2:  # a flag that is 1 where it is set
        return readings.tolist() == [1] and abs(code) >= 99
    if code < 0 <= readings[0] and len(readings) >= _ENOUGH:
        return True
    reach = (1 if len(readings) >= _ENOUGH else 5) * float(np.ptp(readings))
    # Percentages crowd up to 99.9, however narrow their range.
    return bool(_distance(code, readings) > max(reach, code / 4 * (code < 100)))


def _piles_up(code: float, distinct: Floats, counts: Ints) -> bool:
    """Much more common than its neighbours, unless it is a limit that the readings run up to."""
    position = int(np.searchsorted(distinct, code))
    count, on_top = counts[position], position == len(distinct) - 1
    if abs(code) < 99 or len(distinct) < 2 * _ENOUGH:
        return False
    if code > 0 and not on_top:
        return False
    if position == 0 or on_top:
        # The more rows a limit cuts off, the nearer the others come to it.
        others = np.delete(distinct, position)
        reach = max(0.1, 5 / count * on_top) * np.ptp(others)
        if _distance(code, others) < max(reach, code / 10):
            return False
    around = np.delete(counts[max(position - 5, 0) : position + 6], min(position, 5))
    return bool(count >= 5 * around.max())


def _shows(onsets: Ints, values: Floats, codes: list[float]) -> bool:
    """Whether a series changes, at some one lag from the `onsets`, by more than chance allows."""
    changes = np.diff(np.where(np.isin(values, codes), np.nan, values), prepend=np.nan)
    changes = np.nan_to_num(changes)
    totals = [changes[(onsets + lag) % len(changes)].sum() for lag in _LAGS]
    return bool(np.abs(totals).max() > _TRACE * changes.std() * np.sqrt(len(onsets)))
