"""Lining a result's pairs up with a true graph, in whatever form each is given."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lagwise import spreadsheet
from lagwise.arrays import Bools, Floats
from lagwise.errors import DataError
from lagwise.simulation.outcome import Simulation

_PAIR = ["cause", "effect"]
_VERDICT = ["score", "selected"]


@dataclass(frozen=True)
class GraphComparison:
    """For each examined pair its score, verdict and truth; then what the result left out."""

    scores: Floats
    selected: Bools
    true: Bools
    unexamined_links: int
    missing_series: tuple[str, ...]


def compare(found: Any, truth: Any, diagonal: bool) -> GraphComparison:
    """Mark each pair that `found` examined as a true link or not."""
    pairs = _found_pairs(found, diagonal)
    links, all_series = _true_links(truth)
    if not diagonal:
        links = links[links["cause"] != links["effect"]]
    elif all_series is None and not (links["cause"] == links["effect"]).any():
        raise DataError(
            "The truth lists no self-links, so the diagonal cannot be scored. Give a simulation, "
            "a matrix or rows whose cause is their effect, or leave diagonal off."
        )

    examined, named = _names(pairs), all_series or _names(links)
    strangers = examined - named
    if named and (strangers == examined or (strangers and all_series)):
        raise DataError(
            f"The result has series that the truth lacks ({_some(strangers)}); the truth has "
            f"{_some(named)}. Give both the same names."
        )
    true_pairs = pd.MultiIndex.from_frame(links.drop_duplicates())
    true = pd.MultiIndex.from_frame(pairs[_PAIR]).isin(true_pairs)
    return GraphComparison(
        scores=_scores(pairs["score"]),
        selected=_flags(pairs["selected"]),
        true=true,
        unexamined_links=len(true_pairs) - int(true.sum()),
        missing_series=tuple(sorted(named - examined)),
    )


def _found_pairs(found: Any, diagonal: bool) -> pd.DataFrame:
    if isinstance(found, str | PathLike):
        path = Path(found)
        table = _read(path / "pairs.csv" if path.is_dir() else path)
    else:
        table = found if isinstance(found, pd.DataFrame) else getattr(found, "pairs", None)
    if not isinstance(table, pd.DataFrame):
        raise DataError(
            f"Cannot score a {type(found).__name__}. Give a result, its pairs, or their path, "
            "and then the truth."
        )
    pairs = _columns(table, _PAIR + _VERDICT, "The result")
    is_own = pairs["cause"] == pairs["effect"]
    if not diagonal:
        pairs = pairs[~is_own]
    elif not is_own.any():
        pairs = pd.concat([pairs, _self_links(found)])
    if pairs.empty:
        raise DataError("The result has no pairs to score. Give its whole table of pairs.")
    if (repeated := pairs.duplicated(_PAIR)).any():
        cause, effect = pairs.loc[repeated, _PAIR].iloc[0]
        raise DataError(f"The result lists {cause!r} → {effect!r} twice. Keep one row a pair.")
    return pairs


def _self_links(found: Any) -> pd.DataFrame:
    details = getattr(found, "details", {})
    if "self_links" not in details or len(details["self_links"]) == 0:
        raise DataError(
            "The result has no self-links, so the diagonal cannot be scored. Give the whole "
            "result of a method that reports them, or leave diagonal off."
        )
    own = _columns(details["self_links"], ["series", *_VERDICT], "The table of self-links")
    return own.assign(cause=own["series"], effect=own["series"])[_PAIR + _VERDICT]


def _true_links(truth: Any) -> tuple[pd.DataFrame, set[str] | None]:
    """The true links, and every series where the truth also names the unlinked ones."""
    if isinstance(truth, Simulation):
        truth = truth.matrix(diagonal=True)
    elif isinstance(truth, str | PathLike):
        truth = _read(Path(truth))
    elif isinstance(truth, list | tuple | set):
        if not all(isinstance(link, list | tuple) and len(link) == 2 for link in truth):
            raise DataError("Each link in the truth must be a pair: (cause, effect).")
        truth = pd.DataFrame(list(truth), columns=_PAIR)
    if not isinstance(truth, pd.DataFrame):
        raise DataError(
            f"Cannot take a {type(truth).__name__} as the truth. Give a simulation, a table or "
            "list of (cause, effect), or a square DataFrame with the causes as its index."
        )
    causes, effects = truth.index.astype(str), truth.columns.astype(str)
    if truth.empty or sorted(causes) != sorted(effects):
        return _columns(truth, _PAIR, "The truth"), None
    cells = truth.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    if np.isnan(cells).any():
        raise DataError("The true matrix has empty or text cells. Put 0 where there is no link.")
    down, across = np.nonzero(cells)
    return pd.DataFrame({"cause": causes[down], "effect": effects[across]}), set(causes)


def _read(path: Path) -> pd.DataFrame:
    if path.suffix.lower() != ".json":
        return spreadsheet.read_csv(path)
    try:
        rows = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path}: {error}. Give a JSON list of rows.") from error
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise DataError(f"{path} is not a list of rows. Give one JSON object for each pair.")
    return pd.DataFrame(rows)


def _columns(table: pd.DataFrame, wanted: list[str], what: str) -> pd.DataFrame:
    """The wanted columns, with the names of series as text."""
    if any(list(table.columns).count(name) != 1 for name in wanted):
        raise DataError(
            f"{what} needs one column each of {', '.join(wanted)}, and has "
            f"{_some(set(map(str, table.columns)))}. Add or rename them."
        )
    names = [name for name in wanted if name in spreadsheet.NAME_COLUMNS]
    blank = (table[names].isna() | table[names].isin([""])).any(axis="columns").to_numpy()
    if blank.any():
        raise DataError(f"{what} lacks a name in row {blank.argmax() + 1}. Fill or drop the row.")
    return table[wanted].astype(dict.fromkeys(names, str))


def _scores(column: pd.Series) -> Floats:
    """The scores, with a pair that has none ranked last."""
    try:
        scores = column.astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise DataError(f"The result's column score must hold numbers: {error}.") from error
    return np.where(np.isnan(scores), -np.inf, scores)


def _flags(column: pd.Series) -> Bools:
    valid = column.isin([True, False, 1, 0])
    if not valid.all():
        raise DataError(
            "The result's column selected must be true or false in every row, and holds "
            f"{_some(set(map(str, column[~valid])))}."
        )
    return np.asarray(column, dtype=bool)


def _names(pairs: pd.DataFrame) -> set[str]:
    return {*pairs["cause"].unique(), *pairs["effect"].unique()}


def _some(names: set[str]) -> str:
    shown = ", ".join(repr(name) for name in sorted(names)[:5]) or "none"
    return shown + (f" and {len(names) - 5} more" if len(names) > 5 else "")
