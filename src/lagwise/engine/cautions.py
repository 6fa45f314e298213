"""What to doubt, whichever method was used."""

import numpy as np

from lagwise.arrays import Table
from lagwise.prepare.describe import periodic_causes
from lagwise.task import Task
from lagwise.wording import counted, listed

_FEW_EVENTS, _RARE = 30, 0.05
_FEW_ROWS = 60
_ENDS = ("cause", "effect")
_MARKED, _NEARLY_COPIES = 0.2, 0.99


def data_cautions(task: Task, conditional: bool) -> list[str]:
    data, notes = task.data, []
    rare = [f"{data.names[k]} ({counted(n, 'event')})" for k, n in _few_events(task).items()]
    if rare:
        notes.append(f"There are few events in {listed(rare)}, so only strong links can show.")
    if (rows := int(data.timeline.wanted.sum())) < _FEW_ROWS:
        notes.append(f"With {rows} rows, only strong links can show.")
    if not conditional and data.n_series > 2:
        notes.append("Links are pairwise: one may be indirect, or due to a common driver.")
    return notes


def same_step_cautions(task: Task, table: Table, conditional: bool, resolved: bool) -> list[str]:
    """`resolved` says that the method has itself accounted for dependence within a step."""
    sizes, names = np.abs(table.get("correlation", np.empty(0))), task.data.names

    def pairs_from(least: float) -> str:
        marked = np.flatnonzero(sizes >= least)
        return listed(
            [f"{names[table['first'][k]]} with {names[table['second'][k]]}" for k in marked], 3
        )

    notes = []
    if not resolved and (marked := pairs_from(_MARKED)):
        notes.append(
            f"{counted(len(sizes), 'pair')} of series {'moves' if len(sizes) == 1 else 'move'} "
            f"together within one time step, most of all {marked}. That suggests a hidden common "
            "driver, or sampling too slow to show which leads; doubt lagged links between them."
        )
    if conditional and (twins := pairs_from(_NEARLY_COPIES)):
        notes.append(
            f"Some series are nearly copies ({twins}), so each can hide the other's links. Leave "
            "one of each pair out with --columns."
        )
    return notes


def link_doubts(
    task: Task, own: Table | None, pairs: Table, same_step: Table, direct: bool
) -> Table:
    """A sentence for each doubt about a selected link: those seen here, and the method's own."""
    names, rare = task.data.names, _few_events(task)
    sizes = np.abs(same_step.get("correlation", np.empty(0)))
    together = {
        (int(same_step[one][k]), int(same_step[other][k])): sizes[k]
        for k in np.flatnonzero(sizes >= _MARKED)
        for one, other in (("first", "second"), ("second", "first"))
    }
    twins = {one: other for (one, other), size in together.items() if size >= _NEARLY_COPIES}
    links = list(zip(*(pairs[end][pairs["selected"]].tolist() for end in _ENDS), strict=True))
    span = int(np.ptp(task.data.timeline.steps)) + 1
    cycles = periodic_causes(task.data.preparation.treatments, span)
    linked = set(links)
    found = [] if own is None else list(zip(*(own[k] for k in (*_ENDS, "doubt")), strict=True))
    found = [row for row in found if row[:2] in linked]
    for cause, effect in links:
        doubts = [
            f"{names[k]} has only {counted(rare[k], 'event')}."
            for k in (cause, effect)
            if k in rare
        ]
        if (cause, effect) in together and not direct:
            doubts.append(
                "The two also move together within one step, as if something drives both."
            )
        if effect in cycles.get(cause, ()):
            doubts.append(
                f"{names[cause]} is almost only a cycle that {names[effect]} shares, which cannot "
                "be told from a season."
            )
        if twins.get(cause, effect) != effect:
            doubts.append(
                f"{names[cause]} is nearly a copy of {names[twins[cause]]}, which may be the cause."
            )
        found += [(cause, effect, doubt) for doubt in doubts]
    return dict(zip((*_ENDS, "doubt"), map(np.array, zip(*found, strict=True)), strict=False))


def _few_events(task: Task) -> dict[int, int]:
    """The binary series whose rarer value is too rare for a faint link to show, and its count."""
    data, rare = task.data, {}
    for series in (k for k, kind in enumerate(data.kinds) if kind == "binary"):
        values = data.scaled[~data.missing[:, series] & data.timeline.wanted, series]
        events = min(np.count_nonzero(values > 0), np.count_nonzero(values <= 0))
        if events < _FEW_EVENTS or events < _RARE * len(values):
            rare[series] = int(events)
    return rare
