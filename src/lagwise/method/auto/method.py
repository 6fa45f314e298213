"""The default method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.method.auto.predictive import chosen_terms, predictive_block, predictive_evidence
from lagwise.method.base import Block, Evidence, Fitted, Method, Table, Task
from lagwise.method.long_run import long_run_findings
from lagwise.method.same_step import ErrorCorrelations
from lagwise.model.data import ModelData
from lagwise.model.dynamic import DynamicModel
from lagwise.model.search.library import Library
from lagwise.stats.significance import benjamini_hochberg
from lagwise.structure.verdict import Structure, direct_links, driver_name
from lagwise.wording import counted, listed

# In a smaller table the blocks are so quick that threads would only queue for the interpreter.
_LEAST_CELLS_FOR_THREADS = 50_000


def read_from(
    model: DynamicModel, source: ModelData, task: Task, evidence: Evidence, linked: Bools
) -> Evidence:
    """`evidence` with the lags, signs, slopes and curves of the model, and the model itself."""
    assert not (evidence.lag is None or evidence.sign is None or evidence.strength is None)
    links = model.links
    read = links.matrices(task.data.n_series)
    modelled = ~np.isnan(read["lag"])
    curves = model.curves(linked & task.examined)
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


@dataclass(frozen=True)
class Auto(Method):
    """Search each effect's past for lags, bends and products, then keep the direct links.

    Attributes
    ----------
    nonlinear
        Also search bends of a lag and products of two.
    direct
        Select the direct links, those within a step included. If false, select every cause that
        helps to forecast its effect.
    """

    nonlinear: bool = True
    direct: bool = True

    @property
    def takes_lag_zero(self) -> bool:  # type: ignore[override]
        return self.direct

    def share(self, task: Task) -> Library:
        return Library.of(task.data, task.effects, task.max_lag, self.nonlinear, task.nodes)

    def gains_from_threads(self, task: Task) -> bool:
        return task.data.scaled.size > _LEAST_CELLS_FOR_THREADS

    def fit_block(self, task: Task, shared: Library, effects: Ints) -> Block:
        return predictive_block(task, shared, int(effects[0]))

    def decide(self, task: Task, shared: Library, blocks: Sequence[Block]) -> Evidence:
        evidence, source = predictive_evidence(task, shared, blocks), shared.source
        assert evidence.p_value is not None and evidence.strength is not None
        p_value, linked = task.data.discounted(evidence.p_value), np.zeros_like(task.examined)
        linked[task.examined] = benjamini_hochberg(p_value[task.examined]) <= task.alpha
        terms, undirected = chosen_terms(*blocks), None
        if self.direct:
            errors = ErrorCorrelations.of(task, evidence.innovations, evidence.max_lag)
            coupling = errors.significant(task.alpha)
            found = direct_links(task, source, linked, coupling, evidence.strength, terms)
            evidence, linked = (
                with_structure(task, evidence, found, errors),
                found.status == "direct",
            )
            source, terms = found.source, terms | found.terms
            undirected = np.argwhere(np.triu(found.undirected))
            del errors, coupling, found  # gigabytes, with thousands of series
        model = DynamicModel.fit(source, terms, undirected, task.exogenous, task.jobs)
        evidence = replace(evidence, p_value=None if task.max_lag == 0 else p_value)
        return read_from(model, source, task, evidence, linked)

    def model(self, fitted: Fitted) -> DynamicModel | None:
        return DynamicModel.from_arrays(fitted.arrays) if fitted.arrays else None
