import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise import evolve

SWITCHING = [("x1", "x2"), ("x3", "x4")]


def quick(table, method="granger", **options):
    return evolve(table, method, **{"max_lag": 3, "adjust": False, "jobs": 1} | options)


def pair(weights, seed=0, lag=1):
    """x → y with a weight for each row, and a bystander."""
    x, noise, other = np.random.default_rng(seed).standard_normal((3, len(weights)))
    return pd.DataFrame({"x": x, "y": weights * np.roll(x, lag) + noise, "other": other})


def steps(*weights, rows=300):
    return np.repeat(weights, rows)


def links(table):
    return list(zip(table.cause, table.effect, strict=True))


def story(evolution):
    return [
        tuple(row) for row in evolution.changes[["cause", "effect", "change", "segment"]].values
    ]


@pytest.fixture(scope="module")
def switching():
    simulation = lagwise.simulate("switching", rows=6000, seed=1)
    return simulation, quick(simulation.data, segments=40)


def test_each_switch_is_dated_and_the_two_links_are_related(switching):
    simulation, found = switching
    on = simulation.weights[::150, 0] > 0
    truth = np.flatnonzero(np.diff(simulation.weights[:, 0])) + 1
    assert links(found.stable) == [("x5", "x6")]
    assert set(links(found.changes)) == set(SWITCHING)
    for link in SWITCHING:
        changes = found.changes[found.changes.cause == link[0]]
        assert (found.matrix("active").loc[link] == on).all()
        assert np.abs(changes.row - truth).max() < 75
        assert (changes.change == np.where(on[truth // 150], "starts", "stops")).all()
        periods = found.periods[found.periods.cause == link[0]]
        assert (periods.last_segment - periods.first_segment + 1).sum() == on.sum()
    assert found.meta.iloc[:, :6].values.tolist() == [["x1", "x2", "x3", "x4", 0, "on together"]]


def test_a_segments_graph_is_what_discover_finds_there(switching):
    simulation, found = switching
    alone = lagwise.discover(simulation.data[300:450], "granger", max_lag=3, adjust=False)
    assert set(found.table.index[found.table[3]]) == set(links(alone.links))


@pytest.mark.parametrize("relation", ["unrelated", "take turns", "follows"])
def test_the_meta_network_tells_how_links_are_related(relation):
    first, other = np.random.default_rng(5).integers(2, size=(2, 30))
    second = {"unrelated": other, "take turns": 1 - first, "follows": np.r_[0, first[:-1]]}
    tables = [
        pair(steps(*on, rows=100), k)[["x", "y"]] for k, on in enumerate([first, second[relation]])
    ]
    found = quick(tables[0].join(tables[1].add_suffix("2")), segments=30, max_lag=1)
    expected = {"take turns": [["x", 0, "take turns"]], "follows": [["x", 1, "on together"]]}
    assert found.meta[["first_cause", "lag", "relation"]].values.tolist() == expected.get(
        relation, []
    )


def test_flicker_from_weak_power_is_not_a_change():
    runs = [quick(pair(np.full(800, 0.25), seed), segments=8, max_lag=1) for seed in range(12)]
    assert sum(run.changed for run in runs) <= 1
    assert sum(0 < run.table.loc["x", "y"].sum() < 8 for run in runs) >= 10
    assert runs[0].headline().startswith("Nothing changed")
    assert links(runs[0].stable) == [("x", "y")]
    assert "That is not a change" in " ".join(runs[0].notes)


def test_louder_noise_is_not_a_change():
    x, noise = np.random.default_rng(0).standard_normal((2, 1200))
    x = x * steps(1, 4, 1, 1)
    found = quick(pd.DataFrame({"x": x, "y": 0.5 * np.roll(x, 1) + noise * steps(1, 1, 1, 5)}))
    assert not found.changed


@pytest.mark.parametrize(
    ("weights", "changes"),
    [
        ((0.6, -0.6), [("reverses", 3)]),
        ((0.4, 1.2), [("strengthens", 3)]),
        ((1.2, 0.4), [("weakens", 3)]),
        ((0, 0.7, 0), [("starts", 3), ("stops", 5)]),
    ],
)
def test_each_kind_of_change(weights, changes):
    found = quick(pair(steps(*weights, rows=400)), segments=2 * len(weights))
    assert story(found) == [("x", "y", *change) for change in changes]
    assert np.sign(found.changes.after).tolist() == np.sign(weights[1:]).tolist()


def test_a_segment_that_holds_the_switch_is_no_state_of_its_own():
    found = quick(pair(np.repeat([0, 1.5], [2600, 2400])), segments=5)
    assert story(found) == [("x", "y", "starts", 4)]
    assert found.changes.row[0] == pytest.approx(2600, abs=10)


def test_a_curve_seen_over_shifting_ranges_is_not_a_change():
    def bent(seed):
        shocks, noise = np.random.default_rng(seed).standard_normal((2, 1000))
        x = lfilter([0.3], [1, -0.95], shocks)
        return pd.DataFrame({"x": x, "y": np.tanh(2 * np.roll(x, 1)) + 0.3 * noise})

    assert sum(quick(bent(seed), max_lag=1).changed for seed in range(8)) <= 1


def test_a_links_similar_terms_do_not_hide_each_others_change():
    table = lagwise.simulate("switching", seed=4).data[["x1", "x2"]]
    assert len(quick(table, segments="detect").changes) == 5


@pytest.mark.parametrize("rerun", [True, False])
def test_a_delay_that_moves_changes_the_form(rerun):
    table = pd.concat([pair(steps(0.8), 0, lag=1), pair(steps(0.8), 1, lag=3)], ignore_index=True)
    found = quick(table, segments=4, rerun=rerun)
    assert story(found) == [("x", "y", "changes form", 3)]
    assert found.matrix("lag").loc["x", "y"].tolist() == [1, 1, 3, 3]


def test_a_link_without_a_slope_is_followed_with_the_default_method():
    table = pair(np.zeros(600))
    table["y"] += steps(0, 1) * np.roll(table.x, 2) ** 2
    assert story(evolve(table, segments=4)) == [("x", "y", "starts", 3)]


def test_an_exclusive_or_of_states_is_followed():
    a, b, c = np.random.default_rng(0).integers(3, size=(3, 1200))
    c = np.where(steps(1, 0, rows=600), (np.roll(a, 1) + np.roll(b, 2)) % 3, c)
    found = quick(pd.DataFrame({"a": a, "b": b, "c": c}), "bayes-net", segments=4)
    assert story(found) == [("a", "c", "stops", 3), ("b", "c", "stops", 3)]


def test_a_short_table_gets_few_segments():
    found = quick(pair(steps(0, 1.5, rows=60)))
    assert found.segments.rows.tolist() == [60, 60]
    assert story(found) == [("x", "y", "starts", 2)]


def test_segments_are_detected_where_links_change():
    found = quick(pair(np.repeat([0.8, 0, -0.8], [430, 700, 370])), segments="detect")
    assert found.segments.start.tolist() == pytest.approx([0, 430, 1130], abs=20)
    assert story(found) == [("x", "y", "stops", 2), ("x", "y", "starts", 3)]
    steady = quick(pair(steps(0.5, 0.5)), segments="detect")
    assert (len(steady.segments), steady.changed, links(steady.stable)) == (1, False, [("x", "y")])


def test_boundaries_and_dates_are_on_the_clock():
    table = pair(steps(0, 1.0)).set_axis(pd.date_range("2020-01-01", periods=600))
    found = quick(table, segments=["2020-10-27", 450])
    assert found.segments.start.tolist() == [0, 300, 450]
    assert abs(found.changes.time[0] - table.index[300]) < pd.Timedelta(days=15)
    assert found.periods.last_time[0] == table.index[-1]
    yearly = pair(steps(0, 1.0)).assign(t=np.arange(5000, 5600))
    assert quick(yearly, time="t", segments=[5300]).segments.start.tolist() == [0, 300]


def test_trials_follow_one_another_or_are_cut_alike():
    trials = [pair(np.full(rows, k // 2), k) + 5 * k for k, rows in enumerate([190, 220, 180, 210])]
    for segments in ("trials", 4):
        found = quick(trials, segments=segments, adjust=True)
        assert found.segments.start.tolist() == [0, 190, 410, 590]
        assert story(found) == [("x", "y", "starts", 3)]
    repeats = [pair(steps(0, 0.8, rows=20), seed) for seed in range(20)]
    assert not quick(repeats).changed
    within = quick(repeats, segments=4, within_trials=True)
    assert story(within) == [("x", "y", "starts", 3)]
    assert within.changes.row[0] == 20


def test_an_outage_is_not_a_change():
    table = pair(np.full(1200, 0.6))
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.05)
    table.loc[190:410, "x"], table.loc[790:1010, "x"] = np.nan, 0.0
    table.loc[792:1011, "y"] = table.other[:220].to_numpy()
    found = quick(table, segments=6)
    assert not found.changed
    assert np.flatnonzero(found.matrix("score").loc["x", "y"].isna()).tolist() == [1, 4]
    assert "absent or constant in 2 segments (2 and 5)" in " ".join(found.notes)


def test_a_cause_that_was_seldom_recorded_does_not_hide_a_change_in_another():
    table = pair(steps(0, 0, 0, 0.8))
    table["y"] += np.roll(table.other, 1)
    table.loc[290:, "other"] = np.nan
    assert story(quick(table, "auto", segments=4)) == [("x", "y", "starts", 4)]


def test_a_link_that_no_segment_shows_is_weak_and_groups_are_nodes():
    found = quick(pair(np.full(4000, 0.09), 2), "auto", segments=40, max_lag=1, alpha=0.001)
    assert found.links[["status", "found_in"]].values.tolist() == [["weak", 0]]
    grouped = quick(pair(steps(0, 1.0)), "auto", segments=4, groups={"both": ["x", "other"]})
    assert story(grouped) == [("both", "y", "starts", 3)]
    assert grouped.table.loc["both", "y"].tolist() == [False, False, True, True]


def test_forbidden_links_and_targets_are_respected():
    table = pair(steps(0, 1.0))
    assert not quick(table, forbid=[("x", "y")]).changed
    assert set(quick(table, targets="y").links.effect) == {"y"}


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        (1, "number from 2"),
        ("weekly", "'trials' or 'detect'"),
        (31, "at most 30"),
        ([5], "Segment 1 would have 5 rows"),
        ([700], "up to 600"),
        (["2020-01-01"], "row's number"),
        ([], "only one segment"),
        ("trials", "several trials"),
    ],
)
def test_bad_segments_are_explained(segments, message):
    with pytest.raises(lagwise.SettingError, match=message):
        quick(pair(steps(0, 0)), segments=segments)


def test_too_few_rows_are_explained():
    with pytest.raises(lagwise.DataError, match="two segments need 40"):
        quick(pair(np.zeros(30)))


def test_the_command(command, tmp_path):
    table = pair(steps(0, 1.0)).rename(columns={"x": "=1+1", "y": "<script>$x^$[bold]"})
    table.to_csv(tmp_path / "data.csv", index=False)
    asked = "evolve", tmp_path / "data.csv", "--method", "granger"
    code, out, _ = command(*asked, "--segments", 4, "--out", tmp_path / "out")
    assert code == 0
    assert all(text in out for text in ("1 link changed", "starts", "..##", "$x^$[bold]"))
    assert "<script>$x" not in (tmp_path / "out" / "report.html").read_text()
    assert pd.read_csv(tmp_path / "out" / "changes.csv").cause.tolist() == ["'=1+1"]
    cells = pd.read_csv(io.StringIO(command(*asked, "--at", "300", "--format", "csv")[1]))
    assert cells.active[:2].tolist() == [False, True]
    assert json.loads(command(*asked, "--format", "json")[1])[0]["cause"] == "=1+1"
    assert command(*asked, "--at", "300", "--segments", 2)[0] == 2


def test_the_picture_has_a_line_for_each_link_and_copes_with_none(switching, tmp_path):
    labels = [text.get_text() for text in switching[1].plot().axes[0].get_yticklabels()]
    assert labels == ["x1 → x2 (changing)", "x3 → x4 (changing)", "x5 → x6 (stable)"]
    empty = quick(pair(np.zeros(200)), alpha=0.001)
    assert empty.table.shape == (0, 4)
    empty.save(tmp_path / "out")
    assert "Nothing changed" in (tmp_path / "out" / "report.html").read_text()
