import pytest

import gatewright
from gatewright.mutation.autoeval import pass_at_k
from gatewright.sim import Simulator
from tests.support import BENCH, BROKEN, COUNTER, MODEL

MUX = "module mux(input a, input b, input s, output y);\n  assign y = (a & !s) | (b & s);\nendmodule\n"
EXHAUSTIVE = """\
module tb;
  reg a, b, s;
  wire y;
  mux dut(a, b, s, y);
  initial begin
    for (int n = 0; n < 8; n++) begin
      {s, b, a} = n;
      #1 if (y !== (s ? b : a)) $display("FAIL at %0d", n);
    end
    $display("Done: PASS unless a line above says otherwise");
    $finish;
  end
endmodule
"""
HALF = EXHAUSTIVE.replace("n < 8", "n < 1")
DRIVER = """\
module testbench;
  reg a, b, s;
  wire y;
  integer file;
  mux dut(a, b, s, y);
  initial begin
    file = $fopen("TBout.txt", "w");
    for (int n = 0; n < 8; n++) begin
      {s, b, a} = n;
      #1 $fdisplay(file, "scenario: %0d, a = %d, b = %d, s = %d, y = %d", n, a, b, s, y);
    end
    $fclose(file);
    $finish;
  end
endmodule
"""
CHECKER = """\
import re
print([])
wrong = []
for line in open("TBout.txt"):
    scenario, a, b, s, y = (int(re.sub("[xz]", "0", each)) for each in re.findall(r"[:=] (\\w+)", line))
    wrong += [scenario] * (y != (b if s else a))
print(wrong)
"""
VERSIONS = {
    "mutants/swapped.sv": MUX.replace("(a & !s) | (b & s)", "s ? a : b"),
    "mutants/same.sv": MUX.replace("(a & !s) | (b & s)", "s ? b : a"),
    "mutants/broken.sv": MUX.replace("(b & s)", "(b & )"),
    "mutants/one.sv": MUX.replace("(a & !s) | (b & s)", "1"),
}


@pytest.fixture
def graded(project):
    def grade(bench, golden=MUX, files=None, **options):
        project({"tb.sv": bench, "golden.sv": golden, **(files or {})})
        return gatewright.grade("tb.sv", "golden.sv", **{"seconds": 120, **options})

    return grade


def test_the_command_gives_the_contracts_keys_and_statuses(project, cli):
    project({"tb.sv": EXHAUSTIVE, "half.sv": HALF, "golden.sv": MUX})
    good = cli("grade", "tb.sv", "--golden", "golden.sv", "--json")
    counts = good.json["mutants"]
    assert (good.returncode, good.json["eval0"], good.json["eval1"], good.json["eval2"]) == (0, True, True, True)
    assert counts == {
        "total": counts["killed"] + 1,
        "killed": counts["killed"],
        "equivalent": 1,
        "survived": 0,
        "unknown": 0,
    }
    weak = cli("grade", "half.sv", "--golden", "golden.sv")
    assert weak.returncode == 1 and "Eval1: pass" in weak.stdout and "Eval2: fail" in weak.stdout
    assert "golden.sv:2: assign y = (a & !s) | (b & s);  ->  assign y = (a & !s) & (b & s);" in weak.stdout
    missing = cli("grade", "tb.sv", "--golden", "nowhere.sv")
    assert (missing.returncode, missing.stderr) == (2, "nowhere.sv: No such file or directory.\n")


def test_each_survivor_has_an_input_that_exposes_it(graded):
    found = graded(HALF)
    assert len(found.survivors) == found.mutants.survived > 0 and not found.eval2_strict
    assert all(next(each.exposure.mismatches()) for each in found.survivors)


@pytest.mark.parametrize(
    ("bench", "levels", "cause"),
    [
        (EXHAUSTIVE.replace("wire y;", "wire y"), (False, False), "tb.sv:4: expected"),
        (EXHAUSTIVE.replace("dut(a, b, s, y)", "dut(.c(a))"), (False, False), "does not compile with the design"),
        (EXHAUSTIVE.replace("mux dut", "other dut"), (False, False), "does not instantiate `mux`"),
        (EXHAUSTIVE + MUX, (False, False), "defines `mux` itself"),
        (EXHAUSTIVE.replace("$finish;", "forever #1;"), (False, False), "never calls $finish"),
        (EXHAUSTIVE.replace("s ? b : a", "s ? a : b"), (True, False), "FAIL at 1"),
    ],
)
def test_a_testbench_that_falls_short_is_told_why(graded, bench, levels, cause):
    found = graded(bench)
    assert (found.eval0, found.eval1, found.eval2, found.mutants.total) == (*levels, False, 0)
    assert cause in found.feedback


def test_given_mutants_are_judged_by_equivalence(graded):
    found = graded(HALF, files=VERSIONS, mutants=["mutants"], designs=["mutants/one.sv"])
    # The one that does not compile agrees, and is left out of the score.
    assert (found.agreement, found.eval2, found.eval2b, found.score) == (0.75, False, True, 50)
    assert (found.mutants.total, found.mutants.equivalent) == (3, 1)
    assert [each.path for each in found.survivors] == ["mutants/swapped.sv"]


@pytest.mark.parametrize("mutants", [["mutants"], []])
def test_a_golden_testbench_is_the_judge_even_where_it_is_weaker(graded, mutants):
    files = VERSIONS | {"half.sv": HALF}
    assert graded(HALF, files=files, mutants=mutants, golden_testbench="half.sv").eval2_strict
    assert graded(EXHAUSTIVE, files=files, mutants=mutants, golden_testbench="half.sv").agreement < 0.8


