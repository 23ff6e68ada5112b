import re
from pathlib import Path

import pytest

import gatewright
from gatewright.project import cross_compilers
from gatewright.testing import control
from gatewright.testing.expected_log import worth_expecting
from tests.support import Scripted, commit_all


def design(name, operator):
    return f"module {name}(input [3:0] a, b, output [3:0] y); assign y = a {operator} b; endmodule\n"


def bench(name, operator):
    return (
        f"module tb_{name}; reg [3:0] a = 9, b = 3; wire [3:0] y; {name} dut(a, b, y);\n"
        f'initial begin #1 if (y !== (a {operator} b)) $fatal(1, "wrong"); $display("PASS"); $finish; end endmodule\n'
    )


TWO = {
    "rtl/adder.v": design("adder", "+"),
    "rtl/mixer.v": design("mixer", "^"),
    "tb/adder/tb_adder.v": bench("adder", "+"),
    "tb/mixer/tb_mixer.v": bench("mixer", "^"),
}
MAKEFILE = """\
all: adder.out mixer.out
%.out:
\tiverilog -g2012 -o $@ tb/$*/tb_$*.v rtl/$*.v
adder.out:
sim-adder: adder.out
\tvvp $<
sim-mixer: mixer.out
\tvvp $<
test: sim-adder sim-mixer
test-firmware:
\tno-such-gcc main.c
"""
BOTH = "for m in adder mixer; do iverilog -g2012 -o out tb/$m/tb_$m.v rtl/$m.v; vvp out; done"
ONE = "iverilog -g2012 -o out tb/adder/tb_adder.v rtl/adder.v"


def drafted(*arguments, **options):
    found = gatewright.draft_harness(*arguments, seconds=120, **options)
    return {test.test: test.outcome for test in found.tests if test.check}, found


def verdicts(harness="harness.md"):
    return {finding.name: finding.verdict for finding in gatewright.check(harness).checks}


def test_make_targets_that_simulate_become_checks_with_their_own_designs(project):
    project(TWO | {"Makefile": MAKEFILE, "old/top.vhd": ""})
    commit_all()
    tests, found = drafted()
    assert tests == {"make sim-adder": "pass", "make sim-mixer": "pass"}
    (left_out,) = [test for test in found.tests if not test.check]
    assert (left_out.test, left_out.outcome) == ("make test-firmware", "error")
    assert "`no-such-gcc`" in left_out.note
    assert found.notes == ("VHDL is not supported, so one file was passed over.",)
    Path("rtl/mixer.v").write_text(design("mixer", "|"))
    assert verdicts() == {"sim_adder": "pass", "sim_mixer": "fail"}
    assert gatewright.run("harness.md").status == "accepted"


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, ["tb/adder/tb_adder.v", "tb/mixer/tb_mixer.v"]),
        ({"scripts/run_tests.sh": BOTH}, ["bash scripts/run_tests.sh"]),
        ({".github/workflows/ci.yml": f"jobs:\n  j:\n    steps:\n    - run: sudo make\n    - run: {BOTH}\n"}, [BOTH]),
        ({".gitlab-ci.yml": f"unit:\n  script:\n  - {BOTH}\n"}, [BOTH]),
        ({"README.md": f"```\n$ {ONE}\n$ vvp out\n```\n"}, [f"{ONE} && vvp out", "tb/mixer/tb_mixer.v"]),
    ],
    ids=["testbenches", "script", "github", "gitlab", "readme"],
)
def test_tests_are_found_wherever_a_project_states_them(project, files, commands):
    project(TWO | files)
    commit_all()
    assert drafted()[0] == dict.fromkeys(commands, "pass")
    Path("rtl/mixer.v").write_text(design("mixer", "|"))
    assert gatewright.check("harness.md").verdict == "fail"


@pytest.mark.parametrize(
    ("path", "top", "harness"),
    [("tb/mixer", "", "tb/mixer/harness.md"), ("rtl/mixer.v", "", "harness.md"), (".", "mixer", "harness.md")],
)
def test_a_folder_a_file_or_a_top_narrows_it(project, path, top, harness):
    project(TWO)
    commit_all()
    assert gatewright.init(path, top=top) == Path(harness)
    pack = gatewright.compile_harness(harness)
    assert (pack.artifacts.edit, len(pack.evaluator.checks)) == (("rtl/mixer.v",), 1)


