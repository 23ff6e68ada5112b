import pytest

from gatewright.hdl import Design, interface
from gatewright.models import Client, Limit, MemoryJournal, OverBudget
from gatewright.testbench.generate import Brief, by_direct_prompt, from_specification
from gatewright.testbench.writers import Author, NoTestbench, Tries
from tests.models.server import ModelServer, code
from tests.testbench.support import (
    ASYNCHRONOUS,
    DRIVER,
    HEADER,
    LATE_WRAP,
    PROSE,
    RESTYLED,
    RIGHT,
    SPECIFICATION,
    Writer,
    checker,
    counter,
    failed_scenarios,
    model,
    verdict,
)


def written(writer, specification=SPECIFICATION, journal=None, limit=Limit()):  # noqa: B008
    with ModelServer(then=writer) as server:
        return from_specification(Brief(specification), Client("m", server.url, journal or MemoryJournal(), limit))


def stages(made, name):
    return [each.outcome for each in made.testbench.report.stages if each.name == name]


def assert_tells_right_from_wrong(made):
    text = made.testbench.files["testbench.sv"]
    assert made.testbench.report.trusted
    assert verdict(text, RESTYLED) == "PASS"
    assert verdict(text, LATE_WRAP).startswith("FAIL")


def test_every_stage_is_traced_and_agreement_takes_four_requests():
    made = written(Writer())
    report = made.testbench.report
    assert {each.name for each in report.stages} == {
        *("header", "circuit type", "testbench specification", "scenarios", "driver", "checking rules", "checker"),
        *("scenario check", "standardisation", "validation", "strengthening", "empty design", "assumptions"),
    }
    assert stages(made, "circuit type") == ["sequential, on clk"]
    assert stages(made, "checking rules") == ["It counts to 9."]
    assert report.tokens.requests == 4
    assert report.mutants.killed + report.mutants.equivalent == report.mutants.total > 5
    assert verdict(made.testbench.files["testbench.sv"], LATE_WRAP).startswith("FAIL wraps, ")
    assert verdict(made.testbench.files["testbench.sv"], ASYNCHRONOUS).startswith("FAIL")
    assert made.held_back != made.testbench.files["testbench.sv"]
    assert (verdict(made.held_back, RESTYLED), verdict(made.held_back, LATE_WRAP)[:4]) == ("PASS", "FAIL")

    assert failed_scenarios(made.testbench.files, Design.of(RESTYLED, "counter")) == []
    assert 2 in failed_scenarios(made.testbench.files, Design.of(LATE_WRAP, "counter"))
    cut_short = RIGHT.replace("endmodule", "initial #1 $finish;\nendmodule")
    assert len(failed_scenarios(made.testbench.files, Design.of(cut_short, "counter"))) == len(report.scenarios)


def test_a_header_is_proposed_and_the_same_journal_pays_nothing_twice():
    journal, writer = MemoryJournal(), Writer()
    first = written(writer, PROSE, journal)
    assert HEADER in first.specification and HEADER in writer.asked["checker"][0]
    silent = Writer()
    assert written(silent, PROSE, journal).testbench.files == first.testbench.files
    assert not silent.asked


def test_drafts_that_outvote_the_checker_have_it_corrected():
    writer = Writer(checker=[checker(model(limit=10))], correct=[code(model(), "python")])
    made = written(writer)
    assert "2 of 2 designs" in writer.asked["correct"][0]
    assert stages(made, "validation")[:2] == [
        "0 of 2 drafts agree with the checker",
        "2 of 2 drafts agree with the checker",
    ]
    assert_tells_right_from_wrong(made)


def test_a_checker_that_corrections_do_not_mend_is_written_afresh():
    wrong = [code(model(limit), "python") for limit in (11, 12, 13)]
    writer = Writer(checker=[checker(model(limit=10)), checker()], correct=wrong)
    made = written(writer)
    assert (len(writer.asked["correct"]), len(writer.asked["checker"])) == (3, 2)
    assert_tells_right_from_wrong(made)


