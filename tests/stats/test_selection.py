import numpy as np
import pytest
import statsmodels.api as sm

from lagwise.stats.selection import Stepwise, forward_selection


def test_a_free_column_is_chosen_once_and_an_empty_one_never():
    x, noise = np.random.default_rng(0).standard_normal((2, 100))
    candidates = np.column_stack([np.ones(100), x])
    assert forward_selection(candidates, x + noise, np.array([-np.inf, -1.0])) == [1]


def test_forced_and_barred_columns_and_several_responses():
    rng = np.random.default_rng(1)
    x = rng.standard_normal((300, 8))
    y = np.column_stack([x[:, 2] + x[:, 3], 0.5 * x[:, 5]]) + rng.standard_normal((300, 2))
    penalties = np.array([-np.inf, 20, 20, np.inf, 20, 20, 20, 20])
    assert forward_selection(x, y, penalties) == [0, 2, 5]


def test_sweeping_gives_the_least_squares_fit():
    rng = np.random.default_rng(2)
    x = rng.standard_normal((200, 6)) @ rng.standard_normal((6, 6))
    table = np.column_stack([x[:, 1] - x[:, 4] + 0.3 * rng.standard_normal(200), x])
    table -= table.mean(axis=0)
    model = Stepwise(table.T @ table, 199)
    model.select(np.r_[np.inf, np.full(6, 12.0)], 6)
    assert np.flatnonzero(model.chosen).tolist() == [2, 5]
    fit = sm.OLS(table[:, 0], table[:, [2, 5]]).fit()
    assert model.table[[2, 5], 0] == pytest.approx(fit.params)
    assert model.error == pytest.approx(fit.ssr)


@pytest.mark.parametrize("copied", [[], [9], [0, 29]])
def test_sweeping_many_columns_at_once_equals_sweeping_each(copied):
    table = np.random.default_rng(3).standard_normal((100, 40))
    table[:, [k + 2 for k in copied]] = table[:, [1]]
    together, singly = Stepwise(table.T @ table, 100), Stepwise(table.T @ table, 100)
    for model in (together, singly):
        model.toggle(35)
    together.add_all(range(1, 37))
    for column in range(1, 37):
        singly.add_all([column])
    assert together.size == singly.size == 36 - len(copied)
    np.testing.assert_allclose(together.table, singly.table, atol=1e-9)
