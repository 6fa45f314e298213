"""The main job: a table of time series in, a causal graph out."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np

from lagwise.data import Label, Panel, as_panel, locate
from lagwise.engine import Checkpoint, run_method
from lagwise.engine.cluster import connected
from lagwise.engine.machine import choose_device, count_jobs, one_blas_thread
from lagwise.method.base import Evidence, Method, Task
from lagwise.method.registry import name_of
from lagwise.prepare import Adjust, fit_preparation
from lagwise.result import Details, Provenance, Result, check_destination
from lagwise.result.folder import as_path
from lagwise.result.tables import judge_pairs, lags_frame, named_frame, pairs_frame
from lagwise.studies.cautions import data_cautions
from lagwise.studies.provenance import code_hash, provenance_of
from lagwise.studies.question import (
    Names,
    as_list,
    check_options,
    check_panel,
    examined_pairs,
    require_whole,
    resolve_method,
)
from lagwise.studies.same_step import same_step_notes, same_step_table
from lagwise.studies.stability import link_stability


def discover(
    data: Any,
    method: str | Method = "auto",
    *,
    columns: Names = None,
    targets: Names = None,
    time: Names = None,
    trial: Label | None = None,
    max_lag: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    adjust: Adjust = True,
    forbid: Iterable[tuple[Label, Label]] | None = None,
    exogenous: Names = None,
    stability: int = 0,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    device: str = "auto",
) -> Result:
    """Find which series drive which, at what delay, and how sure that is.

    Args:
        data: a path, a pandas or polars frame, an array, a list of trials, or a panel from
            `lagwise.read`.
        method: a name from `lagwise.methods()`, or settings such as `Granger(order=2)`.
        columns: the series to use. By default all that are usable.
        targets: look only for the causes of these.
        time, trial: the clock and trial columns, where they are not found by themselves.
        max_lag: the longest delay to consider, in rows. By default the method chooses.
        alpha: the share of the reported links that may be false.
        seed: fixes every random choice.
        adjust: treat "trends", "seasons", "shifts", "trial-levels" and "unit-roots" where the
            data show them: True, False, or a set of these.
        forbid: (cause, effect) pairs known not to be links. They are not examined.
        exogenous: series that nothing in the table drives.
        stability: how many block-bootstrap resamples to rerun the method on. The share that
            selects each link goes in `result.details.stability`.
        out: a folder to save the result in. Finished blocks are kept there meanwhile, so the
            same call resumes a run that was killed.
        jobs: how many cores to use. By default all.
        cluster: a Dask client, or a scheduler's address, to fit on.
        device: "cpu", "gpu" or "auto", for the neural methods.

    Raises:
        LagwiseError: for any bad input, with the cause and the cure.
    """
    method = resolve_method(method)
    check_options(max_lag, alpha, seed)
    require_whole("stability", stability, least=0)
    jobs = count_jobs(jobs)
    device = choose_device(device, method.uses_jax, jobs)
    targets = as_list(targets) or None
    panel = as_panel(data, columns=columns, targets=targets, time=time, trial=trial)
    check_panel(panel, method)
    examined = examined_pairs(panel, targets, forbid, exogenous)
    given = tuple(locate(panel, name, "exogenous series") for name in as_list(exogenous))
    provenance = provenance_of(panel, adjust, method.uses_jax)
    if out is not None:
        check_destination(out)
    with one_blas_thread(), nullcontext() if cluster is None else connected(cluster) as client:
        prepared = fit_preparation(panel, adjust).apply(panel)
        longest = None if max_lag is None else int(max_lag)
        task = Task(prepared, examined, longest, float(alpha), int(seed), device, given)
        kept = (
            None if out is None else Checkpoint(as_path(out), _identity(method, task, provenance))
        )
        evidence = run_method(method, task, jobs, client, kept)
        if stability:
            table = link_stability(
                task, evidence, lambda t: run_method(method, t, jobs, client), stability
            )
            evidence = replace(evidence, tables={**evidence.tables, "stability": table})
        result = _result(panel, method, task, evidence, provenance)
    if out is not None and kept is not None:
        result.save(out)
        kept.clear()
    return result


def _identity(method: Method, task: Task, provenance: Provenance) -> str:
    """Everything that a block depends on."""
    asked = np.packbits(task.examined).tobytes().hex(), task.max_lag, task.alpha, task.seed
    return repr(
        (method, asked, task.device, task.exogenous, replace(provenance, sources=()), code_hash())
    )


def _result(
    panel: Panel, method: Method, task: Task, evidence: Evidence, provenance: Provenance
) -> Result:
    labels = panel.labels
    pairs = judge_pairs(task, evidence)
    same_step = evidence.same_step or same_step_table(task, evidence)
    notes = [
        *panel.notes,
        *task.data.preparation.notes,
        *evidence.notes,
        *data_cautions(task, method.conditional),
        *same_step_notes(task, same_step, method.conditional),
    ]
    return Result(
        pairs=pairs_frame(pairs, labels),
        lags=lags_frame(pairs, evidence.lags, labels),
        same_step=named_frame(same_step, labels),
        notes=notes,
        details=Details({k: named_frame(table, labels) for k, table in evidence.tables.items()}),
        method=name_of(method),
        settings=asdict(method),
        conditional=method.conditional,
        alpha=task.alpha,
        seed=task.seed,
        max_lag=int(evidence.max_lag),
        device=task.device,
        series=panel.series,
        clock=panel.clock,
        preparation=task.data.preparation,
        arrays={name: np.asarray(array) for name, array in evidence.arrays.items()},
        provenance=provenance,
    )
