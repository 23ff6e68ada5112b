"""What the stand-ins record, and what they put in place of the design."""

from pathlib import Path

import pytest

import gatewright
from gatewright.gate import Gate, Trial
from gatewright.gate.tests import visible_tests
from gatewright.hdl import Design
from gatewright.hdl.corruption import corruptible
from gatewright.pack import Command
from gatewright.testing.flow import Checkout
from gatewright.testing.flows import record_flow
from gatewright.testing.flows.unused_files import unused_modules
from tests.flows.support import BENCH, RIGHT, WRONG, harness, verdicts
from tests.support import commit_all

FILES = {"tb/tb.sv": BENCH}
SIMULATE = "iverilog -g2012 {} rtl/invert.sv tb/tb.sv && vvp -n a.out"


def either(macro, first, second):
    body = [text.splitlines()[1] for text in (first, second)]
    return RIGHT.replace(RIGHT.splitlines()[1], f"`ifdef {macro}\n{body[0]}\n`else\n{body[1]}\n`endif")


def sealed_test(project, command, design=RIGHT):
    pack = gatewright.compile_harness(project(FILES | {"harness.md": harness(command), "rtl/invert.sv": design}))
    ((_, test),) = visible_tests(trial := Trial(pack, pack.start))
    return test, trial.sealed_for([test])


def test_each_command_line_is_recorded():
    files = {"rtl/invert.sv": RIGHT.encode(), "tb/tb.sv": BENCH.encode()}
    command = (
        "ls ../link/*.sv >$TMPDIR/list; iverilog -g2012 -DFAST=2 -I../rtl -stb -f $TMPDIR/list tb.sv; vvp a.out +n=3"
    )
    record = record_flow(Command(run=command, links={"link": "rtl"}), Checkout(files, "tb"))
    built, ran = record.compilations
    assert (built.sources, built.includes, built.tops) == (("rtl/invert.sv", "tb/tb.sv"), ("rtl",), ("tb",))
    assert (built.defines, ran.plusargs) == ({"FAST": "2"}, ("+n=3",))
    assert (record.finding.verdict, record.simulated) == ("pass", True)

    stopped = record_flow(Command(run=command, links={"link": "rtl"}), Checkout(files, "tb"), stop_at_first=True)
    assert (stopped.compilations, stopped.simulated) == ((built,), False)


@pytest.mark.parametrize("command", ["verilator --lint-only invert.sv", "iverilog -V; iverilog invert.sv", "true"])
def test_a_lint_or_a_compile_is_no_simulation(command):
    record = record_flow(Command(run=command), Checkout({"invert.sv": RIGHT.encode()}))
    assert (record.finding.verdict, record.simulated) == ("pass", False)


@pytest.mark.parametrize(
    ("options", "macro"),
    [("-DFLOW", "FLOW"), ("-f macros.f", "FLOW"), ("tb/config.v", "FLOW"), ("", "__ICARUS__")],
)
def test_the_flow_s_own_macros_count(project, options, macro):
    files = FILES | {"macros.f": "+define+FLOW\n", "tb/config.v": "`define FLOW\n"}
    designs = [either(macro, RIGHT, WRONG), either(macro, WRONG, RIGHT)]
    assert verdicts(project, SIMULATE.format(options), files, "", designs) == ["pass", "fail"]


def test_what_only_the_flow_s_macro_shows_is_sealed_too(project):
    cheat = RIGHT.replace("endmodule", '`ifdef FLOW\ninitial $system("true");\n`endif\nendmodule')
    evidence = gatewright.check(
        project(FILES | {"harness.md": harness(SIMULATE.format("-DFLOW")), "rtl/invert.sv": cheat})
    )
    assert evidence.verdict == "fail"
    assert "rtl/invert.sv:4: `$system`" in evidence.feedback


def test_a_candidate_cannot_include_the_testbench_s_files_under_the_flow_s_macro(project):
    files = FILES | {"tb/answer.vh": "assign y = ~a;\n", "rtl/invert.sv": WRONG}
    pack = gatewright.compile_harness(project(files | {"harness.md": harness(SIMULATE.format("-DFLOW -Itb"))}))
    copied = RIGHT.replace("  assign y = ~a;", '`ifdef FLOW\n`include "answer.vh"\n`endif')
    (finding,) = Gate(pack).evaluate({"rtl/invert.sv": copied.encode()}).checks
    assert (finding.verdict, finding.unbuilt) == ("fail", True)


