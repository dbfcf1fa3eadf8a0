"""Where runs are computed: here, in worker processes, or on a Dask cluster."""

import os
import socket
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any, TypeAlias

from simulator.common.errors import InputError
from simulator.common.plugins import error_line
from simulator.experiment.allocator import tune_memory_management
from simulator.experiment.batches import Batch, batches
from simulator.experiment.job import Job, Result, compute
from simulator.experiment.machine import available_memory
from simulator.experiment.plan import Run
from simulator.experiment.worker import ONE_THREAD, start_worker
from simulator.simulation.inputs import Inputs

Stream: TypeAlias = Generator[Result, None, None]

_WORKER_DIED = "Its worker died, as happens when memory runs out. Try fewer --jobs."
_DASK_WORKERS_DIED = "Each Dask worker that took it died. Give them more memory."
_CONNECT_SECONDS = 10
_ONE_AT_A_TIME = threading.Lock()


def default_jobs(runs: Sequence[Run]) -> int:
    """The cores that memory allows."""
    if len(runs) < 2:
        return 1
    import loky

    fit = available_memory() // max(run.memory.total for run in runs)
    return max(1, min(loky.cpu_count(), int(fit)))


def in_this_process(runs: Sequence[Run], on_progress: Callable[[float], None]) -> Stream:
    for batch in batches(runs, 1, available_memory()):
        yield from compute(_jobs(batch), batch[0].inputs, on_progress)


def in_workers(runs: Sequence[Run], jobs: int) -> Stream:
    """A pool of one for each worker, since a worker that dies takes its whole pool with it."""
    import loky

    def new_pool() -> Any:
        return loky.ProcessPoolExecutor(
            1, initializer=start_worker, initargs=(os.getpid(),), env=ONE_THREAD
        )

    waiting = deque(batches(runs, jobs, available_memory() / jobs))
    idle = [new_pool() for _ in range(min(jobs, len(runs)))]
    busy: dict[Future[list[Result]], tuple[Any, Batch]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                pool, batch = idle.pop(), waiting.popleft()
                try:
                    busy[pool.submit(compute, _jobs(batch), batch[0].inputs)] = pool, batch
                except BrokenExecutor:  # it died between runs, through no fault of this one
                    waiting.appendleft(batch)
                    idle.append(new_pool())
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                pool, batch = busy.pop(future)
                idle.append(pool)
                if (error := future.exception()) is None:
                    yield from future.result()
                elif len(batch) > 1:  # one of its attacks may be to blame, or their memory together
                    waiting.extend([run] for run in batch)
                else:
                    died = isinstance(error, BrokenExecutor)
                    yield Result(batch[0].id, _WORKER_DIED if died else error_line(error))
    finally:
        for pool in [*idle, *(pool for pool, _ in busy.values())]:
            pool.shutdown(kill_workers=True)


def connect(address: str) -> Any:
    """A client of the Dask scheduler at `address`."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            '--scheduler needs the extra "cluster". In the checkout, run: pip install ".[cluster]"'
        ) from None
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def on_cluster(runs: Sequence[Run], client: Any) -> Stream:
    import distributed

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task, the data goes out once, and the scheduler restores it when a worker dies.
        data = {
            inputs: client.submit(_hold, inputs, pure=False)
            for inputs in dict.fromkeys(run.inputs for run in runs)
        }

    def submit(batch: Batch) -> Any:
        arguments = _jobs(batch), data[batch[0].inputs], _this_process()
        pending[future := client.submit(_compute_alone, *arguments, pure=False)] = batch
        return future

    # Workers may still be joining, and their memory is not known.
    pending: dict[Any, Batch] = {}
    shared = batches(
        runs, max(len(client.nthreads()), 2), 2 * max((run.memory.total for run in runs), default=0)
    )
    finished = distributed.as_completed([submit(batch) for batch in shared], loop=client.loop)
    for future in finished:
        batch = pending.pop(future)
        try:
            results = future.result()
        except (Exception, distributed.CancelledError) as error:
            if len(batch) > 1:
                finished.update([submit([run]) for run in batch])
                continue
            reason = f"The cluster could not run it: {error_line(error)}"
            if isinstance(error, distributed.KilledWorker):
                reason = _DASK_WORKERS_DIED
            results = [Result(batch[0].id, reason)]
        yield from results


def _compute_alone(jobs: list[Job], inputs: Inputs, sender: tuple[str, int]) -> list[Result]:
    """A Dask worker may have many threads, and memory for only one training."""
    if sender != _this_process():  # a local cluster may be threads of the user's process
        tune_memory_management()
    with _ONE_AT_A_TIME:
        return compute(jobs, inputs)


def _jobs(batch: Batch) -> list[Job]:
    return [run.job for run in batch]


def _this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _hold(inputs: Inputs) -> Inputs:
    return inputs
