"""Lorenz-96 and the Hénon chain against their equations."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from lagwise.simulation import simulate


@pytest.mark.parametrize(("forcing", "step"), [(10, 0.1), (40, 0.05)])
def test_lorenz96_agrees_with_an_adaptive_solver(forcing, step):
    def flow(_, x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing

    x = simulate("lorenz96", rows=10, forcing=forcing, step=step, noise=0).data.to_numpy()
    for before, after in pairwise(x[:4]):
        exact = solve_ivp(flow, (0, step), before, rtol=1e-10, atol=1e-10).y[:, -1]
        np.testing.assert_allclose(after, exact, atol=2e-3)


def test_lorenz96_has_its_known_moments_and_graph():
    simulation = simulate("lorenz96")
    assert simulation.data.to_numpy().mean() == pytest.approx(2.5, abs=0.2)
    assert simulation.data.to_numpy().std() == pytest.approx(4.3, abs=0.2)
    assert set(simulation.truth.query("effect == 'x1'")["cause"]) == {"x9", "x10", "x2"}
    assert simulation.matrix(diagonal=True).to_numpy().sum() == 40


@pytest.mark.parametrize("system", ["lorenz96", "henon"])
def test_noise_is_added_to_the_observations_only(system):
    error = simulate(system, noise=0.1).data - simulate(system, noise=0).data
    assert error.to_numpy().std() == pytest.approx(0.1, rel=0.05)


def test_henon_obeys_its_equations():
    simulation = simulate("henon")
    x = simulation.data.to_numpy()
    drive = np.column_stack([x[:, 0], 0.3 * x[:, :-1] + 0.7 * x[:, 1:]])
    np.testing.assert_allclose(x[2:], 1.4 - drive[1:-1] ** 2 + 0.3 * x[:-2], atol=1e-12)
    assert x.shape == (2001, 6)
    assert np.corrcoef(x[:, 0], x[:, 1])[0, 1] == pytest.approx(0.58, abs=0.08)
    assert simulation.truth.to_numpy().tolist() == [[f"x{i}", f"x{i + 1}", 1] for i in range(1, 6)]


def test_uncoupled_henon_maps_have_no_links():
    assert simulate("henon", coupling=0).truth.empty


def test_strong_coupling_warns_of_synchrony():
    with pytest.warns(UserWarning, match="synchronise"):
        data = simulate("henon", coupling=0.8).data
    assert data["x1"].corr(data["x2"]) > 0.99
