"""Faulty readings are set aside; real spikes and heavy tails stay."""

import numpy as np
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise.prepare import Prepared, fit_preparation
from lagwise.reading import as_panel

ROWS = 600


def noise(seed=0):
    return lfilter([1], [1, -0.5], np.random.default_rng(seed).standard_normal((ROWS, 3)), axis=0)


def wild(values):
    treatments = fit_preparation(as_panel(values)).treatments
    assert not any(pattern.kind == "shifts" for one in treatments for pattern in one.patterns)
    return [[step for _, step in treatment.wild] for treatment in treatments]


@pytest.mark.parametrize("rows", [[0], [ROWS - 1], [1], [77, 78, 79], [40, 43, 210, 333, 590]])
@pytest.mark.parametrize("size", [40, -5000, 1e12])
def test_faults_are_found_wherever_they_are(rows, size):
    values = noise()
    values[rows, 1] += size
    assert wild(values) == [[], rows, []]


def test_a_fault_leaves_the_scale_and_the_other_readings_alone():
    values = noise()
    values[100] = 1e6
    panel = as_panel(values)
    data = Prepared.of(fit_preparation(panel), panel)
    assert data.missing[100].all() and data.missing.sum() == 3
    np.testing.assert_allclose(np.nanstd(data.levels, axis=0), 1)
    assert "x0 (at row 101)" in data.preparation.notes[0]


TAILS = {
    "t(2)": lambda rng: rng.standard_t(2, ROWS),
    "lognormal": lambda rng: rng.lognormal(0, 1.5, ROWS),
    "rain": lambda rng: (rng.random(ROWS) < 0.1) * rng.gamma(0.5, 10, ROWS),
    "counts": lambda rng: rng.poisson(0.05, ROWS),
    "floods": lambda rng: lfilter(
        [1], [1, -0.6], 200 * (rng.random(ROWS) < 0.01) + rng.random(ROWS)
    ),
}


@pytest.mark.parametrize("tail", TAILS)
def test_real_tails_survive(tail):
    rng = np.random.default_rng(0)
    found = wild(np.column_stack([TAILS[tail](rng) for _ in range(20)]))
    assert sum(map(bool, found)) <= 1


@pytest.mark.parametrize("rows", [[200], [50, 215, 340, 467]])
def test_spikes_with_an_echo_survive_beside_a_fault(rows):
    values = np.random.default_rng(0).standard_normal((ROWS, 3))
    values[rows, 0] += 80
    values[3:, 1] += 0.5 * values[:-3, 0]
    values[555, 0] = 4321.5
    assert wild(values) == [[555], [], []]


def test_spikes_that_recur_are_a_season():
    values = noise()
    values[30::50, 0] += 100
    assert wild(values) == [[], [], []]


@pytest.mark.parametrize("rows", [[100, 300], [ROWS - 2, ROWS - 1]])
def test_series_that_jump_together_show_an_event(rows):
    values = np.hstack([noise(), noise(1)])
    values[rows, :5] += [40, 90, -60, 200, 55]
    values[150, 0] = 4321.5
    assert wild(values) == [[150], [], [], [], [], []]


def test_one_flood_at_every_gauge_survives():
    shocks = np.random.default_rng(0).standard_normal((ROWS, 3))
    shocks[300] += [40, 90, 60]
    assert wild(lfilter([1], [1, -0.7], shocks, axis=0)) == [[], [], []]


@pytest.mark.parametrize("seed", range(3))
def test_one_short_episode_neither_makes_nor_breaks_a_link(seed):
    values = np.random.default_rng(seed).standard_normal((ROWS, 3))
    values[1:, 1] -= 0.3 * values[:-1, 0]
    values[550:553] += [[-6, 5, -9], [-22, 55, -14], [8, -8, 3]]
    result = lagwise.discover(values, jobs=1)
    assert result.links[["cause", "effect"]].to_numpy().tolist() == [["x0", "x1"]]
    assert any("several series at once (row 551 to row 553)" in note for note in result.notes)


def test_a_switchs_pulse_is_no_fault():
    values = noise()
    values[:, 0] = (np.arange(ROWS) // 100) % 2
    values[250:252, 0] = 1
    values[:, 1] += 60 * values[:, 0]
    treatments = fit_preparation(as_panel(values), {"outliers"}).treatments
    assert not any(one.wild for one in treatments)


def test_a_last_row_that_is_wild_throughout_is_a_fault():
    values = noise()
    values[-1] = [400, -81234, 77]
    assert wild(values) == [[ROWS - 1]] * 3
