"""From a method's evidence to the tables that users see, with their own names in them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lagwise.arrays import Floats
from lagwise.data.panel import Label
from lagwise.errors import FitError
from lagwise.method.base import Evidence, Table, Task
from lagwise.stats.fdr import benjamini_hochberg

SERIES_COLUMNS = ("cause", "effect", "series", "first", "second")


def named_frame(table: Table, labels: Sequence[Label]) -> pd.DataFrame:
    """`table` as a frame, with names in place of the positions of series."""
    names = pd.Index(labels)
    return pd.DataFrame(
        {
            column: names.take(np.asarray(values, dtype=int))
            if column in SERIES_COLUMNS
            else values
            for column, values in table.items()
        }
    )


def judge_pairs(task: Task, evidence: Evidence) -> Table:
    """A row for each examined pair, most likely first, with false discoveries controlled."""
    cause, effect = np.nonzero(task.examined)
    score = evidence.score[cause, effect]
    if not np.isfinite(score).all():
        raise FitError("The fit gave scores that are not finite. Try the default method.")
    order = np.argsort(-score, kind="stable")
    cause, effect = cause[order], effect[order]

    def cells(matrix: Floats | None) -> Floats:
        return np.full(len(cause), np.nan) if matrix is None else matrix[cause, effect] + 0.0

    p_value = cells(evidence.p_value)
    q_value = benjamini_hochberg(p_value)
    own_rule = evidence.selected
    return {
        "cause": cause,
        "effect": effect,
        "selected": q_value <= task.alpha if own_rule is None else own_rule[cause, effect],
        "score": cells(evidence.score).astype(float),
        "lag": cells(evidence.lag),
        "sign": cells(evidence.sign),
        "strength": cells(evidence.strength).astype(float),
        "p_value": p_value.astype(float),
        "q_value": q_value,
    }


def pairs_frame(pairs: Table, labels: Sequence[Label]) -> pd.DataFrame:
    return named_frame(pairs, labels).astype({"lag": "Int64", "sign": "Int64"})


def lags_frame(pairs: Table, lags: Table | None, labels: Sequence[Label]) -> pd.DataFrame:
    """Each delay of each link: those that the method lists, and always the main one."""
    columns = ["cause", "effect", "lag", "strength"]
    links = pd.DataFrame({name: pairs[name][pairs["selected"]] for name in columns})
    rows = links.dropna(subset="lag")
    if lags is not None:
        listed = pd.DataFrame({name: lags[name] for name in columns})
        rows = pd.concat([listed.merge(links[["cause", "effect"]]), rows])
    rows = rows.astype({"lag": int}).drop_duplicates(columns[:3]).sort_values(columns[:3])
    return named_frame({name: rows[name].to_numpy() for name in columns}, labels)
