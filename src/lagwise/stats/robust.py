"""Evidence that a few of many trials carry, as an artefact does, is no evidence of a link."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.significance import log_f_tail

# Fewer trials give no useful variance. More are joined into so many clusters.
MANY_TRIALS, _MOST_CLUSTERS = 30, 100


def trial_clusters(trial: Ints) -> list[slice]:
    """The rows of each trial, or of a few together. Empty unless there are many trials."""
    starts = np.flatnonzero(np.diff(trial, prepend=-1))
    if len(starts) < MANY_TRIALS:
        return []
    bounds = [*starts[:: -(-len(starts) // _MOST_CLUSTERS)].tolist(), len(trial)]
    return list(map(slice, bounds[:-1], bounds[1:]))


def clustered_log_p(
    total: Floats, scatter: Floats, clusters: int, width: Floats | int = 1
) -> Floats:
    """The cluster-robust test of a sum, whose clusters' centred parts have squares of `scatter`.

    The sum may be taken along the fitted combination of `width` terms. The test only backs up one
    on the rows, so the variance is taken two standard errors lower.
    """
    wald = total**2 / (scatter + 1e-300) * (1 + 2 * np.sqrt(2 / clusters))
    return log_f_tail(wald / width, width, clusters - 1)
