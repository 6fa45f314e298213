"""`lagwise evolve`."""

from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.output import present
from lagwise.cli.values import comma_separated, parse_method
from lagwise.errors import SettingError


@o.asks_question(without=("population",))
def evolve(
    read: o.Reader,
    options: dict[str, Any],
    method: o.MethodName = "auto",
    segments: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="How many equal segments; or trials, for one each; or detect, to cut where "
            "links change. By default, chosen.",
        ),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Cut at these times on the clock, or at these rows."),
    ] = None,
    within_trials: Annotated[
        bool, typer.Option("--within-trials", help="Follow the links in the course of a trial.")
    ] = False,
    rerun: Annotated[
        bool | None,
        typer.Option(help="Run the method afresh on each segment. By default, for all but auto."),
    ] = None,
    settings: o.Settings = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
) -> None:
    """Find how the links change over time."""
    if at and segments is not None:
        raise SettingError("Give either --segments or --at, not both.")
    chosen = parse_method(method, settings)
    boundaries = [_whole_or_text(text) for text in comma_separated(at)]
    options["segments"] = boundaries or (segments and _whole_or_text(segments))
    options |= {"within_trials": within_trials, "rerun": rerun}
    present("evolve", lambda: lagwise.evolve(read(), chosen, **options), form, out)


def _whole_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text
