"""The command that says where to look after an incident."""

from typing import Annotated, Any

import typer

import lagwise
from lagwise.cli import options as o
from lagwise.cli.studies import present

_SINCE = "About when it began: a time, or a row number from 0. By default it is found."


# Only the reading options: its one target is not the `targets` of a question.
@o.asks_question(only=("targets",), without=("targets",))
def explain(
    read: o.Reader,
    options: dict[str, Any],
    since: Annotated[str | None, typer.Option(metavar="T", help=_SINCE)] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The symptom, such as a latency that rose.")
    ] = None,
    form: o.Output = o.Format.table,
    out: o.OutFolder = None,
    keep_rows: o.KeepRows = False,
) -> None:
    """Find which series went wrong first in an incident."""
    options |= read.question.file_options()
    options |= {k: getattr(read.question, k) for k in ("columns", "time", "trial")}
    present(
        "Explanation",
        lambda: lagwise.explain(read.files, since, target, **options),
        form,
        out,
        keep_rows,
    )
