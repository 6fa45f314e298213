import numpy as np
import pytest
from scipy.signal import lfilter

from lagwise.stats.lag_range import choose_lag_range
from lagwise.stats.windows import Timeline


def delayed(lag, rows=400, memory=0.0, others=2, bend=lambda x: x):
    noise = np.random.default_rng(lag).standard_normal((rows + lag, 2 + others))
    values = lfilter([1], [1, -memory], noise, axis=0)
    values[lag:, 1] = 0.8 * bend(values[:-lag, 0]) + noise[lag:, 1]
    return values[lag:]


def longest(values, **options):
    return choose_lag_range(values, Timeline.single(len(values)), **options).longest


@pytest.mark.parametrize(("memory", "others"), [(0.0, 2), (0.9, 2), (1.0, 2), (0.7, 30)])
def test_a_lone_lag_is_reached_and_its_echoes_are_not(memory, others):
    lags = [1, 6, 7, 8, 13, 30, 55]
    found = [longest(delayed(lag, memory=memory, others=others)) for lag in lags]
    assert found == [max(lag, 6) for lag in lags]


def test_a_bent_link_and_a_second_delay_are_reached():
    assert longest(delayed(17, rows=800, bend=np.abs)) == 17
    values = delayed(1, rows=800)
    values[25:, 1] += 0.4 * values[:-25, 0]
    assert longest(values) == 25


@pytest.mark.parametrize("memory", [0.0, 1.0])
def test_noise_does_not_extend_the_range(memory):
    noise = np.random.default_rng(0).standard_t(3, (40, 300, 4))
    assert sum(longest(lfilter([1], [1, -memory], one, axis=0)) > 6 for one in noise) <= 1


def test_one_event_is_no_evidence_of_a_distant_lag_and_several_are():
    values = np.random.default_rng(0).standard_normal((300, 3))
    values[:, 0] = 0.0
    for events, expected in (([50], 6), ([50, 83, 170, 231], 20)):
        values[events, 0], values[np.add(events, 20), 1] = 1.0, 12.0
        assert longest(values) == expected


def test_a_cap_is_told():
    values, timeline = delayed(40), Timeline.single(400)
    assert "capped at 100" in choose_lag_range(values, timeline, max_lag=300).notes[0]
    assert choose_lag_range(values, timeline, max_lag=0).longest == 0
