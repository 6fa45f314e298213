"""`lagwise discover`."""

from typing import Annotated, Any

import typer

from lagwise.cli import options as o


@o.reads_files
def discover(
    panel: Any,
    method: o.MethodName = "auto",
    target: o.Targets = None,
    max_lag: o.MaxLag = None,
    alpha: o.Alpha = 0.05,
    seed: o.Seed = 0,
    settings: o.Settings = None,
    adjust: o.Adjustments = "all",
    forbid: o.Forbidden = None,
    exogenous: o.Exogenous = None,
    stability: Annotated[
        int, typer.Option(metavar="N", help="See how often each link recurs in N resamples.")
    ] = 0,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    device: o.Device = "auto",
) -> None:
    """Find which series drive which."""
    import lagwise
    from lagwise.method.registry import build_method
    from lagwise.show.terminal import print_line, print_result

    result = lagwise.discover(
        panel,
        build_method(method, o.parse_settings(settings)),
        **o.question(target, max_lag, alpha, seed, adjust, forbid, exogenous),
        stability=stability,
        out=out,
        jobs=jobs,
        cluster=cluster,
        device=device,
    )
    print_result(result, form)
    if out is not None:
        print_line(f"Saved. Open {out / 'report.html'} in a browser.", stderr=True)
