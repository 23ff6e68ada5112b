"""Reading a verdict from what a testbench printed. Nothing that a design prints is in it."""

import re

from msgspec import structs

from ..hdl import Design, expand, names, parse
from ..pack.designs import code
from ..sim import stopped_early
from ..tools import Outcome
from .evidence import Finding, Verdict, failed, faulty, nearness, passed
from .excerpt import excerpt

_FAULTS = r"(?:mismatch(?:es)?|errors?|failures?|fail(?:ed|s)?)"
_TRIALS = r"(?:samples?|tests?|checks?|vectors?|cases?|cycles?|comparisons?|transactions?)"
_COUNTS = (
    re.compile(rf"(?i)(?<![\w#=.:'])(\d+)(?: */ *\d+)? +(?:{_TRIALS} +)?(?:mismatches|errors|failures)\b(?! *[:=])"),
    re.compile(rf"(?i)\b(?:mismatches|errors|failures|{_FAULTS}[_ ](?:count|cnt)) *[:=]? *(\d+)\b"),
    re.compile(rf"(?i)(?:^|[,:;(] *)(\d+) +(?:{_TRIALS} +)?(?:failed|error|mismatch|failure)\b(?! *[:=])"),
    re.compile(r"(?i)\bfail(?:ed|s)? *[:=] *(\d+) *(?:$|[,;|)]|pass|skip|total|of\b|out of)"),
)
_SAMPLES = re.compile(
    rf"(?i)\b(\d+) +{_TRIALS}\b(?! +fail)"
    rf"|{_FAULTS}\W+\d+ *(?:in|of|out of|/) *(\d+)|\b(?:samples|checks|tests) *[:=] *(\d+)"
)
_SIMULATOR_ERROR = re.compile(r"^(?:ERROR|FATAL): |^(?:\[\d+\] )?%(?:Error|Fatal)")
# A simulator's own remarks can quote a name that the design chose.
_SIMULATOR_REMARK = re.compile(r"^(?:WARNING: |VCD |(?:\[\d+\] )?%Warning|\s+Time: \d+ +Scope: |-Info: )")
_FINISHED = re.compile(r"^(?:- )?(.+?):(\d+): (?:\$(finish|stop) called at (\d+)|Verilog \$(finish))")
_PLAIN_FAILURE = re.compile(
    r"(?i:^\W*(?:\d+\W*\w{0,2}\W+)?(?:fail(?:ed|ure)?|error|fatal|mismatch|time ?out)\b"
    r"(?! +(?:inject|test|case|handl|flag|detect)))"
    r"|\b(?:FAIL(?:ED)?|TIMEOUT)\b"
)
_ANY_FAILURE = re.compile(
    r"(?i)(?<!no )\b(?:fail(?:ed|ure|s)?|error|mismatch(?:ed)?|wrong|incorrect|"
    r"time ?out|timed out|not (?:ok|pass\w*))\b"
    r"(?! *= *[01x]\b)"
)
_SUCCESS = re.compile(r"(?i)\b(?:pass(?:ed|es)?|success(?:ful(?:ly)?)?|ok)\b")
_WATCHDOG = re.compile(
    rb"\binitial\s+(?:begin\s*(?::\s*\w+\s*)?)?(?:#\s*(?:\([^;()]*\)|[\w.`]+)|repeat\s*\([^;()]*\)\s*@\s*\([^;()]*\))"
    rb"[\s;]*(?:\$(?:display|write)\s*\([^;]*\);\s*)*(\$finish|\$stop)"
)


def count(line: str) -> int | None:
    """The number of failures that a summary line gives."""
    return next((int(match[1]) for pattern in _COUNTS if (match := pattern.search(line))), None)


