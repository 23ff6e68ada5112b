"""AutoBench's hybrid testbench: a Verilog driver that dumps signals, and a Python checker that reads the dump."""

import re
import sys
from pathlib import Path

from ..hdl import Design
from ..mutation import Testbench
from ..pack import Simulate
from ..sim import stopped_early
from ..sim.batch import run_each
from ..tools import Access, Limits, Outcome, run, scratch
from ..tools.excerpt import excerpt
from .findings import Finding, Verdict, failed, faulty, passed

_SAMPLE = re.compile(rb"(?m)^(\[check\] *)?scenario")
_VALUE = re.compile(rb"(?<= = ) *(\w+)")
_FAILED_SCENARIOS = re.compile(r"(?:[\w ]*: *)?\[(.*)\]")


class Pair(Testbench):
    """The checker runs only in the sandbox. Its last line must be the list of failed scenarios."""

    output = "TBout.txt"

    def __init__(self, driver: Design, checker: bytes, design: Design, check: Simulate) -> None:
        super().__init__(driver, design, check)
        self._checker = checker
        self._verdicts: dict[bytes, Finding] = {}
        self._right = b""

    def judged(self, outcome: Outcome) -> Finding:
        if not outcome.ok:
            return failed(stopped_early(outcome, self.check.timeout) or "The driver ended with an error.")
        marks = _SAMPLE.findall(outcome.stdout)
        is_sequential = b"check_en" in self._checker
        if not marks or (is_sequential and not any(marks)):
            return faulty(f"The driver wrote no sample to check in {self.output}, and zero samples is no pass.")
        self._right = self._right or outcome.stdout  # the right design is always judged first
        dump = self._unknowns_made_wrong(outcome.stdout)
        if dump not in self._verdicts:
            self._verdicts[dump] = self._checked(dump)
        return self._verdicts[dump]

    def runs(self, design: Design) -> bool:
        (outcome,) = run_each(self.limited, [design])
        return outcome is not None and outcome.ok and self._checked(outcome.stdout).verdict != Verdict.ERROR

    def _unknowns_made_wrong(self, dump: bytes) -> bytes:
        """AutoBench's checkers read X and Z as 0. Where the right design gives 0, that would pass, so they get 1."""
        right = _VALUE.findall(self._right)
        if len(right) != len(_VALUE.findall(dump)):
            return dump
        wanted = iter(right)
        return _VALUE.sub(
            lambda got: b"1" if not next(wanted).strip(b"0") and re.search(rb"[xXzZ]", got[1]) else got[0], dump
        )

    def _checked(self, dump: bytes) -> Finding:
        python = Access(read=tuple({Path(sys.prefix), Path(sys.base_prefix)}))
        with scratch({"checker.py": self._checker, self.output: dump}) as folder:
            argv: list[str | Path] = [Path(sys.executable), "-s", "checker.py"]
            outcome = run(
                argv, folder, access=python, limits=Limits(seconds=self.check.timeout), env={"PYTHONHASHSEED": "0"}
            )
        if not outcome.ok:
            why = (
                "It ran out of time, or printed too much."
                if outcome.stopped
                else excerpt(outcome.err.splitlines()[-4:])
            )
            return faulty(f"The checker does not run.\n{why}")
        listed = _FAILED_SCENARIOS.fullmatch(outcome.out.strip().rpartition("\n")[2].strip())
        if not listed:
            return faulty("The checker's last line is not the list of failed scenarios.")
        return failed(f"Failed scenarios: {listed[1][:300]}") if listed[1].strip() else passed()
