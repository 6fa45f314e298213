"""The rows that a fitted model goes on from: the user's, or the last of its own table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lagwise import checks
from lagwise.arrays import Array, Floats
from lagwise.errors import DataError, SettingError
from lagwise.io.panel import Panel, Series
from lagwise.limits import MAX_LAG
from lagwise.method.base import Fitted
from lagwise.prepare import Prepared
from lagwise.stats.windows import Timeline
from lagwise.wording import counted, listed

# Rows kept beyond the longest lag, for differences, gaps and hidden drivers.
SPARE_ROWS = 100
_MARKED_ROWS, _MOST_KEPT = 5, 2_000_000


class Rows(NamedTuple):
    """A whole table: (rows, series) `levels` as in `Prepared`, and the time of each row."""

    levels: Floats
    timeline: Timeline
    times: Any


@dataclass(frozen=True, eq=False)
class Recent:
    """One unbroken run of prepared rows. Only `keep_rows` saves it.

    Attributes
    ----------
    levels, controls
        (rows, series) and (rows, controls), as in `Prepared`.
    trial, first
        Its trial, and its first step on the fitted clock.
    shared
        (rows, series): what stands in for period levels that were not saved. It is not in `levels`.
    table
        The whole table that it ends, unless that is very large. This is never saved.
    """

    levels: Floats
    controls: Floats
    trial: int
    first: int
    shared: Floats | None = None
    table: Rows | None = None

    @classmethod
    def of(cls, data: Prepared, times: Array | None = None, memory: int = 0) -> Recent:
        """The last rows of the table: enough for the longest lag, and for a kernel's `memory`."""
        timeline = data.timeline
        last = slice(-min(max(MAX_LAG, memory) + SPARE_ROWS, int(timeline.age[-1]) + 1), None)
        levels = data.levels[last].copy()
        controls = levels[:, :0] if data.controls is None else data.controls[last].copy()
        table = Rows(data.levels, timeline, timeline.steps if times is None else times)
        place = int(timeline.trial[-1]), int(timeline.steps[last][0])
        return cls(
            levels, controls, *place, table=table if data.levels.size <= _MOST_KEPT else None
        )

    @classmethod
    def of_format_1(cls, arrays: Mapping[str, Array]) -> Recent | None:
        """The rows that a neural result of format 1 holds."""
        if "recent.levels" not in arrays:
            return None
        levels = arrays["recent.levels"]
        return cls(levels, levels[:, :0], *arrays["recent.clock"].tolist())

    def timeline(self, skip: int = 0, rows: int | None = None) -> Timeline:
        """The clock of `rows` rows, which begin `skip` rows into this run."""
        rows = len(self.levels) if rows is None else rows
        return Timeline(np.full(rows, self.trial), self.first + skip + np.arange(rows))


def start_mark(data: Prepared) -> dict[str, Array]:
    """By this a model knows its table's start again: a short digest, and the number of trials."""
    return {"start_mark": np.array([_digest(data.scaled), data.timeline.n_trials])}


def without_kept_rows(arrays: Mapping[str, Array]) -> Mapping[str, Array]:
    """`arrays` less the rows that format 1 kept among them. No history has their start's mark."""
    if "first_row" not in arrays:
        return arrays
    rest = {k: v for k, v in arrays.items() if k != "first_row" and not k.startswith("recent.")}
    return rest | {"start_mark": np.array([-1, arrays["recent.clock"][0] + 1])}


def read_history(history: Any, start: int | None, fitted: Fitted, fewest: int) -> Recent:
    """The user's rows, prepared as the fitted ones were."""
    start = None if start is None else checks.whole("start", start, 0)
    treatments, arrays = fitted.preparation.treatments, fitted.arrays
    frame = _as_frame(history, fitted.series, fewest)
    readings = [one.analysed(_numbers(frame[one.label], one)) for one in fitted.series]

    def scaled_on(timeline: Timeline | None) -> Floats:
        pairs = zip(treatments, readings, strict=True)
        return np.column_stack([treatment.scaled(values, timeline) for treatment, values in pairs])

    scaled = scaled_on(Timeline.single(len(frame)))
    if "first_row" in arrays:
        same_start = np.allclose(scaled[0], arrays["first_row"], equal_nan=True)
        trials = int(arrays["recent.clock"][0]) + 1
    else:
        same_start, trials = _digest(scaled) == arrays["start_mark"][0], arrays["start_mark"][1]
    if start is None and not same_start and any(t.patterns or t.periods for t in treatments):
        raise SettingError(
            "The model has trends, seasons or shifts, so it must know when the history "
            "begins. Give start=, the number of rows since the start of the fitted table."
        )
    # Any other history counts as a new trial, at the mean level of the fitted ones.
    trial = 0 if same_start or trials == 1 else int(trials)
    if start or not same_start:
        # Wild readings are known by their place in the fitted table.
        steps = np.arange(len(frame)) + (start or 0)
        scaled = scaled_on(None if start is None else Timeline(np.full(len(frame), trial), steps))
    run = Recent(scaled, read_controls(frame, len(frame), arrays), trial, start or 0)
    scaled -= np.array([treatment.baseline(run.timeline()) for treatment in treatments]).T
    # The history's own course is the best guess at period levels that were not saved.
    shares = np.array([one.periods.left_out if one.periods else 0.0 for one in treatments])
    if not shares.any():
        return run
    shared = shares * pd.DataFrame(scaled).ffill().fillna(0).to_numpy()
    return replace(run, levels=scaled - shared, shared=shared)


