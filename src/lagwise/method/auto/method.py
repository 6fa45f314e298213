"""The default method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Ints
from lagwise.method.auto.library import Library
from lagwise.method.auto.predictive import chosen_terms, predictive_block, predictive_evidence
from lagwise.method.base import Block, Evidence, Fitted, Method, Task
from lagwise.stats.model import (
    DynamicModel,
    pack_equations,
    read_links,
    response_curves,
    unpack_equations,
)

# In a smaller table the blocks are so quick that threads would only queue for the interpreter.
_LEAST_CELLS_FOR_THREADS = 50_000


@dataclass(frozen=True)
class Auto(Method):
    """Search each effect's past for lags, bends and products, and test each cause.

    Attributes
    ----------
    nonlinear
        Also search bends of a lag and products of two.
    """

    nonlinear: bool = True

    def share(self, task: Task) -> Library:
        return Library.of(task, self.nonlinear)

    def gains_from_threads(self, task: Task) -> bool:
        return task.data.scaled.size > _LEAST_CELLS_FOR_THREADS

    def fit_block(self, task: Task, shared: Library, effects: Ints) -> Block:
        block = predictive_block(task, shared, int(effects[0]))
        equations = (shared.source.fit(*chosen) for chosen in chosen_terms(block).items())
        return block | pack_equations([one for one in equations if one is not None])

    def decide(self, task: Task, shared: Library, blocks: Sequence[Block]) -> Evidence:
        evidence, source = predictive_evidence(task, shared, blocks), shared.source
        assert evidence.p_value is not None and evidence.strength is not None
        model = source.assemble(unpack_equations(*blocks), exogenous=task.exogenous)
        links = read_links(model.columns, model.equations)
        read = links.matrices(task.data.n_series)
        modelled = ~np.isnan(read["lag"])
        for name in ("lag", "sign"):
            read[name] = np.where(modelled, read[name], getattr(evidence, name))
        likely = task.examined & (evidence.p_value < task.alpha)
        curves = response_curves(model.columns, model.equations, read["lag"], likely)
        return replace(
            evidence,
            lag=read["lag"],
            sign=read["sign"],
            slope=read["slope"],
            slope_low=read["slope_low"],
            slope_high=read["slope_high"],
            lags=links.lags(evidence.strength),
            tables={"response_curves": curves, **evidence.tables},
            arrays=source.arrays(model),
        )

    def model(self, fitted: Fitted) -> DynamicModel | None:
        return DynamicModel.from_arrays(fitted.arrays) if fitted.arrays else None
