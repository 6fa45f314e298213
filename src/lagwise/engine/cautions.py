"""What to doubt, whichever method was used."""

import numpy as np

from lagwise.method.base import Table, Task
from lagwise.wording import counted, listed

_FEW_EVENTS, _RARE = 30, 0.05
_FEW_ROWS = 60
_MARKED, _NEARLY_COPIES = 0.2, 0.99


def data_cautions(task: Task, conditional: bool) -> list[str]:
    data, notes = task.data, []
    rare = []
    for series in (k for k, kind in enumerate(data.kinds) if kind == "binary"):
        values = data.scaled[~data.missing[:, series] & data.timeline.wanted, series]
        events = min(np.count_nonzero(values > 0), np.count_nonzero(values <= 0))
        if events < _FEW_EVENTS or events < _RARE * len(values):
            rare.append(f"{data.names[series]} ({counted(int(events), 'event')})")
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
