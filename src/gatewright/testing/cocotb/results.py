"""Reading a verdict from a cocotb run, and telling a design's failure from its environment's.

cocotb can exit 0 with failing tests, or with none, so its results files are what counts.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from msgspec import Struct, structs

from ...hdl import ENDED
from ...hdl.log_patterns import ANY_FAILURE, failures_in
from ...sim.faults import flow_fault
from ...tools import Outcome, Stop
from ...tools.excerpt import excerpt
from ..findings import Cause, Finding, Log, failed, faulty, nearness, passed, timed_out, unbuilt
from ..reports import SIMULATOR_ERROR, junit_results

_EXCEPTION = re.compile(r"^(?:E )?\s*(?:\w+\.)*(\w*(?:Error|Exception|Failure)\b(?:: .*)?)$")
_FAILED_TEST = re.compile(r"^\s*(\d+(?:\.\d+)?\w?s) +\w+ +\S+ +(\S+) failed\b")
_COMPILER = re.compile(
    r"^\S*:\d+: .*\b(error|sorry)\b|^(error|ERROR): (?!Failed \d)|^%(Error|Warning)|^\S+: No such file|\*[EF],\w+"
)
# Python's complaints about names and types are about the tests, unless the name is one that the design should have.
_ENVIRONMENT = re.compile(
    r"(ModuleNotFound|Import|Syntax|Indentation|Name|Permission|Memory|OS)Error"
    r"|AttributeError: (module |type object |'(Logic|LogicArray|BinaryValue|Clock|Task|Timer)' object)"
    r"|TypeError: .*(unexpected keyword|positional argument|'Logic(Array)?'|(Logic|LogicArray|BinaryValue)\.__format__)"
)
_BROKEN = re.compile(
    r"(?i): (command )?not found$|executable not found|unable to (find libpython|open lib)|no space left on device"
    r"|^bwrap: |\*F,(NOLICN|LIC)|error while loading shared"
)
# The runner's own report that a program or a test failed says nothing of why.
_ECHOES = ("CalledProcessError", "RuntimeError: ERROR", "RuntimeError: Command", "CancelledError")
_LOGGED_ERROR = re.compile(r"^\s*[-\d.]+\w?s +(?:ERROR|CRITICAL) ")
_RECORD = re.compile(r"\s*[-\d.]+\w?s +[A-Z]+ +(?P<logger>\S+) +(?P<message>.*)")
_FRAME = re.compile(r'^(?:E )?\s*File "(.+)", line (\d+), in ')
_ELABORATION = re.compile(r"\s*(?:[-+?*] |\*\*|assert (?:False|0)$)")
_PYTEST_FAULTS = (2, 3, 4, 5)


class CocotbReader(Struct, frozen=True):
    folder: Path
    """It is searched for results files and build logs."""
    is_pytest: bool
    needs_tests: bool
    """Whether running no test is a fault."""
    reads_log: bool = True
    """Whether an error that a test or the simulator only logs is a failure."""
    stale: frozenset[bytes] = frozenset()
    """The contents of the project's own files. A results file among them is from some earlier run."""

    def read(self, outcome: Outcome, seconds: float) -> Finding:
        lines = f"{outcome.out}\n{outcome.err}".splitlines()
        if fault := flow_fault(outcome):
            return faulty(fault)
        if outcome.stopped:
            why = f"did not end within {seconds:g} s" if outcome.stopped == Stop.TIME else "printed without end"
            return timed_out(f"The tests {why}: one may be waiting for the design.")
        if any(ENDED in line for line in lines):
            finding = failed(f"{ENDED.capitalize()}. Remove its $finish, $stop or $fatal.")
            return structs.replace(finding, cause=Cause.ENDED_BY_DESIGN)
        tests, failures = junit_results(self.folder, self.stale)
        complaints = Log(tuple(_complaints(outcome.out))) if self.reads_log else None
        if outcome.ok and not failures and (tests or not self.needs_tests):
            logged = [line for line in lines if _LOGGED_ERROR.match(line) or SIMULATOR_ERROR.search(line)]
            if logged and tests and self.reads_log:
                finding = failed(f"The tests log an error.\n{_once(logged)}", tests=tests, failures=1)
                return structs.replace(finding, score=nearness(len(logged), 0))
            return structs.replace(passed(tests=tests, failures=0), log=complaints)
        raised = [match[1] for line in lines if (match := _EXCEPTION.match(line)) and not match[1].startswith(_ECHOES)]
        # One fault leads to others, so the first decides, unless a test has also found the design wrong.
        is_wrong = any(error.startswith("AssertionError") for error in raised)
        ours = [error for error in raised[:1] if _ENVIRONMENT.match(error) and not is_wrong]
        logs = [
            line for log in sorted(self.folder.rglob("*.log")) for line in log.read_text(errors="replace").splitlines()
        ]
        broken = [line for line in (*lines, *logs) if _BROKEN.search(line)]
        if broken or ours or (self.is_pytest and outcome.status in _PYTEST_FAULTS):
            return faulty(f"The tests cannot run here.\n{_once(broken or ours or raised or lines[-4:])}")
        if not tests and (refusals := [line for line in (*lines, *logs) if _COMPILER.search(line)]):
            return unbuilt(f"The tools refuse the design.\n{_once([*refusals, *raised])}", Cause.COMPILE_ERROR)
        if not failures and not is_wrong:
            return faulty(f"No test ran to a result.\n{_once(raised) or excerpt(lines, 0, 6)}")
        places = [f"{match[2]} failed at {match[1]}." for line in lines if (match := _FAILED_TEST.match(line))]
        lead = f"{failures} of {tests} tests fail.\n" if failures else ""
        finding = failed(lead + _once([*places[:3], *raised]) + _first_traceback(lines), tests=tests, failures=failures)
        return structs.replace(finding, score=nearness(failures or 1, tests), log=complaints)


