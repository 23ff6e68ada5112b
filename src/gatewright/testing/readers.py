"""`VerdictReader`, and the explicit readers of a simulation's log. A sealed design prints nothing into that log."""

import posixpath
import re
from collections.abc import Sequence
from itertools import islice
from typing import Protocol

from msgspec import Struct, structs

from ..hdl import Design
from ..hdl.log_patterns import SUCCESS, failures_in, last_ratio, samples_in, says_pass, without_colour
from ..hdl.messages import Guard, Message, messages
from ..hdl.testbench_analysis import BenchAnalysis, Ending, analyse_testbench
from ..sim import Build, stopped_early
from ..sim.faults import tool_fault
from ..tools import Outcome
from ..tools.excerpt import excerpt
from .findings import Cause, Finding, Log, Verdict, failed, faulty, nearness, timed_out, unbuilt
from .reports import SIMULATOR_ERROR, tap_failures, uvm_failures
from .symptoms import symptoms

# A simulator's own remarks can quote a name that the design chose.
_SIMULATOR_REMARK = re.compile(
    r"^(?:WARNING: |VCD |(?:\[\d+\] )?%Warning|\s+Time: \d+ +Scope: |-Info: "
    r"|- Verilator: |\s+\d* \| |gatewright_steps )"
)
_FINISHED = re.compile(r"^(?:- )?(.+?):(\d+): (?:\$(finish|stop) called at (\d+)|Verilog \$(finish))")
_ERROR_PLACE = re.compile(r"(?:ERROR|FATAL|%Error|%Fatal): (\S+?):(\d+):")
_UNREAD = re.compile(r"\$readmem.*Unable to open|\$readmem file not found")
_REPEATS = 4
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


def still_waiting(place: str) -> Finding:
    message = f"{place}: the test was still waiting here for the design when the simulation ended."
    return structs.replace(failed(message), log=Log(is_stalled=True))


def compile_error(built: Build) -> Finding:
    # Verilator quotes source on indented lines, and the source may be private.
    log = excerpt([line for line in built.log.splitlines() if not line.startswith((" ", "%Warning"))])
    finding = unbuilt(f"{built.simulator.title()} does not compile this.\n{log}", Cause.BENCH_COMPILE_ERROR)
    return structs.replace(finding, tool=built.simulator.value)


