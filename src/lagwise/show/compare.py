"""The picture and the page of a comparison."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lagwise.result.comparison import ComparisonRecord
from lagwise.show.colours import PALETTE, UNSIGNED
from lagwise.show.glossary import about_methods
from lagwise.show.phrases import left_unsaid
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("links", "agreement", "pairs")
_MOST_DRAWN, _MOST_SAID = 50, 10
DATA = "pairs"


def headline(comparison: ComparisonRecord) -> str:
    unanimous = int((comparison.pairs["votes"] == len(comparison.results)).sum())
    return (
        f"{listed(list(comparison.results), most=20)} agree on {counted(unanimous, 'link')}; "
        f"{len(comparison.links) - unanimous:,} more are found by only some of them"
    )


def sentences(comparison: ComparisonRecord) -> dict[str, list[str]]:
    methods, links, said = list(comparison.results), comparison.links, []
    for link in links.head(_MOST_SAID).to_dict("records"):
        voters = [method for method in methods if link[method]]
        who = "every method" if voters == methods else listed(voters, most=20)
        said.append(f"{link['cause']} drives {link['effect']}, according to {who}.")
    return {"": [*said, *left_unsaid(len(links), _MOST_SAID, "link")]}


def sections(comparison: ComparisonRecord) -> dict[str, pd.DataFrame]:
    return {"Links": comparison.links} if len(comparison.links) > _MOST_SAID else {}


def plot(comparison: ComparisonRecord) -> Figure:
    """A row for each of the best links, with a filled dot for each method that selects it."""
    from lagwise.show.style import label, new_figure

    links, methods = comparison.links, list(comparison.results)
    shown = links.head(_MOST_DRAWN)
    figure = new_figure(3 + 0.6 * len(methods), 1.2 + 0.22 * max(len(shown), 2))
    axes = figure.add_subplot()
    verdicts = shown[methods].to_numpy(dtype=bool)
    link, method = np.indices(verdicts.shape)
    axes.scatter(method[verdicts], link[verdicts], s=55, color=PALETTE[0])
    axes.scatter(method[~verdicts], link[~verdicts], s=20, facecolor="none", edgecolor=UNSIGNED)
    names = [f"{label(a, 24)} → {label(b, 24)}" for a, b in shown[["cause", "effect"]].to_numpy()]
    axes.set_yticks(range(len(names)), names)
    axes.set_xticks(range(len(methods)), [label(name) for name in methods], rotation=30, ha="right")
    axes.set(xlim=(-0.6, len(methods) - 0.4), ylim=(max(len(names), 1) - 0.4, -0.6))
    if len(shown) < len(links):
        axes.set_title(f"The first {len(shown)} of {len(links):,} links", size=9, loc="left")
    return figure


def save(comparison: ComparisonRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.page import facts_of, save_study

    save_study(
        folder,
        title="Where the methods agree",
        facts=facts_of(next(iter(comparison.results.values()))),
        findings=[headline(comparison), *sentences(comparison)[""]],
        legend=about_methods(comparison.results),
        tables={name: getattr(comparison, name) for name in TABLES},
        terms={"method": "each cell is the share of two methods' links that they have in common"},
        figures={"votes": plot(comparison)} if len(comparison.links) else {},
        notes=comparison.notes,
    )
