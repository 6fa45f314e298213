"""`lagwise discover`."""

from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.output import say_saved
from lagwise.cli.values import parse_method


@o.asks_question()
def discover(
    read: o.Reader,
    options: dict[str, Any],
    method: o.MethodName = "auto",
    settings: o.Settings = None,
    stability: Annotated[
        int, typer.Option(metavar="N", help="See how often each link recurs in N resamples.")
    ] = 0,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
) -> None:
    """Find which series drive which."""
    from lagwise.show.terminal import print_result

    chosen = parse_method(method, settings)
    print_result(lagwise.discover(read(), chosen, stability=stability, out=out, **options), form)
    say_saved(out)
