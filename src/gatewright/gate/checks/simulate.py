"""`simulate`: a self-checking Verilog testbench."""

from ...pack import Simulate
from ...testing import Finding, Test
from ...testing.verilog import VerilogTestbench
from ..trial import Trial
from ..verification import screen


def tests(check: Simulate, trial: Trial) -> list[Test] | Finding:
    bench = screen(trial.bench(check.files, check.top), trial)
    return bench if isinstance(bench, Finding) else [VerilogTestbench.of(bench, check)]
