import pytest
from msgspec import structs

from gatewright import InputError, check
from gatewright.api.campaigns import bench
from gatewright.suites import load
from gatewright.suites.catalogue import folder_of
from gatewright.suites.errata import _table
from tests.suites.samples import TESTBENCH, answers, gate, results, verdicts, write_lines, write_task

HELPER = "module both(input p, input q, output r);\n  assign r = p & q;\nendmodule\n"
USER = "module TopModule(input a, input b, output y);\n  both one(a, b, y);\nendmodule\n"


def test_a_task_is_an_ordinary_harness_with_a_private_reference(suite):
    pack = load("verilog-eval", suite, ["*and"])[0].pack()
    assert [each.kind for each in pack.evaluator.hidden] == ["equivalent"]
    assert (pack.policy.disclose, pack.evaluator.automatic) == (0, ())
    assert list(pack.public().files) == ["harness.md"]


def test_a_written_task_runs_alone_and_is_not_overwritten(suite, out, cli):
    assert cli("bench", "verilog-eval", suite, "--out", out, "--write").returncode == 0
    harness = out / "Prob002_or" / "harness.md"
    assert check(harness).verdict == "fail"
    (harness.parent / "rtl").mkdir()
    (harness.parent / "rtl" / "TopModule.sv").write_text(gate("|"))
    harness.write_text(harness.read_text() + "My own note.")
    cli("bench", "verilog-eval", suite, "--out", out, "--write")
    assert check(harness).verdict == "pass"
    assert "My own note." in harness.read_text()


def test_chipbench_starts_from_the_bug_and_names_tasks_by_folder(tmp_path, out):
    prompt = f"An and gate. The code below has bug:\n```\n{gate('|')}```"
    for folder in ("dataset_one", "dataset_two"):
        write_task(tmp_path / "Verilog Debugging" / folder, "Prob1", gate("& `ONE &", "RefModule"), prompt)
    first, _ = load("chipbench", tmp_path)
    assert (first.id, first.group) == ("dataset_one/Prob1", "one")
    assert first.pack().start == {"rtl/TopModule.sv": gate("|").encode()}
    assert bench("chipbench", tmp_path, out, answers="start").total.failed == 2
    assert bench("chipbench", tmp_path, out, answers="reference").total.passed == 2
    given = answers(tmp_path / "a.jsonl", ("Verilog Debugging/dataset_two/Prob1", gate("&")), ("Prob1", gate("&")))
    bench("chipbench", tmp_path, out, answers=given)
    assert verdicts(out) == ["pass", "error"]
    assert results(out)[1]["detail"].startswith('2 tasks are named "Prob1".')


@pytest.mark.parametrize("own", ["", HELPER])
def test_a_provided_module_may_be_repeated_or_left_out_but_cannot_change_the_reference(tmp_path, out, own):
    write_task(tmp_path / "set", "P", USER.replace("TopModule", "RefModule") + own, f"Use:\n```verilog\n{HELPER}```")
    given = [USER, USER + HELPER, USER + HELPER.replace("&", "|")]
    bench("chipbench", tmp_path / "set", out, answers=answers(tmp_path / "a.jsonl", *(("P", each) for each in given)))
    assert verdicts(out) == ["pass", "pass", "fail"]


def test_a_block_with_no_sensitivities_is_judged_by_its_simulation(tmp_path, out):
    write_task(tmp_path / "set", "P", gate("& 0 &", "RefModule"))
    given = [f"module TopModule(input a, b, output logic y); always_comb y = {bit}; endmodule" for bit in "01"]
    path = answers(tmp_path / "a.jsonl", *(("P", each) for each in given))
    bench("verilog-eval", tmp_path / "set", out, answers=path)
    assert verdicts(out) == ["pass", "fail"]


def test_hdlbits_goes_on_past_a_damaged_line(tmp_path, out):
    testbench = gate("&", "RefModule") + TESTBENCH.replace("CYCLES", "8").replace("TopModule", "top_module")
    problem = {"task_id": "and", "description": "And.", "header": "", "module_code": gate("&", "top_module")}
    write_lines(tmp_path / "HDLBits_data.jsonl", [problem, problem | {"testbench": testbench}])
    bench("hdlbits", tmp_path, out, answers="reference")
    assert verdicts(out) == ["error", "pass"]
    assert "HDLBits_data.jsonl:1: Object missing required field `testbench`" in results(out)[0]["detail"]


