"""How well a result agrees with a known graph."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Ints
from lagwise.errors import DataError
from lagwise.simulation.comparison import GraphComparison, compare


@dataclass(frozen=True, repr=False)
class Scores:
    """Agreement over the examined pairs. A figure that they cannot define is NaN.

    Attributes
    ----------
    auroc, average_precision
        Of the ranking by `score`. Tied pairs pass together, and a pair without a score ranks last.
    f1, precision, recall, accuracy, false_discovery_rate
        Of the selected links. Where nothing is selected, precision and the false-discovery rate
        are both 0.
    pairs, true_positives, false_positives, false_negatives, true_negatives
        The counts behind them.
    unexamined_links, missing_series
        How many true links the result never examined, and the truth's series that it lacks.
        Neither enters the figures.
    """

    auroc: float
    average_precision: float
    f1: float
    precision: float
    recall: float
    accuracy: float
    false_discovery_rate: float
    pairs: int
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    unexamined_links: int
    missing_series: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON: an undefined figure is None."""
        fields = asdict(self) | {"missing_series": list(self.missing_series)}
        return {
            name: None if isinstance(value, float) and math.isnan(value) else value
            for name, value in fields.items()
        }

    def __repr__(self) -> str:
        fields = self.to_dict()
        for name in ("unexamined_links", "missing_series"):
            if not fields[name]:
                del fields[name]
        return "\n".join(
            f"{name.replace('_', ' '):<22}{_shown(value)}" for name, value in fields.items()
        )


def score(found: Any, truth: Any, *, diagonal: bool = False) -> Scores:
    """Score a result against the true graph.

    Parameters
    ----------
    found
        A result; a DataFrame with cause, effect, score and selected; the path of such a table as
        CSV or JSON; or a result's folder.
    truth
        A simulation; a DataFrame or CSV file with cause and effect; a list of (cause, effect); or
        a square DataFrame with the causes as its index.
    diagonal
        Also score each series' link to itself, as some papers do. Both must have self-links.

    Returns
    -------
    Scores

    Raises
    ------
    DataError
        Either cannot be read, or their names do not match.
    """
    comparison = compare(found, truth, diagonal)
    true, selected = comparison.true, comparison.selected
    pairs, links, chosen = len(true), int(true.sum()), int(selected.sum())
    hits = int((true & selected).sum())
    false_alarms, misses = chosen - hits, links - hits

    hits_above, false_above = _counts_above_each_score(comparison)
    precisions = hits_above[1:] / (hits_above + false_above)[1:]
    return Scores(
        auroc=_ratio(np.trapezoid(hits_above, false_above), links * (pairs - links)),
        average_precision=_ratio(np.diff(hits_above) @ precisions, links),
        f1=_ratio(2 * hits, links + chosen),
        precision=hits / max(chosen, 1),
        recall=_ratio(hits, links),
        accuracy=(pairs - false_alarms - misses) / pairs,
        false_discovery_rate=false_alarms / max(chosen, 1),
        pairs=pairs,
        true_positives=hits,
        false_positives=false_alarms,
        false_negatives=misses,
        true_negatives=pairs - links - false_alarms,
        unexamined_links=comparison.unexamined_links,
        missing_series=comparison.missing_series,
    )


def roc_curve(found: Any, truth: Any, *, diagonal: bool = False) -> pd.DataFrame:
    """The ROC curve from (0, 0) to (1, 1), one point a distinct score. Arguments as for `score`."""
    hits, false_alarms = _counts_above_each_score(compare(found, truth, diagonal))
    if not (hits[-1] and false_alarms[-1]):
        raise DataError(
            f"A ROC curve needs both true and absent links, and the examined pairs have "
            f"{hits[-1]} and {false_alarms[-1]}. Use score instead."
        )
    return pd.DataFrame(
        {
            "false_positive_rate": false_alarms / false_alarms[-1],
            "true_positive_rate": hits / hits[-1],
        }
    )


def _counts_above_each_score(comparison: GraphComparison) -> tuple[Ints, Ints]:
    """True and absent links passed, from none, as the cut falls. Tied pairs pass together."""
    levels, rank = np.unique(-comparison.scores, return_inverse=True)
    hits, false_alarms = (
        np.bincount(rank[kind] + 1, minlength=len(levels) + 1).cumsum()
        for kind in (comparison.true, ~comparison.true)
    )
    return hits, false_alarms


def _ratio(part: Any, whole: int) -> float:
    return float(part / whole) if whole else math.nan


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(repr, value))
    if isinstance(value, float):
        return f"{value:.3f}"
    return "undefined" if value is None else f"{value:,}"
