"""The record of how the links differ between conditions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lagwise.engine.analysis import Analysis
from lagwise.heterogeneity.conditions import Conditions
from lagwise.method.base import Table
from lagwise.result.discovery import ResultRecord
from lagwise.result.tables import named_frame
from lagwise.wording import counted, listed


@dataclass(frozen=True, eq=False, repr=False)
class ContrastRecord:
    """The links that differ between conditions.

    Attributes
    ----------
    differences : DataFrame
        A row for each pair of numeric series, surest difference first: cause, effect, selected,
        p_value, q_value, the `lag`, and `slope_NAME` for each condition, in the user's units.
        For two conditions, also the second less the first as `difference`, with its 95% interval.
    slopes : DataFrame
        The slope of each link in each condition and trial.
    conditions : DataFrame
        The rows and trials of each condition.
    by : str
        What tells the conditions apart.
    design : str
        "paired" or "unpaired" if the trial is the unit, else "rows".
    overall : Result
        The method's result on the whole table.
    """

    differences: pd.DataFrame
    slopes: pd.DataFrame
    conditions: pd.DataFrame
    by: str
    design: str
    notes: list[str]
    overall: ResultRecord

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        conditions: Conditions,
        differences: Table,
        slopes: Table,
        overall: ResultRecord,
    ) -> Self:
        panel = analysis.panel
        unit = panel.trial if conditions.design == "rows" else conditions.unit
        members = [unit[conditions.code == code] for code in range(len(conditions.names))]
        sizes = {"rows": list(map(len, members)), "trials": [len(np.unique(k)) for k in members]}
        notes = [
            *panel.notes,
            *overall.preparation.notes,
            _design_note(conditions, sizes["trials"]),
        ]
        notes.append("Only slopes are compared: a link without one, such as a U-shape, is not.")
        return cls(
            differences=named_frame(differences, analysis.nodes.labels),
            slopes=named_frame(slopes, panel.labels),
            conditions=pd.DataFrame({"condition": conditions.names, **sizes}),
            by=conditions.label,
            design=conditions.design,
            notes=notes,
            overall=overall,
        )

    @property
    def links(self) -> pd.DataFrame:
        """The selected rows of `differences`."""
        return self.differences[self.differences["selected"]].reset_index(drop=True)


def _design_note(conditions: Conditions, trials: list[int]) -> str:
    if conditions.design == "paired":
        return "The trial is the unit: each one that has every condition is compared with itself."
    if conditions.design == "unpaired":
        each = [
            f"{counted(n, 'trial')} of {name}"
            for n, name in zip(trials, conditions.names, strict=True)
        ]
        return f"The trial is the unit: {listed(each)}."
    few = " There are too few trials to be the unit, so this says nothing of other trials."
    return "The row is the unit." + few * (max(trials) > 1 or sum(trials) > len(trials))
