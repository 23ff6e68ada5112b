"""Runs a campaign: schedules every sample of every task, scores equal answers once, and writes the results."""

import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path

import msgspec
from msgspec import structs

from ..agents import Agent
from ..gate import Verdict
from ..tools import InputError, digest, sandbox_name, suggest, versions, write_atomic
from . import catalogue, reading, store
from .answers import answered, normalised, read_answers
from .jobs import Job, Results
from .ledger import Ledger
from .pools import pool
from .records import REFERENCE, Plan, Row, Summary, scored
from .tally import Tally
from .task import Task

Progress = Callable[[int, int], None]
"""Told how many samples are finished, and how many there are."""

_BATCH = 6
_MOST_SUGGESTIONS = 999


def run_campaign(plan: Plan, factory: Callable[[], Agent] | None = None, progress: Progress | None = None) -> Summary:
    """Begin the campaign in `plan.out`, or go on with it. The results are written however it ends."""
    listing = catalogue.listing(plan.suite, plan.path)
    tasks = {name: catalogue.made(name, listing[name]) for name in catalogue.chosen(listing, plan.only)}
    sandbox_name()  # installs the tools, or fails, once and not for each task
    with store.opened(plan.out) as state:
        campaign = _Campaign(plan, tasks, state, factory, progress or (lambda done, total: None))
        campaign.enter(list(listing))
        try:
            campaign.work()
        finally:
            summary = campaign.write()
    return summary


def read_results(out: Path) -> Iterator[Row]:
    for where, line in reading.lines(out / "results.jsonl"):
        yield reading.row(where, line, Row, "as `gatewright bench` writes it")


