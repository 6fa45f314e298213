"""The picture and the page of a forecast check."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lagwise.result.forecast import ForecastRecord
from lagwise.show.colours import PALETTE, UNSIGNED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("errors", "folds", "selections", "predictions")
DATA = "errors"
_BASELINES = 3
_ROWS_DRAWN = 150


def headline(check: ForecastRecord) -> str:
    methods = check.errors[_BASELINES:]
    helpful = methods[(methods["p_value"] * len(methods) <= check.alpha) & (methods["gain"] > 0)]
    if not len(helpful):
        return f"No method's causes clearly improve the forecast of {check.target}"
    best = helpful.loc[helpful["gain"].idxmax()]
    return (
        f"The causes that {best['model']} selects cut the error in forecasting {check.target} "
        f"by {best['gain']:.1f}%"
    )


def sections(check: ForecastRecord) -> dict[str, pd.DataFrame]:
    return {"": check.errors}


def plot(check: ForecastRecord) -> Figure:
    """Each model's RMSE with a dot for each fold, above the last forecasts of the best method."""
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
    last = last.set_index("row")[["actual", best]]
    last = last.reindex(range(max(last.index[0], last.index[-1] - _ROWS_DRAWN), last.index[-1] + 1))
    lines.plot(last["actual"], color="black", linewidth=1, label="actual")
    lines.plot(last[best], color=PALETTE[0], linewidth=1, label=f"from the causes of {label(best)}")
    lines.set(xlabel="row", ylabel=name)
    lines.legend(frameon=False, fontsize=9, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return figure


def save(check: ForecastRecord, folder: str | PathLike[str]) -> None:
    from lagwise.show.study_page import save_study

    findings = [f"{headline(check)}."]
    for row in check.errors[_BASELINES:].itertuples():
        change = "lower" if row.gain >= 0 else "higher"
        if row.causes and not np.isnan(row.gain):
            findings.append(
                f"With the causes of {row.model} ({row.causes}), RMSE is {row.rmse:.4g}: "
                f"{abs(row.gain):.1f}% {change} than with the target alone."
            )
    save_study(
        folder,
        title=f"Forecasting {check.target}",
        findings=findings,
        tables={name: getattr(check, name) for name in TABLES},
        figures={"errors": plot(check)},
        notes=check.notes,
    )