def test_a_bender_package_gives_the_options_and_the_dependency(project):
    manifest = (
        "package: {name: p}\ndependencies: {kit: {path: deps/kit}}\nsources:\n- rtl/adder.v\n"
        "- {target: test, defines: {OP: +}, files: [tb/tb_adder.v]}\n"
    )
    kit = {"deps/kit/Bender.yml": "package: {name: kit}\nsources: [core.v]\n", "deps/kit/core.v": design("core", "`OP")}
    wrapper = "module adder(input [3:0] a, b, output [3:0] y); core c(a, b, y); endmodule\n"
    files = {"rtl/adder.v": wrapper, "rtl/core.v": design("core", "-"), "tb/tb_adder.v": bench("adder", "+")}
    project(files | kit | {"Bender.yml": manifest})
    assert drafted()[0] == {"tb/tb_adder.v": "pass"}
    assert gatewright.compile_harness("harness.md").artifacts.edit == ("rtl/adder.v",)


def test_a_draft_with_no_test_that_can_run_never_passes(project):
    project({"rtl/adder.v": TWO["rtl/adder.v"], "Makefile": "all:\n\tiverilog rtl/adder.v\n"})
    assert "No test was found" in drafted()[1].notes[0]
    with pytest.raises(gatewright.InputError, match="has no checks"):
        gatewright.check("harness.md")
    project({"Makefile": "test:\n\tno-such-simulator rtl/adder.v\n"})
    evidence = gatewright.check(gatewright.init("second.md"))
    assert evidence.verdict == "error"
    assert "needs the program `no-such-simulator`" in evidence.feedback


@pytest.mark.parametrize(("when", "grants"), [("a == 9", ("$finish", "$random")), ("a == 0", ("$random",))])
def test_a_designs_own_ending_is_granted_only_if_a_test_needs_it(project, when, grants):
    more = f"integer noise = $random; initial #5 if ({when}) $finish; endmodule"
    waiting = bench("adder", "+").replace("$finish;", "#20 $finish;")
    project({"rtl/adder.v": TWO["rtl/adder.v"].replace("endmodule", more), "tb.v": waiting})
    assert drafted()[0] == {"tb.v": "pass"}
    assert gatewright.compile_harness("harness.md").evaluator.grants == grants


def test_a_header_is_found_by_the_folder_in_its_name(project):
    files = {
        "rtl/adder.v": '`include "kit/op.vh"\n' + design("adder", "`OP"),
        "lib/include/kit/op.vh": "`define OP +\n",
    }
    project(files | {"tb.v": bench("adder", "+")})
    assert drafted()[0] == {"tb.v": "pass"}


def test_the_design_is_what_a_named_top_reaches_and_what_other_tests_edit(project):
    rule = "sim-{0}:\n\tiverilog -g2012 -s tb_{0} -o out tb/{0}/tb_{0}.v rtl/*.v && vvp out\n"
    makefile = rule.format("adder") + rule.format("mixer")
    project(TWO | {"rtl/spare.v": design("spare", "&"), "Makefile": makefile})
    _, found = drafted()
    assert "edit: [rtl/adder.v, rtl/mixer.v]" in found.text
    assert "spare" not in found.text
    assert set(verdicts().values()) == {"pass"}


def test_a_command_that_is_slow_to_reach_its_compile_keeps_its_design(project):
    project(TWO | {"Makefile": f"test:\n\tsleep 2\n\t{ONE} && vvp out\n"})
    found = gatewright.draft_harness(seconds=1)
    assert (found.tests[0].test, found.tests[0].outcome) == ("make test", "unfinished")
    assert "sources: [rtl/adder.v]" in found.text


