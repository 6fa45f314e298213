"""What to doubt, whichever method was used."""

import numpy as np

from lagwise.method.base import Task
from lagwise.wording import counted, listed

_FEW_EVENTS, _RARE = 30, 0.05
_FEW_ROWS = 60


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
