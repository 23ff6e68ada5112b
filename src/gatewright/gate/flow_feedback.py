"""Adds to the failure of a cocotb test or a command what its log lacks: the test's line, parameters and ports."""

import bisect
import posixpath
import re
from collections.abc import Iterator

from msgspec import structs

from .. import hdl
from ..hdl import Design, Interface
from ..hdl.queries import lacking_names
from ..hdl.scope import describe_parameters
from ..hdl.versions import without_behaviour
from ..pack import Check
from ..sim import Waves
from ..sim.flow_probe import active_edges
from ..sim.recording import MAX_RECORDED_STEPS
from ..testing import Cause, Finding, Test
from ..testing.findings import faulty
from ..testing.flow import FlowTest
from ..testing.flows.missing import other_version
from ..testing.mismatches import PICOSECONDS, around, last_cycles, step_of_report
from ..tools import Files
from .trial import Trial

_MOST_SECONDS = 120
"""A test that took longer is not run again for its ports."""
_TEST_CODE = (".py", ".c", ".cc", ".cpp", ".h", ".hpp", ".v", ".vh", ".sv", ".svh")
_FRAME = re.compile(r"Raised at \S.*:\d+")
_PLACE = re.compile(r"([\w./-]+\.\w+)[:(](\d+)")
_MESSAGE = re.compile(r'"((?:[^"\\\n]|\\.){8,})"')
_FORMAT = re.compile(r"%[-#\d.]*l*[a-zA-Z]|\{[^}]*\}|\\.")
# cocotb's, UVM's and Verilator's. The probe makes the precision, in which the last two count, a picosecond.
_TIME = re.compile(r"(?m)(?:failed at |^UVM_\w+ .*?@ |^\[|^(?=[\d.]+\w?s +ERROR))(\d+(?:\.\d+)?) ?([fpnum]?s\b)?")
_LACKS_NAME = re.compile(r"AttributeError: .*(?:no child object named|contains no object named)")


def explained(check: Check, test: Test, trial: Trial, finding: Finding, seconds: float) -> Finding:
    """A test's failure, after a run of `seconds`. Quotes no private file, and may run the test once more."""
    design, private = trial.sealed_for([test]), trial.pack.artifacts.private
    if isinstance(design, Finding) or not isinstance(test, FlowTest):
        return finding
    design = test.as_last_driven(design)
    if finding.cause is Cause.TIMEOUT and check.runs is None and not check.outside_access:
        return _with_place_of_hang(finding, test, design) if test.has_simulated(finding) else finding
    if finding.cause is not Cause.WRONG_BEHAVIOUR:
        return finding
    files = {path: data for path, data in test.checkout.files.items() if path.endswith(_TEST_CODE)}
    files = {path: data for path, data in files.items() if path not in trial.design.files}
    lines = [line for line in finding.feedback.splitlines() if not _FRAME.fullmatch(line)]
    quoted = list(_quoted_lines(finding.feedback, files, private))[:2]
    finding = structs.replace(finding, feedback="\n".join([*lines, *quoted]))
    if not test.needs_top or not (interface := hdl.interface(design)):
        return finding
    if _LACKS_NAME.search(finding.feedback):
        names = ", ".join(f"`{name}`" for name in _lacking(design, test, files))
        return _with_line(finding, f"The tests use, and the design lacks: {names}." if names else "")
    if check.runs is not None or check.outside_access or seconds > _MOST_SECONDS or not test.has_simulated(finding):
        return finding
    again, seen = test.run_and_record(design)
    if not seen or again.unbuilt or again.timed_out:
        return finding
    if seen.parameters:
        finding = _with_line(finding, f"The test set the parameters {describe_parameters(seen.parameters)}.")
    step = _failing_step(finding, again, seen, test.bench)
    if step in (None, len(seen) - 1) and len(seen) > MAX_RECORDED_STEPS // 4:  # the recording may have stopped early
        return finding
    finding = _with_line(finding, _ports(seen, step, interface, finding.feedback))
    return structs.replace(finding, waves=around(seen, len(seen) - 1 if step is None else step))


def _with_place_of_hang(finding: Finding, test: FlowTest, design: Design) -> Finding:
    """Adds the ports from a short second run. A test that never starts the clock is itself at fault."""

    def ports_in_hang(design: Design) -> Waves | None:
        again, seen = test.stopped_early().run_and_record(design)
        return seen if again.timed_out else None

    interface = hdl.interface(design) if test.needs_top else None
    if not interface or not (seen := ports_in_hang(design)):
        return finding
    if interface.clocks and not active_edges(seen, interface):
        dead = ports_in_hang(without_behaviour(design))
        if dead and not active_edges(dead, interface):
            said = f"No edge reaches `{interface.clocks[0].name}`, even with the design's logic removed."
            hint = other_version(finding.tool, test.checkout.files)
            return faulty(f"The test never ends, and the design is not the cause. {said} {hint}".strip())
    shown, _ = last_cycles(seen, len(seen) - 1, interface)
    return _with_line(finding, f"The ports in a second run, which was stopped early:\n{shown}")


