"""What holds for every registered method, with its default settings.

All tables here have one shape, so that a compiled method compiles once.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from leaks import leaked
from same_result import assert_same
from scipy.signal import lfilter
from scipy.stats import binom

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
    assert (best.lag, best.sign) == (2, 1)
    assert best.strength > 0
    assert result.matrix("score").loc["drive", "echo"] == best.score


def test_false_alarms_are_rare(method):
    """Independent series with a memory. Under FDR control, a table has a link 1 time in 20."""
    series, tables = (3, 2) if build_method(method).uses_jax else (6, 3)
    shocks = np.random.default_rng(2).standard_normal((tables, ROWS, series))
    results = [
        lagwise.discover(table, method, max_lag=3, adjust=False)
        for table in lfilter([1], [1, -0.6], shocks, axis=1)
    ]
    assert sum(len(result.links) for result in results) <= 1
    p_values = pd.concat(result.pairs.p_value for result in results).dropna()
    assert (p_values < 0.05).sum() <= binom.ppf(0.995, len(p_values), 0.05)


def test_only_the_wanted_rows_are_explained(method):
    """Their cause lies three rows back, often outside them. Other rows have another cause."""
    table, wanted = one_way(seed=1), np.arange(ROWS) % 10 < 6
    noise = 0.4 * np.random.default_rng(3).standard_normal(ROWS)
    table["echo"] = noise + np.where(wanted, -np.roll(table.drive, 3), np.roll(table.other, 1))
    result = lagwise.discover(table, method, max_lag=3, where=wanted)
    assert ({link for link in found(result) if link[1] == "echo"}, result.provenance.rows) == (
        LINK,
        240,
    )
    assert (result.links.lag[0], result.links.sign[0]) == (3, -1)


def test_pairs_are_complete_and_honest(method):
    pairs = plain(method).pairs
    assert list(pairs.columns) == [
        *("cause", "effect", "selected", "score", "lag"),
        *("sign", "strength", "p_value", "q_value"),
        *("status", "via", "slope", "slope_low", "slope_high", "varies"),
        "direction_probability",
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
    assert leaked(tmp_path, one_way()) == []
    assert type(loaded.model) is type(plain(method).model)


def test_extreme_units_do_not_matter(method):
    table = one_way()
    table = table.assign(drive=table.drive * 1e-6, echo=table.echo + 1e8)
    assert found(lagwise.discover(table[["other", "drive", "echo"]], method, max_lag=3)) == LINK


def test_negating_rescaling_renaming_and_reordering_change_no_verdict(method):
    """Skewed shocks, a curve and a link within the step give sign-bound rules their chance."""
    drive, noise, other = np.random.default_rng(4).gamma(2, size=(3, ROWS))
    echo = np.roll(drive, 2) ** 1.5 + noise
    table = pd.DataFrame({"echo": echo, "drive": drive, "other": 0.3 * echo + other})
    names = {"echo": "a", "drive": "z", "other": "m"}
    changed = (table * [-1e-3, 1, -40] + [0, 1e3, 7]).rename(columns=names)[["m", "z", "a"]]
    before, after = (lagwise.discover(one, method, max_lag=3) for one in (table, changed))
    expected = before.matrix("status").rename(index=names, columns=names)
    pd.testing.assert_frame_equal(after.matrix("status").reindex_like(expected), expected)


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
