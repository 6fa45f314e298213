"""Where each node and edge of a graph is drawn, in pixels with y down, for pages and figures."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lagwise.arrays import Bools, Floats, Ints
from lagwise.io.panel import Label
from lagwise.show.graph import (
    FROM_HIDDEN,
    LAGGED,
    SAME_STEP,
    UNDIRECTED,
    UNSURE,
    Graph,
    edge_colour,
)
from lagwise.show.lookup import CHANCE
from lagwise.show.phrases import SURE_ARROW
from lagwise.text import short_names
from lagwise.wording import listed

MOST_SERIES, MOST_LINKS, MOST_IN_COLUMN = 120, 400, 40
BOX_HEIGHT = 34
_MOST_BOXES, _MOST_LAG_MARKS, _LONGEST_NAME, _LONGEST_IN_COLUMN = 12, 20, 26, 20
_PHONE_WIDTH = 350


def point_on(points: Floats, a: float | Floats, b: float | Floats) -> Floats:
    """The curve's blossom: its point at a if a = b, else the control of the piece from a to b."""
    return (1 - a) * (1 - b) * points[0] + (a + b - 2 * a * b) * points[1] + a * b * points[2]


def trimmed(points: Floats, free: Callable[[Floats], Bools], head: float) -> tuple[Floats, Floats]:
    """The piece of a curve whose ends are `free`, and a triangle `head` long, if not 0."""
    along = np.linspace(0, 1, 201)
    trace = point_on(points, along[:, None], along[:, None])
    first, last = np.flatnonzero(free(trace))[[0, -1]]
    neck, triangle = last - 1, np.empty((0, 2))
    if head:
        neck = np.flatnonzero(np.hypot(*(trace[: last + 1] - trace[last]).T) >= head)[-1]
        shaft = trace[last] - trace[neck]
        wing = 0.42 * np.array([-shaft[1], shaft[0]])
        triangle = np.array([trace[last], trace[neck] + wing, trace[neck] - wing])
    a, b = along[first], along[neck + 1]
    return np.array([point_on(points, *at) for at in ((a, a), (a, b), (b, b))]), triangle


@dataclass(frozen=True)
class Node:
    """A name in a box `width` wide or, in a large graph, beside a dot at `angle` degrees."""

    position: int
    name: Label
    text: str
    linked: bool
    hidden: bool
    x: float
    y: float
    width: float
    angle: float

    @property
    def on_left(self) -> bool:
        return 90 < self.angle < 270


@dataclass(frozen=True, eq=False)
class Arrow:
    """The edge in `row` of the graph: a quadratic curve, and a triangle unless it is undirected.

    The triangle is open if the direction is `unsure`.
    """

    row: int
    source: int
    target: int
    kind: str
    curve: Floats
    head: Floats
    width: float
    colour: str
    mark: str
    unsure: bool

    @property
    def middle(self) -> Floats:
        return point_on(self.curve, 0.5, 0.5)

    @property
    def dashed(self) -> bool:
        return self.kind in (SAME_STEP, UNDIRECTED)


@dataclass(frozen=True, eq=False)
class Drawing:
    """A graph centred on (0, 0). `left_out` says what did not fit, if anything."""

    nodes: list[Node]
    arrows: list[Arrow]
    boxed: bool
    width: float
    height: float
    font_size: float
    left_out: str

    @property
    def kinds(self) -> set[str]:
        return {arrow.kind for arrow in self.arrows} | {UNSURE for k in self.arrows if k.unsure}


def lay_out(graph: Graph, narrow: bool = False) -> Drawing:
    """The nodes around a ring, with linked ones close together. The first edges are kept.

    If `narrow`, up to `MOST_IN_COLUMN` stand in a column, which fits a phone.
    """
    ends = graph.edges[["source", "target"]].to_numpy(dtype=int)
    rows, drawn = _strongest(ends, len(graph.names))
    # A hidden driver reaches so many series that it would pull the chains of links apart.
    order = _ring_order(drawn, ends[[row for row in rows if ends[row, 0] < graph.n_series]])
    column = narrow and len(order) <= MOST_IN_COLUMN
    boxed = column or len(order) <= _MOST_BOXES
    # The ring starts on the left, where a reader looks for the main cause.
    lead = [np.sum(ends[rows, 0] == k) - np.sum(ends[rows, 1] == k) for k in order]
    order = np.roll(order, -np.argmax(lead)).tolist()
    font_size = 15 if boxed else 13 if len(order) <= 60 else 11.5
    longest = _LONGEST_IN_COLUMN if column else _LONGEST_NAME
    texts = short_names([graph.names[k] for k in order], longest)
    places, width, height = _column(texts, font_size) if column else _ring(texts, boxed, font_size)
    linked = set(ends.ravel().tolist())
    nodes = {
        k: Node(k, graph.names[k], text, k in linked, k >= graph.n_series, *place)
        for k, text, place in zip(order, texts, places.tolist(), strict=True)
    }
    arrows = _arrows(graph.edges.iloc[rows], nodes, boxed, column)
    left_out = _left_out(graph, arrows, order)
    return Drawing(list(nodes.values()), arrows, boxed, width, height, font_size, left_out)


