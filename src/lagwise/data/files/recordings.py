"""MNE's Raw, Epochs and Evoked, known by their attributes so that MNE need not be imported."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.data.files.arrays import SECONDS_COLUMN, stacked, with_clock
from lagwise.data.files.cells import cells_of
from lagwise.data.names import listed
from lagwise.data.options import Options
from lagwise.data.table import Table, require_shape


def is_recording(data: Any) -> bool:
    return all(hasattr(type(data), name) for name in ("ch_names", "get_data", "get_channel_types"))


def recording_table(data: Any, options: Options) -> Table:
    """The good channels, on a clock of seconds. Each epoch is a trial."""
    kinds = dict(zip(data.ch_names, data.get_channel_types(), strict=True))
    aside = {
        "marked as bad": data.info["bads"],
        "a channel of triggers": [name for name, kind in kinds.items() if kind == "stim"],
    }
    aside = {why: [n for n in names if not options.asks_for(n)] for why, names in aside.items()}
    picks = [p for p, name in enumerate(kinds) if not any(name in one for one in aside.values())]
    names, epoched = [data.ch_names[pick] for pick in picks], hasattr(data, "events")
    require_shape(len(data.times) * (len(data.events) if epoched else 1), len(picks), options)
    if epoched:
        data = data if data.preload else data.copy()  # loading drops bad epochs, in place
        trials = [epoch.T for epoch in data.get_data(picks, verbose="error")]
    elif hasattr(data, "n_times"):
        trials = [data.get_data(picks, reject_by_annotation="NaN", verbose="error").T]
    else:
        trials = [data.get_data(picks).T]
    table = stacked(trials, names, as_trials=epoched)
    table.notes += [
        f"Set aside {listed(one, most=50)}: {why}." for why, one in aside.items() if one
    ]
    if epoched:
        for label, column in _conditions(data).items():
            if label not in table.columns:
                table.columns[label] = cells_of(column)[table.parts]
                table.extras += (label,)
    return with_clock(table, SECONDS_COLUMN, np.asarray(data.times)[table.rows])


def _conditions(epochs: Any) -> pd.DataFrame:
    """What is known of each epoch. Its event is also its condition, unless the metadata has one."""
    names = {code: name for name, code in epochs.event_id.items()}
    events = pd.Categorical([names.get(code, str(code)) for code in epochs.events[:, 2]])
    known = pd.DataFrame({"event": events, "condition": events})
    if epochs.metadata is None:
        return known
    return known.assign(**epochs.metadata.rename(columns=str).reset_index(drop=True))
