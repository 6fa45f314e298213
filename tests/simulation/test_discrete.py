import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from lagwise.simulation import simulate


def dependence(data, cause, effect, lag):
    return chi2_contingency(pd.crosstab(data[cause].shift(lag), data[effect])).pvalue


def test_each_link_acts_at_its_lag():
    simulation = simulate("discrete", series=5, parents=1, concentration=0.3, seed=1)
    assert len(simulation.truth)
    assert set(simulation.data.to_numpy().ravel()) == {0, 1, 2}
    assert all(dependence(simulation.data, *link) < 1e-6 for link in simulation.truth.to_numpy())


def test_the_causes_of_an_xor_tell_nothing_alone():
    simulation = simulate("discrete", series=3, xor=True)
    data, links = simulation.data, simulation.truth.to_numpy()
    total = sum(data[cause].shift(lag) for cause, _, lag in links)
    assert np.mean(total % 3 == data.x3) == pytest.approx(0.8 + 0.2 / 3, abs=0.02)
    assert all(dependence(data, *link) > 0.01 for link in links)


def test_gaps_hide_cells_of_the_same_table():
    whole, gappy = (simulate("discrete", rows=500, missing=share).data for share in (0, 0.2))
    assert gappy.isna().to_numpy().mean() == pytest.approx(0.2, abs=0.02)
    assert gappy.fillna(whole).equals(whole)
