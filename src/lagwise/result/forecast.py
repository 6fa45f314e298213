"""The record of a forecast check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from lagwise.engine.fold import ALONE, BASELINES, PERSISTENCE, Scored
from lagwise.io import Label, Panel
from lagwise.stats.diagnostics import error_sizes, improvement
from lagwise.wording import counted, listed


@dataclass(frozen=True, eq=False, repr=False)
class ForecastRecord:
    """How well the target is forecast from each choice of series.

    Attributes
    ----------
    errors : DataFrame
        A row for each model: `mae` and `rmse` in the target's units, `smape` in percent, `gain`
        (the percentage by which RMSE is below that of the target alone) with its one-sided
        `p_value`, and a method's `causes`, with the number of folds where some lack one.
    folds : DataFrame
        The three errors of each model in each fold.
    selections : DataFrame
        A row for each cause that a method selected: method, fold, cause.
    predictions : DataFrame
        Each scored `row`, its `time` and `fold`, the `actual` value and each model's forecast.
    sources : tuple of str
        The names of the files that were read.
    """

    target: Label
    errors: pd.DataFrame
    folds: pd.DataFrame
    selections: pd.DataFrame
    predictions: pd.DataFrame
    alpha: float
    notes: list[str]
    sources: tuple[str, ...]

    @classmethod
    def of(
        cls, panel: Panel, target: int, folds: Sequence[Scored], alpha: float, notes: list[str]
    ) -> Self:
        # A method that failed in one fold is absent from the later ones.
        methods = list(folds[-1].causes)
        models = [*BASELINES, *methods]
        predictions = pd.concat(
            pd.DataFrame(
                {"row": fold.rows, "fold": number, "actual": panel.values[fold.rows, target]}
            ).assign(**{model: fold.forecasts[model] for model in models})
            for number, fold in enumerate(folds, 1)
        ).reset_index(drop=True)
        if panel.times is not None:
            predictions.insert(1, "time", panel.times[predictions["row"]])
        picked = pd.DataFrame(
            [
                (method, number, panel.labels[cause])
                for number, fold in enumerate(folds, 1)
                for method in methods
                for cause in sorted(fold.causes[method])
            ],
            columns=["method", "fold", "cause"],
        )
        return cls(
            target=panel.labels[target],
            errors=_errors(predictions, models, picked, len(folds)),
            folds=_fold_errors(predictions, models),
            selections=picked,
            predictions=predictions,
            alpha=alpha,
            notes=[*panel.notes, *notes, *_notes(predictions, picked, methods, folds)],
            sources=panel.sources,
        )


def _errors(
    predictions: pd.DataFrame, models: list[str], picked: pd.DataFrame, folds: int
) -> pd.DataFrame:
    def causes(model: str) -> str:
        counts = picked["cause"][picked["method"] == model].value_counts(sort=False)
        return ", ".join(
            str(cause) if count == folds else f"{cause} ({count} of {folds} folds)"
            for cause, count in counts.sort_values(ascending=False, kind="stable").items()
        )

    actual, alone = predictions["actual"].to_numpy(), predictions[ALONE].to_numpy()
    return pd.DataFrame(
        {
            "model": model,
            **error_sizes(actual, predictions[model].to_numpy()),
            **improvement(actual, predictions[model].to_numpy(), alone),
            "causes": causes(model),
        }
        for model in models
    )


def _fold_errors(predictions: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model, "fold": fold, "rows": len(part)}
        | error_sizes(part["actual"].to_numpy(), part[model].to_numpy())
        for model in models
        for fold, part in predictions.groupby("fold")
    )


def _notes(
    predictions: pd.DataFrame, picked: pd.DataFrame, methods: list[str], folds: Sequence[Scored]
) -> list[str]:
    first = folds[0]
    notes = [
        f"{counted(len(predictions), 'row')} were forecast one row ahead, in "
        f"{counted(len(folds), 'fold')}. The first learnt from {counted(first.start, 'row')}."
    ]
    if empty := [name for name in methods if name not in set(picked["method"])]:
        notes.append(f"{listed(empty)} selected no cause, which is the target alone.")
    misses = predictions[[*BASELINES, *methods]].sub(predictions["actual"], axis="index").abs()
    if (misses / (misses.max(axis=None) or 1)).pow(2).mean().idxmin() == PERSISTENCE:
        notes.append("No forecast beats persistence, which repeats the last reading.")
    if predictions["actual"].min() <= 0:
        notes.append("The target reaches zero or below, where SMAPE means little.")
    return [*notes, "A better forecast does not prove a cause: a proxy for one helps as well."]
