import numpy as np
import pytest
from scipy import stats

from lagwise.structure.direction import (
    CumulantPattern,
    ShapeEvidence,
    lagged_cumulants,
    window_ends,
)


def bilinear(rng, count, rows, weight=0.5):
    """White and symmetric, but E[x(t) x(t-1) x(t-2)] is not zero."""
    shocks = rng.standard_normal((count, rows + 2))
    return (shocks[:, 2:] + weight * shocks[:, 1:-1] * shocks[:, :-2]) / np.hypot(1, weight)


def test_lagged_cumulants_have_their_closed_form():
    rows = 100_000
    first, second = bilinear(np.random.default_rng(0), 2, rows)
    own, mixed = lagged_cumulants(first, second, window_ends(np.arange(rows))).mean(axis=2)
    i, j = (lags[1:] for lags in np.triu_indices(6))
    assert own[0] == pytest.approx(((i == 1) & (j == 2)) * 0.5 / 1.25**1.5, abs=0.02)
    assert mixed == pytest.approx(0, abs=0.03)


def test_an_even_mixture_has_a_standard_normal_score():
    rng, ends, scores = np.random.default_rng(0), window_ends(np.arange(1000)), []
    for _ in range(150):
        cumulants = lagged_cumulants(*np.array([[1, 0.2], [0.2, 1]]) @ bilinear(rng, 2, 1000), ends)
        scores.append(CumulantPattern.of(cumulants[None], 0.01).direction(cumulants))
    assert stats.kstest(scores, "norm").pvalue > 0.01


def test_normal_series_have_no_pattern():
    rng, ends = np.random.default_rng(0), window_ends(np.arange(300))
    tables = (lagged_cumulants(*rng.standard_normal((2, 300)), ends)[None] for _ in range(300))
    assert sum(CumulantPattern.of(table, 0.01) is not None for table in tables) <= 9


@pytest.mark.parametrize(("weight", "slope"), [(0.5, 0.5), (-0.5, 0.5), (0.5, -0.5)])
def test_the_effect_takes_over_the_pattern_of_its_cause(weight, slope):
    values = bilinear(np.random.default_rng(0), 12, 600, weight).T
    values[:, 6:] += slope * values[:, :6]
    pairs = np.arange(12).reshape(2, 6).T
    evidence = ShapeEvidence(values, np.arange(3, 600), 3, pairs)
    assert (evidence.significant(pairs) > 0).all()
    assert (evidence.significant(pairs[:, ::-1]) < 0).all()


def test_windows_stop_at_a_break():
    assert window_ends(np.r_[0:7, 20:26]).tolist() == [5, 6, 12]
