import pytest

from gatewright import check
from gatewright.testing.cocotb import test as cocotb
from gatewright.testing.cocotb.compose import variables
from gatewright.testing.cocotb.environment import NEW, OLD, releases
from tests.support import BROKEN, COUNTER

TESTS = """\
import random
import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge
from helpers import WRAP

@cocotb.test()
async def counts(dut):
    cocotb.start_soon(Clock(dut.clk, 10, unit="ns").start())
    dut.rst.value, dut.en.value, count = 1, 0, 0
    for _ in range(2):
        await FallingEdge(dut.clk)
    dut.rst.value = 0
    for _ in range(40):
        dut.en.value = enable = random.getrandbits(1)
        await FallingEdge(dut.clk)
        count = (count + enable) % WRAP
        assert int(dut.q.value) == count, f"q is not {count}"
"""


@pytest.fixture
def checked(project):
    def run(design=COUNTER, tests=TESTS, more="", files="tests/*.py", **others):
        harness = f"---\nedit: rtl/counter.sv\ntop: counter\nchecks:\n  - cocotb: [{files}]\n    {more}\n---\nCount."
        given = {"rtl/counter.sv": design, "tests/test_counter.py": tests, "tests/helpers.py": "WRAP = 16"}
        return check(project({"harness.md": harness, **given, **others})).checks[0]

    return run


def test_a_right_design_passes_with_its_seed_and_release_recorded(checked):
    found = checked()
    assert (found.verdict, found.metrics) == ("pass", {"tests": 1, "failures": 0})
    assert (found.tool, found.seeds) == (f"cocotb {NEW} icarus", (1,))


def test_a_wrong_design_gets_the_assertion_and_its_line(checked):
    lines = checked(BROKEN).feedback.splitlines()
    assert lines[0] == "1 of 1 tests fail."
    assert lines[1].startswith("test_counter.counts failed at ")
    assert lines[2:4] == ["AssertionError: q is not 1", "assert 15 == 1"]
    assert lines[4].startswith("tests/test_counter.py:18: assert int(dut.q.value) == count")


@pytest.mark.parametrize(
    ("last", "told"), [("0", "40 items. At index 39: 39 != 0"), ("", "39 items. One begins with the other")]
)
def test_a_failure_keeps_its_further_lines_and_the_errors_logged_before_it(checked, last, told):
    ending = f"""\
    dut._log.error("sample 3 is late")
    assert list(range(40)) == [*range(39), {last}], "See the log:\\nthe last word is wrong"
"""
    lines = checked(tests=TESTS + ending).feedback.splitlines()
    assert lines[2:4] == ["AssertionError: See the log:", "the last word is wrong"]
    assert lines[4:6] == [f"assert 40 items == {told}", "Logged: sample 3 is late"]


@pytest.mark.parametrize(
    ("design", "tests", "verdict", "said"),
    [
        (COUNTER.replace("endmodule", "initial #30 $finish; endmodule"), TESTS, "fail", "ended the simulation"),
        (COUNTER.replace("en", "go").replace("godmodule", "endmodule"), TESTS, "fail", "no child object named en"),
        (COUNTER.replace("q + 1", "q + step"), TESTS, "fail", "undeclared identifier 'step'"),
        (COUNTER, f"import not_installed\n{TESTS}", "error", "No module named 'not_installed'"),
        (COUNTER, TESTS.replace("test()", "test(skip=True)"), "error", "No test ran"),
        (COUNTER, "def helper(): pass", "error", "has a test. Mark each with @cocotb.test()"),
    ],
)
def test_the_design_s_faults_are_told_from_the_tests(checked, design, tests, verdict, said):
    found = checked(design, tests, f"release: {NEW}")
    assert (found.verdict, said in found.feedback) == (verdict, True), found.feedback


def test_a_test_that_waits_for_ever_fails(checked):
    waits = f"{TESTS}    dut.en.value = 0\n    while True:\n        await FallingEdge(dut.clk)\n"
    found = checked(tests=waits, more="timeout: 3s")
    assert (found.verdict, found.timed_out) == ("fail", True)
    assert "No output changes after cycle" in found.feedback


