"""SymbiYosys jobs, through `gatewright.prove`."""

import itertools
from pathlib import Path

import pytest

import gatewright
from benchmarks.fuzz.__main__ import run_trial
from gatewright.formal.sby.bit_level import BitLevel
from gatewright.formal.sby.btor import _OPERANDS, Model, Trace
from gatewright.formal.sby.replay import Replayer
from gatewright.formal.sby.word_level import WordLevel

COUNTER = """\
module top(input clk, input go, output reg [3:0] count = 0);
  always @(posedge clk) if (go) count <= count == 9 ? 0 : count + 1;
  {}
endmodule
"""


@pytest.fixture
def job(tmp_path):
    def run(options, body, *tasks, script="read -formal top.sv\nprep -top top", head="", whole=False):
        (tmp_path / "top.sv").write_text(body if whole else COUNTER.format(body))
        text = f"{head}\n[options]\n{options}\n[engines]\nsmtbmc boolector\n[script]\n{script}\n[files]\ntop.sv\n"
        (tmp_path / "job.sby").write_text(text)
        return gatewright.prove(tmp_path / "job.sby", tasks, seconds=60, out=tmp_path / "out")

    return run


def verdicts(found):
    return {own.name: own.verdict for own in found.tasks[0].properties}


def test_each_assertion_has_its_own_verdict_and_a_failure_has_a_table(job):
    found = job("mode prove", "always @* begin good: assert (count < 10); bad: assert (count != 3); end")
    assert (found.verdict, verdicts(found)) == ("fail", {"good": "proved", "bad": "refuted"})
    assert "top.sv:3 (bad) fails in cycle 3.\ncycle  go  count\n    0   1      0\n" in found.feedback
    assert "$var wire 4" in found.files[0].read_text()


@pytest.mark.parametrize(("depth", "verdict"), [(5, "pass"), (6, "fail")])
def test_depth_counts_steps_and_a_bounded_pass_says_so(job, depth, verdict):
    found = job(f"mode bmc\ndepth {depth}", "always @* assert (count != 5);")
    assert (found.verdict, found.tasks[0].bounded) == (verdict, verdict == "pass")
    assert ("bmc: bounded pass" in found.feedback) == (verdict == "pass")


def test_a_job_may_load_the_slang_plugin(job):
    script = "plugin -i slang.so\nread_slang top.sv\nprep -top top"
    assert job("mode prove", "always @* assert (count != 12);", script=script).verdict == "pass"


def test_a_proof_goes_beyond_the_depth(job):
    assert job("mode prove\ndepth 2", "always @* assert (count != 8);").verdict == "fail"
    assert job("mode prove\ndepth 2", "always @* assert (count != 12);").verdict == "pass"


def test_covers_must_be_reached_within_the_depth(job):
    found = job("mode cover\ndepth 5", "always @* begin near: cover (count == 4); far: cover (count == 5); end")
    assert (found.verdict, verdicts(found)) == ("fail", {"near": "covered", "far": "unreached"})


def test_skip_and_cover_assert(job):
    assert job("mode bmc\nskip 1", "always @* assert (!$initstate);").verdict == "pass"
    body = "always @* begin cover (count == 4); assert (count != 2); end"
    assert [job(f"mode cover\ncover_assert {switch}", body).verdict for switch in ("off", "on")] == ["pass", "fail"]


@pytest.mark.parametrize(("fairness", "verdict"), [("assume property (s_eventually go);", "pass"), ("", "fail")])
def test_liveness_needs_its_fairness(job, fairness, verdict):
    found = job("mode live", f"always @(posedge clk) begin {fairness} assert property (s_eventually count == 2); end")
    assert found.verdict == verdict


def test_multiclock_lets_a_clock_stand_still(job):
    body = "always @* assume (go); reg [1:0] n = 0; always @($global_clock) n <= n + 1; always @* assert (count[1:0] == n);"
    found = [job(f"mode bmc\ndepth 5\nmulticlock {switch}", body).verdict for switch in ("off", "on")]
    assert found == ["pass", "fail"]


def test_nothing_passes_on_contradictory_assumptions_or_with_no_property(job):
    found = job("mode prove", "always @* begin assume (go); assume (count != 3); assert (count != 5); end")
    assert (found.verdict, "unsatisfiable" in found.feedback) == ("error", True)
    assert job("mode prove", "").verdict == "unknown"


def test_tasks_tags_python_and_expect(job, tmp_path):
    head = "[tasks]\nsafe\nbroken low\nother\nsafe broken : default"
    script = (
        "--pycode-begin--\noutput('read -define LIMIT=%d' % (3 if 'low' in tags else 10))\n--pycode-end--\n"
        "read -formal top.sv\nprep -top top"
    )
    arguments = ("mode prove\nlow:\nexpect fail\n--", "always @* assert (count < `LIMIT);")
    found = job(*arguments, head=head, script=script)
    assert [(task.name, task.verdict) for task in found.tasks] == [("safe", "pass"), ("broken", "fail")]
    assert found.verdict == "pass"
    assert job("mode prove\nexpect fail", "always @* assert (count < 10);").verdict == "fail"
    with pytest.raises(gatewright.InputError, match='no task "saef"'):
        job(*arguments, "saef", head=head, script=script)


def test_python_blocks_cannot_write_the_project(job, tmp_path):
    with pytest.raises(gatewright.InputError, match=r"job\.sby:1: this Python block failed"):
        job("mode bmc", "", head="--pycode-begin--\nopen('made', 'w')\n--pycode-end--")
    assert not (tmp_path / "made").exists()


def test_covers_in_a_design_with_no_input(job):
    source = "module top; always @* begin yes: cover (1); no: cover (0); end endmodule"
    assert verdicts(job("mode cover", source, whole=True)) == {"yes": "covered", "no": "unreached"}


