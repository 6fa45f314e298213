"""The figure of `evolve`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from lagwise.show.colours import FAINT, INK, LOWERS, RAISES, UNSIGNED
from lagwise.show.style import label, new_figure
from lagwise.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lagwise.studies.evolve import Evolution


_MOST_DRAWN, _MOST_TICKS = 40, 8


def draw(evolution: Evolution) -> Figure:

    links = evolution.links.head(_MOST_DRAWN)
    supported = links["status"] != "sporadic"
    links = links[supported] if supported.any() else links
    figure = new_figure(8.0, 1.7 + 0.32 * max(len(links), 2))
    axes = figure.add_subplot()
    bounds = np.r_[evolution.segments["start"], evolution.segments["stop"].iloc[-1]]
    axes.set(xlim=bounds[[0, -1]], ylim=(max(len(links), 1), 0))
    _time_axis(axes, evolution.segments)
    names = [
        f"{label(cause, 24)} → {label(effect, 24)} ({status})"
        for cause, effect, status in links[["cause", "effect", "status"]].itertuples(index=False)
    ]
    axes.set_yticks(np.arange(len(links)) + 0.5, names)
    if not len(links):
        axes.set_title("No link in any segment", fontsize=10, loc="left")
        return figure

    size, active, selected = (
        evolution.matrix(name).to_numpy()[: len(links)] for name in ("size", "active", "selected")
    )
    shown = np.ma.masked_where(~active | np.isnan(size), size)
    reach = max(float(np.abs(shown.filled(0)).max()), 0.05)
    colours = LinearSegmentedColormap.from_list("size", [LOWERS, FAINT, RAISES])
    mesh = axes.pcolormesh(bounds, np.arange(len(links) + 1), shown, cmap=colours)
    mesh.set_clim(-reach, reach)
    unknown = np.argwhere(active & np.isnan(size))
    for row, segment in unknown:
        corner, width = (bounds[segment], row), bounds[segment + 1] - bounds[segment]
        axes.add_patch(Rectangle(corner, width, 1, fill=False, hatch="///", ec=UNSIGNED, lw=0))
    figure.colorbar(mesh, ax=axes, label="size", pad=0.02, aspect=10)
    axes.hlines(np.arange(1, len(links)), *bounds[[0, -1]], color="white", linewidth=3)
    row, segment = np.nonzero(selected)
    axes.plot((bounds[segment] + bounds[segment + 1]) / 2, row + 0.5, ".", color=INK, markersize=4)
    changes = evolution.changes.merge(links[["cause", "effect"]].reset_index())
    axes.vlines(changes["row"], changes["index"], changes["index"] + 1, color=INK, linewidth=1.2)
    hidden = len(evolution.links) - len(links)
    key = "Colour: active.  Dot: selected in that segment alone.  Bar: a change."
    key += "\nHatched: active, but of unknown size." * bool(len(unknown))
    more = f"\nThe table has {counted(hidden, 'more link')}." if hidden else ""
    axes.set_title(key + more, fontsize=9, loc="left")
    return figure


def _time_axis(axes: Axes, segments: pd.DataFrame) -> None:

    ticks = segments.iloc[:: -(-len(segments) // _MOST_TICKS)]
    name = next((k for k in ("trial", "time") if f"first_{k}" in segments), None)
    texts = ticks[f"first_{name}" if name else "start"].astype(str)
    slanted: dict[str, Any] = {"rotation": 25, "ha": "right"} if texts.str.len().max() > 8 else {}
    axes.set_xticks(ticks["start"], [label(text, 20) for text in texts], **slanted)
    axes.set_xlabel(name or "row")
