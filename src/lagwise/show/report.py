"""A result as a page: report.html, and its short form for notebooks."""

import base64
import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.result import ResultRecord
from lagwise.result.manifest import file_stems
from lagwise.show.charts import detail, galleries, link_charts
from lagwise.show.colours import PALETTE
from lagwise.show.findings import findings, headline, how_to_read, lag_axis, span_text
from lagwise.show.layout import MOST_SERIES, Drawing, lay_out
from lagwise.show.page import PageTable, fragment, page_table, render
from lagwise.show.text import name_text, short_names
from lagwise.wording import counted, listed

_MOST_FINDINGS, _MOST_CHARTED, _MOST_PROBABILITY_TABLES = 8, 1_000, 40
_MOST_LISTED = MOST_SERIES**2
_SCRIPTS = ("tables.js", "charts.js", "panel.js", "explore.js")
_NUMBERS = ("lag", "sign", "strength", "score", "p_value", "q_value")
_ABOUT = {
    "self_links": "Whether each series depends on its own past.",
    "stability": "How often each pair was selected when the fit was repeated.",
}


def report_page(result: ResultRecord) -> str:
    """One offline page. Its size is bounded, and it says what it leaves out."""
    links = result.links
    drawing = lay_out(result.names, links)
    # Links come first, so that a link's row here is its row in `links`.
    in_table = pd.concat([links, result.pairs[~result.pairs["selected"]].head(_MOST_LISTED)])
    charted = sorted({*range(min(len(links), _MOST_CHARTED)), *(a.row for a in drawing.arrows)})
    shown = galleries(result, links)
    files = {name: f"details/{stem}.csv" for name, stem in file_stems(list(result.details)).items()}
    elsewhere = {gallery.table for gallery in shown} | {
        name for name in ("response_curves", "probability_tables") if len(detail(result, name))
    }
    data = _explorer(result, in_table, links.iloc[charted], drawing)
    return render(
        "report.html",
        scripts=_SCRIPTS,
        title="Which series drive which",
        facts=_facts(result),
        **_summary(result, links, drawing),
        data=data | {"galleries": [gallery.charts for gallery in shown], "palette": PALETTE},
        n_pairs=len(result.pairs),
        n_series=len(result.names),
        same_step=page_table("same_step", result.same_step, "same_step.csv"),
        galleries=shown,
        files=files,
        probability_tables=_probability_tables(result, files.get("probability_tables", "")),
        tables=[
            (page_table(name, table, files[name]), _ABOUT.get(name, ""))
            for name, table in result.details.items()
            if name not in elsewhere
        ],
        record=_record(result),
    )


def notebook_html(result: ResultRecord) -> str:
    """The findings, graph and notes, with no script and no style that could reach the notebook."""
    links = result.links
    summary = _summary(result, links, lay_out(result.names, links))
    picture = base64.b64encode(fragment("graph.svg", **summary).encode()).decode()
    html = fragment("notebook.html", headline=headline(result), picture=picture, **summary)
    # A notebook would set the text between two dollar signs as mathematics.
    return html.replace("$", "<span>$</span>")


def _summary(result: ResultRecord, links: pd.DataFrame, drawing: Drawing) -> dict[str, Any]:
    return {
        "findings": findings(links.head(_MOST_FINDINGS), result.clock),
        "n_links": len(links),
        "how_to_read": how_to_read(result, links),
        "drawing": drawing,
        "position": {name: position for position, name in enumerate(result.names)},
        "lag_axis": lag_axis(result.clock),
        "verbs": {finding.verb for finding in findings(links.drop_duplicates("sign"), None)},
        "notes": result.notes,
    }


def _facts(result: ResultRecord) -> list[str]:
    origin = result.provenance
    return [
        *([listed(origin.sources, most=3)] if origin.sources else []),
        f"{len(result.names):,} series",
        counted(origin.rows, "row"),
        *([counted(origin.trials, "trial")] if origin.trials > 1 else []),
        f"delays up to {span_text(result.max_lag, result.clock)}",
        f"method {result.method}",
    ]