def _left_out(graph: Graph, arrows: list[Arrow], drawn: list[int]) -> str:
    def counts(kinds: list[str], nodes: list[int]) -> dict[str, int]:
        tally = Counter(kinds)
        return {
            "links": tally[LAGGED] + tally[SAME_STEP],
            "undirected links": tally[UNDIRECTED],
            "links from hidden drivers": tally[FROM_HIDDEN],
            "series": sum(k < graph.n_series for k in nodes),
        }

    kept = counts([arrow.kind for arrow in arrows], drawn)
    whole = counts(graph.edges["kind"].tolist(), list(range(graph.n_series)))
    cut = [
        f"{kept[noun]:,} of {size:,} {noun}" for noun, size in whole.items() if kept[noun] < size
    ]
    return f"Drawn: {listed(cut)}, the strongest first." if cut else ""


def _strongest(ends: Ints, n_series: int) -> tuple[list[int], list[int]]:
    """As many of the first links as fit, and the series to draw."""
    rows: list[int] = []
    series: set[int] = set()
    for row, pair in enumerate(ends[: 50 * MOST_LINKS].tolist()):
        if len(rows) < MOST_LINKS and len(series.union(pair)) <= MOST_SERIES:
            rows.append(row)
            series.update(pair)
    everything = n_series <= MOST_SERIES or not series
    return rows, list(range(min(n_series, MOST_SERIES))) if everything else sorted(series)


def _ring_order(series: list[int], ends: Ints) -> list[int]:
    """A walk along the links, improved by any swap that shortens them. Unlinked series go last."""
    linked, local = np.unique(ends, return_inverse=True)
    near = np.zeros((len(linked), len(linked)))
    near[tuple(local.reshape(-1, 2).T)] = 1
    near = np.maximum(near, near.T)
    walk: list[int] = []
    waiting = np.argsort(near.sum(axis=0), kind="stable")[::-1].tolist()
    while waiting:
        if (node := waiting.pop()) not in walk:
            walk.append(node)
            waiting += np.flatnonzero(near[node])[::-1].tolist()
    order = np.array(walk, dtype=int)
    apart = np.abs(np.subtract.outer(range(len(order)), range(len(order))))
    apart = np.minimum(apart, len(series) - apart).astype(float)
    for _ in range(4 * len(order)):
        joined = near[np.ix_(order, order)]
        cost = joined @ apart  # of the series in place i, were it in place j
        change = cost + cost.T - np.add.outer(cost.diagonal(), cost.diagonal()) + 2 * joined * apart
        if change.min() >= 0:
            break
        first, second = np.unravel_index(change.argmin(), change.shape)
        order[[first, second]] = order[[second, first]]
    return [*linked[order].tolist(), *np.setdiff1d(series, linked).tolist()]


def _ring(texts: list[str], boxed: bool, font_size: float) -> tuple[Floats, float, float]:
    """Each node's x, y, width and angle, and the width and height that they need."""
    widths = np.array([font_size * _ems(text) for text in texts])
    angles = 180 + 360 * np.arange(len(texts)) / len(texts)
    across, down = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    if boxed:
        widths = np.maximum(widths + 24, 48)
        tall = 55 + 17.5 * len(texts)
        # Boxes at about the same height sit side by side, with room for an arrow.
        one, other = np.triu_indices(len(texts), 1)
        level = np.abs(down[one] - down[other]) * tall < BOX_HEIGHT + 30
        needed = (widths[one] + widths[other]) / 2 + 75
        apart = np.abs(across[one] - across[other])
        wide = np.max(needed[level] / apart[level], initial=1.3 * tall)
        x, y = wide * across, tall * down
        x -= (np.max(x + widths / 2) + np.min(x - widths / 2)) / 2
        width, height = 2 * np.max(x + widths / 2) + 16, 2 * max(np.abs(y).max(), 30) + 56
    else:
        # Long names shrink the ring, as far as their lines allow, so that they keep their size.
        roomy = min(120 + 4 * len(texts), 330, 400 - widths.max())
        radius = max(roomy, 190, 1.1 * font_size * len(texts) / (2 * np.pi))
        x, y, reach = radius * across, radius * down, radius + widths + 14
        width, height = 2 * np.abs(reach * across).max() + 16, 2 * np.abs(reach * down).max() + 16
    return np.column_stack([x, y, widths, angles % 360]), float(width), float(height)


