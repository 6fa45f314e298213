import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise import PAAVLTE, VLTE
from lagwise.method.entropy.aligned import SegmentGrid
from lagwise.method.entropy.paavl import impute_by_chains, impute_from_past
from lagwise.stats.windows import Timeline

VARIABLE = ["vl-te", "vl-granger", "paavl-te"]


def described(result):
    return result.links[["cause", "effect", "lag", "sign"]].to_numpy().tolist()


def slow_pair(lag, rows=10_000):
    steps, noise = np.random.default_rng(0).standard_normal((2, rows + lag))
    x = lfilter([1], [1, -0.99], steps)
    return pd.DataFrame({"x": x[lag:], "y": x[:-lag] + 0.5 * noise[lag:]})


@pytest.mark.parametrize("method", VARIABLE)
def test_a_moving_negative_link_is_found_with_its_delays(method):
    simulation = lagwise.simulate("moving-lag", noise=0.8, seed=3)
    result = lagwise.discover(simulation.data.assign(Y=-simulation.data.Y), method)
    assert [[cause, effect, sign] for cause, effect, _, sign in described(result)] == [
        ["X", "Y", -1]
    ]
    delays = result.details.delays
    assert len(delays) >= 480
    assert (delays.delay == simulation.delays[delays.row]).mean() > 0.9
    assert set(result.lags.lag) == set(simulation.delays)


@pytest.mark.parametrize("method", VARIABLE)
def test_a_weak_fixed_link_keeps_one_delay(method):
    data = lagwise.simulate("independent", series=2, rows=2000, link=0.15, lag=7, seed=0).data
    result = lagwise.discover(data, method)
    assert described(result) == [["x1", "x2", 7, 1]]
    assert set(result.details.delays.delay) == {7}


def test_no_delay_points_across_trials_or_into_a_gap():
    trials = [lagwise.simulate("moving-lag", rows=150, seed=seed).data for seed in range(3)]
    trials[1].loc[60:90, "X"] = np.nan
    delays = lagwise.discover(trials, "vl-te").details.delays
    source = delays.row - delays.delay
    assert len(delays) > 350
    assert (source // 150 == delays.row // 150).all()
    assert not source.between(210, 240).any()


def test_the_papers_alignment_needs_the_surrogates():
    tables = [lagwise.simulate("follower", family=2, seed=seed).data for seed in range(20)]

    def alarms(rule):
        method = VLTE(alignment="dtw", rule=rule, whiten=False, surrogates=99)
        return sum(len(lagwise.discover(table, method).links) > 0 for table in tables)

    assert alarms("ratio") >= 15
    assert alarms("surrogates") <= 2
    result = lagwise.discover(lagwise.simulate("follower").data, VLTE(alignment="dtw"))
    assert described(result) == [["X", "Y", 5, 1]]
    assert result.details.tests.set_index("cause").ratio["X"] > 5


@pytest.mark.parametrize(("lag", "sizes"), [(1, [1]), (3, [3]), (47, range(5, 11))])
def test_compression_shortens_slow_series_and_spares_short_lags(lag, sizes):
    result = lagwise.discover(slow_pair(lag), "paavl-te", targets="y")
    assert described(result) == [["x", "y", lag, 1]]
    size = result.details.tests.set_index("cause").compression["x"]
    assert size in sizes
    delays = result.details.delays
    assert len(delays) > 9_800
    assert (delays.delay - lag).abs().max() < size


def test_quick_series_are_not_compressed_unless_asked():
    data = lagwise.simulate("follower", rows=4000).data
    result = lagwise.discover(data, "paavl-te", targets="Y")
    assert result.details.tests.compression[0] == 1
    assert any("statistics of vl-te" in note for note in result.notes)
    result = lagwise.discover(data[:450], PAAVLTE(compression=5), max_lag=12)
    assert (described(result), result.max_lag) == ([["X", "Y", 5, 1]], 12)
    assert any("90 segments" in note for note in result.notes)
    with pytest.raises(lagwise.DataError, match="compression of 200"):
        lagwise.discover(data[:450], PAAVLTE(compression=200))


def test_a_short_table_is_compressed_where_the_delay_is_smeared():
    rng = np.random.default_rng(0)
    x = lfilter([1], [1, -0.97], rng.standard_normal(830))
    y = x[np.arange(30, 830) - rng.integers(16, 27, 800)] + rng.standard_normal(800)
    result = lagwise.discover(pd.DataFrame({"x": x[30:], "y": y}), "paavl-te", max_lag=30)
    assert result.details.tests.set_index("cause").compression["x"] == 4
    assert result.details.delays.query("cause == 'x'").delay.between(16, 28).all()
    assert any("segments of 4" in note for note in result.notes)


@pytest.mark.parametrize("compression", [1, 5])
def test_the_papers_rules_see_the_delay_grow_while_the_follower_is_frozen(compression):
    method = PAAVLTE(compression=compression, alignment="dtw", rule="ratio", whiten=False)
    result = lagwise.discover(lagwise.simulate("follower").data, method, targets="Y")
    delays = result.details.delays.set_index("row").delay
    assert delays.loc[:190].median() == delays.loc[260:].median() == 5
    assert delays.loc[200:215].mean() + 10 < delays.loc[230:245].mean()


def test_segments_are_means_within_a_run():
    timeline = Timeline(np.repeat([0, 1], [7, 6]), np.r_[0:7, 0:6])
    values = np.r_[0.0:7, 10, np.nan, 12, np.nan, np.nan, 15][:, None]
    segments = SegmentGrid.of(timeline, 3)
    np.testing.assert_array_equal(segments.means(values)[:, 0], [1, 4, 11, np.nan])
    assert segments.timeline.age.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("chained", [False, True])
def test_imputations_differ_and_are_like_the_lost_values(chained):
    rng, timeline = np.random.default_rng(0), Timeline.single(3000)
    whole = lfilter([1], [1, -0.9], rng.standard_normal(3000))
    lost = (rng.random(3000) < 0.2) & (timeline.age > 0)
    values = np.where(lost, np.nan, whole)
    first, second = (
        impute_by_chains([values], timeline, [rng], across=False)[0]
        if chained
        else impute_from_past(values, timeline, rng)
        for _ in range(2)
    )
    assert (first[~lost] == whole[~lost]).all()
    assert np.isin(first, whole[~lost]).all()
    assert (first != second)[lost].mean() > 0.6
    assert np.corrcoef(first[lost], whole[lost])[0, 1] > 0.7
    assert first[lost].std() == pytest.approx(whole.std(), rel=0.1)


@pytest.mark.parametrize("imputation", ["past", "neighbours", "chained"])
def test_the_pipeline_reports_what_it_imputed(imputation):
    data = lagwise.simulate("follower", family=3, freeze=False).data
    data.loc[5::10, "X"] = np.nan
    result = lagwise.discover(data, PAAVLTE(imputation=imputation))
    assert described(result) == [["X", "Y", 5, 1]]
    assert "Gaps were imputed 5 times in X (10.0%)." in result.notes
    assert result.details.tests.set_index("cause").spread["X"] > 0
