"""`lint`: slang's errors and Verilator's warnings."""

import re
from collections.abc import Iterable, Sequence

from msgspec import structs

from ... import hdl
from ...hdl.latches import indexed_targets, suspected_latches
from ...hdl.wiring import contended_nets
from ...pack import Lint
from ...sim import verilator
from ...synthesis.latches import latched_names
from ...testing.findings import Finding, Mark, Verdict, faulty, nearness, passed, unbuilt
from ...tools import Limits, scratch
from ...tools import run as launch
from ...tools.excerpt import excerpt
from ..trial import Trial

WAIVER = re.compile(
    rb"(?i)\b(?:lint_o(?:ff|n)|lint_(?:save|restore)|translate_o(?:ff|n)|(?:full|parallel)_case|coverage_(?:block_)?off|verilator_config|verilator\s+public\w*)\b[^\n*]*"
)
# What is about the way files are laid out, or loses nothing.
_NEVER = ("DECLFILENAME", "EOFNEWLINE", "TIMESCALEMOD", "MULTITOP")
_ONLY_STRICT = ("WIDTHEXPAND", "CASEINCOMPLETE", "ASCRANGE", "UNOPTFLAT", "INITIALDLY")
_MESSAGE = re.compile(r"(?m)^%(Warning|Error)(?:-(\w+))?: (?:\./)?(.+?):(\d+):\d+: (.*)")
_Message = tuple[str, str, str, str, str]


def run(check: Lint, trial: Trial) -> Finding:
    # Waivers are comments. The user's own count, but none do once an agent has changed them.
    kept = all(
        WAIVER.findall(data) == WAIVER.findall(trial.pack.files.get(path, b""))
        for path, data in trial.candidate.items()
    )
    sealed = trial.sealed(comments=kept, messages=True)
    if isinstance(sealed, Finding):
        return structs.replace(sealed, metrics={"errors": 1})
    if faults := hdl.errors(trial.design):
        return structs.replace(unbuilt(trial.describe(faults)), metrics={"errors": len(faults)})
    allowed = {name.upper() for name in (*_NEVER, *check.allow, *(() if check.strict else _ONLY_STRICT))}
    if "ALL" in allowed:
        return passed(errors=0)
    flags = ["--lint-only", "--timing", "-Wno-fatal", "--unused-regexp", hdl.RESERVED]
    flags += ["-Wall"] if check.strict else ["-Wwarn-UNDRIVEN"]
    with scratch(sealed.staged) as folder:
        outcome = launch(
            [*verilator.arguments(sealed, sealed.top), *flags], folder, limits=Limits(seconds=check.timeout)
        )
    found = [message for message in _MESSAGE.findall(outcome.err) if message[1] not in allowed]
    if "MULTIDRIVEN" not in allowed:
        found += _overlooked("MULTIDRIVEN", contended_nets(sealed), sealed, found)
    if "LATCH" not in allowed:
        found = _with_true_latches(found, sealed, check.timeout)
    if not outcome.ok and not _MESSAGE.search(outcome.err):
        return faulty(f"Verilator failed.\n{excerpt(outcome.err.splitlines())}")
    # A warning in a file that may not be edited is not the candidate's to mend.
    found = [
        message for message in found if message[0] == "Error" or message[2] in trial.candidate or not trial.candidate
    ]
    errors = sum(message[0] == "Error" for message in found)
    marks = tuple(Mark(path, int(line), f"{text} [{name or 'error'}]") for _, name, path, line, text in found)
    return Finding(
        verdict=Verdict.FAIL if found else Verdict.PASS,
        metrics={"errors": errors, "warnings": len(found) - errors},
        feedback=excerpt([f"{mark.path}:{mark.line}: {mark.text}" for mark in marks], 10, 0),
        score=nearness(len(found), 0),
        marks=marks[:200],
        tool="verilator",
    )


def _overlooked(
    name: str, faults: Iterable[hdl.Diagnostic], sealed: hdl.Design, found: Sequence[_Message]
) -> list[_Message]:
    """Faults that Verilator has a name for, but did not report. A file's waiver of the name counts for all of it."""
    waiver = rb"lint_off\s+LATCH|full_case" if name == "LATCH" else rb"lint_off\s+MULTIDRIVEN"
    overlooked = []
    for fault in dict.fromkeys(faults):
        reported = [message for message in found if message[1:3] == (name, fault.path)]
        if name == "LATCH":
            reported = [message for message in reported if _signal(message[4]) >= _signal(fault.message)]
        if not reported and not re.search(waiver, sealed.files.get(fault.path, b"")):
            overlooked.append(("Warning", name, fault.path, str(fault.line), fault.message))
    return overlooked


def _with_true_latches(found: list[_Message], sealed: hdl.Design, seconds: float) -> list[_Message]:
    """Synthesis has the last word: a temporary is no latch, nor is a variable whose conditions cover every case."""
    found = found + _overlooked("LATCH", suspected_latches(sealed), sealed, found)
    suspects = found + _overlooked("LATCH", indexed_targets(sealed), sealed, found)
    latched = latched_names(sealed, seconds) if any(message[1] == "LATCH" for message in suspects) else None
    if latched is None:
        return found
    return [message for message in suspects if message[1] != "LATCH" or _signal(message[4]) & {*latched, ""}]


def _signal(message: str) -> set[str]:
    """The names in the path that a warning quotes: scopes, the variable, and members of a struct."""
    quoted = re.search(r"'([^']+)'", message)
    return set(re.sub(r"\[.*?\]", "", quoted[1]).split(".")) if quoted else {""}
