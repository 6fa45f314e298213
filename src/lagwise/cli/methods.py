"""`lagwise methods`."""

import json
from typing import Annotated

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.method.registry import METHODS, build_method


def methods(
    name: Annotated[str | None, typer.Argument(help="Describe this one's settings.")] = None,
    form: o.Output = o.Format.table,
) -> None:
    """List the methods, or describe one and its settings."""
    if name is None and form == "table":
        # From the registry alone, so that no method is imported.
        width = max(map(len, METHODS))
        for known, entry in METHODS.items():
            typer.echo(f"{known:<{width}}  {entry.links:<11}  {entry.summary}")
        typer.echo("\n`lagwise methods NAME` describes a method's settings.")
        return
    import inspect
    from dataclasses import asdict

    from lagwise.method.description import inherited_settings
    from lagwise.show.terminal import print_data, print_line

    if name is not None:
        method = build_method(name)
        for line in [
            *(inspect.getdoc(method) or "").splitlines(),
            *inherited_settings(type(method)),
        ]:
            print_line(line)
        print_line("Defaults:", "bold", spaced=True)
        for setting, value in asdict(method).items():
            typed = value if isinstance(value, str) else json.dumps(value)
            print_line(f"  --set {setting}={typed}")
    else:
        print_data(lagwise.methods(), form)
