"""How often each link comes back when the rows are resampled in blocks."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lagwise.arrays import Ints
from lagwise.method.base import Evidence, Table, Task
from lagwise.progress import track
from lagwise.result.tables import judge_pairs
from lagwise.stats.windows import Timeline

_STREAM = 9001
_ROWS_PER_LAG = 6


def link_stability(
    task: Task, evidence: Evidence, run: Callable[[Task], Evidence], resamples: int
) -> Table:
    """The share of resamples that select each pair, for those selected there or in the data."""
    data, counts = task.data, np.zeros(task.examined.shape)
    with track("Resampling", resamples) as advance:
        for number in range(resamples):
            generator = task.generator(stream=_STREAM + number)
            rows = block_resample(data.timeline, evidence.max_lag, generator)
            timeline = data.timeline.take(rows)
            resampled = replace(data, timeline=timeline, scaled=data.scaled[rows])
            again = replace(task, data=resampled, max_lag=evidence.max_lag)
            pairs = judge_pairs(again, run(again))
            counts[pairs["cause"], pairs["effect"]] += pairs["selected"]
            advance()
    pairs = judge_pairs(task, evidence)
    shares = counts[pairs["cause"], pairs["effect"]] / resamples
    keep = np.flatnonzero(pairs["selected"] | (shares > 0))
    keep = keep[np.argsort(-shares[keep], kind="stable")]
    table = {name: pairs[name][keep] for name in ("cause", "effect", "selected")}
    return table | {"stability": shares[keep]}


def block_resample(timeline: Timeline, max_lag: int, generator: np.random.Generator) -> Ints:
    """Rows of blocks drawn with replacement, in time order. A short run is one block.

    Each block brings the `max_lag` rows before it, so that it loses none of its own to lags.
    """
    length = max(_ROWS_PER_LAG * max_lag, int(np.sqrt(len(timeline))))
    length = min(length, max(len(timeline) // 5, 1))
    blocks = []
    for start, stop in zip(timeline.bounds[:-1], timeline.bounds[1:], strict=True):
        cuts = np.linspace(start, stop, max((stop - start) // length, 1) + 1).astype(int)
        blocks += [np.arange(max(a - max_lag, start), b) for a, b in pairwise(cuts)]
    drawn = np.sort(generator.integers(len(blocks), size=len(blocks)))
    return np.concatenate([blocks[k] for k in drawn])
