"""The default method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Ints
from lagwise.method.auto.direct.describe import with_structure
from lagwise.method.auto.direct.verdict import direct_links
from lagwise.method.auto.library import Library
from lagwise.method.auto.model import read_from
from lagwise.method.auto.predictive import chosen_terms, predictive_block, predictive_evidence
from lagwise.method.base import Block, Evidence, Fitted, Method, Task
from lagwise.method.same_step import ErrorCorrelations
from lagwise.stats.fdr import benjamini_hochberg
from lagwise.stats.model import (
    DynamicModel,
)

# In a smaller table the blocks are so quick that threads would only queue for the interpreter.
_LEAST_CELLS_FOR_THREADS = 50_000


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
        return Library.of(task, self.nonlinear)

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
        model = source.fit_model(terms, undirected, task.exogenous, task.jobs)
        evidence = replace(evidence, p_value=None if task.max_lag == 0 else p_value)
        return read_from(model, source, task, evidence, linked)

    def model(self, fitted: Fitted) -> DynamicModel | None:
        return DynamicModel.from_arrays(fitted.arrays) if fitted.arrays else None
