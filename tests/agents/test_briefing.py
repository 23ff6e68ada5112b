"""What the first prompt leaves out, and what it adds."""

import pytest

import gatewright
from gatewright.agents.folding import folded, unfolded
from gatewright.agents.skills import relevant
from gatewright.trace import Trace
from tests.models.server import ModelServer, Say, code, said
from tests.support import BROKEN, COUNTER, commit_all, counter_project

ROWS = "".join(f"    8'd{row}: y = 8'h{row * 7 % 256:02x};\n" for row in range(64))
TABLE = f"module lookup(input [7:0] a, output reg [7:0] y);\n  always @* case (a)\n{ROWS}    default: y = 0;\n  endcase\nendmodule\n"


def test_the_prompt_folds_hides_and_says_what_is_absent(project):
    spare = "module spare_tb;\n" + '  initial $display("spare");\n' * 50 + "endmodule\n"
    files = counter_project(BROKEN + TABLE, "hidden: []\nread: [tb/spare.sv]") | {"tb/spare.sv": spare}
    files["harness.md"] += "Mend counter.sv as docs/timing.md says."
    harness = project(files)
    commit_all()
    looks = Say(calls=[("read", {"path": "harness.md"}), ("search", {"pattern": "private", "path": "*.md"})])
    with ModelServer(looks, code(COUNTER + folded(TABLE).replace("default", " default"))) as server:
        result = gatewright.run(harness, agent="model", model="m", base_url=server.url)
    trace = Trace.open(harness.parent)
    assert ROWS.encode() in trace.candidate(trace.attempts[result.attempt])["rtl/counter.sv"]
    told = said(server.requests[0])
    assert "8'd2:" in told and "8'd30:" not in told and "lines 11-70, more such rows" in told
    assert "tb/spare.sv (52 lines)" in told and '"spare"' not in told
    assert "do not look for: docs/timing.md\n" in told
    read, found = (message["content"] for message in server.requests[1]["messages"][-2:])
    assert read.startswith("Error: There is no file harness.md") and found == "No match."


def test_only_constants_are_folded_and_a_fold_never_undoes_an_edit():
    wiring = "".join(f"  assign y[{bit}] = a[{63 - bit}];\n" for bit in range(64))
    assert folded(wiring) == wiring
    with pytest.raises(gatewright.InputError, match="have changed"):
        unfolded(folded(TABLE), [TABLE.replace("8'd30:", "8'd99:")])


@pytest.mark.parametrize(("goal", "applies"), [("Count when the user is ready.", False), ("Add `in_ready`.", True)])
def test_handshakes_are_explained_only_where_there_is_a_ready(project, goal, applies):
    files = counter_project()
    pack = gatewright.compile_harness(project(files | {"harness.md": files["harness.md"] + goal}))
    assert ("handshakes" in [skill.name for skill in relevant(pack)]) == applies


@pytest.mark.parametrize("goal", ["", "Give `wired` a port from `spare3`."])
def test_a_large_project_is_mapped_from_its_top_whose_wiring_is_shown_only_if_named(project, goal):
    files = {f"rtl/spare{number}.sv": f"module spare{number};\n{'// unused' * 300}\nendmodule" for number in range(12)}
    files["rtl/wired.sv"] = "module wired(input clk, rst, en, output [3:0] q); counter inner(.*); endmodule"
    files |= {"rtl/logic.sv": BROKEN, "t.csv": "rst,en,q\n1,0,x\n0,0,1"}
    files["harness.md"] = f"---\ntop: wired\nedit: rtl/*.sv\nchecks: [vectors: t.csv]\n---\nMend it. {goal}"
    with ModelServer(Say(calls=[("conflict", {"reason": "Enough."})])) as server:
        gatewright.run(project(files), agent="model", model="m", base_url=server.url)
    told = said(server.requests[0])
    assert f"and {11 if goal else 12} that `wired` does not use." in told and "spare4" not in told
    assert "module counter" in told and ("module spare3" in told) == ("module wired" in told) == bool(goal)


def test_a_module_that_only_the_test_has_is_marked(project):
    with ModelServer(code(COUNTER)) as server:
        harness = project(counter_project(BROKEN, "hidden: []\nread: [tb/tb.sv]"))
        gatewright.run(harness, agent="model", model="m", base_url=server.url)
    assert "Read-only tb/tb.sv (part of the test, so the design cannot use" in said(server.requests[0])


def test_a_writer_of_tests_is_told_the_target_and_what_counts_as_a_failure(project):
    text = "---\nedit: tb.sv\nsources: counter.sv\nchecks:\n  - coverage: tb.sv\n    toggle: 95\n---\nTest the reset."
    with ModelServer(Say(calls=[("conflict", {"reason": "Enough."})])) as server:
        gatewright.run(project({"harness.md": text, "counter.sv": COUNTER}), model="m", base_url=server.url)
    assert "Coverage to reach: toggle 95%." in said(server.requests[0]) and "`$error`" in said(server.requests[0])