def has_failed_assertion(outcome: Outcome) -> bool:
    """For a run that was stopped before it wrote its results."""
    lines = f"{outcome.out}\n{outcome.err}".splitlines()
    raised = (match[1] for line in lines if (match := _EXCEPTION.match(line)))
    return any(map(_FAILED_TEST.match, lines)) and any(error.startswith("AssertionError") for error in raised)


def _complaints(printed: str) -> Iterator[str]:
    """What the tests themselves print or log that may report a failure, for the negative control to explain."""
    is_testing = False
    for line in printed.splitlines():
        record = _RECORD.match(line)
        message = record["message"] if record else line
        if record and record["logger"] == "cocotb.regression":
            is_testing = message.startswith("running ")
        # cocotb indents the further lines of a record, such as a test's docstring.
        elif is_testing and not message.startswith(" " * 20) and (ANY_FAILURE.search(message) or failures_in(message)):
            yield message


def _first_traceback(lines: list[str]) -> str:
    """The rest of the first exception, the errors logged before it, and the tests' own frames, the innermost first."""
    start = next((number for number, line in enumerate(lines) if _FRAME.match(line)), len(lines))
    end = next((number for number in range(start, len(lines)) if _EXCEPTION.match(lines[number])), start)
    frames = [match for line in lines[start:end] if (match := _FRAME.match(line)) and "/lib/python" not in match[1]]
    # cocotb indents the further lines of a record. pytest adds the values to them.
    further = takewhile(lambda line: not line.strip() or line.startswith(" " * 20), lines[end + 1 :])
    rest = [line.strip() for line in further if line.strip() and not _ELABORATION.match(line)]
    records = (_RECORD.match(line) for line in lines[:start] if _LOGGED_ERROR.match(line))
    logged = dict.fromkeys(f"Logged: {record['message']}" for record in records if record)
    places = (f"Raised at {frame[1]}:{frame[2]}" for frame in frames[::-1][:3])
    return "".join(f"\n{line[:200]}" for line in [*rest[:4], *list(logged)[:3], *places])


def _once(lines: list[str]) -> str:
    return excerpt(list(dict.fromkeys(line.strip() for line in lines)), 8, 0)
