import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise

PREDICTIVE = lagwise.Auto(direct=False)


def found(result):
    return set(zip(result.links.cause, result.links.effect, strict=True))


def pair(function, lag=2, rows=600, seed=0):
    x, other, noise = np.random.default_rng(seed).standard_normal((3, rows))
    return pd.DataFrame({"y": function(np.roll(x, lag)) + 0.5 * noise, "x": x, "other": other})


@pytest.mark.parametrize(
    ("function", "sign"),
    [
        (lambda x: -0.4 * x, -1),
        (lambda x: np.tanh(3 * x), 1),
        (lambda x: -1.0 * (x > 0.5), -1),
        (lambda x: 0.4 * x**2, None),
        (lambda x: np.cos(2 * x), None),
    ],
)
def test_delay_and_sign_of_each_shape(function, sign):
    result = lagwise.discover(pair(function))
    assert found(result) == {("x", "y")}
    link = result.links.iloc[0]
    assert (link.lag, None if pd.isna(link.sign) else link.sign) == (2, sign)


def test_strength_is_the_partial_correlation_and_the_curve_is_in_the_users_units():
    table = pair(lambda x: 0.5 * x, rows=5000)
    result = lagwise.discover(table.assign(x=100 + 10 * table.x, y=3 * table.y))
    assert result.links.strength[0] == pytest.approx(np.sqrt(0.5), abs=0.02)
    curve = result.details.response_curves
    assert np.polyfit(curve.value, curve.response, 1)[0] == pytest.approx(0.15, abs=0.01)
    assert curve.value.median() == pytest.approx(100, abs=1)


def test_a_pair_can_act_at_several_lags():
    result = lagwise.discover(pair(lambda x: 0.4 * x - 0.7 * np.roll(x, 3)))
    assert result.lags.lag.tolist() == [2, 5]
    assert (result.links.lag[0], result.links.sign[0]) == (5, -1)


def test_it_finds_its_own_lag_range_but_keeps_to_a_given_one():
    table = pair(lambda x: 0.4 * x, lag=24)
    assert lagwise.discover(table).links.lag.tolist() == [24]
    assert lagwise.discover(table, max_lag=5).links.empty


def test_a_linear_search_ignores_an_even_link():
    assert lagwise.discover(pair(lambda x: 0.3 * x**2), lagwise.Auto(nonlinear=False)).links.empty


def test_a_categorical_effect():
    table = pair(lambda x: x)
    table["y"] = pd.qcut(table.y, 4, labels=list("dacb")).astype(str)
    assert found(lagwise.discover(table)) == {("x", "y")}


def test_mixed_nonlinear_links():
    systems = [lagwise.simulate("mixed", rows=1000, seed=seed) for seed in range(2)]
    scores = [lagwise.score(lagwise.discover(system.data), system) for system in systems]
    assert min(score.auroc for score in scores) >= 0.97
    assert np.mean([score.recall for score in scores]) >= 0.95
    assert np.mean([score.false_discovery_rate for score in scores]) <= 0.06


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("digits", [16, 5])
def test_noise_free_henon_gives_exactly_its_links(seed, digits):
    system = lagwise.simulate("henon", seed=seed)
    assert lagwise.score(lagwise.discover(system.data.round(digits)), system).f1 == 1


def test_more_series_than_rows():
    system = lagwise.simulate("mixed", series=200, rows=180, parents=1, links="linear")
    result = lagwise.discover(system.data, targets=[f"x{k}" for k in range(1, 21)])
    assert lagwise.score(result, system).auroc > 0.95
    assert lagwise.score(result, system).false_positives <= 1


def test_a_narrowed_search_says_so_and_tests_on_all_rows(monkeypatch):
    monkeypatch.setattr("lagwise.model.search.limits.SEARCH_ROWS", (1000, 1000))
    result = lagwise.discover(pair(lambda x: 0.02 * x, rows=30_000))
    assert found(result) == {("x", "y")}
    assert any("narrowed to 1,000 rows" in note for note in result.notes)


def test_gas_furnace(shared_data):
    result = lagwise.discover(shared_data / "small_real" / "gas_furnace.csv")
    assert found(result) == {("InputGasRate", "CO2")}
    assert result.links.sign[0] == -1


def test_wind_clears_the_air_of_beijing(shared_data):
    result = lagwise.discover(
        next((shared_data / "beijing_air").glob("*.csv")),
        lagwise.Auto(direct=False),
        targets="PM2.5",
    )
    wind = result.links.set_index("cause").loc["WSPM"]
    assert (wind.lag, wind.sign) == (1, -1)
    assert not {"No", "year", "month", "day", "hour", "station"} & set(result.pairs.cause)


