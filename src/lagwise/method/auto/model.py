"""The fitted model of the default method, and what the result reads from it."""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Bools
from lagwise.method.base import Evidence, Task
from lagwise.method.dynamic import ModelData
from lagwise.method.long_run import long_run_findings
from lagwise.stats.model import DynamicModel, read_links, response_curves


def read_from(
    model: DynamicModel, source: ModelData, task: Task, evidence: Evidence, linked: Bools
) -> Evidence:
    """`evidence` with the lags, signs, slopes and curves of the model, and the model itself."""
    assert not (evidence.lag is None or evidence.sign is None or evidence.strength is None)
    links = read_links(model.columns, model.equations)
    read = links.matrices(task.data.n_series)
    modelled = ~np.isnan(read["lag"])
    curves = response_curves(model.columns, model.equations, read["lag"], linked & task.examined)
    long_run, notes = long_run_findings(task, linked & task.examined)
    return replace(
        evidence,
        lag=np.where(modelled, read["lag"], evidence.lag),
        sign=np.where(modelled, read["sign"], evidence.sign),
        slope=read["slope"],
        slope_low=read["slope_low"],
        slope_high=read["slope_high"],
        lags=links.lags(evidence.strength),
        profile=links.profile,
        tables={"response_curves": curves, **evidence.tables, **long_run},
        arrays=source.arrays(model),
        notes=[*evidence.notes, *notes],
    )
