import runpy
import shutil
from pathlib import Path

import gatewright
from gatewright import Status

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, tmp_path):
    """The result and the attempts, with the example's own proposals if it has any."""
    folder, attempts = shutil.copytree(EXAMPLES / name, tmp_path / name), []
    proposer = runpy.run_path(str(EXAMPLES / "propose.py"))["Proposer"]
    agent = (lambda: proposer(folder / "proposals")) if (folder / "proposals").exists() else ""
    return gatewright.run(folder / "harness.md", agent=agent, watch=attempts.append), attempts


def test_stimulus_reaches_its_coverage_with_no_model(tmp_path):
    result, attempts = run("stimulus", tmp_path)
    assert result.status == Status.ACCEPTED and result.tokens.total == 0
    assert attempts[-1].agent == "stimulus" and attempts[-1].evidence.metric("coverage.line") >= 98


def test_a_checker_is_accepted_on_mutation_score(tmp_path):
    result, (empty, weak, vacuous, thorough) = run("checker", tmp_path)
    assert (result.status, result.hidden, result.attempt) == (Status.ACCEPTED, "pass", 3)
    assert empty.decision == weak.decision == vacuous.decision == "rejected"
    assert 0 < weak.evidence.metric("mutation.score") < 100 == thorough.evidence.metric("mutation.score")
    assert "vacuous assertion: it is never triggered  | if (was_reset" in vacuous.evidence.feedback
    assert thorough.evidence.metric("coverage.assertions") == 100


def test_only_a_design_that_is_right_and_smaller_is_kept(tmp_path):
    result, attempts = run("area", tmp_path)
    start, wrong, larger, smaller = attempts
    assert [each.decision for each in attempts] == ["accepted", "rejected", "rejected", "accepted"]
    areas = [each.evidence.metric("synthesize.area") for each in (wrong, smaller, start, larger)]
    assert areas == sorted(set(areas))
    assert "The outputs differ" in wrong.evidence.feedback and "no better" in larger.reason
    assert result.status == Status.ACCEPTED and result.objectives["synthesize.area"] == (areas[2], areas[1])
