"""The patterns that least squares would take out of a series next."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from lagwise.arrays import Floats, Ints
from lagwise.prepare.patterns import Pattern

Proposal = tuple[Pattern, ...]

_TREND_WIDTHS = (1, 2, 3, 5, 8, 12, 18, 26)
_ROWS_PER_BEND = 15
_MOST_SHIFTS = 8
LEAST_CYCLES = 1.5
_SHORTEST_LEVEL = 4


class Proposer:
    """Proposes patterns for centred values at the given steps of the given trials."""

    def __init__(self, steps: Ints, trial: Ints) -> None:
        self.steps, self.size = steps, len(steps)
        self.first, self.last = int(steps.min()), int(steps.max())
        self.distinct, self.slot = steps, None
        if trial[0] != trial[-1]:
            self.distinct, self.slot = np.unique(steps, return_inverse=True)

    def _by_step(self, values: Floats | None) -> tuple[Floats, Ints]:
        """Totals over the trials (or with None, counts) at each step that occurs, and the steps."""
        if self.slot is None:
            return np.ones(self.size) if values is None else values, self.distinct
        return np.bincount(self.slot, values).astype(float), self.distinct

    def trends(self, rest: Floats, now: int, price: Callable[[Pattern], float]) -> list[Proposal]:
        """The trend next wider than `now`, and wider ones that least squares finds worthwhile."""
        most = max((self.last - self.first + 1) // _ROWS_PER_BEND, 2)
        wider = [
            Pattern("trends", w, self.first, self.last) for w in _TREND_WIDTHS if now < w <= most
        ]
        if not wider:
            return []
        every = slice(None, None, max(self.size // 500, 1))
        columns = np.array([np.ones(len(self.steps[every])), *wider[-1].columns(self.steps[every])])
        rest, gram = rest[every], columns @ columns.T
        explained = np.linalg.solve(
            np.linalg.cholesky(gram + 1e-8 * np.eye(len(gram))), columns @ rest
        )
        left = np.maximum(rest @ rest - np.cumsum(explained**2), 1e-20)
        costs = [len(rest) * np.log(left[trend.width]) + 2 * price(trend) for trend in wider]
        best = int(np.argmin(costs))
        return [(wider[k],) for k in (0, max(best - 1, 0), best)]

    def shifts(self, rest: Floats) -> list[Proposal]:
        """The best shift, and all that splitting again and again finds: they hide each other."""
        totals, steps = self._by_step(rest)
        sums, counts = (np.r_[0.0, np.cumsum(part)] for part in (totals, self._by_step(None)[0]))

        def best_split(start: int, stop: int) -> tuple[float, int, int, int]:
            cuts = np.arange(start + _SHORTEST_LEVEL, stop - _SHORTEST_LEVEL + 1)
            if not len(cuts):
                return 0.0, start, start, stop
            before, rows = counts[cuts] - counts[start], counts[stop] - counts[start]
            excess = sums[cuts] - sums[start] - before / rows * (sums[stop] - sums[start])
            gains = excess**2 * rows / (before * (rows - before))
            return float(gains.max()), int(cuts[gains.argmax()]), start, stop

        splits, left = [best_split(0, len(steps))], float(rest @ rest)
        shifts: list[Pattern] = []
        while len(shifts) < _MOST_SHIFTS:
            splits.sort()
            gain, cut, start, stop = splits.pop()
            if gain <= (25 if shifts else 0) * left / self.size:
                break
            left -= gain
            shifts.append(Pattern("shifts", int(steps[cut])))
            splits += [best_split(start, cut), best_split(cut, stop)]
        return [tuple(shifts[:1]), tuple(shifts)]

    def jump(self, jumps: Floats, memory: Floats) -> Proposal:
        """The best shift once memory is removed, which makes it a pulse and a smaller shift."""
        totals, steps = self._by_step(jumps)
        if len(steps) <= 2 * _SHORTEST_LEVEL:
            return ()
        counts = self._by_step(None)[0]
        before = np.cumsum(counts)[:-1]
        response = np.cumsum(np.r_[1.0, -memory])
        spread = before * (self.size - before) / self.size * response[-1] ** 2
        gains = np.cumsum(totals)[:-1] ** 2 / (
            spread + counts[1:] * (response[:-1] @ response[:-1])
        )
        inner = gains[_SHORTEST_LEVEL - 1 : len(gains) - _SHORTEST_LEVEL + 1]
        return (Pattern("shifts", int(steps[int(inner.argmax()) + _SHORTEST_LEVEL])),)

    def season(self, values: Floats) -> Proposal:
        span = self.last - self.first + 1
        if span > 20 * self.size or span < 8:
            return ()
        length = fft.next_fast_len((4 if span < 100_000 else 2) * span, real=True)
        by_step = np.bincount(self.steps - self.first, values).astype(np.float32)
        power = np.abs(fft.rfft(by_step, length))
        lowest = int(np.ceil(LEAST_CYCLES * length / span))
        return (Pattern("seasons", (lowest + int(power[lowest:].argmax())) / length),)
