"""How often each link comes back when the rows are resampled in blocks."""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Table
from lagwise.engine.analysis import Analysis
from lagwise.engine.verdict import Verdict, judge_pairs, node_pairs
from lagwise.progress import track
from lagwise.stats.windows import block_resample

_STREAM = 9001


def link_stability(analysis: Analysis, verdict: Verdict, resamples: int) -> Table:
    """The share of resamples that select each pair, for those selected there or in the data."""
    task, max_lag = verdict.task, verdict.max_lag
    counts = np.zeros(task.examined.shape)
    with track("Resampling", resamples) as advance:
        for number in range(resamples):
            generator = task.generator(stream=_STREAM + number)
            rows = block_resample(task.data.timeline, max_lag, generator)
            again = replace(task, data=task.data.take(rows), max_lag=max_lag)
            pairs = node_pairs(task, judge_pairs(again, analysis.run(verdict.method, again)))
            counts[pairs["cause"], pairs["effect"]] += pairs["selected"]
            advance()
    pairs = node_pairs(task, verdict.pairs)
    shares = counts[pairs["cause"], pairs["effect"]] / resamples
    keep = np.flatnonzero(pairs["selected"] | (shares > 0))
    keep = keep[np.argsort(-shares[keep], kind="stable")]
    table = {name: pairs[name][keep] for name in ("cause", "effect", "selected")}
    return table | {"stability": shares[keep]}
