"""The links that differ between groups of trials, or of rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints, Table
from lagwise.errors import DataError, SettingError
from lagwise.heterogeneity.cells import JudgedPairs, PairSlopes, pair_slopes
from lagwise.heterogeneity.change_points import evenness_p_value
from lagwise.heterogeneity.slopes import (
    MeanTest,
    one_sample_test,
    repeated_anova,
    two_sample_test,
    unit_moments,
    welch_anova,
)
from lagwise.io import Panel, column_of
from lagwise.stats.significance import benjamini_hochberg, simes
from lagwise.wording import counted, listed

_MOST_CONDITIONS = 24
_LEAST_ROWS = 15
# With fewer units in a group, their scatter is too poorly known for a test.
_LEAST_UNITS = 3
# Lengths within this ratio of each other count as equal.
_ALIKE = 0.9
# The share of the false-discovery rate that goes to the pairs which are links at all.
_SHARE_OF_LINKS = 0.8


@dataclass(frozen=True, eq=False)
class Conditions:
    """The groups to compare.

    Attributes:
        code: each row's condition, as a position in `names`; -1 if it has none.
        unit, unit_names: each row's trial, less any part of its name that is the condition.
        design: "paired", "unpaired", or "rows" where there are too few trials to be the unit.
    """

    label: str
    names: tuple[str, ...]
    code: Ints
    unit: Ints
    unit_names: tuple[str, ...]
    design: str

    @classmethod
    def of(cls, panel: Panel, by: Any) -> Conditions:
        """`by` is a column's name, or a label for each trial or each row."""
        label, (code, levels) = _levels(panel, by)
        code = code if panel.wanted is None else np.where(panel.wanted, code, -1)
        present, sizes = np.unique(code[code >= 0], return_counts=True)
        code, names = (
            np.where(code < 0, -1, np.searchsorted(present, code)),
            [levels[k] for k in present],
        )
        if not 2 <= len(names) <= _MOST_CONDITIONS:
            raise SettingError(
                f"{label} has {counted(len(names), 'value')} ({listed(names)}), and a contrast "
                f"compares 2 to {_MOST_CONDITIONS}. Name a column of conditions."
            )
        if sizes.min() < _LEAST_ROWS:
            raise DataError(
                f"{label} is {names[sizes.argmin()]} in only {counted(sizes.min(), 'row')}, and "
                f"each condition needs {_LEAST_ROWS}. Leave it out with --where."
            )
        unit, unit_names = _units(panel, code, names)
        has = np.zeros((len(names), len(unit_names)), dtype=bool)
        has[code[code >= 0], unit[code >= 0]] = True
        whole = has.all(axis=0).sum()
        if has.sum(axis=1).min() < _LEAST_UNITS:
            return cls(label, tuple(names), code, np.zeros_like(unit), ("all",), "rows")
        paired = whole >= max(_LEAST_UNITS, has.any(axis=0).sum() / 2)
        return cls(label, tuple(names), code, unit, unit_names, "paired" if paired else "unpaired")

    def cells(self) -> tuple[Ints, int]:
        """Each row's (condition, unit, piece) as one number, or -1; and how many pieces there are.

        A slope's bias shrinks with its rows, and many units would make that pass for a difference.
        So a longer condition is cut into pieces as long as the shortest.
        """
        cell = np.where(self.code < 0, -1, self.code * len(self.unit_names) + self.unit)
        if self.design == "rows":
            return cell, 1
        rows = np.flatnonzero(cell >= 0)
        rows = rows[np.argsort(cell[rows], kind="stable")]
        sizes = np.bincount(cell[rows], minlength=len(self.names) * len(self.unit_names))
        usual = np.array([np.median(own[own > 0]) for own in sizes.reshape(len(self.names), -1)])
        length, cut = usual.min(), (usual * _ALIKE > usual.min())[self.code[rows]]
        piece = cut * (
            (np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)) // length
        )
        whole = (piece == 0) | (sizes[cell[rows]] >= (piece + _ALIKE) * length)
        pieces = int(piece[whole].max()) + 1
        cell[rows] = np.where(whole, cell[rows] * pieces + piece, -1)
        return cell, pieces


def _levels(panel: Panel, by: Any) -> tuple[str, tuple[Ints, tuple[str, ...]]]:
    if np.ndim(by) == 0:
        column = column_of(panel, by, "column of conditions")
        return str(column.label), column.levels()
    import pandas as pd

    code, names = pd.factorize(pd.Series(list(by)), sort=True)
    if len(code) not in (panel.n_trials, panel.n_rows):
        raise SettingError(
            f"by has {counted(len(code), 'label')}. Give a column's name, or a label for each "
            f"trial ({panel.n_trials:,}) or each row as read ({panel.n_rows:,})."
        )
    return "condition", (
        code if len(code) == panel.n_rows else code[panel.trial],
        tuple(map(str, names)),
    )


def _units(panel: Panel, code: Ints, names: list[str]) -> tuple[Ints, tuple[str, ...]]:
    """A subject whose conditions were read as the trials "s1.A" and "s1.B" is one unit."""
    trials = list(panel.trial_names) or [str(k) for k in range(panel.n_trials)]
    own = np.maximum.reduceat(code, np.flatnonzero(np.diff(panel.trial, prepend=-1)))
    named = [(trial, names[k]) for trial, k in zip(trials, own, strict=True) if k >= 0]
    if all(trial.endswith(f".{name}") for trial, name in named):
        trials = [one.removesuffix(f".{names[k]}") for one, k in zip(trials, own, strict=True)]
    elif all(trial.startswith(f"{name}.") for trial, name in named):
        trials = [one.removeprefix(f"{names[k]}.") for one, k in zip(trials, own, strict=True)]
    number = {name: unit for unit, name in enumerate(dict.fromkeys(trials))}
    return np.array([number[name] for name in trials])[panel.trial], tuple(number)


