"""What may not reach a folder unasked: anything from which readings can be recovered.

`Report.save` applies this to every study and method. A dated table counts as readings until its
study says otherwise, so one that is forgotten is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.prepare import Preparation
from lagwise.prepare.periods import PeriodLevels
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


def without_shared_course(preparation: Preparation) -> Preparation:
    """Less the period levels of a few trials, which are all but those trials' readings."""
    treatments = (
        replace(one, periods=one.periods and _last_level(one.periods))
        for one in preparation.treatments
    )
    return replace(preparation, treatments=tuple(treatments))


def _last_level(periods: PeriodLevels) -> PeriodLevels:
    """Only the mean of the last stretch, for forecasts to go on from."""
    if periods.fewest_trials >= STRETCH:
        return periods
    last = periods.first + len(periods.levels) - 1
    return replace(periods, first=last, levels=(float(np.mean(periods.levels[-STRETCH:])),))
