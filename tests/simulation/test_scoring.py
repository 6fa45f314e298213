"""Scores against scikit-learn, for every form of result and truth."""

import json
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from lagwise import spreadsheet
from lagwise.errors import DataError
from lagwise.simulation import roc_curve, score, simulate

NAMES = ["NA", "007", "=1+1", "'-x", "a,b"]
LINKS = [("NA", "007"), ("=1+1", "NA"), ("'-x", "a,b"), ("007", "a,b")]


def pairs_of(names, links, seed=0):
    """Noisy scores, rounded so that many tie, and whether each pair is a true link."""
    pairs = pd.DataFrame(permutations(names, 2), columns=["cause", "effect"])
    true = np.array([pair in links for pair in permutations(names, 2)])
    scores = np.round(true + np.random.default_rng(seed).normal(size=len(true)))
    return pairs.assign(score=scores, selected=scores > 0), true


@pytest.fixture
def pairs():
    return pairs_of(NAMES, LINKS)[0]


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_scikit_learns(seed):
    pairs, true = pairs_of(NAMES, LINKS, seed)
    scores = score(pairs, LINKS)
    ranking, verdict = (true, pairs["score"]), (true, pairs["selected"])
    assert scores.auroc == pytest.approx(metrics.roc_auc_score(*ranking))
    assert scores.average_precision == pytest.approx(metrics.average_precision_score(*ranking))
    for name in ("f1", "precision", "recall", "accuracy"):
        assert getattr(scores, name) == pytest.approx(getattr(metrics, f"{name}_score")(*verdict))
    assert scores.false_discovery_rate == pytest.approx(1 - scores.precision)
    assert metrics.confusion_matrix(*verdict).tolist() == [
        [scores.true_negatives, scores.false_positives],
        [scores.false_negatives, scores.true_positives],
    ]
    curve = metrics.roc_curve(*ranking, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_curve(pairs, LINKS).T, curve)


def test_every_form_of_result_gives_the_same_scores(pairs, tmp_path):
    (tmp_path / "pairs.csv").write_text(spreadsheet.to_csv(pairs))
    (tmp_path / "pairs.json").write_text(pairs.to_json(orient="records"))
    files = [tmp_path, str(tmp_path / "pairs.csv"), tmp_path / "pairs.json"]
    for found in [SimpleNamespace(pairs=pairs), pairs[::-1], *files]:
        assert score(found, LINKS) == score(pairs, LINKS)


def test_every_form_of_truth_gives_the_same_scores(pairs, tmp_path):
    table = pd.DataFrame(LINKS, columns=["cause", "effect"])
    (tmp_path / "truth.csv").write_text(spreadsheet.to_csv(table))
    matrix = pd.DataFrame(0, index=NAMES, columns=NAMES[::-1])
    for link in LINKS:
        matrix.loc[link] = 1
    for truth in [table, tmp_path / "truth.csv", matrix, [*LINKS, *LINKS, ("NA", "NA")]]:
        assert score(pairs, truth) == score(pairs, LINKS)


def test_links_and_series_left_out_are_counted(pairs):
    scores = score(pairs[pairs["effect"] == "a,b"], [*LINKS, ("typo", "NA")])
    assert (scores.pairs, scores.unexamined_links, scores.missing_series) == (4, 3, ("typo",))
    assert "'typo'" in repr(scores)


def test_a_pair_without_a_score_ranks_last():
    pairs, true = pairs_of(NAMES, LINKS)
    assert score(pairs.assign(score=np.where(true, -5, np.nan)), LINKS).auroc == 1
    assert score(pairs.assign(score=np.inf), LINKS).auroc == 0.5


def test_a_truth_without_links_leaves_the_ranking_undefined(pairs):
    scores = score(pairs.assign(selected=False), [])
    assert np.isnan(scores.auroc)
    assert (scores.accuracy, scores.false_discovery_rate) == (1, 0)
    assert json.loads(json.dumps(scores.to_dict(), allow_nan=False))["auroc"] is None
    with pytest.raises(DataError, match="both true and absent"):
        roc_curve(pairs, [])


def test_the_diagonal():
    simulation = simulate("var", rows=10)
    pairs = pairs_of(simulation.names, [])[0].assign(selected=False)
    own = pd.DataFrame({"series": simulation.names, "score": 9.0, "selected": True})
    found = SimpleNamespace(pairs=pairs, details={"self_links": own})
    scores = score(found, simulation, diagonal=True)
    assert (scores.pairs, scores.accuracy, scores.recall) == (100, 0.9, 0.5)
    assert score(found, simulation).pairs == 90
    with pytest.raises(DataError, match="result has no self-links"):
        score(pairs, simulation, diagonal=True)
    with pytest.raises(DataError, match="truth lists no self-links"):
        score(found, simulation.truth, diagonal=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda pairs: pairs.drop(columns="score"), "needs one column each"),
        (lambda pairs: pairs.assign(score="high"), "must hold numbers"),
        (lambda pairs: pairs.assign(selected="no"), "true or false"),
        (lambda pairs: pairs.assign(cause=None), "lacks a name in row 1"),
        (lambda pairs: pd.concat([pairs, pairs]), "twice"),
        (lambda pairs: pairs[:0], "no pairs"),
        (lambda pairs: pairs.to_numpy(), "Cannot score a ndarray"),
        (lambda pairs: "absent.csv", "Cannot read absent.csv"),
        (lambda pairs: "absent.json", "Cannot read absent.json"),
    ],
)
def test_a_bad_result_is_explained(pairs, spoil, message):
    with pytest.raises(DataError, match=message):
        score(spoil(pairs), LINKS)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([("p", "q")], "same names"),
        (pd.DataFrame(0, index=NAMES[1:], columns=NAMES[1:]), r"lacks \('NA'\)"),
        (pd.DataFrame(np.nan, index=NAMES, columns=NAMES), "empty or text"),
        (["ab"], "must be a pair"),
        (np.eye(5), "square DataFrame"),
    ],
)
def test_a_bad_truth_is_explained(pairs, truth, message):
    with pytest.raises(DataError, match=message):
        score(pairs, truth)
