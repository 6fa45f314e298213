import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from same_result import assert_same, assert_same_table

import lagwise
from lagwise import StorageError, load
from lagwise.result import Details, check_destination
from lagwise.result.folder import FORMAT_VERSION
from lagwise.spreadsheet import read_csv

SAVED = Path(__file__).parent / "saved"
LABELS = {
    "integers": [3, 0, 10, -7],
    "mixed": [1, "b", "02", 4],
    "awkward": ["=1+1", 'a"b\\', "温度\n\x01", "NA"],
}


@pytest.fixture(scope="module")
def table():
    data = lagwise.simulate("independent", nuisance="season", link=0.6, rows=200, seed=1).data
    return data.set_axis(pd.date_range("2020-01-01", periods=len(data), freq="h"))


@pytest.fixture(scope="module")
def result(table):
    return lagwise.discover(table, "granger", max_lag=2)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAVED / "format-1", tmp_path / "out")


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_every_field_comes_back(table, labels, tmp_path):
    result = lagwise.discover(table.set_axis(labels, axis="columns"), "granger", max_lag=2)
    assert result.clock and result.preparation.notes and len(result.links)
    result.save(tmp_path)
    loaded = load(tmp_path)
    assert_same(loaded, result)
    assert [type(name) for name in loaded.names] == [type(name) for name in result.names]
    assert set(read_csv(tmp_path / "pairs.csv")["cause"]) == set(map(str, result.names))


def test_the_model_answers_as_before(table, tmp_path):
    result = lagwise.discover(table, "bayes-net", max_lag=2)
    result.save(tmp_path)
    answers = [one.model.intervene({"x1": "high"}, at=-2) for one in (result, load(tmp_path))]
    assert answers[0].probability("x2").equals(answers[1].probability("x2"))


def test_any_plain_tables_arrays_and_settings_come_back(result, tmp_path):
    kinds = pd.DataFrame(
        {
            "small": np.array([1, -2], dtype="int8"),
            "single": np.array([np.inf, np.nan], dtype="float32"),
            "flag": [True, False],
            "objects": pd.Series(["a", ""], dtype=object),
            "mixed": pd.Series([1, "1"], dtype=object),
        }
    )
    tables = {"kinds": kinds, "KINDS": kinds.iloc[:0], "../up": kinds, "pairs": pd.DataFrame()}
    arrays = {"file": np.eye(2), "a/b.c": np.array(["温度"]), "allow_pickle": np.array(3, "uint8")}
    settings = {"order": None, "cuts": ((0.1, 2), ("a",)), "top": float("inf")}
    odd = replace(result, details=Details(tables), arrays=arrays, settings=settings, clock=None)
    odd.save(tmp_path / "out")
    loaded = load(tmp_path / "out")
    assert loaded.details["pairs"].empty
    del tables["pairs"]
    kept = Details({name: loaded.details[name] for name in tables})
    assert_same(replace(loaded, details=kept), replace(odd, details=Details(tables)))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_result_saved_in_each_format_opens_whole():
    """Once released, a folder under saved/ is never rewritten: a new format gets a new one.

    Format 1 is bayes-net with max_lag=2 on simulate("independent", series=3, nuisance="trend",
    link=0.9, seed=1), renamed and put on an hourly clock. Its report.html is left out.
    """
    old = load(SAVED / "format-1")
    assert old.names == ["=rain", "温度", 3]
    assert old.links[["cause", "effect", "lag", "sign"]].to_numpy().tolist() == [
        ["=rain", "温度", 2, 1]
    ]
    assert old.clock.describe(2) == "2 hours"
    assert (old.method, old.seed, old.provenance.rows) == ("bayes-net", 0, 400)
    assert all(treatment.patterns for treatment in old.preparation.treatments)
    written = read_csv(SAVED / "format-1" / "pairs.csv")
    assert old.pairs["score"].tolist() == written["score"].tolist()
    assert old.pairs["status"].tolist() == ["predictive", *[""] * 5]
    assert old.pairs["slope"].isna().all() and old.hidden.empty
    assert len(old.details.probability_tables)
    seen = [old.model.observe({"=rain": state}, at=-2) for state in ("low", "high")]
    after_low, after_high = (model.probability("温度")["high"] for model in seen)
    assert after_high > after_low + 0.3


