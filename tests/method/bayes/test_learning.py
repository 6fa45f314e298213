"""What `bayes-net` finds, and what it refuses to."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise import BayesNet


def fit(table, max_lag=None, adjust=False, **settings):
    return lagwise.discover(table, BayesNet(**settings), max_lag=max_lag, adjust=adjust, jobs=1)


def triples(table):
    return set(zip(table.cause, table.effect, table.lag, strict=True))


def same_step(result):
    return [tuple(row) for row in result.same_step[["first", "second", "direction"]].to_numpy()]


def noise(rows=1500, series=3, seed=0):
    return np.random.default_rng(seed).standard_normal((series, rows))


def follower(rows=1000):
    x, error, other = noise(rows)
    return pd.DataFrame({"x": x, "y": 0.8 * np.roll(x, 2) + 0.6 * error, "other": other})


def states_of(result, series):
    return result.details.states.query("series == @series")


@pytest.mark.parametrize("settings", [{}, {"missing": 0.2}, {"xor": True}])
def test_a_sampled_network_comes_back_with_its_lags(settings):
    simulation = lagwise.simulate("discrete", series=6, seed=2, **settings)
    result = lagwise.discover(simulation.data, "bayes-net")
    assert triples(result.lags) == triples(simulation.truth)
    assert result.same_step.empty
    assert result.pairs.score.is_unique
    assert result.pairs.selected[: len(result.links)].all()
    assert result.model.states("x1") == ("0", "1", "2")


def test_each_edge_has_its_kind_and_only_mixed_ones_are_links():
    a, b, c = noise(3000)
    a = lfilter([1], [1, -0.6], a)
    table = pd.DataFrame({"a": a, "b": b + np.roll(a, 3), "c": c - 1.5 * a})
    result = fit(table, order=["a", "c"])
    edges = {tuple(row[:4]) for row in result.details.edges.to_numpy()}
    assert {("a", "a", 1, "lagged"), ("a", "b", 3, "mixed"), ("a", "c", 0, "non-lagged")} <= edges
    assert triples(result.lags) == {("a", "b", 3)}
    assert same_step(result) == [("a", "c", "given")]
    assert result.same_step.sign[0] == -1
    assert result.details.self_links.selected[0]


def test_independent_two_state_chains_need_the_confirmation():
    tables = [
        lagwise.simulate("discrete", states=2, parents=0, rows=400, seed=k).data for k in range(10)
    ]
    assert sum(len(fit(table).links) > 0 for table in tables) <= 1
    assert sum(len(fit(table, confirm=False).links) > 0 for table in tables) >= 4


def test_a_shared_cycle_in_states_is_no_link():
    angle = 2 * np.pi * np.arange(3000) / 40
    waves = 2 * np.sin(angle + np.array([[0], [1.2], [2.5]])) + noise(3000)
    table = pd.DataFrame(np.digitize(waves, [-1, 1]).T)
    assert len(fit(table, confirm=False).links)
    result = fit(table, adjust=True)
    assert result.links.empty
    assert set(result.details.states.basis) == {"as is"}


def test_what_bins_hide_makes_no_reverse_or_indirect_link():
    x, y, z = noise(10_000, seed=1)
    x = lfilter([1], [1, -0.9], x)
    y = np.roll(x, 1) + 0.5 * y
    table = pd.DataFrame({"x": x, "y": y, "z": np.roll(y, 1) + 0.5 * z})
    assert len(fit(table, confirm=False).links) > 2
    assert triples(fit(table).lags) == {("x", "y", 1), ("y", "z", 1)}


def test_correlated_shocks_are_a_same_step_link_and_no_lagged_one():
    a, b, shared = noise(5000)
    table = pd.DataFrame(lfilter([1], [1, -0.7], [a + 2 * shared, b + 2 * shared]).T)
    result = fit(table)
    assert result.links.empty
    assert same_step(result) == [(*same_step(result)[0][:2], "undirected")]
    assert "cannot orient 1 same-step link" in " ".join(result.notes)


def test_the_papers_order_follows_entropy_unless_the_user_knows_better():
    die = np.random.default_rng(0).integers(4, size=600)
    table = pd.DataFrame({"die": die, "odd": die % 2, "other": noise(600, seed=1)[0]})
    assert same_step(fit(table, ordering="low-entropy-first")) == [("odd", "die", "assumed")]
    assert same_step(fit(table, ordering="high-entropy-first")) == [("die", "odd", "assumed")]
    assert same_step(fit(table, before=[("die", "odd")])) == [("die", "odd", "given")]
    forbidden = lagwise.discover(table, "bayes-net", forbid=[("odd", "die")])
    assert same_step(forbidden) == [("die", "odd", "given")]
    exogenous = lagwise.discover(table, "bayes-net", exogenous="die")
    assert same_step(exogenous) == [("die", "odd", "given")]
    assert fit(table, same_step=False).same_step.empty


def test_a_lagged_parent_orients_a_same_step_edge():
    source, a, z = noise(3000)
    z = z + 1.5 * np.roll(source, 1)
    result = fit(pd.DataFrame({"source": source, "a": a + z, "z": z}))
    assert same_step(result) == [("z", "a", "inferred")]
    assert triples(result.lags) == {("source", "z", 1)}


@pytest.mark.parametrize("names", [("dose", "response"), ("treatment", "outcome")])
def test_skewed_shocks_orient_an_edge_whatever_the_names(names):
    x, error = np.random.default_rng(0).exponential(size=(2, 2000))
    result = fit(pd.DataFrame({names[0]: x, names[1]: x + error / 2})[sorted(names)])
    assert same_step(result) == [(*names, "inferred")]
    assert result.model.intervene({names[0]: "high"}).probability(names[1])["high"] > 0.7
    pushed = result.model.intervene({names[1]: "high"}).probability(names[0])
    assert pushed.tolist() == pytest.approx([1 / 3] * 3, abs=0.01)


def test_an_intervention_across_an_undirected_edge_asks_for_the_direction():
    x, error, other = noise()
    table = pd.DataFrame({"x": x, "y": x + error / 2, "z": np.roll(x, 1) + other})
    network = fit(table).model
    assert network.observe({"x": "high"}).probability("y")["high"] > 0.7
    assert network.intervene({"x": "high"}, at=-1).probability("z")["high"] > 0.5
    for forced, asked, at in (("x", "y", 0), ("y", "x", 0), ("y", "z", 1)):
        with pytest.raises(lagwise.SettingError, match=r"Give the direction.*order="):
            network.intervene({forced: "high"}).probability(asked, at=at)
    told = fit(table, order=["x", "y"]).model
    assert told.intervene({"x": "high"}).probability("y")["high"] > 0.7


def test_names_and_places_change_nothing():
    a, b, c = noise()
    table = pd.DataFrame({"a": a, "b": a + b, "c": a + b + c}).mask(noise(seed=1).T > 1.7)
    swapped = table.rename(columns={"a": "c", "c": "a"})[["a", "b", "c"]]
    one, other = (fit(t, confirm=False, bootstrap=2) for t in (table, swapped))
    assert {frozenset(row[:2]) for row in same_step(one)} == {frozenset("ab"), frozenset("bc")}
    assert set(one.same_step.direction) == {"undirected"}
    for here, there in zip("abc", "cba", strict=True):
        assert (one.model.table(here).to_numpy() == other.model.table(there).to_numpy()).all()


def test_a_collider_orients_its_edges_and_the_next():
    a, b, c, d = noise(4000, 4)
    result = fit(pd.DataFrame({"d": a + b + c / 2 + d, "c": a + b + c / 2, "a": a, "b": b}))
    assert set(same_step(result)) == {(*edge, "inferred") for edge in ("ac", "bc", "cd")}


@pytest.mark.parametrize("lag", [2, 4])
def test_the_papers_settings_keep_the_true_lag(lag):
    x, error, _ = noise(3000)
    table = pd.DataFrame({"x": x, "y": 0.8 * np.roll(x, lag) + 0.6 * error})
    papers = {"confirm": False, "look_ahead": False, "screen": True, "scheme": "turning-4"}
    assert triples(fit(table, **papers).links) == {("x", "y", lag)}


def test_the_gas_furnace(shared_data):
    result = lagwise.discover(shared_data / "small_real" / "gas_furnace.csv", "bayes-net")
    [link] = result.links.itertuples()
    assert (link.cause, link.sign) == (result.names[0], -1)
    assert 3 <= link.lag <= 5


def test_a_child_within_the_step_does_not_hide_a_targets_cause():
    table = follower(3000)
    table["other"] = table.y + 0.02 * table.other
    assert triples(lagwise.discover(table, "bayes-net", targets="y").lags) == {("x", "y", 2)}


def test_lag_sets_and_the_papers_screen():
    table = follower()
    assert triples(fit(table, lags={"x": [2, 7]}).lags) == {("x", "y", 2)}
    assert fit(table, lags={"x": [1, 3]}).links.empty
    screened = fit(table, screen=True)
    assert screened.links.empty
    assert "no lags of x" in " ".join(screened.notes)


def test_the_papers_route_learns_from_repaired_copies_alone():
    table = follower(2000).mask(noise(2000, seed=1).T > 1.3)
    for repair in ("tree", "lagged-tree", "none"):
        assert triples(fit(table, repair=repair, confirm=False).lags) == {("x", "y", 2)}


def test_the_bootstrap_gives_edge_frequencies():
    found = fit(follower(), bootstrap=10).details.edge_frequencies
    assert found.query("frequency > 0.5").to_numpy().tolist() == [["x", "y", 2, 1.0]]


def test_a_link_without_a_direction_has_no_sign():
    x, error, _ = noise()
    result = fit(pd.DataFrame({"x": x, "y": np.roll(x, 1) ** 2 + 0.3 * error}))
    assert triples(result.lags) == {("x", "y", 1)}
    assert result.links.sign.isna().all()


@pytest.mark.parametrize(
    ("scheme", "shares"),
    [
        ("equal-frequency", [1 / 3] * 3),
        ("up-down", [1 / 2] * 2),
        ("up-flat-down", [0.4, 0.2, 0.4]),
        ("turning-2", [2 / 3, 1 / 3]),
        ("turning-3", [1 / 3] * 3),
        ("turning-4", [1 / 3, 1 / 3, 1 / 6, 1 / 6]),
    ],
)
def test_the_shares_of_the_states_in_white_noise(scheme, shares):
    result = fit(pd.DataFrame(noise(6000, 2).T), max_lag=1, scheme=scheme)
    assert (states_of(result, 0).rows / 6000).tolist() == pytest.approx(shares, abs=0.02)
    assert ("share readings" in " ".join(result.notes)) == (scheme != "equal-frequency")


def test_turning_points_by_hand():
    cycle = [0, 1, 2, 3, 9, 8, 8.0, 4]  # the repeat counts as a fall
    table = pd.DataFrame({"x": np.tile(cycle, 20)[:130], "y": noise(130)[0]})
    found = states_of(fit(table, scheme="turning-4", bins=2), "x")
    assert dict(zip(found.state, found.rows, strict=True)) == pytest.approx(
        {"peak": 16, "trough": 16, "falling": 48, "rising": 48}
    )


def test_cuts_are_in_the_users_units_and_ties_stay_together():
    rng = np.random.default_rng(0)
    rain = np.where(np.arange(900) % 10 < 7, 0, rng.exponential(size=900))
    table = pd.DataFrame({"level": rng.permutation(900) / 10, "rain": rng.permutation(rain)})
    result = fit(table, cuts={"level": [9.9, 49.9]})
    assert states_of(result, "level").rows.tolist() == [100, 400, 400]
    assert states_of(result, "rain").rows.tolist() == [630, 135, 135]
    widths = states_of(fit(table, scheme="equal-width", bins=2), "level")
    assert widths.up_to.iloc[0] == pytest.approx(44.95)


def test_probability_tables_are_the_observed_shares():
    table = lagwise.simulate("discrete", series=2, parents=0, rows=500, seed=1).data.astype(int)
    found = fit(table, max_lag=1).details.probability_tables.query("effect == 'x1'")
    expected = pd.crosstab(table.x1.shift(), table.x1, normalize="index")
    assert found.given.iloc[0] == "x1[t-1]=0"
    assert found.probability.tolist() == pytest.approx(expected.to_numpy().ravel())


def test_too_many_categories_are_refused_by_name():
    table = follower().assign(other=[f"kind {k}" for k in (noise(1000)[2] * 1e6).astype(int) % 30])
    with pytest.raises(lagwise.DataError, match=r"'other' has 30 categories.*max_states"):
        fit(table)
    assert "too many categories in other" in " ".join(fit(table, max_states=30).notes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"before": [("x", "y"), ("y", "x")]}, "cycle: .*'x' before 'y'"),
        ({"order": ["x", "y", "other"], "before": [("other", "x")]}, "cycle"),
        ({"order": ["x", "y", "X"]}, "cycle"),
        ({"order": ["x", "othre"]}, "'othre'.*Did you mean 'other'"),
        ({"cuts": {"x": [2, 1]}}, "rising"),
        ({"lags": {"x": [0]}}, "from 1"),
        ({"lags": {"x": [5]}, "max_lag": 2}, "past max_lag"),
        ({"bins": 1}, "at least 2"),
        ({"scheme": "zigzag"}, "turning-4"),
        ({"discrete": "x"}, "'x' has 1,000 categories"),
    ],
)
def test_a_bad_setting_is_explained(settings, message):
    with pytest.raises(lagwise.LagwiseError, match=message):
        fit(follower(), **settings)
