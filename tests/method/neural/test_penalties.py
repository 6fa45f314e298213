"""Each proximal step against a numerical minimiser of its definition."""

import numpy as np
import pytest
from scipy.optimize import minimize

from lagwise.method.neural.objectives import Penalty

OWNER = np.array([0, 1, 1, 2])
KIN = (OWNER[:, None] == OWNER).astype(np.float32)
PENALTIES = [
    Penalty("group"),
    Penalty("sparse-group", 0.3),
    Penalty("hierarchical"),
    Penalty("hierarchical", taper=1),
    Penalty("l1"),
]


def groups_of(penalty, shape):
    """(coefficient, mask) for each norm in the penalty, straight from its definition."""
    unit, lag, column = np.indices(shape)
    if penalty.name == "l1":
        return [(1.0, cell.reshape(shape)) for cell in np.eye(unit.size, dtype=bool)]
    groups = []
    for own in (OWNER[column] == series for series in range(3)):
        if penalty.name == "hierarchical":
            groups += [
                (1 / (k + 1) if penalty.taper else 1.0, own & (lag >= k)) for k in range(shape[1])
            ]
        elif penalty.name == "group":
            groups += [(1.0, own)]
        else:
            groups += [(penalty.mix, own)]
            groups += [(1 - penalty.mix, own & (lag == k)) for k in range(shape[1])]
    return groups


def weights_of(seed):
    scales = np.array([1.0, 0.5, 0.5, 0.15]) * np.array([[1.0], [0.7], [0.2]])
    return np.random.default_rng(seed).standard_normal((2, 3, 4)) * scales


@pytest.mark.parametrize("size", [0.1, 0.5])
@pytest.mark.parametrize("penalty", PENALTIES, ids=lambda penalty: penalty.name)
def test_the_step_is_the_minimiser(penalty, size):
    weights = weights_of(0)
    shares, masks = map(np.array, zip(*groups_of(penalty, weights.shape), strict=True))
    masks, start = masks.reshape(len(masks), -1), weights.ravel()

    def smoothed(v, rounding):
        norms = np.sqrt(masks @ v**2 + rounding**2)
        slope = v - start + size * v * ((shares / norms) @ masks)
        return np.sum((v - start) ** 2) / 2 + size * shares @ norms, slope

    best = start
    for rounding in (1e-2, 1e-4, 1e-6):
        best = minimize(smoothed, best, (rounding,), jac=True, options={"gtol": 1e-9}).x
    stepped = np.asarray(penalty.step(weights.astype(np.float32), size, KIN))
    np.testing.assert_allclose(stepped.ravel(), best, atol=2e-4)
    assert size < 0.5 or 0 < np.count_nonzero(stepped) < stepped.size
    assert penalty.value(weights, KIN) == pytest.approx(shares @ np.sqrt(masks @ start**2))


def test_hierarchical_zeros_are_the_oldest_lags():
    weights = np.random.default_rng(1).standard_normal((2, 6, 200)).astype(np.float32)
    alive = np.any(Penalty("hierarchical").step(weights, 1.3, np.eye(200)), axis=0)
    assert (np.diff(alive.astype(int), axis=0) <= 0).all()
    assert len(set(alive.sum(axis=0).tolist())) > 3


@pytest.mark.parametrize("penalty", PENALTIES, ids=lambda penalty: penalty.name)
def test_zero_stays_zero(penalty):
    assert not np.any(penalty.step(np.zeros((2, 3, 4), np.float32), 0.0, KIN))
