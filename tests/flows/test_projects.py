"""A small project for each flow. Each passes a right design and fails a wrong one, by the project's own command."""

import os
import sys
from pathlib import Path

import pytest

import gatewright
from gatewright.gate import Trial
from gatewright.gate.tests import visible_tests
from gatewright.testing.cocotb import environment
from tests.flows.support import BENCH, RIGHT, WRONG, harness, verdicts

COCOTB = """import cocotb
from cocotb.triggers import Timer

@cocotb.test()
async def inverts(dut):
    for a in range(16):
        dut.a.value = a
        await Timer(1, "ns")
        assert int(dut.y.value) == 15 - a
"""
COCOTB_MAKEFILE = """SIM ?= icarus
VERILOG_SOURCES = $(PWD)/../rtl/invert.sv
TOPLEVEL = invert
MODULE = check_invert
include $(shell cocotb-config --makefiles)/Makefile.sim
"""
RUNNER = """from pathlib import Path
from cocotb_tools.runner import get_runner

def test_invert():
    runner = get_runner("icarus")
    runner.build(sources=[Path(__file__).parents[1] / "rtl/invert.sv"], hdl_toplevel="invert", timescale=("1ns", "1ps"))
    runner.test(hdl_toplevel="invert", test_module="check_invert")
"""
COCOTB_TEST = """from cocotb_test.simulator import run

def test_invert():
    run(verilog_sources=["rtl/invert.sv"], toplevel="invert", module="check_invert", python_search=["tb"], timescale="1ns/1ps")
"""
CPP = """#include "Vinvert.h"
#include <cstdio>
int main() {
  Vinvert dut;
  for (int a = 0; a < 16; a++) {
    dut.a = a; dut.contextp()->timeInc(1); dut.eval();
    if (dut.y != 15 - a) { printf("mismatch at %d\\n", a); return 1; }
  }
}
"""
CORE = """CAPI=2:
name: ::invert:1
filesets:
  all: {files: [rtl/invert.sv, tb/tb.sv], file_type: systemVerilogSource}
parameters:
  INVERT: {datatype: bool, paramtype: vlogdefine, default: true}
targets:
  sim: {default_tool: icarus, filesets: [all], toplevel: tb, parameters: [INVERT], tools: {icarus: {iverilog_options: [-g2012]}}}
"""


@pytest.mark.parametrize("release", ["1.9.2", "2.0.1", "2.1.0"])
def test_cocotb_by_makefile_with_the_project_s_pins(project, release):
    pinned = f"assert cocotb.__version__ == '{release}'\n"
    files = {
        "tb/Makefile": COCOTB_MAKEFILE,
        "tb/check_invert.py": COCOTB + pinned,
        "tb/requirements.txt": f"# pinned\r\ncocotb == {release}  # the simulator's interface\r\n",
    }
    assert verdicts(project, "cd tb && make", files) == ["pass", "fail"]


def test_cocotb_config_answers_whether_or_not_its_answer_was_kept(project):
    asked = 'test "$(cocotb-config --version) $(cocotb-config --lib-name vpi icarus)" = "2.0.1 libcocotbvpi_icarus"'
    refused = "if cocotb-config --no-such-option 2>/dev/null; then exit 1; fi"
    files = {"ask.sh": f"{asked}\n{refused}\n", "requirements.txt": "cocotb==2.0.1\n", "rtl/invert.sv": RIGHT}
    assert (
        gatewright.check(
            project(files | {"harness.md": harness("bash -e ask.sh", "requires: [requirements.txt]")})
        ).verdict
        == "pass"
    )


def test_cocotb_by_its_runner_in_the_user_s_own_environment(project):
    own = environment.python_for("2.0.1").parents[1]
    files = {"tb/test_invert.py": RUNNER, "tb/check_invert.py": COCOTB}
    assert verdicts(project, "pytest tb", files, f"python: {own}") == ["pass", "fail"]


