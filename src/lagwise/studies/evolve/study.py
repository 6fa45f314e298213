"""The recipe: a graph for each segment, a test for change, dates, and the meta-network."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lagwise.arrays import Bools
from lagwise.data import Label, as_panel
from lagwise.method.base import Method
from lagwise.prepare import Prepared
from lagwise.studies.discover import discover
from lagwise.studies.evolve import tables
from lagwise.studies.evolve.change_test import Judged, Link, covers_all_pairs, judge_links
from lagwise.studies.evolve.evolution import Evolution
from lagwise.studies.evolve.graphs import Graphs, segment_graphs
from lagwise.studies.evolve.history import History, steady_sizes
from lagwise.studies.evolve.meta import relate
from lagwise.studies.evolve.segments import Segments, choose_segments
from lagwise.studies.evolve.tables import Followed
from lagwise.studies.question import Names, as_list, examined_pairs, resolve_method
from lagwise.wording import counted, listed

_STATUSES = ("changing", "stable", "sporadic")
_META_SEGMENTS, _META_ROWS = 30, 200


def evolve(
    data: Any,
    method: str | Method = "auto",
    *,
    segments: int | str | Iterable[Any] | None = None,
    within_trials: bool = False,
    columns: Names = None,
    targets: Names = None,
    time: Names = None,
    trial: Label | None = None,
    max_lag: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    adjust: Any = True,
    forbid: Iterable[tuple[Label, Label]] | None = None,
    exogenous: Names = None,
    jobs: int | None = None,
    cluster: Any = None,
    device: str = "auto",
) -> Evolution:
    """Find how the links change over time. The arguments not described are those of `discover`.

    Args:
        segments: how many equal segments; or the boundaries between them, as times on the clock
            or, without a numeric clock, rows; or "trials", for one each; or "detect", to cut
            where links change. By default a number that suits the table.
        within_trials: cut every trial at the same steps and pool the pieces, to see how links
            change in the course of a trial. By default trials follow one another.
        alpha: the method's level, and the chance of reporting any change where there is none.

    Raises:
        LagwiseError: for any bad input, with the cause and the cure.
    """
    method, targets = resolve_method(method), as_list(targets) or None
    panel = as_panel(data, columns=columns, targets=targets, time=time, trial=trial)
    forbid, exogenous = as_list(forbid), as_list(exogenous)
    examined = examined_pairs(panel, targets, forbid, exogenous)
    grid = choose_segments(panel, segments, within_trials)
    options: dict[str, Any] = {"max_lag": max_lag, "alpha": alpha, "seed": seed, "adjust": adjust}
    options |= {"jobs": jobs, "cluster": cluster, "device": device}
    overall = discover(
        panel, method, targets=targets, forbid=forbid, exogenous=exogenous, **options
    )
    whole, prepared = Graphs.of([overall], panel, []), overall.preparation.apply(panel)

    detect = isinstance(segments, str) and segments == "detect"
    graphs = whole if detect else segment_graphs(grid, method, examined, options)
    seen = [whole] if detect else [whole, graphs]
    judged = judge_links(prepared, grid, examined, seen, overall.max_lag, overall.conditional)
    changing = {link: one for link, one in judged.items() if one.p_value <= alpha}
    histories = _histories(changing, grid)
    names = panel.names
    related = sorted(histories, key=lambda link: (names[link[0]], names[link[1]]))
    relations = relate([histories[link].states for link in related], alpha, seed)
    cut = grid
    if detect:
        cut = grid.around(k.position for one in histories.values() for k in one.changes)
        histories = _histories({link: changing[link] for link in histories}, cut)
        graphs = segment_graphs(cut, method, examined, options) if len(cut) > 1 else whole

    followed = _follow(whole, graphs, judged, histories, cut)
    notes = _notes(followed, graphs, grid, bool(relations), prepared, examined)
    return Evolution(
        segments=tables.segments_table(cut, graphs),
        links=tables.links_table(followed, graphs, cut),
        cells=tables.cells_table(followed, graphs, cut),
        changes=tables.changes_table(followed, cut),
        periods=tables.periods_table(followed, cut),
        meta=tables.meta_table(relations, related, panel.labels),
        notes=[*notes, *graphs.notes, *panel.notes, *overall.preparation.notes],
        overall=overall,
    )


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
    if not covers_all_pairs(data, examined):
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
