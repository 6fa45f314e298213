import numpy as np
import pandas as pd
from scipy.signal import lfilter

from lagwise.prepare import Prepared, fit_preparation
from lagwise.reading import as_panel

ROWS = 300


def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "walk": rng.standard_normal(ROWS).cumsum(),
            "wave": rng.standard_normal(ROWS) + 3 * np.sin(np.arange(ROWS) / 2),
            "rain": np.maximum(rng.standard_normal(ROWS), 0),
            "mode": rng.choice(["a", "b", "c"], ROWS, p=[0.2, 0.6, 0.2]),
        }
    )


def prepared(frame, **options):
    panel = as_panel(frame)
    return Prepared.of(fit_preparation(panel), panel, **options)


def test_an_encoding_is_undone():
    data = prepared(table())
    encoding = data.encoding(differenced=True, drop_one=True)
    assert encoding.owner.tolist() == [0, 1, 2, 3, 3]
    assert encoding.differences.tolist() == [1, 0, 0, 0, 0]
    columns = encoding.apply(data.levels, data.timeline)
    np.testing.assert_allclose(np.nanstd(columns, axis=0), 1)
    restored = encoding.undo(0, columns[:, 0], data.levels, data.timeline)
    np.testing.assert_allclose(restored[1:], data.levels[1:, 0])
    assert data.discrete.tolist() == [False, False, True, True]


def test_rows_are_taken_with_their_mask_and_controls():
    frame, where = table(), np.arange(ROWS) % 3 == 0
    data = prepared(
        frame[["walk", "wave"]], where=where, controls=as_panel(frame[["rain", "mode"]])
    )
    assert data.control_names == ("rain", "mode=a", "mode=c")
    rows = np.r_[10:50, 30:90]
    part = data.take(rows)
    np.testing.assert_array_equal(part.levels, data.levels[rows])
    np.testing.assert_array_equal(part.controls, data.controls[rows])
    np.testing.assert_array_equal(part.timeline.wanted, where[rows])
    assert data.only(np.arange(ROWS) < 10).timeline.rows(1).tolist() == [3, 6, 9]


def test_a_stuck_stretch_is_a_gap_but_a_floor_is_not():
    frame = table()
    frame.loc[100:129, "wave"] = frame.wave[100]
    data = prepared(frame)
    assert data.missing.sum(axis=0).tolist() == [0, 29, 0, 0]
    assert "wave (29 rows)" in data.preparation.notes[0]


def test_weights_fall_in_a_burst():
    values = np.random.default_rng(0).standard_normal((ROWS, 2))
    assert prepared(values).weights(0) is None
    values[100:160] *= 6
    weights = prepared(values).weights(0)
    assert weights[110:160].mean() < 0.2 * weights[:100].mean()


def test_controls_are_removed_with_their_lingering_effect():
    control, noise = np.random.default_rng(0).standard_normal((2, 2000, 2))
    values = noise + lfilter([2], [1, -0.5], control[:, 0])[:, None]
    data = prepared(values, controls=as_panel(10 + 3 * control))
    np.testing.assert_allclose(
        data.controls * data.control_scales + data.control_centres, 10 + 3 * control
    )
    assert np.corrcoef(data.without_controls().levels[:, 0], noise[:, 0])[0, 1] > 0.98
