"""What may not reach a folder unasked: anything from which readings can be recovered.

`Report.save` applies this to every study and method. A dated table counts as readings until its
study says otherwise, so one that is forgotten is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.prepare import Preparation
from lagwise.result.history import Recent
from lagwise.wording import listed

# A mean of this many readings gives none of them away.
STRETCH = 20


def with_readings(tables: Mapping[str, pd.DataFrame], known: Mapping[str, bool]) -> list[str]:
    """The names of the tables to leave out: those that are dated, unless `known` says which."""
    return [name for name, table in tables.items() if known.get(name, _is_dated(table))]


def _is_dated(table: pd.DataFrame) -> bool:
    levels = [table.index.get_level_values(k).dtype for k in range(table.index.nlevels)]
    named = not {"row", "time"}.isdisjoint([*table.columns, *table.index.names])
    return named or any(dtype.kind in "Mm" for dtype in [*table.dtypes, *levels])


def left_out_notes(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [
        f"Saved without {listed(names)}, from which readings could be recovered. "
        "--keep-rows (keep_rows=True in Python) saves that too."
    ]


def coarse_course(course: pd.DataFrame) -> pd.DataFrame:
    """Hidden drivers as means over stretches. Row by row, one can give a series back."""
    if not course["row"].equals(pd.Series(range(len(course)))):
        return course
    drivers = course.drop(columns=["row", "time"], errors="ignore")
    means = drivers.rolling(STRETCH, min_periods=STRETCH // 2, center=True).mean()
    return course.assign(**means).iloc[STRETCH // 2 :: STRETCH].reset_index(drop=True)


def without_shared_course(preparation: Preparation, recent: Recent | None) -> Preparation:
    """Less the period levels of a few trials, which are all but those trials' readings."""
    treatments = list(preparation.treatments)
    for k, periods in enumerate(one.periods for one in preparation.treatments):
        if periods and periods.fewest_trials < STRETCH and any(periods.levels):
            shared = float(np.var(periods.levels))
            own = np.mean(np.nan_to_num(recent.levels[:, k]) ** 2) if recent else max(1 - shared, 0)
            bare = replace(periods, levels=(0.0,), left_out=float(shared / (shared + own)))
            treatments[k] = replace(treatments[k], periods=bare)
    return replace(preparation, treatments=tuple(treatments))
