"""A result's graph as it is drawn: its links, its undirected links and its hidden drivers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lagwise.data.panel import Label
from lagwise.result import ResultRecord
from lagwise.show.colours import BY_VERB, HIDDEN, UNSIGNED
from lagwise.show.lookup import undirected_pairs
from lagwise.show.phrases import verb_of

LAGGED, SAME_STEP, UNDIRECTED, FROM_HIDDEN = "lagged", "same-step", "undirected", "hidden"
KIND_NAMES = {SAME_STEP: "same step", UNDIRECTED: "direction unknown", FROM_HIDDEN: "hidden driver"}


@dataclass(frozen=True, eq=False)
class Graph:
    """The series, then the hidden drivers, and what joins them.

    `edges` has the positions `source` and `target`, since a series may bear a driver's name; its
    `kind`; and the columns of the table that it came from. The links come first, in their order.
    """

    names: list[Label]
    n_series: int
    edges: pd.DataFrame

    @classmethod
    def of(cls, result: ResultRecord, links: pd.DataFrame | None = None) -> "Graph":
        links, series = result.links if links is None else links, pd.Index(result.names)
        undirected, hidden = undirected_pairs(result), result.hidden
        hidden = hidden.sort_values("strength", ascending=False, kind="stable")
        hidden = hidden.drop_duplicates(["driver", "series"])
        drivers = pd.Index(result.hidden["driver"].unique())
        within = links["lag"].to_numpy(dtype=float, na_value=np.nan) == 0
        parts = [
            links.drop(columns=["cause", "effect"]).assign(
                source=series.get_indexer(links["cause"]),
                target=series.get_indexer(links["effect"]),
                kind=np.where(within, SAME_STEP, LAGGED),
            )
        ]
        if len(undirected):
            size = undirected["correlation"]
            ends = {"source": "first", "target": "second"}
            parts.append(
                undirected[["correlation", "p_value", "q_value"]].assign(
                    **{end: series.get_indexer(undirected[name]) for end, name in ends.items()},
                    kind=UNDIRECTED,
                    status=UNDIRECTED,
                    lag=0,
                    sign=np.sign(size).astype(int),
                    strength=size.abs(),
                )
            )
        if len(hidden):
            parts.append(
                hidden.drop(columns=["driver", "series"]).assign(
                    source=len(series) + drivers.get_indexer(hidden["driver"]),
                    target=series.get_indexer(hidden["series"]),
                    kind=FROM_HIDDEN,
                    status=FROM_HIDDEN,
                )
            )
        edges = pd.concat(parts, ignore_index=True).astype({"lag": "Int64", "sign": "Int64"})
        return cls([*result.names, *drivers], len(series), edges)


def edge_colour(kind: str, sign: object) -> str:
    return {UNDIRECTED: UNSIGNED, FROM_HIDDEN: HIDDEN}.get(kind, BY_VERB[verb_of(sign)])
