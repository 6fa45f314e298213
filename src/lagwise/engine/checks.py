"""What is refused before any work is done."""

from collections.abc import Sequence

import numpy as np

from lagwise.engine.question import Question
from lagwise.errors import DataError, SettingError
from lagwise.io import Panel
from lagwise.io.names import flag
from lagwise.limits import pair_float, require_memory
from lagwise.method.base import Method
from lagwise.method.registry import name_of
from lagwise.stats.windows import Timeline
from lagwise.wording import counted, listed

_LEAST_ROWS = 10
_BYTES_PER_CELL = 60
_BYTES_PER_PAIR = {"float64": 200, "float32": 120}


def check_methods(methods: Sequence[Method], question: Question) -> None:
    """Refuse options that mean nothing to these methods."""
    if question.device == "gpu" and methods and not any(method.uses_jax for method in methods):
        raise SettingError("Only the neural methods can use a GPU. Leave the device out.")
    for method in methods:
        check_method(method, question)


def check_method(method: Method, question: Question) -> None:
    if question.require and name_of(method) != "auto":
        raise SettingError(
            f"{name_of(method)} cannot keep a required link. Use the default method, or leave "
            f"{flag('require')} out."
        )
    if question.max_lag == 0 and not method.takes_lag_zero:
        raise SettingError(
            f"max_lag=0 asks for links within one step only, which {name_of(method)} cannot find. "
            "Use the default method, or a max_lag of 1 or more."
        )


def check_population(panel: Panel, question: Question) -> None:
    if question.population and panel.n_trials < 3:
        raise SettingError(
            f"The population test needs at least 3 trials, and the data have {panel.n_trials}. "
            "Name the column of subjects with --trial (trial= in Python)."
        )


def check_panel(panel: Panel, method: Method | None = None) -> None:
    """Refuse a panel that is too small or too large, or that `method` cannot take."""
    rows = panel.n_rows if panel.wanted is None else int(panel.wanted.sum())
    usable = len(Timeline(panel.trial, panel.steps, panel.wanted).rows(1))
    if usable + 1 < _LEAST_ROWS:
        whose = "The data have" if panel.wanted is None else "`where` leaves"
        raise DataError(
            f"{whose} {counted(rows, 'row')}, of which {usable} follow on from the row before. "
            f"At least {_LEAST_ROWS} consecutive rows are needed to look for links."
        )
    require_memory(
        _BYTES_PER_CELL * panel.values.size
        + _BYTES_PER_PAIR[pair_float(panel.n_series)] * panel.n_series**2,
        f"A table of {panel.n_rows:,} rows and {panel.n_series:,} series",
        "Choose fewer series with --columns, or coarser rows with --resample.",
    )
    if method:
        method.check_size(rows, panel.n_series)
    categorical = [series.name for series in panel.series if series.kind == "categorical"]
    if method and categorical and not method.takes_categories:
        raise DataError(
            f"{name_of(method)} cannot take categorical series ({listed(categorical)}). "
            "Leave them out with --columns, or use the default method."
        )
    if method and not method.takes_gaps and np.isnan(panel.values).any():
        raise DataError(f"{name_of(method)} cannot take gaps. Use the default method.")
