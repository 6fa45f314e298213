"""Blocks on this machine's threads. NumPy and the compiled kernels release the GIL."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from lagwise.arrays import Ints
from lagwise.engine.job import Job
from lagwise.method.base import Block


def run_locally(job: Job, pending: dict[int, Ints], jobs: int) -> Iterator[tuple[int, Block]]:
    """Yield each block's number and output as it finishes."""
    if jobs == 1 or len(pending) <= 1 or not job.method.gains_from_threads(job.task):
        for number, effects in pending.items():
            yield job.fit(number, effects)
        return
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = [pool.submit(job.fit, number, effects) for number, effects in pending.items()]
        for future in as_completed(futures):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
