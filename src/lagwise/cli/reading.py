"""The FILE arguments, and the options that say how to read them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lagwise.cli.values import comma_separated


def _reading(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Reading the files")


FILES = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="CSV, xlsx, Parquet, netCDF. Several join.")
]
READ_OPTIONS = {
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
    "sheet": Annotated[list[str] | None, _reading("A sheet or table. Repeatable.", "NAME")],
    "encoding": Annotated[str | None, _reading("Such as shift-jis.", "NAME")],
    "separator": Annotated[str | None, _reading("Between cells.", "CHAR")],
    "decimal": Annotated[str | None, _reading("The decimal mark: . or ,", "CHAR")],
    "date_order": Annotated[str | None, _reading("dmy, mdy or ymd.", "ORDER")],
    "categorical": Annotated[
        list[str] | None, _reading("Numbers that are codes of categories, or none.", "A,B")
    ],
    "axes": Annotated[str | None, _reading("An array's axes: trials,series,time.", "A,B")],
    "names": Annotated[list[str] | None, _reading("An array's series.", "A,B")],
    "rate": Annotated[float | None, _reading("An array's samples per second.", "HZ")],
}


def reading_keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The values of READ_OPTIONS as typed, as keywords of `lagwise.read`."""
    lists = ("columns", "time", "categorical", "names")
    return given | {name: comma_separated(given[name]) or None for name in lists}
