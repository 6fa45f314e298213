"""Tables and arrays as bytes that give them back exactly. Nothing here can run code."""

import io
import json
import zipfile
from collections.abc import Mapping

import numpy as np
import pandas as pd

from lagwise.arrays import Array


def pack_table(frame: pd.DataFrame) -> tuple[bytes, dict[str, str]]:
    """The frame as Parquet, and how each column of Python objects is held in it.

    Such a column is "text" if it holds nothing else. Parquet has no column of mixed names such
    as 1 and "a", so each of those cells is held as "json".
    """
    coding = {
        name: "text" if pd.api.types.infer_dtype(frame[name], skipna=False) == "string" else "json"
        for name, dtype in frame.dtypes.items()
        if pd.api.types.is_object_dtype(dtype)
    }
    stored = frame.copy(deep=False)
    for name in (name for name, how in coding.items() if how == "json"):
        codes, values = pd.factorize(frame[name], use_na_sentinel=False)
        texts = [json.dumps(value, default=np.generic.item) for value in values]
        stored[name] = np.array(texts, dtype=object)[codes]
    return stored.to_parquet(compression="zstd"), coding


def unpack_table(content: bytes, coding: Mapping[str, str]) -> pd.DataFrame:
    frame = pd.read_parquet(io.BytesIO(content))
    for name, how in coding.items():
        cells = frame[name].to_numpy(dtype=object)
        if how == "json":
            codes, texts = pd.factorize(cells)
            cells = np.array([json.loads(text) for text in texts], dtype=object)[codes]
        frame[name] = pd.Series(cells, index=frame.index, dtype=object)
    return frame


def pack_arrays(arrays: Mapping[str, Array]) -> bytes:
    """An NPZ file. Unlike `np.savez`, this takes any name, even "file"."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return content.getvalue()


def unpack_arrays(content: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)
