"""Patterns that follow from the clock alone: trends, seasons and level shifts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Pattern:
    """One pattern, in every trial or in one.

    `value` is a season's cycles per row, the first step after a shift, or a trend's number of
    terms: a line from step `start` to `stop`, a square, a cube, then ever quicker waves.
    """

    kind: Literal["trends", "seasons", "shifts"]
    value: float
    start: int = 0
    stop: int = 0
    trial: int | None = None

    @property
    def width(self) -> int:
        return {"trends": int(self.value), "seasons": 2, "shifts": 1}[self.kind]

    def family(self, span: int) -> tuple[str, float, int]:
        """Equal for patterns that `span` steps could hardly tell apart."""
        coarse = round(self.value * span) if self.kind == "seasons" else self.value
        return self.kind, coarse, -1 if self.trial is None else self.trial

    def columns(self, steps: Ints) -> list[Floats]:
        if self.kind == "shifts":
            return [(steps >= self.value).astype(float)]
        if self.kind == "seasons":
            turned = _rotation(self.value, steps)
            # At two rows a cycle the sine is zero, but for rounding.
            return [turned.real, turned.imag * (self.value != 0.5)]
        position = (steps - self.start) / max(self.stop - self.start, 1)
        if self.width == 1:
            return [2 * position - 1]
        # Beyond the fitted steps only the line goes on: a bend cannot be extrapolated.
        held = np.clip(position, 0, 1)
        line = 2 * held - 1
        bends = [line * line, line * line * line][: self.width - 1]
        waves = []
        if self.width > 3:
            half_turn = np.exp(1j * np.pi * held)
            turned = half_turn * half_turn
            for _ in range(3, self.width):
                turned = turned * half_turn
                waves.append(turned.imag.copy())
        return [2 * position - 1, *bends, *waves]


def _rotation(frequency: float, steps: Ints) -> Array:
    """exp(2πi · frequency · steps). Two short tables and a product beat a sine for each row."""
    turn = 2j * np.pi * frequency
    coarse, fine = steps >> 7, steps & 127
    if not len(steps) or (size := np.ptp(coarse) + 1) + 128 > len(steps) // 2:
        return np.exp(turn * steps)
    table = np.exp(turn * 128 * (coarse.min() + np.arange(size)))
    return table[coarse - coarse.min()] * np.exp(turn * np.arange(128))[fine]


def pattern_matrix(patterns: Sequence[Pattern], steps: Ints, trial: Ints) -> Floats:
    """The patterns' columns side by side, at the given steps of the given trials."""
    columns = [
        column if pattern.trial is None else column * (trial == pattern.trial)
        for pattern in patterns
        for column in pattern.columns(steps)
    ]
    return np.array(columns).T if columns else np.empty((len(steps), 0))


def within(patterns: Sequence[Pattern], columns: int) -> tuple[Pattern, ...]:
    """The first of `patterns` that fit in that many columns, less trends that wider ones hold."""
    kept: list[Pattern] = []
    for pattern in patterns:
        alike = [p for p in kept if p.kind == pattern.kind == "trends" and p.trial == pattern.trial]
        added = pattern.width - sum(p.width for p in alike)
        if 0 < added <= columns:
            kept, columns = [p for p in kept if p not in alike] + [pattern], columns - added
    return tuple(kept)
