"""A look at the data before any search: what was read, and what `discover` would do with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from lagwise.engine.checks import check_panel
from lagwise.engine.question import Names
from lagwise.errors import LagwiseError
from lagwise.io import Panel
from lagwise.prepare import TREATMENTS, Adjust, Preparation, fit_preparation
from lagwise.prepare.describe import allowances, describe_seasons, describe_step, shift_steps
from lagwise.prepare.fit import chosen_treatments
from lagwise.prepare.preparation import Treatment
from lagwise.reading import as_panel, read
from lagwise.result.answer import Answer
from lagwise.wording import counted, listed

_FEWEST_TESTED = 12
_WORDS = ("trend", "season", "shifts", "stationarity")


def inspect(
    data: Any, *, adjust: Adjust = True, controls: Names = None, **reading: Any
) -> Inspection:
    """Say what was read, what each series shows, and what `discover` would do about it.

    Parameters
    ----------
    data
        Anything that `discover` takes. One series is enough.
    adjust
        As for `discover`. It changes the plan, not what the series are said to show.
    controls
        Columns that `discover` would adjust for, and so not count as series.
    **reading
        Any option of `lagwise.read`, such as `columns`, `time`, `trial` or `where`.

    Returns
    -------
    Inspection

    Raises
    ------
    LagwiseError
        If the data cannot be read.

    Examples
    --------
    >>> import lagwise
    >>> from lagwise.demo import us_macro
    >>> series = lagwise.inspect(us_macro()).series.set_index("series")
    >>> series.at["unemployment", "kind"]
    'continuous'
    """
    allowed = chosen_treatments(adjust)
    reading.setdefault("carry", controls)
    panel = read(data, **reading)
    shown = fit_preparation(panel)
    applied = shown if allowed == set(TREATMENTS) else fit_preparation(panel, adjust)
    return Inspection.of(panel, shown, applied, _refusal(panel))


def _refusal(panel: Panel) -> str:
    try:
        check_panel(as_panel(panel))
    except LagwiseError as error:
        return str(error)
    return ""


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Answer):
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

    @classmethod
    def of(cls, panel: Panel, shown: Preparation, applied: Preparation, refusal: str) -> Self:
        """`shown` has every treatment that the data call for, and `applied` those allowed."""
        rows = [
            _extent(panel, position)
            | _patterns(panel, position, shown.treatments[position])
            | {"treatment": _treatment(applied.treatments[position])}
            for position in range(panel.n_series)
        ]
        series = pd.DataFrame(rows).astype(dict.fromkeys(_WORDS, "string"))
        plan = [f"It would stop. {refusal}"] if refusal else _plan(panel, series, applied, shown)
        return cls(series, list(panel.notes), plan, not refusal, panel)

    def headline(self) -> str:
        """The data in one line."""
        panel = self.panel
        parts = [f"{panel.n_series:,} series", counted(panel.n_rows, "row")]
        if panel.n_trials > 1:
            parts.append(counted(panel.n_trials, "trial"))
        parts.append(f"steps of {panel.clock.describe()}" if panel.clock else "no clock")
        return ", ".join(parts) + (f" ({listed(panel.sources)})" if panel.sources else "")

    def sections(self) -> dict[str, pd.DataFrame]:
        return {"": self.series.dropna(axis="columns", how="all")}

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *(f"- {step}" for step in self.plan)])


def _extent(panel: Panel, position: int) -> dict[str, Any]:
    series, values = panel.series[position], panel.values[:, position]
    gaps = _gap_lengths(panel, ~np.isnan(values))
    return {
        "series": series.label,
        "kind": series.kind,
        "values": int(np.count_nonzero(~np.isnan(values))),
        "missing": int(gaps.sum()),
        "longest_gap": int(gaps.max()),
        "min": np.nan if series.categories else np.nanmin(values),
        "max": np.nan if series.categories else np.nanmax(values),
    }


def _gap_lengths(panel: Panel, observed: np.ndarray) -> np.ndarray:
    """The steps with no value between each two values, or a value and the end of its trial.

    Steps count even where the panel has no row for them.
    """
    starts = np.flatnonzero(np.diff(panel.trial, prepend=-1))
    first = panel.steps[starts]
    spans = np.maximum.reduceat(panel.steps, starts) - first + 1
    # The trials are laid end to end, with a post before each and after the last.
    posts = np.append(0, np.cumsum(spans + 1))
    places = (posts[:-1] + 1 - first)[panel.trial[observed]] + panel.steps[observed]
    return np.diff(np.sort(np.append(posts, places), kind="stable")) - 1


def _patterns(panel: Panel, position: int, treatment: Treatment) -> dict[str, str | None]:
    shifts = [describe_step(step, panel) for step in shift_steps(treatment)]
    observed = np.count_nonzero(~np.isnan(panel.values[:, position]))
    testable = panel.series[position].kind == "continuous" and observed >= _FEWEST_TESTED
    return {
        "trend": _trend(treatment),
        "season": listed(describe_seasons(treatment, panel)[:3]) or None,
        "shifts": listed(shifts, most=3) or None,
        "stationarity": _stationarity(treatment) if testable else None,
    }


def _trend(treatment: Treatment) -> str | None:
    shapes, column = set(), 0
    for pattern in treatment.patterns:
        if pattern.kind == "trends":
            slope = "rising" if treatment.coefficients[column] > 0 else "falling"
            shapes.add(slope if pattern.value == 1 else "curved")
        column += pattern.width
    if "curved" in shapes:
        return "curved"
    return "varies by trial" if len(shapes) > 1 else next(iter(shapes), None)


def _stationarity(treatment: Treatment) -> str:
    if treatment.differences:
        return "unit root" if treatment.differences == 1 else "two unit roots"
    return "stationary once adjusted" if treatment.changes_levels else "stationary"


def _treatment(treatment: Treatment) -> str:
    parts = allowances(treatment)
    return f"allow for {listed(parts)}" if parts else "use as it is"


def _plan(
    panel: Panel, series: pd.DataFrame, applied: Preparation, shown: Preparation
) -> list[str]:
    pairs = counted(panel.n_series * (panel.n_series - 1), "ordered pair")
    plan = [f"It would examine {pairs}, each given the other series."]
    for treatment, names in series.groupby("treatment", sort=False)["series"]:
        if treatment != "use as it is":
            plan.append(f"It would {treatment} in {listed(list(names))}.")
    if not shown.notes:
        plan.append(
            "No trend, season, level shift or unit root was found, so none would be treated."
        )
    pairs_of_fits = zip(panel.names, shown.treatments, applied.treatments, strict=True)
    if left := [name for name, need, got in pairs_of_fits if _treatment(need) != _treatment(got)]:
        plan.append(
            f"With this --adjust, {listed(left)} would not get the treatment that the data call "
            "for, which can fake links."
        )
    if gappy := list(series.loc[series["missing"] > 0, "series"]):
        plan.append(
            f"It would not fill the gaps in {listed(gappy)}: each fit uses the rows that have "
            "the values it needs."
        )
    if panel.n_trials > 1:
        plan.append(
            "It would pool the trials, test whether each link varies between them, and never look "
            "back from one into another."
        )
    return plan