def test_a_golden_testbench_must_pass_the_golden_design(graded):
    with pytest.raises(gatewright.InputError, match="The golden testbench does not pass the golden design"):
        graded(EXHAUSTIVE, files={"wrong.sv": EXHAUSTIVE.replace("!==", "===")}, golden_testbench="wrong.sv")


def test_a_long_testbench_is_not_judged_by_its_start_alone(graded):
    late = COUNTER.replace("q + 1", "q + 1 + ($time > 500000)")
    files = {"early.sv": BROKEN, "late.sv": late, "same.sv": COUNTER.replace("q + 1", "1 + q")}
    found = graded(
        BENCH.replace("(60)", "(60000)") + MODEL, COUNTER, files, mutants=list(files), golden_testbench="tb.sv"
    )
    assert (found.mutants.killed, found.mutants.equivalent, found.agreement) == (2, 1, 1)


def test_an_autobench_pair_is_graded(graded):
    unknown = MUX.replace("(a & !s) | (b & s)", "(s ? b : a) ? 1'b1 : 1'bx")
    assert graded(DRIVER, files={"tb.py": CHECKER}).score == 100
    assert graded(DRIVER, files={"unknown.sv": unknown}, mutants=["unknown.sv"]).mutants.killed == 1


@pytest.mark.parametrize(
    ("driver", "checker", "eval0", "cause"),
    [
        (DRIVER, CHECKER.replace("b if s else a", "a"), True, "Failed scenarios: 5, 6"),
        (DRIVER, CHECKER + "1 / 0", False, "ZeroDivisionError"),
        (DRIVER.replace("n < 8", "n < 0"), CHECKER, True, "zero samples is no pass"),
    ],
)
def test_a_faulty_pair_does_not_pass(graded, driver, checker, eval0, cause):
    found = graded(driver, files={"tb.py": checker})
    assert (found.eval0, found.eval1) == (eval0, False) and cause in found.feedback


def test_a_checker_cannot_write_outside_the_sandbox(graded, tmp_path):
    found = graded(DRIVER, files={"tb.py": f"open({str(tmp_path / 'escaped')!r}, 'w')\n{CHECKER}"})
    assert not found.eval1 and not (tmp_path / "escaped").exists()


def test_a_folder_of_ours_kills_everything(project):
    project({"golden.sv": COUNTER})
    gatewright.write_testbench(reference="golden.sv", out="out")
    found = gatewright.grade("out", "golden.sv", seconds=120)
    assert found.eval2_strict and found.mutants.killed == found.mutants.total > 5


def test_proofs_use_the_parameters_that_the_testbench_gives(graded):
    golden = MUX.replace("mux(", "mux #(parameter PICK = 1) (").replace("(a & !s) | (b & s)", "PICK ? (s ? b : a) : a")
    found = graded(EXHAUSTIVE.replace("mux dut", "mux #(0) dut").replace("s ? b : a", "a"), golden)
    assert found.eval2_strict and found.mutants.equivalent > 0


def test_files_as_people_keep_them(project):
    bench = '`include "../rtl/mux.sv"\n' + EXHAUSTIVE.replace("n < 8", "n < `CASES")
    saved = {"rtl/mux.sv": "`define CASES 8\n" + MUX, "my tests/mux.sv": bench}
    project({path: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() for path, text in saved.items()})
    assert gatewright.grade("my tests/mux.sv", "rtl/mux.sv", seconds=120).score == 100


def test_pass_at_k_is_unbiased():
    samples = [[True, False, False, False], [False] * 4]
    assert [pass_at_k(samples, k) for k in (1, 2, 4, 5)] == [0.125, 0.25, 0.5, None]


def test_verilator_gives_the_same_grade(graded):
    assert graded(HALF, simulator=Simulator.VERILATOR).mutants == graded(HALF).mutants


def test_the_golden_module_may_have_another_name(graded):
    assert graded(EXHAUSTIVE, MUX.replace("mux", "golden_mux")).score == 100
    assert graded(EXHAUSTIVE, MUX.replace("mux", "picker"), top="mux").score == 100
    assert graded(BENCH, MODEL).score == 100  # there, it is the testbench's reference model too


def test_a_report_shows_survivors_on_the_source(project, cli):
    folder = project({"tb.sv": HALF, "golden.sv": MUX}).parent
    (folder / "grade.json").write_text(
        cli("grade", "tb.sv", "--golden", "golden.sv", "--json", "--report", "a.html").stdout
    )
    assert cli("report", "grade.json", "--out", "b.html").returncode == 0
    page = (folder / "a.html").read_text()
    assert page == (folder / "b.html").read_text()
    assert "Falls short" in page and "Mutant not killed: assign y = (a &amp; !s)" in page and "<svg" in page


def test_a_testbench_that_always_says_that_all_passed_catches_nothing(project):
    boastful = EXHAUSTIVE.replace("Done: PASS unless a line above says otherwise", "All test cases passed!")
    project({"tb.sv": boastful, "mux.sv": MUX})
    found = gatewright.grade("tb.sv", golden="mux.sv")
    assert (found.eval1, found.eval2, found.mutants.killed) == (True, False, 0)


def test_a_test_in_which_two_words_are_never_equal_leaves_a_survivor(project):
    design = "module same(input [7:0] a, b, output y);\n  assign y = a == b;\nendmodule\n"
    bench = "module tb; wire y; same dut(8'd1, 8'd2, y); initial #1 if (y) $error(\"y\"); endmodule"
    project({"tb.sv": bench, "same.sv": design})
    assert [each.after for each in gatewright.grade("tb.sv", golden="same.sv").survivors] == ["assign y = 1'b0;"]
