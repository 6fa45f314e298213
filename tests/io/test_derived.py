"""Columns and rows that were computed from others, and numbers that are only codes."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise.reading import read


def persistent(rows, names, seed, memory=0.6):
    shocks = np.random.default_rng(seed).normal(size=(rows, len(names)))
    return pd.DataFrame(lfilter([1], [1, -memory], shocks, axis=0), columns=list(names))


def links(result):
    return {(row.cause, row.effect, row.lag) for row in result.pairs.itertuples() if row.selected}


FORMULAS = {
    "'a' + 'c'": lambda f: f.a + f.c,
    "'a' - 'c'": lambda f: f.a - f.c,
    "('a' + 'b' + 'c') / 3": lambda f: f[["a", "b", "c"]].mean(axis=1).round(1),
    "0.3 × 'a' + 0.7 × 'c'": lambda f: (0.3 * f.a + 0.7 * f.c).round(3),
    "'a' × 'c'": lambda f: (f.a * f.c).round(2),
    "'a' / 'c'": lambda f: (f.a / f.c).round(5),
    "the change over 1 row in 'a'": lambda f: f.a.diff(),
    "the growth over 12 rows in 'a'": lambda f: (100 * f.a.pct_change(12)).round(2),
    "a moving mean or sum over 7 rows of 'a'": lambda f: f.a.rolling(7).mean().round(2),
    "the running total of 'a'": lambda f: f.a.cumsum(),
    "the logarithm of 'a'": lambda f: np.log(f.a).round(4),
}


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(("rows", "others"), [(80, 0), (600, 10), (120, 100)])
def test_a_computed_column_is_set_aside_with_its_formula(formula, rows, others):
    frame = (persistent(rows, ["a", "b", "c", *range(others)], rows) + 8).round(3)
    frame.iloc[[3, 40], [0, 1]] = [[np.nan, 7], [9, np.nan]]
    panel = read(frame.assign(z=FORMULAS[formula](frame)))
    assert panel.labels == tuple(frame)
    assert f"Set aside 'z': {formula}." in panel.notes


def test_a_total_is_found_wherever_it_stands_and_however_it_was_rounded():
    parts = persistent(300, "abcdef", 0) * 100
    sums = {"t": parts.a + parts.c, "u": parts.sum(axis=1), "mean": parts[["d", "e"]].mean(axis=1)}
    exact = pd.concat([pd.DataFrame(sums), parts], axis=1)
    digits = exact.map(lambda value: float(f"{value:.4g}"))
    for frame in (exact, exact.round(), exact.astype(np.float32), digits, exact * 1e-6 + 1):
        assert read(frame).names == tuple("abcdef")
    counts = pd.DataFrame(np.random.default_rng(0).poisson(0.5, (300, 3)), columns=list("abc"))
    assert read(counts.assign(n=counts.a + counts.b)).names == ("a", "b", "c")


@pytest.mark.parametrize("seed", range(5))
def test_real_near_sums_stay(seed):
    rng = np.random.default_rng(seed)
    rivers = np.exp(persistent(500, "abc", seed, 0.9) / 3 + 4)
    rivers["below"] = (rivers.a + rivers.b) * np.exp(rng.normal(0, 0.005, 500))
    counts = pd.DataFrame(rng.poisson(0.2, (500, 4)), columns=list("pqrs"))
    counts["s"] = counts.p + counts.q + (rng.random(500) < 0.02)
    smooth = persistent(500, "uvw", seed, 0.99).rolling(30, min_periods=1).mean()
    frame = pd.concat([rivers, counts, smooth], axis=1).round(1)
    np.testing.assert_array_equal(read(frame).values, frame)


def driven(rows, seed):
    frame = persistent(rows, "abc", seed)
    return frame.assign(b=frame.b + 0.8 * frame.a.shift(2).fillna(0)).round(3)


@pytest.mark.parametrize(
    ("name", "lag"), [("a_lag1", 1), ("prev", 2), ("a(t-9)", 9), ("next_a", -1)]
)
def test_a_column_named_as_shifted_is_set_aside(name, lag):
    frame = driven(200, 0).assign(trial=np.repeat([1, 2], 100))
    panel = read(frame.assign(**{name: frame.groupby("trial").a.shift(lag)}))
    assert panel.names == ("a", "b", "c")


def test_an_exact_echo_is_an_effect_and_hides_nothing():
    frame = driven(300, 1)
    found = links(lagwise.discover(frame.assign(y=frame.a.shift(2)), jobs=1))
    assert found == {("a", "b", 2), ("a", "y", 2)}


@pytest.mark.parametrize("lag", [1, -1])
@pytest.mark.parametrize("place", [0, 3])
def test_an_unnamed_shifted_copy_erases_no_link(lag, place):
    frame = driven(300, 1)
    frame.insert(place, "y", frame.a.shift(lag))
    assert links(lagwise.discover(frame, jobs=1)) == {("a", "b", 2)}


@pytest.mark.parametrize("rows", [range(200, 300), [200]])
def test_one_coinciding_step_or_event_makes_no_copy(rows):
    frame = driven(300, 0).assign(p=lambda f: 1.0 * f.index.isin(rows), q=lambda f: 2.5 * f.p)
    result = lagwise.discover(frame, jobs=1)
    assert [one.label for one in result.series] == list("abcpq")
    assert not any("exactly" in note or "copy" in note for note in result.notes)


def test_a_derived_target_stays_as_an_effect():
    panel = read(driven(100, 0).assign(total=lambda f: f.a + f.c), targets="total")
    assert (panel.n_series, panel.derived) == (4, ("total",))


@pytest.mark.parametrize("how", ["linear", "time", "cubic", "ffill"])
@pytest.mark.parametrize(("coarse", "fine"), [("QS", "MS"), ("YS", "QS"), ("W", "D"), ("MS", "D")])
def test_filled_rows_are_not_observations(how, coarse, fine):
    if (how, coarse) == ("cubic", "MS"):
        pytest.skip("Splines are known only by an even stride.")
    seen = persistent(40, ["gdp"], 3).set_index(pd.date_range("1980", periods=40, freq=coarse))
    spread = seen.asfreq(fine)
    frame = spread.ffill() if how == "ffill" else spread.interpolate(how)
    frame = frame.assign(**persistent(len(frame), "xy", 4).set_index(frame.index)).round(4)
    panel = read(frame)
    expected = spread.gdp.round(4)
    if coarse != "W":  # a figure dated at the start of its period stands at the end of it
        expected = expected.ffill().where(expected.shift(-1).notna())
    np.testing.assert_array_equal(panel.values[40:-40, 0], expected[40:-40])
    assert not np.isnan(read(frame, missing="none").values).any()


def test_gaps_that_were_bridged_by_lines_are_gaps_again():
    frame = persistent(400, "ab", 0)
    frame.loc[np.random.default_rng(0).random(400) < 0.3, "a"] = np.nan
    values = read(frame.interpolate().round(5)).values
    assert np.mean(np.isnan(values[:, 0]) == frame.a.isna()) > 0.97


def test_switches_ramps_and_coarse_readings_are_observations():
    rng = np.random.default_rng(0)
    valve = np.repeat(rng.integers(0, 2, 120), 5)
    frame = pd.DataFrame(
        {
            "valve": valve,
            "tank": np.cumsum(np.roll(valve, 2) * 3.7 - 1.8),
            "saw": np.arange(600) % 17 * 0.31,
            "rate": np.cumsum(0.25 * rng.choice([-1, 0, 1], 600, p=[0.03, 0.94, 0.03])),
            "slow": persistent(600, "a", 0, 0.99).a.round(),
            "ticks": (persistent(600, "a", 1, 0.95).a * 8).round() / 8,
        }
    )
    assert not np.isnan(read(frame).values).any()


def coded(rows, levels, seed, effects=None):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, levels, rows)
    effects = np.resize([0, 1.2, -1, 0.8, -0.6], levels) if effects is None else np.array(effects)
    return pd.DataFrame({"x": codes, "y": np.roll(effects[codes], 2) + rng.normal(size=rows)})


@pytest.mark.parametrize(("rows", "levels"), [(150, 3), (500, 5), (3000, 20)])
def test_codes_whose_order_means_nothing_are_categories(rows, levels):
    frame = coded(rows, levels, rows)
    assert read(frame).series[0].categories == tuple(map(str, range(levels)))
    assert read(frame, categorical="none").series[0].kind == "continuous"


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_ranks_stay_numbers(seed):
    frame = coded(600, 5, seed, [0, 0.1, 0.2, 1.5, 1.6])
    frame["n"] = np.random.default_rng(seed).poisson(np.exp(frame.y.shift().fillna(0) / 2))
    frame["z"] = (frame.n.shift(1).fillna(0) - 2) ** 2 + persistent(600, "z", seed).z
    assert {series.kind for series in read(frame).series} == {"continuous"}
    assert read(frame, categorical="x").series[0].kind == "categorical"
    assert read(frame.rename(columns={"x": "mode"})).series[0].kind == "categorical"


def test_settings_that_are_held_stay_numbers():
    rng = np.random.default_rng(0)
    heater = np.repeat([2, 7, 4, 9, 0, 5], 100)
    frame = pd.DataFrame(
        {
            "heater": heater,
            "valve": np.repeat(rng.uniform(size=60), 10),
            "room": lfilter([0, 0.02], [1, -0.98], heater) + 0.01 * rng.normal(size=600),
        }
    )
    np.testing.assert_array_equal(read(frame).values, frame)
    monthly = persistent(40, ["pump"], 0).clip(0).set_axis(pd.date_range("2001", None, 40, "MS"))
    daily = monthly.asfreq("D").ffill().assign(head=lambda f: rng.normal(size=len(f)))
    np.testing.assert_array_equal(read(daily).values, daily)


def test_a_shifted_copy_is_known_after_rows_were_removed():
    frame = driven(400, 0).assign(a_lag2=lambda f: f.a.shift(2))
    assert read(frame.drop(range(20, 400, 45))).names == ("a", "b", "c")
