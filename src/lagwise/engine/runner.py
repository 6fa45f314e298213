"""Share, fit the blocks on threads or a Dask cluster, and decide."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from lagwise.arrays import Ints
from lagwise.engine.checkpoint import Checkpoint
from lagwise.errors import ClusterError
from lagwise.method.base import Block, Evidence, Method
from lagwise.method.runtime import one_blas_thread
from lagwise.progress import track
from lagwise.task import Task

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 20
_ATTEMPTS = 3


# Not a dataclass, which Dask would take apart in search of futures.
class Job:
    def __init__(self, method: Method, task: Task, shared: Any) -> None:
        self.method, self.task, self.shared = method, task, shared

    def fit(self, number: int, effects: Ints) -> tuple[int, Block]:
        return number, self.method.fit_block(self.task, self.shared, effects)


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


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A Dask client for `cluster`: the client itself, or one opened and closed for an address."""
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError("A cluster needs Dask: install lagwise with its [dask] extra.") from None
    if isinstance(cluster, Client):
        yield cluster
        return
    try:
        client = Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(
            f"No Dask scheduler answered at {cluster!r}. Start one with `dask scheduler`, and "
            "give the address that it prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        yield client


def run_on_cluster(job: Job, pending: dict[int, Ints], client: Any) -> Iterator[tuple[int, Block]]:
    """Yield each block's number and output as it finishes.

    The job goes to each worker once. Dask reruns the blocks of a worker that dies; if every copy
    of the job dies too, it is sent again.
    """
    from distributed import KilledWorker, as_completed

    pending = dict(pending)
    for _ in range(_ATTEMPTS):
        if not pending:
            return
        _check_workers(client)
        futures = set()
        try:
            [sent] = client.scatter([job], broadcast=True, hash=False)
            futures = {client.submit(_fit, sent, *item, pure=False) for item in pending.items()}
            for future in as_completed(futures, loop=client.loop):
                number, block = future.result()
                # A worker keeps a block for as long as its future is held.
                futures.remove(future)
                if isinstance(block, OSError):
                    raise ClusterError(f"A worker could not use its disk or system: {block}.")
                del pending[number]
                yield number, block
        except ClusterError:
            raise
        except (CancelledError, KilledWorker, OSError):
            continue
        finally:
            if client.status == "running":
                client.cancel(list(futures))
    if pending:
        _check_workers(client)
        raise ClusterError("The cluster's workers kept dying. Give each of them more memory.")


def _check_workers(client: Any) -> None:
    from lagwise import __version__

    _check_scheduler(client)
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        versions = set(client.run(_version).values())
    except ImportError:
        versions = {"none"}
    except (OSError, RuntimeError, CancelledError) as error:
        _check_scheduler(client)
        raise ClusterError(
            "The cluster has no worker that answers. Start one with `dask worker ADDRESS`."
        ) from error
    if versions - {__version__}:
        raise ClusterError(
            f"The workers have lagwise {', '.join(sorted(versions))}, and this machine has "
            f"{__version__}. Install the same version everywhere."
        )


def _check_scheduler(client: Any) -> None:
    try:
        if client.status == "running":
            client.sync(client.scheduler.identity, callback_timeout=_WORKER_SECONDS)
            return
    except (OSError, RuntimeError, AttributeError):
        pass
    raise ClusterError(
        "The Dask scheduler has stopped, or can no longer be reached. Start it again; with "
        "--out, the same command then resumes the run."
    )


def _version() -> str:
    from lagwise import __version__

    return __version__


def _fit(job: Job, number: int, effects: Ints) -> tuple[int, Block | OSError]:
    # Left in force: other threads of this worker are fitting blocks too.
    one_blas_thread()
    try:
        return job.fit(number, effects)
    except OSError as error:  # raised, it could not be told from a lost connection
        return number, error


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
            pass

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
