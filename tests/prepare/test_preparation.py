import json

import numpy as np
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise.prepare import Preparation, Prepared, fit_preparation
from lagwise.prepare.describe import season_periods, shift_steps
from lagwise.reading import as_panel

ROWS = 500
TIME = np.arange(ROWS)[:, None]


def noise(seed=0, rows=ROWS):
    return lfilter([1], [1, -0.4], np.random.default_rng(seed).standard_normal((rows, 3)), axis=0)


def treatments(values, adjust=True):
    return fit_preparation(as_panel(values), adjust).treatments


def test_a_season_of_unknown_period_is_measured():
    for treatment in treatments(noise() + 2 * np.sin(2 * np.pi * TIME / 17.3 + [0, 1, 2])):
        assert season_periods(treatment)[0] == pytest.approx(17.3, abs=0.05)


def test_shifts_are_dated():
    values = noise() + 5 * (TIME >= 120) - 5 * (TIME >= 200) + 5 * (TIME >= 410)
    assert [shift_steps(treatment) for treatment in treatments(values)] == [[120, 200, 410]] * 3


@pytest.mark.parametrize(
    "pattern",
    [TIME / 50, (TIME / 150) ** 2, 10 / (1 + np.exp((250 - TIME) / 20)), 3.0 * (TIME % 7 < 2)],
    ids=["line", "parabola", "logistic", "weekend"],
)
def test_what_is_left_is_the_noise(pattern):
    panel = as_panel(noise() + pattern)
    levels = Prepared.of(fit_preparation(panel), panel).levels
    assert min(np.corrcoef(levels[:, k], noise()[:, k])[0, 1] for k in range(3)) > 0.9


@pytest.mark.parametrize("system", ["henon", "lorenz96", "var", "mixed"])
def test_a_system_with_no_patterns_is_left_alone(system):
    found = treatments(lagwise.simulate(system, rows=1000).data)
    assert not any(treatment.patterns or treatment.differences for treatment in found)


def test_the_waves_of_a_short_chaotic_table_are_no_season():
    tables = (lagwise.simulate("lorenz96", series=10, rows=150, seed=k).data for k in range(6))
    assert not any(treatment.patterns for table in tables for treatment in treatments(table))


def test_orders_of_integration():
    values = noise()
    values[:, 1] = values[:, 1].cumsum()
    values[:, 2] = values[:, 2].cumsum().cumsum()
    assert [treatment.differences for treatment in treatments(values)] == [0, 1, 2]


def test_many_gaps_do_not_make_a_unit_root():
    rng = np.random.default_rng(0)
    values = lfilter([1], [1, -0.8], rng.standard_normal((400, 20)), axis=0)
    values[rng.random(values.shape) < 0.3] = np.nan
    assert sum(treatment.differences for treatment in treatments(values)) <= 2


def test_trials_get_levels_only_where_they_differ():
    trials = [noise(k, 40) + np.array([0, 0, 3 * k]) for k in range(10)]
    assert [treatment.by_trial for treatment in treatments(trials)] == [False, False, True]


def test_only_the_named_treatments_are_applied():
    values = noise() + TIME / 50 + 3 * np.sin(TIME / 2)
    kinds = {p.kind for treatment in treatments(values, {"trend"}) for p in treatment.patterns}
    assert kinds == {"trends"}
    assert not any(treatment.patterns for treatment in treatments(values, False))


def test_fitted_on_the_past_it_carries_on_and_can_be_undone():
    panel = as_panel(1e4 + 50 * (noise() + TIME / 50 + 3 * np.sin(TIME / 2)))
    preparation = fit_preparation(panel.take_rows(0, 400))
    record = json.loads(json.dumps(preparation.to_record()))
    assert Preparation.from_record(record) == preparation
    future = Prepared.of(preparation, panel.take_rows(400, ROWS))
    assert np.corrcoef(future.levels[:, 0], noise()[400:, 0])[0, 1] > 0.95
    restored = preparation.restore(0, future.levels[:, 0], future.timeline)
    np.testing.assert_allclose(restored, panel.values[400:, 0])


def test_the_sharp_edges_of_a_long_season_are_removed():
    working_hours = 4.0 * (np.arange(20_000)[:, None] % 288 < 100)
    values = noise(rows=20_000) + working_hours
    panel = as_panel(values)
    levels = Prepared.of(fit_preparation(panel), panel).levels
    assert np.corrcoef(levels[:, 0], noise(rows=20_000)[:, 0])[0, 1] > 0.99
