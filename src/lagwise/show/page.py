"""What all pages share, and the folder of a study other than discover."""

from __future__ import annotations

import base64
import hashlib
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from lagwise import __version__
from lagwise.result import Result
from lagwise.result.folder import Folder, check_folder, file_stems, write_folder
from lagwise.show.phrases import defined
from lagwise.spreadsheet import to_csv
from lagwise.text import cell_text, name_text, visible
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MOST_ROWS, _MOST_COLUMNS = 300, 40
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LARGEST_DRAWING = 1_000_000


@dataclass(frozen=True)
class PageTable:
    """The first rows of a frame. Each cell is its text and, for a number, the value to sort by."""

    title: str
    columns: list[tuple[str, bool]]
    rows: list[list[tuple[str, str]]]
    left_out: str
    terms: dict[str, str]


def page_table(
    name: str,
    frame: pd.DataFrame,
    whole: str,
    most: int = _MOST_ROWS,
    terms: Mapping[str, str] | None = None,
) -> PageTable:
    """`frame` for a page. `whole` says where all of it is, and `terms` what its columns mean."""
    shown = frame.iloc[:most, :_MOST_COLUMNS]
    numeric = [dtype.kind in "iuf" for dtype in shown.dtypes]
    rows = [
        [
            (cell_text(value), str(value) if is_number and pd.notna(value) else "")
            for value, is_number in zip(row, numeric, strict=True)
        ]
        for row in shown.itertuples(index=False, name=None)
    ]
    parts = [
        f"{kept:,} of {size:,} {noun}"
        for kept, size, noun in zip(shown.shape, frame.shape, ("rows", "columns"), strict=True)
        if kept < size
    ]
    left_out = f"These are the first {' and '.join(parts)}. All are in {whole}." if parts else ""
    columns = list(zip(map(visible, shown.columns), numeric, strict=True))
    return PageTable(heading(name), columns, rows, left_out, defined(shown.columns, terms))


def facts_of(result: Result) -> list[str]:
    """What was analysed, for the top of a page."""
    origin = result.provenance
    return [
        *input_named(origin.sources),
        f"{len(result.names):,} series",
        counted(origin.rows, "row"),
        *([counted(origin.trials, "trial")] if origin.trials > 1 else []),
    ]


def input_named(sources: tuple[str, ...]) -> list[str]:
    return [listed(sources, most=3)] if sources else []


def heading(name: str) -> str:
    """ "penalty_path" as "Penalty path"."""
    words = name.replace("_", " ") if name.isidentifier() else name
    return words[:1].upper() + words[1:]


def render(template: str, scripts: tuple[str, ...] = (), **values: Any) -> str:
    """A page with its style and `scripts` inside it. No other script can run in it."""
    script = "\n".join(_asset(name) for name in scripts)
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = Markup(f"{_POLICY}; script-src 'sha256-{allowed}'")
    return fragment(template, script=Markup(script), policy=policy, version=__version__, **values)


def fragment(template: str, **values: Any) -> str:
    """A template of assets/, with all of `values` escaped."""
    return _environment().get_template(template).render(**values)


@cache
def _asset(name: str) -> str:
    return (files("lagwise.show") / "assets" / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        visible=visible, name=name_text, counted=counted, count="{:,}".format
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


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
