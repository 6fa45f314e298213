"""What the report's scripts need: pairs, sentences and charts, as compact plain data."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.result import ResultRecord
from lagwise.show.charts import hidden_course, link_charts
from lagwise.show.findings import Finding, link_findings
from lagwise.show.glossary import defined
from lagwise.show.layout import MOST_SERIES, Drawing
from lagwise.show.lookup import SLOPES, among, detail
from lagwise.show.summary import Summary
from lagwise.show.text import name_text, short_names

_MOST_CHARTED, _MOST_LISTED = 1_000, MOST_SERIES**2
_NUMBERS = ("lag", "sign", *SLOPES, "strength", "score", "p_value", "q_value")
_OWN_TERMS = {
    "interval": "holds the true slope with 95% confidence",
    "sign": "+ where the cause raises the effect, − where it lowers it",
    "p_value": "the chance of evidence this strong if the cause's past did not help to predict the "
    "effect; it says nothing of dependence within one step",
    "q_value": "the same, allowing for all the pairs tested: the expected share of chance findings "
    "among those at least this sure. A same-step link has its own, in its finding",
}


def explorer_data(result: ResultRecord, summary: Summary, drawing: Drawing) -> dict[str, Any]:
    """A pair's key is its cause's position times the number of series, plus its effect's."""
    names, links = pd.Index(result.names), result.links

    def keys(frame: pd.DataFrame) -> np.ndarray:
        return names.get_indexer(frame["cause"]) * len(names) + names.get_indexer(frame["effect"])

    in_matrix = np.sort([node.position for node in drawing.nodes if not node.hidden])
    pairs, n_listed = _pairs_held(result, names[in_matrix])
    columns = {name: pairs[name] for name in _NUMBERS}
    if len(stability := detail(result, "stability")):
        shares = stability["stability"].groupby(keys(stability)).first()
        columns["stability"] = shares.reindex(keys(pairs))
    numbers = {name: _short(values) for name, values in columns.items() if values.notna().any()}
    status, statuses = pd.factorize(pairs["status"])
    explained = pairs[pairs["via"] != ""]
    return {
        "names": [name_text(name) for name in result.names],
        "short": short_names(result.names, 24),
        "examined": names.get_indexer(result.pairs["effect"].unique()).tolist(),
        "matrix": in_matrix.tolist(),
        "listed": n_listed,
        "complete": len(links) <= n_listed,
        "statuses": statuses.tolist(),
        "pairs": {
            "key": keys(pairs).tolist(),
            "selected": pairs["selected"].astype(int).tolist(),
            "status": status.tolist(),
        },
        "measures": numbers,
        "terms": defined(
            ["status", *(k.replace("slope_low", "interval") for k in numbers)], _OWN_TERMS
        ),
        "via": dict(zip(map(str, keys(explained)), map(name_text, explained["via"]), strict=True)),
        **_sentences(result, summary, drawing),
    }


def _pairs_held(result: ResultRecord, in_matrix: pd.Index) -> tuple[pd.DataFrame, int]:
    """The pairs of the page's table, and their number; then the rest of its matrix."""
    pairs, links = result.pairs, result.links.head(_MOST_LISTED)
    # By position, since a copy of all the pairs may not fit in memory.
    others, found = ~pairs["selected"].to_numpy(), (pairs["status"] != "").to_numpy()
    rows = [np.flatnonzero(others & kind)[:_MOST_LISTED] for kind in (found, ~found)]
    listed = pd.concat([links, pairs.iloc[np.concatenate(rows)]]).head(_MOST_LISTED)
    cells = pairs[pairs["cause"].isin(in_matrix) & pairs["effect"].isin(in_matrix)]
    return pd.concat([listed, cells[~among(cells, listed)]]), len(listed)


def _sentences(result: ResultRecord, summary: Summary, drawing: Drawing) -> dict[str, Any]:
    links, position = result.links, {name: k for k, name in enumerate(result.names)}
    drawn = (arrow.row for arrow in drawing.arrows if arrow.row < len(links))
    charted = links.iloc[sorted({*range(min(len(links), _MOST_CHARTED)), *drawn})]
    charts = link_charts(result, charted)

    def key(finding: Finding) -> str:
        return str(position[finding.ends[0]] * len(position) + position[finding.ends[1]])

    def plain(finding: Finding) -> dict[str, Any]:
        return {"parts": finding.parts, "remarks": finding.remarks, "doubts": finding.doubts}

    said = {key(one): plain(one) for kind in summary.explained.values() for one in kind.findings}
    for one in link_findings(result, charted):
        said[key(one)] = plain(one) | {"charts": charts.get((one.ends[0], one.ends[1]), [])}
    driven = result.hidden.groupby("driver")["series"]
    return {
        "said": said,
        "undirected": {key(one): plain(one) for one in summary.undirected.findings},
        "hidden": [
            plain(one)
            | {
                "name": (name := str(one.ends[0])),
                "series": [position[series] for series in driven.get_group(name)],
                "charts": hidden_course(result, name),
            }
            for one in summary.hidden
        ],
    }


def _short(values: pd.Series) -> list[float | None]:
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    return [
        None if not finite else int(v) if v.is_integer() and abs(v) < 1e9 else float(f"{v:.4g}")
        for v, finite in zip(numbers.tolist(), np.isfinite(numbers).tolist(), strict=True)
    ]
