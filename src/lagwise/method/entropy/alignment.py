"""Compiled alignments: for each row of the effect, the delay of the cause that it follows.

`effect` holds only the values at `rows`, and `causes` is (series, all rows). Delays lie in
1..reach, and the only large array is (rows, reach).
"""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.compiled import compiled


def align_steadily(
    effect: Floats, causes: Floats, rows: Ints, reach: int, penalty: float
) -> tuple[Ints, Floats]:
    """The sign and delays that minimise Σ (effect - sign · delayed cause)² + penalty · changes.

    Returns:
        (series, rows) delays, and (series,) signs.
    """
    delays, signs = np.empty((len(causes), len(rows)), dtype=np.int32), np.empty(len(causes))
    costs = np.empty((2, len(rows), reach), dtype=np.float32)
    _steady(*_typed(effect, causes, rows), np.float32(penalty), costs, delays, signs)
    return delays, signs


def align_by_dtw(effect: Floats, causes: Floats, rows: Ints, reach: int) -> Ints:
    """(series, rows) delays by dynamic time warping, with squared costs and free ends.

    Where the path matches a row to several values of the cause, the closest is taken.
    """
    delays = np.empty((len(causes), len(rows)), dtype=np.int32)
    _dtw(*_typed(effect, causes, rows), np.empty((len(rows), reach)), delays)
    return delays


def delayed(causes: Floats, rows: Ints, delays: Ints) -> Floats:
    """(series, rows): the value of each cause that its `delays` point to."""
    return causes.take(rows - delays + causes.shape[1] * np.arange(len(causes))[:, None])


def _typed(effect: Floats, causes: Floats, rows: Ints) -> tuple[Floats, Floats, Ints]:
    """One type for each argument, so that each kernel is compiled once."""
    return (
        np.ascontiguousarray(effect, dtype=np.float32),
        np.ascontiguousarray(causes, dtype=np.float32),
        np.ascontiguousarray(rows, dtype=np.int64),
    )


@compiled(fastmath=True)
def _steady(
    effect: Floats,
    causes: Floats,
    rows: Ints,
    penalty: np.float32,
    costs: Floats,
    delays: Ints,
    signs: Floats,
) -> None:
    """costs[sign, i, k] is the least cost of reaching row i with the delay reach - k.

    It is counted from the best of the row before, so it stays small enough for float32.
    """
    size, reach = costs.shape[1], costs.shape[2]
    plus, minus = costs[0], costs[1]
    best = np.empty((2, size), dtype=np.float32)
    for series in range(len(causes)):
        cause = causes[series]
        plus[0, :] = minus[0, :] = 0
        best_plus = best_minus = np.float32(0)
        advantage = 0.0
        for i in range(size):
            # Unsigned positions spare the check for counting from the end.
            before, first, value = np.uint64(max(i - 1, 0)), rows[i] - reach, effect[i]
            least_plus = least_minus = np.float32(1e30)
            for k in range(reach):
                other = cause[np.uint64(first + k)]
                with_plus = min(plus[before, k] - best_plus, penalty) + (value - other) ** 2
                with_minus = min(minus[before, k] - best_minus, penalty) + (value + other) ** 2
                plus[i, k], minus[i, k] = with_plus, with_minus
                least_plus, least_minus = min(least_plus, with_plus), min(least_minus, with_minus)
            best[0, i] = best_plus = least_plus
            best[1, i] = best_minus = least_minus
            advantage += float(least_minus - least_plus)
        side = 0 if advantage >= 0 else 1
        signs[series], k = 1 - 2 * side, -1
        for i in range(size - 1, -1, -1):
            if k < 0 or costs[side, i, k] - best[side, i] > penalty:
                k = reach - 1
                while costs[side, i, k] > best[side, i]:
                    k -= 1
            delays[series, i] = reach - k


@compiled()
def _dtw(effect: Floats, causes: Floats, rows: Ints, costs: Floats, delays: Ints) -> None:
    """costs[i, k] is the least cost of a path that matches row i at the delay k + 1."""
    size, reach = costs.shape
    for series in range(len(causes)):
        cause = causes[series]
        for i in range(size):
            for k in range(reach - 1, -1, -1):
                before = min(costs[i - 1, k], costs[i - 1, max(k - 1, 0)]) if i else 0.0
                if k + 1 < reach:
                    before = min(before, costs[i, k + 1])
                costs[i, k] = before + (effect[i] - cause[rows[i] - k - 1]) ** 2
        k = 0
        for other in range(reach):
            if costs[size - 1, other] < costs[size - 1, k]:
                k = other
        for i in range(size - 1, -1, -1):
            closest = np.inf
            while True:
                distance = abs(effect[i] - cause[rows[i] - k - 1])
                if distance < closest:
                    closest, delays[series, i] = distance, k + 1
                before = min(costs[i - 1, k], costs[i - 1, max(k - 1, 0)]) if i else 0.0
                if k + 1 == reach or before <= costs[i, k + 1]:
                    break
                k += 1
            if i and k and costs[i - 1, k - 1] < costs[i - 1, k]:
                k -= 1
