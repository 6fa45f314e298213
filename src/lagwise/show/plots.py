"""Figures of a result, fit for a paper."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from lagwise.errors import SettingError
from lagwise.result import Result
from lagwise.show.colours import BY_VERB, FAINT, HIDDEN, INK, LOWERS, RAISES, UNSIGNED
from lagwise.show.graph import FROM_HIDDEN, KIND_NAMES, SAME_STEP, UNDIRECTED, UNSURE, Graph
from lagwise.show.layout import BOX_HEIGHT, Drawing, lay_out
from lagwise.show.lookup import detail
from lagwise.show.phrases import lag_axis, verb_of, verb_of_link
from lagwise.show.style import label, new_figure
from lagwise.simulation.scoring import compare, roc_curve, score
from lagwise.text import short_names
from lagwise.wording import listed, suggestion

_PAGE_WIDTH = 6.5  # inches
_MOST_NAMED, _MOST_LAG_ROWS = 100, 30
_LINES: dict[str, Any] = {"link": "-", "false link": (0, (2.5, 1.5)), "missed link": (0, (1, 2))}
_NO_LINK = "No link was found."
_DASHES = (0, (3, 1.8))


def plot(result: Result, kind: str = "graph", truth: Any = None) -> Figure:
    if not isinstance(kind, str) or kind not in _KINDS:
        raise SettingError(
            f"There is no plot {kind!r}.{suggestion(str(kind), _KINDS)} "
            f"Choose {listed(list(_KINDS), last='or')}."
        )
    return _KINDS[kind](result, truth)


def _judged(result: Result, truth: Any) -> pd.DataFrame:
    """The links, strongest first, then the true links that were missed, with a `verdict`."""
    pairs = result.pairs
    true = pairs["selected"] if truth is None else compare(result, truth, diagonal=False).true
    verdict = np.where(pairs["selected"], np.where(true, "link", "false link"), "missed link")
    links = pairs.assign(verdict=verdict)[pairs["selected"] | true]
    return links.sort_values(["selected", "strength", "score"], ascending=False, ignore_index=True)


def _graph(result: Result, truth: Any) -> Figure:
    links = _judged(result, truth)
    links.loc[~links["selected"], ["lag", "sign", "strength"]] = np.nan
    graph = Graph.of(result, links)
    drawing, verdicts = lay_out(graph), graph.edges["verdict"].fillna("link")
    points = min(0.7, 72 * _PAGE_WIDTH / drawing.width)  # to a pixel of the drawing
    height, foot = drawing.height * points / 72, 0.45 if drawing.left_out else 0.3
    width = max(drawing.width * points / 72, 5.0)
    figure = new_figure(width, height + foot)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, foot / (height + foot), 1, height / (height + foot)), aspect=1)
    axes.set(
        xlim=np.array([-0.5, 0.5]) * drawing.width, ylim=np.array([0.5, -0.5]) * drawing.height
    )
    axes.set_axis_off()
    for arrow in reversed(drawing.arrows):
        # Against a true graph, broken lines are kept for the mistakes.
        line = _DASHES if arrow.dashed and truth is None else _LINES[verdicts[arrow.row]]
        curve = Path(arrow.curve, [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        axes.add_artist(
            PathPatch(curve, fill=False, ec=arrow.colour, lw=arrow.width * points, ls=line)
        )
        if len(arrow.head):
            fill = "white" if arrow.unsure else arrow.colour
            axes.add_artist(Polygon(arrow.head, fc=fill, ec=arrow.colour, lw=0.9 * arrow.unsure))
        if arrow.mark:
            plate = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": arrow.colour, "lw": 0.6}
            x, y = arrow.middle
            axes.text(x, y, arrow.mark, size=11 * points, ha="center", va="center", bbox=plate)
    _draw_nodes(axes, drawing, points)
    drawn = links.iloc[[arrow.row for arrow in drawing.arrows if arrow.row < len(links)]]
    keys = _sign_keys(drawn[drawn["selected"]]) + [
        Line2D([], [], color=UNSIGNED, ls=line, label=name)
        for name, line in _LINES.items()
        if name != "link" and (drawn["verdict"] == name).any()
    ]
    keys += _kind_keys(drawing, _DASHES if truth is None else "-")
    if any(arrow.mark for arrow in drawing.arrows):
        keys.append(_dot(lag_axis(result.clock), mfc="white", mec=UNSIGNED, ms=8))
    _legend(figure, keys, "lower center", drawing.left_out if drawing.arrows else _NO_LINK)
    return figure


def _kind_keys(drawing: Drawing, within: Any) -> list[Line2D]:
    looks: dict[str, dict[str, Any]] = {
        SAME_STEP: {"c": INK, "ls": within, "marker": ">", "markevery": [-1], "ms": 4},
        UNSURE: {"c": INK, "marker": ">", "markevery": [-1], "ms": 6, "mfc": "white"},
        UNDIRECTED: {"c": UNSIGNED, "ls": within},
        FROM_HIDDEN: {"c": HIDDEN},
    }
    shown = drawing.kinds - ({SAME_STEP} if within == "-" else set())
    return [Line2D([], [], lw=1, label=KIND_NAMES[k], **looks[k]) for k in looks if k in shown]


def _draw_nodes(axes: Axes, drawing: Drawing, points: float) -> None:
    for node in drawing.nodes:
        ink = HIDDEN if node.hidden else INK if node.linked else UNSIGNED
        font: dict[str, Any] = {"size": drawing.font_size * points, "color": ink, "va": "center"}
        if drawing.boxed:
            corner = node.x - node.width / 2, node.y - BOX_HEIGHT / 2
            shape = f"round,pad=0,rounding_size={17 if node.hidden else 9}"
            box = FancyBboxPatch(corner, node.width, BOX_HEIGHT, shape, fc="white", lw=0.8)
            box.set(ec=ink if node.linked else FAINT, ls="--" if node.hidden else "-")
            axes.add_artist(box)
            axes.text(node.x, node.y, label(node.text), ha="center", **font)
            continue
        outward = 1 + 9 / np.hypot(node.x, node.y)
        axes.plot(node.x, node.y, "o", ms=7 * points, color=ink if node.linked else FAINT)
        axes.text(
            node.x * outward,
            node.y * outward,
            label(node.text),
            rotation=180 * node.on_left - node.angle,
            rotation_mode="anchor",
            ha="right" if node.on_left else "left",
            **font,
        )


def _matrix(result: Result, truth: Any) -> Figure:
    scores, n_series = result.matrix("score").to_numpy(), len(result.names)
    names = [label(name) for name in short_names(result.names, 24)]
    side = float(np.clip(1.5 + 0.25 * n_series, 2.6, 7.5))
    cell = 72 * side / n_series
    size = min(9.0, 0.85 * cell)
    margin = 0.009 * size * max(map(len, names)) if n_series <= _MOST_NAMED else 0.3
    figure = new_figure(side + margin + 1.2, side + margin + 0.7)
    axes = figure.add_subplot()
    links = _judged(result, truth)
    # A few huge scores would leave every other cell white.
    top = result.links["score"].quantile(0.8) if links["selected"].any() else None
    shades = colormaps["Blues"].with_extremes(bad="#e4e4e4")
    image = axes.imshow(scores, cmap=shades, vmax=top)
    beyond = "max" if top is not None and top < np.nanmax(scores) else "neither"
    bar = figure.colorbar(image, ax=axes, label="score", shrink=0.6, extend=beyond)
    bar.ax.tick_params(labelsize=8)
    if n_series <= _MOST_NAMED:
        axes.set_xticks(range(n_series), names, rotation=90)
        axes.set_yticks(range(n_series), names)
        axes.tick_params(labelsize=size, length=0)
    unit = "" if n_series <= _MOST_NAMED else " (position in the table)"
    axes.set(xlabel=f"effect{unit}", ylabel=f"cause{unit}")
    axes.spines[:].set(visible=True, edgecolor=FAINT)
    marks: dict[str, dict[str, Any]] = {
        "link": {"marker": "o", "mfc": "white" if cell > 8 else INK, "mec": INK},
        "false link": {"marker": "X", "mfc": LOWERS, "mec": "white"},
        "missed link": {"marker": "s", "mfc": "none", "mec": LOWERS},
    }
    index, keys = pd.Index(result.names), []
    for verdict, rows in links.groupby("verdict", sort=False):
        across, down = index.get_indexer(rows["effect"]), index.get_indexer(rows["cause"])
        width = float(np.clip(0.55 * cell, 1.5, 8))
        axes.plot(across, down, ls="", ms=width, mew=width / 9, **marks[verdict])
        keys.append(_dot(verdict, ms=7, **marks[verdict]))
    _legend(figure, keys, "outside lower center")
    return figure


def _lags(result: Result, truth: Any) -> Figure:
    links = _judged(result, truth)
    links = links[links["selected"]]
    timed = links.dropna(subset="lag")
    shown = timed.head(_MOST_LAG_ROWS).to_dict("records")
    figure = new_figure(_PAGE_WIDTH, 1.4 + 0.25 * max(len(shown), 2))
    axes = figure.add_subplot(xlabel=label(lag_axis(result.clock)))
    largest = result.lags["strength"].max()
    profile, used = detail(result, "lag_profiles"), set[str]()
    names, short = [], dict(zip(result.names, short_names(result.names, 20), strict=True))
    for row, link in enumerate(shown):
        own = (result.lags["cause"] == link["cause"]) & (result.lags["effect"] == link["effect"])
        lags = result.lags[own]
        main = BY_VERB[verb_of_link(link)]
        known = profile[(profile["cause"] == link["cause"]) & (profile["effect"] == link["effect"])]
        slopes = dict(zip(known["lag"], known["slope"], strict=True)) if main != UNSIGNED else {}
        signed = {lag: BY_VERB[verb_of(slope)] for lag, slope in slopes.items()}
        colours = [main if lag == link["lag"] else signed.get(lag, FAINT) for lag in lags["lag"]]
        used.update(colours)
        areas = 10 + 130 * (lags["strength"] / largest).fillna(0.4).clip(0, 1)
        axes.scatter(lags["lag"], [row] * len(lags), areas, colours, lw=0, zorder=2)
        false = " (false)" if link["verdict"] == "false link" else ""
        names.append(f"{label(short[link['cause']])} → {label(short[link['effect']])}{false}")
    axes.set_yticks(range(len(names)), names)
    reach = max([result.max_lag, *result.lags["lag"]])
    start = min([1, *result.lags["lag"]]) - 0.5 - 0.02 * reach
    axes.set(xlim=(start, 1.02 * reach + 0.5), ylim=(max(len(names), 1) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y", color=FAINT, lw=0.5)
    if not shown:
        why = f"{result.method} does not tell lags." if len(links) else _NO_LINK
        axes.text(0.5, 0.5, why, ha="center", va="center", transform=axes.transAxes)
    elif len(shown) < len(timed):
        axes.set_title(f"The strongest {len(shown)} of {len(timed):,} links", size=9, loc="left")
    meanings = BY_VERB | {"a further lag": FAINT}
    keys = [_dot(name, c=colour) for name, colour in meanings.items() if colour in used]
    _legend(figure, keys, "outside lower center")
    return figure


def _roc(result: Result, truth: Any) -> Figure:
    if truth is None:
        raise SettingError("A ROC curve needs the true graph. Give plot('roc', truth=...).")
    curve, scores = roc_curve(result, truth), score(result, truth)
    figure = new_figure(3.6, 3.6)
    axes = figure.add_subplot(aspect=1, xlabel="false positive rate", ylabel="true positive rate")
    axes.plot([0, 1], [0, 1], color=FAINT, ls="--", lw=1)
    ranking = label(f"{result.method}, AUROC {scores.auroc:.3f}")
    axes.plot(curve["false_positive_rate"], curve["true_positive_rate"], c=RAISES, label=ranking)
    false_rate = scores.false_positives / (scores.false_positives + scores.true_negatives)
    axes.plot(false_rate, scores.recall, "o", color=LOWERS, label="the selected links")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    axes.legend(loc="lower right", frameon=False, fontsize=8)
    return figure


def _sign_keys(links: pd.DataFrame) -> list[Line2D]:
    verbs = set(map(verb_of_link, links.to_dict("records")))
    return [Line2D([], [], c=c, label=verb) for verb, c in BY_VERB.items() if verb in verbs]


def _dot(name: str, marker: str = "o", **look: Any) -> Line2D:
    return Line2D([], [], ls="", marker=marker, label=label(name), **look)


def _legend(figure: Figure, keys: list[Line2D], where: Any, title: str = "") -> None:
    if keys or title:
        look: dict[str, Any] = {"fontsize": 8, "title_fontsize": 8, "columnspacing": 1.2}
        figure.legend(handles=keys, loc=where, title=title, ncols=6, frameon=False, **look)


_KINDS: dict[str, Callable[[Result, Any], Figure]] = {
    "graph": _graph,
    "matrix": _matrix,
    "lags": _lags,
    "roc": _roc,
}
