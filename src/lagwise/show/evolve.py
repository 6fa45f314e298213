"""An evolution as a picture, a folder, and text for the terminal."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.result.evolution import EvolutionRecord
from lagwise.show.colours import FAINT, INK, LOWERS, RAISES, UNSIGNED
from lagwise.show.glossary import about_methods
from lagwise.show.phrases import left_unsaid
from lagwise.text import cell_text
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TABLES = ("changes", "periods", "links", "meta_network", "link_by_segment", "segments", "cells")
DATA = "cells"
_MOST_DRAWN, _MOST_FINDINGS = 40, 12
_MOST_TICKS, _MOST_RELATIONS = 8, 5
_CHANGE = {"p_value": "p_change"}
_SIZE = "the link's slope, scaled to be about a partial correlation"
_TERMS = {
    "status": "changing; stable; weak, if it shows in the whole table but in no segment alone; "
    "or sporadic, if a few segments select it and nothing else supports it",
    "found_in": "where the method selects the link, given that stretch of rows alone",
    "p_change": "the chance of so much change if the link were steady, allowing for all the tests",
    "size": f"{_SIZE}; empty where it could not be estimated",
    "before": f"{_SIZE}, before the change; after is the same from then on",
    "active": "whether the link is on in that segment, once chance flicker is set aside",
    "selected": "whether the method selects the link in that segment alone",
    "relation": "how the two links' states go together",
    "gain": "how much one link's state adds to the network's score for the other's",
}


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
    from matplotlib.patches import Rectangle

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
    from lagwise.show.style import label

    ticks = segments.iloc[:: -(-len(segments) // _MOST_TICKS)]
    name = next((k for k in ("trial", "time") if f"first_{k}" in segments), None)
    texts = ticks[f"first_{name}" if name else "start"].astype(str)
    slanted: dict[str, Any] = {"rotation": 25, "ha": "right"} if texts.str.len().max() > 8 else {}
    axes.set_xticks(ticks["start"], [label(text, 20) for text in texts], **slanted)
    axes.set_xlabel(name or "row")


def save(evolution: EvolutionRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.page import facts_of, save_study

    tables = (
        *(evolution.changes, evolution.periods, evolution.links, evolution.meta),
        *(evolution.table.astype(int).rename(columns=str), evolution.segments, evolution.cells),
    )
    save_study(
        folder,
        title="How the links change over time",
        facts=facts_of(evolution.overall),
        findings=[headline(evolution), *sentences(evolution)[""]],
        legend=about_methods([evolution.overall.method]),
        terms=_TERMS,
        reworded={"links": _links(evolution), "changes": evolution.changes.rename(columns=_CHANGE)},
        tables=dict(zip(TABLES, tables, strict=True)),
        figures={"links_over_time": plot(evolution)},
        notes=evolution.notes,
    )


def sentences(evolution: EvolutionRecord) -> dict[str, list[str]]:
    changes, meta, stable = evolution.changes, _meta(evolution), evolution.stable
    said = [
        f"{one['cause']} → {one['effect']} {one['change']} near "
        f"{cell_text(one['time']) if 'time' in one else 'row ' + str(one['row'])} "
        f"(segment {one['segment']})."
        for one in changes.head(_MOST_FINDINGS).to_dict("records")
    ]
    said += left_unsaid(len(changes), _MOST_FINDINGS, "change")
    said += [f"{k.first} and {k.second} {k.relation}." for k in meta[:_MOST_RELATIONS].itertuples()]
    said += left_unsaid(len(meta), _MOST_RELATIONS, "such relation")
    if steady := [f"{one.cause} → {one.effect}" for one in stable.itertuples()]:
        said.append(f"There is no sign of change in {listed(steady)}.")
    weak = evolution.links[evolution.links["status"] == "weak"]
    if faint := [f"{one.cause} → {one.effect}" for one in weak.itertuples()]:
        said.append(f"Too weak to follow from segment to segment: {listed(faint)}.")
    return {"": said}


def _links(evolution: EvolutionRecord) -> pd.DataFrame:
    """`links`, in words that do not read as evidence against a steady one."""
    segments = counted(len(evolution.segments), "segment")
    found_in = [
        "the whole table only" if one.status == "weak" else f"{one.found_in} of {segments}"
        for one in evolution.links.itertuples()
    ]
    return evolution.links.assign(found_in=found_in).rename(columns=_CHANGE)


def sections(evolution: EvolutionRecord) -> dict[str, pd.DataFrame]:
    selected, active = evolution.table.to_numpy(), evolution.matrix("active").to_numpy()
    marks = np.array([".", "o", "-", "#"])[2 * active + selected]
    links = _links(evolution).assign(segments=["".join(line) for line in marks])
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