def test_one_wrong_draft_costs_two_more_and_is_no_ambiguity():
    writer = Writer(draft=[code(LATE_WRAP), code(RIGHT)])
    made = written(writer)
    report = made.testbench.report
    assert (report.votes.drafts, report.votes.passing, report.ambiguities) == (4, 3, ())
    assert_tells_right_from_wrong(made)


def test_a_disagreement_is_one_question_with_the_drafts_assumptions():
    wrong = code(LATE_WRAP) + "\nAssumed: 10 is reached before the wrap"
    writer = Writer(draft=[wrong, code(RIGHT) + "\nAssumed: rst is synchronous"], question=['A: "from 0 to 9"'])
    made = written(writer)
    (asked,) = writer.asked["question"]
    assert "is `q` 0 (A), or 10 (B)?" in asked and "B assumed: 10 is reached before the wrap" in asked
    assert len(writer.asked["draft"]) == 2 and not made.left_open
    assert stages(made, "assumptions")[0].endswith(": rst is synchronous")
    assert "sampled after every edge" in writer.asked["checker"][0]
    assert_tells_right_from_wrong(made)


def test_a_ruling_against_the_checker_corrects_it():
    replies = {"question": ['B "counter from 0 to 9"'], "correct": [code(model(), "python")]}
    writer = Writer(draft=[code(LATE_WRAP), code(RIGHT)], checker=[checker(model(limit=10))], **replies)
    assert_tells_right_from_wrong(written(writer))
    assert len(writer.asked["draft"]) == 2


def test_a_ruling_that_invents_its_quotation_settles_nothing():
    writer = Writer(draft=[code(LATE_WRAP), code(RIGHT)], question=['B: "it counts up to ten"'])
    made = written(writer)
    assert len(writer.asked["draft"]) == 4 and "a vote decided against B" in made.left_open[0]
    assert_tells_right_from_wrong(made)


def test_an_unused_clock_does_not_make_a_circuit_sequential():
    header = "module gate(input clk, input a, input b, output y);"
    python = 'class Model:\n    def outputs(self, i):\n        return {"y": i.a & i.b}\n'
    design = f"{header}\n  assign y = a & b;\nendmodule\n"
    writer = Writer(draft=[code(design)], checker=[checker(python)], driver=[DRIVER.replace("en=1", "a=1")])
    made = written(writer, f"An AND gate.\n\n```verilog\n{header}\n```\n")
    assert stages(made, "circuit type") == ["combinational"] and "posedge_clk" not in writer.asked["checker"][0]
    text = made.testbench.files["testbench.sv"]
    assert (verdict(text, design), verdict(text, design.replace("&", "|"))[:4]) == ("PASS", "FAIL")


def test_the_prompts_say_how_two_clocks_step():
    header = HEADER.replace("input clk", "input clk, input clk2")
    draft = RIGHT.replace(HEADER, f"{header}\n  reg late;\n  always @(posedge clk2) late <= en;")
    writer = Writer(draft=[code(draft)], checker=["No code."], debug=["No code."])
    with pytest.raises(NoTestbench):
        written(writer, SPECIFICATION.replace(HEADER, header))
    assert "Clocks may tick alone or together" in writer.asked["checker"][0]
    assert "All the clocks tick together" in writer.asked["driver"][0]


def test_a_split_vote_is_a_question_and_fails_neither_reading():
    made = written(Writer(draft=[code(each) for each in (RIGHT, ASYNCHRONOUS, ASYNCHRONOUS, RIGHT)]))
    (ambiguity,) = made.testbench.report.ambiguities
    assert (ambiguity.output, len(ambiguity.drafts)) == ("q", 2)
    assert made.left_open == (f"Either reading passes. {ambiguity.question}\n{ambiguity.table}",)
    for text in (made.testbench.files["testbench.sv"], made.held_back):
        assert (verdict(text, ASYNCHRONOUS), verdict(text, RIGHT)) == ("PASS", "PASS")
    assert failed_scenarios(made.testbench.files, Design.of(ASYNCHRONOUS, "counter")) == []
    assert_tells_right_from_wrong(made)


