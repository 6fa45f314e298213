"""The picture and the page of a forecast check."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lagwise.result.forecast import ForecastRecord
from lagwise.show.colours import PALETTE, UNSIGNED
from lagwise.show.glossary import about_methods
from lagwise.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("errors", "folds", "selections", "predictions")
DATA = "errors"
_BASELINES = 3
_ROWS_DRAWN = 150
_TERMS = {
    "model": "what the forecast was made from: a baseline, or the causes that a method selected",
    "gain": "the percentage by which RMSE is below that of the target alone",
    "p_value": "the chance of so large a gain if the causes did not help",
}


def headline(check: ForecastRecord) -> str:
    helpful = check.errors[_BASELINES:][_clearly_better(check)]
    if not len(helpful):
        return f"No method's causes clearly improve the forecast of {check.target}"
    best = helpful.loc[helpful["gain"].idxmax()]
    return (
        f"The causes that {best['model']} selects cut the error in forecasting {check.target} "
        f"by {best['gain']:.1f}%"
    )


def _clearly_better(check: ForecastRecord) -> pd.Series:
    methods = check.errors[_BASELINES:]
    return (methods["p_value"] * len(methods) <= check.alpha) & (methods["gain"] > 0)


def sentences(check: ForecastRecord) -> dict[str, list[str]]:
    said, methods = [], check.errors[_BASELINES:].to_dict("records")
    for row, clear in zip(methods, _clearly_better(check), strict=True):
        if row["causes"] and not np.isnan(row["gain"]):
            change = "lower" if row["gain"] >= 0 else "higher"
            doubt = ", which may be chance" * (row["gain"] > 0 and not clear)
            said.append(
                f"{row['model']} selects {row['causes']}. The typical error (RMSE) is then "
                f"{row['rmse']:.4g}: {abs(row['gain']):.1f}% {change} than from the target "
                f"alone{doubt}."
            )
    return {"": said}


def sections(check: ForecastRecord) -> dict[str, pd.DataFrame]:
    return {"": check.errors}


def plot(check: ForecastRecord) -> Figure:
    """Each model's RMSE with a dot for each fold, above the last forecasts of the best method."""
    from matplotlib.dates import ConciseDateFormatter

    from lagwise.show.style import label, new_figure

    errors, name = check.errors, label(check.target, 30)
    height = 0.7 + 0.3 * len(errors)
    figure = new_figure(7, height + 2.4)
    bars, lines = figure.subplots(2, height_ratios=(height, 2.4))
    places = np.arange(len(errors))
    bars.barh(places, errors["rmse"], color=np.where(places < _BASELINES, UNSIGNED, PALETTE[0]))
    by_fold = check.folds["model"].map(dict(zip(errors["model"], places, strict=True)))
    bars.scatter(check.folds["rmse"], by_fold, s=10, color="black", zorder=3)
    bars.set_yticks(places, [label(model) for model in errors["model"]])
    bars.set_xlabel(f"RMSE of {name} (dots are folds)")
    bars.invert_yaxis()

    best = errors["model"][errors["rmse"][_BASELINES:].idxmin()]
    last = check.predictions.tail(_ROWS_DRAWN)
    last = last[last["row"] >= last["row"].iloc[-1] - _ROWS_DRAWN]
    # With several trials the clock starts again, and only the rows run on.
    axis = "time" if "time" in last and last["time"].is_monotonic_increasing else "row"
    gaps = np.flatnonzero(np.diff(last["row"]) > 1) + 1
    across = np.insert(last[axis].to_numpy(), gaps, last[axis].to_numpy()[gaps])
    drawn = ("actual", "black", "actual"), (best, PALETTE[0], f"from the causes of {label(best)}")
    for column, colour, key in drawn:
        heights = np.insert(last[column].to_numpy(), gaps, np.nan)
        lines.plot(across, heights, color=colour, linewidth=1, label=key)
    if across.dtype.kind == "M":
        lines.xaxis.set_major_formatter(ConciseDateFormatter(lines.xaxis.get_major_locator()))
    lines.set(xlabel=axis, ylabel=name)
    lines.legend(frameon=False, fontsize=9, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return figure


def save(check: ForecastRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.page import input_named, save_study

    scored = check.predictions
    save_study(
        folder,
        title=f"Forecasting {check.target}",
        facts=[
            *input_named(check.sources),
            f"{counted(len(scored), 'row')} forecast",
            counted(scored["fold"].nunique(), "fold"),
        ],
        findings=[headline(check), *sentences(check)[""]],
        legend=about_methods(check.errors["model"][_BASELINES:]),
        tables={name: getattr(check, name) for name in TABLES},
        terms=_TERMS,
        figures={"errors": plot(check)},
        notes=check.notes,
    )
