"""What all pages share: the templates, tables, and a policy that forbids any request."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from lagwise import __version__
from lagwise.result import ResultRecord
from lagwise.show.glossary import defined
from lagwise.show.text import cell_text, name_text, visible
from lagwise.wording import counted, listed

_MOST_ROWS, _MOST_COLUMNS = 300, 40
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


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


def facts_of(result: ResultRecord) -> list[str]:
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
