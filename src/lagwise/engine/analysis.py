"""One question put to one table: read once, prepared once, connected once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.engine.checkpoint import Checkpoint
from lagwise.engine.checks import check_method, check_methods, check_panel, check_population
from lagwise.engine.coarse_rows import on_seen_rows
from lagwise.engine.nodes import Nodes
from lagwise.engine.provenance import Provenance, code_hash, provenance_of
from lagwise.engine.question import Names, Question, as_list
from lagwise.engine.runner import connected, run_method
from lagwise.errors import LimitError
from lagwise.io import Panel, Series, column_of
from lagwise.io.panel import Label
from lagwise.method.base import Evidence, Method
from lagwise.method.runtime import choose_device, count_jobs, one_blas_thread
from lagwise.prepare import Adjust, Prepared, fit_preparation
from lagwise.prepare.fit import chosen_treatments
from lagwise.reading import as_panel
from lagwise.task import Task


@dataclass(frozen=True, eq=False)
class Analysis:
    """What every study starts from.

    Attributes:
        examined: (cause, effect) mask of the pairs of series to judge.
        forbidden: the same mask of those that are known not to be links.
        required: the same mask of those that are known to be links.
        exogenous: which series nothing drives.
        client: the Dask client, if there is a cluster.
    """

    question: Question
    panel: Panel
    nodes: Nodes
    examined: Bools
    forbidden: Bools
    required: Bools
    exogenous: Bools
    client: Any = None

    @cached_property
    def jobs(self) -> int:
        return count_jobs(self.question.jobs)

    @cached_property
    def prepared(self) -> Prepared:
        return self._prepare(self.question.adjust)

    def _prepare(self, adjust: Adjust) -> Prepared:
        panel, controls = self.panel, control_panel(self.panel, self.question)
        return Prepared.of(fit_preparation(panel, adjust), panel, panel.wanted, controls)

    def part(self, rows: slice | Ints, series: Sequence[int]) -> Analysis:
        """The same question, put afresh to some rows and series."""
        kept, pairs = list(series), np.ix_(series, series)
        return replace(
            self,
            panel=self.panel.take(rows).take_series(kept),
            nodes=replace(self.nodes, of_series=self.nodes.of_series[kept]),
            examined=self.examined[pairs],
            forbidden=self.forbidden[pairs],
            required=self.required[pairs],
            exogenous=self.exogenous[kept],
        )

    def task(self, method: Method, prepared: Prepared | None = None) -> Task:
        """What is asked of `method`. `prepared` stands in for a preparation of these rows."""
        check_method(method, self.question)
        check_panel(self.panel, method)
        asked, skipped = self.question, set(method.skipped_treatments)
        if prepared is None and skipped & chosen_treatments(asked.adjust):
            prepared = self._prepare(chosen_treatments(asked.adjust) - skipped)
        return Task(
            prepared or self.prepared,
            self.examined,
            max_lag=None if asked.max_lag is None else int(asked.max_lag),
            alpha=float(asked.alpha),
            seed=int(asked.seed),
            device=choose_device(asked.device, method.uses_jax, self.jobs),
            exogenous=tuple(np.flatnonzero(self.exogenous).tolist()),
            forbidden=tuple((a, b) for a, b in np.argwhere(self.forbidden).tolist()),
            required=tuple((a, b) for a, b in np.argwhere(self.required).tolist()),
            nodes=self.nodes.of_series if self.nodes.groups else None,
        )

    def run(self, method: Method, task: Task, checkpoint: Checkpoint | None = None) -> Evidence:
        """Run `method` on this analysis' cores or cluster."""
        return run_method(method, task, self.jobs, self.client, checkpoint)

    def provenance(self, method: Method) -> Provenance:
        return provenance_of(self.panel, self.question, method.uses_jax)

    def checkpoint(self, folder: Path, method: Method) -> Checkpoint:
        """Where finished blocks are kept, under everything that they depend on."""
        task = self.task(method)
        examined, nodes = np.packbits(task.examined).tobytes().hex(), self.nodes.of_series.tolist()
        asked = examined, nodes, task.max_lag, task.alpha, task.seed, task.device
        origin = replace(self.provenance(method), sources=())
        known = task.exogenous, task.forbidden, task.required
        return Checkpoint(folder, repr((method, asked, known, origin, code_hash())))


@contextmanager
def analyse(
    data: Any, question: Question, methods: Iterable[Method], carry: Names = None
) -> Iterator[Analysis]:
    """Read and check the data for `methods`, and hold the cluster and the thread limit."""
    check_methods(methods := list(methods), question)
    try:
        panel, seldom = as_panel(data, **question.reading(carry)), list[Label]()
        if methods and not any(method.keeps_clocks for method in methods):
            panel, seldom = on_seen_rows(panel, question)
        check_panel(panel)
        check_population(panel, question)
        nodes = Nodes.of(panel, question)
        forbidden = nodes.forbidden(panel, question)
        forbidden[:, nodes.series(panel, seldom, "series")] = True
        examined = nodes.examined(panel, question, forbidden)
        required = nodes.required(panel, question, examined)
        exogenous = nodes.series(panel, question.exogenous, "exogenous series")
        cluster = nullcontext() if question.cluster is None else connected(question.cluster)
        with one_blas_thread(), cluster as client:
            yield Analysis(question, panel, nodes, examined, forbidden, required, exogenous, client)
    except MemoryError as error:
        raise LimitError.out_of_memory() from error


def control_panel(panel: Panel, question: Question) -> Panel | None:
    """The controls, on the rows of `panel`."""
    columns = [column_of(panel, name, "control") for name in as_list(question.controls)]
    if not columns:
        return None
    series = tuple(
        Series(one.label, "categorical" if one.categories else "continuous", one.categories)
        for one in columns
    )
    return replace(panel, values=np.column_stack([one.values for one in columns]), series=series)
