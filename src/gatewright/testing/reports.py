"""The reports whose form is standard: a simulator's own errors, TAP, UVM's summary and JUnit."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from xml.etree import ElementTree

SIMULATOR_ERROR = re.compile(
    r"^(?:ERROR|FATAL): |(?:ERROR|FATAL): [^:]+:\d+: "  # Icarus
    r"|%(?:Error|Fatal)\b"  # Verilator
    r"|\*\* (?:Error|Fatal)\b[^:]*:"  # Questa
    r"|\*[EF],[A-Z]{3}"  # Xcelium
    r"|(?:Error|Fatal): \"[^\"]+\", \d+|\bError-\[[A-Z]"  # VCS
)
"""It may follow whatever a `$write` left on the line."""
_TAP_RESULT = re.compile(r"(not )?ok\b(?: +\d+)?(?:\s|$)")
_TAP_PLAN = re.compile(r"1\.\.(\d+)\b")
_UVM = re.compile(r"\bUVM_(?:ERROR|FATAL)(?: *: *0*[1-9]| .*@ *\d)")


def tap_failures(lines: Sequence[str]) -> list[str]:
    """The tests that are `not ok`, and a plan that was not carried out."""
    results = [line for line in lines if _TAP_RESULT.match(line)]
    failures = [line for line in results if line.startswith("not") and not re.search(r"(?i)# *todo\b", line)]
    failures += [line for line in lines if line.startswith("Bail out!")]
    planned = sum(int(plan[1]) for plan in map(_TAP_PLAN.match, lines) if plan)
    if len(results) < planned:
        failures.append(f"{planned} tests were planned, and {len(results)} ran.")
    return failures


def uvm_failures(lines: Sequence[str]) -> list[str]:
    return list(filter(_UVM.search, lines))


def junit_results(folder: Path, stale: Collection[bytes] = ()) -> tuple[int, int]:
    """How many tests ran, and how many failed. `stale` is the content of the files that were there before the run.

    The files are removed, so that a later run in the same folder starts with none.
    """
    tests = failures = 0
    for path in folder.rglob("*"):
        # Under pytest, cocotb 1.9 ends the name with the results file's, which is None.
        if path.name.endswith((".xml", ".None")) and path.is_file() and path.read_bytes() not in stale:
            try:
                cases = [{child.tag for child in case} for case in ElementTree.parse(path).iter("testcase")]
            except ElementTree.ParseError:
                continue
            tests += sum("skipped" not in tags for tags in cases)
            failures += sum(bool(tags & {"failure", "error"}) for tags in cases)
            if cases:
                path.unlink()
    return tests, failures
