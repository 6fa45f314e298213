"""Tables that fool ordinary tests. The long version is benchmarks/calibration.py."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise.simulation import NUISANCES

LINK = {("x1", "x2")}
regressions = pytest.mark.parametrize("method", ["auto", "granger"])


def found(data, method="auto", **options):
    links = lagwise.discover(data, method, **options).links
    return set(zip(links.cause, links.effect, strict=True))


def planted(seed=1, **settings):
    return lagwise.simulate("independent", seed=seed, **{"link": 0.5} | settings).data


def named(values):
    return pd.DataFrame(values).rename(columns=lambda k: f"x{k + 1}")


@regressions
def test_nuisances_neither_fake_nor_hide_a_link(method):
    verdicts = {
        nuisance: [found(planted(100 * n + k, nuisance=nuisance), method) for k in range(4)]
        for n, nuisance in enumerate(NUISANCES)
    }
    missed = {name: sum(not links >= LINK for links in four) for name, four in verdicts.items()}
    false = {name: sum(bool(links - LINK) for links in four) for name, four in verdicts.items()}
    assert max(missed.values()) <= 1 and sum(missed.values()) <= 3, missed
    # With one true link, exact control allows a false one in about 9% of tables: 8 of these 88,
    # and over 13 once in 40 times. Untreated, most nuisances give one in every table.
    assert max(false.values()) <= 2 and sum(false.values()) <= 13, false


@regressions
def test_a_few_wild_readings_change_nothing(method):
    table = planted()
    spoilt = table.copy()
    spoilt.loc[[0, 90, 171, 300], "x1"] += 5000
    spoilt.loc[[33, 250, 399], "x2"] -= 1e6
    clean, wild = (lagwise.discover(one, method).links for one in (table, spoilt))
    assert wild[["cause", "effect", "lag", "sign"]].to_numpy().tolist() == [["x1", "x2", 2, 1]]
    assert wild.slope[0] == pytest.approx(clean.slope[0], rel=0.1)


@regressions
@pytest.mark.parametrize("period", [20, 50])
def test_a_periodic_cause_is_found_by_its_slips_or_else_named(method, period):
    rng = np.random.default_rng(0)
    schedule, noise = np.arange(600) % period < 0.4 * period, rng.standard_normal(600) / 2

    def result(valve):
        flow = lfilter([1], [1, -0.5], 2 * np.roll(valve, 2) + noise)
        return lagwise.discover(pd.DataFrame({"valve": valve * 1, "flow": flow}), method)

    strict, slipping = result(schedule), result(schedule ^ (rng.random(600) < 0.03))
    assert strict.links.empty
    assert any("cannot say whether valve drives flow" in note for note in strict.notes)
    links = slipping.links[["cause", "effect", "lag", "sign"]]
    assert links.to_numpy().tolist() == [["valve", "flow", 2, 1]]


def test_p_values_are_honest_under_the_null():
    tables = (planted(seed, link=0, series=8, rows=200) for seed in range(30))
    p_values = np.concatenate([lagwise.discover(table).pairs.p_value for table in tables])
    assert np.mean(p_values < 0.01) <= 0.013
    assert 0.02 < np.mean(p_values < 0.05) <= 0.06


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
def test_row_order_does_not_matter_with_a_clock(order):
    table = planted().assign(date=pd.date_range("2020-01-01", periods=400))
    moved = table[::-1] if order == "newest first" else table.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(lagwise.discover(moved).pairs, lagwise.discover(table).pairs)


def test_absent_dates_are_gaps():
    table = planted(rows=900).assign(date=pd.date_range("2020-01-01", periods=900))
    links = lagwise.discover(table.sample(frac=0.7, random_state=0).sort_index()).links
    assert links[["cause", "effect", "lag"]].to_numpy().tolist() == [["x1", "x2", 2]]


@regressions
def test_constants_and_copies_are_named_and_invent_nothing(method):
    table = planted()
    result = lagwise.discover(table.assign(flat=7.0, twice=2 * table.x1), method)
    assert set(zip(result.links.cause, result.links.effect, strict=True)) == LINK
    assert all(any(name in note for note in result.notes) for name in ("flat", "twice"))


@pytest.mark.parametrize("method", ["auto", "granger", "pairwise-granger", "toda-yamamoto"])
@pytest.mark.parametrize("memory", [0.0, 0.7])
def test_an_exact_delayed_copy(method, memory):
    x = lfilter([1], [1, -memory], np.random.default_rng(0).standard_normal(402))
    links = lagwise.discover(pd.DataFrame({"y": x[:-2], "x": x[2:]}), method).links
    assert links[["cause", "effect", "lag"]].to_numpy().tolist() == [["x", "y", 2]]


@regressions
def test_white_noise_gives_an_empty_graph(method):
    result = lagwise.discover(np.random.default_rng(0).standard_normal((300, 4)), method)
    assert result.links.empty and result.lags.empty and result.same_step.empty
    assert result.to_networkx().number_of_nodes() == 4


@regressions
@pytest.mark.parametrize("max_lag", [None, 20])
def test_few_rows_cap_the_lags(method, max_lag):
    table = np.random.default_rng(0).standard_normal((30, 8))
    result = lagwise.discover(table, method, max_lag=max_lag)
    assert result.max_lag < 10
    assert result.links.empty
    assert max_lag is None or any("capped" in note for note in result.notes)


@regressions
@pytest.mark.parametrize("gappy", ["x1", "x2"])
def test_a_gappy_series_gives_no_reverse_link(method, gappy):
    verdicts = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = lfilter([1], [1, -0.8], rng.standard_normal(600))
        table = named(np.c_[x, lfilter([0, 0.8], [1, -0.5], x) + 0.5 * rng.standard_normal(600)])
        table.loc[rng.random(600) < 0.3, gappy] = np.nan
        verdicts.append(found(table, method))
    assert all(links >= LINK for links in verdicts)
    assert sum(links != LINK for links in verdicts) <= 2


@regressions
def test_pairs_that_do_not_need_a_gappy_series_keep_their_rows(method):
    table = planted()
    holed = table.assign(x4=table.x4.mask(np.random.default_rng(0).random(400) < 0.3))
    whole, gappy = (lagwise.discover(t, method).matrix("p_value") for t in (table, holed))
    assert np.log(gappy.loc["x1", "x2"]) == pytest.approx(np.log(whole.loc["x1", "x2"]), rel=0.1)


def rare_events(seed):
    return named((np.random.default_rng(seed).random((1000, 4)) < 0.01).astype(int))


@regressions
def test_independent_rare_events(method):
    assert sum(bool(found(rare_events(seed), method)) for seed in range(15)) <= 1
    assert any("few events" in note for note in lagwise.discover(rare_events(0), method).notes)


def test_an_echo_of_rare_events():
    table = rare_events(0)
    echoed = table.x1.shift(2, fill_value=0) * (np.random.default_rng(1).random(1000) < 0.7)
    links = lagwise.discover(table.assign(x2=table.x2 | echoed)).links
    assert links[["cause", "effect", "lag"]].to_numpy().tolist() == [["x1", "x2", 2]]


@pytest.mark.parametrize("culture", ["cc035", "cc05a"])
def test_predator_and_prey_cycles_are_no_season(shared_data, culture):
    result = lagwise.discover(shared_data / "small_real" / f"predator_prey_{culture}.csv")
    assert set(result.pairs.status) <= {"direct", "reverse"}
    signs = dict(zip(result.links.cause, result.links.sign, strict=True))
    assert signs["Didinium"] == -1
    # The 65 rows of cc035 leave the judge unsure that the loop closes.
    assert signs.get("Paramecium", 1 if culture == "cc035" else 0) == 1


@regressions
def test_no_window_spans_two_trials(method):
    # Each trial's x2 begins with a wild echo of how x1 ended in the trial before.
    trials = np.random.default_rng(0).standard_normal((60, 12, 2))
    trials[1:, 0, 1] = 3 * trials[:-1, -1, 0]
    assert found(named(trials.reshape(-1, 2)), method) >= LINK
    assert not found([named(trial) for trial in trials], method)
