import numpy as np
import pandas as pd
import pytest
from scipy import special
from scipy.signal import lfilter
from scipy.spatial import KDTree
from sklearn.metrics import mutual_info_score

import lagwise
from lagwise import TE
from lagwise.method.entropy.neighbours import neighbour_entropies
from lagwise.stats.discrete.information import binned, lagged_information


def links(table, method, **options):
    found = lagwise.discover(table, method, **options).links
    return set(zip(found.cause, found.effect, strict=True))


def pair(x, y):
    return pd.DataFrame({"x": x, "y": y})


def test_copied_fair_bits_carry_one_bit_one_way():
    bits = np.random.default_rng(0).integers(2, size=3001)
    result = lagwise.discover(pair(bits[1:], bits[:-1]), "te", targets="y")
    [forward] = result.pairs.itertuples()
    assert (forward.cause, forward.lag, forward.selected) == ("x", 1, True)
    assert forward.strength == pytest.approx(1, abs=0.01)
    assert result.details.tests.reverse_entropy[0] < 0.005


@pytest.mark.parametrize(
    ("settings", "rows"), [({"estimator": "neighbours"}, 2000), ({"bins": 20}, 100_000)]
)
def test_the_gaussian_closed_form(settings, rows):
    x, noise = np.random.default_rng(1).standard_normal((2, rows))
    y = lfilter([1], [1, -0.5], np.roll(x, 1) + noise)
    result = lagwise.discover(pair(x, y), TE(surrogates=19, **settings), max_lag=1, targets="y")
    # Half of log2 of the ratio of the error variances, which are 2 and 1.
    assert result.details.tests.effective_entropy[0] == pytest.approx(0.5, abs=0.04)


def test_counts_match_scikit_learn():
    rng = np.random.default_rng(2)
    source, state = rng.integers(-1, 4, 900), rng.integers(5, size=897)
    rows = np.arange(3, 900)
    present = (source[rows - 2] * state + rng.integers(2, size=897)) % 3
    found = lagged_information(present, state, source[None], rows, range(1, 4))[0]
    for lag in (1, 2, 3):
        known = source[rows - lag] >= 0
        y, a, b = present[known], state[known], source[rows - lag][known]
        nats = mutual_info_score(y, 4 * a + b) - mutual_info_score(y, a), mutual_info_score(y, b)
        assert found[lag - 1] == pytest.approx(np.array(nats) / np.log(2), abs=1e-12)


def test_neighbours_match_a_search_by_tree():
    x, y, *state = np.random.default_rng(3).standard_normal((4, 300))
    y, z = y + x, np.column_stack(state)
    joint = np.column_stack([x, y, z])
    radius = np.nextafter(KDTree(joint).query(joint, 5, p=np.inf)[0][:, -1], 0)

    def digamma_of_count(*columns):
        points = np.column_stack(columns)
        counts = KDTree(points).query_ball_point(points, radius, p=np.inf, return_length=True)
        return special.digamma(counts).mean()

    nats = (
        special.digamma(4) + digamma_of_count(z) - digamma_of_count(x, z) - digamma_of_count(y, z)
    )
    found = neighbour_entropies(y, z, x[None], np.arange(300), range(1), 4)
    assert found[0, 0] == pytest.approx(nats / np.log(2))


def test_a_very_common_value_has_a_symbol_of_its_own():
    rain = np.r_[np.zeros(90), 1:11, np.nan]
    assert binned(rain, 3).tolist() == [0] * 90 + [1] * 5 + [2] * 5 + [-1]
    assert np.bincount(binned(np.arange(100.0), (0.05, 0.95))).tolist() == [5, 90, 5]


def test_links_that_no_line_shows():
    rng = np.random.default_rng(4)
    x, noise = rng.standard_normal((2, 500))
    best = lagwise.discover(pair(x, np.roll(x, 9) ** 2 + 0.5 * noise), "te").pairs.iloc[0]
    assert (best.cause, best.lag, best.selected) == ("x", 9, True)
    assert pd.isna(best.sign)
    flips = rng.integers(2, size=500)
    assert links(pair(flips, np.roll(flips, 1).cumsum() % 2), "te") == {("x", "y")}


def test_conditioning_removes_the_link_that_a_common_driver_makes():
    driver, a, b = np.random.default_rng(5).standard_normal((3, 800))
    table = pair(np.roll(driver, 1) + 0.5 * a, np.roll(driver, 3) + 0.5 * b).assign(z=driver)
    assert links(table, "te") == {("z", "x"), ("z", "y"), ("x", "y")}
    assert links(table, TE(given="z")) == {("z", "x"), ("z", "y")}
    with pytest.raises(lagwise.SettingError, match="Did you mean 'z'"):
        lagwise.discover(table, TE(given="zz"))


def test_a_lone_link_among_ten_series_gets_the_draws_that_it_needs():
    data = lagwise.simulate("independent", series=10, link=0.6, seed=1).data
    result = lagwise.discover(data, "te")
    assert result.links[["cause", "effect", "lag"]].to_numpy().tolist() == [["x1", "x2", 2]]
    drawn = result.details.tests.surrogates
    assert drawn.max() >= 90 / 0.05
    assert drawn.median() <= 40
    assert any("lone link cannot" in n for n in lagwise.discover(data, TE(surrogates=99)).notes)


def test_the_ratio_rule_links_one_way_in_every_pair_and_says_so():
    data = lagwise.simulate("independent", seed=0).data
    result = lagwise.discover(data, TE(rule="ratio"))
    assert len(result.links) == 6
    assert result.pairs.p_value.isna().all()
    assert any("is no test" in note for note in result.notes)


@pytest.mark.parametrize(
    "settings",
    [
        {"bins": 1},
        {"bins": (0.9, 0.1)},
        {"bins": ()},
        {"history": -1},
        {"bins": 20, "history": 8},
        {"surrogates": 3},
    ],
)
def test_settings_out_of_range_are_named(settings):
    with pytest.raises(lagwise.SettingError, match=next(iter(settings))):
        TE(**settings)
