import json

import pytest

import gatewright
from gatewright import Proposal
from gatewright.models import Entry, Usage
from tests.support import BROKEN, COUNTER, VECTORS, Scripted, commit_all, counter_project, git

NEARER = COUNTER.replace("q + 1", "q + 1 + (q == 14)")
WEAK = "rst,en,q\n1,0,x\n0,1,0\n0,0,1\n"
OVERFITTED = COUNTER.replace("q + 1", "1")


def weakly_tested(project, more=""):
    text = f"---\nedit: rtl/counter.sv\nchecks: [vectors: weak.csv]\nhidden: [vectors: secret.csv]\n{more}\n---\n"
    return project({"harness.md": text, "rtl/counter.sv": BROKEN, "weak.csv": WEAK, "secret.csv": VECTORS})


def paid(text, tokens):
    def step(turn):
        turn.journal.append(Entry("design", Usage(input=tokens, cached=tokens // 2, output=10, requests=1)))
        return text

    return step


def test_the_trace_holds_every_attempt_and_the_branch_only_the_accepted(project):
    harness = project(counter_project(BROKEN))
    commit_all()
    result = gatewright.run(harness, agent=Scripted(paid(NEARER, 100), paid(COUNTER, 200)))
    assert (result.status, result.iterations, result.hidden) == ("accepted", 2, "none")
    assert (result.tokens.input, result.tokens.cached, result.tokens.output) == (300, 150, 20)
    assert "No hidden check confirmed this" in result.notes[0]
    assert git("log", "--format=%s", result.branch).split("\n") == ["Step 2", "Start", ""]
    assert git("show", f"{result.branch}:rtl/counter.sv") == COUNTER
    assert git("show", f"refs/gatewright/{result.run}/attempts/0001:rtl/counter.sv") == NEARER
    note = json.loads(git("notes", f"--ref={result.branch}", "show", result.commit))
    assert (note["version"], note["decision"], note["usage"]["input"]) == (1, "accepted", 200)
    assert (note["reward"]["passes"], note["reward"]["tokens"], note["tools"]["iverilog"]) == (1, -210, "13.0")
    assert git("status", "--porcelain") == ""


def test_the_next_attempt_starts_from_the_best(project):
    seen = []
    agent = Scripted(
        NEARER, "module counter(", lambda turn: seen.append(turn.worktree.read("rtl/counter.sv")) or COUNTER
    )
    gatewright.run(project(counter_project(BROKEN)), agent=agent)
    assert seen == [NEARER.encode()]
    assert "back to attempt 1" in agent.turns[2].feedback
    assert agent.turns[2].last == {"rtl/counter.sv": b"module counter("}


def test_a_repeat_or_no_progress_is_a_stall(project):
    agent = Scripted(NEARER, NEARER, *(BROKEN + f"// {n}\n" for n in range(3)))
    gatewright.run(project(counter_project(BROKEN)), agent=agent)
    assert [turn.stalled for turn in agent.turns] == [False, False, True, False, False, True]


def test_private_files_and_hidden_checks_never_reach_the_agent(project):
    harness = weakly_tested(project, "private: notes.txt")
    project({"notes.txt": "private", "other.txt": "public"})
    commit_all()
    gatewright.run(harness, agent=(agent := Scripted()))
    turn = agent.turns[0]
    assert turn.worktree.paths() == ["other.txt", "rtl/counter.sv", "weak.csv"]
    assert [turn.worktree.read(path) for path in ("secret.csv", "./notes.txt", "other.txt")] == [None, None, b"public"]
    assert (turn.pack.evaluator.hidden, turn.gate.names) == ((), ["vectors"])
    with pytest.raises(gatewright.InputError, match="outside the worktree"):
        turn.worktree.read("../my project/secret.csv")


def test_a_hidden_failure_is_never_a_success(project):
    harness = weakly_tested(project)
    commit_all()
    result = gatewright.run(harness, agent=Scripted(OVERFITTED, COUNTER))
    assert (result.status, result.hidden, result.iterations, result.commit) == ("rejected", "fail", 1, None)
    assert git("branch", "--list", "gatewright/*") == ""
    with pytest.raises(gatewright.InputError, match="ended as rejected"):
        gatewright.apply()


def test_one_counterexample_is_disclosed_at_a_time_and_counted(project):
    agent = Scripted(OVERFITTED, COUNTER)
    result = gatewright.run(weakly_tested(project, "disclose: 1"), agent=agent)
    assert (result.status, result.hidden, result.disclosed) == ("accepted", "pass", 1)
    assert "disclosed_1: fail" in agent.turns[1].feedback
    assert "secret.csv" not in agent.turns[1].feedback
    assert len(agent.turns[1].gate.waves("disclosed_1", {"rtl/counter.sv": COUNTER.encode()})) == 7  # of 14
    assert gatewright.replay().matches


def test_disclosures_run_out(project):
    no_second_reset = COUNTER.replace("if (rst)", "if (rst && !en)")
    result = gatewright.run(weakly_tested(project, "disclose: 1"), agent=Scripted(OVERFITTED, no_second_reset, COUNTER))
    assert (result.status, result.disclosed, result.iterations) == ("rejected", 1, 2)


def test_an_undecided_hidden_check_is_unconfirmed(project):
    delayed = COUNTER.replace("if (rst)", "#2 if (rst)")  # which no netlist can model
    harness = project(counter_project(delayed, "hidden: [equivalent: golden.sv]") | {"golden.sv": COUNTER})
    result = gatewright.run(harness, agent=Scripted())
    assert (result.status, result.hidden, result.commit) == ("unconfirmed", "unknown", None)


def test_a_hidden_check_that_cannot_run_is_an_error(project):
    harness = project(counter_project(more="hidden:\n  - command: no-such-tool"))
    result = gatewright.run(harness, agent=Scripted())
    assert (result.status, result.hidden) == ("error", "error")


@pytest.mark.parametrize(
    ("budget", "iterations"), [("iterations: 2", 2), ("iterations: 0", 0), ("tokens: 100", 2), ("time: 1ms", 0)]
)
def test_budgets_are_checked_before_each_step(project, budget, iterations):
    agent = Scripted(*(paid(BROKEN + f"// {n}\n", 100) for n in range(5)))
    result = gatewright.run(project(counter_project(BROKEN, f"budget: {{{budget}}}")), agent=agent)
    assert (result.status, result.iterations, len(agent.turns)) == ("exhausted", iterations, iterations)
    assert budget.split(":")[0] in result.reason


def test_a_conflict_ends_the_run(project):
    result = gatewright.run(
        project(counter_project(BROKEN)), agent=Scripted(Proposal("The goal says down.", conflict=True))
    )
    assert (result.status, result.reason) == ("conflict", "The goal says down.")


def test_a_broken_harness_is_an_error_before_any_agent_is_paid(project):
    files = counter_project(BROKEN)
    agent = Scripted(COUNTER)
    result = gatewright.run(
        project(files | {"tb/model.sv": files["tb/model.sv"].replace("q + 1", "nope")}), agent=agent
    )
    assert (result.status, agent.turns) == ("error", [])


def test_resume_goes_on_after_a_dead_provider_with_the_frozen_pack(project):
    def die(turn):
        paid("", 50)(turn)
        raise gatewright.ToolError("The provider is down.")

    stopped = gatewright.run(project(counter_project(BROKEN)), agent=Scripted(NEARER, die))
    assert (stopped.status, stopped.iterations) == ("error", 1)
    project({"tb/tb.sv": "changed since"})
    agent = Scripted(COUNTER)
    result = gatewright.resume(agent=agent)
    assert (result.run, result.status, result.iterations, result.tokens.input) == (stopped.run, "accepted", 2, 50)
    assert len(agent.turns[0].journal.entries()) == 1
    assert gatewright.resume() == result
