import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import lagwise
from lagwise import Granger, PairwiseGranger, TodaYamamoto


@pytest.fixture(scope="module")
def table():
    return lagwise.simulate("var", series=4, rows=300, lags=2, seed=3).data


def reference(table, cause, effect, order, extra=0, cov_type="nonrobust"):
    lags = {f"{c}_{k}": table[c].shift(k) for c in table for k in range(1, order + extra + 1)}
    design = sm.add_constant(pd.DataFrame(lags)).iloc[order + extra :]
    fit = sm.OLS(table[effect].iloc[order + extra :], design).fit(cov_type=cov_type)
    return float(fit.f_test([f"{cause}_{k} = 0" for k in range(1, order + 1)]).pvalue)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    ("owner", "extra"), [(Granger, 0), (PairwiseGranger, 0), (TodaYamamoto, 1)]
)
def test_p_values_equal_statsmodels(table, owner, extra, robust):
    result = lagwise.discover(table, owner(order=2, robust=robust), adjust=False)
    assert result.conditional == (owner is not PairwiseGranger)
    for pair in result.pairs.itertuples():
        used = table if result.conditional else table[[pair.cause, pair.effect]]
        kinds = ("nonrobust", "HC3")[: 1 + robust]
        expected = max(reference(used, pair.cause, pair.effect, 2, extra, kind) for kind in kinds)
        assert pair.p_value == pytest.approx(expected, rel=1e-6)


def test_q_values_equal_statsmodels(table):
    pairs = lagwise.discover(table, "granger").pairs
    expected = sm.stats.multipletests(pairs.p_value, method="fdr_bh")[1]
    np.testing.assert_allclose(pairs.q_value, expected)


def test_pieces_give_the_same_tests_as_the_whole(table, monkeypatch):
    long = pd.concat([table] * 5, ignore_index=True)
    whole = lagwise.discover(long, Granger(order=2), adjust=False).matrix()
    monkeypatch.setattr("lagwise.stats.windows.CELLS_PER_CHUNK", 1)
    pieces = lagwise.discover(long, Granger(order=2), adjust=False).matrix()
    np.testing.assert_allclose(pieces, whole, rtol=1e-8)


def test_the_order_reaches_a_lone_delayed_link():
    table = lagwise.simulate("independent", series=6, link=0.4, lag=5).data
    link = lagwise.discover(table, "granger").links.iloc[0]
    assert (link.cause, link.effect, link.lag, link.sign) == ("x1", "x2", 5, 1)


def test_only_the_pairwise_test_reports_an_indirect_link():
    x, e, f = np.random.default_rng(0).standard_normal((3, 600))
    y = np.roll(x, 1) + 0.5 * e
    chain = pd.DataFrame({"x": x, "y": y, "z": np.roll(y, 1) + 0.5 * f})
    assert lagwise.discover(chain, "pairwise-granger").matrix("selected").loc["x", "z"]
    assert not lagwise.discover(chain, "granger").matrix("selected").loc["x", "z"]


def test_a_sum_of_other_series_is_named(table):
    result = lagwise.discover(table.assign(total=table.x1 + table.x2), "granger", adjust=False)
    assert any("total" in note for note in result.notes)
    assert not (result.links.cause == "total").any()


@pytest.mark.parametrize(
    ("method", "adjust"), [("toda-yamamoto", False), ("granger", "unit-roots")]
)
def test_the_level_holds_on_random_walks(method, adjust):
    rng = np.random.default_rng(0)
    p_values = [
        lagwise.discover(
            rng.standard_normal((400, 8)).cumsum(axis=0), method, adjust=adjust
        ).pairs.p_value
        for _ in range(8)
    ]
    assert 0.02 < np.mean(np.concatenate(p_values) < 0.05) < 0.08


def test_too_few_rows_for_the_order(table):
    with pytest.raises(lagwise.DataError, match="too few"):
        lagwise.discover(table.head(20), Granger(order=5))


@pytest.mark.parametrize("settings", [{"order": 0}, {"order": "two"}, {"robust": "yes"}])
def test_bad_settings(settings):
    with pytest.raises(lagwise.SettingError, match=next(iter(settings))):
        Granger(**settings)


def links_of(result):
    return sorted(map(tuple, result.links[["cause", "effect", "lag", "sign"]].to_numpy()))


@pytest.mark.parametrize("method", ["granger", "pairwise-granger", "toda-yamamoto"])
@pytest.mark.parametrize("lag", [7, 23, 40])
def test_a_distant_lag_is_found_exactly(method, lag):
    x, noise = np.random.default_rng(lag).standard_normal((2, 400))
    result = lagwise.discover(pd.DataFrame({"x": x, "y": 0.8 * np.roll(x, lag) + noise}), method)
    assert links_of(result) == [("x", "y", lag, 1)]
    assert result.links.slope_low[0] < 0.8 < result.links.slope_high[0]


@pytest.mark.parametrize("row", [0, -1])
def test_a_wild_reading_at_either_end_links_nothing(row):
    values = np.random.default_rng(1).standard_normal((300, 4))
    values[row, 0] = 1e6
    assert lagwise.discover(values, "granger").links.empty


