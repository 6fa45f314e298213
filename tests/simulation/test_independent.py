"""Each nuisance is really there, and hides no link but the planted one."""

import numpy as np
import pytest

from lagwise.simulation import NUISANCES, simulate


def table(nuisance, **settings):
    return simulate("independent", nuisance=nuisance, **settings).data


def overlay(nuisance):
    """What the nuisance adds to the same draw without it."""
    return (table(nuisance) - table("none")).to_numpy()


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_a_planted_link_changes_only_the_second_series(nuisance):
    plain, linked = (simulate("independent", nuisance=nuisance, link=link) for link in (0, 0.4))
    assert plain.truth.empty
    assert linked.truth.to_numpy().tolist() == [["x1", "x2", 2]]
    assert plain.names == ["x1", "x2", "x3", "x4"]
    assert len(plain.data) == 400
    assert [name for name in plain.data if not plain.data[name].equals(linked.data[name])] == ["x2"]


def test_the_planted_link_has_its_size_and_lag():
    x = table("none", rows=20_000, link=0.4, lag=2).to_numpy()
    weights = np.linalg.lstsq(np.column_stack([x[1:-1, :2], x[:-2, 0]]), x[2:, 1])[0]
    np.testing.assert_allclose(weights[[0, 2]], [0, 0.4], atol=0.03)


@pytest.mark.parametrize(
    ("nuisance", "low", "high"),
    [("white", -0.05, 0.05), ("none", 0.15, 0.85), ("random-walk", 0.99, 1), ("drift", 0.99, 1)],
)
def test_memory(nuisance, low, high):
    assert table(nuisance, rows=5000).apply(lambda x: x.autocorr()).between(low, high).all()


def test_drift_and_trend_move_every_series():
    assert (table("drift", rows=5000).diff().mean().abs() > 0.06).all()
    np.testing.assert_allclose(np.diff(overlay("trend"), 2, axis=0), 0, atol=1e-12)
    assert (np.abs(overlay("trend")[-1]) >= 4).all()


def test_the_season_and_the_shift_are_shared():
    assert len(set(np.abs(np.fft.rfft(overlay("season"), axis=0)).argmax(axis=0))) == 1
    rows, columns = np.nonzero(np.abs(np.diff(overlay("shift"), axis=0)) > 1e-9)
    assert len(set(rows)) == 1
    assert list(columns) == [0, 1, 2, 3]


def test_bursts_are_shared_and_tails_are_heavy():
    assert table("volatility", rows=5000).abs().corr().to_numpy().min() > 0.15
    assert (table("heavy-tails", rows=5000).kurt() > 1).all()


def test_gaps_and_units_keep_the_series():
    gaps, units, plain = table("gaps"), table("units"), table("none")
    assert gaps.isna().to_numpy().mean() == pytest.approx(0.1, abs=0.03)
    assert gaps.fillna(plain).equals(plain)
    np.testing.assert_allclose(units.corrwith(plain), 1)
    assert units.std().max() / units.std().min() > 1e15


def test_trials_have_their_own_lengths_and_levels():
    data = table("trials")
    assert data.columns[0] == "trial"
    assert data["trial"].value_counts().nunique() > 1
    assert (data.groupby("trial").mean().std() > 1).all()
