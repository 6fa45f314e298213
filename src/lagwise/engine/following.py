"""Following each link through the segments: a graph for each, a test for change, and dates."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.engine.analysis import Analysis
from lagwise.engine.graphs import Graphs, segment_graphs
from lagwise.engine.verdict import Verdict
from lagwise.prepare import Prepared
from lagwise.stats.change.change_test import Judged, Link, covers_all_pairs, judge_links
from lagwise.stats.change.history import History, steady_sizes
from lagwise.stats.change.meta import Relation, relate
from lagwise.stats.change.segments import Segments
from lagwise.stats.change.terms import Shapes
from lagwise.wording import counted, listed

_STATUSES = ("changing", "stable", "sporadic")
_META_SEGMENTS, _META_ROWS = 30, 200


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
    """All links through `segments`. `relations` number the links as `related` lists them."""

    segments: Segments
    graphs: Graphs
    followed: list[Followed]
    related: list[Link]
    relations: list[Relation]
    notes: list[str]


def follow_links(analysis: Analysis, overall: Verdict, grid: Segments, detect: bool) -> Course:
    """Test each link for change on `grid`. With `detect`, the segments are cut at the changes."""
    data, method, task = overall.task.data, overall.method, overall.task
    whole = Graphs.of([overall.pairs], data.n_series)
    graphs = whole if detect else segment_graphs(analysis, overall, grid)
    seen = [whole] if detect else [whole, graphs]
    judged = judge_links(
        Shapes.of(data.scaled, data.stationary, data.categorical, data.lumpy, data.timeline),
        data.names,
        grid,
        task.examined,
        np.concatenate([one.selected for one in seen]),
        np.concatenate([one.cells["lag"] for one in seen]),
        overall.evidence.max_lag,
        method.conditional,
    )
    changing = {link: one for link, one in judged.items() if one.p_value <= task.alpha}
    histories = _histories(changing, grid)
    related = sorted(histories, key=lambda link: [data.names[series] for series in link])
    relations = relate([histories[link].states for link in related], task.alpha, task.seed)
    cut = grid
    if detect:
        cut = grid.around(k.position for one in histories.values() for k in one.changes)
        histories = _histories({link: changing[link] for link in histories}, cut)
        graphs = segment_graphs(analysis, overall, cut) if len(cut) > 1 else whole
    followed = _follow(whole, graphs, judged, histories, cut)
    notes = _notes(followed, graphs, grid, bool(relations), data, task.examined)
    notes += [*graphs.notes, *analysis.panel.notes, *data.preparation.notes]
    return Course(cut, graphs, followed, related, relations, notes)


def _histories(changing: dict[Link, Judged], segments: Segments) -> dict[Link, History]:
    tracks = {link: one.track(segments) for link, one in changing.items()}
    found = {link: History.of(track, segments) for link, track in tracks.items() if track}
    return {link: history for link, history in found.items() if history.changes}


def _follow(
    whole: Graphs,
    graphs: Graphs,
    judged: dict[Link, Judged],
    histories: dict[Link, History],
    segments: Segments,
) -> list[Followed]:
    """Every link that changes or that the method selects anywhere, the changing ones first."""
    found_in, followed = graphs.selected.sum(axis=0), []
    stable = whole.selected[0] | (2 * found_in > graphs.judged.sum(axis=0))
    selected = {(a, b) for a, b in np.argwhere(stable | (found_in > 0)).tolist()}
    for link in selected | set(histories):
        history, one = histories.get(link), judged.get(link)
        if history:
            sizes = history.sizes
        else:
            track = one.track(segments) if one else None
            sizes = steady_sizes(track) if track else np.full(len(segments), np.nan)
        lags = [k.cells["lag"][:, *link][k.selected[:, *link]] for k in (whole, graphs)]
        known = np.nan_to_num(np.concatenate(lags)).astype(int)
        lag = float(np.bincount(known[known > 0]).argmax()) if known.any() else np.nan
        status = "changing" if history else "stable" if stable[link] else "sporadic"
        followed.append(Followed(link, status, lag, one.p_value if one else 1.0, sizes, history))
    names = segments.panel.names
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
    changing, stable, sporadic = ([k for k in followed if k.status == kind] for kind in _STATUSES)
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
    if sporadic:
        notes.append(
            f"{counted(len(sporadic), 'sporadic link')} turned up in some segments, as chance will "
            "have it, with no support from the whole table or the test for change."
        )
    if unseen := arrows(one for one in changing if not graphs.selected[:, *one.link].any()):
        notes.append(f"The test for change finds {unseen}, which the method selects in no segment.")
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