def _with_line(finding: Finding, text: str) -> Finding:
    return structs.replace(finding, feedback=f"{finding.feedback}\n{text}".strip())


def _quoted_lines(report: str, files: Files, private: tuple[str, ...]) -> Iterator[str]:
    """The tests' lines that a report names, or else the one line that could have printed a message in it."""
    places = []
    for name, number in _PLACE.findall(report):
        namesakes = [path for path in files if posixpath.basename(path) == posixpath.basename(name)]
        meant = [path for path in namesakes if f"/{name}".endswith(f"/{path}")] if namesakes[1:] else namesakes
        places += [(max(meant, key=len), int(number))] if meant else []
    for path, number in dict.fromkeys(places or _printing_line(report, files)):
        lines = files[path].decode(errors="replace").split("\n")
        if path not in private and 0 < number <= len(lines):
            yield f"{path}:{number}: {lines[number - 1].strip()[:160]}"


def _printing_line(report: str, files: Files) -> list[tuple[str, int]]:
    found: dict[str, list[tuple[str, int]]] = {line: [] for line in report.splitlines()}
    for path, data in files.items():
        text = data.decode(errors="replace")
        for message in _MESSAGE.finditer(text):
            pieces = _FORMAT.split(message[1])
            if len("".join(pieces).strip()) >= 8 and all(piece in report for piece in pieces):
                for line in (line for line in found if all(piece in line for piece in pieces)):
                    found[line].append((path, text.count("\n", 0, message.start()) + 1))
    return next((places for places in found.values() if len(places) == 1), [])


def _lacking(design: Design, test: FlowTest, files: Files) -> list[str]:
    """The names that cocotb tests take from `dut`, and that neither the design nor a wrapper has."""
    scripts = [data.decode(errors="replace") for path, data in files.items() if path.endswith(".py")]
    text = re.sub(r"(?m)^\s*#.*", "", "\n".join(script for script in scripts if "cocotb.test" in script))
    optional = set(re.findall(r"hasattr\(\s*dut\s*,\s*[\"'](\w+)", text))
    wrapped = {
        word.decode()
        for data in test.bench.files.values()
        if b"endmodule" in data
        for word in re.findall(rb"\w+", data)
    }
    names = dict.fromkeys(re.findall(r"\bdut\.([A-Za-z]\w*)\b(?!\()", text))
    return lacking_names(design, [name for name in names if name not in {"log", *optional, *wrapped}])[:40]


def _failing_step(first: Finding, again: Finding, seen: Waves, bench: Design) -> int | None:
    """The last step up to the time of the first failure, if the test gave one. `again` is of the recorded run."""
    if (said := _TIME.search(again.feedback)) and float(said[1]):
        time = round(float(said[1]) * PICOSECONDS[said[2] or "ps"])
        return max(0, bisect.bisect_right(seen.times, time) - 1)
    return step_of_report(first.feedback, seen, bench) if bench.sources and not said else None


def _ports(seen: Waves, step: int | None, interface: Interface, report: str) -> str:
    """The cycles up to a step, or the last ones. The outputs that the report names are among them."""
    last = len(seen) - 1 if step is None else step
    shown, rows = last_cycles(seen, last, interface, set(re.findall(r"\w+", report)))
    edges = active_edges(seen, interface)
    lead = (
        "The ports at the end of its last simulation"
        if step is None
        else "The ports up to then, in its last simulation"
    )
    if step in edges:
        lead += f", where it failed at the edge after cycle {rows[-1][0] - 1}"
    return "\n".join([f"{lead}:", shown, *_races(seen, edges, rows)])


def _races(seen: Waves, edges: dict[int, str], rows: list[tuple[int, int]]) -> Iterator[str]:
    """Says which inputs changed in the time step of a clock edge in these rows, and which value that edge took."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    for edge in (edge for edge in edges if rows[0][1] < edge <= rows[-1][1]):
        start, stop = (
            bisect.bisect_left(seen.times, seen.times[edge]),
            bisect.bisect_right(seen.times, seen.times[edge]),
        )
        for name, column in seen.inputs.items() if start else ():
            if name not in seen.clocks and column[start - 1] != column[stop - 1]:
                taken = "old" if column[edge - 1] == column[start - 1] else "new"
                found.setdefault((edges[edge], taken), {})[f"`{name}`"] = None
    for (clock, taken), names in found.items():
        listed = ", ".join(list(names)[:6])
        yield f"{listed} changed in the same time step as an edge of `{clock}`, which took the {taken} value."
