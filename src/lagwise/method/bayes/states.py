"""Discretisation: each series as a few named states."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.prepare import Prepared, differenced
from lagwise.stats.discrete.information import equal_shares
from lagwise.stats.discrete.search import GAP
from lagwise.stats.lag_range import USUAL_LAGS
from lagwise.stats.scaling import z_scores
from lagwise.stats.windows import spread_sample

Scheme = Literal[
    "equal-frequency", "equal-width", "up-down", "up-flat-down", "turning-2", "turning-3",
    "turning-4",
]  # fmt: skip
# What the states divide: the series' own categories or values, its values less their trends and
# seasons, its changes from row to row, or its local shape.
Basis = Literal["category", "as is", "value", "adjusted", "change", "shape"]

# The symbol for (down, down), (down, up), (up, down) and (up, up), and the symbols' names.
_TURNS = {
    "turning-4": ([2, 1, 0, 3], ("peak", "trough", "falling", "rising")),
    "turning-3": ([2, 1, 0, 2], ("peak", "trough", "straight")),
    "turning-2": ([1, 0, 0, 1], ("turn", "straight")),
}
_BINNING = ("equal-frequency", "equal-width")
_BIN_NAMES = {1: ("all",), 2: ("low", "high"), 3: ("low", "middle", "high")}
# Numbers are taken for states if there are this few, or up to the second if each is common.
_FEW_VALUES, _SOME_VALUES, _COMMON = 5, 10, 0.04
# In standard deviations: closer than this, values differ only by rounding.
_DECIMALS = 9
_ANCHOR_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class States:
    """One series' states.

    Attributes
    ----------
    codes
        The state of each row, or GAP.
    cuts
        Between bins, in the user's units. A value on a cut belongs to the bin below.
    ranks
        For bins, what they hide: each row's centred rank, or NaN.
    """

    codes: Ints
    names: tuple[str, ...]
    basis: Basis
    cuts: tuple[float, ...] = ()
    ranks: Floats | None = None

    @property
    def ordered(self) -> bool:
        """Whether a later state means more."""
        if self.basis == "category":
            return len(self.names) == 2
        return self.basis != "shape" or self.names[0] == "down"

    @property
    def indicators(self) -> Floats:
        """(rows, states): 1 or 0 for each state but the first, and NaN in a gap."""
        codes = self.codes[:, None]
        return np.where(codes == GAP, np.nan, codes == np.arange(1, max(len(self.names), 2)))

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes != GAP], minlength=len(self.names))


def looks_discrete(data: Prepared, series: int, scheme: Scheme, bins: int) -> bool:
    if data.kinds[series] != "continuous":
        return True
    if scheme not in _BINNING:
        return False
    counts = np.unique(_known(data.scaled[:, series]), return_counts=True)[1]
    common = len(counts) <= _SOME_VALUES and counts.min() >= max(_COMMON * counts.sum(), 5)
    return bool(len(counts) <= max(_FEW_VALUES, bins) or common)


def as_it_is(data: Prepared, series: int) -> States:
    """A state for each category or distinct value, with no adjustment."""
    column, treatment = data.scaled[:, series], data.preparation.treatments[series]
    present = np.unique(_known(column))
    codes = _with_gaps(np.searchsorted(present, column), column)
    values = present * treatment.scale + treatment.centre
    if categories := data.categories[series]:
        return States(codes, tuple(categories[round(value)] for value in values), "category")
    decimals = _DECIMALS - int(np.log10(treatment.scale))
    names = tuple(f"{round(float(value), decimals) + 0.0:.15g}" for value in values)
    return States(codes, names, "as is")


def at_cuts(data: Prepared, series: int, cuts: tuple[float, ...]) -> States:
    """Bins between given cuts, which are in the user's units and so on unadjusted values."""
    column, treatment = data.scaled[:, series], data.preparation.treatments[series]
    return _bins(column, (np.array(cuts) - treatment.centre) / treatment.scale, cuts, "value")


