"""The record of a look at the data."""

from dataclasses import dataclass

import pandas as pd

from lagwise.data import Panel


@dataclass(frozen=True, eq=False, repr=False)
class InspectionRecord:
    """What was read, and what `discover` would do with it.

    Attributes
    ----------
    series : DataFrame
        A row for each: series, kind, values, missing, longest_gap, min, max, trend, season,
        shifts, stationarity, and the treatment that `discover` would give it.
    notes : list of str
        What was done while reading.
    plan : list of str
        What `discover` would do, or why it would stop.
    ready : bool
        Whether `discover` would run.
    panel : Panel
        The data as read, which `discover` accepts.
    """

    series: pd.DataFrame
    notes: list[str]
    plan: list[str]
    ready: bool
    panel: Panel
