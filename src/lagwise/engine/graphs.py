"""A method's graph in each segment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.engine.analysis import Analysis
from lagwise.engine.verdict import Verdict, judge_pairs
from lagwise.errors import DataError, FitError, SettingError
from lagwise.method.base import Table
from lagwise.progress import track
from lagwise.stats.change.change_test import Link
from lagwise.stats.change.segments import Segments
from lagwise.stats.fdr import benjamini_hochberg
from lagwise.wording import counted, listed

COLUMNS = ("selected", "score", "lag", "sign", "strength")


@dataclass(frozen=True, eq=False)
class Graphs:
    """`cells` has a (segment, cause, effect) array for each of COLUMNS; NaN where not judged."""

    cells: dict[str, Floats]
    notes: list[str]

    @classmethod
    def of(cls, found: Sequence[Table | None], n_series: int) -> Graphs:
        """From the pairs of each segment that has any."""
        shape = len(found), n_series, n_series
        cells = {name: np.full(shape, np.nan, dtype=np.float32) for name in COLUMNS}
        for segment, pairs in enumerate(found):
            if pairs is None:
                continue
            for name in COLUMNS:
                cells[name][segment, pairs["cause"], pairs["effect"]] = pairs[name]
        return cls(cells, [])

    @property
    def selected(self) -> Bools:
        return np.asarray(self.cells["selected"] == 1)

    @property
    def judged(self) -> Bools:
        return ~np.isnan(self.cells["selected"])


def segment_graphs(analysis: Analysis, overall: Verdict, segments: Segments) -> Graphs:
    """The method on each segment alone. One that cannot be analysed is left blank, with a note."""
    found: list[Table | None] = []
    failures: dict[int, Exception] = {}
    with track("Segments", len(segments)) as advance:
        for segment in range(len(segments)):
            try:
                found.append(_pairs(analysis, overall, np.flatnonzero(segments.of_row == segment)))
            # The whole table has passed, so even a bad setting is this segment's affair.
            except (DataError, FitError, SettingError) as error:
                found.append(None)
                failures[segment + 1] = error
            advance()
    first = next(iter(failures.values()), None)
    if len(failures) == len(segments):
        raise DataError(f"No segment can be analysed; ask for fewer. In the first: {first}")
    graphs = Graphs.of(found, analysis.panel.n_series)
    if failures:
        graphs.notes.append(
            f"There is no graph for {counted(len(failures), 'segment')} "
            f"({listed(list(failures))}). In the first: {first}"
        )
    blank = (analysis.examined & ~graphs.judged).any(axis=(1, 2)) & graphs.judged.any(axis=(1, 2))
    if blank.any():
        graphs.notes.append(
            f"A series is absent or constant in {counted(int(blank.sum()), 'segment')} "
            f"({listed((np.flatnonzero(blank) + 1).tolist())}), so its links are not judged there."
        )
    return graphs


def retested_graphs(
    overall: Verdict, links: Mapping[Link, dict[str, Floats]], n_segments: int
) -> Graphs:
    """Each segment's graph, from the tests of `links` there. Every examined pair is charged for."""
    examined = overall.task.examined
    graphs = Graphs.of([None] * n_segments, len(examined))
    p_values = np.ones((n_segments, max(int(examined.sum()), len(links))))
    for place, (link, tests) in enumerate(links.items()):
        p_values[:, place] = tests["p_value"]
        graphs.cells["score"][:, *link] = -np.log10(tests["p_value"] + 1e-300)
        for name in ("lag", "sign", "strength"):
            graphs.cells[name][:, *link] = tests[name]
    q_values = np.array([benjamini_hochberg(one)[: len(links)] for one in p_values])
    for link, q_value in zip(links, q_values.T, strict=True):
        graphs.cells["selected"][:, *link] = np.where(
            np.isnan(q_value), np.nan, q_value <= overall.task.alpha
        )
    return graphs


def _pairs(analysis: Analysis, overall: Verdict, rows: Ints) -> Table:
    method, data = overall.method, overall.task.data.take(rows)
    kept = np.flatnonzero(np.fmax.reduce(data.scaled) > np.fmin.reduce(data.scaled))
    part = analysis.part(rows, kept.tolist())
    if not part.examined.any():
        raise DataError("Too few series vary there.")
    task = part.task(
        method, data if len(kept) == data.n_series else data.take_series(kept.tolist())
    )
    pairs = judge_pairs(task, part.run(method, task))
    return pairs | {end: kept[pairs[end]] for end in ("cause", "effect")}
