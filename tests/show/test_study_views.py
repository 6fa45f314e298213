"""What the pages and figures of the other studies must not hide."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lagwise


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(400, 2))
    values[201:, 1] += values[200:-1, 0]
    days = pd.date_range("2020-01-01", periods=400, name="date")
    path = tmp_path_factory.mktemp("studies") / "river.csv"
    pd.DataFrame(values, days, ["rain", "flow"]).to_csv(path)
    return path


def page_of(study, folder):
    study.save(folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_evolve_paints_no_missing_size_and_says_what_it_cuts(file, tmp_path):
    found = lagwise.evolve(file, "granger", segments=4)
    page = page_of(found, tmp_path)
    assert all(text in page for text in ("river.csv", "<dt>found_in</dt>"))
    unknown = replace(found, cells=found.cells.assign(size=np.nan))
    axes = unknown.plot().axes[0]
    assert axes.collections[0].get_array().mask.all()
    assert len(axes.patches) == found.cells["active"].sum() > 0
    many = replace(found, changes=found.changes.iloc[[0] * 15])
    assert "The table has 3 more changes." in many.sentences()[""]


def test_compare_explains_its_methods_and_says_what_it_cuts(file, tmp_path):
    found = lagwise.compare(file, ["granger", "pairwise-granger"])
    expected = "river.csv", "Linear Granger test, pair by pair", "<dt>mean_rank</dt>"
    page = page_of(found, tmp_path)
    assert all(text in page for text in expected)
    many = replace(found, pairs=found.pairs.iloc[[0] * 60])
    assert many.sentences()[""][-1] == "The table has 50 more links."
    assert many.plot().axes[0].get_title("left") == "The first 50 of 60 links"


def test_forecast_is_plotted_against_dates(file, tmp_path):
    found = lagwise.forecast(file, target="flow", methods=["granger"])
    assert found.plot().axes[1].lines[0].get_xdata()[-1] == np.datetime64("2021-02-03")
    page = page_of(found, tmp_path)
    assert all(text in page for text in ("river.csv", "<dt>smape</dt>", "<dt>gain</dt>"))