def judge_differences(judged: JudgedPairs, conditions: Conditions) -> tuple[Table, Table]:
    """A row for each pair of nodes, surest difference first; and each unit's slopes of the links.

    Pairs that are links get most of the level. Which those are, and each pair's lag, is settled
    without regard to the difference, or else the test is charged for the choice.
    """
    cell, pieces = conditions.cells()
    found, pairs = pair_slopes(judged, cell, every_pair=True), judged.pairs
    if not found.weights.any():
        raise DataError(
            "No slope can be estimated within a condition. A contrast needs series of numbers, "
            f"and about {_LEAST_ROWS} rows for each condition in each trial."
        )
    shape = len(conditions.names), len(conditions.unit_names), pieces, len(found.rows)
    slopes, weights = (unit_moments(_padded(x, shape))[1] for x in (found.known, found.weights))
    linked = pairs["selected"][found.rows]
    if conditions.design == "rows":
        means, p_value, change = _between_rows(slopes[:, 0], np.nan_to_num(weights[:, 0]))
        p_value = np.minimum(p_value * np.where(linked, 1, found.lags_tried), 1)
    else:
        means, p_value, change = _between_units(slopes, conditions.design == "paired")
        linked = linked | ~np.isnan(found.cancelling)
    ends = {end: pairs[end][found.rows] for end in ("cause", "effect")}
    table = ends | {"p_value": p_value, "lag": found.lag}
    table |= {f"slope_{name}": mean for name, mean in zip(conditions.names, means, strict=True)}
    if len(means) == 2:
        table |= {
            "difference": change.mean,
            "difference_low": change.low,
            "difference_high": change.high,
        }
    by_unit = _unit_table(
        found, slopes, ends, linked | (p_value <= judged.task.alpha / len(p_value)), conditions
    )
    if judged.task.nodes is not None:
        table, linked = _between_nodes(table, linked, judged)
    q_value = benjamini_hochberg(np.minimum(table["p_value"] / _priorities(linked), 1))
    q_value = np.maximum(q_value, table["p_value"])
    head = {end: table[end] for end in ends} | {"selected": q_value <= judged.task.alpha}
    table = head | {"p_value": table["p_value"], "q_value": q_value} | table
    order = np.lexsort((table["p_value"], q_value))
    return {name: values[order] for name, values in table.items()}, by_unit


def _padded(values: Floats, shape: tuple[int, ...]) -> Floats:
    """`values` in `shape`. The last cells are absent from them if they have no row."""
    lacking = int(np.prod(shape[:-1])) - len(values)
    return np.pad(values, ((0, lacking), (0, 0)), constant_values=np.nan).reshape(shape)


def _between_rows(slopes: Floats, weights: Floats) -> tuple[Floats, Floats, MeanTest]:
    p_value = evenness_p_value(np.nan_to_num(slopes).T[..., None], weights.T[..., None])
    variance = (1 / np.where(weights > 0, weights, np.nan))[:2].sum(axis=0)
    change = MeanTest.of(slopes[1] - slopes[0], variance, np.full(len(variance), 1e9))
    return slopes, np.where(np.count_nonzero(weights, axis=0) > 1, p_value, np.nan), change


def _between_units(slopes: Floats, paired: bool) -> tuple[Floats, Floats, MeanTest]:
    if paired:
        slopes = np.where(np.isnan(slopes).any(axis=0), np.nan, slopes)
        p_value, change = repeated_anova(slopes), one_sample_test(slopes[1] - slopes[0])
    else:
        p_value, change = welch_anova(slopes), two_sample_test(slopes[0], slopes[1])
    return unit_moments(slopes)[1], p_value, change


def _between_nodes(
    table: Table, linked: np.ndarray, judged: JudgedPairs
) -> tuple[Table, np.ndarray]:
    """Each pair of nodes, described by the pair of its series that differs most surely."""
    assert judged.task.nodes is not None
    node, names = judged.task.nodes, judged.task.data.names
    cause, effect = table["cause"], table["effect"]
    merged = np.unique(node[cause] * len(node) + node[effect], return_inverse=True)[1]
    order = np.lexsort((table["p_value"], merged))
    best = order[np.flatnonzero(np.diff(merged[order], prepend=-1))]
    members = np.array(
        [f"{names[a]} → {names[b]}" for a, b in zip(cause[best], effect[best], strict=True)]
    )
    chosen = {name: values[best] for name, values in table.items()}
    chosen |= {"cause": node[cause[best]], "effect": node[effect[best]], "members": members}
    return chosen | {"p_value": simes(table["p_value"], merged)}, np.bincount(merged, linked) > 0


def _priorities(linked: np.ndarray) -> Floats:
    """Weights with mean 1 for Benjamini and Hochberg's rule (Genovese et al., 2006)."""
    share = float(linked.mean())
    if not 0 < share < _SHARE_OF_LINKS:
        return np.ones(len(linked))
    return np.where(linked, _SHARE_OF_LINKS / share, (1 - _SHARE_OF_LINKS) / (1 - share))


def _unit_table(
    found: PairSlopes, slopes: Floats, ends: Table, shown: np.ndarray, conditions: Conditions
) -> Table:
    pair, condition, unit = np.nonzero(~np.isnan(slopes).transpose(2, 0, 1) & shown[:, None, None])
    return {
        **{end: values[pair] for end, values in ends.items()},
        "lag": found.lag[pair],
        "condition": np.array(conditions.names)[condition],
        "trial": np.array(conditions.unit_names)[unit],
        "slope": slopes[condition, unit, pair],
    }
