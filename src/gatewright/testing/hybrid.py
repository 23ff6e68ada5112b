"""AutoBench's hybrid testbench: a Verilog driver that dumps signals, and a Python checker that reads the dump."""

import dataclasses
import functools
import re
import sys
from pathlib import Path
from typing import ClassVar

from ..hdl import Design
from ..sim.batch import run_each
from ..tools import Access, Limits, Outcome, run, scratch
from ..tools.excerpt import excerpt
from .findings import Cause, Finding, Verdict, failed, faulty, passed
from .readers import VerdictReader, cut_short
from .verilog import VerilogTestbench

_DUMP = "TBout.txt"
_SAMPLE = re.compile(rb"(?m)^(\[check\] *)?scenario")
_VALUE = re.compile(rb"(?<= = ) *(\w+)")
_FAILED_SCENARIOS = re.compile(r"(?:[\w ]*: *)?\[(.*)\]")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class HybridTestbench(VerilogTestbench):
    """`bench` is the driver. The reference must be run first, by `baseline`."""

    checker: bytes = b""

    output: ClassVar[str] = _DUMP

    def reader(self, bench: Design) -> VerdictReader:
        return self._reader

    def can_run(self, design: Design, reference: Design) -> bool:
        (dumped,) = run_each(self.setup_after(reference), [design])
        if dumped is None or not dumped.ok:
            return False
        return self._reader.check_dump(dumped.stdout, self.seconds).verdict != Verdict.ERROR

    @functools.cached_property
    def _reader(self) -> "_CheckerReader":
        return _CheckerReader(self.checker)


class _CheckerReader:
    """The checker runs only in the sandbox. Its last line must be the list of failed scenarios."""

    def __init__(self, checker: bytes) -> None:
        self._checker = checker
        self._verdicts: dict[bytes, Finding] = {}
        self._right = b""

    def read(self, outcome: Outcome, seconds: float) -> Finding:
        if not outcome.ok:
            return cut_short(outcome, seconds) or failed("The driver ended with an error.")
        marks = _SAMPLE.findall(outcome.stdout)
        is_sequential = b"check_en" in self._checker
        if not marks or (is_sequential and not any(marks)):
            message = f"The driver wrote no sample to check in {_DUMP}, and zero samples is no pass."
            return faulty(message, Cause.BAD_TESTBENCH)
        self._right = self._right or outcome.stdout
        dump = self._unknowns_made_wrong(outcome.stdout)
        if dump not in self._verdicts:
            self._verdicts[dump] = self.check_dump(dump, seconds)
        return self._verdicts[dump]

    def _unknowns_made_wrong(self, dump: bytes) -> bytes:
        """AutoBench's checkers read X and Z as 0. Where the right design gives 0, that would pass, so they get 1."""
        right = _VALUE.findall(self._right)
        if len(right) != len(_VALUE.findall(dump)):
            return dump
        wanted = iter(right)
        return _VALUE.sub(
            lambda got: b"1" if not next(wanted).strip(b"0") and re.search(rb"[xXzZ]", got[1]) else got[0], dump
        )

    def check_dump(self, dump: bytes, seconds: float) -> Finding:
        python = Access(read=tuple({Path(sys.prefix), Path(sys.base_prefix)}))
        with scratch({"checker.py": self._checker, _DUMP: dump}) as folder:
            argv: list[str | Path] = [Path(sys.executable), "-s", "checker.py"]
            outcome = run(argv, folder, access=python, limits=Limits(seconds=seconds), env={"PYTHONHASHSEED": "0"})
        listed = _FAILED_SCENARIOS.fullmatch(outcome.out.strip().rpartition("\n")[2].strip())
        if listed and listed[1].strip() and (outcome.ok or not outcome.stderr):  # it may exit with 1, but not crash
            return failed(f"Failed scenarios: {listed[1][:300]}")
        if outcome.stopped:
            return faulty("The checker does not run.\nIt ran out of time, or printed too much.", Cause.BAD_TESTBENCH)
        if not outcome.ok:
            return faulty(f"The checker does not run.\n{excerpt(outcome.err.splitlines()[-4:])}", Cause.BAD_TESTBENCH)
        if not listed:
            return faulty("The checker's last line is not the list of failed scenarios.", Cause.BAD_TESTBENCH)
        return passed()
