"""`lagwise evolve`."""

from typing import Annotated, Any

import typer

from lagwise.cli import options as o
from lagwise.errors import SettingError


@o.reads_files
def evolve(
    panel: Any,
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
    target: o.Targets = None,
    max_lag: o.MaxLag = None,
    alpha: o.Alpha = 0.05,
    seed: o.Seed = 0,
    settings: o.Settings = None,
    adjust: o.Adjustments = "all",
    forbid: o.Forbidden = None,
    exogenous: o.Exogenous = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    device: o.Device = "auto",
) -> None:
    """Find how the links change over time."""
    import lagwise
    from lagwise.method.registry import build_method
    from lagwise.show.evolve import TABLES, print_evolution

    if at and segments is not None:
        raise SettingError("Give either --segments or --at, not both.")
    if out is not None:
        from lagwise.show.study_page import check_study_destination

        check_study_destination(out, TABLES)
    boundaries = [_whole_or_text(text) for text in o.comma_separated(at)]
    evolution = lagwise.evolve(
        panel,
        build_method(method, o.parse_settings(settings)),
        segments=boundaries or (segments and _whole_or_text(segments)),
        within_trials=within_trials,
        **o.question(target, max_lag, alpha, seed, adjust, forbid, exogenous),
        jobs=jobs,
        cluster=cluster,
        device=device,
    )
    if out is not None:
        evolution.save(out)
    print_evolution(evolution, form)


def _whole_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text
