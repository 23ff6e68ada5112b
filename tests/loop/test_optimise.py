"""Objectives, checks that run sparingly, and branches. The metrics are numbers that a command reads from a file."""

import threading

import gatewright
from tests.support import COUNTER, Scripted, commit_all, git

CHEAP = (
    "{command: 'cat knobs; ! grep -q bad knobs', name: cheap, measure: {area: 'area (\\d+)', delay: 'delay (\\d+)'}}"
)
DEAR = "{command: 'cat knobs; ! grep -q unroutable knobs', name: dear, measure: {area: 'real (\\d+)'}, runs: %d, proxy: cheap.area}"


def knobs(area, delay=1, real=None, word=""):
    return {"knobs": f"area {area} delay {delay} real {real or area} {word}"}


def harness(project, goal, checks=CHEAP):
    return project({"harness.md": f"---\nedit: knobs\nchecks: [{checks}]\n{goal}\n---\n", **knobs(100, 50)})


def decisions():
    return [attempt.decision for attempt in gatewright.log().attempts]


def dear_runs():
    return [
        each.metrics.get("area")
        for attempt in gatewright.log().attempts
        for each in attempt.evidence.checks
        if each.name == "dear" and not each.skipped
    ]


def test_the_branch_only_gets_better(project):
    path = harness(project, "minimize: cheap.area")
    commit_all()
    agent = Scripted(knobs(90), knobs(10, word="bad"), knobs(95), knobs(80), knobs(80, 2))
    result = gatewright.run(path, agent=agent)
    assert decisions() == ["accepted", "accepted", "rejected", "rejected", "accepted", "rejected"]
    assert (result.status, result.attempt, result.objectives) == ("accepted", 4, {"cheap.area": (100, 80)})
    assert git("rev-parse", result.branch).strip() == result.commit
    assert "lower cheap.area. It is 90 now." in agent.turns[1].feedback
    assert gatewright.log().attempts[1].reward.quality == 0.1


def test_maximize(project):
    assert gatewright.run(harness(project, "maximize: cheap.area"), agent=Scripted(knobs(120), knobs(90))).attempt == 1


def test_several_objectives_keep_a_pareto_front(project):
    path = harness(project, "minimize: [cheap.area, cheap.delay]")
    result = gatewright.run(path, agent=Scripted(knobs(80, 60), knobs(110, 40), knobs(90, 70), knobs(100, 45)))
    assert result.front == (1, 2, 4)
    gatewright.apply(attempt=1)
    assert path.with_name("knobs").read_text() == knobs(80, 60)["knobs"]


def test_a_dear_check_sees_only_the_best_within_its_budget(project):
    path = harness(project, "minimize: dear.area\nbudget: {iterations: 9}", f"{DEAR % 3}, {CHEAP}")
    result = gatewright.run(path, agent=Scripted(*(knobs(area) for area in (90, 95, 70, 99, 80, 75, 50, 60, 98))))
    assert dear_runs() == [100, 70, 50]
    assert (result.status, result.iterations, result.objectives) == ("accepted", 9, {"dear.area": (100, 50)})
    assert gatewright.replay().matches


def test_a_candidate_that_the_dear_check_never_passed_is_not_accepted(project):
    path = harness(project, "minimize: cheap.area", f"{DEAR % 2}, {CHEAP}")
    result = gatewright.run(path, agent=Scripted(knobs(90), knobs(50, word="unroutable"), knobs(95)))
    assert dear_runs() == [50, 90]
    assert result.objectives["cheap.area"][1] == 90


def test_without_objectives_the_budget_of_runs_ends_the_run(project):
    path = harness(project, "", f"{DEAR % 2}, {CHEAP}")
    project(knobs(1, word="unroutable"))
    result = gatewright.run(path, agent=Scripted(knobs(2, word="bad"), knobs(3, word="unroutable"), knobs(4)))
    assert (result.status, result.reason, dear_runs()) == ("exhausted", "The budget of runs is spent.", [1, 3])


def test_branches_work_at_once_and_share_the_best(project):
    together = threading.Barrier(4, timeout=120)

    def first(turn):
        together.wait()
        return knobs(90 - turn.branch)

    def second(turn):
        together.wait()
        return knobs(50 + turn.branch)

    path = harness(project, "minimize: cheap.area\nbudget: {iterations: 8}")
    result = gatewright.run(path, agent=lambda: Scripted(first, second, knobs(1)), branches=4)
    assert (result.iterations, result.objectives["cheap.area"]) == (8, (100, 50))
    areas = [each.evidence.metric("cheap.area") for each in gatewright.log().attempts if each.decision == "accepted"]
    assert areas == sorted(areas, reverse=True)


def test_optimising_is_held_to_the_starting_behaviour(project):
    size = "{command: 'wc -c < rtl/counter.sv', measure: {bytes: '(\\d+)'}}"
    text = f"---\nedit: rtl/counter.sv\nchecks: [{size}]\nminimize: command.bytes\n---\n"
    agent = Scripted(COUNTER.replace("q + 1", "1"), COUNTER.replace("q + 1", "q+1"))
    result = gatewright.run(project({"harness.md": text, "rtl/counter.sv": COUNTER}), agent=agent)
    assert decisions() == ["accepted", "rejected", "accepted"]
    assert "same_behaviour: fail" in agent.turns[1].feedback
    assert result.status == "accepted"
    assert gatewright.replay().matches