@pytest.mark.parametrize("lag", [1, 6, 7, 8, 19, 30])
def test_a_lone_lag_of_a_smooth_cause_is_exact(lag):
    x, noise = np.random.default_rng(lag).standard_normal((2, 300))
    x = lfilter([1], [1, -0.7], x)
    y = lfilter([1], [1, -0.3], (-1) ** lag * 0.8 * np.roll(x, lag) + noise)
    links = lagwise.discover(pd.DataFrame({"x": x, "y": y})[40:], PREDICTIVE).links
    assert links[["cause", "lag", "sign"]].to_numpy().tolist() == [["x", lag, (-1) ** lag]]


def test_no_term_reads_past_the_range():
    assert lagwise.discover(pair(lambda x: x, lag=4), max_lag=3).links.empty


def test_a_link_spread_thinly_over_its_lags():
    table = pair(lambda x: lfilter(0.055 * np.array([1, -1, -1, 1, 1, -1]), [1], x), lag=1)
    assert found(lagwise.discover(table, PREDICTIVE)) == {("x", "y")}


def test_causes_that_act_together_in_a_short_table():
    system = lagwise.simulate("lorenz96", rows=250)
    assert lagwise.score(lagwise.discover(system.data, PREDICTIVE), system).f1 > 0.8


def test_an_error_correction_is_found():
    hits = 0
    for seed in range(10):
        steps, noise = np.random.default_rng(seed).standard_normal((2, 200))
        x = np.cumsum(steps)
        y = lfilter([1], [1, -0.9], 0.1 * np.r_[0, x[:-1]] + noise)
        hits += found(lagwise.discover(pd.DataFrame({"x": x, "y": y}), PREDICTIVE)) == {("x", "y")}
    assert hits >= 8


def test_rare_counts():
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.07, (400, 8))
    counts[4:, 1] += rng.poisson(0.6 * counts[:-4, 0])
    links = lagwise.discover(pd.DataFrame(counts).add_prefix("n"), PREDICTIVE).links
    assert links[["cause", "effect", "lag"]].to_numpy().tolist() == [["n0", "n1", 4]]


def test_a_mask_limits_the_effect_and_not_its_past():
    table, on = pair(lambda x: x, lag=4, rows=900), np.arange(900) % 12 < 3
    table.loc[~on, "y"] = np.random.default_rng(1).standard_normal(np.sum(~on))
    assert lagwise.discover(table, PREDICTIVE, where=on).links.lag.tolist() == [4]
    assert lagwise.discover(table, PREDICTIVE, where=~on).links.empty


def test_a_control_accounts_for_a_link():
    table = pair(lambda x: x)
    table["other"] = table.x.shift(2) + 0.3 * table.other
    table["y"] = table.other + 0.5 * np.random.default_rng(1).standard_normal(len(table))
    assert ("x", "y") in found(lagwise.discover(table[["x", "y"]], PREDICTIVE))
    assert lagwise.discover(table, PREDICTIVE, controls=["other"]).links.empty


def test_the_series_of_a_node_are_tested_together():
    # Each is a noisy copy of the driver, so that none adds much to the other five.
    rng = np.random.default_rng(0)
    driver = rng.standard_normal(600)
    table = pd.DataFrame(driver[:, None] + 0.05 * rng.standard_normal((600, 6))).add_prefix("c")
    groups = {"copies": list(table)}
    table["y"] = 0.4 * np.roll(driver, 1) + rng.standard_normal(600)
    assert lagwise.discover(table, PREDICTIVE).links.empty
    assert found(lagwise.discover(table, PREDICTIVE, groups=groups)) == {("copies", "y")}


def test_an_effect_that_is_never_read_twice_running():
    table = pair(lambda x: x)
    table["y"] = table.y.where(table.index.isin(np.cumsum([2, 3, 2, 4, 5] * 40)))
    assert found(lagwise.discover(table, PREDICTIVE)) == {("x", "y")}


@pytest.mark.parametrize("max_lag", [None, 12])
def test_the_interest_rate_lowers_growth(shared_data, max_lag):
    path = shared_data / "small_real" / "us_output_rate_inflation.csv"
    links = lagwise.discover(path, PREDICTIVE, max_lag=max_lag).links
    assert links.set_index(["cause", "effect"]).sign["irate", "drgnp"] == -1
