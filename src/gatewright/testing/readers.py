"""`VerdictReader`, and the reader of a simulation's log. A sealed design prints nothing into that log."""

import re
from typing import Protocol

from msgspec import Struct, structs

from ..hdl import Design
from ..hdl.log_patterns import ANY_FAILURE, PLAIN_FAILURE, SUCCESS, failures_in, last_ratio, samples_in, without_colour
from ..hdl.testbench_analysis import BenchAnalysis, Ending, analyse_testbench
from ..sim import Build, stopped_early
from ..tools import Outcome
from ..tools.excerpt import excerpt
from .findings import Cause, Finding, Verdict, failed, faulty, nearness, timed_out, unbuilt

_SIMULATOR_ERROR = re.compile(r"^(?:ERROR|FATAL): |^(?:\[\d+\] )?%(?:Error|Fatal)")
# A simulator's own remarks can quote a name that the design chose.
_SIMULATOR_REMARK = re.compile(r"^(?:WARNING: |VCD |(?:\[\d+\] )?%Warning|\s+Time: \d+ +Scope: |-Info: )")
_FINISHED = re.compile(r"^(?:- )?(.+?):(\d+): (?:\$(finish|stop) called at (\d+)|Verilog \$(finish))")
_UNREAD = re.compile(r"\$readmem.*Unable to open|\$readmem file not found")
_STALLED = "the test was still waiting for the design."


class VerdictReader(Protocol):
    def read(self, outcome: Outcome, seconds: float) -> Finding:
        """The verdict on a run that has ended, or was stopped at its time limit of `seconds`."""


def cut_short(outcome: Outcome, seconds: float) -> Finding | None:
    """The failure of a simulation that hit a limit, or that the design ended."""
    if not (message := stopped_early(outcome, seconds)):
        return None
    finding = timed_out(message) if outcome.stopped else structs.replace(failed(message), cause=Cause.ENDED_BY_DESIGN)
    return structs.replace(finding, score=0.05)


def compile_error(built: Build) -> Finding:
    # Verilator quotes source on indented lines, and the source may be private.
    log = excerpt([line for line in built.log.splitlines() if not line.startswith((" ", "%Warning"))])
    finding = unbuilt(f"{built.simulator.title()} does not compile this.\n{log}", Cause.BENCH_COMPILE_ERROR)
    return structs.replace(finding, tool=built.simulator.value)


