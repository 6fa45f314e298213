"""The tables and notes that say what the direct-link stage found."""

from dataclasses import replace

import numpy as np

from lagwise.method.auto.direct.statuses import driver_name
from lagwise.method.auto.direct.verdict import Structure
from lagwise.method.base import Evidence, Table, Task
from lagwise.method.same_step import ErrorCorrelations
from lagwise.wording import counted, listed


def with_structure(
    task: Task, evidence: Evidence, found: Structure, errors: ErrorCorrelations
) -> Evidence:
    """The predictive `evidence`, with each pair's status, the same-step links and the drivers.

    Its matrices may take gigabytes, so they are changed in place.
    """
    score, lag, sign, strength = evidence.score, evidence.lag, evidence.sign, evidence.strength
    assert not (lag is None or sign is None or strength is None)
    undirected = found.status == "undirected"
    instant, (hidden, course) = task.max_lag == 0, _hidden_tables(found)
    score[found.status == "direct"] += 1
    score[undirected] += 0.5
    if instant:
        lag[:], sign[:], strength[:] = 0, np.nan, 0
    # The best term of an indirect or faint pair only corrects for something else.
    sign[found.status != ""] = np.nan
    lag[undirected], sign[undirected] = 0, np.sign(errors.correlation[undirected])
    # A partial correlation that also counts what the cause explains within the step.
    at = found.within | undirected
    strength[at] = np.sqrt(1 - (1 - strength[at] ** 2) * (1 - errors.correlation[at] ** 2))
    return replace(
        evidence,
        max_lag=0 if instant else evidence.max_lag,
        status=found.status,
        via=found.via,
        same_step=errors.table(found.undirected, found.within),
        hidden=hidden,
        tables={**evidence.tables, **course},
        notes=[*evidence.notes, *_notes(found, task.data.names)],
    )


def _hidden_tables(structure: Structure) -> tuple[Table, dict[str, Table]]:
    """Where each driver acts most on each series, and the table "hidden_course" if there is one."""
    loadings = structure.loadings
    driver, series = np.nonzero(loadings.any(axis=1))
    lag = np.abs(loadings).argmax(axis=1)[driver, series]
    names = np.array([driver_name(k) for k in range(len(loadings))], dtype=str)
    main = loadings[driver, lag, series]
    hidden = {"driver": names[driver], "series": series, "lag": lag, "strength": np.abs(main)}
    course = dict(zip(names.tolist(), structure.courses.T.astype(np.float32), strict=True))
    tables = {"hidden_course": {"row": np.arange(len(structure.courses))} | course}
    return hidden | {"sign": np.sign(main).astype(int)}, tables if course else {}


def _notes(structure: Structure, names: tuple[str, ...]) -> list[str]:
    notes = []
    if count := len(structure.loadings):
        driven = [names[k] for k in np.flatnonzero(structure.loadings.any(axis=(0, 1)))]
        verb = "acts" if count == 1 else "act"
        notes.append(
            f"{counted(count, 'hidden driver')}, not in the table, {verb} on {listed(driven)}."
        )
    if structure.floored.any():
        floored = listed([names[k] for k in np.flatnonzero(structure.floored)])
        notes.append(
            f"No sparse model fits {floored} closely, so a link among them had to stand out from "
            "what noise and slow sampling can leak. A weak direct link may be listed as faint "
            "or indirect."
        )
    return notes
