"""Reading a verdict from what a testbench printed. Nothing that a design prints is in it."""

import functools
import re

from msgspec import Struct, structs

from ..hdl import Design, expand, names, parse
from ..pack.designs import code
from ..sim import stopped_early
from ..tools import Outcome
from .evidence import Finding, Verdict, failed, faulty, nearness
from .excerpt import excerpt
from .wording import ANY_FAILURE, PLAIN_FAILURE, SUCCESS, failures_in, last_ratio, samples_in

_SIMULATOR_ERROR = re.compile(r"^(?:ERROR|FATAL): |^(?:\[\d+\] )?%(?:Error|Fatal)")
# A simulator's own remarks can quote a name that the design chose.
_SIMULATOR_REMARK = re.compile(r"^(?:WARNING: |VCD |(?:\[\d+\] )?%Warning|\s+Time: \d+ +Scope: |-Info: )")
_FINISHED = re.compile(r"^(?:- )?(.+?):(\d+): (?:\$(finish|stop) called at (\d+)|Verilog \$(finish))")
_UNREAD = re.compile(r"\$readmem.*Unable to open|\$readmem file not found")
_GIVES_UP = re.compile(rb"(?i)(?:\bif\s*\([^;]*\)|(?:\$error|fail|error|mismatch|time ?out)[^;]*;)\s*\$finish")
_WATCHDOG = re.compile(
    rb"\binitial\s+(?:begin\s*(?::\s*\w+\s*)?)?(?:#\s*(?:\([^;()]*\)|[\w.`]+)|repeat\s*\([^;()]*\)\s*@\s*\([^;()]*\))"
    rb"[\s;]*(?:\$(?:display|write)\s*\([^;]*\);\s*)*(\$finish|\$stop)"
)


class _Habits(Struct, frozen=True):
    """What a testbench's source says of how it ends."""

    is_endless: bool
    says_pass: bool
    can_fail: bool
    has_final: bool
    """Then it prints its summary however far it got."""
    finishes: int
    """The calls of $finish that the simulator reports, less the watchdogs."""
    gives_up: int
    """Those of them that a passing run may never reach."""
    watchdogs: frozenset[tuple[str, int]]


@functools.lru_cache(maxsize=256)
def _habits(bench: Design) -> _Habits:
    # A macro counts where it is used, and not where it is only defined.
    if any(b"`define" in data or b"`include" in data for data in bench.files.values()) and not parse(bench).errors:
        bench = expand(bench)
    text, strings = b"\n".join(code(each.data) for each in bench.sources), names(bench).strings
    dogs = [(each, match) for each in bench.sources for match in _WATCHDOG.finditer(each.data)]
    is_quiet = re.search(rb"\$finish\s*\(\s*0", text)
    return _Habits(
        is_endless=bool(re.search(rb"\b(always|forever)\b", text) and not re.search(rb"\$(finish|stop|fatal)", text)),
        says_pass=any(SUCCESS.search(each) and not ANY_FAILURE.search(each) for each in strings),
        can_fail=bool(re.search(rb"\$(error|fatal)|\bassert\b", text)) or any(map(ANY_FAILURE.search, strings)),
        has_final=bool(re.search(rb"\bfinal\b", text)),
        finishes=0 if is_quiet else text.count(b"$finish") - sum(match[1] == b"$finish" for _, match in dogs),
        gives_up=len(_GIVES_UP.findall(_WATCHDOG.sub(b"", text))),
        watchdogs=frozenset((each.path, each.data.count(b"\n", 0, match.start(1)) + 1) for each, match in dogs),
    )


def judge(outcome: Outcome, pass_: str, fail: str, seconds: float, bench: Design | None = None) -> Finding:
    """A verdict from the exit status and the printed lines. `bench` is given where its source is known."""
    habits = _habits(bench) if bench else None
    if early := stopped_early(outcome, seconds):
        if outcome.stopped and habits and habits.is_endless:
            return faulty("The testbench never calls $finish, so the simulation cannot end.")
        return structs.replace(failed(early), timed_out=outcome.stopped is not None, score=0.05)
    printed = outcome.out if bench else f"{outcome.out}\n{outcome.err}"
    everything = [line for line in printed.splitlines() if line.strip() and not _SIMULATOR_REMARK.match(line)]
    lines = [line for line in everything if not _FINISHED.match(line)]
    if unread := list(filter(_UNREAD.search, lines)):
        return faulty(f"A data file is missing. List it under `data`.\n{excerpt(unread)}")
    counts = {line: number for line in lines if (number := failures_in(line)) is not None}
    if (ratio := last_ratio(lines)) and ratio[1] < ratio[2]:
        counts[ratio[0]] = ratio[2] - ratio[1]
    by_wording = bool(bench and not pass_)

    def is_failure(line: str) -> object:
        if fail or counts.get(line) == 0:
            return _SIMULATOR_ERROR.match(line) or (fail and re.search(fail, line))
        worded = (ANY_FAILURE.search(line) or line in counts) if by_wording else PLAIN_FAILURE.search(line)
        return worded or _SIMULATOR_ERROR.match(line)

    successes = [
        line for line in lines if (re.search(pass_, line) if pass_ else SUCCESS.search(line) or counts.get(line) == 0)
    ]
    failures, samples = list(filter(is_failure, lines)), samples_in([*successes, *counts])
    ending = next((match for line in everything if (match := _FINISHED.match(line))), None)
    problem = ""
    if failures:
        problem = excerpt([*failures, *(line for line in list(counts)[-1:] if line not in failures)])
    elif not outcome.ok:
        problem = f"It exited with status {outcome.status}.\n{excerpt(lines, 2, 8)}"
    elif ending and ending[4] == "0":
        return faulty("The testbench ends at time 0, and zero samples is no pass.")
    elif samples == 0:  # which may be because the design never gave it anything to compare
        problem = f"Nothing was compared, and zero samples is no pass.\n{excerpt(lines, 2, 4)}"
    elif pass_ and not successes:
        problem = f"No line matches `{pass_}`.\n{excerpt(lines, 4, 4)}"
    elif habits and not successes and habits.says_pass:
        problem = f"The testbench did not say that it passed.\n{excerpt(lines, 4, 4)}"
    elif habits and not (successes or fail or habits.can_fail):
        return faulty("The testbench has no way to fail. Give the check a `pass` pattern, or make it call $error.")
    elif habits:
        problem = _unfinished(habits, ending, said_so=bool(successes) and not habits.has_final)
    metrics: dict[str, float] = {} if samples is None else {"samples": samples}
    if not problem:
        return Finding(verdict=Verdict.PASS, metrics={"mismatches": 0, **metrics} if bench else {})
    mismatches = next((number for number in reversed(counts.values()) if number), len(failures) or 1)
    score = nearness(mismatches, samples or 0) if samples != 0 else 0.1
    return structs.replace(failed(problem.rstrip(), mismatches=mismatches, **metrics), score=score)


def _unfinished(habits: _Habits, ending: re.Match[str] | None, said_so: bool) -> str:
    """Whether a design stalled its testbench, which then ran out of events or was ended by its watchdog.

    A word of success may be that of an early test, so it excuses only a $finish that is there for failures.
    """
    if habits.finishes <= (habits.gives_up if said_so else 0):
        return ""
    if ending is None or (ending[3] == "stop" and not said_so):
        return "The testbench did not reach its $finish: it is still waiting for the design."
    if (ending[1].removeprefix("./"), int(ending[2])) in habits.watchdogs:
        return "The testbench's watchdog ended the simulation: the test was still waiting for the design."
    return ""
