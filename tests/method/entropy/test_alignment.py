"""The compiled alignments against trying every path."""

from itertools import product

import numpy as np
import pytest

from lagwise.method.entropy.alignment import align_by_dtw, align_steadily, delayed

REACH, SIZE = 3, 7
ROWS = np.arange(REACH, REACH + SIZE)


def drawn(seed):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(SIZE), rng.standard_normal((2, REACH + SIZE))


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("penalty", [0.0, 0.7, 3.0, 100.0])
@pytest.mark.parametrize("seed", range(5))
def test_the_steady_alignment_is_the_best_of_all_paths(seed, penalty, step):
    effect, causes = drawn(seed)
    paths = np.array(list(product(range(1, REACH + 1), repeat=SIZE)))
    changes = np.count_nonzero(np.diff(paths), axis=1)
    steady = ~np.diff(paths)[:, np.arange(1, SIZE) % step > 0].any(axis=1)
    paths, changes = paths[steady], changes[steady]
    [delays], [signs], [matched] = align_steadily(
        effect[None], causes, ROWS, REACH, [penalty], step
    )
    delays = delays.repeat(step, axis=1)[:, :SIZE]
    assert matched == pytest.approx(delayed(causes, ROWS, delays))
    for cause, found, sign in zip(causes, delays, signs, strict=True):
        misses = effect - np.multiply.outer([1, -1], cause[ROWS - paths])
        costs = (misses**2).sum(axis=2) + penalty * changes
        side, best = np.unravel_index(costs.argmin(), costs.shape)
        assert (found.tolist(), sign) == (paths[best].tolist(), (1, -1)[side])


def warping_paths(t, j):
    """Every path of (effect's row, cause's row) from here to the effect's last row."""
    if t > ROWS[-1] or not 1 <= t - j <= REACH:
        return
    if t == ROWS[-1]:
        yield [(t, j)]
    for step in ((t + 1, j + 1), (t + 1, j), (t, j + 1)):
        yield from ([(t, j), *rest] for rest in warping_paths(*step))


@pytest.mark.parametrize("seed", range(5))
def test_dtw_is_the_best_of_all_warping_paths(seed):
    effect, causes = drawn(seed)
    paths = [path for j in range(REACH) for path in warping_paths(REACH, j)]
    delays = align_by_dtw(effect, causes, ROWS, REACH)
    misses = np.subtract.outer(np.r_[np.zeros(REACH), effect], causes[0]) ** 2
    best = min(paths, key=lambda path: sum(misses[cell] for cell in path))
    matched = [min((cell for cell in best if cell[0] == t), key=misses.__getitem__) for t in ROWS]
    assert delays[0].tolist() == [t - j for t, j in matched]
    assert (delayed(causes, ROWS, delays)[1] == causes[1][ROWS - delays[1]]).all()
