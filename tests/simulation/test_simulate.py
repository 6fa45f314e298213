"""What every system promises, and the refusal of bad settings."""

import numpy as np
import pandas as pd
import pytest

from lagwise.errors import LimitError, SettingError
from lagwise.simulation import SYSTEMS, simulate


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_seed_fixes_the_data(system):
    first, again, other = (simulate(system, rows=60, seed=seed) for seed in (1, 1, 2))
    assert first.data.shape == (60, SYSTEMS[system].series)
    assert np.isfinite(first.data.to_numpy()).all()
    pd.testing.assert_frame_equal(first.data, again.data)
    pd.testing.assert_frame_equal(first.truth, again.truth)
    assert not first.data.equals(other.data)


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_matrix_has_the_truth_with_causes_down_the_index(system):
    simulation = simulate(system, rows=10)
    truth, matrix = simulation.truth, simulation.matrix()
    assert list(truth.columns[:3]) == ["cause", "effect", "lag"]
    assert all(matrix.loc[link.cause, link.effect] == 1 for link in truth.itertuples())
    assert matrix.to_numpy().sum() == len(truth)
    assert np.trace(matrix) == 0
    assert np.trace(simulation.matrix(diagonal=True)) == len(simulation.self_driven)
    assert (simulation.delays is not None) == (system == "moving-lag")


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("value", ["many", float("nan"), float("inf"), -1e9, [], {"a": 1}])
def test_every_setting_refuses_nonsense_by_name(system, value):
    for name in [*SYSTEMS[system].settings, "series", "rows", "seed"]:
        with pytest.raises(SettingError, match=name):
            simulate(system, **{name: value})


@pytest.mark.parametrize(
    ("system", "settings", "message"),
    [
        ("lorenz", {}, "one of .*lorenz96"),
        ("lorenz96", {"F": 10}, "no setting 'F'.*forcing"),
        ("lorenz96", {"series": 3}, "at least 4"),
        ("follower", {"series": 3}, "always has 2"),
        ("var", {"parents": 11}, "from 1 to 10"),
        ("var", {"lags": True}, "whole number"),
        ("var", {"rows": 10.5}, "whole number"),
        ("mixed", {"links": "product", "parents": 1}, "two causes"),
        ("group", {"lags": [5, 8]}, "list of 3"),
    ],
)
def test_a_bad_setting_is_explained(system, settings, message):
    with pytest.raises(SettingError, match=message):
        simulate(system, **settings)


@pytest.mark.parametrize(("series", "rows"), [(10**6, 10), (2, 10**9), (5000, 20_000_000)])
def test_a_huge_table_is_refused(series, rows):
    with pytest.raises(LimitError, match="smaller"):
        simulate("var", series=series, rows=rows)
