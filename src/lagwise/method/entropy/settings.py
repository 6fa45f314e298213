"""The settings that every form of transfer entropy has."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from lagwise.arrays import Table
from lagwise.errors import SettingError
from lagwise.method.pairwise import SurrogateMethod
from lagwise.method.settings import require_range
from lagwise.stats.discrete.information import quantiles

_MOST_BINS, _MOST_CELLS = 20, 200_000
_ROWS_PER_CELL = 5


@dataclass(frozen=True)
class EntropyMethod(SurrogateMethod):
    """A surrogate test on transfer entropy.

    Attributes
    ----------
    bins
        How many bins of equal frequency, or the quantiles to cut at.
    history
        How many of the effect's last symbols to condition on. By default one, which is left out
        where it adds nothing to the effect's own forecast.
    whiten
        First remove from the effect what its own past foretells. A few bins alone hold too little
        of that past, and let links be found backwards.
    rule
        "surrogates", or the papers' "ratio": a link where TE is larger than its reverse.
    """

    bins: int | tuple[float, ...] = 3
    history: int | None = None
    whiten: bool = True
    rule: Literal["surrogates", "ratio"] = "surrogates"

    def check(self) -> None:
        super().check()
        require_range(self, "history", least=0, most=8)
        if isinstance(self.bins, int):
            require_range(self, "bins", least=2, most=_MOST_BINS)
        elif not 0 < len(self.bins) < _MOST_BINS or any(
            low >= high for low, high in pairwise([0, *self.bins, 1])
        ):
            raise SettingError(
                "The setting bins must be a whole number, or rising quantiles between 0 and 1 "
                f"such as 0.05,0.95, not {self.bins!r}."
            )
        cells = (len(quantiles(self.bins)) + 1) ** ((self.history or 0) + 2)
        if cells > _MOST_CELLS:
            raise SettingError(
                f"These bins and this history make {cells:,} combinations to count, and the limit "
                f"is {_MOST_CELLS:,}. Lower either."
            )

    @property
    def by_ratio(self) -> bool:
        return self.rule == "ratio"


def ratio_columns(forward: float, reverse: float) -> dict[str, float]:
    """Transfer entropy each way, and the papers' ratio, which has no value at 0/0."""
    ratio = forward / max(reverse, 1e-9) if forward or reverse else np.nan
    return {"transfer_entropy": forward, "reverse_entropy": reverse, "ratio": ratio}


def sparse_count_notes(tests: Table) -> list[str]:
    sparse = np.count_nonzero(tests.get("rows_per_cell", np.empty(0)) < _ROWS_PER_CELL)
    if not sparse:
        return []
    return [
        f"{sparse:,} of {len(tests['cause']):,} pairs have under {_ROWS_PER_CELL} rows for each "
        "combination of symbols, so only strong links can show among them."
    ]
