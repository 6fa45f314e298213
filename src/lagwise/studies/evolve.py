"""How the links change over time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from lagwise.engine.analysis import analyse
from lagwise.engine.question import Question
from lagwise.engine.verdict import decide
from lagwise.errors import SettingError
from lagwise.heterogeneity.segments import choose_segments
from lagwise.method.base import Method
from lagwise.method.registry import name_of, resolve_method
from lagwise.result.answer import Report
from lagwise.result.assemble import result_of
from lagwise.result.discovery import Result
from lagwise.show.phrases import about_methods, left_unsaid
from lagwise.studies import evolve_tables as tables
from lagwise.studies.evolve_links import Course, follow_links
from lagwise.studies.options import takes_question
from lagwise.text import cell_text
from lagwise.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


NOT_TAKEN = ("population",)
_MOST_FINDINGS, _MOST_RELATIONS = 12, 5
_CHANGE = {"p_value": "p_change"}
_SIZE = "the link's slope, scaled to be about a partial correlation"
_TERMS = {
    "status": "changing; stable; weak, if it shows in the whole table but in no segment alone; "
    "or sporadic, if a few segments select it and nothing else supports it",
    "found_in": "where the method selects the link, given that stretch of rows alone",
    "p_change": "the chance of so much change if the link were steady, allowing for all the tests",
    "size": f"{_SIZE}; empty where it could not be estimated",
    "before": f"{_SIZE}, before the change; after is the same from then on",
    "active": "whether the link is on in that segment, once chance flicker is set aside",
    "selected": "whether the method selects the link in that segment alone",
    "relation": "how the two links' states go together",
    "gain": "how much one link's state adds to the network's score for the other's",
}


@takes_question(NOT_TAKEN)
def evolve(
    data: Any,
    method: str | Method = "auto",
    *,
    segments: int | str | Iterable[Any] | None = None,
    within_trials: bool = False,
    rerun: bool | None = None,
    **options: Any,
) -> Evolution:
    """Find how the links change over time.

    `alpha` is also the chance of reporting any change where there is none.

    Parameters
    ----------
    data, method
        As for `discover`.
    segments
        How many equal segments; or the boundaries between them, as times on the clock or,
        without a numeric clock, rows; or "trials", for one each; or "detect", to cut where links
        change. By default a number that suits the table.
    within_trials : bool
        Cut every trial at the same steps and pool the pieces, to see how links change in the
        course of a trial. By default trials follow one another.
    rerun : bool, optional
        Run the method afresh on each segment. Otherwise the links of the whole table, and those
        that change, are tested in each, which is quicker. By default true for all but `auto`.
    **options

    Returns
    -------
    Evolution

    Raises
    ------
    LagwiseError
        For any bad input, with the cause and the cure.

    References
    ----------
    Cochran (1954). The combination of estimates from different experiments. Biometrics 10, 101-129.

    Wang, Zheng and Zhang (2021). Journal of Software 32(10), 3068-3084, for the meta-network.

    Examples
    --------
    >>> import lagwise
    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> data = np.column_stack([x, (np.arange(400) >= 200) * np.roll(x, 1) + noise])
    >>> lagwise.evolve(data, segments=4).changes[["cause", "effect", "change", "segment"]]
      cause effect  change  segment
    0    x0     x1  starts        3
    """
    method = resolve_method(method)
    with analyse(data, Question.of(options, NOT_TAKEN), [method]) as analysis:
        grid = choose_segments(analysis.panel, segments, within_trials)
        overall = decide(analysis, method)
        detect = isinstance(segments, str) and segments == "detect"
        afresh = name_of(method) != "auto" if rerun is None else rerun
        course = follow_links(analysis, overall, grid, detect, afresh)
        return Evolution.of(course, result_of(analysis, overall))


@dataclass(frozen=True, eq=False, repr=False)
class Evolution(Report):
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
    overall: Result

    TABLES = ("changes", "periods", "links", "meta_network", "link_by_segment", "segments", "cells")
    DATA = "cells"
    READINGS: ClassVar = dict.fromkeys(("changes", "periods", "segments"), False)

    @classmethod
    def of(cls, course: Course, overall: Result) -> Self:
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

    def headline(self) -> str:
        status = self.links["status"]
        changing, stable = (int((status == kind).sum()) for kind in ("changing", "stable"))
        verdict = f"{counted(changing, 'link')} changed" if changing else "Nothing changed"
        return (
            f"{verdict}, with {counted(stable, 'stable link')} ({self.overall.method}, "
            f"{counted(len(self.segments), 'segment')}, "
            f"{counted(self.overall.provenance.rows, 'row')})"
        )

    def sentences(self) -> dict[str, list[str]]:
        changes, meta, stable = self.changes, _meta(self), self.stable
        said = [
            f"{one['cause']} → {one['effect']} {one['change']} near "
            f"{cell_text(one['time']) if 'time' in one else 'row ' + str(one['row'])} "
            f"(segment {one['segment']})."
            for one in changes.head(_MOST_FINDINGS).to_dict("records")
        ]
        said += left_unsaid(len(changes), _MOST_FINDINGS, "change")
        said += [
            f"{k.first} and {k.second} {k.relation}." for k in meta[:_MOST_RELATIONS].itertuples()
        ]
        said += left_unsaid(len(meta), _MOST_RELATIONS, "such relation")
        if steady := [f"{one.cause} → {one.effect}" for one in stable.itertuples()]:
            said.append(f"There is no sign of change in {listed(steady)}.")
        weak = self.links[self.links["status"] == "weak"]
        if faint := [f"{one.cause} → {one.effect}" for one in weak.itertuples()]:
            said.append(f"Too weak to follow from segment to segment: {listed(faint)}.")
        return {"": said}

    def sections(self) -> dict[str, pd.DataFrame]:
        selected, active = self.table.to_numpy(), self.matrix("active").to_numpy()
        marks = np.array([".", "o", "-", "#"])[2 * active + selected]
        links = _links(self).assign(segments=["".join(line) for line in marks])
        return {
            "Links by segment (# active and selected, - active, o only selected, . neither)": links[
                links["status"] != "sporadic"
            ].drop(columns="found_in"),
            "Changes": self.changes.drop(columns="p_value"),
            "Meta-network": _meta(self),
        }

    def plot(self) -> Figure:
        """Links down, time across. Colour is a link's size; a dot, the method's pick."""
        from lagwise.studies.evolve_plot import draw

        return draw(self)

    def _write(self, folder: str | PathLike[str]) -> None:
        from lagwise.show.page import facts_of, save_study

        tables = (
            *(self.changes, self.periods, self.links, self.meta),
            *(self.table.astype(int).rename(columns=str), self.segments, self.cells),
        )
        save_study(
            folder,
            title="How the links change over time",
            facts=facts_of(self.overall),
            findings=[self.headline(), *self.sentences()[""]],
            legend=about_methods([self.overall.method]),
            terms=_TERMS,
            reworded={"links": _links(self), "changes": self.changes.rename(columns=_CHANGE)},
            tables=dict(zip(self.TABLES, tables, strict=True)),
            figures={"links_over_time": self.plot()},
            notes=self.notes,
        )


def _links(evolution: Evolution) -> pd.DataFrame:
    """`links`, in words that do not read as evidence against a steady one."""
    segments = counted(len(evolution.segments), "segment")
    found_in = [
        "the whole table only" if one.status == "weak" else f"{one.found_in} of {segments}"
        for one in evolution.links.itertuples()
    ]
    return evolution.links.assign(found_in=found_in).rename(columns=_CHANGE)


def _meta(evolution: Evolution) -> pd.DataFrame:
    meta = evolution.meta
    links = {
        which: meta[f"{which}_cause"].astype(str) + " → " + meta[f"{which}_effect"].astype(str)
        for which in ("first", "second")
    }
    return pd.DataFrame(links).join(meta[["relation", "lag", "gain", "p_value"]])
