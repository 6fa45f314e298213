"""Comparing two results field by field."""

from dataclasses import fields

import numpy as np
import pandas as pd


def assert_same(loaded, result):
    for field in fields(result):
        got, expected = getattr(loaded, field.name), getattr(result, field.name)
        if isinstance(expected, pd.DataFrame):
            assert_same_table(got, expected)
        elif field.name == "details":
            assert list(got) == list(expected)
            for name in expected:
                assert_same_table(got[name], expected[name])
        elif field.name == "arrays":
            assert list(got) == list(expected)
            for name in expected:
                np.testing.assert_array_equal(got[name], expected[name], strict=True)
        elif field.name != "recent":
            assert got == expected, field.name


def assert_same_table(got, expected):
    pd.testing.assert_frame_equal(got, expected, check_exact=True)