def by_scheme(
    data: Prepared, series: int, scheme: Scheme, bins: int, tolerance: float, adjusted: bool
) -> States:
    """`adjusted` says that the values are no longer the user's own."""
    if scheme not in _BINNING:
        return _shapes(data, series, scheme, tolerance)
    column, basis = _steady(data, series)
    if adjusted and basis == "value" and not data.lumpy[series]:
        basis = "adjusted"
    known, treatment = _known(column), data.preparation.treatments[series]
    if not len(known) or known.min() == known.max():
        cuts: Floats = np.empty(0)
    elif scheme == "equal-width":
        cuts = np.linspace(known.min(), known.max(), bins + 1)[1:-1]
    else:
        cuts = equal_shares(known, bins)
    in_units = cuts * treatment.scale + (treatment.centre if basis == "value" else 0.0)
    return _bins(column, cuts, tuple(in_units.tolist()), basis)


def _steady(data: Prepared, series: int) -> tuple[Floats, Basis]:
    """The series without what would make its bins a mere calendar, in standard deviations."""
    treatment = data.preparation.treatments[series]
    times = 0 if treatment.differences and _is_anchored(data, series) else treatment.differences
    # Adjusting would smear a common value, such as no rain.
    if data.lumpy[series] or not (treatment.changes_levels or times):
        return data.scaled[:, series], "value"
    column = differenced(data.levels[:, series], data.timeline, times)
    return column.round(_DECIMALS), "change" if times else "adjusted"


def _is_anchored(data: Prepared, series: int) -> bool:
    """Whether a series that seems to wander mostly follows the level of one that does not.

    Its changes would then follow that level at the wrong lag, and with either sign.
    """
    rows = spread_sample(data.timeline.rows(0), _ANCHOR_ROWS)
    steady = data.levels[:, (data.differences == 0) & ~data.categorical]
    own = np.nan_to_num(z_scores(data.levels[rows, series, None]))[:, 0]
    for lag in range(USUAL_LAGS + 1):
        past = z_scores(np.nan_to_num(data.timeline.window(steady, rows, [lag])[:, 0]))
        if ((own @ past / len(rows)) ** 2 > 0.5).any():
            return True
    return False


def _bins(column: Floats, cuts: Floats, in_units: tuple[float, ...], basis: Basis) -> States:
    count = len(cuts) + 1
    names = _BIN_NAMES.get(count) or tuple(f"bin{k + 1}" for k in range(count))
    ordered = np.sort(_known(column))
    places = np.searchsorted(ordered, column) + np.searchsorted(ordered, column, side="right")
    ranks = np.where(np.isnan(column), np.nan, places / max(len(ordered), 1) - 1).astype("f4")
    return States(_with_gaps(np.searchsorted(cuts, column), column), names, basis, in_units, ranks)


def _shapes(data: Prepared, series: int, scheme: str, tolerance: float) -> States:
    """Symbols for the local shape. Only a rise counts as "up", which settles the ties."""
    change = differenced(data.levels[:, series], data.timeline).round(_DECIMALS)
    if scheme == "up-down":
        return States(_with_gaps(change > 0, change), ("down", "up"), "shape")
    if scheme == "up-flat-down":
        flat = tolerance * np.sqrt(np.nansum(change**2) / max(len(_known(change)), 1))
        codes = 1 + (change > flat).astype(int) - (change < -flat)
        return States(_with_gaps(codes, change), ("down", "flat", "up"), "shape")
    before = data.timeline.shift(change, 1)
    symbols, names = _TURNS[scheme]
    codes = np.array(symbols)[2 * (before > 0) + (change > 0)]
    return States(_with_gaps(codes, before + change), names, "shape")


def _known(column: Floats) -> Floats:
    return column[~np.isnan(column)]


def _with_gaps(codes: np.ndarray, column: Floats) -> Ints:
    return np.where(np.isnan(column), GAP, codes).astype(np.int8)
