"""The commands that put a question to a table: run the study, then print and save its answer."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.values import comma_separated, parse_method, parse_methods
from lagwise.errors import SettingError
from lagwise.method.registry import COMPARED

_METHODS = (
    f"By default {', '.join(COMPARED)}. Settings of one alone follow its name: 'granger order=4'."
)
_SOURCES = Annotated[
    list[Path],
    typer.Argument(metavar="FILE...|DIR", help="Data, or a folder that discover --out wrote."),
]
_Several = list[str] | None


def present(
    answer: str, study: Callable[[], Any], form: str, out: Path | None, keep_rows: bool = False
) -> None:
    """`answer` names the class that `study` returns. `out` is checked before the work."""
    from lagwise.show.terminal import print_found

    if out is not None:
        from lagwise import outcomes
        from lagwise.show.page import check_study_destination

        check_study_destination(out, getattr(outcomes, answer).TABLES)
    found = study()
    if out is not None:
        found.save(out, keep_rows)
    print_found(found, form)
    say_saved(out)


def say_saved(out: Path | None) -> None:
    from lagwise.show.terminal import print_line

    if out is not None:
        print_line(f"Saved. Open {out / 'report.html'} in a browser.", stderr=True)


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
    keep_rows: o.KeepRows = False,
) -> None:
    """Find which series drive which."""
    from lagwise.show.terminal import print_found

    chosen = parse_method(method, settings)
    options |= {"stability": stability, "out": out, "keep_rows": keep_rows}
    print_found(lagwise.discover(read(), chosen, **options), form)
    say_saved(out)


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
    keep_rows: o.KeepRows = False,
) -> None:
    """Run several methods, and show where they agree."""
    chosen = parse_methods(methods or list(COMPARED), settings)
    present("Comparison", lambda: lagwise.compare(read(), chosen, **options), form, out, keep_rows)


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
    keep_rows: o.KeepRows = False,
) -> None:
    """Find the links that differ between conditions."""
    chosen = parse_method(method, settings)
    present(
        "Contrast",
        lambda: lagwise.contrast(read(carry=by), by, chosen, **options),
        form,
        out,
        keep_rows,
    )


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
    keep_rows: o.KeepRows = False,
) -> None:
    """Find how the links change over time."""
    if at and segments is not None:
        raise SettingError("Give either --segments or --at, not both.")
    chosen = parse_method(method, settings)
    boundaries = [_whole_or_text(text) for text in comma_separated(at)]
    options["segments"] = boundaries or (segments and _whole_or_text(segments))
    options |= {"within_trials": within_trials, "rerun": rerun}
    present("Evolution", lambda: lagwise.evolve(read(), chosen, **options), form, out, keep_rows)


def _whole_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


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
    forecaster: Annotated[
        str, typer.Option(metavar="NAME", help="What forecasts: regression, or lstm.")
    ] = "regression",
    folds: Annotated[int, _size("Parts that the second half of the rows is cut into.")] = 3,
    window: Annotated[int | None, _size("The longest lag of a cause. By default, chosen.")] = None,
    hidden: Annotated[int | None, _size("The LSTM's units. With the regression, adds one.")] = None,
    steps: Annotated[int, _size("The most minibatches to train the LSTM on.")] = 1200,
    settings: o.Settings = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
    keep_rows: o.KeepRows = False,
) -> None:
    """Check whether the causes that were found improve a forecast."""
    chosen = parse_methods(methods or ["auto"], settings)
    options |= {"folds": folds, "window": window, "hidden": hidden, "steps": steps}
    options["forecaster"] = forecaster
    present(
        "Forecast",
        lambda: lagwise.forecast(read(targets=target), target, chosen, **options),
        form,
        out,
        keep_rows,
    )


def _asking(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="The effects")


@o.asks_question(files=_SOURCES)
def effects(
    read: o.Reader,
    options: dict[str, Any],
    cause: Annotated[_Several, _asking("--cause", "COL", "By default each. Repeatable.")] = None,
    steps: Annotated[int, _asking("--steps", "N", "How long to follow a push.")] = 20,
    size: Annotated[
        str | None, _asking("--size", "X", "The push in the cause's units, or sd.")
    ] = None,
    order: Annotated[_Several, _asking("--order", "A,B", "Who moves first within a step.")] = None,
    bands: Annotated[
        _Several, _asking("--band", "NAME=LOW,HIGH", "Of frequency. Repeatable.")
    ] = None,
    rate: Annotated[float | None, _asking("--rate", "HZ", "Rows per second.")] = None,
    hold: Annotated[
        _Several, _asking("--hold", "COL=X,Y", "What if it is held at a value, or on a path.")
    ] = None,
    history: Annotated[
        Path | None, _asking("--history", "FILE", "For a DIR: rows for --hold and contributions.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="M", help="auto (default), a Granger test or var-lasso.")
    ] = None,
    settings: o.Settings = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
    keep_rows: o.KeepRows = False,
) -> None:
    """Show how big each effect is, how long it lasts, and by which path it goes."""
    from lagwise.studies.effects import is_saved_result

    held = {k: v[0] if len(v) == 1 else v for k, v in _numbers("--hold", hold).items()}
    options |= {
        "method": parse_method(method or "auto", settings) if method or settings else None,
        "size": size if size is None or size == "sd" else _number("--size", size),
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
        past = None if history is None else lagwise.read(history, **read.question.file_options())
        return lagwise.effects(data, cause, steps, history=past, **options)

    present("Effects", study, form, out, keep_rows)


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


@o.asks_question(only=("controls", "where", "adjust"))
def inspect(read: o.Reader, options: dict[str, Any], form: o.Output = o.Format.table) -> None:
    """Say what was read, what each series shows, and what discover would do."""
    from lagwise.cli.inspection import print_inspection

    print_inspection(lagwise.inspect(read(), **options), form)
