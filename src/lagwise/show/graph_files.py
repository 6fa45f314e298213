"""The graph as GraphML and DOT, for Gephi, Cytoscape, NetworkX and Graphviz."""

import io
import re
from collections.abc import Callable, Iterable

import pandas as pd

from lagwise.data.panel import Label
from lagwise.result import ResultRecord
from lagwise.show.colours import HIDDEN
from lagwise.show.graph import LAGGED, SAME_STEP, UNDIRECTED, Graph, edge_colour
from lagwise.show.text import spelled, visible

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DOT_STYLES = {SAME_STEP: ", style=dashed", UNDIRECTED: ", style=dashed, dir=none"}


def to_graphml(result: ResultRecord) -> str:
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


def to_dot(result: ResultRecord) -> str:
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
        look = f'color="{edge_colour(kind, edge["sign"])}"{_DOT_STYLES.get(kind, "")}'
        look += f', label="lag {lag}"' * (kind in (LAGGED, SAME_STEP) and pd.notna(lag))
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
