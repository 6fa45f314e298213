"""The view of a result: its headline, its summary, its pictures and its folder."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from lagwise.result import ResultRecord
from lagwise.result.storage import write_result
from lagwise.show.findings import headline as headline

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def sections(result: ResultRecord) -> dict[str, pd.DataFrame]:
    links = result.links.drop(columns=["selected", "p_value", "status", "via"])
    return {"": links.dropna(axis="columns", how="all")}


def plot(result: ResultRecord, kind: str = "graph", truth: Any = None) -> Figure:
    from lagwise.show import plots

    return plots.plot(result, kind, truth)


def save(result: ResultRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.graph_files import to_dot, to_graphml
    from lagwise.show.report import report_page

    views = {
        "report.html": report_page(result),
        "graph.graphml": to_graphml(result),
        "graph.dot": to_dot(result),
    }
    write_result(result, folder, views)
