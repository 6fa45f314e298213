"""`lagwise methods`."""

import json
from typing import Annotated

import typer

from lagwise.cli import options as o


def methods(
    name: Annotated[str | None, typer.Argument(help="Describe this one's settings.")] = None,
    form: o.Output = o.Format.table,
) -> None:
    """List the methods, or describe one and its settings."""
    import inspect
    from dataclasses import asdict

    import lagwise
    from lagwise.method.registry import build_method
    from lagwise.show.terminal import print_data, print_line, print_table

    if name is not None:
        method = build_method(name)
        for line in (inspect.getdoc(method) or "").splitlines():
            print_line(line)
        print_line("")
        print_line("Defaults:", "bold")
        for setting, value in asdict(method).items():
            print_line(
                f"  --set {setting}={value if isinstance(value, str) else json.dumps(value)}"
            )
    elif form == "table":
        print_table(lagwise.methods()[["name", "links", "summary"]])
        print_line("`lagwise methods NAME` describes a method's settings.")
    else:
        print_data(lagwise.methods(), form)
