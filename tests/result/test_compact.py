"""With thousands of series, `pairs` is held in narrower types and says the same."""

import pandas as pd

import lagwise


def test_compact_pairs_say_the_same_and_survive_saving(monkeypatch, tmp_path):
    system = lagwise.simulate("mixed", series=6, rows=400, seed=1)
    usual = lagwise.discover(system.data)
    monkeypatch.setattr("lagwise.limits.COMPACT_SERIES", 5)
    compact = lagwise.discover(system.data)
    assert compact.pairs["cause"].dtype == "category"
    widened = compact.pairs.astype(usual.pairs.dtypes)
    pd.testing.assert_frame_equal(widened, usual.pairs, rtol=1e-3, atol=1e-5)
    assert lagwise.score(compact, system) == lagwise.score(usual, system)
    usual.save(tmp_path)
    compact.save(tmp_path)
    assert not (tmp_path / "pairs.csv").exists()
    pd.testing.assert_frame_equal(lagwise.load(tmp_path).pairs, compact.pairs)
