import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lagwise
from lagwise import limits
from lagwise.method.base import Evidence, Method


@pytest.fixture(scope="module")
def table():
    return lagwise.simulate("independent", link=0.6, seed=1).data


@pytest.fixture(scope="module")
def result(table):
    return lagwise.discover(table)


def test_every_kind_of_input_gives_the_same_scores(table, result, tmp_path):
    table.to_parquet(tmp_path / "table.parquet")
    file = tmp_path / "table.parquet"
    for data in (table.to_numpy(), pl.from_pandas(table), [table], file, lagwise.read(file)):
        np.testing.assert_allclose(lagwise.discover(data).matrix(), result.matrix())


def test_integer_labels_stay_integers(table):
    links = lagwise.discover(table.set_axis([7, 5, 3, 1], axis="columns"), targets=5).links
    assert (links.cause[0], links.effect[0]) == (7, 5)


def test_matrix_and_graph_put_the_cause_first(result):
    assert result.matrix("lag").loc["x1", "x2"] == 2
    assert result.matrix("selected").to_numpy().sum() == 1
    assert list(result.to_networkx().edges(data="lag")) == [("x1", "x2", 2)]
    with pytest.raises(lagwise.SettingError, match="strength"):
        result.matrix("size")


def test_prior_knowledge_shrinks_the_family(table, result):
    fewer = lagwise.discover(table, exogenous="x1", forbid=[("x3", "x4")])
    assert len(fewer.pairs) == 8
    assert "x1" not in set(fewer.pairs.effect)
    # The test of the reverse direction is no longer paid for.
    assert fewer.pairs.p_value[0] == pytest.approx(0.51 / 0.8 * result.pairs.p_value[0], 1e-9, 0)
    assert fewer.pairs.q_value[0] == pytest.approx(6 * fewer.pairs.p_value[0], 1e-9, 0)


@pytest.mark.parametrize("method", ["auto", "granger"])
def test_a_hidden_driver_is_same_step_dependence_and_no_link(table, method):
    hidden, a, b = np.random.default_rng(0).standard_normal((3, 400))
    result = lagwise.discover(table.assign(a=hidden + a / 2, b=hidden + b / 2), method)
    assert len(result.links) == 1
    [pair] = result.same_step.itertuples()
    assert (pair.first, pair.second, pair.direction) == ("a", "b", "undirected")
    assert pair.correlation == pytest.approx(0.8, abs=0.05)
    assert any("hidden common driver" in note for note in result.notes) == (method != "auto")


def test_a_doubt_is_given_with_its_link(table):
    together = table.assign(x2=table.x2 + table.x1)
    doubts = lagwise.discover(together, "granger").details.doubts
    assert doubts[["cause", "effect"]].to_numpy().tolist() == [["x1", "x2"]]
    assert "doubts" not in lagwise.discover(table, "granger").details


def test_near_copies_are_pointed_out(table):
    twin = table.x1 + 0.001 * np.random.default_rng(0).standard_normal(400)
    notes = lagwise.discover(table.assign(twin=twin)).notes
    assert any("nearly copies (x1 with twin)" in note for note in notes)


@pytest.mark.parametrize("method", ["auto", "granger"])
def test_a_real_link_is_stable(table, method):
    stability = lagwise.discover(table, method, stability=8).details.stability
    assert stability.iloc[0].tolist() == ["x1", "x2", True, 1.0]
    assert (stability.stability[1:] < 0.9).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": 3}, "method must be"),
        ({"seed": -1}, "seed"),
        ({"max_lag": 2.5}, "whole number"),
        ({"adjust": None}, "adjust must be"),
        ({"forbid": [("x1", "x9")]}, "x9"),
        ({"forbid": ("x1", "x2")}, "pairs"),
        ({"require": ("x1", "x2")}, "pairs"),
        ({"require": [("x1", "x9")]}, "x9"),
        ({"require": [("x1", "x2")], "forbid": [("x1", "x2")]}, "forbidden too"),
        ({"require": [("x1", "x2")], "exogenous": "x2"}, "exogenous"),
        ({"require": [("x1", "x2")], "targets": "x3"}, "not a target"),
        ({"require": [("x1", "x2")], "method": "granger"}, "cannot keep a required link"),
        ({"targets": "x1", "exogenous": "x1"}, "No pair is left"),
    ],
)
def test_bad_options(table, options, words):
    with pytest.raises(lagwise.LagwiseError, match=words):
        lagwise.discover(table, **options)


def test_a_users_own_method_has_its_model_also_once_saved(table, tmp_path):
    @dataclass(frozen=True)
    class Granger(Method):
        size: float = 1.0

        def fit_block(self, task, shared, effects):
            return {}

        def decide(self, task, shared, blocks):
            score = np.ones(task.examined.shape)
            return Evidence(score, 1, selected=score > 1, arrays={"weight": np.array(3.0)})

        def model(self, fitted):
            return self.size * fitted.arrays["weight"]

    result = lagwise.discover(table, Granger(2.0), out=tmp_path)
    assert result.model == lagwise.load(tmp_path).model == 6


def test_too_few_rows(table):
    with pytest.raises(lagwise.DataError, match="At least 10"):
        lagwise.discover(table.head(6))


def test_a_job_too_large_for_memory_is_refused(table, monkeypatch):
    monkeypatch.setattr("lagwise.limits.memory_size", lambda: 1000)
    with pytest.raises(lagwise.LimitError, match="--columns"):
        lagwise.discover(table)


UNDER_A_LIMIT = """
import resource, sys, psutil, lagwise.studies.discover
from lagwise.cli import main
room = psutil.Process().memory_info().vms + 700_000_000
resource.setrlimit(resource.RLIMIT_AS, (room, room))
main(["discover", sys.argv[1], "--jobs", "1"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_job_past_ulimit_is_refused_with_one_message(tmp_path):
    np.save(tmp_path / "wide.npy", np.random.default_rng(0).standard_normal((40, 2000)))
    command = [sys.executable, "-c", UNDER_A_LIMIT, tmp_path / "wide.npy"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)
    assert "needs about 0.8 GB" in run.stderr


def test_a_containers_limits_count(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000\n")
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    monkeypatch.setattr(limits, "_CONTROL_GROUP", tmp_path)
    assert (limits.memory_size(), limits.core_count()) == (0, 1)


def test_compiled_code_runs_where_no_cache_can_be_written():
    from lagwise.compiled import compiled

    # Numba finds no place for the cache of a function that has no file, and raises the same error.
    assert compiled()(eval("lambda x: 2 * x"))(21) == 42


def test_the_callers_table_is_untouched(table):
    copy = table.copy()
    lagwise.discover(copy)
    pd.testing.assert_frame_equal(copy, table)
