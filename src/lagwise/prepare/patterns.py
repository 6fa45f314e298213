"""Patterns that follow from the clock alone: trends, seasons and level shifts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Floats, Ints


@dataclass(frozen=True, order=True)
class Pattern:
    """One pattern, in every trial or in one.

    `value` is a trend's polynomial degree, a season's cycles per row, or the first step after a
    shift. A trend is scaled to the steps from `start` to `stop`.
    """

    kind: Literal["trends", "seasons", "shifts"]
    value: float
    start: int = 0
    stop: int = 0
    trial: int | None = None

    @property
    def width(self) -> int:
        return 2 if self.kind == "seasons" else 1

    def family(self, span: int) -> tuple[str, float, int]:
        """Equal for patterns that `span` steps could hardly tell apart."""
        coarse = round(self.value * span) if self.kind == "seasons" else self.value
        return self.kind, coarse, -1 if self.trial is None else self.trial

    def columns(self, steps: Ints) -> list[Floats]:
        if self.kind == "shifts":
            return [(steps >= self.value).astype(float)]
        if self.kind == "seasons":
            angle = 2 * np.pi * self.value * steps
            # At two rows a cycle the sine is zero, but for rounding.
            return [np.cos(angle), np.sin(angle) * (self.value != 0.5)]
        position = 2 * (steps - self.start) / max(self.stop - self.start, 1) - 1
        if self.value == 1:
            return [position]
        # Curvature is held at its last value: polynomials explode when extrapolated.
        return [np.cos(self.value * np.arccos(np.clip(position, -1, 1)))]


def pattern_matrix(patterns: Sequence[Pattern], steps: Ints, trial: Ints) -> Floats:
    """The patterns' columns side by side, at the given steps of the given trials."""
    columns = [
        column if pattern.trial is None else column * (trial == pattern.trial)
        for pattern in patterns
        for column in pattern.columns(steps)
    ]
    return np.array(columns).T if columns else np.empty((len(steps), 0))
