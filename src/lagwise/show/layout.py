"""Where each series and link of a graph is drawn, in pixels with y down, for pages and figures."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lagwise.arrays import Floats, Ints
from lagwise.data.panel import Label
from lagwise.show.colours import BY_VERB
from lagwise.show.findings import verb_of
from lagwise.show.text import short_names
from lagwise.wording import counted

MOST_SERIES, MOST_LINKS = 120, 400
BOX_HEIGHT = 34
_MOST_BOXES, _MOST_LAG_MARKS, _LONGEST_NAME = 10, 20, 26


@dataclass(frozen=True)
class Node:
    """A name in a box `width` wide or, in a large graph, beside a dot at `angle` degrees."""

    name: Label
    text: str
    x: float
    y: float
    width: float
    angle: float
    linked: bool

    @property
    def on_left(self) -> bool:
        return 90 < self.angle < 270


@dataclass(frozen=True, eq=False)
class Arrow:
    """The link in `row` of the table: a quadratic curve and a triangle, three points each."""

    row: int
    curve: Floats
    head: Floats
    width: float
    colour: str
    mark: str

    @property
    def middle(self) -> Floats:
        return _point(self.curve, 0.5, 0.5)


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


def lay_out(names: list[Label], links: pd.DataFrame) -> Drawing:
    """The series around a ring, with linked ones close together. The first links are kept."""
    ends = np.column_stack([pd.Index(names).get_indexer(links[end]) for end in ("cause", "effect")])
    rows, series = _strongest(ends, len(names))
    order = _ring_order(series, ends[rows])
    boxed = len(order) <= _MOST_BOXES
    # The ring starts on the left, where a reader looks for the main cause.
    lead = [np.sum(ends[rows, 0] == k) - np.sum(ends[rows, 1] == k) for k in order]
    order = np.roll(order, -np.argmax(lead)).tolist()
    font_size = 15 if boxed else 13 if len(order) <= 60 else 11.5
    nodes, width, height = _ring([names[k] for k in order], boxed, font_size, np.isin(order, ends))
    node_of = dict(zip(order, nodes, strict=True))
    drawn = {tuple(pair) for pair in ends[rows].tolist()}
    strength = links["strength"].to_numpy(dtype=float, na_value=np.nan)[rows]
    sizes = np.nan_to_num(strength / (np.nanmax(strength, initial=0.0) or 1.0), nan=0.4).clip(0, 1)
    thickest = 4.0 if len(rows) <= 20 else 2.8 if len(rows) <= 80 else 1.8
    arrows = []
    for row, size in zip(rows, sizes, strict=True):
        (cause, effect), lag = ends[row], links["lag"].iloc[row]
        line = thickest * (0.3 + 0.7 * size)
        curve, head = _arrow(node_of[cause], node_of[effect], boxed, (effect, cause) in drawn, line)
        marked = boxed and len(rows) <= _MOST_LAG_MARKS and pd.notna(lag)
        colour = BY_VERB[verb_of(links["sign"].iloc[row])]
        arrows.append(Arrow(row, curve, head, line, colour, str(lag) if marked else ""))
    left_out = ""
    if len(rows) < len(links) or len(order) < len(names):
        left_out = (
            f"Drawn: {len(rows):,} of {counted(len(links), 'link')} and {len(order)} of "
            f"{len(names):,} series, the strongest first."
        )
    return Drawing(nodes, arrows, boxed, width, height, font_size, left_out)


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


def _ring(
    names: list[Label], boxed: bool, font_size: float, linked: np.ndarray
) -> tuple[list[Node], float, float]:
    """The nodes, and the width and height that they need."""
    texts = short_names(names, _LONGEST_NAME)
    widths = np.array([font_size * _ems(text) for text in texts])
    angles = 180 + 360 * np.arange(len(names)) / len(names)
    across, down = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    if boxed:
        widths = np.maximum(widths + 24, 48)
        tall = 110 + 13 * len(names)
        # Neighbours at the top and bottom of the ring sit side by side, with room for an arrow.
        level = np.abs(down - np.roll(down, 1)) * tall < BOX_HEIGHT + 45
        needed = (widths + np.roll(widths, 1)) / 2 + 60
        wide = np.max(
            needed[level] / np.abs(across - np.roll(across, 1))[level], initial=1.3 * tall
        )
        x, y = wide * across, tall * down
        x -= (np.max(x + widths / 2) + np.min(x - widths / 2)) / 2
        width, height = 2 * np.max(x + widths / 2) + 16, 2 * max(np.abs(y).max(), 30) + 56
    else:
        # Long names shrink the ring, as far as their lines allow, so that they keep their size.
        roomy = min(120 + 4 * len(names), 330, 400 - widths.max())
        radius = max(roomy, 190, 1.1 * font_size * len(names) / (2 * np.pi))
        x, y, reach = radius * across, radius * down, radius + widths + 14
        width, height = 2 * np.abs(reach * across).max() + 16, 2 * np.abs(reach * down).max() + 16
    columns = (x, y, widths, angles % 360, linked)
    nodes = [Node(*node) for node in zip(names, texts, *(c.tolist() for c in columns), strict=True)]
    return nodes, float(width), float(height)


def _ems(text: str) -> float:
    """A generous guess at the width of `text`, since the font is the reader's."""

    def width(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "MWmw@%…":
            return 1.0
        return 0.36 if character in "fijlrtI .,:;'()[]" else 0.72 if character.isupper() else 0.63

    return sum(map(width, text))


def _arrow(
    cause: Node, effect: Node, boxed: bool, two_way: bool, line: float
) -> tuple[Floats, Floats]:
    start, end = np.array([cause.x, cause.y]), np.array([effect.x, effect.y])
    middle, length = (start + end) / 2, float(np.hypot(*(end - start)))
    aside = np.array([start[1] - end[1], end[0] - start[0]]) / length
    if boxed:
        control = 0.85 * middle + (26 * aside if two_way else 0)
    else:
        inward = min(0.9, (0.55 * length + 45) / np.hypot(*start))
        control = (1 - inward) * middle + (16 * aside if two_way else 0)
    points = np.array([start, control, end])
    along = np.linspace(0, 1, 201)
    trace = _point(points, along[:, None], along[:, None])

    def outside(node: Node) -> np.ndarray:
        offset = np.abs(trace - (node.x, node.y))
        if boxed:
            return (offset[:, 0] > node.width / 2 + 3) | (offset[:, 1] > BOX_HEIGHT / 2 + 3)
        return np.hypot(*offset.T) > 6

    first, last = np.flatnonzero(outside(cause))[0], np.flatnonzero(outside(effect))[-1]
    size = 5 + 2.2 * line
    neck = np.flatnonzero(np.hypot(*(trace[: last + 1] - trace[last]).T) >= size)[-1]
    shaft = trace[last] - trace[neck]
    wing = 0.42 * np.array([-shaft[1], shaft[0]])
    a, b = along[first], along[neck + 1]
    curve = np.array([_point(points, a, a), _point(points, a, b), _point(points, b, b)])
    return curve, np.array([trace[last], trace[neck] + wing, trace[neck] - wing])


def _point(points: Floats, a: float | Floats, b: float | Floats) -> Floats:
    """The curve's blossom: its point at a if a = b, else the control of the piece from a to b."""
    return (1 - a) * (1 - b) * points[0] + (a + b - 2 * a * b) * points[1] + a * b * points[2]
