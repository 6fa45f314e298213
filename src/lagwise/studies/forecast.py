"""Does the graph help? Forecasts of one series from the causes that each method selects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.data import Label, Panel, as_panel, locate
from lagwise.engine.machine import choose_device, count_jobs
from lagwise.errors import DataError, FitError, SettingError
from lagwise.limits import MAX_LAG
from lagwise.method.base import Method
from lagwise.prepare import Adjust
from lagwise.progress import track
from lagwise.stats.windows import Timeline
from lagwise.studies.discover import discover
from lagwise.studies.forecast_errors import error_sizes, improvement
from lagwise.studies.forecast_fold import Fold
from lagwise.studies.question import (
    Names,
    as_list,
    check_options,
    examined_pairs,
    named_methods,
    require_whole,
    resolve_method,
)
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PERSISTENCE, ALONE, EVERYTHING = "persistence", "target alone", "all series"
_WINDOW = 24
_LEAST_TRAINING, _LEAST_PER_FOLD = 30, 5


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """How well the target is forecast, one row ahead, from each choice of series.

    Attributes:
        errors: a row for each model: `mae` and `rmse` in the target's units, `smape` in percent,
            `gain` (the percentage by which RMSE is below that of the target alone) with its
            one-sided `p_value`, and a method's `causes` in the last fold.
        folds: the three errors of each model in each fold.
        selections: a row for each cause that a method selected: method, fold, cause.
        predictions: each scored `row`, its `fold`, the `actual` value and each model's forecast.
    """

    target: Label
    errors: pd.DataFrame
    folds: pd.DataFrame
    selections: pd.DataFrame
    predictions: pd.DataFrame
    alpha: float
    notes: list[str]

    def headline(self) -> str:
        methods = self.errors[~self.errors["model"].isin([PERSISTENCE, ALONE, EVERYTHING])]
        helpful = methods[(methods["p_value"] * len(methods) <= self.alpha) & (methods["gain"] > 0)]
        if not len(helpful):
            return f"No method's causes clearly improve the forecast of {self.target}"
        best = helpful.loc[helpful["gain"].idxmax()]
        return (
            f"The causes that {best['model']} selects cut the error in forecasting {self.target} "
            f"by {best['gain']:.1f}%"
        )

    def plot(self) -> Figure:
        from lagwise.show.forecast import plot_forecast

        return plot_forecast(self)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the tables and report.html."""
        from lagwise.show.forecast import save_forecast

        save_forecast(self, folder)

    def __repr__(self) -> str:
        table = self.errors.to_string(index=False, na_rep="", float_format="{:.4g}".format)
        return "\n".join([self.headline(), table, *(f"- {note}" for note in self.notes)])


def forecast(
    data: Any,
    target: Label,
    methods: str | Method | Sequence[str | Method] | None = "auto",
    *,
    columns: Names = None,
    time: Names = None,
    trial: Label | None = None,
    folds: int = 3,
    window: int | None = None,
    hidden: int = 32,
    steps: int = 1200,
    max_lag: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    adjust: Adjust = True,
    forbid: Iterable[tuple[Label, Label]] | None = None,
    jobs: int | None = None,
    device: str = "auto",
) -> Forecast:
    """Forecast `target` with an LSTM from each method's causes, beside three baselines.

    The second half of the rows is cut into `folds`. For each, the causes are selected, the
    series are scaled and the networks are trained on the rows before it, and on no others.

    Args:
        methods: one or several names or settings, as for `discover`.
        window: rows of the past that the LSTM reads. By default 24, or `max_lag` if longer.
        hidden, steps: the LSTM's units, and the most minibatches to train it on.

    The other arguments are those of `discover`.
    """
    chosen = named_methods([resolve_method(method) for method in as_list(methods) or ["auto"]])
    check_options(max_lag, alpha, seed)
    _check_sizes(
        folds=folds, hidden=hidden, steps=steps, window=_WINDOW if window is None else window
    )
    if len(as_list(target)) != 1:
        raise SettingError(f"target must be the name of one series, not {target!r}.")
    jobs, forbid = count_jobs(jobs), as_list(forbid)
    panel = as_panel(data, columns=columns, targets=as_list(target), time=time, trial=trial)
    position = locate(panel, as_list(target)[0], "target")
    allowed = examined_pairs(panel, target, forbid, None)[:, position]
    bounds = _fold_bounds(panel, position, folds)
    window = window or _default_window(panel, bounds[0], max_lag)
    where = choose_device(device, True, jobs)

    question = {"max_lag": max_lag, "alpha": alpha, "seed": seed, "adjust": adjust, "jobs": jobs}
    selections: list[tuple[str, int, Label]] = []
    parts, notes = [], list(panel.notes)
    with track("Forecasting", folds * (len(chosen) + 2)) as advance:
        for number, (start, stop) in enumerate(pairwise(bounds), 1):
            fold = Fold(panel, position, start, stop, window, adjust)
            inputs = {ALONE: frozenset[int](), EVERYTHING: frozenset(fold.usable) - {position}}
            for name, method in list(chosen.items()):
                try:
                    inputs[name] = _causes(fold, method, allowed, question, device)
                except (DataError, FitError) as error:
                    if len(chosen) == 1:
                        raise
                    del chosen[name]
                    notes.append(f"{name} was left out. {error}")
                    continue
                selections += [(name, number, panel.labels[k]) for k in sorted(inputs[name])]
                advance()
            made = {s: fold.forecast(s, hidden, steps, seed, where) for s in {*inputs.values()}}
            known = {"row": fold.rows, "fold": number, "actual": fold.actual[fold.rows]}
            known[PERSISTENCE] = fold.persistence[fold.rows]
            parts.append(pd.DataFrame(known | {name: made[s] for name, s in inputs.items()}))
            advance(2)

    models = [PERSISTENCE, ALONE, EVERYTHING, *chosen]
    predictions = pd.concat(parts, ignore_index=True)[["row", "fold", "actual", *models]]
    if panel.times is not None:
        predictions.insert(1, "time", panel.times[predictions["row"]])
    picked = pd.DataFrame(
        [row for row in selections if row[0] in chosen], columns=["method", "fold", "cause"]
    )
    return Forecast(
        target=panel.labels[position],
        errors=_errors(predictions, models, picked[picked["fold"] == folds]),
        folds=_fold_errors(predictions, models),
        selections=picked,
        predictions=predictions,
        alpha=float(alpha),
        notes=notes + _notes(predictions, picked, list(chosen), bounds, window),
    )


