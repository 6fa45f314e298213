"""What-if queries and BIF, against pyAgrum."""

import numpy as np
import pandas as pd
import pyagrum
import pytest

import lagwise
from lagwise.stats.discrete import inference


@pytest.fixture(scope="module")
def result():
    """The weather drives the barometer and, a step later, the storm."""
    rng = np.random.default_rng(0)
    weather = np.cumsum(rng.random(4000) < 0.3) % 2
    barometer = 1000 + 10 * np.roll(weather, 1) + 3 * rng.standard_normal(4000)
    storm = np.where(np.roll(weather, 2) ^ (rng.random(4000) < 0.1), "no", "yes")
    table = pd.DataFrame({"weather": weather, "barometer": barometer, "storm": storm})
    return lagwise.discover(table, lagwise.BayesNet(cuts={"barometer": [1005]}))


def posterior(path, target, evidence):
    engine = pyagrum.LazyPropagation(pyagrum.loadBN(str(path)))
    engine.setEvidence(evidence)
    return engine.posterior(target).tolist()


def test_seeing_the_barometer_fall_forecasts_a_storm_and_pushing_it_does_not(result):
    network, low = result.model, {"barometer": "low"}
    usual = network.probability("storm", at=1)["yes"]
    assert network.observe(low).probability("storm", at=1)["yes"] > usual + 0.3
    assert network.intervene(low).probability("storm", at=1)["yes"] == pytest.approx(usual)
    forced = network.intervene({"weather": 0}, at=-2)
    assert forced.probability("storm")["yes"] == pytest.approx(0.9, abs=0.02)
    assert forced.probability("weather", at=-3)["0"] == pytest.approx(0.5, abs=0.03)
    direct = network.direct_effect("weather", "storm", 2)
    assert direct.loc["0"].tolist() == pytest.approx(forced.probability("storm").tolist())


def test_queries_match_pyagrum_on_the_exported_network(tmp_path):
    network = lagwise.discover(
        lagwise.simulate("discrete", series=4, seed=2).data, "bayes-net"
    ).model
    assert max(len(network.parents(f"x{k}")) for k in range(1, 5)) == 3
    forced = network.intervene({"x2": 1}, at=-2)
    forced.to_bif(tmp_path / "forced.bif", history=3)
    seen = forced.observe({"x1": 2}, at=-3).observe({"x3": 0})
    for name in ("x1", "x2", "x4"):
        theirs = posterior(tmp_path / "forced.bif", f"{name}_lag1", {"x1_lag3": 2, "x3_now": 0})
        ours = seen.probability(name, at=-1, history=0)
        assert ours.attrs["exact"]
        assert ours.tolist() == pytest.approx(theirs, abs=1e-6)


def test_sampling_agrees_with_elimination(result, monkeypatch):
    network = result.model.observe({"storm": "yes"}, at=1).intervene({"weather": 1}, at=-3)
    exact = network.probability("barometer")
    monkeypatch.setattr(inference, "_MOST_CELLS", 1)
    sampled = network.probability("barometer")
    assert not sampled.attrs["exact"]
    assert sampled.tolist() == pytest.approx(exact.tolist(), abs=0.01)


def test_a_number_stands_for_its_bin(result):
    by_name = result.model.observe({"barometer": "high"}).probability("weather")
    assert result.model.observe({"barometer": 1011.5}).probability("weather").equals(by_name)


def test_the_model_survives_saving(result, tmp_path):
    result.save(tmp_path / "out")
    loaded = lagwise.load(tmp_path / "out").model
    assert loaded.to_bif() == result.model.to_bif()
    pd.testing.assert_frame_equal(loaded.table("storm"), result.model.table("storm"))


def test_bif_survives_awkward_names(tmp_path):
    names = ["a b", "a_b", "A_B", "温度", "1e5", "}; // table", "<script>", "é"]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(-1, 2, (300, 8)) / 2, columns=names)
    table["温度"] = np.array(["x, y", "default", "高"])[
        (2 * table["a b"].shift().fillna(0)).astype(int)
    ]
    network = lagwise.discover(table, "bayes-net").model
    network.to_bif(tmp_path / "awkward.bif")
    opened, words = pyagrum.loadBN(str(tmp_path / "awkward.bif")), network.bif_names()
    assert words.bif_series.nunique() == 8
    assert set(words.query("series == 'a_b'").bif_series) == {"a_b"}
    for name, own in words.groupby("series"):
        variable = f"{own.bif_series.iloc[0]}_now"
        assert list(opened.variable(variable).labels()) == own.bif_state.tolist()
        assert len(opened.parents(variable)) == len(network.parents(name)) == (name == "温度")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda net: net.probability("strom"), "Did you mean 'storm'"),
        (lambda net: net.observe({"storm": "maybe"}), "'no' or 'yes'"),
        (lambda net: net.observe("storm"), "series: state"),
        (lambda net: net.probability("storm", at=0.5), "whole number"),
        (lambda net: net.observe({"storm": "no"}).intervene({"storm": "no"}), "both"),
        (lambda net: net.direct_effect("barometer", "storm", 1), "weather at lag 2"),
        (lambda net: net.to_bif("no/such/folder/x.bif"), "Cannot write"),
    ],
)
def test_a_bad_question_is_explained(result, ask, message):
    with pytest.raises(lagwise.LagwiseError, match=message):
        ask(result.model)
