"""A result's graph as it is drawn, and as GraphML and DOT for other programs."""

import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lagwise.io.panel import Label
from lagwise.result import Result
from lagwise.show.colours import BY_VERB, HIDDEN, UNSIGNED
from lagwise.show.lookup import CHANCE, Row, driven_series, undirected_pairs
from lagwise.show.phrases import SURE_ARROW, verb_of_link
from lagwise.text import spelled, visible

LAGGED, SAME_STEP, UNDIRECTED, FROM_HIDDEN = "lagged", "same-step", "undirected", "hidden"
UNSURE = "unsure"
KIND_NAMES = {
    SAME_STEP: "same step",
    UNSURE: "direction not sure",
    UNDIRECTED: "direction unknown",
    FROM_HIDDEN: "hidden driver",
}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DOT_STYLES = {SAME_STEP: ", style=dashed", UNDIRECTED: ", style=dashed, dir=none"}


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
    def of(cls, result: Result, links: pd.DataFrame | None = None) -> "Graph":
        links, series = result.links if links is None else links, pd.Index(result.names)
        undirected, hidden = undirected_pairs(result), driven_series(result)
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
            ends = {"source": "first", "target": "second"}
            parts.append(
                undirected[["correlation", "p_value", "q_value", "lag", "sign", "strength"]].assign(
                    **{end: series.get_indexer(undirected[name]) for end, name in ends.items()},
                    kind=UNDIRECTED,
                    status=UNDIRECTED,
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


def edge_colour(edge: Row) -> str:
    return {UNDIRECTED: UNSIGNED, FROM_HIDDEN: HIDDEN}.get(
        edge["kind"], BY_VERB[verb_of_link(edge)]
    )


def to_graphml(result: Result) -> str:
    """Every series and hidden driver as a node whose id is its name, and what joins them.

    An undirected link is an edge each way, with that `status`: NetworkX reads no mixed graph.
    """
    import networkx as nx

    graph, written = Graph.of(result), io.BytesIO()
    ids = _distinct(graph.names, lambda name: spelled(str(name), _NOT_XML))
    network = nx.DiGraph(method=result.method, conditional=result.conditional)
    for position, name in enumerate(graph.names):
        network.add_node(ids[position], label=visible(name), hidden=position >= graph.n_series)
    for edge in graph.edges.drop(columns=["selected", "via"]).to_dict("records"):
        ends, kind = (ids[edge.pop("source")], ids[edge.pop("target")]), edge.pop("kind")
        known = {name: value for name, value in edge.items() if pd.notna(value)}
        ways = [ends, ends[::-1]] if kind == UNDIRECTED else [ends]
        network.add_edges_from([(*way, known) for way in ways if not network.has_edge(*way)])
    nx.write_graphml_xml(network, written, named_key_ids=True)
    return written.getvalue().decode()


def to_dot(result: Result) -> str:
    """A drawing for Graphviz, with each link coloured by its sign and labelled with its lag."""
    graph = Graph.of(result)
    ids = [_quoted(node) for node in _distinct(graph.names, visible)]
    lines = [
        "digraph lagwise {",
        "  rankdir=LR;",
        '  node [shape=box, style=rounded, fontname="Helvetica"];',
        '  edge [fontname="Helvetica", fontsize=10];',
    ]
    for position, name in enumerate(graph.names):
        look = f', shape=ellipse, style=dashed, color="{HIDDEN}"' * (position >= graph.n_series)
        # Graphviz reads HTML's entities in any label.
        text = _quoted(visible(name).replace("&", "&amp;"))
        lines.append(f"  {ids[position]} [label={text}{look}];")
    for edge in graph.edges.to_dict("records"):
        kind, lag = edge["kind"], edge["lag"]
        look = f'color="{edge_colour(edge)}"{_DOT_STYLES.get(kind, "")}'
        look += f', label="lag {lag}"' * (kind in (LAGGED, SAME_STEP) and pd.notna(lag))
        look += ", arrowhead=empty" * (edge[CHANCE] < SURE_ARROW)
        lines.append(f"  {ids[edge['source']]} -> {ids[edge['target']]} [{look}];")
    return "\n".join([*lines, "}", ""])


def _distinct(names: Iterable[Label], spell: Callable[[Label], str]) -> list[str]:
    """Each name's spelling. Two that come to be spelled alike must not merge into one node."""
    taken: dict[str, None] = {}
    for name in names:
        text = spell(name)
        while text in taken:
            text += "'"
        taken[text] = None
    return list(taken)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
