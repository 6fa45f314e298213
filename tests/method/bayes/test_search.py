"""The score, the search and the repair, on plain arrays."""

from itertools import combinations

import numpy as np
import pandas as pd
import pyagrum
import pytest
from scipy.signal import lfilter

from lagwise.method.bayes.confirm import bartlett_factor
from lagwise.method.bayes.order import entropy_tiers, order_series
from lagwise.method.bayes.repair import completed_copies, likeliest_tree
from lagwise.stats.discrete import ParentSearch, StateTable
from lagwise.stats.discrete.information import code_length
from lagwise.stats.discrete.search import GAP, mdl, pair_information
from lagwise.stats.windows import Timeline

SIZES = np.array([3, 2, 4, 3, 3])


def dataset(codes, sizes, lags=()):
    return StateTable.of(codes, sizes, [lags] * len(codes), Timeline.single(codes.shape[1]))


def tangled(gaps=0.0):
    rng = np.random.default_rng(0)
    codes = rng.integers(SIZES[:, None], size=(5, 700))
    codes[0] = np.where(rng.random(700) < 0.6, (codes[1] + codes[2]) % 3, codes[0])
    return dataset(np.where(rng.random(codes.shape) < gaps, GAP, codes), SIZES)


@pytest.mark.parametrize("parents", [(), (1,), (2, 1), (1, 2, 4)])
def test_the_local_score_is_pyagrums(parents):
    data = tangled()
    learner = pyagrum.BNLearner(pd.DataFrame(data.cells.T, columns=list("abcde")))
    learner.useScoreBIC()
    learner.useNoPrior()
    theirs = learner.score("a", ["abcde"[parent] for parent in parents])
    assert mdl(data, 0, parents) == pytest.approx(-theirs, rel=1e-10)


def test_a_gain_is_the_fall_in_the_score():
    data = tangled()
    falls = [mdl(data, 0, (1,)) - mdl(data, 0, (1, other)) for other in (2, 3, 4)]
    assert ParentSearch(data, 4).gains(0, (1,), np.array([2, 3, 4])) == pytest.approx(
        falls, abs=1e-5
    )


@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_counting_pairs_by_bits_matches_plain_counting(gaps):
    data, columns = tangled(gaps), np.array([1, 2, 3])
    bits, rows = pair_information(data, 0, (4,), columns)
    for a, b in combinations(range(3), 2):
        counts = data.counts((4, columns[a], columns[b], 0))
        assert bits[a, b] == pytest.approx(
            code_length(counts.sum(axis=(1, 2))) - code_length(counts)
        )
        assert rows[a, b] == counts.sum()


def test_only_the_look_ahead_finds_parents_that_act_jointly():
    codes = np.random.default_rng(1).integers(3, size=(5, 600))
    codes[0] = (codes[2] + codes[4]) % 3
    data, candidates = dataset(codes, np.full(5, 3)), np.arange(1, 5)
    assert ParentSearch(data, 4).parents(0, candidates) == ()
    assert ParentSearch(data, 4, look_ahead=10).parents(0, candidates) == (2, 4)
    assert ParentSearch(data, 1, look_ahead=10).parents(0, candidates) == ()


def test_rows_follow_the_longest_lag_and_never_span_two_trials():
    timeline = Timeline(np.repeat([0, 1], 10), np.tile(np.arange(10), 2))
    data = StateTable.of(np.arange(20)[None], np.array([20]), [[1, 4]], timeline)
    assert data.cells[0].tolist() == [*range(4, 10), *range(14, 20)]
    assert (data.cells[0] - data.cells[1:] == [[1], [4]]).all()


def test_the_order_is_that_of_the_papers_variable_deletion():
    rng = np.random.default_rng(2)
    shared = rng.random(5000)
    codes = np.array([(shared + rng.random(5000) / 4) * scale for scale in (5, 1.5, 8, 3)], int)
    data = dataset(codes, codes.max(axis=1) + 1)
    entropy = np.array([code_length(data.counts((i,))) for i in range(4)])
    left = np.array(
        [[code_length(data.counts((j, i))) / entropy[i] for j in range(4)] for i in range(4)]
    )
    remaining, deleted = [0, 1, 2, 3], []
    while remaining:
        deleted.append(next(i for i in remaining if (left[i] <= left[:, i])[remaining].all()))
        remaining.remove(deleted[-1])
    places = entropy_tiers(entropy / 5000)
    assert np.argsort(places).tolist() == deleted


def test_constraints_correct_the_order_and_chain():
    order = order_series(np.arange(4), [(3, 2), (2, 0)])
    assert np.argsort(order.places).tolist() == [1, 3, 2, 0]
    assert np.argwhere(order.known).tolist() == [[2, 0], [3, 0], [3, 2]]


@pytest.mark.parametrize("lagged", [False, True])
def test_repair_draws_gaps_from_their_neighbours_and_keeps_the_rest(lagged):
    rng = np.random.default_rng(3)
    truth = rng.integers(3, size=(3, 2000))
    truth[1], truth[2] = truth[0], np.roll(truth[0], 2)
    codes = np.where(rng.random(truth.shape) < 0.15, GAP, truth).astype(np.int8)
    sizes, gaps = np.full(3, 3), codes == GAP
    tree = likeliest_tree(dataset(codes, sizes, (1, 2)), np.arange(3), lagged)
    generators = dict(enumerate(rng.spawn(3)))
    copies = np.array(completed_copies(codes, sizes, tree, Timeline.single(2000), generators))
    assert (copies[:, ~gaps] == codes[~gaps]).all()
    assert len(np.unique(copies, axis=0)) == 5
    right = [(copies[:, k, gaps[k]] == truth[k, gaps[k]]).mean() for k in range(3)]
    assert min(right[:2]) > 0.8
    assert right[2] > 0.8 if lagged else right[2] < 0.45


def test_bartletts_factor_matches_its_closed_form():
    noise = np.random.default_rng(4).standard_normal((50_000, 2))
    slow = lfilter([1], [1, -0.8], noise, axis=0)
    assert bartlett_factor(slow[:, :1], slow[:, 1:]) == pytest.approx(1.64 / 0.36, rel=0.05)
    assert bartlett_factor(slow[:, :1], noise[:, 1:]) == pytest.approx(1, abs=0.05)
