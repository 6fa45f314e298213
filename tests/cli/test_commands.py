import io
import json
import subprocess
import sys
from dataclasses import fields
from inspect import signature

import pandas as pd
import pytest

import lagwise
from lagwise.engine.question import Question
from lagwise.method.registry import METHODS, build_method
from lagwise.prepare import TREATMENTS

NAMES = ["=1+1", "[bold]温度", "<script>", "a, b"]


@pytest.fixture
def file(tmp_path):
    table = lagwise.simulate("independent", link=0.6, seed=1).data.set_axis(NAMES, axis="columns")
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_table_shows_names_as_text(command, file):
    code, out, _ = command("discover", file)
    assert code == 0
    assert out.startswith("1 link among 12 pairs")
    assert any("=1+1" in line and "[bold]温度" in line for line in out.splitlines())


def test_csv_has_every_pair_and_nothing_else(command, file):
    _, out, err = command("discover", file, "--format", "csv")
    pairs = pd.read_csv(io.StringIO(out))
    assert len(pairs) == 12
    assert pairs.cause[0] == "'=1+1"
    assert "Lags up to" in err


def test_json_equals_the_python_twin(command, file):
    arguments = ["--method", "granger", "--set", "order=2", "--set", "robust=false"]
    _, out, _ = command("discover", file, *arguments, "--adjust", "none", "--format", "json")
    twin = lagwise.discover(file, lagwise.Granger(order=2, robust=False), adjust=False).pairs
    assert json.loads(out) == twin.astype(object).where(twin.notna(), None).to_dict("records")


def test_columns_targets_and_prior_knowledge(command, file):
    columns = '=1+1,[bold]温度,"a, b"'
    options = ["--columns", columns, "--exogenous", "=1+1", "--forbid", '"a, b",[bold]温度']
    assert len(json.loads(command("discover", file, *options, "--format", "json")[1])) == 3
    assert (
        len(json.loads(command("discover", file, "--target", "a, b", "--format", "json")[1])) == 3
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--method", "grangr"], "Did you mean 'granger'"),
        (["--target", "nothing"], "nothing"),
        (["--alpha", "5"], "between 0 and 1"),
        (["--max-lag", "0", "--method", "te"], "max_lag=0"),
        (["--max-lag", "100000"], "limit"),
        (["--set", "order=2"], "no setting 'order'"),
        (["--set", "order"], "NAME=VALUE"),
        (["--adjust", "tides"], "not a treatment"),
        (["--forbid", "=1+1"], "(cause, effect)"),
        (["--jobs", "0"], "jobs"),
        (["--device", "gpu"], "GPU"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, file, options, words):
    code, out, err = command("discover", file, *options)
    assert (code, out) == (2, "")
    assert words in err
    assert len(err.splitlines()) == 1


def test_control_characters_do_not_reach_the_terminal(command, tmp_path):
    table = lagwise.simulate("independent", link=0.6, seed=1).data.rename(
        columns={"x1": "a\x1b[2Jb"}
    )
    table.to_parquet(tmp_path / "table.parquet")
    out = command("discover", tmp_path / "table.parquet")[1]
    assert "\x1b" not in out
    assert "a\\x1b[2Jb" in out


def test_simulate_discover_score(command, tmp_path):
    data = tmp_path / "var.csv"
    assert command("simulate", "var", "--series", 5, "--set", "lags=1", "--out", data)[0] == 0
    (tmp_path / "pairs.csv").write_text(command("discover", data, "--format", "csv")[1])
    out = command("score", tmp_path / "pairs.csv", tmp_path / "var.truth.csv", "--format", "json")[
        1
    ]
    assert json.loads(out)["auroc"] == 1


def test_simulate_replaces_no_file(command, file):
    before = file.read_bytes()
    assert command("simulate", "var", "--out", file)[0] == 2
    assert file.read_bytes() == before


def test_methods(command):
    listing = command("methods")[1]
    assert all(name in listing for name in lagwise.methods()["name"])
    assert "--set robust=true" in command("methods", "granger")[1]


@pytest.mark.parametrize("asked", ["--help", "methods"])
def test_help_and_the_list_of_methods_import_nothing_heavy(asked):
    script = (
        "import atexit, sys, lagwise.cli\n"
        "atexit.register(lambda: print({'numpy', 'pandas', 'jax'} & set(sys.modules)))\n"
        "lagwise.cli.main()"
    )
    printed = subprocess.run([sys.executable, "-c", script, asked], capture_output=True, text=True)
    assert (printed.returncode, printed.stdout.split()[-1]) == (0, "set()")


@pytest.mark.parametrize("name", ["", "discover", "evolve", "score"])
def test_help_names_no_python_type(command, name):
    code, out, _ = command(*name.split(), "--help")
    assert (code, "--help" in out, "<" in out) == (0, True, False)


@pytest.mark.parametrize("name", ["discover", "compare", "forecast", "evolve", "contrast"])
def test_every_study_takes_the_whole_question(command, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shared = {option.name for option in fields(Question)} - {"targets", "population"}
    assert shared <= set(signature(getattr(lagwise, name)).parameters)
    words = command(name, "--help")[1]
    assert [
        one for one in shared | {"set", "target"} if f"--{one.replace('_', '-')}" not in words
    ] == []


def test_help_lists_every_treatment(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    words = command("discover", "--help")[1]
    assert all(treatment in words for treatment in TREATMENTS)


def test_the_list_of_methods_says_truly_which_are_pairwise():
    for name, entry in METHODS.items():
        assert build_method(name).conditional == (entry.links == "conditional")
