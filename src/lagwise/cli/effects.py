"""`lagwise effects`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.output import present
from lagwise.cli.values import comma_separated, parse_method
from lagwise.errors import SettingError

_SOURCES = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...|DIR", help="Data, or a folder that discover --out wrote."),
]
_Several = list[str] | None


def _asking(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="The effects")


@o.asks_question(files=_SOURCES)
def effects(
    read: o.Reader,
    options: dict[str, Any],
    cause: Annotated[_Several, _asking("--cause", "COL", "By default each. Repeatable.")] = None,
    steps: Annotated[int, _asking("--steps", "N", "How long to follow a push.")] = 20,
    size: Annotated[str, _asking("--size", "X", "The push in the cause's units, or sd.")] = "1",
    order: Annotated[_Several, _asking("--order", "A,B", "Who moves first within a step.")] = None,
    bands: Annotated[
        _Several, _asking("--band", "NAME=LOW,HIGH", "Of frequency. Repeatable.")
    ] = None,
    rate: Annotated[float | None, _asking("--rate", "HZ", "Rows per second.")] = None,
    hold: Annotated[
        _Several, _asking("--hold", "COL=X,Y", "What if it is held at a value, or on a path.")
    ] = None,
    history: Annotated[
        Path | None, _asking("--history", "FILE", "The rows that --hold goes on from, for a DIR.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="M", help="auto (default), a Granger test or var-lasso.")
    ] = None,
    settings: o.Settings = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
) -> None:
    """Show how big each effect is, how long it lasts, and by which path it goes."""
    from lagwise.studies.effects import is_saved_result

    held = {k: v[0] if len(v) == 1 else v for k, v in _numbers("--hold", hold).items()}
    options |= {
        "method": parse_method(method or "auto", settings) if method or settings else None,
        "size": size if size == "sd" else _number("--size", size),
        "order": comma_separated(order),
        "bands": _numbers("--band", bands) or None,
        "rate": rate,
        "hold": held or None,
    }

    def study() -> Any:
        data: Any = read.files[0]
        if len(read.files) == 1 and is_saved_result(data):
            options.update(columns=read.question.columns, where=read.question.where)
        else:
            data = read()
        past = None if history is None else lagwise.read(history, **read.reading)
        return lagwise.effects(data, cause, steps, history=past, **options)

    present("effects", study, form, out)


def _numbers(flag: str, assignments: list[str] | None) -> dict[str, list[float]]:
    found = {}
    for assignment in assignments or []:
        name, _, values = assignment.rpartition("=")
        if not name:
            raise SettingError(f"{flag} takes a name, = and numbers, not {assignment!r}.")
        found[name] = [_number(flag, value) for value in values.split(",")]
    return found


def _number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise SettingError(f"{flag} takes numbers, and {text!r} is not one.") from None
