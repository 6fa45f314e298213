"""An evolution as a picture, a folder, and text for the terminal."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.result.evolution import EvolutionRecord
from lagwise.show.colours import FAINT, INK, LOWERS, RAISES
from lagwise.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TABLES = ("changes", "periods", "links", "meta_network", "link_by_segment", "segments", "cells")
DATA = "cells"
_MOST_DRAWN, _MOST_FINDINGS = 40, 12
_MOST_TICKS = 8


def headline(evolution: EvolutionRecord) -> str:
    status = evolution.links["status"]
    changing, stable = (int((status == kind).sum()) for kind in ("changing", "stable"))
    verdict = f"{counted(changing, 'link')} changed" if changing else "Nothing changed"
    return (
        f"{verdict}, with {counted(stable, 'stable link')} ({evolution.overall.method}, "
        f"{counted(len(evolution.segments), 'segment')}, "
        f"{counted(evolution.overall.provenance.rows, 'row')})"
    )


def plot(evolution: EvolutionRecord) -> Figure:
    """Links down, time across. Colour is a link's size while it is on; a dot, the method's pick."""
    from matplotlib.colors import LinearSegmentedColormap

    from lagwise.show.style import label, new_figure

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
    shown = np.ma.masked_where(~active, np.nan_to_num(size))
    reach = max(float(np.abs(shown.filled(0)).max()), 0.05)
    colours = LinearSegmentedColormap.from_list("size", [LOWERS, FAINT, RAISES])
    mesh = axes.pcolormesh(bounds, np.arange(len(links) + 1), shown, cmap=colours)
    mesh.set_clim(-reach, reach)
    figure.colorbar(mesh, ax=axes, label="size", pad=0.02, aspect=10)
    axes.hlines(np.arange(1, len(links)), *bounds[[0, -1]], color="white", linewidth=3)
    row, segment = np.nonzero(selected)
    axes.plot((bounds[segment] + bounds[segment + 1]) / 2, row + 0.5, ".", color=INK, markersize=4)
    changes = evolution.changes.merge(links[["cause", "effect"]].reset_index())
    axes.vlines(changes["row"], changes["index"], changes["index"] + 1, color=INK, linewidth=1.2)
    hidden = len(evolution.links) - len(links)
    key = "Colour: active.  Dot: selected in that segment alone.  Bar: a change."
    more = f"\nThe table has {counted(hidden, 'more link')}." if hidden else ""
    axes.set_title(key + more, fontsize=9, loc="left")
    return figure


def _time_axis(axes: Axes, segments: pd.DataFrame) -> None:
    from lagwise.show.style import label

    ticks = segments.iloc[:: -(-len(segments) // _MOST_TICKS)]
    name = next((k for k in ("trial", "time") if f"first_{k}" in segments), None)
    texts = ticks[f"first_{name}" if name else "start"].astype(str)
    slanted: dict[str, Any] = {"rotation": 25, "ha": "right"} if texts.str.len().max() > 8 else {}
    axes.set_xticks(ticks["start"], [label(text, 20) for text in texts], **slanted)
    axes.set_xlabel(name or "row")


def save(evolution: EvolutionRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.study_page import save_study

    tables = (
        *(evolution.changes, evolution.periods, evolution.links, evolution.meta),
        *(evolution.table.astype(int).rename(columns=str), evolution.segments, evolution.cells),
    )
    save_study(
        folder,
        title="How the links change over time",
        findings=[f"{headline(evolution)}.", *_findings(evolution)],
        tables=dict(zip(TABLES, tables, strict=True)),
        figures={"links_over_time": plot(evolution)},
        notes=evolution.notes,
    )


def _findings(evolution: EvolutionRecord) -> list[str]:
    changes = evolution.changes.head(_MOST_FINDINGS)
    places = (
        changes["time"].astype(str) if "time" in changes else "row " + changes["row"].astype(str)
    )
    return [
        *(
            f"{one.cause} → {one.effect} {one.change} near {place} (segment {one.segment})."
            for one, place in zip(changes.itertuples(), places, strict=True)
        ),
        *(f"{k.first} and {k.second} {k.relation}." for k in _meta(evolution).head().itertuples()),
    ]


def sections(evolution: EvolutionRecord) -> dict[str, pd.DataFrame]:
    selected, active = evolution.table.to_numpy(), evolution.matrix("active").to_numpy()
    marks = np.array([".", "o", "-", "#"])[2 * active + selected]
    links = evolution.links.assign(segments=["".join(line) for line in marks])
    return {
        "Links by segment (# active and selected, - active, o only selected, . neither)": links[
            links["status"] != "sporadic"
        ].drop(columns="found_in"),
        "Changes": evolution.changes.drop(columns="p_value"),
        "Meta-network": _meta(evolution),
    }


def _meta(evolution: EvolutionRecord) -> pd.DataFrame:
    meta = evolution.meta
    links = {
        which: meta[f"{which}_cause"].astype(str) + " → " + meta[f"{which}_effect"].astype(str)
        for which in ("first", "second")
    }
    return pd.DataFrame(links).join(meta[["relation", "lag", "gain", "p_value"]])