def times_of(history: Any) -> Any:
    """The time of each row of a history: its clock or its dates, or else its index."""
    if isinstance(history, Panel) and history.times is not None:
        return history.times
    if not isinstance(history, pd.DataFrame):
        return np.arange(history.n_rows if isinstance(history, Panel) else len(history))
    dates = history.select_dtypes(["datetime", "datetimetz"])
    return pd.Index(dates.iloc[:, 0]) if dates.shape[1] else history.index.to_flat_index()


def read_controls(table: Any, rows: int, arrays: Mapping[str, Array]) -> Floats:
    """(rows, controls), scaled as in the fit. Those that `table` lacks are NaN."""
    names = arrays["controls.name"].tolist() if "controls.name" in arrays else []
    controls = np.full((rows, len(names)), np.nan)
    given = {str(label): label for label in getattr(table, "columns", ())}
    for k, name in enumerate(names):
        if name in given:
            values = _numbers(table[given[name]], Series(name), words=True)
        elif stem := next((stem for stem in given if name.startswith(f"{stem}=")), None):
            cells = table[given[stem]]
            values = np.where(cells.isna(), np.nan, cells.map(_spelled) == name[len(stem) + 1 :])
        else:
            continue
        controls[:, k] = (values - arrays["controls.origin"][k]) / arrays["controls.unit"][k]
    return controls


def _digest(scaled: Floats) -> int:
    start = np.nan_to_num(scaled[:_MARKED_ROWS]).round(6) + 0.0
    return int.from_bytes(blake2b(start.astype("<f8").tobytes(), digest_size=4).digest(), "little")


def _as_frame(history: Any, series: Sequence[Series], fewest: int) -> pd.DataFrame:
    labels = [one.label for one in series]
    if isinstance(history, Panel):
        history = history.to_frame()
    if np.ndim(history) != 2 or len(history) < fewest:
        raise DataError(
            f"The history must be a frame or array of at least {counted(fewest, 'row')}."
        )
    if not hasattr(history, "columns"):
        if np.shape(history)[1] != len(labels):
            raise DataError(f"The history must have {len(labels)} columns: {listed(labels)}.")
        history = pd.DataFrame(history, columns=labels)
    if not isinstance(history, pd.DataFrame):
        history = pd.DataFrame({name: np.asarray(history[name]) for name in history.columns})
    if absent := [label for label in labels if label not in history.columns]:
        raise DataError(f"The history lacks {listed(absent)}. Give every fitted series.")
    for clock in (history.index, *(history[name] for name in history.columns)):
        if (
            pd.api.types.is_datetime64_any_dtype(clock)
            and not pd.Index(clock).is_monotonic_increasing
        ):
            raise DataError("The history's times do not rise. Give one run, oldest row first.")
    return history


def _spelled(cell: Any) -> str:
    """A cell as the name of a category. A code is the same whether it is held as 3 or as 3.0."""
    return f"{cell:.15g}" if isinstance(cell, float | np.floating) else str(cell)


def _numbers(column: pd.Series, series: Series, words: bool = False) -> Floats:
    """Numbers, with the categories coded as they were in the fit."""
    cells = pd.Series(np.asarray(column))
    codes = {name: code for code, name in enumerate(series.categories)}
    found = cells.map(_spelled).map(codes) if codes else pd.to_numeric(cells, errors="coerce")
    numbers: Floats = found.where(cells.notna()).to_numpy(dtype=float, na_value=np.nan)
    if len(faults := np.flatnonzero(~np.isfinite(numbers) & cells.notna())):
        cure = "Give it as 0 or 1" if words else "Correct it"
        raise DataError(
            f"Row {faults[0] + 1} of {series.name!r} is {str(cells[faults[0]])!r}, which the model "
            f"cannot read. {cure}, or leave it empty."
        )
    return numbers
