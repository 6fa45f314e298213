"""`lagwise discover`."""

from typing import Any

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
    form: o.Output = o.Format.table,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    device: o.Device = "auto",
) -> None:
    """Find which series drive which."""
    import lagwise
    from lagwise.method.registry import build_method
    from lagwise.show.terminal import print_result

    result = lagwise.discover(
        panel,
        build_method(method, o.parse_settings(settings)),
        targets=target,
        max_lag=max_lag,
        alpha=alpha,
        seed=seed,
        adjust=o.parse_adjust(adjust),
        forbid=o.parse_forbidden(forbid),
        exogenous=exogenous,
        jobs=jobs,
        cluster=cluster,
        device=device,
    )
    print_result(result, form)
