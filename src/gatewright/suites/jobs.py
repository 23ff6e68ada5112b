"""A job: the batch of a campaign's samples that is sent to one thread, process or cluster worker."""

import functools
import math
import time
import traceback
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from ..agents import Agent
from ..gate import Verdict
from ..models import Unusable
from ..tools import DebugOptions, GatewrightError, OutOfTimeError, check_deadline, debug_options, time_limit
from .ledger import Halted, Ledger, Paused
from .records import Plan, Row, scored
from .scoring import Scorer
from .task import Task

Results = list[tuple[str, Row]]


class Job(Struct, frozen=True):
    plan: Plan
    ledger: Ledger
    task: Task
    work: list[tuple[str, bytes]]
    """By key and in MessagePack: the files of recorded answers, or the number of a sample to run."""
    factory: Callable[[], Agent] | None = None
    """Makes the agent, in place of the plan's options."""
    debug: DebugOptions = field(default_factory=debug_options)


def perform(job: Job) -> Results:
    """Run a job. A fault becomes an `error` row. Running it again after a worker died repeats no paid request."""
    job.debug.install()
    prepared = functools.cache(lambda: _prepare(job))
    results = []
    for key, work in job.work:
        started = time.monotonic()
        try:
            job.ledger.check()
            # A request that has been sent is paid for, so its reply is waited for and kept.
            is_paid = job.plan.options.model or job.plan.options.command or job.factory
            with time_limit(math.inf if is_paid else job.ledger.seconds_left()):
                row = prepared()(msgspec.msgpack.decode(work))
                check_deadline()
        except OutOfTimeError as reason:
            row = structs.replace(scored(Verdict.UNKNOWN, job.ledger.exhausted() or str(reason)), pending=True)
        except Paused as reason:
            row = structs.replace(scored(Verdict.UNKNOWN, str(reason)), pending=True)
        except (Halted, Unusable) as reason:
            row = structs.replace(scored(Verdict.ERROR, str(reason)), pending=True)
        except (GatewrightError, OSError) as error:
            row = scored(Verdict.ERROR, str(error))
        except Exception:
            row = scored(Verdict.ERROR, f"A fault in Gatewright.\n{traceback.format_exc(-3)}")
        results.append((key, structs.replace(row, seconds=round(time.monotonic() - started, 3))))
    return results


def _prepare(job: Job) -> Callable[[Any], Row]:
    plan, task = job.plan, job.task
    if plan.suite == "autoeval":
        from . import autoeval

        if plan.answers is not None:
            return autoeval.Grader(task)
        return lambda sample: autoeval.write_sample(plan, task, sample, job.ledger)
    if plan.answers is not None:
        return Scorer(task, plan.hidden)
    from .agent_runs import run_sample

    return lambda sample: run_sample(plan, task, sample, job.ledger, job.factory)
