"""The picture and the page of a comparison."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lagwise.show.colours import PALETTE, UNSIGNED
from lagwise.show.study_page import save_study
from lagwise.show.style import label, new_figure
from lagwise.wording import listed

if TYPE_CHECKING:
    from lagwise.studies.compare import Comparison

TABLES = ("links", "agreement", "pairs")
_MOST_DRAWN, _MOST_SAID = 50, 10


def plot_votes(links: pd.DataFrame, methods: list[str]) -> Figure:
    """A row for each of the best links, with a filled dot for each method that selects it."""
    shown = links.head(_MOST_DRAWN)
    figure = new_figure(3 + 0.6 * len(methods), 1.2 + 0.22 * max(len(shown), 2))
    axes = figure.add_subplot()
    verdicts = shown[methods].to_numpy(dtype=bool)
    link, method = np.indices(verdicts.shape)
    axes.scatter(method[verdicts], link[verdicts], s=55, color=PALETTE[0])
    axes.scatter(method[~verdicts], link[~verdicts], s=20, facecolor="none", edgecolor=UNSIGNED)
    names = [f"{label(a, 24)} → {label(b, 24)}" for a, b in shown[["cause", "effect"]].to_numpy()]
    axes.set_yticks(range(len(names)), names)
    axes.set_xticks(range(len(methods)), methods, rotation=30, ha="right")
    axes.set(xlim=(-0.6, len(methods) - 0.4), ylim=(max(len(names), 1) - 0.4, -0.6))
    return figure


def save_comparison(comparison: Comparison, folder: str | PathLike[str]) -> None:
    methods, links = list(comparison.results), comparison.links
    findings = [f"{comparison.headline()}."]
    for link in links.head(_MOST_SAID).to_dict("records"):
        voters = [method for method in methods if link[method]]
        who = "every method" if voters == methods else listed(voters, most=20)
        findings.append(f"{link['cause']} drives {link['effect']}, according to {who}.")
    save_study(
        folder,
        title="Where the methods agree",
        findings=findings,
        tables={name: getattr(comparison, name) for name in TABLES},
        figures={"votes": comparison.plot()} if len(links) else {},
        notes=comparison.notes,
    )
