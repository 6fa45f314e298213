"""`lagwise compare`."""

from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.output import present
from lagwise.cli.values import parse_methods
from lagwise.method.registry import COMPARED

_METHODS = (
    f"By default {', '.join(COMPARED)}. Settings of one alone follow its name: 'granger order=4'."
)


@o.asks_question()
def compare(
    read: o.Reader,
    options: dict[str, Any],
    methods: Annotated[
        list[str] | None, typer.Option("--methods", "--method", metavar="A,B", help=_METHODS)
    ] = None,
    settings: o.Settings = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
) -> None:
    """Run several methods, and show where they agree."""
    chosen = parse_methods(methods or list(COMPARED), settings)
    present("compare", lambda: lagwise.compare(read(), chosen, **options), form, out)
