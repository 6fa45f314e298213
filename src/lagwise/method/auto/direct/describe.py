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
    """The predictive `evidence`, with each pair's status, the same-step links and the drivers."""
    assert not (evidence.lag is None or evidence.sign is None or evidence.strength is None)
    direct, undirected = found.status == "direct", found.status == "undirected"
    instant, (hidden, course) = task.max_lag == 0, _hidden_tables(found)
    # A partial correlation that also counts what the cause explains within the step.
    left = 1 - (0 if instant else evidence.strength**2)
    left = left * (1 - errors.correlation**2 * (found.within | undirected))
    # The best term of an indirect or faint pair only corrects for something else.
    sign = np.where((found.status == "") & (not instant), evidence.sign, np.nan)
    return replace(
        evidence,
        score=evidence.score + direct + undirected / 2,
        max_lag=0 if instant else evidence.max_lag,
        status=found.status,
        via=found.via,
        lag=np.where(undirected | instant, 0, evidence.lag),
        sign=np.where(undirected, np.sign(errors.correlation), sign),
        strength=np.sqrt(1 - left),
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