COMPUTER = """module computer(input clk, output reg [1:0] pc = 0);
  reg [7:0] rom [0:3];
  initial $readmemh("program.hex", rom);
  always @(posedge clk) begin
    $display("sum %0d", rom[pc] + 8'd1);
    pc <= pc + 1;
    if (pc == 3) $finish;
  end
endmodule
"""
PROGRAM_RUN = {
    "computer.v": COMPUTER,
    "program.hex": "1 2 3 4\n",
    "tb.v": 'module tb; reg clk = 0; always #1 clk = !clk; initial $display("start"); computer c(clk, ); endmodule\n',
    "Makefile": "sim:\n\tiverilog -g2012 tb.v computer.v && vvp -n a.out\n",
}


def test_a_program_with_no_verdict_must_go_on_printing_what_it_does(project):
    project(PROGRAM_RUN)
    commit_all()
    assert drafted()[0] == {"make sim": "pass"}
    assert gatewright.check("harness.md").verdict == "pass"
    project({"computer.v": COMPUTER.replace("pc + 1", "pc + 3")})
    assert "did not print `sum 3`, which is line 3" in gatewright.check("harness.md").feedback
    harness = Path("harness.md").read_text()
    project({"computer.v": COMPUTER, "harness.md": re.sub(r" +sum \d\n", "", harness)})
    assert "they are still printed" in gatewright.check("harness.md").feedback


def test_what_an_uncommitted_design_prints_is_not_expected(project):
    project(PROGRAM_RUN | {"tb.v": PROGRAM_RUN["tb.v"].replace("endmodule", "initial #99 $finish; endmodule")})
    commit_all()
    project({"computer.v": COMPUTER.replace("pc + 1", "pc + 3")})
    assert drafted()[0] == {"make sim": "error"}


def test_a_log_that_sounds_wrong_is_not_expected():
    assert worth_expecting(["cc -c main.cpp", "  booting\r", "", "42"]) == ["booting", "42"]
    assert worth_expecting(["booting", "invalid instruction at 40"]) == []


def test_a_command_that_was_not_seen_to_simulate_must_do_so(project):
    project(TWO | {"Makefile": f"test:\n\t{ONE}\n\tsleep 2.2\n"})
    assert gatewright.draft_harness(seconds=1).tests[0].outcome == "unfinished"
    assert "ran no simulation" in gatewright.check("harness.md").feedback


def test_check_does_not_repeat_the_control_that_init_ran(project, monkeypatch):
    project(TWO | {"Makefile": MAKEFILE})
    drafted()
    monkeypatch.setattr(control, "_experiment", None)
    project({"rtl/mixer.v": "// edited\n" + TWO["rtl/mixer.v"]})
    assert verdicts() == {"sim_adder": "pass", "sim_mixer": "pass"}


def test_a_makefile_is_given_the_cross_compiler_that_is_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(cross_compilers, "_FOLDERS", (tmp_path,))
    for name in ("arm-none-eabi-gcc", "riscv64-linux-gnu-gcc", "riscv64-unknown-elf-gcc"):
        (tmp_path / name).touch()
    makefile = "CROSS ?= $(HOME)/bin/riscv32-unknown-elf-  # change this\nOTHER = mips-elf-\n"
    assert cross_compilers.prefix_override(makefile, "/x/bin/riscv32-unknown-elf-as") == "CROSS=riscv64-unknown-elf-"
    assert not cross_compilers.prefix_override(makefile, "mips-elf-gcc")
    assert not cross_compilers.prefix_override(makefile, "riscof")


def loop_over_both(simulate="vvp out"):
    """In Icarus's default language, which is Verilog-2005."""
    build = "iverilog -o out tb/$m/tb_$m.v rtl/$m.v"
    return {"scripts/run_tests.sh": f"for m in adder mixer; do {build}; {simulate}; done"}


def printing_bench(name, operator, wrong):
    return (
        f"module tb_{name}; reg [3:0] a = 9, b = 3; wire [3:0] y; {name} dut(a, b, y);\n"
        f'initial begin for (a = 1; a < 10; a = a + 1) #1 if (y !== (a {operator} b)) $display("{wrong}");\n'
        f'else $display("{name} ok"); $finish; end endmodule\n'
    )


PRINTING = TWO | {
    "tb/adder/tb_adder.v": printing_bench("adder", "+", "FAIL"),
    "tb/mixer/tb_mixer.v": printing_bench("mixer", "^", "NG"),
}


