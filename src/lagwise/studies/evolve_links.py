"""Following each link through the segments: a graph for each, a test for change, and dates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Table
from lagwise.engine.analysis import Analysis
from lagwise.engine.verdict import Verdict, judge_pairs
from lagwise.errors import DataError, FitError, SettingError
from lagwise.heterogeneity.change_test import Judged, Link, covers_all_pairs, judge_links
from lagwise.heterogeneity.history import History, Relation, relate, steady_sizes
from lagwise.heterogeneity.model import ChangeColumns, Track
from lagwise.heterogeneity.segments import Segments
from lagwise.io import Label
from lagwise.prepare import Prepared
from lagwise.progress import track
from lagwise.stats.significance import benjamini_hochberg
from lagwise.wording import counted, listed

COLUMNS = ("selected", "score", "lag", "sign", "strength")
_STATUSES = ("changing", "stable", "weak", "sporadic")
_META_SEGMENTS, _META_ROWS = 30, 200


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


@dataclass(frozen=True, eq=False)
class Followed:
    """One link to report. Only one that changes has a `history`."""

    link: Link
    status: str
    lag: float
    p_value: float
    sizes: Floats
    history: History | None


@dataclass(frozen=True, eq=False)
class Course:
    """All links through `segments`. `relations` number the links as `related` lists them.

    `labels` has the name of each series' node.
    """

    segments: Segments
    graphs: Graphs
    followed: list[Followed]
    related: list[Link]
    relations: list[Relation]
    labels: list[Label]
    notes: list[str]


def follow_links(
    analysis: Analysis, overall: Verdict, grid: Segments, detect: bool, rerun: bool
) -> Course:
    """Test each link for change on `grid`. With `detect`, the segments are cut at the changes.

    With `rerun` each segment's graph is the method's own. Otherwise the links of the whole table,
    and those that change, are tested again in each.
    """
    data, method, task = overall.task.data, overall.method, overall.task
    whole = Graphs.of([overall.pairs], data.n_series)
    seen = [whole, segment_graphs(analysis, overall, grid)] if rerun and not detect else [whole]
    judged = judge_links(
        ChangeColumns.of(data.scaled, data.stationary, data.categorical, data.lumpy, data.timeline),
        data.names,
        grid,
        task.examined,
        np.concatenate([one.selected for one in seen]),
        np.concatenate([one.cells["lag"] for one in seen]),
        overall.max_lag,
        method.conditional,
    )
    changing = {link: one for link, one in judged.items() if one.p_value <= task.alpha}
    node, tracks = analysis.nodes.of_series, _tracks(changing, grid)
    histories = _histories(tracks, grid)
    surest = sorted(histories, key=lambda link: judged[link].p_value)
    related = sorted(
        _one_for_each_pair(surest, node), key=lambda link: [data.names[k] for k in link]
    )
    relations = relate([histories[link].states for link in related], task.alpha, task.seed)
    cut = grid
    if detect:
        cut = grid.around(k.position for one in histories.values() for k in one.changes)
        tracks = _tracks({link: changing[link] for link in histories}, cut)
        histories = _histories(tracks, cut)
        seen += [segment_graphs(analysis, overall, cut)] if rerun and len(cut) > 1 else []
    chosen = np.logical_or.reduce(np.concatenate([one.selected for one in seen]))
    tracks |= _tracks({k: one for k, one in judged.items() if chosen[k] and k not in tracks}, cut)
    graphs = seen[-1]
    if not rerun and len(cut) > 1:
        tests = {
            k: judged[k].by_segment(one) for k, one in tracks.items() if chosen[k] or k in histories
        }
        graphs = retested_graphs(overall, tests, len(cut))
    followed = _follow(whole, graphs, judged, tracks, histories, data.names)
    ranked = sorted(followed, key=lambda one: (_STATUSES.index(one.status), one.p_value))
    kept = set(_one_for_each_pair([one.link for one in ranked], node))
    followed = [one for one in followed if one.link in kept]
    notes = _notes(followed, graphs, grid, bool(relations), data, task.examined)
    notes += [*graphs.notes, *analysis.panel.notes, *data.preparation.notes]
    labels = [analysis.nodes.labels[k] for k in node]
    return Course(cut, graphs, followed, related, relations, labels, notes)


def _one_for_each_pair(links: Iterable[Link], node: Ints) -> list[Link]:
    """The first of `links` between each two nodes, which stands for a pair of groups."""
    firsts: dict[tuple[int, ...], Link] = {}
    for link in links:
        firsts.setdefault(tuple(node[list(link)]), link)
    return list(firsts.values())


def _tracks(links: dict[Link, Judged], segments: Segments) -> dict[Link, Track]:
    return {link: track for link, one in links.items() if (track := one.track(segments))}


def _histories(tracks: dict[Link, Track], segments: Segments) -> dict[Link, History]:
    found = {link: History.of(track, segments) for link, track in tracks.items()}
    return {link: history for link, history in found.items() if history.changes}


def _follow(
    whole: Graphs,
    graphs: Graphs,
    judged: dict[Link, Judged],
    tracks: dict[Link, Track],
    histories: dict[Link, History],
    names: Sequence[str],
) -> list[Followed]:
    """Every link that changes or that the method selects anywhere, the changing ones first."""
    found_in, followed = graphs.selected.sum(axis=0), []
    supported = whole.selected[0] | (2 * found_in > graphs.judged.sum(axis=0))
    selected = {(a, b) for a, b in np.argwhere(supported | (found_in > 0)).tolist()}
    for link in selected | set(histories):
        history, track = histories.get(link), tracks.get(link)
        sizes = steady_sizes(track) if track else np.full(len(graphs.selected), np.nan)
        lags = np.concatenate(
            [k.cells["lag"][:, *link][k.selected[:, *link]] for k in (whole, graphs)]
        )
        known = lags[~np.isnan(lags)].astype(int)
        lag = float(np.bincount(known).argmax()) if len(known) else np.nan
        steady = ("stable" if found_in[link] else "weak") if supported[link] else "sporadic"
        status, sizes = ("changing", history.sizes) if history else (steady, sizes)
        p_value = judged[link].p_value if track else np.nan
        followed.append(Followed(link, status, lag, p_value, sizes, history))
    followed.sort(key=lambda one: (_STATUSES.index(one.status), [names[k] for k in one.link]))
    return followed


def _notes(
    followed: list[Followed],
    graphs: Graphs,
    grid: Segments,
    related: bool,
    data: Prepared,
    examined: Bools,
) -> list[str]:
    def arrows(links: Iterable[Followed]) -> str:
        return listed([" → ".join(data.names[k] for k in one.link) for one in links], most=4)

    missed = (graphs.judged & ~graphs.selected).sum(axis=0)
    changing, stable, weak, sporadic = (
        [k for k in followed if k.status == kind] for kind in _STATUSES
    )
    rows, notes = int(np.median(grid.sizes)), []
    if not changing:
        notes.append(
            f"No link differs between {len(grid)} segments of about {counted(rows, 'row')} by more "
            "than chance allows. A small or brief change could still go unseen."
        )
    if flickering := arrows(one for one in stable if missed[one.link]):
        notes.append(
            f"Some segments miss {flickering}, but no more than their few rows explain. That is "
            "not a change."
        )
    if weak:
        notes.append(
            f"Only the whole table shows {arrows(weak)}. No segment does, so a change there "
            "would hardly be seen."
        )
    if sporadic:
        notes.append(
            f"{counted(len(sporadic), 'sporadic link')} turned up in some segments, as chance will "
            "have it, with no support from the whole table or the test for change."
        )
    if unseen := arrows(one for one in changing if not graphs.selected[:, *one.link].any()):
        notes.append(f"The test for change finds {unseen}, which no one segment shows.")
    if not covers_all_pairs(data.n_rows, examined):
        notes.append("In a table this large, only links that the method selects were tested.")
    if related:
        notes.append(
            "The meta-network is exploratory: its data are estimates, links that switch together "
            "may share a cause, and the direction of an edge at lag 0 is assumed."
        )
    if len(changing) > 1 and (len(grid) < _META_SEGMENTS or rows < _META_ROWS):
        notes.append(
            f"A meta-network wants {_META_SEGMENTS} or more segments of {_META_ROWS} or more rows, "
            f"and here there are {len(grid)} of about {rows:,}."
        )
    return notes
