import numpy as np
import pytest

from lagwise.simulation import simulate


@pytest.mark.parametrize(("change", "other"), [("on-off", 0), ("sign", -0.5), ("none", 0.5)])
def test_the_weights_are_the_links_coefficients(change, other):
    simulation = simulate("switching", change=change)
    assert set(simulation.weights[:, 0]) == {0.5, other}
    for (cause, effect, lag), weights in zip(
        simulation.truth.to_numpy(), simulation.weights.T, strict=True
    ):
        x, y = simulation.data[cause].to_numpy(), simulation.data[effect].to_numpy()
        for weight in set(weights):
            rows = np.flatnonzero(weights[2:] == weight) + 2
            slopes = np.linalg.lstsq(np.column_stack([x[rows - lag], y[rows - 1]]), y[rows])[0]
            assert slopes[0] == pytest.approx(weight, abs=0.06)


@pytest.mark.parametrize("together", [True, False])
def test_switches_fall_between_segments(together):
    weights = simulate("switching", together=together).weights
    first, second, steady = (np.flatnonzero(np.diff(column)) + 1 for column in weights.T)
    assert (len(first), len(second), len(steady)) == (5, 5, 0)
    assert not (first % 200).any()
    assert np.array_equal(first, second) == together
