"""`lagwise contrast`."""

from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.output import present
from lagwise.cli.values import parse_method


@o.asks_question(without=("population",))
def contrast(
    read: o.Reader,
    options: dict[str, Any],
    by: Annotated[
        str, typer.Option(metavar="COL", help="The column of conditions; or season, month, ...")
    ],
    method: o.MethodName = "auto",
    settings: o.Settings = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
) -> None:
    """Find the links that differ between conditions."""
    chosen = parse_method(method, settings)
    present("contrast", lambda: lagwise.contrast(read(carry=by), by, chosen, **options), form, out)
