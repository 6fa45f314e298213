"""Searching a saved folder for readings."""

import re

import numpy as np
import pandas as pd


def leaked(folder, data):
    """The files that hold any reading of `data` to ten digits, as given or as a z-score."""
    scores = [(data - data.mean()) / data.std(ddof=0)]
    readings = _rounded(np.concatenate([data, *scores], axis=None))
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if readings & _rounded(_numbers(path))]


def _rounded(numbers):
    return {f"{number:.10g}" for number in numbers if np.isfinite(number)}


def _numbers(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path).select_dtypes("float").to_numpy(float).ravel()
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return [x for one in arrays.values() if one.dtype.kind == "f" for x in one.ravel()]
    return map(float, re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", path.read_text(encoding="utf-8")))