class LogReader(Struct, frozen=True):
    """Reads the exit status and the printed lines, by the user's patterns or else by their wording."""

    pass_: str = ""
    fail: str = ""
    bench: Design | None = None
    """The testbench, where its source is known."""
    must_check: bool = True
    """Whether a testbench that has no way to fail is at fault."""

    def read(self, outcome: Outcome, seconds: float) -> Finding:
        pass_, fail, bench = self.pass_, self.fail, self.bench
        analysis = analyse_testbench(bench) if bench else None
        if outcome.stopped and analysis and analysis.is_endless:
            return faulty("The testbench never calls $finish, so the simulation cannot end.", Cause.BAD_TESTBENCH)
        if early := cut_short(outcome, seconds):
            return early
        printed = outcome.out if bench else f"{outcome.out}\n{outcome.err}"
        everything = [
            line for line in without_colour(printed).splitlines() if line.strip() and not _SIMULATOR_REMARK.match(line)
        ]
        lines = [line for line in everything if not _FINISHED.match(line)]
        if unread := list(filter(_UNREAD.search, lines)):
            return faulty(f"A data file is missing. List it under `data`.\n{excerpt(unread)}", Cause.BAD_TESTBENCH)
        counts = {line: number for line in lines if (number := failures_in(line)) is not None}
        shortfall = None
        if (ratio := last_ratio(lines)) and ratio[1] < ratio[2]:
            counts[shortfall := ratio[0]] = ratio[2] - ratio[1]
        by_wording = bool(bench and not pass_ and not fail)

        def is_failure(line: str) -> object:
            if fail or counts.get(line) == 0:
                return _SIMULATOR_ERROR.match(line) or (fail and re.search(fail, line))
            return line == shortfall or PLAIN_FAILURE.search(line) or _SIMULATOR_ERROR.match(line)

        def is_doubtful(line: str) -> object:
            is_failure_message = analysis and any(
                message.fullmatch(line.strip()) for message in analysis.failure_messages
            )
            return counts.get(line) != 0 and (ANY_FAILURE.search(line) or line in counts or is_failure_message)

        successes = [
            line
            for line in lines
            if (re.search(pass_, line) if pass_ else SUCCESS.search(line) or counts.get(line) == 0)
        ]
        failures = [line for line in lines if is_failure(line) or (by_wording and is_doubtful(line))]
        samples = samples_in([*successes, *counts])
        ending = next((match for line in everything if (match := _FINISHED.match(line))), None)
        problem = ""
        if failures:
            problem = excerpt([*failures, *(line for line in list(counts)[-1:] if line not in failures)])
            if successes[-1:] == lines[-1:] and not counts and not any(map(is_failure, failures)):
                problem += "\nIf that is no failure, say what is with a `fail` pattern."
        elif not outcome.ok:
            problem = f"It exited with status {outcome.status}.\n{excerpt(lines, 2, 8)}"
        elif ending and ending[4] == "0":
            return faulty("The testbench ends at time 0, and zero samples is no pass.", Cause.BAD_TESTBENCH)
        elif samples == 0:  # which may be because the design never gave it anything to compare
            problem = f"Nothing was compared, and zero samples is no pass.\n{excerpt(lines, 2, 4)}"
        elif pass_ and not successes:
            problem = f"No line matches `{pass_}`.\n{excerpt(lines, 4, 4)}"
        elif analysis and not successes and analysis.says_pass:
            problem = f"The testbench did not say that it passed.\n{excerpt(lines, 4, 4)}"
        elif analysis and self.must_check and not (successes or fail or analysis.can_fail):
            message = "The testbench has no way to fail. Give it a `pass` pattern, or make it call $error."
            return faulty(message, Cause.BAD_TESTBENCH)
        elif analysis:
            problem = _unfinished(analysis, _place(ending), said_so=bool(successes) and not analysis.has_final)
        metrics: dict[str, float] = {} if samples is None else {"samples": samples}
        if not problem:
            return Finding(verdict=Verdict.PASS, metrics={"mismatches": 0, **metrics} if bench else {})
        mismatches = next((number for number in reversed(counts.values()) if number), len(failures) or 1)
        score = nearness(mismatches, samples or 0) if samples != 0 else 0.1
        return structs.replace(failed(problem.rstrip(), mismatches=mismatches, **metrics), score=score)


def _unfinished(analysis: BenchAnalysis, place: tuple[str, int] | None, said_so: bool) -> str:
    """Whether a design stalled its testbench, which then ran out of events or was ended by its watchdog.

    A word of success may be that of an early test, so it excuses only a $finish that could be there for failures.
    """
    least = Ending.RACE if said_so else Ending.CONDITION
    if not any(ending >= least for where, ending in analysis.endings.items() if where != place):
        return ""
    if place is None:
        return "" if analysis.ends_quietly else f"The testbench did not reach its $finish: {_STALLED}"
    ending = analysis.endings.get(place, Ending.END)
    if ending == Ending.WATCHDOG:
        return f"The testbench's watchdog ended the simulation: {_STALLED}"
    is_given_up = place in analysis.stops and ending < Ending.RACE and not said_so
    return f"{place[0]}:{place[1]}: the testbench stopped here, before its end." if is_given_up else ""


def _place(ending: re.Match[str] | None) -> tuple[str, int] | None:
    return (ending[1].removeprefix("./"), int(ending[2])) if ending else None


def reached_its_end(outcome: Outcome, bench: Design) -> bool:
    """Whether the test itself surely ended the simulation, and not a timer or a lack of events."""
    place = _place(next(filter(None, map(_FINISHED.match, outcome.out.splitlines())), None))
    return place is not None and analyse_testbench(bench).endings.get(place) not in (Ending.WATCHDOG, Ending.RACE)
