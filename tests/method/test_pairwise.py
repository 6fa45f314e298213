"""What the entropy, kernel and Bayesian families take from the shared core."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise
from lagwise.method.registry import build_method

METHODS = ["te", "vl-te", "vl-granger", "paavl-te", "rbf-granger", "kernel-granger", "bayes-net"]


@pytest.mark.parametrize("method", METHODS)
def test_every_lag_to_30_is_reported_exactly(method):
    x, *noise = np.random.default_rng(0).standard_normal((31, 500))
    x = lfilter([1], [1, -0.5], x)
    table = pd.DataFrame({lag: 0.8 * np.roll(x, lag) + noise[lag - 1] for lag in range(1, 31)})
    others = [(cause, effect) for cause in table for effect in table if cause != effect]
    settings = {"surrogates": 39} if method not in ("kernel-granger", "bayes-net") else {}
    for lags in np.split(np.arange(1, 31), 30) if not settings else [np.arange(1, 31)]:
        part = table[lags].assign(x=x)
        forbid = others if settings else []
        links = lagwise.discover(
            part, build_method(method, settings), targets=lags.tolist(), forbid=forbid, adjust=False
        ).links
        assert links.effect.tolist() == links.lag.tolist()
        assert (len(links), set(links.sign)) == (len(lags), {1})


@pytest.mark.parametrize("method", METHODS)
def test_a_control_removes_the_link_that_it_makes(method):
    day, a, b = np.random.default_rng(1).standard_normal((3, 800))
    day = lfilter([1], [1, -0.8], day)
    table = pd.DataFrame({"a": day + 0.3 * a, "b": day + b, "day": day})
    assert lagwise.discover(table, method, controls=["day"]).links.empty
    found = lagwise.discover(table[["a", "b"]], method)
    assert len(found.links) or (method == "bayes-net" and len(found.same_step))


def test_rare_counts_do_not_fool_the_kernel():
    tables = (np.random.default_rng(seed).poisson(0.1, (400, 3)) for seed in range(8))
    assert sum(len(lagwise.discover(t, "kernel-granger").links) > 0 for t in tables) <= 1


@pytest.mark.parametrize("method", ["te", "paavl-te", "rbf-granger"])
def test_one_target_gives_the_same_on_any_number_of_cores(method):
    data = lagwise.simulate("independent", link=0.4).data
    one, two = (lagwise.discover(data, method, targets="x2", jobs=k).pairs for k in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
