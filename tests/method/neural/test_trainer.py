"""The trainer, its windows, and the lone forecaster that is built on it."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import lagwise
from lagwise.method.neural.forecaster import train_forecaster
from lagwise.method.neural.networks import Linear
from lagwise.method.neural.objectives import Penalty
from lagwise.method.neural.samples import Samples, shuffled
from lagwise.method.neural.schedule import Sizes
from lagwise.method.neural.trainer import Trainer, TrainingRecipe
from lagwise.stats.windows import Timeline

TWO_TRIALS = Timeline(np.array([0, 0, 0, 1, 1, 1]), np.array([0, 1, 2, 0, 1, 2]))


def linear_trainer(adaptive):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((201, 6)) + rng.standard_normal((201, 1)) / 2
    target = np.roll(inputs @ [0.8, -0.4, 0.2, 0, 0, 0], 1) + rng.standard_normal(201)
    samples = Samples.of(Timeline.single(201), inputs, target[None], np.arange(6)[None])
    recipe, start = (
        TrainingRecipe(Linear(), Penalty(), adaptive=adaptive),
        Linear().initial(rng, 1, 6),
    )
    rows = np.arange(1, 201)
    trainer = Trainer(recipe, samples, rows, [start], window=1, batch=200, rng=rng)
    return trainer, inputs[:-1], target[1:]


@pytest.mark.parametrize("adaptive", [True, False])
def test_groups_of_one_give_the_lasso(adaptive):
    trainer, inputs, target = linear_trainer(adaptive)
    for _ in range(20):
        trainer.round(0.02 if adaptive else 0.1, Sizes(0.2))
    expected = Lasso(alpha=0.1, tol=1e-10).fit(inputs, target).coef_
    found = trainer.heads["input"].ravel()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert list(found == 0) == list(expected == 0) != [False] * 6


def test_everything_is_zero_from_the_critical_penalty():
    trainer, inputs, target = linear_trainer(adaptive=False)
    critical = 2 * np.abs(inputs.T @ (target - target.mean())).max() / len(target)
    for share, alive in ((0.98, 1), (1.02, 0)):
        for _ in range(10):
            trainer.round(0.1, Sizes(share * critical))
        assert np.count_nonzero(trainer.heads["input"]) == alive


def test_divergence_is_an_error():
    with pytest.raises(lagwise.FitError, match="learning_rate"):
        linear_trainer(adaptive=False)[0].round(50.0, Sizes())


def test_no_window_leaves_its_trial():
    samples = Samples.of(TWO_TRIALS, np.ones((6, 1)), np.ones((1, 6)), np.zeros((1, 1), int))
    rows = np.array([2, 4])
    assert samples.past(rows, range(1, 3)).tolist() == [[1, 0], [3, 3]]
    assert samples.around(rows, range(3)).tolist() == [[2, -1, -1], [4, 5, -1]]
    assert samples.around(rows, range(0, -3, -1)).tolist() == [[2, 1, 0], [4, 3, -1]]
    assert np.isnan(samples.learning_from(rows).targets[0, [0, 1, 3, 5, -1]]).all()


def test_minibatches_visit_every_row_equally():
    draws = shuffled(np.arange(10), 4, np.random.default_rng(0))
    assert np.bincount(np.concatenate([next(draws) for _ in range(5)])).tolist() == [2] * 10


def test_the_forecaster_learns_a_bent_link_and_never_looks_ahead():
    rng = np.random.default_rng(0)
    inputs, timeline = rng.standard_normal((1500, 2)), Timeline.single(1500)
    signal = 50 + 10 * np.abs(np.roll(inputs[:, 0], 3))
    target = signal + rng.standard_normal(1500)
    target[::17], inputs[::23, 1] = np.nan, np.nan
    model = train_forecaster(inputs, target, timeline, np.arange(1200), window=4, hidden=8)
    later = np.arange(1200, 1500)
    assert np.std(model.predict(inputs, timeline, later) - signal[later]) < 0.2 * signal.std()
    changed = inputs.copy()
    changed[1300:, 0] = 9.0
    assert model.predict(changed, timeline, [1300]) == model.predict(inputs, timeline, [1300])


def test_the_forecaster_stops_early_on_noise():
    values, timeline = np.random.default_rng(0).standard_normal((300, 3)), Timeline.single(300)
    rows = np.arange(300)
    model = train_forecaster(values[:, :2], values[:, 2], timeline, rows, window=4, hidden=8)
    assert model.curves["step"].max() < 600
    with pytest.raises(lagwise.DataError, match="rows to learn from"):
        train_forecaster(values[:, :2], values[:, 2], timeline, rows[:5])