class LogReader(Struct, frozen=True):
    """Reads the exit status, the simulator's own errors, the user's patterns, TAP, UVM's summary and how the run ended.

    Its pass is provisional. The finding carries the log, which `control.controlled` or `control.settled` must judge.
    """

    pass_: str = ""
    fail: str = ""
    bench: Design | None = None
    """The testbench, where it alone was simulated with the design."""
    must_check: bool = True
    """Whether a testbench whose source shows no way to fail is at fault."""
    project: Design | None = None
    """For a flow, the Verilog that may hold its testbenches."""

    def read(self, outcome: Outcome, seconds: float) -> Finding:
        if self.bench and (fault := tool_fault(outcome)):
            return faulty(fault)
        source = self.bench or self.project
        analysis = analyse_testbench(source) if source and source.files else None
        if outcome.stopped and self.bench and analysis and analysis.is_endless:
            return faulty("The testbench never calls $finish, so the simulation cannot end.", Cause.BAD_TESTBENCH)
        if early := cut_short(outcome, seconds):
            return early
        printed = outcome.out if self.bench else f"{outcome.out}\n{outcome.err}"
        everything = [
            line for line in without_colour(printed).splitlines() if line.strip() and not _SIMULATOR_REMARK.match(line)
        ]
        lines = [line for line in everything if not _FINISHED.match(line)]
        if unread := list(filter(_UNREAD.search, lines)):
            return faulty(f"A data file is missing. List it under `data`.\n{excerpt(unread)}", Cause.BAD_TESTBENCH)
        endings = [match for line in everything if (match := _FINISHED.match(line))]
        return self._judge(outcome, lines, endings, analysis, messages(source) if source and analysis else ())

    def _judge(
        self,
        outcome: Outcome,
        lines: list[str],
        endings: list[re.Match[str]],
        analysis: BenchAnalysis | None,
        said: Sequence[Message],
    ) -> Finding:
        counts = {line: number for line in dict.fromkeys(lines) if (number := failures_in(line)) is not None}
        successes = [
            line
            for line in lines
            if (re.search(self.pass_, line) if self.pass_ else SUCCESS.search(line) or counts.get(line) == 0)
        ]
        ratio = last_ratio(lines)
        samples = samples_in([*successes, *counts, *(ratio[:1] if ratio and ratio[1] < ratio[2] else ())])
        named = {} if self.fail else symptoms(lines, said)
        found = list(named.values())
        errors = [line for line in lines if SIMULATOR_ERROR.search(line) or (self.fail and re.search(self.fail, line))]
        errors += [] if self.fail else [*tap_failures(lines), *uvm_failures(lines)]
        errors += [symptom.line for symptom in found if symptom.is_failure]
        stall = self._stall(analysis, endings, said_so=bool(successes)) if analysis else ""
        is_stalled = bool(analysis and errors and _is_alarm(errors[0], analysis))
        hints = list(dict.fromkeys(symptom.line for symptom in found if symptom.amount and symptom.sounds_wrong))
        problem = ""
        if errors:
            failing = [message for message in said if message.text in named and named[message.text].is_failure]
            problem = excerpt(list(dict.fromkeys([*_in_order(errors, failing, lines), *list(counts)[-1:]])))
        elif not outcome.ok:
            problem = excerpt(hints) or f"It exited with status {outcome.status}.\n{excerpt(lines, 2, 8)}"
        elif endings and all(ending[4] == "0" for ending in endings):
            return faulty("The testbench ends at time 0, and zero samples is no pass.", Cause.BAD_TESTBENCH)
        elif samples == 0:  # which may be because the design never gave it anything to compare
            problem, is_stalled = f"Nothing was compared, and zero samples is no pass.\n{excerpt(lines, 2, 4)}", True
        elif self.pass_ and not successes:
            problem = excerpt(hints) or f"No line matches `{self.pass_}`.\n{excerpt(lines, 4, 4)}"
            is_stalled = bool(stall)
        elif self.bench and analysis and self.must_check and not (successes or self.fail or _can_fail(analysis, said)):
            message = "The testbench has no way to fail. Give it a `pass` pattern, or make it call $error."
            return faulty(message, Cause.BAD_TESTBENCH)
        elif stall:
            problem, is_stalled = "\n".join([*hints[:4], stall]), stall.endswith(_STALLED)
        log = Log(
            lines=() if self.fail else tuple(lines),
            is_stalled=is_stalled,
            has_ending=bool(endings),
            reached_end=bool(analysis and {_ending_at(analysis, ending) for ending in endings} == {Ending.END}),
            lacks_success=bool(self.bench and analysis and analysis.says_pass and not successes),
            said_everything=_said_everything(lines, said),
            is_testbench_alone=bool(self.bench and not self.pass_),
        )
        metrics: dict[str, float] = {} if samples is None else {"samples": samples}
        if not problem:
            return Finding(verdict=Verdict.PASS, metrics={"mismatches": 0, **metrics} if self.bench else {}, log=log)
        reports = max([len(errors), *(symptom.amount for symptom in found if symptom.is_failure), 1])
        mismatches = next((number for number in reversed(counts.values()) if number), reports)
        score = nearness(mismatches, samples or 0) if samples != 0 else 0.1
        return structs.replace(failed(problem.rstrip(), mismatches=mismatches, **metrics), score=score, log=log)

    def _stall(self, analysis: BenchAnalysis, endings: list[re.Match[str]], said_so: bool) -> str:
        said_so = said_so and not analysis.has_final
        if self.bench:
            return _unfinished(analysis, _place(endings[0] if endings else None), said_so)
        # A flow may hide the simulator's messages, and may run only some of the project's testbenches.
        for path, line in filter(None, map(_place, endings)):
            own = {place: kind for place, kind in analysis.endings.items() if _is_same_file(place[0], path)}
            place = next((place for place in own if place[1] == line), None)
            if place and (stall := _unfinished(structs.replace(analysis, endings=own), place, said_so)):
                return stall
        return ""


def _in_order(errors: Sequence[str], failing: Sequence[Message], lines: Sequence[str]) -> list[str]:
    """The errors as the log has them, with the first few lines of each message that reports a failure."""
    places = {line: number for number, line in enumerate(dict.fromkeys(lines))}
    first = [line for message in failing for line in islice(filter(message.pattern.search, places), _REPEATS)]
    shown = sorted(dict.fromkeys([*errors, *first]), key=lambda line: places.get(line, len(places)))
    return [line for line in shown if not line.endswith(": Verilog $stop")] or shown


def _can_fail(analysis: BenchAnalysis, said: Sequence[Message]) -> bool:
    return analysis.can_fail or analysis.says_pass or any(message.guard is Guard.MISMATCH for message in said)


def _said_everything(lines: Sequence[str], said: Sequence[Message]) -> bool:
    guarded = (message for message in said if message.guard is not Guard.NONE)
    successes = [message for message in guarded if message.guard is Guard.MATCH or says_pass(message.text)]
    return all(message.once and any(map(message.pattern.search, lines)) for message in successes)


def _is_same_file(first: str, second: str) -> bool:
    return posixpath.basename(first) == posixpath.basename(second)


def _ending_at(analysis: BenchAnalysis, ending: re.Match[str]) -> Ending | None:
    places = analysis.endings.items()
    return next(
        (kind for (path, line), kind in places if _is_same_file(path, ending[1]) and line == int(ending[2])), None
    )


def _is_alarm(error: str, analysis: BenchAnalysis) -> bool:
    place = _ERROR_PLACE.search(error)
    return bool(
        place and any(_is_same_file(path, place[1]) and line == int(place[2]) for path, line in analysis.alarms)
    )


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