def _check_sizes(**sizes: Any) -> None:
    limits = {"folds": 100, "hidden": 1024, "steps": 1_000_000, "window": MAX_LAG}
    for name, size in sizes.items():
        require_whole(name, size, least=1)
        if size > limits[name]:
            raise SettingError(f"{name} must be at most {limits[name]:,}, not {size:,}.")


def _fold_bounds(panel: Panel, target: int, folds: int) -> list[int]:
    """The first row of each fold, then the end. Folds share the target's readings evenly."""
    name = panel.names[target]
    if panel.series[target].kind == "categorical":
        raise DataError(f"{name!r} is categorical, so it has no error in units. Choose a number.")
    timeline, known = Timeline(panel.trial, panel.steps), ~np.isnan(panel.values[:, target])
    rows = np.flatnonzero(known & np.roll(known, 1) & (timeline.age > 0))
    needed = 2 * max(_LEAST_TRAINING, _LEAST_PER_FOLD * folds)
    if len(rows) < needed:
        cure = "Use fewer folds." if len(rows) >= 2 * _LEAST_TRAINING else "Use longer data."
        raise DataError(
            f"{name!r} has {counted(len(rows), 'reading')} that follow another, and a forecast "
            f"check in {counted(folds, 'fold')} needs {needed}. {cure}"
        )
    firsts = [int(part[0]) for part in np.array_split(rows[len(rows) // 2 :], folds)]
    return [*firsts, panel.n_rows]


def _default_window(panel: Panel, start: int, max_lag: int | None) -> int:
    run = Timeline(panel.trial[:start], panel.steps[:start]).typical_run
    return max(min(_WINDOW, run // 4), min(max_lag or 1, run // 2), 1)


def _causes(
    fold: Fold, method: Method, allowed: Any, question: dict[str, Any], device: str
) -> frozenset[int]:
    """The positions of the target's causes, as `method` finds them in the fold's past."""
    labels = dict(zip(fold.usable, fold.past.labels, strict=True))
    target = labels.pop(fold.target)
    forbid = [(label, target) for position, label in labels.items() if not allowed[position]]
    if len(forbid) == len(labels):
        return frozenset()
    device = device if method.uses_jax else "auto"
    result = discover(fold.past, method, targets=target, forbid=forbid, device=device, **question)
    found = set(result.links["cause"])
    return frozenset(position for position, label in labels.items() if label in found)


def _errors(predictions: pd.DataFrame, models: list[str], last: pd.DataFrame) -> pd.DataFrame:
    actual, alone = predictions["actual"].to_numpy(), predictions[ALONE].to_numpy()
    return pd.DataFrame(
        {
            "model": model,
            **error_sizes(actual, predictions[model].to_numpy()),
            **improvement(actual, predictions[model].to_numpy(), alone),
            "causes": ", ".join(map(str, last["cause"][last["method"] == model])),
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
    predictions: pd.DataFrame,
    picked: pd.DataFrame,
    methods: list[str],
    bounds: list[int],
    window: int,
) -> list[str]:
    folds = len(bounds) - 1
    notes = [
        f"{counted(len(predictions), 'row')} were forecast one row ahead, from the {window} "
        f"before, in {counted(folds, 'fold')}. The first learnt from {counted(bounds[0], 'row')}."
    ]
    counts = picked.groupby(["method", "cause"], sort=False).size()
    if empty := [name for name in methods if name not in set(picked["method"])]:
        notes.append(f"{listed(empty)} selected no cause, which is the target alone.")
    if unsteady := list(dict.fromkeys(name for name, _ in counts.index[counts < folds])):
        notes.append(f"The causes of {listed(unsteady)} differ by fold; the last fold's are shown.")
    if predictions["actual"].min() <= 0:
        notes.append("The target reaches zero or below, where SMAPE means little.")
    return [*notes, "A better forecast does not prove a cause: a proxy for one helps as well."]
