"""The rules that turn scores and held-out tests into links."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.method.base import Task
from lagwise.stats.fdr import benjamini_hochberg
from lagwise.wording import counted

Threshold = Literal["held-out", "otsu", "midpoint", "nonzero"]
# Seven standard errors on unseen rows. What only makes up for a network's faults seldom gets there.
_CERTAIN = 1e-12


@dataclass(frozen=True)
class Rule:
    threshold: Threshold
    floor: float

    def apply(
        self, task: Task, score: Floats, nonzero: Bools, chance: Floats, straight: Bools
    ) -> tuple[Bools, list[str]]:
        """The (cause, effect) links, with self-links on the diagonal, and notes on the rule.

        `straight` marks the pairs that a network's linear path carries.
        """
        examined = task.examined
        own_past = np.diag(examined.any(axis=0))
        family = examined | own_past
        if self.threshold == "nonzero":
            return family & nonzero, ["Every weight above zero is a link. That controls no error."]
        if self.threshold == "midpoint":
            cut = (score[family].max() + score[family].min()) / 2
            return family & (score > cut), ["The midpoint rule finds links even in pure noise."]

        held = np.zeros_like(family)
        # Every examined pair counts, also those that the screen or the penalty removed.
        for tests in (examined, own_past):
            held[tests] = benjamini_hochberg(chance[tests]) <= task.alpha
        heavy = score >= self.floor * np.max(score * (held & examined), axis=0)
        heavy |= chance <= _CERTAIN
        if self.threshold == "otsu":
            # The zero stands for "no link", in case every pair is one.
            upper = np.sqrt(score) > otsu_cut(np.append(np.sqrt(score[examined]), 0.0))
            heavy &= upper | (straight & (chance <= _CERTAIN))
        notes = ["A link was kept only if it improved forecasts of rows unseen in training."]
        if faint := np.count_nonzero(held & examined & ~heavy):
            cure = "threshold=held-out and floor=0" if self.threshold == "otsu" else "floor=0"
            notes.append(
                f"Left out {counted(int(faint), 'pair')} that passed this test with far less "
                f"weight than the other links. To keep such pairs, set {cure}."
            )
        return held & (heavy | own_past), notes


def otsu_cut(values: Floats) -> float:
    """The split into two classes that maximises n0 · n1 · (mean0 - mean1)²."""
    ordered = np.sort(values)
    below = np.arange(1, len(ordered))
    above, sums = len(ordered) - below, np.cumsum(ordered)[:-1]
    best = np.argmax(below * above * (sums / below - (ordered.sum() - sums) / above) ** 2)
    return float(ordered[best : best + 2].mean())
