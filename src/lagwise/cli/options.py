"""Options that several commands share."""

import inspect
import json
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lagwise.errors import SettingError

if TYPE_CHECKING:
    from lagwise.data import Panel


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def _reading(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Reading the files")


def _computing(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Where to compute")


MethodName = Annotated[str, typer.Option(metavar="M", help="See `lagwise methods`.")]
Targets = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Look only for its causes. Repeatable.")
]
MaxLag = Annotated[
    int | None, typer.Option(metavar="N", help="Longest delay, in rows. By default, chosen.")
]
Alpha = Annotated[float, typer.Option(metavar="A", help="Share of the links that may be false.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every random choice.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting. Repeatable.")
]
Adjustments = Annotated[
    str,
    typer.Option(
        metavar="A,B",
        help="What to treat where the data show it: all, none, or any of trends, seasons, "
        "shifts, trial-levels and unit-roots.",
    ),
]
Forbidden = Annotated[
    list[str] | None, typer.Option(metavar="CAUSE,EFFECT", help="Known not to be a link.")
]
Exogenous = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A series that no other drives.")
]
Output = Annotated[Format, typer.Option("--format", help="csv and json print only data.")]
OutFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the tables and report.html here.")
]
Jobs = Annotated[int | None, _computing("Cores to use. By default, all.", "N")]
Cluster = Annotated[str | None, _computing("A Dask scheduler to fit on.", "ADDRESS")]
Device = Annotated[str, _computing("auto, cpu or gpu, for the neural methods.", "D")]

_FILES = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="CSV, TSV, xlsx or Parquet. Several join.")
]
_READ_OPTIONS = {
    "columns": Annotated[list[str] | None, _reading("Use only these series.", "A,B")],
    "time": Annotated[list[str] | None, _reading("The clock's column or columns, or none.", "COL")],
    "trial": Annotated[
        str | None, _reading("The column that names each trial; file; none.", "COL")
    ],
    "missing": Annotated[
        list[str] | None, _reading("A missing-value code, or none. Repeatable.", "CODE")
    ],
    "layout": Annotated[str | None, _reading("wide, long, or across (time in columns).", "L")],
    "resample": Annotated[str | None, _reading("Coarser steps: 6h, day, month:sum.", "STEP")],
    "sheet": Annotated[list[str] | None, _reading("A workbook's sheet. Repeatable.", "NAME")],
    "encoding": Annotated[str | None, _reading("Such as shift-jis.", "NAME")],
    "separator": Annotated[str | None, _reading("Between cells.", "CHAR")],
    "decimal": Annotated[str | None, _reading("The decimal mark: . or ,", "CHAR")],
    "date_order": Annotated[str | None, _reading("dmy, mdy or ymd.", "ORDER")],
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the FILE arguments and the reading options, in place of its `panel`."""
    own = list(inspect.signature(command).parameters.values())[1:]
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter("files", keyword, annotation=_FILES),
        *(parameter.replace(kind=keyword) for parameter in own),
        *(
            inspect.Parameter(k, keyword, default=None, annotation=v)
            for k, v in _READ_OPTIONS.items()
        ),
    ]

    @wraps(command)
    def run(files: list[Path], **options: Any) -> None:
        reading = {name: options.pop(name) for name in _READ_OPTIONS}
        command(_read(files, reading, options.get("target")), **options)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _read(files: list[Path], reading: dict[str, Any], target: str | list[str] | None) -> "Panel":
    from lagwise.data import read

    for name in ("columns", "time"):
        reading[name] = comma_separated(reading[name]) or None
    return read(*files, targets=[target] if isinstance(target, str) else target, **reading)


def comma_separated(values: list[str] | None) -> list[str]:
    """The items of "a,b" values. An item with a comma of its own goes in double quotes."""
    import csv

    rows = csv.reader((value.replace("\n", " ") for value in values or []), skipinitialspace=True)
    return [item for row in rows for item in row if item]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON if it can be, a list if it has commas, else text."""
    settings = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SettingError(f"--set takes NAME=VALUE, such as order=2, not {assignment!r}.")
        settings[name.strip().replace("-", "_")] = _parse_value(value.strip())
    return settings


def _parse_value(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        items = comma_separated([text])
        return [_parse_value(item) for item in items] if len(items) > 1 else text


def parse_adjust(text: str) -> bool | list[str]:
    words = {"all": True, "true": True, "none": False, "false": False}
    return words.get(text.lower(), comma_separated([text]))


def question(
    target: list[str] | None,
    max_lag: int | None,
    alpha: float,
    seed: int,
    adjust: str,
    forbid: list[str] | None,
    exogenous: list[str] | None,
) -> dict[str, Any]:
    """The options that say what is asked, as the keywords of `discover`."""
    return {
        "targets": target,
        "max_lag": max_lag,
        "alpha": alpha,
        "seed": seed,
        "adjust": parse_adjust(adjust),
        "forbid": parse_forbidden(forbid),
        "exogenous": exogenous,
    }


def parse_forbidden(pairs: list[str] | None) -> list[Any]:
    return [tuple(comma_separated([pair])) for pair in pairs or []]