def test_tests_for_the_old_release_run_on_it_through_a_wrapper(checked):
    wrapper = "module pad(input clk, input rst, input en, output [3:0] out); counter c(.*, .q(out)); endmodule"
    tests = TESTS.replace("unit=", "units=").replace("int(dut.q.value)", "dut.out.value + 0")
    found = checked(tests=tests, files="tests/*.py, pad.sv", **{"pad.sv": wrapper})
    assert (found.verdict, found.tool) == ("pass", f"cocotb {OLD} icarus"), found.feedback


def test_legal_source_that_icarus_refuses_runs_on_verilator(checked):
    found = checked(
        COUNTER.replace("  always", "  localparam int STEPS [2] = '{default: 1};\n  always").replace(
            "+ 1", "+ 4'(STEPS[0])"
        )
    )
    assert (found.verdict, found.tool) == ("pass", f"cocotb {NEW} verilator"), found.feedback


def test_the_seed_decides_even_where_tests_seed_from_the_clock(checked):
    tests = "import cocotb, random, time\n@cocotb.test()\nasync def draws(dut):\n    random.seed(time.time())\n    assert 0, random.random()"
    assert "AssertionError: 0.32383276483316237" in checked(tests=tests, more="seed: 7").feedback.splitlines()


def test_a_requirement_is_only_a_name_and_a_version(checked):
    found = checked(more="requires: ['-r other.txt']")
    assert (found.verdict, "is not the name of a package" in found.feedback) == ("error", True)


RUNNER = """\
import os
from cocotb_tools.runner import get_runner

def test_runs():
    runner = get_runner("icarus")
    runner.build(sources=os.environ["SOURCES"].split(), hdl_toplevel="counter", timescale=("1ns", "1ns"),
        defines={"PLAIN": None})
    runner.test(hdl_toplevel="counter", test_module="test_between")
"""
BETWEEN = """\
import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

@cocotb.test()
async def as_before_the_release(dut):
    assert sorted(each._name for each in dut if each._type == "GPI_NET") == ["clk", "en", "rst"]
    assert not dut.q.value
    cocotb.start_soon(Clock(dut.clk, 5, units="ns").start())
    dut.rst.value = 1
    for _ in range(2):
        await FallingEdge(dut.clk)
    assert (dut.rst.value.to_unsigned(), dut.rst.value.integer, dut.rst.value[0], dut.q.value) == (1, 1, 1, 0)
"""
COMPOSE = """\
services:
  one:
    volumes: ["./src/:/src/:ro"]
    env_file: ./src/.env
    command: pytest -s /src/test_runner.py
  two:
    command: {}
"""


@pytest.mark.parametrize(
    ("sandbox", "second", "verdict"),
    [
        ("", "test -f /code/rtl/counter.sv", "pass"),
        ("landlock", "test -f /code/rtl/counter.sv", "pass"),
        ("", "no-such-tool", "error"),
    ],
)
def test_compose_services_run_at_their_own_paths_as_before_cocotb_2(checked, monkeypatch, sandbox, second, verdict):
    if sandbox:
        monkeypatch.setattr(cocotb, "sandbox_name", lambda: sandbox)
    files = {"c.yml": COMPOSE.format(second), "src/test_runner.py": RUNNER, "src/test_between.py": BETWEEN}
    files["src/.env"] = "SOURCES   = /code/rtl/counter.sv\nPYTHONPATH = /src"
    found = checked(files="src/*.py, src/.env", more="compose: c.yml", **files)
    assert found.verdict == verdict, found.feedback


def test_env_files():
    text = 'A   = 1 2  \r\n# B = 2\nC="x # y" # note\nD = a#b # note\nE =\n'
    assert variables(text) == {"A": "1 2", "C": "x # y", "D": "a#b", "E": ""}


def test_the_release_is_told_from_the_names_in_use():
    sources = [
        b"from cocotb.runner import x",
        b"import cocotb_tools; units=",
        b"Timer(1, units='ns')",
        b"Timer(1, 'ns')",
    ]
    assert [releases(each) for each in sources] == [(OLD,), (NEW,), (OLD, NEW), (NEW, OLD)]