def test_one_event_is_no_cause_and_hides_none():
    x, noise = np.random.default_rng(2).standard_normal((2, 200))
    noise[101] = 4.5
    frame = pd.DataFrame({"x": x, "y": np.roll(x, 2) + noise, "dummy": np.arange(200) == 100})
    assert links_of(lagwise.discover(frame, "granger", exogenous="dummy")) == [("x", "y", 2, 1)]


def test_bursts_do_not_raise_the_order():
    tables = (lagwise.simulate("independent", nuisance="volatility", seed=k).data for k in range(9))
    assert sum(lagwise.discover(table, "granger").max_lag > 1 for table in tables) <= 2


def test_a_dummy_changes_neither_the_order_nor_the_links(shared_data):
    table = pd.read_csv(shared_data / "small_real" / "us_output_rate_inflation.csv")
    result = lagwise.discover(
        table.assign(dummy=table.date == "1978Q2"), "granger", exogenous="dummy"
    )
    assert links_of(result) == [("drgnp", "irate", 1, 1), ("irate", "drgnp", 2, -1)]


def test_cointegration_is_found_and_its_relation_reported():
    found = covered = 0
    for seed in range(12):
        steps, noise = np.random.default_rng(seed).standard_normal((2, 200))
        x = steps.cumsum()
        y = 3 * lfilter([1], [1, -0.9], 0.1 * np.r_[0, x[:-1]] + noise)
        result = lagwise.discover(pd.DataFrame({"x": x, "y": y}), "granger")
        found += result.matrix("selected").loc["x", "y"]
        covered += "long_run" in result.details and len(
            result.details.long_run.query("low < 3 < high")
        )
    assert found >= 10
    assert covered >= 9


def test_a_group_is_tested_jointly(table):
    groups, test = {"both": ["x1", "x2"]}, Granger(order=2, robust=False)
    pairs = lagwise.discover(table, test, groups=groups, adjust=False).matrix("p_value")
    lags = pd.DataFrame({f"{c}_{k}": table[c].shift(k) for c in table for k in (1, 2)})
    fit = sm.OLS(table.x3[2:], sm.add_constant(lags)[2:]).fit()
    expected = fit.f_test([f"{c}_{k} = 0" for c in ("x1", "x2") for k in (1, 2)]).pvalue
    assert pairs.loc["both", "x3"] == pytest.approx(expected, rel=1e-6)


def test_where_explains_only_the_wanted_rows():
    x, noise = np.random.default_rng(3).standard_normal((2, 600))
    wanted = np.arange(600) % 3 == 0
    frame = pd.DataFrame({"x": x, "y": np.where(wanted, -1, 1) * np.roll(x, 1) + noise})
    assert links_of(lagwise.discover(frame, "granger", where=wanted)) == [("x", "y", 1, -1)]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_referees_tables_equal_statsmodels(table):
    details = lagwise.discover(table, Granger(order=4), adjust=False).details
    criteria, fit = VAR(table).select_order(4).ics, VAR(table).fit(4)
    for name in ("aic", "bic", "hqic"):
        np.testing.assert_allclose(details.lag_selection[name], criteria[name][1:], rtol=1e-7)
    np.testing.assert_allclose(details.roots.modulus, np.sort(1 / np.abs(fit.roots))[::-1])
    checks, errors = details.residual_checks.iloc[0], fit.resid.x1
    expected = {
        "autocorrelation_p": sm.stats.acorr_ljungbox(errors, [14], model_df=4).lb_pvalue.item(),
        "normality_p": sm.stats.jarque_bera(errors)[1],
        "arch_p": sm.stats.diagnostic.het_arch(errors, 4)[1],
        "break_p": sm.stats.diagnostic.breaks_cusumolsresid(errors)[1],
    }
    assert checks[list(expected)].to_dict() == pytest.approx(expected, rel=1e-6)


def test_a_table_too_wide_is_refused_with_the_method_that_can():
    values = np.random.default_rng(0).standard_normal((120, 60))
    with pytest.raises(lagwise.DataError, match="default method, auto"):
        lagwise.discover(values, "granger")


def test_a_common_cause_makes_no_same_step_pair_in_a_wide_table():
    values = np.random.default_rng(0).normal(size=(300, 40))
    values[1:, 1:9] += values[:-1, :1]
    values[:, 11] += values[:, 10]
    pairs = lagwise.discover(values, lagwise.Granger(order=1), adjust=False).same_step
    assert pairs[["first", "second"]].to_numpy().tolist() == [["x10", "x11"]]


def test_bands_allow_for_a_weak_link_beyond_the_order():
    x, noise = np.random.default_rng(3).normal(size=(2, 500))
    noise -= np.roll(x, 3) * (noise @ np.roll(x, 3)) / (x @ x)
    table = pd.DataFrame({"x": x, "y": 0.12 * np.roll(x, 3) + noise})
    found = lagwise.effects(table, "x", 3, method="granger")
    assert found.result.max_lag == 1
    assert found.responses.high.iloc[-1] > 0.12