def test_a_mistake_names_its_line(job):
    with pytest.raises(gatewright.InputError, match=r'job\.sby:4: unknown option "dept"\. Did you mean "depth"'):
        job("mode bmc\ndept 3", "")


@pytest.mark.parametrize(("written", "verdict"), [("d", "pass"), ("d ^ (a == 77)", "fail")])
def test_a_large_memory_stays_whole(job, written, verdict):
    source = f"""module top(input clk, input [15:0] a, input [31:0] d);
      reg [31:0] m[0:65535], kept; reg seen = 0; (* anyconst *) reg [15:0] k;
      always @(posedge clk) begin m[a] <= {written}; if (a == k) begin kept <= d; seen <= 1; end end
      always @* if (seen) assert (m[k] == kept);
    endmodule"""
    assert job("mode prove\ndepth 3", source, whole=True).verdict == verdict


@pytest.mark.parametrize(("value", "verdict"), [(1, "pass"), (2, "fail")])
def test_sva_goes_through_the_compiler(job, value, verdict):
    found = job("mode prove", f"assert property (@(posedge clk) go && count == 0 |=> count == {value});")
    assert (found.verdict, "SVA compiler" in found.feedback) == (verdict, True)


def test_a_bind_is_never_dropped(job):
    checker = "module c(input clk, input [3:0] count); always @(posedge clk) assert (count != 2); endmodule\n"
    source = COUNTER.format("always @* assert (count < 10);") + checker + "bind top c c(.clk(clk), .count(count));\n"
    assert job("mode prove", source, whole=True).verdict == "fail"
    script = "read -formal top.sv\nprep -top top\ncutpoint top/count"
    assert job("mode prove", source, whole=True, script=script).verdict == "unknown"


def test_verilog_alone(tmp_path):
    body = "ok: assert property (@(posedge clk) count < 10); no: assert property (@(posedge clk) count < 2);"
    Path(tmp_path, "top.sv").write_text(COUNTER.format(body))
    found = gatewright.prove(tmp_path / "top.sv")
    assert (found.verdict, verdicts(found)) == ("fail", {"ok": "proved", "no": "refuted"})
    assert "fails in cycle 2." in found.feedback


def test_gates_words_and_replay_agree_on_every_operator():
    """Replay gives each result for all 3-bit operands, and neither solver can reach any other."""
    model = Model()
    a, b = model.add("input", width=3), model.add("input", width=3)
    results = []
    for operator in _OPERANDS.keys() - {"input", "state", "const", "read", "write", "ite", "iff", "implies"}:
        is_bit = operator.startswith(("red", "ul", "ug", "slt", "sg")) or operator in ("eq", "neq", "slice")
        width = 1 if is_bit else 6 if operator in ("concat", "uext", "sext") else 3
        results.append(model.add(operator, *(a, b)[: _OPERANDS[operator]], width=width, number=operator == "slice"))
    replayer, wrong = Replayer(model), model.add("const")
    for pair in itertools.product(range(8), repeat=2):
        (values,) = replayer.run(Trace([dict(zip((a, b), pair, strict=True))]))
        constants = {
            node: model.add("const", width=model.nodes[node].width, number=values[node]) for node in (a, b, *results)
        }
        chosen = model.add("and", model.add("eq", a, constants[a]), model.add("eq", b, constants[b]))
        for node in results:
            wrong = model.add("or", wrong, model.add("and", chosen, model.add("neq", node, constants[node])))
    for solver in (BitLevel(model, [wrong]), WordLevel(model)):
        found = solver.reach([wrong], 1)
        assert (found.traces, found.depth) == ({}, 1)


@pytest.mark.parametrize(
    ("mode", "body", "verdict"),
    [
        ("bmc", "assert (0);", "fail"),
        ("prove", "assert (1);", "pass"),
        ("prove", "assert (go);", "fail"),
        ("cover", "begin cover (1); cover (go); end", "pass"),
        ("cover", "begin cover (1); cover (0); end", "fail"),
        ("cover\nmulticlock on", "cover (count == 11);", "fail"),
    ],
)
def test_properties_that_need_little_or_no_state(job, mode, body, verdict):
    assert job(f"mode {mode}", f"always @* {body}").verdict == verdict


@pytest.mark.parametrize("number", range(6))
def test_the_fuzzer_finds_no_wrong_verdict(number):
    assert not run_trial("jobs", 0, number, verilator=False).fault


def test_a_script_may_read_sources_headers_and_file_lists_beyond_its_work_folder(tmp_path):
    files = {
        "include/limits/most.svh": "`define MOST 9",
        "rtl/step.svh": "`define STEP 1",
        "rtl/top.sv": '`include "limits/most.svh"\n`include "step.svh"\n'
        + COUNTER.replace("+ 1", "+ `STEP").format("always @* in_range: assert (count <= `MOST);"),
        "formal/build/all.f": f"// as Bender writes it\n+incdir+{tmp_path}/include\n../../rtl/top.sv\n",
        "formal/job.sby": "[options]\nmode prove\n[script]\nread_slang --top top -F ../../all.f\nprep -top top\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert gatewright.prove(tmp_path / "formal/job.sby").verdict == "pass"
    (tmp_path / "include/limits/most.svh").write_text("`define MOST 8")
    assert "rtl/top.sv:5" in gatewright.prove(tmp_path / "formal/job.sby").feedback
    (tmp_path / "formal/build/all.f").unlink()
    with pytest.raises(gatewright.InputError, match=r'job\.sby:4: there is no "\.\./\.\./all\.f"'):
        gatewright.prove(tmp_path / "formal/job.sby")
