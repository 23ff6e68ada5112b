"""Where a campaign's jobs run: in threads, in processes, or on Dask."""

import multiprocessing
import os
import shlex
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

from msgspec import Struct

from ..tools import InputError, ToolError, at_most, cache_dir, stop_all
from .jobs import Job, Results, perform
from .records import Plan

_FARMS = {"lsf": "LSFCluster", "slurm": "SLURMCluster", "sge": "SGECluster"}
_WORKER_SECONDS = 60


class Pool(Struct, frozen=True):
    submit: Callable[[Job], "Future[Results]"]
    width: Callable[[], int]
    """How many jobs to keep under way."""
    has_workers: Callable[[], bool] = lambda: True
    """Raises ToolError if it is no use waiting for any."""


def pool(plan: Plan) -> AbstractContextManager[Pool]:
    if plan.cluster:
        return _dask(plan)
    return _threads(plan) if plan.answers is None else _processes(plan)


@contextmanager
def _threads(plan: Plan) -> Iterator[Pool]:
    """Runs mostly wait for a model, so many are under way while only `jobs` of their programs run."""
    width = plan.requests if plan.options.model or plan.options.command else plan.jobs
    threads = ThreadPoolExecutor(width)
    with at_most(plan.jobs):
        try:
            yield Pool(lambda job: threads.submit(perform, job), lambda: width)
        except KeyboardInterrupt:
            stop_all()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(plan: Plan) -> Iterator[Pool]:
    """Reading and sealing a design is Python's work, which threads could not share."""
    # Forking needs no guard in the caller's script, and no second import.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    far, near = context.Pipe(duplex=False)
    with far, ProcessPoolExecutor(plan.jobs, context, _serve, (far, near)) as processes, near:
        yield Pool(lambda job: processes.submit(perform, job), lambda: 2 * plan.jobs)


def _serve(far: Connection, near: Connection) -> None:
    """Live no longer than the campaign, however that ends."""

    def watch() -> None:
        with suppress(EOFError):
            far.recv()
        stop_all()
        time.sleep(0.05)  # for the job to remove its temporary files
        os._exit(0)

    near.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _dask(plan: Plan) -> Iterator[Pool]:
    with cluster(plan.cluster, plan.jobs, plan.out) as (executor, width, has_workers):
        yield Pool(lambda job: executor.submit(perform, job), width, has_workers)


@contextmanager
def cluster(where: str, jobs: int, out: Path) -> Iterator[tuple[Executor, Callable[[], int], Callable[[], bool]]]:
    """An executor on a Dask scheduler or a farm, and its `Pool.width` and `Pool.has_workers`. `out` is shared."""
    try:
        import distributed
    except ImportError:
        raise InputError('--cluster needs Dask. Install it with: pip install "gatewright[cluster]"') from None
    with ExitStack() as stack:
        farm = stack.enter_context(_farm(where, jobs, out)) if where in _FARMS else None
        if not farm and ":" not in where:
            raise InputError(f'--cluster takes {", ".join(_FARMS)} or a scheduler\'s address, not "{where}".')
        try:
            client = stack.enter_context(distributed.Client(farm or where, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ToolError(f"The Dask scheduler at {where} cannot be reached: {error}") from error
        executor = client.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)
        last_seen = time.monotonic()

        def has_workers() -> bool:
            nonlocal last_seen
            if client.nthreads():
                last_seen = time.monotonic()
                return True
            if not farm and time.monotonic() - last_seen > _WORKER_SECONDS:  # a farm's queue may take hours
                raise ToolError(
                    f"The Dask scheduler at {where} has had no workers for {_WORKER_SECONDS} s. "
                    "Start some, and run the command again to go on."
                )
            return False

        yield executor, lambda: 2 * max(jobs, sum(client.nthreads().values())), has_workers


def _farm(where: str, jobs: int, out: Path) -> AbstractContextManager[object]:
    """`jobs` batch jobs, replaced as their time runs out. Queue, memory and the like are Dask's own settings."""
    import dask.config
    import dask_jobqueue

    defaults = {"cores": 1, "memory": "4GB"}
    unset = {name: value for name, value in defaults.items() if not dask.config.get(f"jobqueue.{where}.{name}")}
    scheduler = {
        "dashboard_address": "127.0.0.1:0",
        **dask.config.get(f"jobqueue.{where}.scheduler-options", {}),
    }
    kind = getattr(dask_jobqueue, _FARMS[where])
    if not shutil.which(command := kind.job_cls.submit_command):
        raise InputError(f"--cluster {where} needs {command} on PATH.")
    # The workers read their keys from a shared folder, whose path Dask writes into their script without quotes.
    shared = next((str(folder) for folder in (out, cache_dir()) if shlex.quote(str(folder)) == str(folder)), None)
    if shared is None:
        raise InputError(f"{out}: on a farm, the path of --out may have no spaces or special characters.")
    # A scheduler runs whatever it is sent, so it must not be open to the rest of the farm.
    farm = kind(security=True, shared_temp_directory=shared, scheduler_options=scheduler, **unset)
    farm.adapt(minimum_jobs=jobs, maximum_jobs=jobs)
    return cast(AbstractContextManager[object], farm)