def test_a_result_of_format_2_opens_whole():
    """It is auto with max_lag=2 on simulate("independent", link=0.8, seed=1), renamed, in four
    trials and with one group. Its report.html is left out.
    """
    old = load(SAVED / "format-2")
    assert (old.names, old.groups) == (["=rain", "温度", "pair"], {"pair": ("a", "b")})
    [link] = old.links.itertuples()
    assert (link.cause, link.effect, link.lag, link.status) == ("=rain", "温度", 2, "direct")
    assert link.slope == read_csv(SAVED / "format-2" / "links.csv")["slope"][0]
    assert len(old.details.trials) == 4 and old.pairs["direction_probability"].isna().all()
    responses = lagwise.effects(old, "=rain", steps=2).responses.query("effect == '温度'")
    assert responses["response"].iloc[-1] == pytest.approx(link.slope, rel=0.1)


def test_a_result_of_format_3_opens_whole():
    """It is auto on simulate("independent", series=3, link=0.8, seed=1), with its rows kept. Its
    report.html is left out.
    """
    assert (SAVED / f"format-{FORMAT_VERSION}").is_dir()
    old = load(SAVED / "format-3")
    [link] = old.links.itertuples()
    written = read_csv(SAVED / "format-3" / "links.csv").iloc[0]
    assert (link.cause, link.effect, link.slope) == ("x1", "x2", written["slope"])
    assert link.direction_probability == pytest.approx(written["direction_probability"])
    assert np.isfinite(old.model.forecast(2).select_dtypes("number")).all(axis=None)


def test_an_old_result_can_be_saved_again_in_place(folder):
    old = load(folder)
    old.save(folder)
    assert_same(load(folder), old)


def test_a_kill_while_saving_leaves_the_old_result_or_the_new(result, folder, states_during):
    old, methods = load(folder), []
    # The journal is written once all is staged, and every later state differs from the last.
    for state in states_during(folder, lambda: result.save(folder)):
        if (state / ".lagwise-saving/journal.json").exists():
            with pytest.warns(UserWarning, match="has not finished"):
                loaded = load(state)
            assert_same_table(loaded.pairs, (old if loaded.method == old.method else result).pairs)
            methods.append(loaded.method)
    assert methods == sorted(methods) and set(methods) == {"bayes-net", "granger"}


def test_an_input_called_pairs_is_safe(result, table, tmp_path):
    table.to_csv(tmp_path / "pairs.csv")
    before = (tmp_path / "pairs.csv").read_bytes()
    for attempt in (check_destination, result.save):
        with pytest.raises(StorageError, match=r"pairs\.csv was not written by lagwise"):
            attempt(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_the_record_does_not_depend_on_the_csv_files(folder):
    (folder / "pairs.csv").write_text("edited")
    (folder / "links.csv").unlink()
    assert_same(load(folder), load(SAVED / "format-1"))


def test_a_newer_format_is_neither_opened_nor_replaced(result, folder):
    manifest = json.loads((folder / "lagwise.json").read_bytes())
    (folder / "lagwise.json").write_text(json.dumps(manifest | {"format_version": 99}))
    for attempt in (load, check_destination, result.save):
        with pytest.raises(StorageError, match=r"newer lagwise, in format 99.*Upgrade"):
            attempt(folder)


@pytest.mark.parametrize("pattern", ["lagwise.json", "record/pairs-*", "record/arrays-*"])
@pytest.mark.parametrize("damage", ["deleted", "cut short", "one byte changed"])
def test_damage_is_named(folder, pattern, damage):
    path = next(folder.glob(pattern))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink()
    if damage != "deleted":
        path.write_bytes(content[:50] if damage == "cut short" else content)
    with pytest.raises(StorageError, match=path.name):
        load(folder)


def test_a_wrong_path_is_named(folder):
    for path in (folder / "absent", folder / "pairs.csv", folder / "record"):
        with pytest.raises(StorageError, match="Give the folder"):
            load(path)
