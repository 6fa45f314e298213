"""The links as GraphML and DOT, for Gephi, Cytoscape, NetworkX and Graphviz."""

import re
from collections.abc import Callable, Iterable
from xml.sax.saxutils import escape, quoteattr

import pandas as pd

from lagwise.data.panel import Label
from lagwise.result import ResultRecord
from lagwise.show.colours import BY_VERB
from lagwise.show.findings import verb_of
from lagwise.show.text import spelled, visible

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_EDGE_KEYS = {
    "score": "double",
    "lag": "int",
    "sign": "int",
    "strength": "double",
    "p_value": "double",
    "q_value": "double",
    "status": "string",
    "slope": "double",
    "slope_low": "double",
    "slope_high": "double",
}


def to_graphml(result: ResultRecord) -> str:
    """Every series as a node whose id is its name, and every link as an edge."""
    ids = _distinct(result.names, lambda name: spelled(str(name), _NOT_XML))
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        _key("method", "graph", "string"),
        _key("conditional", "graph", "boolean"),
        _key("label", "node", "string"),
        *(_key(name, "edge", kind) for name, kind in _EDGE_KEYS.items()),
        '<graph edgedefault="directed">',
        _data("method", result.method) + _data("conditional", str(result.conditional).lower()),
    ]
    for name, node in ids.items():
        lines.append(f"<node id={quoteattr(node)}>{_data('label', visible(name))}</node>")
    for link in result.links.to_dict("records"):
        ends = f"source={quoteattr(ids[link['cause']])} target={quoteattr(ids[link['effect']])}"
        values = "".join(_data(key, link[key]) for key in _EDGE_KEYS if pd.notna(link[key]))
        lines.append(f"<edge {ends}>{values}</edge>")
    return "\n".join([*lines, "</graph>", "</graphml>", ""])


def to_dot(result: ResultRecord) -> str:
    """A drawing for Graphviz, with each link coloured by its sign and labelled with its lag."""
    ids = {name: _quoted(node) for name, node in _distinct(result.names, visible).items()}
    lines = [
        "digraph lagwise {",
        "  rankdir=LR;",
        '  node [shape=box, style=rounded, fontname="Helvetica"];',
        '  edge [fontname="Helvetica", fontsize=10];',
    ]
    for name, node in ids.items():
        # Graphviz reads HTML's entities in any label.
        lines.append(f"  {node} [label={_quoted(visible(name).replace('&', '&amp;'))}];")
    for link in result.links.to_dict("records"):
        colour = BY_VERB[verb_of(link["sign"])]
        lag = f', label="lag {link["lag"]}"' if pd.notna(link["lag"]) else ""
        lines.append(f'  {ids[link["cause"]]} -> {ids[link["effect"]]} [color="{colour}"{lag}];')
    return "\n".join([*lines, "}", ""])


def _distinct(names: Iterable[Label], spell: Callable[[Label], str]) -> dict[Label, str]:
    """Each name's spelling. Two that come to be spelled alike must not merge into one node."""
    taken: dict[str, Label] = {}
    for name in names:
        text = spell(name)
        while text in taken:
            text += "'"
        taken[text] = name
    return {name: text for text, name in taken.items()}


def _key(name: str, owner: str, kind: str) -> str:
    return f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>'


def _data(key: str, value: object) -> str:
    return f'<data key="{key}">{escape(str(value))}</data>'


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