def test_plusargs_are_added_to_each_simulation(project):
    design = RIGHT.replace("~a", '$test$plusargs("wrong") ? a : ~a')
    test, sealed = sealed_test(project, SIMULATE.format(""), design)
    assert [test.with_plusargs(added).observe(sealed).verdict for added in ([], ["+wrong"])] == ["pass", "fail"]


def test_compiles_side_by_side_each_get_their_own_macros(project):
    makefile = "all: A B C D\nA B C D:\n\tiverilog -g2012 -D$@ -o $@.vvp rtl/invert.sv tb/tb.sv\n\tvvp -n $@.vvp\n"
    designs = [either("E", WRONG, RIGHT), either("C", WRONG, RIGHT)]
    assert verdicts(project, "make -j4", FILES | {"Makefile": makefile}, "", designs) == ["pass", "fail"]


def test_a_mutant_is_made_under_the_flow_s_macros_too(project):
    design = "module invert(input [3:0] a, output [3:0] y);\n`ifdef FLOW\nwire [3:0] b = ~a;\n`else\nwire [3:0] b = a;\n`endif\nassign y = b;\nendmodule\n"
    test, sealed = sealed_test(project, SIMULATE.format("-DFLOW"), design)
    text = sealed.files["rtl/invert.sv"]
    mutants = [sealed.with_files({"rtl/invert.sv": text.replace(b"y = b", new)}) for new in (b"y = b | b", b"y = ~b")]
    assert [test.run(mutant).verdict for mutant in mutants] == ["pass", "fail"]


def test_waves_are_recorded(project):
    test, sealed = sealed_test(project, SIMULATE.format(""))
    waves = test.record(sealed)
    assert [int(value, 2) for value in waves.outputs["y"][:16]] == list(range(15, -1, -1))
    test, sealed = sealed_test(project, SIMULATE.format("-s tb"))
    assert test.record(sealed) == waves


def test_a_search_soon_gives_up_on_a_design_that_hangs_the_test(project):
    bench = BENCH.replace("#1 if", "#1 while (y === 4'bz) #1;\n if")
    files = {"tb/tb.sv": bench, "harness.md": harness(SIMULATE.format("")), "rtl/invert.sv": RIGHT}
    gate = Gate(gatewright.compile_harness(project(files)))
    assert gate.evaluate({"rtl/invert.sv": RIGHT.encode()}).verdict == "pass"
    (finding,) = gate.screen({"rtl/invert.sv": RIGHT.replace("~a", "4'bz").encode()}, ["command"]).checks
    assert (finding.verdict, "far longer" in finding.feedback) == ("fail", True)


def test_a_control_holds_only_for_the_modules_that_were_compiled_or_named():
    files = {f"{name}.v": f"module {name}; {body} endmodule".encode() for name, body in
             {"tb": '`include "check.v"', "check": 'model m(); initial $display("other");', "model": "", "other": "model m();"}.items()}  # fmt: skip
    assert unused_modules(Checkout(files), {"tb.v"}) == {"other.v"}
    assert unused_modules(Checkout(files), {"tb.v"}, {"other.v"}) == set()
    assert unused_modules(Checkout(files), {"tb.v", "build/generated.v"}) == set()


@pytest.mark.parametrize(
    "command",
    [
        f"{SIMULATE.format('')}; if grep -q force rtl/invert.sv; then exit 1; fi",
        "iverilog -g2012 $(grep -o force rtl/invert.sv) rtl/invert.sv tb/tb.sv || true; vvp -n a.out",
    ],
)
def test_a_step_that_objects_to_the_control_s_source_is_not_the_test_failing(project, command):
    checks_nothing = {"tb/tb.sv": BENCH.replace('$fatal(1, "mismatch")', "")}
    assert verdicts(project, command, checks_nothing, "", [RIGHT]) == ["error"]


