"""`lagwise compare`."""

from typing import Annotated, Any

import typer

from lagwise.cli import options as o

_MOST_SHOWN = 200


@o.reads_files
def compare(
    panel: Any,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--methods", "--method", metavar="A,B", help="By default auto, granger, cmlp and te."
        ),
    ] = None,
    target: o.Targets = None,
    max_lag: o.MaxLag = None,
    alpha: o.Alpha = 0.05,
    seed: o.Seed = 0,
    adjust: o.Adjustments = "all",
    forbid: o.Forbidden = None,
    exogenous: o.Exogenous = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
) -> None:
    """Run several methods, and show where they agree."""
    import lagwise
    from lagwise.show import terminal

    if out is not None:
        from lagwise.show.compare import TABLES
        from lagwise.show.study_page import check_study_destination

        check_study_destination(out, TABLES)
    comparison = lagwise.compare(
        panel,
        o.comma_separated(methods),
        **o.question(target, max_lag, alpha, seed, adjust, forbid, exogenous),
        jobs=jobs,
        cluster=cluster,
    )
    if out is not None:
        comparison.save(out)
    if form != "table":
        terminal.print_data(comparison.pairs, form)
    else:
        terminal.print_line(comparison.headline(), "bold")
        if len(comparison.links):
            terminal.print_table(comparison.links.head(_MOST_SHOWN))
    terminal.print_notes(comparison.notes, stderr=form != "table")
