"""The segments that a user asks for."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from lagwise.data import Panel
from lagwise.errors import DataError, LimitError, SettingError
from lagwise.stats.change.segments import LEAST_ROWS, USUAL_ROWS, Segments
from lagwise.wording import counted

MOST_SEGMENTS = 500
_ROWS_PER_SERIES, _MOST_USUAL = 10, 40


def choose_segments(panel: Panel, wanted: Any, within_trials: bool) -> Segments:
    """The segments that `evolve` is asked for; for "detect", the grid to search on."""
    whole = Segments.whole(panel, within_trials)
    rows = len(whole.filled)
    if rows < 2 * LEAST_ROWS:
        raise DataError(
            f"The data have {counted(rows, 'row')}, and two segments need {2 * LEAST_ROWS}. "
            "Use discover for one graph of the whole table."
        )
    if wanted is None:
        bearable = rows // max(USUAL_ROWS, _ROWS_PER_SERIES * panel.n_series)
        wanted = int(np.clip(min(bearable, np.sqrt(rows) / 3.5), 2, _MOST_USUAL))
    if isinstance(wanted, Integral) and int(wanted) >= 2:
        if (count := int(wanted)) > rows // LEAST_ROWS:
            raise SettingError(
                f"{count:,} segments of {counted(rows, 'row')} would have under {LEAST_ROWS} "
                f"each. Ask for at most {rows // LEAST_ROWS:,}."
            )
        _require_few(count)
        found = whole.equal(count)
    elif isinstance(wanted, Iterable) and not isinstance(wanted, str):
        found = whole.cut_at(_position(whole, boundary) for boundary in wanted)
    elif wanted == "detect":
        found = whole.fine()
    elif wanted == "trials":
        if panel.n_trials < 2 or within_trials:
            raise SettingError("A segment for each trial needs several trials, each kept whole.")
        found = whole.cut_at(np.flatnonzero(np.diff(panel.trial)) + 1)
    else:
        raise SettingError(
            f"segments must be a number from 2, a list of boundaries, 'trials' or 'detect', "
            f"not {wanted!r}."
        )
    _require_usable(found)
    return found


def _require_few(count: int) -> None:
    if count > MOST_SEGMENTS:
        raise LimitError(f"There would be {count:,} segments. Ask for at most {MOST_SEGMENTS}.")


def _require_usable(segments: Segments) -> None:
    _require_few(len(segments))
    if len(segments) < 2:
        raise SettingError("There is only one segment. Give a boundary inside the data.")
    if segments.sizes[shortest := int(segments.sizes.argmin())] < LEAST_ROWS:
        raise SettingError(
            f"Segment {shortest + 1} would have {counted(int(segments.sizes[shortest]), 'row')}, "
            f"and each needs {LEAST_ROWS}. Ask for fewer, longer segments."
        )


def _position(whole: Segments, boundary: Any) -> int:
    """A boundary is a reading of the clock; or a row's number, if the clock is not numeric."""
    times = whole.panel.times
    dated = times is not None and times.dtype.kind == "M"
    is_number = isinstance(boundary, Real) and not isinstance(boundary, bool)
    if times is None or (dated and is_number):
        if not is_number or not 0 <= boundary <= whole.bounds[-1] or boundary != int(boundary):
            dates = ", or a date such as '2020-01-01'" if dated else ""
            raise SettingError(
                f"The boundary {boundary!r} must be a row's number, up to "
                f"{whole.bounds[-1]:,}{dates}."
            )
        return int(boundary)
    if not whole.within_trials and (times[1:] < times[:-1]).any():
        raise SettingError(
            "The clock starts again in each trial, so a time is not one place in the data. Cut "
            "every trial there with --within-trials (within_trials=True in Python)."
        )
    try:
        moment = pd.Timestamp(boundary).tz_localize(None).to_numpy() if dated else float(boundary)
    except (TypeError, ValueError):
        moment = None
    if moment is None or not np.nanmin(times) <= moment <= np.nanmax(times):
        first, last = pd.Index([np.nanmin(times), np.nanmax(times)]).astype(str)
        raise SettingError(
            f"The boundary {boundary!r} is not on the clock, which runs from {first} to {last}."
        )
    return int(whole.positions[times >= moment].min())
