"""Telling a tool's fault from a design's: a simulator that was killed or crashed has given no verdict."""

import re
import signal

from ..tools import Outcome, ToolError

_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_VERILATOR_FAILURE = re.compile(rb"%(Error|Fatal)")
_NO_SOLVER = b"Unable to communicate with SAT solver"
_NO_SUCH_TASK = re.compile(r"System task/function (\$\w+)\(\) is not defined by any module")
# How a shell, make, and Python's subprocess and cocotb's runner report the signal that ended a child.
_CHILD_KILLED = re.compile(
    r"(?m)^(?:.*: line \d+: +\d+ )?(?:Killed|Terminated)(?:$|  )"
    r"|^make.*\*\*\* \[.*\] (?:Killed|Terminated|Error 1(?:37|43))$"
    r"|died with <Signals\.SIG(?:KILL|TERM)|(?:terminated with error|failed with return code:) -(?:9|15)\b"
)


def _signal_among(outcome: Outcome, signals: tuple[signal.Signals, ...]) -> signal.Signals | None:
    """A shell or a sandbox reports a signal as 128 and its number."""
    if outcome.stopped:
        return None
    return next((number for number in signals if outcome.status in (-number, 128 + number)), None)


def was_killed(outcome: Outcome) -> bool:
    """Whether something other than Gatewright ended the program, such as a user or the out-of-memory killer."""
    return _signal_among(outcome, _FROM_OUTSIDE) is not None


def unless_killed(outcome: Outcome, tool: str) -> Outcome:
    """Raises ToolError for a program that was killed, so that nothing is concluded from it, and nothing cached."""
    if number := _signal_among(outcome, _FROM_OUTSIDE):
        raise ToolError(f"{tool} was killed from outside ({number.name}), perhaps for lack of memory. Try again.")
    return outcome


def tool_fault(outcome: Outcome) -> str:
    """Why a simulation says nothing of the design, or "" if it does."""
    if _NO_SOLVER in outcome.stdout or _NO_SOLVER in outcome.stderr:
        return "`randomize()` could not reach its solver, z3, so the stimulus did not follow its constraints."
    if b"Program not runnable" in outcome.stdout and (task := _NO_SUCH_TASK.search(outcome.err + outcome.out)):
        return f"The test cannot run: it needs the VPI module that defines `{task[1]}`."
    if number := _signal_among(outcome, _FROM_OUTSIDE):
        return f"The simulator was killed from outside ({number.name})."
    number = _signal_among(outcome, _CRASHES)
    # Verilator ends a failed test by aborting.
    if number and not (number == signal.SIGABRT and _VERILATOR_FAILURE.search(outcome.stdout + outcome.stderr)):
        return f"The simulator crashed ({number.name})."
    return ""


def flow_fault(outcome: Outcome) -> str:
    """As `tool_fault`, for a script that starts the simulator. Its own crash may well be its way to fail."""
    if outcome.stopped:
        return ""
    if was_killed(outcome) or _NO_SOLVER in outcome.stdout + outcome.stderr:
        return tool_fault(outcome)
    is_child_killed = not outcome.ok and _CHILD_KILLED.search(f"{outcome.out}\n{outcome.err}")
    return "A program of this flow was killed, perhaps for lack of memory." if is_child_killed else ""
