"""AutoBench's problems as testbench tasks, graded by AutoEval on the published mutants."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from ..gate import Verdict
from ..hdl import Design
from ..models import Entry, Limit, spent
from ..mutation.autoeval import AutoEval, Candidate
from ..pack import Simulate
from ..sim import Simulator
from ..tools import InputError, stage, write_atomic
from . import reading
from .catalogue import run_folder
from .hdlbits import TOP, Problem, data_file
from .ledger import Ledger, Metered
from .records import Plan, Row, scored
from .task import HARNESS, Task, harness

_TARGET, _SPECIFICATION = "testbench.sv", "specification.md"
_GOLDEN, _JUDGE, _MUTANTS = "golden/top_module.sv", "golden/testbench.sv", "golden/mutants/"


class _Mutants(Struct, frozen=True):
    task_id: str
    mutants: tuple[str, ...]


def autoeval(path: Path) -> Iterator[reading.Entry]:
    file = data_file(path)
    beside = reading.lines(file.with_name(f"{file.stem}_mutants.jsonl"))
    rows = (reading.row(where, line, _Mutants, "with task_id, mutants") for where, line in beside)
    return reading.entries(file, Problem, "task_id", partial(_task, {row.task_id: row.mutants for row in rows}))


def _task(published: dict[str, tuple[str, ...]], problem: Problem) -> Task:
    """Its harness is for running it alone. A campaign shows the model nothing but the specification."""
    if not published.get(problem.task_id):
        raise InputError(f"No mutants are published for {problem.task_id}, so Eval2 cannot be found.")
    mutants = {f"{_MUTANTS}{number:02}.sv": text for number, text in enumerate(published[problem.task_id], 1)}
    settings = {
        "top": TOP,
        "edit": [_TARGET],
        "sources": [_GOLDEN],
        "private": [_JUDGE, *mutants],
        "checks": [{"simulate": _TARGET}, {"mutation": _TARGET}],
    }
    goal = f"Write a self-checking testbench for this module.\n\n{problem.specification}"
    texts = {_SPECIFICATION: problem.specification, _GOLDEN: problem.module_code, _JUDGE: problem.testbench, **mutants}
    return Task(
        id=problem.task_id,
        files={HARNESS: harness(settings, goal)} | {path: text.encode() for path, text in texts.items()},
        targets=(_TARGET,),
        reference={_TARGET: problem.testbench.encode()},
        simulated=True,
    )


class Grader:
    """A testbench passes if it reaches Eval2."""

    def __init__(self, task: Task) -> None:
        files = task.files
        self._problem = AutoEval(
            Design.of(files[_GOLDEN], TOP),
            mutants={path: Design.of(data, TOP) for path, data in files.items() if path.startswith(_MUTANTS)},
            testbench=_candidate(files[_JUDGE]),
        )

    def __call__(self, answer: dict[str, bytes]) -> Row:
        found = self._problem.evaluate(_candidate(answer.get(_TARGET, b"")))
        differing = [Path(path).stem for path in found.on_mutants.differing] if found.on_mutants else []
        detail = f"It judges these mutants wrongly: {', '.join(differing)}." if differing else found.feedback
        row = scored(Verdict.PASS if found.eval2 else Verdict.FAIL, detail)
        return structs.replace(row, eval0=found.eval0, eval1=found.eval1, eval2=found.eval2, agreement=found.agreement)


def _candidate(source: bytes) -> Candidate:
    """The golden testbenches have a way of their own to say that a design passes."""
    if b'"Mismatches: %1d in' in source:
        check = Simulate(pass_="^Mismatches: 0 in", fail="^Mismatches: [1-9]", timeout=180)
    else:
        check = Simulate()
    return Candidate(Design.of(source, path=_TARGET), structs.replace(check, simulator=Simulator.ICARUS))


def write_sample(plan: Plan, task: Task, sample: int, ledger: Ledger) -> Row:
    """Have the model write a testbench, and grade it. Replies are kept, so doing it again costs nothing."""
    from ..testbench.generate import by_direct_prompt, from_specification
    from ..testbench.writers import Brief, NoTestbench

    name = run_folder(task, sample)
    folder = plan.out / name
    journal = Metered(_Replies(folder / "replies"), ledger, name)
    client = plan.options.client(journal, Limit())
    brief = Brief(task.files[_SPECIFICATION].decode())
    try:
        written = by_direct_prompt(brief, client) if plan.direct else from_specification(brief, client).testbench
    except NoTestbench as error:
        row = scored(Verdict.FAIL, str(error))
    else:
        stage(folder, written.files)
        row = Grader(task)({_TARGET: written.files[_TARGET]})
    return structs.replace(row, tokens=spent(journal), run=name)


class _Replies:
    """A journal as a file for each entry."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._entries = [msgspec.json.decode(path.read_bytes(), type=Entry) for path in sorted(folder.glob("[0-9]*"))]

    def append(self, entry: Entry) -> None:
        with self._lock:
            write_atomic(self._folder / f"{len(self._entries):05}.json", msgspec.json.encode(entry))
            self._entries.append(entry)

    def entries(self) -> Sequence[Entry]:
        return self._entries
