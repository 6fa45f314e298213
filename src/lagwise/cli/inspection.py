"""An inspection at the terminal."""

from lagwise.show.terminal import print_data, print_line, print_notes, print_table
from lagwise.studies.inspect import Inspection


def print_inspection(inspection: Inspection, form: str = "table") -> None:
    if form != "table":
        print_data(inspection.series, form)
        print_notes([*inspection.notes, *inspection.plan], stderr=True)
        return
    print_line(inspection.headline(), "bold")
    # The plan says the treatments in fewer words.
    table = inspection.series.drop(columns="treatment").dropna(axis="columns", how="all")
    if not table["missing"].any():
        table = table.drop(columns=["missing", "longest_gap"])
    if (table["kind"] == "continuous").all():
        table = table.drop(columns="kind")
    print_table(table)
    if inspection.notes:
        print_line("What was read", "bold")
        print_notes(inspection.notes)
    print_line("What discover would do", "bold")
    print_notes(inspection.plan)
