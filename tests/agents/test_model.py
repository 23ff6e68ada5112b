import json
import threading
from itertools import pairwise
from pathlib import Path

import pytest

import gatewright
from gatewright.trace import Trace
from tests.models.server import Http, ModelServer, Say, call, code, last, said
from tests.support import BROKEN, COUNTER, MODEL, commit_all, counter_project, git

PATH = "rtl/counter.sv"
TOP = """\
module counter(input clk, input rst, input en, output [3:0] q);
  wire [3:0] next;
  step up(.now(q), .next(next));
  hold store(.clk(clk), .rst(rst), .en(en), .d(next), .q(q));
endmodule
"""
STEP = "module step(input [3:0] now, output [3:0] next);\n  assign next = now + 1;\nendmodule\n"
HOLD = """\
module hold(input clk, input rst, input en, input [3:0] d, output reg [3:0] q);
  always @(posedge clk) if (rst) q <= 0; else if (en) q <= d;
endmodule
"""
WRONG_STEP, WRONG_HOLD = STEP.replace("+ 1", "+ 2"), HOLD.replace("if (en)", "if (!en)")


def run(harness, server, agent="model"):
    return gatewright.run(harness, agent=agent, model="m", base_url=server.url)


def accepted(result, path=PATH):
    assert result.status == "accepted", result.reason
    trace = Trace.open(Path.cwd())
    return trace.candidate(trace.attempts[result.attempt])[path]


def several(step=WRONG_STEP, hold=WRONG_HOLD):
    files = counter_project(TOP) | {"rtl/step.sv": step, "rtl/hold.sv": hold}
    return files | {"harness.md": files["harness.md"].replace(PATH, "rtl/*.sv")}


def unwritten(more="hidden: []"):
    return {path: text for path, text in counter_project(more=more).items() if path != PATH}


def test_an_easy_task_is_one_small_request(project):
    with ModelServer(code(COUNTER)) as server:
        result = run(project(unwritten()), server, agent="")
    assert accepted(result) == COUNTER.encode() and result.iterations == 1
    (request,) = server.requests
    assert result.tokens.requests == 1 and result.tokens.input > 0 and result.tokens.output > 0
    assert "Count up" in said(request) and "module model" not in said(request)
    # Three characters a token is on the high side for any tokenizer.
    assert len(json.dumps([request["tools"], request["messages"][0]], separators=(",", ":"))) / 3 < 800


@pytest.mark.parametrize("improves", [True, False])
def test_requests_only_grow_and_most_input_is_cacheable(project, improves):
    rows = "".join(f"0,1,{count}\n" for count in range(16))
    files = counter_project(BROKEN) | {"v.csv": f"rst,en,q\n1,0,x\n{rows}"}
    files["harness.md"] = (
        f"---\nedit: [{PATH}]\nchecks: [vectors: v.csv]\nhidden: []\n---\nCount up while `en` is high."
    )
    steps = [f"q < {limit} ? q + 1 : 0" if improves else f"q + {limit + 1}" for limit in range(1, 10)]
    with ModelServer(*(code(BROKEN.replace("q - 1", each)) for each in steps), code(COUNTER)) as server:
        result = run(project(files), server)
    assert result.status == "accepted" and result.iterations == 10
    for before, after in pairwise(server.requests):
        is_restart = not improves and len(after["messages"]) == 2
        assert is_restart or after["messages"][: len(before["messages"])] == before["messages"]
        assert after["tools"] == before["tools"]
    print(f"{result.tokens.cached / result.tokens.input:.1%} cacheable")
    assert result.tokens.cached >= 0.8 * result.tokens.input
    attempts = Trace.open(Path.cwd()).attempts[1:]
    assert all(each.usage.requests == 1 for each in attempts)
    assert sum(each.usage.total for each in attempts) == result.tokens.total


def test_a_repeat_starts_a_new_conversation_that_says_what_failed(project):
    wrong = "Step by two instead of down.\n" + code(COUNTER.replace("+ 1", "+ 2"))
    with ModelServer(wrong, wrong, code(COUNTER)) as server:
        assert accepted(run(project(counter_project(BROKEN)), server))
    assert [len(each["messages"]) for each in server.requests] == [2, 4, 2]
    assert "- Step by two instead of down -> simulate: fail" in last(server.requests[2])


