import numpy as np
import pytest
from scipy.signal import lfilter

from lagwise.stats.past_model import fit_past
from lagwise.stats.surrogates import Shuffler, local_scale, surrogate_test
from lagwise.stats.terms import Term
from lagwise.stats.windows import Timeline


def noise(rows, seed=0):
    return np.random.default_rng(seed).standard_normal(rows)


def orders(values, timeline=None, **options):
    shuffler = Shuffler.of(values[:, None], timeline or Timeline.single(len(values)), **options)
    return shuffler.draw(np.random.default_rng(0), 30)


@pytest.mark.parametrize("rows", [9, 400, 407])
def test_each_surrogate_is_a_permutation_that_leaves_gaps_in_place(rows):
    values = noise(rows)
    values[3::7] = np.nan
    drawn = orders(values)
    assert (np.sort(drawn, axis=1) == np.arange(rows)).all()
    assert (np.isnan(values[drawn]) == np.isnan(values)).all()
    assert len(np.unique(drawn, axis=0)) == 30


def test_surrogates_keep_the_memory_and_lose_the_timing():
    values = lfilter([1], [1, -0.95], noise(4000))
    drawn = values[orders(values)]
    assert np.mean([np.corrcoef(row[1:], row[:-1])[0, 1] for row in drawn]) > 0.93
    assert abs(np.mean([np.corrcoef(row, values)[0, 1] for row in drawn])) < 0.05


def test_equal_trials_and_whole_seasons_stay_in_phase():
    timeline = Timeline(np.repeat(np.arange(20), 15), np.tile(np.arange(15), 20))
    assert (timeline.steps[orders(noise(300), timeline)] == timeline.steps).all()
    drawn = orders(noise(1000), seasons=[1 / 24])
    assert (drawn % 24 == np.arange(1000) % 24).all()
    assert (drawn != np.arange(1000)).mean() > 0.8


def test_p_values_hold_their_level_after_choosing_a_view_and_stopping_early():
    rng, scales = np.random.default_rng(0), np.array([1.0, 10.0, 0.1])

    def draw(count):
        return rng.exponential(scales, (count, 3))

    outcomes = [surrogate_test(draw(1)[0], draw, 400) for _ in range(2000)]
    p_values = np.array([outcome.p_value for outcome in outcomes])
    for level in (0.01, 0.05, 0.2):
        assert level / 3 < (p_values <= level).mean() <= level
    assert np.median([outcome.drawn for outcome in outcomes]) <= 40


def test_an_extreme_value_uses_every_draw_and_a_constant_one_is_null():
    extreme = surrogate_test(np.array([0.0, 50.0]), lambda k: noise((k, 2), k), 99)
    assert (extreme.p_value, extreme.view, extreme.drawn) == (0.01, 1, 99)
    assert extreme.excess[1] == pytest.approx(50, abs=0.5)
    assert surrogate_test(np.zeros(1), lambda k: np.zeros((k, 1)), 99).p_value == 1


def test_local_scale_follows_bursts_and_only_bursts():
    errors = noise(1000)
    assert (local_scale(errors) == 1).all()
    errors[200:300] *= 5
    evened = errors / local_scale(errors)
    assert evened[200:300].std() == pytest.approx(evened[400:].std(), rel=0.15)


def test_the_past_model_finds_its_terms_and_distrusts_rows_after_a_gap():
    values = lfilter([1], [1, -0.5, 0, 0.3], noise(3000))
    model = fit_past(values, values[:, None], Timeline.single(3000), depth=8, bends=True)
    assert model.terms == [Term(0, 1), Term(0, 3)]
    assert model.weights == pytest.approx([0.5, -0.3], abs=0.04)
    values[100] = np.nan
    model = fit_past(values, values[:, None], Timeline.single(3000), depth=8)
    assert np.flatnonzero(~model.trusted).tolist() == [0, 1, 2, 100, 101, 103]
