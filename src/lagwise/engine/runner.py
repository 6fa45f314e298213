"""Share, fit the blocks, decide."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from lagwise.engine.checkpoint import Checkpoint
from lagwise.engine.machine import one_blas_thread
from lagwise.engine.workers import Job, run_locally
from lagwise.method.base import Evidence, Method
from lagwise.progress import track
from lagwise.task import Task


def run_method(
    method: Method,
    task: Task,
    jobs: int = 1,
    client: Any = None,
    checkpoint: Checkpoint | None = None,
) -> Evidence:
    """Run `method` on `jobs` threads, or on a Dask `client`. The result is the same either way."""
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        task = replace(task, jobs=jobs)
        shared = method.share(task)
        effects = task.effects
        size = method.block_size(task, shared) if method.separable else len(effects)
        blocks = [effects[start : start + size] for start in range(0, len(effects), size)]
        done = checkpoint.load(len(blocks)) if checkpoint else {}
        resumed = len(done)
        pending = {number: block for number, block in enumerate(blocks) if number not in done}
        # The threads go either to the blocks or, if there is only one here, to its own work.
        spare = jobs if client is None and len(pending) == 1 else 1
        job = Job(method, replace(task, jobs=spare), shared)
        if client is not None:
            from lagwise.engine.workers import run_on_cluster

            finished = run_on_cluster(job, pending, client)
        else:
            finished = run_locally(job, pending, jobs)
        advance = stack.enter_context(track("Fitting", len(pending)))
        for number, block in finished:
            done[number] = block
            if checkpoint:
                checkpoint.keep(number, block)
            advance()
        evidence = method.decide(task, shared, [done[number] for number in range(len(blocks))])
    if not resumed:
        return evidence
    note = f"Resumed an interrupted run: {resumed} of {len(blocks)} blocks were already finished."
    return replace(evidence, notes=[*evidence.notes, note])