def judge(outcome: Outcome, pass_: str, fail: str, seconds: float, bench: Design | None = None) -> Finding:
    """A verdict from the exit status and the printed lines. `bench` is given where its source is known."""
    bench = _preprocessed(bench) if bench else None
    text = b"\n".join(code(each.data) for each in bench.sources) if bench else b""
    if early := stopped_early(outcome, seconds):
        if (
            outcome.stopped
            and re.search(rb"\b(always|forever)\b", text)
            and not re.search(rb"\$(finish|stop|fatal)", text)
        ):
            return faulty("The testbench never calls $finish, so the simulation cannot end.")
        return structs.replace(failed(early), timed_out=outcome.stopped is not None, score=0.05)
    printed = outcome.out if bench else f"{outcome.out}\n{outcome.err}"
    everything = [line for line in printed.splitlines() if line.strip() and not _SIMULATOR_REMARK.match(line)]
    lines = [line for line in everything if not _FINISHED.match(line)]
    if unread := [line for line in lines if re.search(r"\$readmem.*Unable to open|\$readmem file not found", line)]:
        return faulty(f"A data file is missing. List it under `data`.\n{excerpt(unread)}")
    counts = [(line, number) for line in lines if (number := count(line)) is not None]
    clean = {line for line, number in counts if number == 0}
    worded = _PLAIN_FAILURE if pass_ or not bench else _ANY_FAILURE
    successes = [
        line for line in lines if (re.search(pass_, line) if pass_ else _SUCCESS.search(line) or line in clean)
    ]
    failures = [
        line
        for line in lines
        if _SIMULATOR_ERROR.match(line)
        or (
            re.search(fail, line)
            if fail
            else line not in clean and (worded.search(line) or (bench and not pass_ and count(line)))
        )
    ]
    samples = _samples([*successes, *(line for line, _ in counts)])
    metrics: dict[str, float] = {} if samples is None else {"samples": samples}
    ending = next((match for line in everything if (match := _FINISHED.match(line))), None)
    problem = ""
    if failures:
        problem = excerpt([*failures, *(line for line, _ in counts[-1:] if line not in failures)])
    elif not outcome.ok:
        problem = f"It exited with status {outcome.status}.\n{excerpt(lines, 2, 8)}"
    elif pass_ and not successes:
        problem = f"No line matches `{pass_}`.\n{excerpt(lines, 4, 4)}"
    elif bench:
        if not successes and (finding := _silent(bench, text, lines, fail)):
            return finding
        if not successes or re.search(rb"\bfinal\b", text):  # these say nothing of how far the test got
            problem = _unfinished(bench, text, ending)
    if problem:
        mismatches = next((number for _, number in reversed(counts) if number), len(failures) or 1)
        finding = failed(problem.rstrip(), mismatches=mismatches, **metrics)
        return structs.replace(finding, score=nearness(mismatches, samples or 0))
    if samples == 0 or (ending and ending[4] == "0"):
        return faulty(f"Nothing was compared, and zero samples is no pass.\n{excerpt(everything, 2, 4)}")
    return Finding(verdict=Verdict.PASS, metrics={"mismatches": 0, **metrics}) if bench else passed()


def _preprocessed(bench: Design) -> Design:
    """So that a macro counts where it is used, and not where it is only defined."""
    has_macros = any(b"`define" in data or b"`include" in data for data in bench.files.values())
    return expand(bench) if has_macros and not parse(bench).errors else bench


def _samples(lines: list[str]) -> int | None:
    found = [int("".join(groups)) for line in lines for groups in _SAMPLES.findall(line)]
    return max(found, default=0 if any(re.search(r"\b0 *(/|of) *0\b", line) for line in lines) else None)


def _silent(bench: Design, text: bytes, lines: list[str], fail: str) -> Finding | None:
    """Silence is a pass only from a testbench that has a way to fail and no way to say that it passed."""
    strings = names(bench).strings
    if any(_SUCCESS.search(each) and not _ANY_FAILURE.search(each) for each in strings):
        return structs.replace(failed(f"The testbench did not say that it passed.\n{excerpt(lines, 4, 4)}"), score=0.1)
    if fail or re.search(rb"\$(error|fatal)|\bassert\b", text) or any(map(_ANY_FAILURE.search, strings)):
        return None
    return faulty("The testbench has no way to fail. Give the check a `pass` pattern, or make it call $error.")


def _unfinished(bench: Design, text: bytes, ending: re.Match[str] | None) -> str:
    """Whether a design stalled its testbench, which then ran out of events or was ended by its watchdog."""
    finishes = len(re.findall(rb"\$finish", text))
    if not finishes or re.search(rb"\$finish\s*\(\s*0", text):
        return ""
    if ending is None or ending[3] == "stop":
        return "The testbench did not reach its $finish: it is still waiting for the design."
    data = bench.files.get(ending[1].removeprefix("./"), b"")
    watchdogs = {data.count(b"\n", 0, match.start(1)) + 1 for match in _WATCHDOG.finditer(data)}
    if int(ending[2]) in watchdogs and finishes > len(watchdogs):
        return "The testbench's watchdog ended the simulation: the test was still waiting for the design."
    return ""
