"""Checking what is asked of a study, before any work is done."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from lagwise.arrays import Bools
from lagwise.data import Label, Panel, locate
from lagwise.errors import DataError, LimitError, SettingError
from lagwise.limits import MAX_LAG, require_memory
from lagwise.method.base import Method
from lagwise.method.registry import build_method, name_of
from lagwise.wording import counted, listed

Names = Label | Sequence[Label] | None

_LEAST_ROWS = 10
_BYTES_PER_CELL, _BYTES_PER_PAIR = 60, 400


def as_list(names: Any) -> list[Any]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def resolve_method(method: Any) -> Method:
    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        return method()
    if isinstance(method, str):
        return build_method(method)
    raise SettingError(f"method must be a name or settings such as Granger(), not {method!r}.")


def named_methods(methods: list[Method]) -> dict[str, Method]:
    """The same method with other settings is "granger 2"."""
    seen: Counter[str] = Counter()
    named = {}
    for method in dict.fromkeys(methods):
        name = name_of(method)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} {seen[name]}"] = method
    return named


def check_options(max_lag: Any, alpha: Any, seed: Any) -> None:
    if max_lag is not None:
        require_whole("max_lag", max_lag, least=1)
        if max_lag > MAX_LAG:
            raise LimitError(
                f"max_lag is {max_lag:,}, and the limit is {MAX_LAG}. To reach longer delays, "
                "make the rows coarser with --resample."
            )
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise SettingError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")
    require_whole("seed", seed, least=0)


def require_whole(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SettingError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def check_panel(panel: Panel, method: Method) -> None:
    """Refuse a panel that is too small or too large, or that the method cannot take."""
    consecutive = np.count_nonzero((np.diff(panel.steps) == 1) & (np.diff(panel.trial) == 0))
    if consecutive + 1 < _LEAST_ROWS:
        raise DataError(
            f"The data have {counted(panel.n_rows, 'row')}, of which {consecutive} follow on from "
            f"the row before. At least {_LEAST_ROWS} consecutive rows are needed to look for links."
        )
    require_memory(
        _BYTES_PER_CELL * panel.values.size + _BYTES_PER_PAIR * panel.n_series**2,
        f"A table of {panel.n_rows:,} rows and {panel.n_series:,} series",
        "Choose fewer series with --columns, or coarser rows with --resample.",
    )
    categorical = [series.name for series in panel.series if series.kind == "categorical"]
    if categorical and not method.takes_categories:
        raise DataError(
            f"{name_of(method)} cannot take categorical series ({listed(categorical)}). "
            "Leave them out with --columns, or use the default method."
        )
    if not method.takes_gaps and np.isnan(panel.values).any():
        raise DataError(f"{name_of(method)} cannot take gaps. Use the default method.")


def examined_pairs(panel: Panel, targets: Names, forbid: Any, exogenous: Names) -> Bools:
    """The (cause, effect) mask of the pairs to judge."""
    examined = ~np.eye(panel.n_series, dtype=bool)
    if wanted := [locate(panel, name, "target") for name in as_list(targets)]:
        examined[:, np.setdiff1d(np.arange(panel.n_series), wanted)] = False
    examined[:, [locate(panel, name, "exogenous series") for name in as_list(exogenous)]] = False
    for pair in as_list(forbid):
        if len(as_list(pair)) != 2:
            raise SettingError(
                f"forbid takes a list of (cause, effect) pairs; {pair!r} is not one."
            )
        cause, effect = (locate(panel, name, "series in a forbidden link") for name in pair)
        examined[cause, effect] = False
    if not examined.any():
        raise SettingError("No pair is left to examine. Forbid fewer links, or add a target.")
    return examined
