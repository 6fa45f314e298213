"""Which links differ between conditions."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lagwise.arrays import Table
from lagwise.engine.analysis import Analysis, analyse
from lagwise.engine.question import Question
from lagwise.engine.verdict import decide
from lagwise.errors import SettingError
from lagwise.heterogeneity.conditions import Conditions, judge_differences
from lagwise.method.base import Method
from lagwise.method.registry import resolve_method
from lagwise.result.answer import Report
from lagwise.result.assemble import result_of
from lagwise.result.discovery import Result
from lagwise.result.tables import named_frame
from lagwise.show.colours import INK, PALETTE
from lagwise.show.phrases import evidence_text, interval_text, left_unsaid, measures_of, when_text
from lagwise.studies.options import takes_question
from lagwise.text import cell_text
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


NOT_TAKEN = ("population",)
_MOST_DRAWN, _MOST_SAID = 12, 10


@takes_question(NOT_TAKEN)
def contrast(data: Any, by: Any, method: str | Method = "auto", **options: Any) -> Contrast:
    """Find the links whose slope differs between groups of trials, or of rows.

    Where there are trials, each gives one slope in each of its conditions, and their scatter is
    the yardstick. The test is paired if the trials have every condition.

    Parameters
    ----------
    data
        Anything that `discover` takes.
    by
        The column that holds the condition, or a part of the calendar such as "season"; or a
        label for each trial, or for each row.
    method : str or Method
        It finds the links of the whole table, given which each slope is estimated.
    **options

    Returns
    -------
    Contrast

    References
    ----------
    Cochran (1954). The combination of estimates from different experiments. Biometrics 10, 101-129.

    Genovese, Roeder and Wasserman (2006). False discovery control with p-value weighting.
    Biometrika 93, 509-524.

    Examples
    --------
    >>> import lagwise
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> task = np.arange(400) >= 200
    >>> data = np.column_stack([x, task * np.roll(x, 1) + noise])
    >>> found = lagwise.contrast(data, by=np.where(task, "task", "rest"))
    >>> found.links[["cause", "effect", "difference"]].round()
      cause effect  difference
    0    x0     x1         1.0
    """
    method, question = resolve_method(method), Question.of(options, NOT_TAKEN)
    if by is None:
        raise SettingError("by must name the column of conditions, such as by='condition'.")
    with analyse(data, question, [method], carry=None if np.ndim(by) else by) as analysis:
        conditions = Conditions.of(analysis.panel, by)
        overall = decide(analysis, method)
        differences, slopes = judge_differences(overall, conditions)
        whole = result_of(analysis, overall)
        return Contrast.of(analysis, conditions, differences, slopes, whole)


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Report):
    """The links that differ between conditions.

    Attributes
    ----------
    differences : DataFrame
        A row for each pair of numeric series, surest difference first: cause, effect, selected,
        p_value, q_value, the `lag`, and `slope_NAME` for each condition, in the user's units.
        For two conditions, also the second minus the first as `difference`, with its 95% interval.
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
    overall: Result

    TABLES = ("differences", "conditions", "slopes")
    DATA = "differences"

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        conditions: Conditions,
        differences: Table,
        slopes: Table,
        overall: Result,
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

    def headline(self) -> str:
        found = len(self.links)
        verdict = (
            f"{counted(found, 'link')} differ{'s' * (found == 1)}" if found else "No link differs"
        )
        return (
            f"{verdict} by {self.by} ({listed(list(self.conditions['condition']))}), among "
            f"{counted(len(self.differences), 'pair')}"
        )

    def sentences(self) -> dict[str, list[str]]:
        names, said = list(self.conditions["condition"]), []
        measures = measures_of(self.overall)
        for link in self.links.head(_MOST_SAID).to_dict("records"):
            cause, effect = measures[link["cause"]], measures[link["effect"]]
            changes = {name: effect.plain(cause.step * link[f"slope_{name}"]) for name in names}
            each = [
                f"{effect.amount('+' * (change > 0) + cell_text(change))} for {name}"
                for name, change in changes.items()
                if pd.notna(change)
            ]
            when = when_text(link["lag"], self.overall.clock)
            text = f"A{cause.change()[1:]} changes {effect.name} {when} by {listed(each, 12)}"
            if pd.notna(link.get("difference")):
                sizes = (cause.step * link[f"difference{end}"] for end in ("", "_low", "_high"))
                text += f". The difference, {names[1]} minus {names[0]}, is {interval_text(*sizes)}"
                text += " in log points" * effect.logged
            evidence = evidence_text(link["q_value"], " of a difference")
            said.append(f"{text}. {evidence.capitalize()}.")
        return {"": [*said, *left_unsaid(len(self.links), _MOST_SAID, "link")]}

    def sections(self) -> dict[str, pd.DataFrame]:
        links = self.links.drop(columns=["selected", "p_value"])
        return {"Differences": links} if len(links) > _MOST_SAID else {}

    def plot(self) -> Figure:
        """The links that differ, or else the likeliest: each condition's slope and trials."""
        from lagwise.show.style import label, new_figure

        shown = (self.links if len(self.links) else self.differences[:3])[:_MOST_DRAWN]
        names, slopes = list(self.conditions["condition"]), self.slopes
        arrows = slopes["cause"].astype(str) + " → " + slopes["effect"].astype(str)
        figure = new_figure(7, 0.4 + max(len(shown), 1) * (0.75 + 0.22 * len(names)))
        panels = figure.subplots(max(len(shown), 1), squeeze=False)[:, 0]
        for axes, link in zip(panels, shown.to_dict("records"), strict=False):
            own = slopes[arrows == link.get("members", f"{link['cause']} → {link['effect']}")]
            places = own["condition"].map(names.index)
            axes.axvline(0, color=INK, linewidth=0.6)
            axes.scatter(own["slope"], places, s=14, color=PALETTE[0], alpha=0.45, linewidth=0)
            means = [link[f"slope_{name}"] for name in names]
            axes.scatter(means, np.arange(len(names)), marker="|", s=220, color=INK)
            axes.set_yticks(range(len(names)), [label(name, 20) for name in names])
            axes.set_ylim(len(names) - 0.4, -0.6)
            verdict = "" if link["selected"] else ": no clear difference"
            title = f"{label(link['cause'])} → {label(link['effect'])}, lag {link['lag']}{verdict}"
            axes.set_title(title, fontsize=10, loc="left")
        panels[-1].set_xlabel("slope (bar: mean; dots: trials)")
        if len(shown) < len(self.links):
            figure.suptitle(f"The surest {len(shown)} of {len(self.links):,} differences", size=9)
        return figure

    def _write(self, folder: str | PathLike[str]) -> None:
        from lagwise.show.page import facts_of, save_study

        names = list(self.conditions["condition"])
        terms = {
            f"slope_{k}": f"the change in the effect per unit of the cause, in {k}" for k in names
        }
        save_study(
            folder,
            title=f"How the links differ by {self.by}",
            facts=facts_of(self.overall),
            findings=[self.headline(), *self.sentences()[""]],
            tables={name: getattr(self, name) for name in self.TABLES},
            terms=terms | {"difference": f"the slope in {names[-1]} minus that in {names[0]}"},
            figures={"slopes_by_condition": self.plot()},
            notes=self.notes,
        )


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
