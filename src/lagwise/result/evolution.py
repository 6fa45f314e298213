"""The record of how the links change over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import pandas as pd

from lagwise.engine.following import Course
from lagwise.errors import SettingError
from lagwise.result import evolution_tables as tables
from lagwise.result.discovery import ResultRecord
from lagwise.wording import listed


@dataclass(frozen=True, eq=False, repr=False)
class EvolutionRecord:
    """How the links change over time. Segments count from 1, and rows from 0.

    Attributes
    ----------
    segments : DataFrame
        Each segment's rows, from `start` up to but not including `stop`, and its times.
    links : DataFrame
        Each link that was found anywhere, with its `status`: "changing"; "stable"; "weak" if only
        the whole table shows it; or "sporadic" if a few segments do and nothing supports it.
        `p_value` is that of the test for change, and allows for all the tests made.
    cells : DataFrame
        A row for each link and segment. `selected`, `score`, `lag`, `sign` and `strength` are
        from that segment alone. `active` is the verdict once flicker is set aside, and
        `size` the slope that the test for change followed.
    changes : DataFrame
        Each time that a link starts, stops, strengthens, weakens, reverses or changes form: the
        first `segment` of the new state, and the likeliest `row`.
    periods : DataFrame
        The `start` and `stop` of each stretch in which a changing link holds one state.
    meta : DataFrame
        The meta-network, a row for each edge between two changing links.
    overall : Result
        The method's result on the whole table.
    """

    segments: pd.DataFrame
    links: pd.DataFrame
    cells: pd.DataFrame
    changes: pd.DataFrame
    periods: pd.DataFrame
    meta: pd.DataFrame
    notes: list[str]
    overall: ResultRecord

    @classmethod
    def of(cls, course: Course, overall: ResultRecord) -> Self:
        followed, graphs, cut = course.followed, course.graphs, course.segments
        node = dict(zip(cut.panel.labels, course.labels, strict=True))

        def by_node(table: pd.DataFrame) -> pd.DataFrame:
            ends = {end: table[end].map(node) for end in ("cause", "effect")}
            return table.assign(**ends) if overall.groups else table

        return cls(
            segments=tables.segments_table(cut, graphs),
            links=by_node(tables.links_table(followed, graphs, cut)),
            cells=by_node(tables.cells_table(followed, graphs, cut)),
            changes=by_node(tables.changes_table(followed, cut)),
            periods=by_node(tables.periods_table(followed, cut)),
            meta=tables.meta_table(course.relations, course.related, course.labels),
            notes=course.notes,
            overall=overall,
        )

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
