import pytest

import gatewright
from tests.support import BROKEN, COUNTER, Scripted, counter_project

MAKEFILE = "sim:\n\tiverilog -g2012 {flags} -o sim rtl/*.sv tb/*.sv\n\tvvp -n sim 2>&1 | tee log\n\tgrep -q '^Errors: 0 in' log\n"


def made(project, design=COUNTER, check="command: make -s sim", flags=""):
    harness = f"---\nedit: rtl/counter.sv\nprivate: tb/model.sv\nchecks:\n  - {check}\nhidden: []\n---\n"
    return project(counter_project(design) | {"harness.md": harness, "Makefile": MAKEFILE.format(flags=flags)})


def test_a_make_target(project):
    assert gatewright.check(made(project)).verdict == "pass"
    assert "Errors: 50 in 60 samples" in gatewright.check(made(project, BROKEN)).feedback
    assert not made(project).with_name("log").exists()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("no check failed", "y check failed"), ("PASS = 1", "PASS = 0"), ("result: passed=1", "result: passed=0"),
     ("5/5 passed", "4/5 passed")],
)  # fmt: skip
def test_a_flag_or_a_total_that_falls_short_fails_a_flow(project, right, wrong):
    found = [gatewright.check(made(project, check=f'command: "echo {each}"')).verdict for each in (right, wrong)]
    assert found == ["pass", "fail"]


def test_make_s_echo_of_a_recipe_is_not_its_output(project):
    harness = made(project, check="command: make sim\n    pass: PASS")
    project({"Makefile": "sim:\n\tfalse && echo PASS || true\n"})
    assert gatewright.check(harness).verdict == "fail"


def test_a_failure_that_a_flow_prints_counts_though_it_exits_with_0(project):
    flow = "command: iverilog -g2012 rtl/*.sv tb/*.sv; vvp -n a.out"
    assert [gatewright.check(made(project, each, flow)).verdict for each in (COUNTER, BROKEN)] == ["pass", "fail"]


@pytest.mark.parametrize(
    "extra", ['initial $display("Errors: 0 in 1");', "initial #22 $finish;", "always #1 tb.errors = 0;", "model m();"]
)
def test_the_design_is_sealed_for_a_command_too(project, extra):
    assert gatewright.check(made(project, BROKEN.replace("endmodule", f"{extra} endmodule"))).verdict == "fail"


def test_ending_early_does_not_pass_a_flow_that_ignores_the_status(project):
    flow = "command: iverilog -g2012 rtl/*.sv tb/*.sv; (vvp -n a.out 2>&1 || true) | grep '^Errors. 0'"
    assert gatewright.check(made(project, check=flow)).verdict == "pass"
    design = BROKEN.replace("endmodule", "initial #22 $finish; endmodule")
    assert gatewright.check(made(project, design, flow)).verdict == "fail"


def test_editing_the_makefile_is_rejected(project):
    agent = Scripted({"Makefile": "sim:\n\ttrue\n"}, COUNTER)
    assert gatewright.run(made(project, BROKEN), agent=agent).iterations == 2
    assert "It changes Makefile" in agent.turns[1].feedback


@pytest.mark.parametrize("run", ["make -s other", "no-such-simulator x"])
def test_a_command_that_cannot_run_is_an_error(project, run):
    assert gatewright.check(made(project, check=f"command: {run}")).verdict == "error"


def test_mounts_variables_and_metrics(project, tmp_path, monkeypatch):
    (tmp_path / "pdk").mkdir()
    (tmp_path / "pdk/area").write_text("area = 12.5\n")
    monkeypatch.setenv("LICENSE", "27000@server")
    check = f"command: cat {tmp_path}/pdk/area; test $LICENSE$MODE = 27000@serverfast\n    measure: {{area: 'area = (\\S+)'}}"
    assert gatewright.check(made(project, check=check)).verdict == "fail"
    granted = f"{check}\n    mounts: [{tmp_path}/pdk]\n    env: [LICENSE, MODE=fast]"
    assert gatewright.check(made(project, check=granted)).checks[0].metrics == {"area": 12.5}


def test_a_passed_on_value_never_reaches_the_evidence(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "very-secret-value")
    evidence = gatewright.check(made(project, check="command: echo token $TOKEN; false\n    env: [TOKEN]"))
    assert "token" in evidence.feedback
    assert "very-secret" not in evidence.feedback


def test_a_macro_that_only_the_flow_sets_counts(project):
    design = COUNTER.replace("q + 1;", "q\n`ifdef DOWN\n-\n`else\n+\n`endif\n1;")
    assert [gatewright.check(made(project, design, flags=flags)).verdict for flags in ("", "-DDOWN")] == [
        "pass",
        "fail",
    ]


def test_a_macro_that_a_tool_with_no_stand_in_gets_is_an_error(project):
    design = COUNTER.replace("q + 1;", "q\n`ifdef DOWN\n-\n`else\n+\n`endif\n1;")
    flow = "command: yosys -q -p 'read_verilog -sv -DDOWN rtl/counter.sv'"
    assert "List it under `defines`" in gatewright.check(made(project, design, flow)).feedback
