"""The sparse VAR against least squares and the eigenvalues of its companion matrix."""

import numpy as np
import pytest

from lagwise.errors import SettingError
from lagwise.simulation import simulate
from lagwise.simulation.systems.autoregressions import stable_coefficient


def fitted_coefficients(simulation, lags):
    """Indexed by lag, cause and effect."""
    x = simulation.data.to_numpy()
    past = np.hstack([x[lags - lag : -lag] for lag in range(1, lags + 1)])
    return np.linalg.lstsq(past, x[lags:])[0].reshape(lags, x.shape[1], -1)


@pytest.mark.parametrize(
    ("series", "lags", "parents", "coefficient", "radius"),
    [(10, 3, 2, 0.14989, 0.9488), (20, 1, 4, 0.23783, 0.9513), (20, 2, 4, 0.11598, 0.9515)],
)
def test_the_published_shapes(series, lags, parents, coefficient, radius):
    assert stable_coefficient(parents, lags) == pytest.approx(coefficient, abs=1e-5)
    simulation = simulate("var", series=series, rows=20_000, lags=lags, parents=parents)
    weights = coefficient * simulation.matrix(diagonal=True).to_numpy()
    np.testing.assert_allclose(fitted_coefficients(simulation, lags), [weights] * lags, atol=0.035)

    companion = np.eye(series * lags, k=-series)
    companion[:series] = np.tile(weights.T, lags)
    assert np.abs(np.linalg.eigvals(companion)).max() == pytest.approx(radius, abs=1e-4)
    assert simulation.truth["lag"].isna().all() == (lags > 1)


def test_random_signs_with_a_fixed_coefficient():
    simulation = simulate("var", rows=20_000, lags=1, parents=3, signs="random", coefficient=0.3)
    fitted = fitted_coefficients(simulation, 1)[0]
    np.testing.assert_allclose(np.abs(fitted), 0.3 * simulation.matrix(diagonal=True), atol=0.035)
    assert fitted.min() < -0.2


@pytest.mark.parametrize(
    "settings", [{"coefficient": 1 / 6}, {"coefficient": 1, "signs": "random"}]
)
def test_an_unstable_coefficient_is_refused(settings):
    with pytest.raises(SettingError, match=r"unstable.*below 0\.167"):
        simulate("var", **settings)


def test_random_signs_allow_a_coefficient_that_positive_ones_do_not():
    data = simulate("var", series=20, lags=1, parents=6, signs="random", coefficient=0.2).data
    assert data.std().max() < 0.2
