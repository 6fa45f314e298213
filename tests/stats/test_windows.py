import numpy as np

from lagwise.stats.windows import Timeline, spread_sample

NAN = np.nan
# Two trials; the first has a long absence after its third row.
TIMELINE = Timeline(np.array([0, 0, 0, 0, 0, 1, 1, 1]), np.array([0, 1, 2, 50, 51, 0, 1, 2]))
VALUES = np.arange(1.0, 9.0)


def test_no_window_crosses_a_trial_or_an_absence():
    past = TIMELINE.window(VALUES, np.arange(8), [1, 2])
    np.testing.assert_array_equal(past[:, 0], [NAN, 1, 2, NAN, 4, NAN, 6, 7])
    np.testing.assert_array_equal(past[:, 1], TIMELINE.shift(VALUES, 2))
    assert TIMELINE.rows(2).tolist() == [2, 7]


def test_a_past_mean_stays_in_its_run():
    np.testing.assert_allclose(TIMELINE.past_mean(VALUES, 0, 8, 1, 2), [0, 1, 1.5, 0, 4, 0, 6, 6.5])
    np.testing.assert_allclose(TIMELINE.past_mean(VALUES, 6, 8, 2, 5), [0, 6])


def test_a_gap_costs_only_the_rows_that_need_it():
    missing = np.arange(8) == 1
    assert TIMELINE.complete(missing, np.array([2, 4, 7]), [1]).tolist() == [False, True, True]


def test_filling_uses_no_later_row():
    values = np.array([[1.0, 0.5, NAN, 9, 4.5, NAN, 2, 1]]).T
    np.testing.assert_allclose(TIMELINE.fill_from_past(values)[[2, 5], 0], [0.25, 0])


def test_a_sample_spans_the_rows_in_pieces():
    sample = spread_sample(np.arange(1000), 100, pieces=4)
    assert (len(sample), sample[0], sample[-1], np.sum(np.diff(sample) > 1)) == (100, 0, 999, 3)