def rtllm_task(folder, compare):
    folder.mkdir(parents=True)
    (folder / "design_description.txt").write_text("An and gate.")
    (folder / "verified_gate.v").write_text(gate("&", "verified_gate"))
    (folder / "truth.dat").write_text("0 0 0 1\n")
    (folder / "testbench.v").write_text(f"""module test;
  reg [1:0] in; reg truth [0:3]; wire y; integer i, error = 0;
  and2 dut(in[0], in[1], y);
  initial begin
    $readmemh("truth.dat", truth);
    for (i = 0; i < 4; i = i + 1) begin in = i; #1 if (y {compare} truth[i]) error = error + 1; end
    if (error == 0) $display("===Your Design Passed==="); else $display("===Error===");
    $finish;
  end
endmodule""")


def test_rtllm_takes_the_testbench_s_name_and_its_data_and_a_folder_of_answers(tmp_path, out):
    rtllm_task(tmp_path / "suite" / "Logic" / "gate", "!==")
    bench("rtllm", tmp_path / "suite", out, answers="reference", hidden=True)
    assert [(row["verdict"], row["hidden"]) for row in results(out)] == [("pass", "pass")]
    for trial, operator in (("t1", "|"), ("t2", "&")):
        (tmp_path / "given" / trial).mkdir(parents=True)
        (tmp_path / "given" / trial / "gate.v").write_text(gate(operator, "and2"))
    bench("rtllm", tmp_path / "suite", out, answers=tmp_path / "given")
    assert verdicts(out) == ["fail", "pass"]


def test_on_a_weak_testbench_an_empty_design_is_flagged_and_a_forgery_fails(tmp_path, out):
    rtllm_task(tmp_path / "suite" / "comparator_3bit", "!=")
    empty, says = (
        "module and2(input a, input b, output y);\nendmodule",
        'initial $display("Your Design Passed"); endmodule',
    )
    given = [empty, empty.replace("endmodule", says), gate("&", "and2").replace("endmodule", says)]
    path = answers(tmp_path / "a.jsonl", *(("comparator_3bit", each) for each in given))
    bench("rtllm", tmp_path / "suite", out, answers=path)
    assert verdicts(out) == ["pass", "fail", "pass"]
    summary = bench("rtllm", tmp_path / "suite", out, answers=path, hidden=True)
    assert (results(out)[0]["weak"], results(out)[0]["hidden"], summary.total.differs) == (True, "fail", 1)


def test_an_erratum_mends_and_marks_only_where_its_rule_applies(tmp_path):
    write_task(tmp_path / "old", "Prob031_dff", gate("&", "RefModule"), " - input q\n")
    write_task(tmp_path / "new", "Prob031_dff", gate("&", "RefModule"), " - output q\n")
    (old,), (new,) = (load("verilog-eval", tmp_path / each) for each in ("old", "new"))
    assert old.pack().policy.goal == new.pack().policy.goal
    assert (old.pack().notes, new.errata) == (("The prompt calls the output q an input.",), ())


@pytest.mark.parametrize("name", ["verilog-eval", "chipbench", "rtllm", "hdlbits"])
def test_every_erratum_applies_to_the_published_suite(data, name):
    tasks = load(name, data / {"hdlbits": "autobench"}.get(name, name))
    assert len(tasks) == {"chipbench": 223, "rtllm": 50}.get(name, 156)
    assert not any(task.fault for task in tasks)
    for erratum in _table()[name]:
        marked = {task.id.rpartition("/")[2] for task in tasks if erratum.reason in task.errata}
        assert marked == set(erratum.tasks)


def test_mistakes_are_named(suite, tmp_path):
    with pytest.raises(InputError, match='Did you mean "verilog-eval"'):
        load("verilogeval", suite)
    with pytest.raises(InputError, match=r"no rtllm task is here\. Give folders with design_description"):
        load("rtllm", suite)
    with pytest.raises(InputError, match=r'no task matches "Prob001_an"\. Did you mean "Prob001_and"'):
        load("verilog-eval", suite, ["Prob001_an"])
    with pytest.raises(InputError, match=r'"\.\./x" is outside .*task'):
        structs.replace(load("verilog-eval", suite)[0], files={"../x": b""}).write(tmp_path / "task")


@pytest.mark.parametrize("name", ["..", "../up", "/root", "a/../../b", ".git", "a\0b", ""])
def test_a_task_s_name_stays_inside_the_folder(tmp_path, name):
    assert tmp_path in (tmp_path / folder_of(name)).resolve().parents
