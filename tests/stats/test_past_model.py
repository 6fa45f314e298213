import numpy as np

from lagwise.stats.past_model import forward_selection


def test_a_free_column_is_chosen_once_and_an_empty_one_never():
    x, noise = np.random.default_rng(0).standard_normal((2, 100))
    candidates = np.column_stack([np.ones(100), x])
    assert forward_selection(candidates, x + noise, np.array([-1.0, -1.0])) == [1]
