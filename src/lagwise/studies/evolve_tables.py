"""The tables of an `Evolution`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.heterogeneity.change_test import Link
from lagwise.heterogeneity.history import Relation
from lagwise.heterogeneity.segments import Segments
from lagwise.io import Label
from lagwise.studies.evolve_links import COLUMNS, Followed, Graphs


def segments_table(segments: Segments, graphs: Graphs) -> pd.DataFrame:
    starts, stops = segments.bounds[:-1], segments.bounds[1:]
    columns = {"segment": np.arange(len(segments)) + 1, "start": starts, "stop": stops}
    columns |= segments.clock("first_", starts) | segments.clock("last_", stops - 1)
    return pd.DataFrame(columns | {"rows": segments.sizes, "links": graphs.selected.sum((1, 2))})


def links_table(followed: Sequence[Followed], graphs: Graphs, segments: Segments) -> pd.DataFrame:
    found_in = graphs.selected.sum(axis=0)
    rows = [(*one.link, one.status, one.lag, found_in[one.link], one.p_value) for one in followed]
    kinds = {"status": str, "lag": "Int64", "found_in": int, "p_value": float}
    return _frame(rows, kinds, segments.panel.labels)


def cells_table(followed: Sequence[Followed], graphs: Graphs, segments: Segments) -> pd.DataFrame:
    rows = [
        (
            *one.link,
            one.status,
            segment + 1,
            one.history.active[segment] if one.history else one.status != "sporadic",
            one.sizes[segment],
            *(float(graphs.cells[name][segment, *one.link]) for name in COLUMNS),
        )
        for one in followed
        for segment in range(len(segments))
    ]
    kinds = {"status": str, "segment": int, "active": bool, "size": float, "selected": float}
    table = _frame(
        rows,
        kinds | {"score": float, "lag": "Int64", "sign": "Int64", "strength": float},
        segments.panel.labels,
    )
    # Where the method could not judge a link, its score is empty.
    return table.assign(selected=table["selected"] == 1)


def changes_table(followed: Sequence[Followed], segments: Segments) -> pd.DataFrame:
    rows = [
        (*one.link, k.kind, k.segment + 1, k.position, k.before, k.after, one.p_value)
        for one in followed
        for k in (one.history.changes if one.history else ())
    ]
    kinds = {"change": str, "segment": int, "row": int}
    kinds |= dict.fromkeys(("before", "after", "p_value"), float)
    table = _frame(sorted(rows, key=lambda row: row[3]), kinds, segments.panel.labels)
    for name, values in reversed(segments.clock("", table["row"].to_numpy()).items()):
        table.insert(5, name, values)
    return table


def periods_table(followed: Sequence[Followed], segments: Segments) -> pd.DataFrame:
    rows = []
    for one in followed:
        if one.history and (changes := one.history.changes):
            begins = [
                (0, 0, changes[0].before),
                *((k.segment, k.position, k.after) for k in changes),
            ]
            ends = [*begins[1:], (len(segments), segments.bounds[-1], 0.0)]
            rows += [
                (*one.link, first + 1, last, start, stop, size)
                for (first, start, size), (last, stop, _) in zip(begins, ends, strict=True)
                if one.history.active[first]
            ]
    kinds = dict.fromkeys(("first_segment", "last_segment", "start", "stop"), int)
    table = _frame(rows, kinds | {"size": float}, segments.panel.labels)
    return table.assign(
        **segments.clock("first_", table["start"].to_numpy()),
        **segments.clock("last_", table["stop"].to_numpy() - 1),
    )


def meta_table(
    relations: Sequence[Relation], links: Sequence[Link], labels: Sequence[Label]
) -> pd.DataFrame:
    names = [f"{which}_{end}" for which in ("first", "second") for end in ("cause", "effect")]
    rows = [(*links[one.first], *links[one.second], *one[2:]) for one in relations]
    kinds = {"lag": int, "relation": str, "gain": float, "p_value": float}
    return _frame(rows, kinds, labels, names)


def _frame(
    rows: Sequence[tuple[Any, ...]],
    kinds: dict[str, Any],
    labels: Sequence[Label],
    series: Sequence[str] = ("cause", "effect"),
) -> pd.DataFrame:
    """`rows` start with positions of series, which become the user's names."""
    table = pd.DataFrame(rows, columns=[*series, *kinds]).astype(kinds)
    return table.assign(**{k: pd.Index(labels).take(table[k].to_numpy(int)) for k in series})
