"""`lagwise forecast`."""

from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.output import present
from lagwise.cli.values import parse_methods


def _size(help: str) -> Any:
    return typer.Option(metavar="N", help=help, rich_help_panel="The forecasts")


@o.asks_question(without=("targets", "population"))
def forecast(
    read: o.Reader,
    options: dict[str, Any],
    target: Annotated[str, typer.Option(metavar="COL", help="The series to forecast.")],
    methods: Annotated[
        list[str] | None,
        typer.Option("--methods", "--method", metavar="A,B", help="By default auto."),
    ] = None,
    folds: Annotated[int, _size("Parts that the second half of the rows is cut into.")] = 3,
    window: Annotated[int | None, _size("Rows that a forecast reads. By default 24.")] = None,
    hidden: Annotated[int | None, _size("Add an LSTM with this many units.")] = None,
    steps: Annotated[int, _size("The most minibatches to train the LSTM on.")] = 1200,
    settings: o.Settings = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
) -> None:
    """Check whether the causes that were found improve a forecast."""
    chosen = parse_methods(methods or ["auto"], settings)
    options |= {"folds": folds, "window": window, "hidden": hidden, "steps": steps}
    present(
        "forecast",
        lambda: lagwise.forecast(read(targets=target), target, chosen, **options),
        form,
        out,
    )