def test_cocotb_test_from_a_source_only_package(project):
    files = {
        "tb/test_invert.py": COCOTB_TEST,
        "tb/check_invert.py": COCOTB,
        "tox.ini": "[testenv]\ndeps =\n  cocotb == 1.9.2\n  cocotb-test == 0.2.6\n",
    }
    assert verdicts(project, "pytest tb", files) == ["pass", "fail"]


def test_a_stale_results_file_counts_for_nothing(project):
    stale = '<testsuites><testsuite><testcase name="inverts"/></testsuite></testsuites>'
    files = {"tb/Makefile": COCOTB_MAKEFILE, "tb/check_invert.py": COCOTB, "tb/results.xml": stale}
    assert verdicts(project, "cd tb && make results.xml", files) == ["pass", "fail"]
    files["tb/check_invert.py"] = "import cocotb\n"
    assert verdicts(project, "cd tb && make results.xml", files) == ["error", "error"]


def test_a_cpp_testbench_by_an_ordinary_makefile(project):
    makefile = (
        "test:\n\tverilator -Wall --cc --exe $(CURDIR)/rtl/invert.sv tb/main.cpp\n"
        "\t$(MAKE) -C obj_dir -f Vinvert.mk OPT_GLOBAL=-O0\n\tobj_dir/Vinvert\n"
    )
    files = {"Makefile": makefile, "tb/main.cpp": CPP}
    assert verdicts(project, "make", files) == ["pass", "fail"]
    again = gatewright.check(project({"rtl/invert.sv": RIGHT.replace("~a", "a ^ 4'hf")}))
    assert (again.verdict, again.checks[0].tool) == ("pass", "verilator")
    pack = gatewright.compile_harness("harness.md")
    ((_, test),) = visible_tests(trial := Trial(pack, pack.start))
    assert test.record(trial.sealed_for([test])).outputs["y"][-1] == "0000"


LIBRARY = """package uvm_pkg;
  import "DPI-C" function int model(int a);
  class predictor;
    static int calls;
    task predict(int a, output int y); #1 y = model(a); calls++; endtask
  endclass
endpackage
"""
LIBRARY_BENCH = """module tb;
  logic [3:0] a, y; int expected;
  invert dut(a, y);
  uvm_pkg::predictor predictor = new;
  initial begin
    for (int value = 0; value < 16; value++) begin
      a = 4'(value);
      predictor.predict(value, expected);
      if (y != 4'(expected) || predictor.calls != value + 1) $fatal(1, "mismatch");
    end
    $finish;
  end
endmodule
"""


@pytest.mark.slow
def test_dpi_from_a_class_library_that_is_compiled_apart(project):
    model = 'extern "C" int model(int a) { return 15 - a; }\n'
    files = {"lib/uvm_pkg.sv": LIBRARY, "tb/tb.sv": LIBRARY_BENCH, "tb/model.c": model}
    command = (
        "verilator --binary -Wno-fatal -MAKEFLAGS OPT_GLOBAL=-O0 --top tb lib/uvm_pkg.sv rtl/invert.sv tb/tb.sv "
        "$PWD/tb/model.c; grep -q predictor obj_dir/gatewright_uvm_FAST_*.d; "
        "grep -q gatewright obj_dir/Vtb_classes.mk; obj_dir/Vtb"
    )
    assert verdicts(project, command, files) == ["pass", "fail"]


def test_fusesoc_compiles_a_copy_under_its_own_macros(project):
    pytest.importorskip("fusesoc")
    designs = [f"`ifdef INVERT\n{first}`else\n{second}`endif\n" for first, second in ((RIGHT, WRONG), (WRONG, RIGHT))]
    files = {"invert.core": CORE, "tb/tb.sv": BENCH}
    assert verdicts(project, "fusesoc --cores-root=. run --target=sim invert", files, "", designs) == ["pass", "fail"]


