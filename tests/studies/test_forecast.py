import io
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import lagwise
from lagwise import forecast
from lagwise.stats.diagnostics import error_sizes

QUICK = {"folds": 2, "window": 4}
FLAGS = [word for name, size in QUICK.items() for word in (f"--{name}", size)]


def table(rows=400):
    drive, noise, other = np.random.default_rng(0).standard_normal((3, rows))
    sales = 1000 + 50 * (np.roll(drive, 2) + 0.3 * noise)
    return pd.DataFrame({"drive": drive, "sales": sales, "other": other})


@cache
def plain():
    return forecast(table(), "sales", ["granger", "te"], **QUICK)


def rmse(check):
    return check.errors.set_index("model").rmse


def test_true_causes_help_and_errors_are_in_the_targets_units():
    check = plain()
    assert list(rmse(check).index) == ["persistence", "target alone", "all series", "granger", "te"]
    assert check.selections.to_numpy().tolist() == [
        [method, fold, "drive"] for fold in (1, 2) for method in ("granger", "te")
    ]
    assert rmse(check)["target alone"] == pytest.approx(52, rel=0.15)
    assert rmse(check)["granger"] == rmse(check)["te"] == pytest.approx(15, rel=0.35)
    assert "cut the error in forecasting sales" in check.headline()


def test_errors_match_scikit_learn_and_persistence_is_the_last_value():
    check, sales = plain(), table().sales.to_numpy()
    made = check.predictions
    assert made.row.tolist() == list(range(200, 400))
    assert (made.actual == sales[200:]).all()
    assert (made.persistence == sales[199:-1]).all()
    for row in check.errors.itertuples():
        assert row.mae == pytest.approx(mean_absolute_error(made.actual, made[row.model]))
        assert row.rmse == pytest.approx(root_mean_squared_error(made.actual, made[row.model]))
    assert error_sizes(np.array([0.0, 1, 3]), np.array([0.0, 3, 3]))["smape"] == pytest.approx(
        100 / 3
    )


def test_no_forecast_depends_on_its_own_row_or_a_later_one():
    before = table().mask(np.random.default_rng(1).random((400, 3)) < [0.05, 0, 0.05])
    after = before.copy()
    after.loc[250:] = after.loc[250:] * [-3, 2, 100] + np.arange(150)[:, None]
    first, second = (forecast(data, "sales", "granger", **QUICK) for data in (before, after))
    early, late = first.predictions.row <= 250, first.predictions.row > 250
    made = [check.predictions.drop(columns="actual") for check in (first, second)]
    pd.testing.assert_frame_equal(made[0][early], made[1][early], check_exact=True)
    assert (made[0].granger != made[1].granger)[late].all()


@pytest.mark.parametrize("drift", ["bending trend", "random walk", "lengthening season"])
def test_a_pattern_that_does_not_go_on_spoils_nothing(drift):
    data, t = table(), np.arange(400)
    if drift == "random walk":
        data["sales"] = (data.sales - 1000).cumsum()
    else:
        data["sales"] += 4 * abs(t - 210) if drift == "bending trend" else 150 * np.sin(t**0.8 / 4)
    errors = rmse(forecast(data, "sales", "granger", **QUICK))
    assert errors["target alone"] < 1.1 * errors["persistence"]
    assert errors["granger"] < 0.75 * errors["target alone"]


def test_an_lstm_can_be_added_and_spoils_nothing():
    check = forecast(table(), "sales", "granger", folds=1, window=4, hidden=4, steps=100)
    assert not np.isin(check.predictions.granger, plain().predictions.granger).any()
    assert rmse(check)["granger"] == pytest.approx(15, rel=0.2)


def test_an_lstm_alone_forecasts_from_the_causes(monkeypatch):
    monkeypatch.delattr("lagwise.studies.forecast_folds.search_terms")
    check = forecast(table(), "sales", "granger", forecaster="lstm", folds=1, window=4, hidden=4)
    assert rmse(check)["granger"] < 0.5 * rmse(check)["target alone"]
    assert rmse(check)["target alone"] == pytest.approx(52, rel=0.15)
    assert any("made by an LSTM of 4 units" in note for note in check.notes)