def test_tools_read_search_watch_and_patch_across_files(project):
    looks = Say(
        calls=[
            ("read", {"path": "tb/tb.sv", "first": 2, "last": 2}),
            ("search", {"pattern": r"now \+"}),
            ("signals", {"names": ["q", "up.next", "next[1]"], "first": 1, "last": 2}),
            ("read", {"path": "rtl"}),
        ]
    )
    steps = (
        looks,
        call("edit", path="rtl/step.sv", old="now  +  2", new="now + 1", more=True),
        call("check"),
        call("edit", path="rtl/hold.sv", old="!en", new="en"),
    )
    with ModelServer(*steps) as server:
        result = run(project(several()), server)
    assert accepted(result, "rtl/step.sv") == STEP.encode() and result.iterations == 1 and len(server.requests) == 4
    read, found, table, listed = (each["content"] for each in server.requests[1]["messages"][-4:])
    assert read == "[lines 2-2 of 21]\nmodule tb;\n" and found == "rtl/step.sv:2: assign next = now + 2;"
    rows = [line.split() for line in table.splitlines()]
    assert rows[0][-4:] == ["q", "q.expected", "up.next", "next[1]"] and rows[1][-4:] == ["0", "0", "2", "1"]
    assert listed == "counter.sv\nhold.sv\nstep.sv" and "simulate: fail" in last(server.requests[3])


def test_tools_reach_no_private_file_and_nothing_outside(project, tmp_path):
    (tmp_path / "outside.txt").write_text("far away")
    harness = project(counter_project(BROKEN))
    Path("link.sv").symlink_to("tb/model.sv")
    commit_all()
    paths = [
        "tb/model.sv",
        "tb/../tb/model.sv",
        "link.sv",
        "../outside.txt",
        str(tmp_path / "outside.txt"),
        ".git/HEAD",
    ]
    calls = [("read", {"path": path}) for path in paths] + [
        ("edit", {"path": path, "new": "x"}) for path in (*paths, "tb/tb.sv")
    ]
    calls += [("signals", {"names": [name]}) for name in ("reference.q", "$root.tb.errors", "q; initial $finish")]
    calls += [("shell", {}), ("edit", '{"path": '), ("edit", {"path": PATH, "old_text": "a", "new": "b"})]
    calls += [
        ("edit", {"path": PATH, "old": "q", "new": "b"}),
        ("edit", {"path": PATH, "old": "q <= q + 7;", "new": "b"}),
    ]
    with ModelServer(Say(calls=calls), call("search", pattern="module model", path="."), code(COUNTER)) as server:
        assert accepted(run(harness, server))
    assert all(each["content"].startswith("Error: ") for each in server.requests[1]["messages"][3:])
    assert last(server.requests[2]) == "No match." and MODEL not in said(server.requests[2])


def test_a_large_change_with_one_typo_is_mended_in_place(project):
    both = f"**rtl/step.sv**\n{code(STEP)}\n{code(HOLD.replace('<= d;', '<= d'), 'verilog rtl/hold.sv')}"
    with ModelServer(both, call("edit", path="rtl/hold.sv", old="<= d", new="<= d;")) as server:
        assert accepted(run(project(several()), server), "rtl/step.sv") == STEP.encode()
    assert "rtl/hold.sv:2" in last(server.requests[1]) and "samples differ" not in last(server.requests[1])


@pytest.mark.parametrize(
    "reply",
    [
        f"The line\n{code('assign next = now + 2;' + chr(10))}\nis wrong.\n{code(STEP)}",
        f"[BEGIN]\n{STEP}[DONE] \ud800\0",
        f"{code(WRONG_STEP)}\nOr rather:\n{code(STEP)}\n{code('iverilog *.sv' + chr(10), 'sh')}",
        f"{code(STEP)}\nTest it with:\n{code('module test; counter c(); initial $finish; endmodule' + chr(10))}",
        f"{code(STEP)}\nIt used to be:\n{code(WRONG_STEP)}",
        f"{STEP}\nThe change is:\n{code('assign next = now + 1;' + chr(10))}",
        f"```verilog {STEP}```",
        Say(f"{code(STEP)}\nThis works becau", finish="length"),
    ],
    ids=["fragment", "unfenced", "second thoughts", "testbench", "old one last", "fenced note", "one line", "cut off"],
)
def test_one_module_replaces_only_itself_and_keeps_the_line_ends(project, reply):
    def saved(text):
        return b"\xef\xbb\xbf// caf\xe9\r\n" + text.replace("\n", "\r\n").encode()

    with ModelServer(reply) as server:
        result = run(project(counter_project(saved(TOP + WRONG_STEP + HOLD))), server)
    assert accepted(result) == saved(TOP + STEP + HOLD)


