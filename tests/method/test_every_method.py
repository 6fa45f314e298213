"""What holds for every registered method, with its default settings.

All tables here have one shape, so that a compiled method compiles once.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from same_result import assert_same

import lagwise
from lagwise.method.registry import METHODS, build_method

ROWS = 400
LINK = {("drive", "echo")}
pytestmark = pytest.mark.parametrize(
    "method", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in METHODS]
)


def one_way(rows=ROWS, seed=0):
    """drive → echo at lag 2, and a bystander. The effect comes first, to expose a transpose."""
    rng = np.random.default_rng(seed)
    drive, noise, other = rng.standard_normal((3, rows + 2))
    echo = 0.9 * drive[:-2] + 0.5 * noise[2:]
    return pd.DataFrame({"echo": echo, "drive": drive[2:], "other": other[2:]})


def found(result):
    return set(zip(result.links.cause, result.links.effect, strict=True))


@cache
def plain(method):
    return lagwise.discover(one_way(), method, max_lag=3, jobs=2)


def test_direction_and_delay(method):
    result = plain(method)
    assert found(result) == LINK
    best = result.pairs.iloc[0]
    assert (best.cause, best.effect) == ("drive", "echo")
    assert pd.isna(best.lag) or best.lag == 2
    assert pd.isna(best.sign) or best.sign == 1
    assert best.strength > 0
    assert result.matrix("score").loc["drive", "echo"] == best.score


def test_pairs_are_complete_and_honest(method):
    pairs = plain(method).pairs
    assert list(pairs.columns) == [
        *("cause", "effect", "selected", "score", "lag"),
        *("sign", "strength", "p_value", "q_value"),
        *("status", "via", "slope", "slope_low", "slope_high", "varies"),
    ]
    assert len(pairs) == 6
    assert np.isfinite(pairs.score).all()
    assert pairs.score.nunique() >= 5
    tested = pairs.dropna(subset="p_value")
    assert ((tested.p_value >= 0) & (tested.q_value >= tested.p_value - 1e-12)).all()


def test_a_saved_result_opens_whole(method, tmp_path):
    plain(method).save(tmp_path)
    loaded = lagwise.load(tmp_path)
    assert_same(loaded, plain(method))
    assert type(loaded.model) is type(plain(method).model)


def test_units_and_column_order_do_not_matter(method):
    table = one_way()
    table = table.assign(drive=table.drive * 1e-6, echo=table.echo + 1e8)
    assert found(lagwise.discover(table[["other", "drive", "echo"]], method, max_lag=3)) == LINK


def test_same_seed_gives_the_same_result_at_any_worker_count(method):
    again = lagwise.discover(one_way(), method, max_lag=3, jobs=1)
    pd.testing.assert_frame_equal(again.pairs, plain(method).pairs, check_exact=True)


def test_trials_with_their_own_levels_and_lengths(method):
    lengths = [70, 130, 90, 110]
    trials = [one_way(rows, seed=k + 1) + 6 * k for k, rows in enumerate(lengths)]
    assert found(lagwise.discover(trials, method, max_lag=3)) == LINK


def test_gaps(method):
    table = one_way()
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.08)
    assert found(lagwise.discover(table, method, max_lag=3)) == LINK


def test_a_target_and_a_forbidden_link_shrink_the_family(method):
    result = lagwise.discover(
        one_way(), method, max_lag=3, targets="echo", forbid=[("other", "echo")]
    )
    assert len(result.pairs) == 1
    assert found(result) == LINK


def test_a_categorical_cause_is_found_or_refused(method):
    table = one_way()
    table["drive"] = pd.qcut(table.drive, 3, labels=["calm", "breezy", "stormy"]).astype(str)
    if build_method(method).takes_categories:
        assert found(lagwise.discover(table, method, max_lag=3)) == LINK
    else:
        with pytest.raises(lagwise.DataError, match="drive"):
            lagwise.discover(table, method, max_lag=3)