def test_each_cause_has_its_own_number_of_folds():
    data = table()
    data.loc[200:, "sales"] += 60 * np.roll(data.other, 1)[200:]
    causes = forecast(data, "sales", "granger", **QUICK).errors.causes.iloc[-1]
    assert causes == "drive in 2 of 2 folds; other in 1 of 2 folds"


def test_causes_that_act_only_together_are_used_and_wild_inputs_do_not_run_away():
    data = table()
    data["sales"] += 60 * np.roll(data.drive, 1) * np.roll(data.other, 2)
    assert rmse(forecast(data, "sales", **QUICK))["auto"] == pytest.approx(15, rel=0.25)
    data.loc[390, "other"] = 1e6
    assert forecast(data, "sales", **QUICK).predictions["all series"].between(0, 2000).all()


def test_a_wild_reading_is_not_learnt_from():
    data = table()
    data.loc[50, "drive"] = 1e6
    assert rmse(forecast(data, "sales", **QUICK))["auto"] == pytest.approx(15, rel=0.2)


def test_where_limits_the_rows_that_are_scored():
    check = forecast(table(), "sales", "granger", where=np.arange(400) % 20 < 10, **QUICK)
    assert (check.predictions.row % 20 < 10).all() and len(check.predictions) == 100


def test_without_causes_a_method_is_the_target_alone():
    check = forecast(table(), "sales", "granger", forbid=[("drive", "sales")], **QUICK)
    assert rmse(check)["granger"] == rmse(check)["target alone"]
    assert check.headline() == "No method's causes clearly improve the forecast of sales"
    assert any("selected no cause" in note for note in check.notes)


def test_trials_gaps_a_category_and_a_series_that_starts_late():
    data = table().assign(run=np.arange(400) // 100)
    data["drive"] = np.where(data.drive > 0.5, "up", np.where(data.drive < -0.5, "down", "flat"))
    data.loc[:320, "other"] = np.nan
    data.loc[[230, 231, 350], "sales"] = np.nan
    check = forecast(data, "sales", "granger", trial="run", **QUICK)
    assert not {230, 231, 300, 350} & set(check.predictions.row)
    assert check.predictions.notna().all(axis=None)
    assert rmse(check)["granger"] < 0.7 * rmse(check)["target alone"]
    with pytest.raises(lagwise.DataError, match="'drive' is categorical"):
        forecast(data, "drive", trial="run")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (40, {}, "needs 60"),
        (400, {"folds": 90}, "fewer folds"),
        (400, {"folds": 0}, "folds must be"),
        (400, {"forecaster": "gru"}, "regression, lstm"),
        (400, {"window": 10**6}, "window must be"),
        (400, {"target": "sale"}, "Did you mean"),
        (400, {"target": ["sales", "drive"]}, "one series"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(lagwise.LagwiseError, match=message):
        forecast(table(rows), **{"target": "sales"} | options)


def test_the_command_prints_each_format_and_saves_names_as_text(command, tmp_path):
    name, path, out = "=<b>$x^$", tmp_path / "shop.csv", tmp_path / "out"
    table().rename(columns={"drive": name}).to_csv(path, index=False)
    arguments = ["forecast", path, "--target", "sales", "--method", "granger", *FLAGS]
    code, text, _ = command(*arguments, "--out", out)
    assert (code, name in text, "target alone" in text) == (0, True, True)
    assert pd.read_csv(out / "selections.csv").cause[0] == f"'{name}"
    assert name not in (out / "report.html").read_text()
    _, text, notes = command(*arguments, "--format", "json")
    assert json.loads(text)[-1]["causes"] == name
    assert "one row ahead" in notes
    printed = pd.read_csv(io.StringIO(command(*arguments, "--format", "csv")[1]))
    pd.testing.assert_frame_equal(printed, pd.read_csv(out / "errors.csv"))
