"""The view of a contrast between conditions."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lagwise.result.contrast import ContrastRecord
from lagwise.show.colours import INK, PALETTE
from lagwise.show.phrases import evidence_text, interval_text, left_unsaid, when_text
from lagwise.text import cell_text
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("differences", "conditions", "slopes")
DATA = "differences"
_MOST_DRAWN, _MOST_SAID = 12, 10


def headline(contrast: ContrastRecord) -> str:
    found = len(contrast.links)
    verdict = f"{counted(found, 'link')} differ{'s' * (found == 1)}" if found else "No link differs"
    return (
        f"{verdict} by {contrast.by} ({listed(list(contrast.conditions['condition']))}), among "
        f"{counted(len(contrast.differences), 'pair')}"
    )


def sentences(contrast: ContrastRecord) -> dict[str, list[str]]:
    names, said = list(contrast.conditions["condition"]), []
    for link in contrast.links.head(_MOST_SAID).to_dict("records"):
        slopes = listed([f"{cell_text(link[f'slope_{name}'])} for {name}" for name in names])
        when = when_text(link["lag"], contrast.overall.clock)
        text = f"1 more of {link['cause']} changes {link['effect']} {when} by {slopes}"
        if pd.notna(link.get("difference")):
            ends = link["difference_low"], link["difference_high"]
            text += f": a difference of {interval_text(link['difference'], *ends)}"
        said.append(f"{text}. {evidence_text(link['q_value']).capitalize()}.")
    return {"": [*said, *left_unsaid(len(contrast.links), _MOST_SAID, "link")]}


def sections(contrast: ContrastRecord) -> dict[str, pd.DataFrame]:
    links = contrast.links.drop(columns=["selected", "p_value"])
    return {"Differences": links} if len(links) > _MOST_SAID else {}


def plot(contrast: ContrastRecord) -> Figure:
    """The links that differ, or else the likeliest: each condition's mean slope, and its trials."""
    from lagwise.show.style import label, new_figure

    shown = (contrast.links if len(contrast.links) else contrast.differences[:3])[:_MOST_DRAWN]
    names, slopes = list(contrast.conditions["condition"]), contrast.slopes
    arrows = slopes["cause"].astype(str) + " → " + slopes["effect"].astype(str)
    figure = new_figure(7, 0.4 + max(len(shown), 1) * (0.75 + 0.22 * len(names)))
    panels = figure.subplots(max(len(shown), 1), squeeze=False)[:, 0]
    for axes, link in zip(panels, shown.to_dict("records"), strict=False):
        own = slopes[arrows == link.get("members", f"{link['cause']} → {link['effect']}")]
        places = own["condition"].map(names.index)
        axes.axvline(0, color=INK, linewidth=0.6)
        axes.scatter(own["slope"], places, s=14, color=PALETTE[0], alpha=0.45, linewidth=0)
        means = [link[f"slope_{name}"] for name in names]
        axes.scatter(means, np.arange(len(names)), marker="|", s=220, color=INK)
        axes.set_yticks(range(len(names)), [label(name, 20) for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
        verdict = "" if link["selected"] else ": no clear difference"
        title = f"{label(link['cause'])} → {label(link['effect'])}, lag {link['lag']}{verdict}"
        axes.set_title(title, fontsize=10, loc="left")
    panels[-1].set_xlabel("slope (bar: mean; dots: trials)")
    if len(shown) < len(contrast.links):
        figure.suptitle(f"The surest {len(shown)} of {len(contrast.links):,} differences", size=9)
    return figure


def save(contrast: ContrastRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.page import facts_of, save_study

    names = list(contrast.conditions["condition"])
    terms = {
        f"slope_{k}": f"the change in the effect for 1 more of the cause, in {k}" for k in names
    }
    save_study(
        folder,
        title=f"How the links differ by {contrast.by}",
        facts=facts_of(contrast.overall),
        findings=[headline(contrast), *sentences(contrast)[""]],
        tables={name: getattr(contrast, name) for name in TABLES},
        terms=terms | {"difference": f"the slope in {names[-1]} less that in {names[0]}"},
        figures={"slopes_by_condition": plot(contrast)},
        notes=contrast.notes,
    )
