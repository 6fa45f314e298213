"""`lagwise inspect`."""

from typing import Any

from lagwise.cli import options as o


@o.reads_files
def inspect(panel: Any, adjust: o.Adjustments = "all", form: o.Output = o.Format.table) -> None:
    """Say what was read, what each series shows, and what discover would do."""
    from lagwise.show.inspection import print_inspection
    from lagwise.studies import inspect as study

    print_inspection(study.inspect(panel, adjust=o.parse_adjust(adjust)), form)
