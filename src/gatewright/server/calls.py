"""Runs each call in a thread, so that it can report progress, be cancelled, and outlast the client's time-out."""

import asyncio
import functools
import inspect
import itertools
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

import msgspec
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError as CallError

from ..tools import Deadline, GatewrightError, InputError

_Answer = dict[str, Any]
_LONG_FIELDS = ("counterexample", "waves")
_PROGRESS_SECONDS = 2
_ANSWER_SECONDS = "45"
"""Many clients give up after 60 s, whatever progress they are sent."""


class _Job:
    def __init__(self, name: str, work: Callable[[], object]) -> None:
        self.name, self.started, self.deadline = name, time.monotonic(), Deadline()
        self._outcome: Future[_Answer | Exception] = Future()
        self.outcome = asyncio.wrap_future(self._outcome)
        threading.Thread(target=self._run, args=(work,)).start()

    def _run(self, work: Callable[[], object]) -> None:
        outcome: _Answer | Exception = CallError(f"{self.name} was cancelled.")
        try:
            with self.deadline.enforced():
                fields = msgspec.to_builtins(work(), enc_hook=str)
            outcome = {name: value for name, value in fields.items() if name not in _LONG_FIELDS}
        except (GatewrightError, OSError) as error:
            outcome = CallError(str(error))  # the text of any other exception is kept from the caller
        except Exception as error:
            outcome = error
        except KeyboardInterrupt:
            pass
        finally:
            self._outcome.set_result(outcome)


class Calls:
    """The calls whose answers have not been collected. The agent reads the docstrings of `wait` and `cancel`."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}
        self._numbers = itertools.count(1)
        seconds = os.environ.get("GATEWRIGHT_MCP_SECONDS") or _ANSWER_SECONDS
        try:
            self._patience = float(seconds)
        except ValueError:
            raise InputError(f'GATEWRIGHT_MCP_SECONDS: "{seconds}" is not a number of seconds.') from None

    def served(self, tool: Callable[..., object]) -> Callable[..., Awaitable[_Answer]]:
        """A blocking function as an MCP tool that answers in JSON."""

        @functools.wraps(tool)
        async def call(context: Context, **arguments: object) -> _Answer:
            name = f"{tool.__name__}-{next(self._numbers)}"
            self._jobs[name] = _Job(name, functools.partial(tool, **arguments))
            return await self.wait(name, context)

        # The server finds a tool's arguments in its signature, and where to put the context in its annotations.
        signature = inspect.signature(tool)
        context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
        signature = signature.replace(parameters=[*signature.parameters.values(), context], return_annotation=_Answer)
        call.__signature__ = signature  # type: ignore[attr-defined]
        call.__annotations__ = {**tool.__annotations__, "context": Context, "return": _Answer}
        return call

    async def wait(self, job: str, context: Context) -> dict[str, Any]:
        """Wait for a long call that answered with `job`. Gives that call's answer, or `job` again."""
        running, answer_by = self._find(job), time.monotonic() + self._patience
        try:
            while not running.outcome.done():
                seconds = time.monotonic() - running.started
                await context.report_progress(seconds, message=f"{job} has run for {seconds:.0f} s")
                if (left := answer_by - time.monotonic()) <= 0:
                    return {"job": job, "feedback": "Still running, with no verdict yet. Call `wait` with this job."}
                await asyncio.wait([running.outcome], timeout=min(left, _PROGRESS_SECONDS))
        except asyncio.CancelledError:
            running.deadline.cancel()
            self._jobs.pop(job, None)
            raise
        self._jobs.pop(job, None)
        if isinstance(outcome := running.outcome.result(), Exception):
            raise outcome
        return outcome

    async def cancel(self, job: str, context: Context) -> dict[str, Any]:
        """Stop a job and its tools. A run stays open. If the job had already ended, gives its answer."""
        self._find(job).deadline.cancel()
        return await self.wait(job, context)

    def cancel_all(self) -> None:
        for job in self._jobs.values():
            job.deadline.cancel()

    def _find(self, job: str) -> _Job:
        if job not in self._jobs:
            raise CallError(f'There is no job "{job}". Open jobs: {", ".join(self._jobs) or "none"}.')
        return self._jobs[job]
