"""`lagwise forecast`."""

from typing import Annotated, Any

import typer

from lagwise.cli import options as o


def _size(help: str) -> Any:
    return typer.Option(metavar="N", help=help, rich_help_panel="The forecasts")


@o.reads_files
def forecast(
    panel: Any,
    target: Annotated[str, typer.Option(metavar="COL", help="The series to forecast.")],
    methods: Annotated[
        list[str] | None,
        typer.Option("--methods", "--method", metavar="A,B", help="By default auto."),
    ] = None,
    folds: Annotated[int, _size("Parts that the second half of the rows is cut into.")] = 3,
    window: Annotated[int | None, _size("Rows that the LSTM reads. By default 24.")] = None,
    hidden: Annotated[int, _size("The LSTM's units.")] = 32,
    steps: Annotated[int, _size("The most minibatches to train on.")] = 1200,
    max_lag: o.MaxLag = None,
    alpha: o.Alpha = 0.05,
    seed: o.Seed = 0,
    settings: o.Settings = None,
    adjust: o.Adjustments = "all",
    forbid: o.Forbidden = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
    jobs: o.Jobs = None,
    device: o.Device = "auto",
) -> None:
    """Check whether the causes that were found improve a forecast."""
    from lagwise.method.registry import build_method
    from lagwise.show import terminal
    from lagwise.studies.forecast import forecast

    if out is not None:
        from lagwise.show.forecast import TABLES
        from lagwise.show.study_page import check_study_destination

        check_study_destination(out, TABLES)
    names = o.comma_separated(methods) or ["auto"]
    check = forecast(
        panel,
        target,
        [build_method(name, o.parse_settings(settings)) for name in names],
        folds=folds,
        window=window,
        hidden=hidden,
        steps=steps,
        max_lag=max_lag,
        alpha=alpha,
        seed=seed,
        adjust=o.parse_adjust(adjust),
        forbid=o.parse_forbidden(forbid),
        jobs=jobs,
        device=device,
    )
    if out is not None:
        check.save(out)
    if form == "table":
        terminal.print_line(check.headline(), "bold")
        terminal.print_table(check.errors)
    else:
        terminal.print_data(check.errors, form)
    terminal.print_notes(check.notes, stderr=form != "table")
