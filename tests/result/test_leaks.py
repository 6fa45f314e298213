"""No reading reaches a folder unless `keep_rows` asks for it."""

import base64
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from leaks import leaked
from same_result import assert_same
from scipy.signal import lfilter

import lagwise
from lagwise import outcomes
from lagwise.result import Details
from lagwise.result.answer import Report

ROWS, WILD = 240, 98765.4321
STUDIES = {
    "Result": lambda data: lagwise.discover(data),
    "Comparison": lambda data: lagwise.compare(data, ["granger", "pairwise-granger"]),
    "Contrast": lambda data: lagwise.contrast(data, np.arange(ROWS) // 60 % 2, "granger"),
    "Effects": lambda data: lagwise.effects(data, steps=3, method="granger", hold={"rain": 510}),
    "Evolution": lambda data: lagwise.evolve(data, "granger", segments=3),
    "Explanation": lambda data: lagwise.explain(data, 200),
    "Forecast": lambda data: lagwise.forecast(data, "flow", "granger", folds=1),
}


@pytest.fixture(scope="module")
def data():
    values = np.random.default_rng(0).normal(size=(ROWS, 2))
    values[1:, 1] += values[:-1, 0]
    frame = pd.DataFrame(500 + 20 * values, pd.date_range("2020", periods=ROWS), ["rain", "flow"])
    frame.iloc[50, 1] = WILD
    return frame


def test_every_study_is_checked_and_saves_by_the_one_door():
    reports = {
        name: one
        for name, one in vars(outcomes).items()
        if isinstance(one, type) and issubclass(one, Report) and one is not Report
    }
    assert {*reports, "Result"} == set(STUDIES)
    assert all(one.save is Report.save for one in reports.values())


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_saves_no_reading(study, data, tmp_path):
    found = STUDIES[study](data)
    found.save(tmp_path)
    assert leaked(tmp_path, data) == []
    assert "98765" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert any("flow (at 2020-02-20)" in note for note in found.notes) or study in (
        "Forecast",
        "Explanation",
    )
    saved = {path.stem for path in tmp_path.glob("*.csv")}
    dated = {"Forecast": {"predictions"}, "Effects": {"what_if", "contributions"}}
    withheld = dated.get(study, set())
    assert set(getattr(found, "TABLES", ())) - saved == withheld


def test_a_forecast_keeps_its_rows_only_if_asked(data, tmp_path, command):
    def drawn():
        page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
        return base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", page)[1]).decode()

    data.to_csv(tmp_path / "river.csv", index_label="date")
    asked = "forecast", tmp_path / "river.csv", "--target", "flow", "--method", "granger"
    assert command(*asked, "--folds", 1, "--out", tmp_path / "out", "--keep-rows")[0] == 0
    assert leaked(tmp_path / "out", data) == ["predictions.csv", "report.html"]
    assert "actual" in drawn()
    assert command(*asked, "--folds", 1, "--out", tmp_path / "out")[0] == 0
    assert leaked(tmp_path / "out", data) == []
    assert "actual" not in drawn()
    assert "--keep-rows" in json.loads((tmp_path / "out/lagwise.json").read_bytes())["notes"][-1]


@pytest.mark.parametrize("dated", ["index", "time", "row"])
def test_a_new_table_of_rows_is_left_out_unasked(dated, data, tmp_path):
    table = data if dated == "index" else data.reset_index(drop=True).assign(**{dated: range(ROWS)})
    result = replace(lagwise.discover(data, "granger"), details=Details({"new": table}))
    result.save(tmp_path)
    assert leaked(tmp_path, data) == []
    assert "new" not in lagwise.load(tmp_path).details


def sharing_a_course(trials, rows):
    rng = np.random.default_rng(0)
    course = 10 * rng.normal(size=(rows, 2))
    return [
        pd.DataFrame(course + rng.normal(size=(rows, 2)), columns=[*"ab"]) for _ in range(trials)
    ]


def test_a_loaded_model_cannot_replay_a_few_trials(tmp_path):
    def replayed(result):
        return abs(np.corrcoef(result.model.simulate(200)["a"], trials[0]["a"])[0, 1])

    trials = sharing_a_course(3, 200)
    result = lagwise.discover(trials, "granger", out=tmp_path, keep_rows=True)
    kept = lagwise.load(tmp_path)
    assert_same(kept, result)
    assert replayed(kept) > 0.95
    pd.testing.assert_frame_equal(kept.model.forecast(3), result.model.forecast(3))
    kept.save(tmp_path)
    bare = lagwise.load(tmp_path)
    assert replayed(bare) < 0.3
    assert bare.recent is None
    assert "the level of each period" in bare.notes[-1]


def test_a_history_stands_in_for_the_levels_that_were_left_out(tmp_path):
    rng = np.random.default_rng(0)
    course = lfilter([10], [1, -0.8], rng.normal(size=(300, 2)), axis=0)
    trials = [course + rng.normal(size=course.shape) for _ in range(3)]
    fitted = lagwise.discover(trials, "granger", out=tmp_path).model
    loaded = lagwise.load(tmp_path).model
    np.testing.assert_allclose(loaded.forecast(2, trials[2], start=0), fitted.forecast(2), atol=2)
    errors = loaded.predict(trials[2], start=0) - trials[2]
    assert errors.std().max() < 11  # the shocks are 10, and the course itself 17


def test_the_mean_course_of_many_trials_is_saved(tmp_path):
    result = lagwise.discover(sharing_a_course(20, 30), "granger", out=tmp_path)
    assert result.preparation.treatments[0].periods
    assert_same(lagwise.load(tmp_path), result)


def test_a_note_quotes_no_number_of_a_skipped_row(data, tmp_path):
    text = data.round(2).to_csv(index_label="date") + "Maximum,561.27,98765.43\n"
    (tmp_path / "river.csv").write_text(text)
    assert any(note.endswith("'Maximum'.") for note in lagwise.read(tmp_path / "river.csv").notes)
