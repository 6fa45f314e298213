"""From a method's evidence to the tables that users see, with their own names in them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Floats, Table
from lagwise.io.panel import Label
from lagwise.limits import is_compact

SERIES_COLUMNS = ("cause", "effect", "series", "first", "second")
_LAG_COLUMNS = ("cause", "effect", "lag", "strength")


def named_frame(table: Table, labels: Sequence[Label]) -> pd.DataFrame:
    """`table` as a frame, with names in place of the positions of series."""
    names = pd.Index(labels)
    return pd.DataFrame(
        {
            column: names.take(np.asarray(values, dtype=int))
            if column in SERIES_COLUMNS
            else values
            for column, values in table.items()
        }
    )


def grid_frame(axes: dict[str, Any], columns: dict[str, Floats]) -> pd.DataFrame:
    """A row for each combination of the `axes`, of which the last varies fastest."""
    sizes = [len(values) for values in axes.values()]
    places = np.indices(sizes).reshape(len(sizes), -1)
    labels = (pd.Index(values).take(k) for values, k in zip(axes.values(), places, strict=True))
    return pd.DataFrame(dict(zip(axes, labels, strict=True)) | columns)


def pairs_frame(pairs: Table, labels: Sequence[Label], via_labels: Sequence[Label]) -> pd.DataFrame:
    """`via_labels` names the positions in `via`, which are of series even among groups."""

    def names(via: tuple[int | str, ...] | None) -> str:
        named = (one if isinstance(one, str) else str(via_labels[one]) for one in via or ())
        return ", ".join(dict.fromkeys(named))

    def text(codes: Array, words: Sequence[Label]) -> Any:
        if compact:
            return pd.Categorical.from_codes(codes, pd.Index(words))
        return pd.Index(words).take(codes)

    def sparse_text(column: str, word: Callable[[Any], str]) -> Any:
        filled, codes = np.flatnonzero(pairs[column]), np.zeros(len(pairs[column]), dtype=np.int32)
        words, slots = np.unique(["", *map(word, pairs[column][filled])], return_inverse=True)
        codes[filled] = slots[1:]
        return text(codes, words.tolist())

    def masked(column: str, kind: type, array: Any = pd.arrays.IntegerArray) -> Any:
        with np.errstate(invalid="ignore"):
            return array(pairs[column].astype(kind), np.isnan(pairs[column]))

    compact = is_compact(len(via_labels))
    typed = {
        **{end: text(pairs[end], labels) for end in ("cause", "effect")},
        **{name: masked(name, np.int16 if compact else np.int64) for name in ("lag", "sign")},
        "status": sparse_text("status", str),
        "via": sparse_text("via", names),
        "varies": masked("varies", np.bool_, pd.arrays.BooleanArray),
    }
    # With thousands of series this table is most of the memory, so its columns are not copied.
    return pd.DataFrame(pairs | typed, copy=False)


def hidden_frame(hidden: Table | None, labels: Sequence[Label]) -> pd.DataFrame:
    """The hidden drivers, with the same columns if there is none."""
    table = hidden or dict.fromkeys(("driver", "series", "lag", "strength", "sign"), np.empty(0))
    frame = named_frame(table, labels).astype({"driver": str, "lag": "Int64"})
    return frame.drop_duplicates(["driver", "series", "lag"], ignore_index=True)


def lags_frame(pairs: Table, lags: Table | None, labels: Sequence[Label]) -> pd.DataFrame:
    """Each delay of each link: those that the method lists, and always the main one."""
    strengths: dict[tuple[int, int, int], float] = {}
    links = {name: pairs[name][pairs["selected"]] for name in _LAG_COLUMNS}
    linked = set(zip(links["cause"].tolist(), links["effect"].tolist(), strict=True))
    for table in (links, lags or links):
        for *ends, lag, size in zip(*(table[name].tolist() for name in _LAG_COLUMNS), strict=True):
            if tuple(ends) in linked and not math.isnan(lag):
                strengths[int(ends[0]), int(ends[1]), int(lag)] = size
    delays = sorted(strengths)
    places = np.array(delays, dtype=int).reshape(-1, 3).T
    columns = *places, np.array([strengths[delay] for delay in delays])
    return named_frame(dict(zip(_LAG_COLUMNS, columns, strict=True)), labels)