def test_errors_go_back_with_their_line_and_two_failed_repairs_reboot():
    broken = model().replace("self.q + 1", "self.count + 1")
    writer = Writer(checker=[checker(broken), checker()], debug=[code(broken, "python")])
    made = written(writer)
    assert "line 8: self.q = 0 if" in writer.asked["debug"][0] and "AttributeError" in writer.asked["debug"][0]
    assert (len(stages(made, "auto-debug")), len(stages(made, "reboot"))) == (2, 1)
    assert_tells_right_from_wrong(made)


def test_a_model_that_never_writes_code_is_given_up_after_five_tries():
    writer = Writer(driver=["No."], debug=["No."])
    with pytest.raises(NoTestbench, match="driver does not run, after 5 more tries"):
        written(writer)
    assert len(writer.asked["driver"]) + len(writer.asked["debug"]) == 6


def test_a_scenario_is_not_found_in_one_with_a_longer_name():
    driver = DRIVER.replace("- wraps: past 9", "- wraps: past 9\n- wrap: once")
    writer = Writer(driver=[driver], missing=[code("def wrap():\n    yield dict(en=1)\n", "python")])
    made = written(writer)
    assert stages(made, "scenario check") == ["missing: wrap", "all 2 are driven"]
    assert [each.name for each in made.testbench.report.scenarios[1:3]] == ["wraps", "wrap"]


def test_a_checker_that_checks_nothing_is_not_trusted():
    made = written(Writer(checker=[checker(model().replace('"q": self.q', '"q": None'))]))
    assert not made.testbench.report.trusted
    assert "Never checked" in made.testbench.report.notes[0]


def test_a_checker_that_no_draft_confirms_is_not_trusted():
    drafts = ["module counter; endmodule"]
    made = written(Writer(draft=drafts, debug=drafts))
    assert not made.testbench.report.trusted and made.testbench.report.votes.usable == 0


def test_drafts_that_all_differ_do_not_talk_the_checker_into_passing_anything():
    drafts = [code(counter(limit)) for limit in (1, 2, 3, 4, 5, 6, 7, 8, 10, 11)]
    made = written(Writer(draft=drafts, correct=["It is right."]))
    assert not made.testbench.report.trusted


def test_the_budget_holds():
    with pytest.raises(OverBudget):
        written(Writer(), limit=Limit(tokens=50))


def test_the_direct_baseline_is_one_request_kept_as_it_came():
    text = 'module tb; counter dut(.clk(), .rst(), .en(), .q()); initial $display("PASS"); endmodule\n'
    with ModelServer(then=Writer(direct=[code(text)])) as server:
        made = by_direct_prompt(Brief(SPECIFICATION), Client("m", server.url, MemoryJournal()))
    assert (made.files, len(server.requests)) == ({"testbench.sv": text.encode()}, 1)


def test_unpacked_ports_and_a_port_named_like_a_keyword():
    header = "module swap(input [1:0] in [0:1], output [1:0] out [0:1]);"
    design = f"{header} assign out[0] = in[1]; assign out[1] = in[0]; endmodule\n"
    text = "class Model:\n    def outputs(self, i): return {'out': getattr(i, 'in') * 17 >> 2}\n"
    driver = code("def both():\n    yield {'in': 6}\n", "python")
    writer = Writer(draft=[code(design)], driver=[driver], checker=[checker(text)])
    made = written(writer, f"Swap the halves.\n{header}")
    assert 'getattr(i, "in")' in writer.asked["checker"][0] and stages(made, "circuit type") == ["combinational"]
    assert made.testbench.report.trusted and failed_scenarios(made.testbench.files, Design.of(design, "swap")) == []


def test_a_given_reset_replaces_the_one_that_the_header_and_the_drafts_show():
    with ModelServer(then=Writer()) as server:
        author = Author(Client("m", server.url, MemoryJournal()), Brief(SPECIFICATION, resets=["!en"]), Tries())
        header = author.header()
        ((_, draft),) = author.drafts(range(1, 2), "counter")
    inferred = interface(Design.of(RIGHT, "counter")).clocking
    elected = header.interface.clocking.with_majority([inferred] * 3, ["clk", "rst", "en"])
    assert list(map(str, elected.resets)) == list(map(str, interface(draft.design).resets)) == ["!en"]
