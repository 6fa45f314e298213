import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def noise():
    """A frame of independent series, with a clock as its first column if `freq` is given."""

    def make(rows=60, names="abc", freq=None, start="2021-01-04", seed=0):
        values = np.random.default_rng(seed).normal(size=(rows, len(names))).round(4)
        frame = pd.DataFrame(values, columns=list(names))
        if freq:
            frame.insert(0, "date", pd.date_range(start, periods=rows, freq=freq))
        return frame

    return make


@pytest.fixture
def save(tmp_path):
    """Write text, or a frame as CSV, and give the path."""

    def write(content, name="table.csv", encoding="utf-8"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write
