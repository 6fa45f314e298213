"""The data of some heads on the device, and the windows that are drawn from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.method.runtime import load_jax
from lagwise.stats.windows import Timeline

_FEWEST_ROWS = 2048


class Arrays(NamedTuple):
    """What compiled code reads. The last row stands for "outside the run".

    Attributes:
        inputs: (rows, columns) for all heads, or (heads, rows, columns) where each has its own.
        targets: (heads, rows), NaN where there is nothing to learn from.
        kin: (heads, columns, columns), 1 where two columns belong to one series.
    """

    inputs: Any
    targets: Any
    kin: Any


@dataclass(frozen=True, eq=False)
class Samples:
    """Windows are gathered a minibatch at a time, so no lag matrix is ever built."""

    timeline: Timeline
    arrays: Arrays
    device: Any

    @classmethod
    def of(
        cls, timeline: Timeline, inputs: Floats, targets: Floats, owner: Ints, device: str = "cpu"
    ) -> Samples:
        """`inputs` has no gaps, `targets` is (heads, rows) and `owner` is (heads, columns)."""
        # Rows are padded to one of a few lengths, so that a like table reuses compiled code.
        rows = len(timeline)
        grain = max(_FEWEST_ROWS, 1 << max(rows.bit_length() - 3, 0))
        length = (rows // grain + 1) * grain
        padded = np.zeros((*inputs.shape[:-2], length, inputs.shape[-1]), dtype=np.float32)
        padded[..., :rows, :] = inputs
        wanted = np.full((len(targets), length), np.nan, dtype=np.float32)
        wanted[:, :rows] = targets
        kin = (owner[:, :, None] == owner[:, None, :]).astype(np.float32)
        where = load_jax().devices(device)[0]
        arrays = jax.device_put(Arrays(padded, wanted, kin), where)
        return cls(timeline, arrays, where)

    def learning_from(self, rows: Ints) -> Arrays:
        """The arrays with every target outside `rows` hidden."""
        targets = np.full(self.arrays.targets.shape, np.nan, dtype=np.float32)
        targets[:, rows] = self.targets(rows)
        return self.arrays._replace(targets=jax.device_put(targets, self.device))

    def targets(self, rows: Ints) -> Floats:
        return np.asarray(self.arrays.targets)[:, rows]

    def past(self, rows: Ints, lags: range) -> Ints:
        """(*rows.shape, lags): the row that lies each lag back, or else the first of the run."""
        back = np.minimum(np.asarray(lags), self.timeline.age[rows][..., None])
        return (rows[..., None] - back).astype(np.int32)

    def around(self, rows: Ints, offsets: range) -> Ints:
        """(*rows.shape, offsets): the row at each offset, or -1 outside the run."""
        steps, age = np.asarray(offsets), self.timeline.age
        found = rows[..., None] + steps
        same_run = age[np.clip(found, 0, len(age) - 1)] == age[rows][..., None] + steps
        return np.where(same_run & (found < len(age)), found, -1).astype(np.int32)


def shuffled(rows: Ints, count: int, rng: np.random.Generator) -> Iterator[Ints]:
    """`count` rows at a time, in passes that each visit every row once."""
    waiting = rows[:0]
    while True:
        passes = -(-max(count - len(waiting), 0) // len(rows))
        if passes:
            waiting = np.concatenate([waiting, *(rng.permutation(rows) for _ in range(passes))])
        yield waiting[:count]
        waiting = waiting[count:]