def test_a_command_is_held_to_the_messages_of_every_testbench_that_it_runs(project):
    project(PRINTING | loop_over_both())
    commit_all()
    assert drafted()[0] == {"bash scripts/run_tests.sh": "pass"}
    Path("rtl/mixer.v").write_text(design("mixer", "|"))
    (finding,) = gatewright.check("harness.md").checks
    assert (finding.verdict, finding.feedback.splitlines()[0]) == ("fail", "NG")
    result = gatewright.run("harness.md", agent=Scripted({"rtl/mixer.v": design("mixer", "^")}))
    assert (result.status, result.change) == ("accepted", None)  # an account of `adder` would say that nothing changed


def test_a_verilog_2005_flow_has_waves_though_one_build_lacks_the_top(project):
    project(TWO | loop_over_both())
    commit_all()
    drafted()
    Path("rtl/adder.v").write_text(design("adder", "-"))
    script = Path("scripts/run_tests.sh")
    script.write_text(script.read_text().replace("adder mixer", "mixer adder"))
    assert "y = 6 in cycle 0, assigned at rtl/adder.v:1" in str(gatewright.why("y", 0, "harness.md"))


def test_testbenches_stand_in_for_a_command_that_hides_their_verdicts(project):
    project(PRINTING | loop_over_both("vvp out > $m.log"))
    commit_all()
    tests, found = drafted()
    assert tests == {"tb/adder/tb_adder.v": "pass", "tb/mixer/tb_mixer.v": "pass"}
    assert "checks nothing" in found.tests[-1].note


def test_a_target_that_was_up_to_date_is_still_found(project):
    makefile = f"test: adder.log\nadder.log: rtl/adder.v\n\t{ONE}\n\tvvp out | tee $@\n"
    project(TWO | {"Makefile": makefile, "adder.log": "PASS\n"})
    commit_all()
    assert drafted()[0]["make test"] == "pass"


def test_a_testbench_is_added_if_the_command_shows_only_another_ones_verdict(project):
    project(PRINTING | loop_over_both("vvp out > $m.log; cat adder.log"))
    commit_all()
    assert drafted()[0] == {"bash scripts/run_tests.sh": "pass", "tb/mixer/tb_mixer.v": "pass"}
    Path("rtl/mixer.v").write_text(design("mixer", "|"))
    assert verdicts() == {"run_tests": "pass", "tb_mixer": "fail"}


def test_the_ports_shown_are_those_of_the_top_whose_test_failed(project):
    mixer = "module mixer(input [3:0] left, right, output [3:0] y); assign y = left ^ right; endmodule\n"
    project(TWO | {"rtl/mixer.v": mixer, "run_tests.sh": f"set -e; {BOTH}"})
    commit_all()
    drafted()
    Path("rtl/mixer.v").write_text(mixer.replace("^", "|"))
    (finding,) = gatewright.check("harness.md").checks
    assert finding.verdict == "fail" and re.search(r"left +right +y", finding.feedback)


def test_the_drafted_goal_holds_no_advice_for_the_user_and_check_counts_its_checks(project):
    project(TWO)
    drafted()
    assert gatewright.compile_harness("harness.md").policy.goal.endswith("keep the rest of the behaviour as it is.")
    counts = []
    gatewright.check("harness.md", progress=lambda _, done, total: counts.append((done, total)))
    assert counts[0] == (0, 2) and max(counts) == (2, 2)


def test_a_test_that_never_starts_its_clock_under_this_simulator_is_an_error(project):
    files = {
        "rtl/d.sv": "module d(input clk, output reg done = 0); always @(posedge clk) done <= 1; endmodule",
        "tb/tb.sv": "module tb; reg clk = 0; d dut(clk, done); always #5 clk = clk;\n"
        "initial begin wait (done) $finish; end endmodule",
        "Makefile": "IVERILOG_VERSION = 10.3\ntest:\n\tiverilog -g2012 -o sim tb/tb.sv rtl/d.sv && vvp sim\n",
    }
    project(files)
    draft = gatewright.draft_harness(seconds=3)
    (test,) = draft.tests
    assert test.outcome == "error" and "No edge reaches `clk`" in test.note
    assert "simulation_timeout: 20s" in draft.text
