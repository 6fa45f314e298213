"""How much of a pair's dependence is left, given the few series that account for most of it."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.stats.window_covariance import WindowCovariance, geweke_parts
from lagwise.stats.windows import in_chunks

_CANDIDATES, _MOST_SEPARATORS = 6, 4


def separate(covariance: WindowCovariance, pairs: Ints, closeness: Floats) -> Floats:
    """(pairs, 3): Geweke's parts, given the present and past of the best separating set.

    The set grows greedily from the series that are closest to both ends, by `closeness`.
    """
    width = covariance.depth + 1
    count = min(_CANDIDATES, covariance.n_series - 2)
    parts = np.empty((len(pairs), 3))
    for piece in in_chunks(pairs, 4 * ((2 + count) * width) ** 2 + covariance.n_series):
        ends = pairs[piece]
        near = np.minimum(closeness[ends[:, 0]], closeness[ends[:, 1]])
        np.put_along_axis(near, ends, -np.inf, axis=1)
        candidates = np.argsort(-near, axis=1, kind="stable")[:, :count]
        blocks = covariance.blocks(np.hstack([ends, candidates]))
        parts[piece] = _least_dependence(blocks, width, covariance.rows)
    return parts


def _least_dependence(blocks: Floats, width: int, rows: int) -> Floats:
    """`blocks` holds the windows of a pair, then those of its candidates."""
    pair, count = 2 * width, blocks.shape[1] // width - 2
    best, open_ = geweke_parts(blocks[:, :pair, :pair]), np.arange(len(blocks))
    places = pair + np.arange(count * width).reshape(count, width)
    used = np.zeros((len(blocks), count), dtype=bool)
    # A separator must take off more than chance does, which is about a unit for each coefficient.
    chance = 2 * width / rows
    for _ in range(min(_MOST_SEPARATORS, count, rows // (5 * width) - 2)):
        own = blocks[:, places[:, :, None], places[:, None, :]] + used[..., None, None] * np.eye(
            width
        )
        cross = blocks[:, places, :pair]
        given = blocks[:, None, :pair, :pair] - cross.swapaxes(2, 3) @ np.linalg.solve(own, cross)
        options = geweke_parts(given)
        choice = options.sum(axis=2).argmin(axis=1)
        found = options[np.arange(len(open_)), choice]
        better = found.sum(axis=1) < best[open_].sum(axis=1) - chance
        open_, blocks, used, choice = open_[better], blocks[better], used[better], choice[better]
        best[open_], each = found[better], np.arange(len(open_))
        used[each, choice] = True
        cross = blocks[each[:, None], places[choice]]
        pivot = np.take_along_axis(cross, places[choice][:, None], axis=2)
        blocks = blocks - cross.swapaxes(1, 2) @ np.linalg.solve(pivot, cross)
    return best