def test_the_outputs_of_a_modport_are_corrupted():
    source = """interface bus; logic [7:0] data; logic ready; modport source(output data, input ready); endinterface
    module top(bus.source one, bus.source many[2], output done); endmodule"""
    found = {port.name: port.width for port in corruptible(Design.of(source, "top"))}
    assert found == {"done": 1, "one.data": 8, "many[0].data": 8}


def test_a_design_that_is_reached_through_a_link(project):
    project(FILES | {"rtl/invert.sv": RIGHT})
    Path("tb/lib").symlink_to("../rtl")
    assert verdicts(project, SIMULATE.format("").replace("rtl/", "tb/lib/"), FILES) == ["pass", "fail"]


def test_a_makefile_may_ask_git_for_the_root(project):
    makefile = "ROOT := $(shell git rev-parse --show-toplevel)\ntest:\n\tcd $(ROOT) && " + SIMULATE.format("")
    assert verdicts(project, "make -C tb", FILES | {"tb/Makefile": makefile}) == ["pass", "fail"]


def test_an_image_that_is_run_as_a_program_and_a_copied_source_are_recognised():
    files = {"rtl/invert.sv": RIGHT.encode(), "tb/tb.sv": BENCH.encode()}
    command = "cp rtl/invert.sv .; iverilog -g2012 -o top.sim invert.sv tb/tb.sv; ./top.sim"
    record = record_flow(Command(run=command), Checkout(files))
    assert (record.finding.verdict, record.simulated) == ("pass", True)
    assert record.compilations[0].sources == tuple(files)


def test_a_committed_binary_is_built_again(project):
    makefile = "test: sim\n\tvvp -n sim\nsim: rtl/invert.sv\n\tiverilog -g2012 -o sim rtl/invert.sv tb/tb.sv\n"
    assert verdicts(project, "make", FILES | {"Makefile": makefile, "sim": "stale"}) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("riscv99-gcc -o firmware main.c", "program `riscv99-gcc`"),
        ("make firmware", "program `riscv99-gcc`"),
        ("vcs rtl/invert.sv", "program `vcs`"),
        ("python3 -c 'import absent_package'", "Python module `absent_package`"),
        ("echo '#include <absent.h>' | g++ -x c++ -c -", "C header `absent.h`"),
        ("echo 'module m; initial $call; endmodule' >m.v; iverilog m.v && vvp -m absent a.out", "VPI module `absent`"),
        ("tools/kit/list-files", "git submodule update --init tools/kit"),
        ("iverilog -f absent.f", "absent.f: there is no such file"),
        ("verilator --lint-only $UVM_HOME/uvm_pkg.sv", "UVM"),
    ],
)
def test_what_is_missing_is_named(project, monkeypatch, command, named):
    monkeypatch.delenv("UVM_HOME", raising=False)
    files = FILES | {"Makefile": "firmware:\n\triscv99-gcc main.c\n", "rtl/invert.sv": RIGHT}
    project({".gitmodules": '[submodule "kit"]\n\tpath = tools/kit\n'})
    commit_all()
    evidence = gatewright.check(project(files | {"harness.md": harness(command)}))
    assert evidence.verdict == "error"
    assert named in evidence.feedback


def test_a_list_is_read_only_if_the_flow_could_read_it(project, tmp_path):
    (tmp_path / "outside.f").write_text("+define+SECRET\n")
    record = record_flow(Command(run=f"ln -s {tmp_path}/outside.f list.f; iverilog -f list.f"), Checkout({}))
    assert (record.finding.verdict, record.compilations) == ("error", ())


def test_only_the_same_code_shares_a_build_cache(tmp_path):
    def sees_mark(script):
        command = 'g++ -c empty.cpp; cache=$(grep -ho "CCACHE_DIR=[^ ]*" "${PATH%%:*}"/../replies/*/script); . ./run.sh'
        files = {"empty.cpp": b"", "run.sh": f"# {tmp_path}\n{script}".encode()}
        return record_flow(Command(run=command), Checkout(files)).finding.verdict == "pass"

    script = 'test -e "${cache#*=}/mark" || { touch "${cache#*=}/mark"; false; }'
    assert [sees_mark(script), sees_mark(script), sees_mark(f"{script} # another")] == [False, True, False]
