"""An inspection at the terminal."""

import pandas as pd

from lagwise.result.inspection import InspectionRecord
from lagwise.show.terminal import print_data, print_line, print_notes, print_table
from lagwise.wording import counted, listed


def headline(inspection: InspectionRecord) -> str:
    """The data in one line."""
    panel = inspection.panel
    parts = [f"{panel.n_series:,} series", counted(panel.n_rows, "row")]
    if panel.n_trials > 1:
        parts.append(counted(panel.n_trials, "trial"))
    parts.append(f"steps of {panel.clock.describe()}" if panel.clock else "no clock")
    return ", ".join(parts) + (f" ({listed(panel.sources)})" if panel.sources else "")


def sections(inspection: InspectionRecord) -> dict[str, pd.DataFrame]:
    return {"": inspection.series.dropna(axis="columns", how="all")}


def print_inspection(inspection: InspectionRecord, form: str = "table") -> None:
    if form != "table":
        print_data(inspection.series, form)
        print_notes([*inspection.notes, *inspection.plan], stderr=True)
        return
    print_line(headline(inspection), "bold")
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