UVM = """`include "uvm_macros.svh"
module tb;
  import uvm_pkg::*;
  logic [3:0] a, y;
  invert dut(a, y);
  class invert_test extends uvm_test;
    `uvm_component_utils(invert_test)
    function new(string name, uvm_component parent); super.new(name, parent); endfunction
    task run_phase(uvm_phase phase);
      phase.raise_objection(this);
      for (int value = 0; value < 16; value++) begin
        a = 4'(value);
        #1 if (y != ~a) `uvm_error("CHECK", "the output is not inverted")
      end
      phase.drop_objection(this);
    endtask
  endclass
  initial run_test("invert_test");
endmodule
"""


def test_uvm_from_uvm_home(project, monkeypatch):
    if not Path(os.environ.get("GATEWRIGHT_UVM", ""), "uvm_pkg.sv").is_file():
        pytest.skip("set GATEWRIGHT_UVM to the folder that holds uvm_pkg.sv")
    monkeypatch.setenv("UVM_HOME", os.environ["GATEWRIGHT_UVM"])
    command = (
        "verilator --binary -j 2 -Wno-fatal --top tb +define+UVM_NO_DPI +incdir+$UVM_HOME $UVM_HOME/uvm_pkg.sv "
        "rtl/invert.sv tb/tb.sv && obj_dir/Vtb"
    )
    assert verdicts(project, command, {"tb/tb.sv": UVM}, "timeout: 30m") == ["pass", "fail"]


VENDOR = f"""#!{Path(sys.executable).resolve()}
# Takes a commercial simulator's command line, and has Icarus do the work.
import os, subprocess, sys
name, words = os.path.basename(sys.argv[0]), []
if not os.environ.get("LM_LICENSE_FILE"):
    sys.exit("Error: Unable to checkout a license.")
for before, word in zip(sys.argv, sys.argv[1:]):
    words += open(word).read().split() if before == "-f" else ["+define+" + word] if before == "-define" else [word]
icarus = os.environ["ICARUS"]
if name != "vsim":
    defines = ["-D" + word[8:] for word in words if word.startswith("+define+")]
    sources = [word for word in words if word.endswith(".sv")]
    subprocess.run([icarus + "/iverilog", "-g2012", "-o", "simv", *defines, *sources], check=True)
if name in ("vsim", "xrun", "qrun"):
    sys.exit(subprocess.run([icarus + "/vvp", "-n", "simv"]).returncode)
"""


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        ("vcs -sverilog +define+INVERT -f files.f && ./simv", "vcs"),
        ("xrun -sv -define INVERT -f files.f", "xcelium"),
        ("vlog -sv +define+INVERT -f files.f && vsim -c tb -do 'run -all'", "questa"),
        ("qrun +define+INVERT -f files.f", "questa"),
    ],
)
def test_commercial_simulators(project, tmp_path, command, tool):
    (tmp_path / "vendor").mkdir()
    for name in ("vcs", "xrun", "vlog", "vsim", "qrun"):
        (tmp_path / "vendor" / name).write_text(VENDOR)
        (tmp_path / "vendor" / name).chmod(0o755)
    icarus = gatewright.tools.program("iverilog").parent
    access = f"mounts: [{tmp_path}/vendor, {sys.base_prefix}]\n    env: [PATH={tmp_path}/vendor, ICARUS={icarus}{{}}]"
    files = {"files.f": "rtl/invert.sv\ntb/tb.sv\n", "tb/tb.sv": BENCH}
    designs = [f"`ifdef INVERT\n{first}`else\n{second}`endif\n" for first, second in ((WRONG, RIGHT), (RIGHT, WRONG))]
    assert verdicts(project, command, files, access.format(", LM_LICENSE_FILE=a"), designs) == ["fail", "pass"]
    assert gatewright.check("harness.md").checks[0].tool == tool
    unlicensed = gatewright.check(project({"harness.md": harness(command, access.format(""))}))
    assert unlicensed.verdict == "error"
    assert "needs a licence" in unlicensed.feedback
