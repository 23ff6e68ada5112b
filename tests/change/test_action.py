"""The GitHub Action: its script is run as a runner would run it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ACTION = Path(__file__).parents[2] / "action.yml"
STEPS = yaml.safe_load(ACTION.read_text())["runs"]["steps"]
GATE = "module gate(input a, input b, output y); assign y = a & b; endmodule"


def test_no_expression_is_pasted_into_a_script():
    assert not [step for step in STEPS if "${{" in step.get("run", "")]


@pytest.mark.parametrize(
    ("revision", "fail_on", "status", "output"),
    [
        ("HEAD", "never", 0, "verdict=different"),
        ("HEAD", "different", 1, "verdict=different"),
        ("--help $(touch ran)", "never", 2, ""),
    ],
)
def test_the_script_reports_and_fails_as_asked(project, tmp_path, revision, fail_on, status, output):
    project({"gate.v": GATE})
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *who, *arguments], check=True)
    project({"gate.v": GATE.replace("&", "|")})
    program = tmp_path / "gatewright" / "bin" / "gatewright"
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m gatewright "$@"\n')
    program.chmod(0o755)
    summary, outputs = tmp_path / "summary", tmp_path / "outputs"
    outputs.touch()
    variables = {"REVISION": revision, "DEFINES": "A=1\nB=$(touch ran)", "TIMEOUT": "20", "FAIL_ON": fail_on}
    variables |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_OUTPUT": str(outputs)}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", STEPS[-1]["run"]], env=os.environ | variables)
    assert (done.returncode, outputs.read_text().partition("\n")[0]) == (status, output)
    assert not Path("ran").exists()
    assert not output or "`y` differs" in summary.read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_action_and_the_manual_s_workflow(tmp_path):
    """actionlint reads only workflows, so the action's steps are also given to it as a job."""
    action = yaml.safe_load(ACTION.read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"diff": {"runs-on": "ubuntu-latest", "steps": STEPS}},
    }
    manual = (ACTION.parent / "docs" / "diff.md").read_text().partition("```yml\n")[2].partition("```")[0]
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ACTION, tmp_path)
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    (workflows / "manual.yml").write_text(manual.replace("OWNER/gatewright@REF", "./"))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
