"""The folder of a study other than discover: a CSV for each table, and one offline page."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from lagwise.result.folder import Folder, check_folder, write_folder
from lagwise.result.manifest import file_stems
from lagwise.show.page import facts_of as facts_of
from lagwise.show.page import heading, page_table, render
from lagwise.spreadsheet import to_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGEST_DRAWING = 1_000_000


def check_study_destination(folder: Folder, tables: Iterable[str] = ()) -> None:
    """Raise a StorageError now if a study with these `tables` could not be saved in `folder`."""
    names = _csv_names(tables)
    check_folder(folder, _kind(names), ["report.html", *names.values()])


def save_study(
    folder: Folder,
    *,
    title: str,
    findings: Sequence[str],
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[str, Figure],
    notes: Sequence[str],
    facts: Sequence[str] = (),
    terms: Mapping[str, str] | None = None,
    legend: Mapping[str, str] | None = None,
    reworded: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """Write NAME.csv for each table, and report.html, as safely as `Result.save` does.

    The keys of `tables` and `figures` become headings. A named index is written as columns.
    `facts` name the input, `terms` say what the study's own columns mean, and `legend` what the
    words of the findings do. The first finding is the headline. `reworded` tables stand on the
    page in place of those with their names.
    """
    names = _csv_names(tables)
    flat = {name: _with_index(table) for name, table in tables.items()}
    shown = flat | dict(reworded or {})
    page = render(
        "study.html",
        scripts=("tables.js",),
        title=title,
        facts=facts,
        findings=findings,
        legend=legend or {},
        figures=[(heading(name), _picture(figure)) for name, figure in figures.items()],
        tables=[page_table(k, table, names[k], terms=terms) for k, table in shown.items()],
        notes=notes,
    )
    texts = {names[name]: to_csv(table) for name, table in flat.items()} | {"report.html": page}
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    write_folder(folder, _kind(names), files, {"title": title, "notes": list(notes)})


def _kind(tables: Iterable[str]) -> str:
    """A study is known by its first table, so that a forecast never replaces a comparison."""
    return ":".join(["study", *list(tables)[:1]])


def _csv_names(tables: Iterable[str]) -> dict[str, str]:
    return {name: f"{stem}.csv" for name, stem in file_stems(list(tables)).items()}


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    named = any(name is not None for name in table.index.names)
    return table.reset_index(allow_duplicates=True) if named else table


def _picture(figure: Figure) -> str:
    """The figure as a data address: a drawing whose text the browser sets, or pixels if smaller."""
    from matplotlib import rc_context

    def saved(form: str, **options: object) -> bytes:
        content = io.BytesIO()
        figure.savefig(content, format=form, **options)  # type: ignore[arg-type]
        return content.getvalue()

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        kind, content = "svg+xml", saved("svg", metadata={"Date": None, "Creator": None})
    if len(content) > _LARGEST_DRAWING:
        kind, content = "png", saved("png", dpi=170)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
