"""What `evolve` returns."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from lagwise.errors import SettingError
from lagwise.result import Result
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Evolution:
    """How the links change over time. Segments count from 1, and rows from 0.

    Attributes:
        segments: each segment's rows, from `start` up to but not including `stop`, and its times.
        links: each link that was found anywhere, with its `status`: "changing", "stable", or
            "sporadic" where a few segments select it and nothing supports it. `p_value` is that
            of the test for change, and allows for all the tests made.
        cells: a row for each link and segment. `selected`, `score`, `lag`, `sign` and `strength`
            are the method's, from that segment alone. `active` is the verdict once flicker is
            set aside, and `size` the slope that the test for change followed.
        changes: each time that a link starts, stops, strengthens, weakens, reverses or changes
            form: the first `segment` of the new state, and the likeliest `row`.
        periods: the `start` and `stop` of each stretch in which a changing link holds one state.
        meta: the meta-network, a row for each edge between two changing links.
        overall: the method's result on the whole table.
    """

    segments: pd.DataFrame
    links: pd.DataFrame
    cells: pd.DataFrame
    changes: pd.DataFrame
    periods: pd.DataFrame
    meta: pd.DataFrame
    notes: list[str]
    overall: Result

    @property
    def changed(self) -> bool:
        return len(self.changes) > 0

    @property
    def stable(self) -> pd.DataFrame:
        """The links that show no sign of changing."""
        return self.links[self.links["status"] == "stable"].reset_index(drop=True)

    @property
    def table(self) -> pd.DataFrame:
        """Link × segment: whether the method selects the link in that segment alone."""
        return self.matrix("selected")

    def matrix(self, column: str = "active") -> pd.DataFrame:
        """One column of `cells`, with index = (cause, effect) and columns = segment."""
        known = list(self.cells.columns[4:])
        if column not in known:
            raise SettingError(f"There is no column {column!r}. Choose {listed(known, 20, 'or')}.")
        numbers, cells = self.segments["segment"], self.cells[column].array
        table = pd.DataFrame({number: cells[number - 1 :: len(numbers)] for number in numbers})
        table.index = pd.MultiIndex.from_frame(self.links[["cause", "effect"]])
        return table.rename_axis(columns="segment")

    def headline(self) -> str:
        status = self.links["status"]
        changing, stable = (int((status == kind).sum()) for kind in ("changing", "stable"))
        verdict = f"{counted(changing, 'link')} changed" if changing else "Nothing changed"
        return (
            f"{verdict}, with {counted(stable, 'stable link')} ({self.overall.method}, "
            f"{counted(len(self.segments), 'segment')}, "
            f"{counted(self.overall.provenance.rows, 'row')})"
        )

    def plot(self) -> Figure:
        """The link × segment picture."""
        from lagwise.show.evolve import plot_evolution

        return plot_evolution(self)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a CSV file for each table, and report.html."""
        from lagwise.show.evolve import save_evolution

        save_evolution(self, folder)

    def __repr__(self) -> str:
        tables = (table for table in (self.links, self.changes, self.meta) if len(table))
        texts = (
            k.to_string(index=False, max_rows=40, float_format="{:.3g}".format) for k in tables
        )
        return "\n\n".join([self.headline(), *texts, "\n".join(f"- {k}" for k in self.notes)])
