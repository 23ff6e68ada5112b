import pytest

from gatewright import check
from tests.gate.test_cocotb import TESTS
from tests.support import COUNTER


@pytest.mark.parametrize(("expected", "passes"), [(0, True), (1, False)])
def test_a_mismatch_that_is_only_printed_is_no_pass(project, expected, passes):
    tests = f"""{TESTS}

@cocotb.test()
async def error_free_reset(dut):
    \"\"\"It would fail with a wrong reset.\"\"\"
    dut._log.info("Starting the error checks")
    dut.rst.value = 1
    cocotb.start_soon(Clock(dut.clk, 10, "ns").start())
    for _ in range(3):
        await FallingEdge(dut.clk)
    if dut.q.value != {expected}:
        print("Mismatch on q:", dut.q.value)
"""
    harness = "---\nedit: rtl/counter.sv\nchecks:\n  - cocotb: [tests/*.py]\n---\nCount."
    files = {"rtl/counter.sv": COUNTER, "tests/test_counter.py": tests, "tests/helpers.py": "WRAP = 16"}
    finding = check(project({"harness.md": harness, **files})).checks[0]
    assert (finding.verdict == "pass") == passes, finding.feedback
