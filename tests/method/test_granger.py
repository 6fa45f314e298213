import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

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


def test_toda_yamamoto_holds_its_level_on_random_walks():
    rng = np.random.default_rng(0)
    p_values = [
        lagwise.discover(
            rng.standard_normal((300, 3)).cumsum(axis=0), "toda-yamamoto", adjust=False
        ).pairs.p_value
        for _ in range(50)
    ]
    assert 0.02 < np.mean(np.concatenate(p_values) < 0.05) < 0.08


def test_too_few_rows_for_the_order(table):
    with pytest.raises(lagwise.DataError, match="too few"):
        lagwise.discover(table.head(20), Granger(order=5))


@pytest.mark.parametrize("settings", [{"order": 0}, {"order": "two"}, {"robust": "yes"}])
def test_bad_settings(settings):
    with pytest.raises(lagwise.SettingError, match=next(iter(settings))):
        Granger(**settings)
