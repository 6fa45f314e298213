"""A result as a page: report.html, and its short form for notebooks."""

import base64
import json
from dataclasses import replace

from lagwise.limits import is_compact
from lagwise.result import ResultRecord
from lagwise.result.manifest import file_stems
from lagwise.show.colours import PALETTE
from lagwise.show.explorer import explorer_data
from lagwise.show.galleries import galleries
from lagwise.show.glossary import ABOUT_TABLES, about_methods
from lagwise.show.graph import KIND_NAMES, Graph
from lagwise.show.layout import MOST_IN_COLUMN, lay_out
from lagwise.show.lookup import detail, tells_direct
from lagwise.show.page import PageTable, facts_of, fragment, page_table, render
from lagwise.show.phrases import lag_axis, span_text, verb_of
from lagwise.show.summary import EXPLAINED, Summary, headline
from lagwise.show.text import name_text
from lagwise.wording import listed

_MOST_FINDINGS, _MOST_PROBABILITY_TABLES = 300, 40
_SCRIPTS = ("tables.js", "charts.js", "data.js", "panel.js", "matrix.js", "pairs.js", "explore.js")
# Tables that the page draws or says elsewhere, and so does not list.
_DRAWN = ("response_curves", "lag_profiles", "hidden_course", "doubts", "probability_tables")


def report_page(result: ResultRecord) -> str:
    """One offline page. Its size is bounded, and it says what it leaves out."""
    links, graph, summary = result.links, Graph.of(result), Summary.of(result, _MOST_FINDINGS)
    drawing, shown = lay_out(graph), galleries(result, links)
    files = {name: f"details/{stem}.csv" for name, stem in file_stems(list(result.details)).items()}
    elsewhere = {one.table for one in shown} | {k for k in _DRAWN if len(detail(result, k))}
    data = explorer_data(result, summary, drawing)
    about = {name: ABOUT_TABLES.get(name, ("", {})) for name in result.details}
    return render(
        "report.html",
        scripts=_SCRIPTS,
        title="Which series drive which",
        facts=[
            *facts_of(result),
            f"delays up to {span_text(result.max_lag, result.clock)}",
            f"method {result.method}",
        ],
        summary=summary,
        direct=tells_direct(result),
        reasons=EXPLAINED,
        drawing=drawing,
        column=lay_out(graph, narrow=True) if len(drawing.nodes) <= MOST_IN_COLUMN else None,
        position={name: position for position, name in enumerate(result.names)},
        lag_axis=lag_axis(result.clock),
        verbs={verb_of(sign) for sign in links["sign"].unique()},
        kinds=KIND_NAMES,
        notes=result.notes,
        data=data | {"galleries": [gallery.charts for gallery in shown], "palette": PALETTE},
        n_pairs=len(result.pairs),
        all_pairs="lagwise.load(DIR).pairs" if is_compact(len(result.names)) else "pairs.csv",
        same_step=page_table("same_step", result.same_step, "same_step.csv"),
        galleries=shown,
        files=files,
        probability_tables=_probability_tables(result, files.get("probability_tables", "")),
        tables=[
            (page_table(name, table, files[name], terms=about[name][1]), about[name][0])
            for name, table in result.details.items()
            if name not in elsewhere and len(table)
        ],
        record=_record(result),
    )


def notebook_html(result: ResultRecord) -> str:
    """The findings, graph and notes, with no script and no style that could reach the notebook."""
    drawing = lay_out(Graph.of(result))
    html = fragment(
        "notebook.html",
        headline=headline(result),
        summary=Summary.of(result),
        drawing=drawing,
        picture=base64.b64encode(fragment("graph.svg", drawing=drawing).encode()).decode(),
        notes=result.notes,
    )
    # A notebook would set the text between two dollar signs as mathematics.
    return html.replace("$", "<span>$</span>")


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
        "Method": ". ".join([result.method, *about_methods([result.method]).values()]),
        "Settings": settings or "none",
        "Options": f"alpha {result.alpha:g}, seed {result.seed}, on the {result.device.upper()}",
        "Adjusted where needed": ", ".join(origin.adjust) or "nothing",
        **({"Controls": listed(origin.controls, most=20)} if origin.controls else {}),
        "Versions": ", ".join(f"{name} {version}" for name, version in origin.versions.items()),
        "SHA-256 of the data": origin.input_hash,
    }
