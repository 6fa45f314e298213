"""Masks, controls, groups, trials that differ, and contrasts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import lagwise
from lagwise.heterogeneity.slopes import repeated_anova, welch_anova
from lagwise.stats.significance import simes


def pair(slope, rows=200, seed=0, lag=1):
    x, noise, other = np.random.default_rng(seed).standard_normal((3, rows))
    return pd.DataFrame({"x": x, "y": slope * np.roll(x, lag) + noise, "other": other})


def subjects(slopes, conditions="A", names=None, seed=0):
    names = range(len(slopes)) if names is None else names
    cases = zip(names, slopes, np.broadcast_to(conditions, len(slopes)), strict=True)
    parts = [
        pair(slope, seed=100 * seed + k).assign(
            subject=f"s{name}", time=range(200), condition=state
        )
        for k, (name, slope, state) in enumerate(cases)
    ]
    return pd.concat(parts, ignore_index=True)


def links(table):
    return list(zip(table.cause, table.effect, strict=True))


def test_a_winter_link_is_found_in_winter_only(command, tmp_path):
    dates = pd.date_range("1950-01", periods=864, freq="MS", name="date")
    winter = dates.month.isin([12, 1, 2])
    table = pair(0.5 * winter, 864, lag=4).set_axis(dates)
    found = lagwise.discover(table, where=winter)
    assert (links(found.links), found.links.lag[0], found.provenance.rows) == ([("x", "y")], 4, 216)
    assert lagwise.discover(table, where="month=6,7,8").links.empty
    table.to_csv(tmp_path / "t.csv")
    out = command("discover", tmp_path / "t.csv", "--where", "month=12,1,2", "--format", "json")[1]
    assert [row["score"] for row in json.loads(out)] == pytest.approx(found.pairs.score.tolist())


def test_a_control_is_adjusted_for_and_never_tested():
    dummy = np.random.default_rng(5).standard_normal(300)
    table = pair(0.0, 300).assign(dummy=dummy)
    table["x"] += 2 * np.roll(dummy, -1)
    table["y"] += 2 * dummy
    assert ("x", "y") in links(lagwise.discover(table, "granger", columns=["x", "y"]).links)
    found = lagwise.discover(table, "granger", columns=["x", "y"], controls="dummy")
    assert (found.names, found.provenance.controls) == (["x", "y"], ("dummy",))
    assert ("x", "y") not in links(found.links)


@pytest.mark.parametrize("method", ["auto", "te"])
def test_a_group_is_one_node(method, tmp_path):
    table = pair(0.8, 400)
    table["twin"] = np.roll(table.x, 1) + np.random.default_rng(9).standard_normal(400)
    found = lagwise.discover(table, method, groups={"V1": ["x", "twin"]}, max_lag=2)
    assert (found.names, len(found.pairs)) == (["V1", "y", "other"], 6)
    assert links(found.links) == links(found.lags)[:1] == [("V1", "y")]
    assert links(found.details.members)[0] == ("x", "y")
    found.save(tmp_path)
    assert lagwise.load(tmp_path).matrix("selected").equals(found.matrix("selected"))
    asked = {"groups": {"V1": ["x", "twin"]}, "targets": "V1", "forbid": [("y", "V1")]}
    assert links(lagwise.discover(table, "granger", **asked).pairs) == [("other", "V1")]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": ["x", "y"]}, "maps a name"),
        ({"groups": {"a": ["x"], "b": ["x", "y"]}}, "two groups"),
        ({"groups": {"other": ["x", "y"]}}, "both a group and a series"),
        ({"groups": {"all": ["x", "y", "other"]}}, "No pair is left"),
        ({"population": True}, "3 trials"),
        ({"where": np.arange(200) < 5}, "leaves 5 rows"),
        ({"max_lags": 2}, "Did you mean 'max_lag'"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(lagwise.LagwiseError, match=words):
        lagwise.discover(pair(0.5), **options)


def test_a_link_that_cancels_between_subjects_is_found():
    slopes = [0.5, -0.5] * 10
    table = subjects(slopes).drop(columns="condition")
    found = lagwise.discover(table.assign(y=10 * table.y), trial="subject")
    assert (links(found.links), found.links.varies[0]) == ([("x", "y")], True)
    own = found.details.trials.set_index("trial").slope[[f"s{k}" for k in range(20)]]
    assert own.to_numpy() == pytest.approx(10 * np.array(slopes), abs=2.5)
    assert any("raises in 10 and lowers in 10 of 20" in note for note in found.notes)


def test_a_link_in_two_trials_of_sixty_is_an_accident():
    trials = [pair(3.0 * (k < 2), 100, k) for k in range(60)]
    found = lagwise.discover(trials, lagwise.Granger(robust=False), max_lag=1)
    assert found.pairs.q_value[0] < 0.05 and found.links.empty
    assert any("Only a few trials show x → y" in note for note in found.notes)


def test_a_few_subjects_link_is_not_the_populations():
    table = subjects([0.8] * 2 + [0] * 18)
    assert lagwise.discover(table, trial="subject").details.population.shared_by.tolist() == [2]
    assert lagwise.discover(table, trial="subject", population=True).links.empty
    common = lagwise.discover(subjects([0.4] * 20), trial="subject", population=True).links
    assert (links(common), common.varies[0]) == ([("x", "y")], False)
    assert 0.33 < common.slope_low[0] < common.slope_high[0] < 0.47


@pytest.mark.parametrize("paired", [False, True])
def test_the_subject_is_the_unit_of_a_contrast(paired):
    def run(second, seed):
        slopes = np.random.default_rng(seed).normal([0.6] * 10 + [second] * 10, 0.2)
        names = [*range(10)] * 2 if paired else None
        table = subjects(slopes, ["A"] * 10 + ["B"] * 10, names, seed)
        return lagwise.contrast(table, "condition", "granger", trial="subject", adjust=False)

    assert sum(len(run(0.6, seed).links) for seed in range(6)) <= 1
    found = run(0.0, 0)
    assert (found.design, links(found.links)) == ("paired" if paired else "unpaired", [("x", "y")])
    own = found.slopes[found.slopes.cause == "x"]
    first, second = (own.slope[own.condition == name] for name in "AB")
    test = (
        stats.ttest_rel(first, second)
        if paired
        else stats.ttest_ind(first, second, equal_var=False)
    )
    assert found.links.p_value[0] == pytest.approx(test.pvalue)
    assert found.links.difference[0] == pytest.approx(second.mean() - first.mean())


def test_a_contrast_of_rows_finds_a_sign_that_flips(command, tmp_path):
    state = np.arange(900) // 50 % 2
    table = pair(0.8 * state - 0.4, 900, lag=2).assign(state=np.array(["off", "=on"])[state])
    table.to_csv(tmp_path / "t.csv", index=False)
    asked = "contrast", tmp_path / "t.csv", "--by", "state", "--out", tmp_path / "out"
    [link] = [row for row in json.loads(command(*asked, "--format", "json")[1]) if row["selected"]]
    assert (link["cause"], link["effect"], link["lag"]) == ("x", "y", 2)
    assert (link["slope_off"], link["slope_=on"]) == pytest.approx((-0.4, 0.4), abs=0.15)
    assert "1 link differs by state" in (tmp_path / "out/report.html").read_text()


def test_conditions_may_be_a_label_for_each_trial():
    trials = [pair(0.4 * (k % 3), seed=k) for k in range(15)]
    found = lagwise.contrast(trials, ["a", "b", "c"] * 5, "granger")
    assert (links(found.links), found.conditions.trials.tolist()) == ([("x", "y")], [5, 5, 5])
    for by, words in ((["a"] * 15, "1 value"), (["a", "b"], "each trial"), ("nothing", "nothing")):
        with pytest.raises(lagwise.SettingError, match=words):
            lagwise.contrast(trials, by)


def test_tests_of_several_groups_hold_their_level():
    from statsmodels.stats.oneway import anova_oneway

    rng = np.random.default_rng(0)
    draws = rng.standard_normal((3, 12, 4000)) * np.array([1, 1, 3])[:, None, None]
    assert welch_anova(draws)[0] == pytest.approx(anova_oneway(draws[..., 0]).pvalue)
    shared = draws + 5 * rng.standard_normal((12, 4000))
    assert np.mean(repeated_anova(shared) < 0.05) == pytest.approx(0.05, abs=0.015)
    combined = simes(np.array([0.5, 0.01, 0.012, np.nan, np.nan]), np.array([0, 0, 0, 0, 1]))
    np.testing.assert_allclose(combined, [0.018, np.nan])


def test_conditions_of_unequal_length_do_not_differ_for_that():
    """A slope from few rows of slow series with shared shocks is biased, and more so if fewer."""
    shocks = np.random.default_rng(0).standard_normal((150, 200, 2)) @ [[1, 0.9], [0, 0.4]]
    trials = np.stack(
        [lfilter([1], [1, -a], shocks[..., k]) for k, a in enumerate((0.97, 0.9))], -1
    )
    by = np.tile(np.repeat(["short", "long"], [15, 135]), 150)
    assert lagwise.contrast(
        list(trials[:, 50:]), by, "granger", max_lag=1, adjust=False
    ).links.empty


def test_a_link_without_a_slope_is_not_lost_to_the_population():
    def trial(rng):
        x, first, second = rng.normal(size=(3, 80))
        mode = rng.choice([*"abc"], 80)
        bent, moved = np.roll(x, 1) ** 2 + first / 2, 2 * np.roll(mode == "b", 1) + second
        return pd.DataFrame({"x": x, "bent": bent, "mode": mode, "moved": moved})

    trials = [trial(np.random.default_rng(seed)) for seed in range(6)]
    found = lagwise.discover(trials, population=True, max_lag=1)
    assert set(links(found.links)) == {("x", "bent"), ("mode", "moved")}
    assert found.pairs.selected[:2].all()
