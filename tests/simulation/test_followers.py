"""The follower pairs, the moving lag and the group graph against their definitions."""

import numpy as np
import pytest

from lagwise.errors import SettingError
from lagwise.simulation import simulate


@pytest.mark.parametrize(
    ("preset", "rows", "first", "last", "anchor"),
    [("zhou", 500, 200, 250, 180), ("vltimecausality", 200, 110, 170, 100)],
)
def test_a_follower_copies_its_cause_except_while_frozen(preset, rows, first, last, anchor):
    data = simulate("follower", preset=preset).data.set_axis(range(1, rows + 1))
    frozen = data["Y"] == data.loc[anchor, "X"]
    assert list(data.index[frozen]) == list(range(first, last + 1))
    assert (data["Y"] - data["X"].shift(5))[~frozen].std() == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(
    ("family", "x_memory", "y_memory", "linked"),
    [
        (1, 0, 0, True),
        (2, 0, 0, False),
        (3, 0.2, 0.2, True),
        (4, 0.2, 0.2, False),
        (5, 0, 0.2, False),
    ],
)
def test_the_five_families(family, x_memory, y_memory, linked):
    simulation = simulate("follower", family=family, rows=20_000, freeze=False)
    x, y = simulation.data["X"], simulation.data["Y"]
    measured = [x.autocorr(), y.autocorr(), y.corr(x.shift(5))]
    np.testing.assert_allclose(measured, [x_memory, y_memory, linked], atol=0.03)
    assert len(simulation.truth) == linked


def test_the_exponential_follower():
    data = simulate("follower", exponential=True, noise=0, freeze=False).data
    np.testing.assert_allclose(data["Y"][5:], np.exp(data["X"][:-5]))


def test_non_stationary_causes():
    def halves(nuisance):
        return (
            simulate("follower", nuisance=nuisance, rows=4000).data["X"].to_numpy().reshape(2, -1)
        )

    np.testing.assert_allclose(halves("variance-shift").std(axis=1), [1, 3], rtol=0.06)
    np.testing.assert_allclose(halves("trend").mean(axis=1), [2.5, 7.5], atol=0.1)
    np.testing.assert_allclose(np.diff(halves("random-walk")), halves("none")[:, 1:], atol=1e-9)


def test_an_explosive_autoregression_needs_a_flag():
    explosive = {"family": 4, "ar": [0.5, 1.2]}
    with pytest.raises(SettingError, match="allow_unstable"):
        simulate("follower", **explosive)
    x = simulate("follower", **explosive, allow_unstable=True).data["X"]
    assert x.iloc[-1] / x.iloc[-2] == pytest.approx(1.374, abs=1e-3)
    with pytest.raises(SettingError, match="overflows"):
        simulate("follower", **explosive, allow_unstable=True, rows=5000)


def test_the_moving_lag_is_the_one_reported():
    simulation = simulate("moving-lag", rows=5000, noise=0)
    x, y = simulation.data.to_numpy().T
    steps = np.arange(12, 5000)
    np.testing.assert_array_equal(y[steps], x[steps - simulation.delays[steps]])
    assert set(simulation.delays) == set(range(1, 13))
    assert (np.ptp(simulation.delays.reshape(-1, 50), axis=1) == 0).all()


def test_each_effect_in_the_group_is_the_sum_of_its_true_causes():
    simulation = simulate("group", noise=0, freeze=False, shuffle=True)
    data, truth = simulation.data, simulation.truth
    assert list(data.columns[:3]) != ["X1", "X2", "X3"]
    assert len(truth) == 12
    assert set(truth["lag"]) == {5, 10, 13}
    for effect, links in truth.groupby("effect"):
        total = sum(data[link.cause].shift(link.lag) for link in links.itertuples())
        np.testing.assert_allclose(data[effect][13:], total[13:])


@pytest.mark.parametrize(("sum_noise", "rank"), [(0, 3), (0.1, 7)])
def test_the_group_is_collinear_unless_its_sums_have_noise(sum_noise, rank):
    assert np.linalg.matrix_rank(simulate("group", sum_noise=sum_noise).data.iloc[:, 3:]) == rank