def _column(texts: list[str], font_size: float) -> tuple[Floats, float, float]:
    """The same for boxes one below the other, with room for arcs on either side."""
    box = max(font_size * max(map(_ems, texts)) + 20, 60)
    places, step = np.zeros((len(texts), 4)), _row_height(len(texts))
    places[:, 1], places[:, 2] = step * (np.arange(len(texts)) - (len(texts) - 1) / 2), box
    return places, box + 2 * _widest_arc(box) + 26, step * len(texts)


def _widest_arc(box: float) -> float:
    return max((_PHONE_WIDTH - 26 - box) / 2, 84)


def _row_height(n_nodes: int) -> int:
    return 64 if n_nodes <= _MOST_BOXES else 46


def _ems(text: str) -> float:
    """A generous guess at the width of `text`, since the font is the reader's."""

    def width(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "MWmw@%…":
            return 1.0
        return 0.36 if character in "fijlrtI .,:;'()[]" else 0.72 if character.isupper() else 0.63

    return sum(map(width, text))


def _arrows(edges: pd.DataFrame, nodes: dict[int, Node], boxed: bool, column: bool) -> list[Arrow]:
    strength = edges["strength"].to_numpy(dtype=float, na_value=np.nan)
    sizes = np.nan_to_num(strength / (np.nanmax(strength, initial=0.0) or 1.0), nan=0.4).clip(0, 1)
    thickest = 4.0 if len(edges) <= 20 else 2.8 if len(edges) <= 80 else 1.8
    sharing = Counter(map(frozenset, zip(edges["source"], edges["target"], strict=True)))
    marked = (
        len(nodes) <= _MOST_BOXES
        and edges["kind"].isin([LAGGED, SAME_STEP]).sum() <= _MOST_LAG_MARKS
    )
    arrows = []
    for edge, size in zip(edges.reset_index().to_dict("records"), sizes, strict=True):
        ends, kind = (edge["source"], edge["target"]), edge["kind"]
        is_link, (cause, effect) = kind in (LAGGED, SAME_STEP), (nodes[end] for end in ends)
        line = thickest * (0.3 + 0.7 * size) * (1 if is_link else 0.55)
        if column:
            points = _arc(cause, effect, len(nodes), is_link)
        else:
            points = _chord(cause, effect, boxed, is_link and sharing[frozenset(ends)] > 1)
        free = partial(_clear_of, (cause, effect), boxed)
        curve, head = trimmed(points, free, 0 if kind == UNDIRECTED else 5 + 2.2 * line)
        mark = str(edge["lag"]) if marked and is_link and pd.notna(edge["lag"]) else ""
        colour = edge_colour(edge)
        unsure = edge[CHANCE] < SURE_ARROW
        arrows.append(Arrow(edge["index"], *ends, kind, curve, head, line, colour, mark, unsure))
    return arrows


def _chord(cause: Node, effect: Node, boxed: bool, steps_aside: bool) -> Floats:
    start, end = np.array([cause.x, cause.y]), np.array([effect.x, effect.y])
    middle, length = (start + end) / 2, float(np.hypot(*(end - start)))
    aside = np.array([start[1] - end[1], end[0] - start[0]]) / length * steps_aside
    if boxed:
        return np.array([start, 0.85 * middle + 30 * aside, end])
    inward = min(0.9, (0.55 * length + 45) / np.hypot(*start))
    return np.array([start, (1 - inward) * middle + 16 * aside, end])


def _arc(cause: Node, effect: Node, n_nodes: int, is_link: bool) -> Floats:
    """Down the right of a column, or up its left. Longer arcs lie further out."""
    side, rows = np.sign(effect.y - cause.y), abs(effect.y - cause.y) / _row_height(n_nodes)
    outward = np.sqrt((rows - 1) / max(n_nodes - 2, 1))
    bulge = 26 + (_widest_arc(cause.width) - 26) * outward - 11 * (not is_link)
    edge = side * cause.width / 2
    middle = [edge + 2 * side * bulge, (cause.y + effect.y) / 2]
    return np.array([[edge, cause.y + 7 * side], middle, [edge, effect.y - 7 * side]])


def _clear_of(nodes: tuple[Node, ...], boxed: bool, trace: Floats) -> Bools:
    free = np.ones(len(trace), dtype=bool)
    for node in nodes:
        across, down = np.abs(trace - (node.x, node.y)).T
        if boxed:
            free &= (across > node.width / 2 + 3) | (down > BOX_HEIGHT / 2 + 3)
        else:
            free &= np.hypot(across, down) > 6
    return free