class _Campaign:
    def __init__(
        self,
        plan: Plan,
        tasks: Mapping[str, Task],
        state: store.Store,
        factory: Callable[[], Agent] | None,
        progress: Progress,
    ) -> None:
        self._plan, self._tasks, self._state, self._factory, self._progress = plan, tasks, state, factory, progress
        self._ledger = Ledger(plan.out, plan.budget, time.time())
        self._keys = {name: digest(task, plan.hidden, versions()) for name, task in tasks.items()}
        self._done = self._total = self._unchosen = 0
        self._halt = ""
        """Why the model cannot be used, once a sample has found that out."""

    def enter(self, names: list[str]) -> None:
        """List the samples. A file of answers that cannot be read is found out here, before any work."""
        plan = self._plan
        subject = f"{plan.suite}, with {_agent(plan) if plan.answers is None else 'recorded answers'}"
        if (earlier := self._state.claim(subject)) != subject:
            raise InputError(f"{plan.out} holds another campaign: {earlier}. Give --out a new folder.")
        if isinstance(plan.answers, Path):
            self._enter_answers(plan.answers, names)
        for task in () if isinstance(plan.answers, Path) else self._tasks.values():
            if plan.answers is None:
                for sample in range(plan.samples):
                    self._add(task, task.id, sample, digest(self._keys[task.id], sample), sample)
            elif plan.answers == REFERENCE and not task.reference and not task.fault:
                self._settle(task.id, task.id, 0, scored(Verdict.ERROR, "The suite withholds this task's solution."))
            else:
                files = task.reference if plan.answers == REFERENCE else {}
                self._add(task, task.id, 0, digest(self._keys[task.id], files), files)
        self._state.commit()
        self._done, self._total = self._state.counts()

    def _enter_answers(self, path: Path, names: list[str]) -> None:
        counts, find = Counter[str](), catalogue.finder(names)
        for recorded in read_answers(path):
            given = str(recorded.task_id)
            found = find(given)
            name = found[0] if len(found) == 1 else given
            if self._plan.only and not any(catalogue.matches(name, glob) for glob in self._plan.only):
                self._unchosen += 1
                continue
            counts[name] += 1
            sample = counts[name] - 1
            if len(found) != 1:
                hint = f" Choose from: {', '.join(found)}." if found else ""
                if not found and len(counts) < _MOST_SUGGESTIONS:
                    hint = suggest(given, names)
                problem = f'{len(found) or "No"} tasks are named "{given}".{hint}'
                self._settle(name, given, sample, scored(Verdict.ERROR, problem))
                continue
            task = self._tasks[name]
            try:
                files = {} if task.fault else answered(task, recorded.answer)
            except InputError as error:
                self._settle(name, given, sample, scored(Verdict.FAIL, str(error)))
                continue
            same = {path: normalised(data.decode()) for path, data in files.items()} if task.simulated else files
            self._add(task, given, sample, digest(self._keys[name], same), files)
        if not counts:
            scope = " to the chosen tasks" if self._unchosen else ""
            raise InputError(f"{path}: there is no answer here{scope}.")

    def _add(self, task: Task, name: str, sample: int, key: str, work: object) -> None:
        if task.fault:
            self._settle(task.id, name, sample, scored(Verdict.ERROR, task.fault))
        else:
            self._state.add(task.id, name, sample, key, work)

    def _settle(self, task: str, name: str, sample: int, row: Row) -> None:
        self._state.add(task, name, sample, key := digest(row), None)
        self._state.finish(key, row)

    def work(self) -> None:
        """When a process dies, the jobs that were under way are tried one answer at a time, to find the cause."""
        self._progress(self._done, self._total)
        jobs = self._jobs()
        while suspects := self._drain(jobs):
            singles = deque(structs.replace(job, work=[item]) for job in suspects for item in job.work)
            while singles:
                for job in self._drain(iter([singles.popleft()])):
                    self._keep(_failure(job, "The process that was working on this died."))

    def _jobs(self) -> Iterator[Job]:
        for task in self._tasks.values():
            size = 1 if self._plan.answers is None else _BATCH
            for batch in self._state.waiting(task.id, size):
                if self._halt or self._ledger.exhausted():
                    return
                yield Job(self._plan, self._ledger, task, batch, self._factory)

    def _drain(self, jobs: Iterator[Job]) -> list[Job]:
        """Do the jobs until there are no more or the pool breaks, and give those that were lost with it."""
        if (first := next(jobs, None)) is None:
            return []
        jobs, lost = itertools.chain([first], jobs), list[Job]()
        under_way: dict[Future[Results], Job] = {}
        with pool(self._plan) as workers:
            while True:
                for job in itertools.islice(jobs, 0 if lost else max(0, workers.width() - len(under_way))):
                    try:
                        under_way[workers.submit(job)] = job
                    except BrokenExecutor:
                        lost.append(job)
                if not under_way:
                    return lost
                done = wait(under_way, 0.5, FIRST_COMPLETED).done
                if not done and not workers.has_workers() and self._ledger.seconds_left() <= 0:
                    return []
                for future in done:
                    job = under_way.pop(future)
                    try:
                        self._keep(future.result())
                    except BrokenExecutor:
                        lost.append(job)
                    except Exception as error:
                        self._keep(_failure(job, f"The job was lost: {error!r}"))

    def _keep(self, results: Results) -> None:
        for key, row in results:
            settled = self._state.finish(key, row)
            self._done += 0 if row.pending else settled
            if row.pending and row.verdict == Verdict.ERROR:
                self._halt = row.detail
        self._state.commit()
        self._progress(self._done, self._total)

    def write(self) -> Summary:
        plan, tally = self._plan, Tally()
        reason = self._halt or self._ledger.exhausted() or "The campaign was stopped."
        unfinished = structs.replace(scored(Verdict.UNKNOWN, reason), pending=True)
        with (partial := plan.out / ".results.jsonl").open("wb") as file:
            for name, given, sample, found in self._state.samples():
                task = self._tasks.get(name) or Task(id=name)
                row = _named(found or unfinished, plan, task, given, sample)
                file.write(msgspec.json.encode(row) + b"\n")
                tally.add(name, row)
        partial.replace(plan.out / "results.jsonl")
        notes = (
            [f"{reason} The {tally.pending} samples that are left count as not passed. Run the command again to go on."]
            if tally.pending
            else []
        )
        notes += [f"{self._unchosen} answers are to tasks that were not chosen."] if self._unchosen else []
        summary = Summary(
            suite=plan.suite,
            source=_agent(plan) if plan.answers is None else str(plan.answers),
            pending=tally.pending,
            seconds=round(time.time() - self._ledger.began, 3),
            total=tally.table(plan.suite, self._tasks, self._ledger.total()),
            groups=tally.groups(self._tasks),
            tasks=tally.tasks(self._tasks),
            unanswered=tuple(name for name in self._tasks if not tally.has(name)),
            notes=(*notes, *tally.notes(self._tasks)),
            tools=versions(),
        )
        write_atomic(plan.out / "summary.json", msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
        return summary


def _named(row: Row, plan: Plan, task: Task, name: str, sample: int) -> Row:
    if plan.suite == "autoeval" and row.eval0 is None:
        row = structs.replace(row, eval0=False, eval1=False, eval2=False, agreement=0.0)
    marks = {"group": task.group, "errata": task.errata, "weak": task.weak, "unofficial": task.unofficial}
    return structs.replace(row, task_id=name, sample=sample, **marks)


def _failure(job: Job, reason: str) -> Results:
    return [(key, scored(Verdict.ERROR, reason)) for key, _ in job.work]


def _agent(plan: Plan) -> str:
    """The options that decide a score. A server's address may change between starts."""
    options = plan.options
    given = {"agent": options.agent, "model": options.model, "command": options.command, "iterations": plan.iterations}
    given["effort"] = options.effort or None
    given["branches"] = options.branches if options.branches > 1 else None
    words = [f"--{name} {value}" for name, value in given.items() if value]
    if plan.direct:
        words.append("--direct")
    return " ".join(words) or "the default agent"