def _explorer(
    result: ResultRecord, in_table: pd.DataFrame, charted: pd.DataFrame, drawing: Drawing
) -> dict[str, Any]:
    """What the scripts need: the pairs of the table, then the other pairs of the matrix."""
    names, n_series = pd.Index(result.names), len(result.names)

    def keys(frame: pd.DataFrame) -> np.ndarray:
        return names.get_indexer(frame["cause"]) * n_series + names.get_indexer(frame["effect"])

    in_matrix = np.sort(names.get_indexer([node.name for node in drawing.nodes]))
    cells = np.add.outer(in_matrix * n_series, in_matrix).ravel()
    listed_pairs = in_table.head(_MOST_LISTED)
    unlisted = np.isin(keys(result.pairs), np.setdiff1d(cells, keys(listed_pairs)))
    pairs = pd.concat([listed_pairs, result.pairs[unlisted]])
    key = keys(pairs)
    columns = {name: pairs[name] for name in _NUMBERS}
    if len(stability := detail(result, "stability")):
        shares = stability["stability"].groupby(keys(stability)).first()
        columns["stability"] = shares.reindex(key)
    charts = link_charts(result, charted)
    sentences = findings(charted, result.clock)
    ends = zip(charted["cause"], charted["effect"], strict=True)
    return {
        "names": [name_text(name) for name in result.names],
        "short": short_names(result.names, 24),
        "matrix": in_matrix.tolist(),
        "listed": len(listed_pairs),
        "complete": bool(listed_pairs["selected"].sum() == in_table["selected"].sum()),
        "drawn": keys(charted.loc[[arrow.row for arrow in drawing.arrows]]).tolist(),
        "pairs": {
            "key": key.tolist(),
            "selected": pairs["selected"].astype(int).tolist(),
            **{name: _short(values) for name, values in columns.items() if values.notna().any()},
        },
        "links": {
            str(key): {"when": sentence.when, "charts": charts.get(pair, [])}
            for key, sentence, pair in zip(keys(charted), sentences, ends, strict=True)
        },
    }


def _short(values: pd.Series) -> list[float | None]:
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    return [
        None if not finite else int(v) if v.is_integer() and abs(v) < 1e9 else float(f"{v:.4g}")
        for v, finite in zip(numbers.tolist(), np.isfinite(numbers).tolist(), strict=True)
    ]


def _probability_tables(result: ResultRecord, whole: str) -> tuple[list[PageTable], int]:
    """For each effect, a row for each state of its causes and a column for each of its own."""
    groups = detail(result, "probability_tables").groupby("effect", sort=False)
    tables = []
    for _, (effect, rows) in zip(range(_MOST_PROBABILITY_TABLES), groups, strict=False):
        wide = rows.pivot_table("probability", "given", "state", sort=False).round(3)
        wide = wide.rename(columns=lambda state: f"P({state})")
        if "rows" in rows:
            wide["rows"] = rows.groupby("given")["rows"].first()
        table = page_table("", wide.reset_index(), whole, most=100)
        tables.append(replace(table, title=name_text(effect)))
    return tables, groups.ngroups


def _record(result: ResultRecord) -> dict[str, str]:
    origin = result.provenance
    settings = ", ".join(f"{k}={json.dumps(v, default=str)}" for k, v in result.settings.items())
    return {
        "Method": f"{result.method} ({settings})" if settings else result.method,
        "Options": f"alpha {result.alpha:g}, seed {result.seed}, on the {result.device.upper()}",
        "Adjusted where needed": ", ".join(origin.adjust) or "nothing",
        "Versions": ", ".join(f"{name} {version}" for name, version in origin.versions.items()),
        "SHA-256 of the data": origin.input_hash,
    }