def test_a_module_stays_in_its_file_whatever_file_the_prose_names(project):
    with ModelServer(f"The fault shows in rtl/hold.sv:\n{code(STEP)}") as server:
        result = run(project(several(hold=HOLD)), server)
    assert (accepted(result, "rtl/step.sv"), accepted(result, "rtl/hold.sv")) == (STEP.encode(), HOLD.encode())


def test_a_diff_is_answered_with_what_to_send_instead(project):
    with ModelServer(code("-q - 1\n+q + 1\n", "diff"), code(COUNTER)) as server:
        assert accepted(run(project(counter_project(BROKEN)), server))
    assert "A diff is not applied." in last(server.requests[1])


def test_a_key_in_a_file_or_a_reply_reaches_no_prompt_and_no_trace(project, monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_API_KEY", key := "dummy-key-0123456789")
    harness = project(counter_project(BROKEN) | {"notes.txt": f"KEY={key}\n"})
    commit_all()
    with ModelServer(call("read", path="notes.txt"), f"Your key is {key}.\n{code(COUNTER)}") as server:
        assert accepted(run(harness, server))
    assert last(server.requests[1]).endswith("KEY=[secret]\n")
    assert key not in repr(Trace.open(Path.cwd()).journal)


def test_branches_share_one_budget_and_stop_paying_when_one_is_accepted(project):
    answered = threading.Event()
    with ModelServer(code(COUNTER), then=lambda _: answered.wait(60) and "late") as server:
        harness = project(unwritten("hidden: []\nbudget: {tokens: 100k}"))
        result = gatewright.run(harness, agent="model", model="m", base_url=server.url, branches=2)
        answered.set()
    assert accepted(result) and len(server.requests) <= 2
    assert "late" not in repr(Trace.open(Path.cwd()).journal)


def test_new_modules_get_files_of_their_own_under_a_glob(project):
    files = {path: text for path, text in several().items() if not path.startswith("rtl/")}
    with ModelServer("\n".join(map(code, (TOP, STEP, HOLD)))) as server:
        assert accepted(run(project(files), server), "rtl/hold.sv") == HOLD.encode()


def test_a_large_repository_gets_a_map(project):
    padding = "// a long comment that takes up room in the file\n" * 2000
    with ModelServer(call("edit", path="rtl/step.sv", old="+ 2", new="+ 1")) as server:
        assert accepted(run(project(several(padding + WRONG_STEP, HOLD)), server))
    assert "rtl/step.sv (2003 lines)\n" in said(server.requests[0]) and len(said(server.requests[0])) < 3000


def test_it_compacts_before_the_context_fills_and_when_the_server_says_so(project, monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_MODEL_CONTEXT", "3600")
    harness = project(several() | {"notes.txt": "a line of notes\n" * 220})
    commit_all()
    full = Http(400, "This model's maximum context length is 4000 tokens.")
    first = call("edit", path="rtl/step.sv", old="+ 2", new="+ 1", more=True)
    with ModelServer(first, *[call("read", path="notes.txt")] * 2, call("check"), full, code(HOLD)) as server:
        assert accepted(run(harness, server), "rtl/step.sv") == STEP.encode()
    assert [len(each["messages"]) for each in server.requests] == [2, 4, 6, 2, 4, 2]
    assert "now + 1" in said(server.requests[3])


def test_a_conflict_ends_the_run(project):
    with ModelServer(call("conflict", reason="The test counts down.")) as server:
        result = run(project(counter_project(BROKEN)), server)
    assert (result.status, result.reason) == ("conflict", "The test counts down.")


def test_nonsense_spends_the_budget_and_nothing_more(project):
    with ModelServer(then="I like turtles.") as server:
        result = run(project(unwritten("budget: {iterations: 2}")), server)
    assert (
        result.status == "exhausted" and len(server.requests) == 4 and "Nothing was changed" in last(server.requests[1])
    )


def test_the_token_budget_is_never_passed(project):
    with ModelServer(then=call("read", path="tb/tb.sv")) as server:
        result = run(project(counter_project(BROKEN, "budget: {tokens: 5k}")), server)
    assert result.status == "exhausted" and 2500 < result.tokens.charged <= 5000
    assert "The budget of tokens has no room for a request of about" in result.reason


def test_a_resumed_run_uses_the_replies_that_it_paid_for(project, monkeypatch, cli):
    monkeypatch.setenv("GATEWRIGHT_API_KEY", "dummy-key-123")
    harness = project(several())
    commit_all()
    first = call("edit", path="rtl/step.sv", old="+ 2", new="+ 1", more=True)
    steps = code(HOLD.replace("<= 0", "<= 1")), first, Http(401, "bad key dummy-key-123"), code(HOLD)
    with ModelServer(*steps) as server:
        stopped = run(harness, server)
        assert stopped.status == "error" and "rejected the API key" in stopped.reason
        resumed = cli("resume", "--json")
    assert resumed.json["status"] == "accepted" and resumed.json["tokens"]["requests"] == 3
    assert server.requests[3] == server.requests[2]
    assert "dummy-key-123" not in stopped.reason + git("log", "--all", "-p")


def test_repair_is_tried_first_and_on_a_near_miss_unless_the_model_is_asked_for_alone(project):
    with ModelServer(code(BROKEN), code(BROKEN), code(COUNTER)) as server:
        result = run(project(unwritten()), server, agent="")
        assert accepted(result) and result.tokens.requests == 1
        assert [each.agent for each in Trace.open(Path.cwd()).attempts] == ["", "model", "repair"]
        assert run(project(unwritten()), server).tokens.requests == 2
        assert run(project(counter_project(BROKEN)), server, agent="").tokens.requests == 0


def test_skills_are_chosen_by_the_goal(project):
    files = unwritten("hidden: []\nskills: [house.md]") | {"house.md": "Name registers with _q."}
    files["harness.md"] += "Reset is synchronous."
    with ModelServer(code(COUNTER)) as server:
        run(project(files), server)
    text = said(server.requests[0])
    assert "Resets:" in text and "Name registers with _q." in text and "Ready/valid" not in text


def test_the_model_decides_where_the_tests_do_not_settle_a_repair(project):
    design = "module gate(input a, input b, output y);\n  assign y = a & b;\nendmodule\n"
    harness = "---\nedit: [gate.sv]\nchecks: [vectors: v.csv]\n---\n`y` is high when `a` and `b` differ."
    files = {"harness.md": harness, "gate.sv": design, "v.csv": "a,b,y\n0,0,0\n0,1,1\n1,0,1\n"}
    with ModelServer(code(design.replace("&", "^"))) as server:
        assert b"a ^ b" in accepted(run(project(files), server, agent=""), "gate.sv")
    assert "a & b" in said(server.requests[0])
    with ModelServer("2") as server:
        assert b"a ^ b" in accepted(run(project(files), server, agent=""), "gate.sv")
    assert len(server.requests) == 1 and "Repair 2:" in said(server.requests[0])


def test_the_model_is_told_what_its_passing_change_loses(project):
    design = "module gate(input a, input b, output y);\n  assign y = a & b;\nendmodule\n"
    harness = "---\nedit: [gate.sv]\nchecks: [vectors: v.csv]\n---\n`y` is high when `a` or `b` is."
    files = {"harness.md": harness, "gate.sv": design, "v.csv": "a,b,y\n0,0,0\n1,0,1\n1,1,1\n"}
    with ModelServer(code(design.replace(" & b", "")), code(design.replace("&", "|"))) as server:
        assert b"a | b" in accepted(run(project(files), server), "gate.sv")
    assert "`y`: no longer dependent on `b`" in last(server.requests[1])


def test_optimising_says_each_thing_once_and_ends_when_the_model_has_no_more(project):
    wasteful = COUNTER.replace("q + 1", "q + 1 + (q * q + q * 3) % 2")
    more = "  - synthesize: {}\nhidden: []\nminimize: synthesize.area"
    same = code(COUNTER.replace("q + 1", "1 + q"))
    with ModelServer(code(COUNTER), same, same, "I keep this version.") as server:
        assert accepted(run(project(counter_project(wasteful, more)), server)) == COUNTER.encode()
    first, _, set_aside, restart = map(last, server.requests)
    assert "lower synthesize.area" in first and "Attempts left: 20." in first
    assert "no better" in set_aside and "back to attempt 1" in set_aside and set_aside.count("synthesize: pass") == 1
    assert wasteful in restart and COUNTER in restart and "last attempt" not in restart
