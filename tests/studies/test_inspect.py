import io
import json

import numpy as np
import pandas as pd
import pytest

import lagwise

ROWS = 720


@pytest.fixture(scope="module")
def table():
    noise, hour = np.random.default_rng(3).normal(size=(6, ROWS)), np.arange(ROWS)
    series = {
        "=calm": noise[0],
        "falling": noise[1] - hour / 100,
        "daily": noise[2] + 3 * np.sin(2 * np.pi * hour / 24),
        "stepped": noise[3] + 8 * (hour >= 240),
        "walk": noise[4].cumsum(),
        "[bold]wind": np.array(["N", "E", "S"])[np.digitize(noise[5], [-0.4, 0.4])],
    }
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=ROWS, freq="h"), **series})


def test_each_series_is_described(table):
    inspection = lagwise.inspect(table)
    found = inspection.series.set_index("series")
    assert inspection.headline() == "6 series, 720 rows, steps of 1 hour"
    assert found["trend"].dropna().to_dict() == {"falling": "falling"}
    assert found["season"].dropna().to_dict() == {"daily": "daily"}
    assert found["shifts"].dropna().to_dict() == {"stepped": "2024-01-11"}
    assert found["stationarity"].dropna().tolist() == [
        "stationary",
        *["stationary once adjusted"] * 3,
        "unit root",
    ]
    assert found.loc["[bold]wind", "kind"] == "categorical"
    assert "It would allow for a season in daily." in inspection.plan


@pytest.mark.parametrize("adjust", [True, False, {"seasons"}])
def test_the_plan_is_what_discover_does(table, adjust):
    inspection = lagwise.inspect(table, adjust=adjust)
    done = lagwise.discover(inspection.panel, "granger", max_lag=1, adjust=adjust).preparation
    for said, treatment in zip(inspection.series["treatment"], done.treatments, strict=True):
        assert ("unit root" in said) == bool(treatment.differences)
        for kind in ("trend", "season", "shift"):
            assert (kind in said) == any(p.kind == f"{kind}s" for p in treatment.patterns)
    assert inspection.ready
    assert inspection.series["trend"].count() == 1
    assert any("can fake links" in line for line in inspection.plan) == (adjust is not True)


@pytest.mark.parametrize(
    ("periods", "season"),
    [
        ((12, 24), "daily"),
        ((6,), "6 hours"),
        ((10, 20), "20 hours"),
        ((24, 168), "daily and weekly"),
    ],
)
def test_a_season_is_named_for_its_whole_cycle(table, periods, season):
    waves = [np.sin(2 * np.pi * np.arange(ROWS) / period) for period in periods]
    cycling = table[["time"]].assign(x=table["=calm"] + 2 * waves[0] + 2 * sum(waves))
    assert lagwise.inspect(cycling).series["season"].tolist() == [season]


def test_gaps_include_absent_rows(table):
    holed = table[["time", "=calm", "daily"]].drop(index=[*range(100, 150), 300])
    holed.loc[[0, 1, 150, 151], "daily"] = np.nan
    found = lagwise.inspect(holed).series
    assert found[["values", "missing", "longest_gap"]].to_numpy().tolist() == [
        [669, 51, 50],
        [665, 55, 52],
    ]


def test_a_gap_does_not_run_from_one_trial_into_the_next():
    trials = list(np.random.default_rng(0).normal(size=(2, 40, 2)))
    trials[0][-3:, 0] = trials[1][:2, 0] = np.nan
    inspection = lagwise.inspect(trials)
    assert inspection.series[["missing", "longest_gap"]].to_numpy().tolist() == [[5, 3], [0, 0]]
    assert "2 trials" in inspection.headline()


@pytest.mark.parametrize(
    ("columns", "rows", "reason"),
    [(["daily"], ROWS, "at least two are needed"), (["daily", "walk"], 6, "consecutive rows")],
)
def test_data_that_discover_refuses_is_still_described(table, columns, rows, reason):
    inspection = lagwise.inspect(table.head(rows), columns=columns)
    assert inspection.series["series"].tolist() == columns
    assert not inspection.ready
    assert reason in inspection.plan[0]
    assert reason in repr(inspection)


def test_the_command(table, command, tmp_path):
    table.to_csv(file := tmp_path / "table.csv", index=False)
    code, out, _ = command("inspect", file, "--columns", "[bold]wind")
    assert code == 0
    assert all(part in out for part in ("1 series", "[bold]wind", "It would stop"))
    _, out, err = command("inspect", file, "--format", "csv")
    assert pd.read_csv(io.StringIO(out))["series"][0] == "'=calm"
    assert "It would examine 30 ordered pairs" in err
    first = json.loads(command("inspect", file, "--format", "json")[1])[0]
    assert (first["series"], first["trend"], first["missing"]) == ("=calm", None, 0)
