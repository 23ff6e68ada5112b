"""The manual's examples run, and its links lead somewhere."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gatewright.cli import parser_for
from gatewright.pack import read_harness

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITHOUT_A_SESSION = {"README.md", "architecture.md", "debugging.md", "glossary.md"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.fixture
def fifo(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/fifo", tmp_path / "fifo"))


def test_the_agent_of_your_own(fifo):
    (example,) = blocks(ROOT / "docs/runs.md", "python")
    exec(example, {})


def test_the_edits_from_python(capsys):
    (example,) = blocks(ROOT / "docs/repair.md", "python")
    exec(example, {})
    assert "assign y = a | b;" in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name not in WITHOUT_A_SESSION], ids=lambda page: page.name
)
def test_a_page_opens_with_a_session_that_prints_what_it_shows(page, tmp_path):
    """A line that starts with `$` or `>` is typed, and `...` stands for any output."""
    opening = page.read_text().partition("\n## ")[0]
    (session,) = re.findall(r"(?ms)^```console\n(.*?)^```", opening)
    typed = re.compile(r"(?m)^[$>] (.*\n)")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = subprocess.run(
        ["bash", "-c", "".join(typed.findall(session))],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    ).stdout
    options = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(typed.sub("", session), printed, options), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_harnesses_are_well_formed(page):
    for line in re.findall(r"(?m)^(?:\$ )?gatewright (.*)", "".join(blocks(page, "(?:sh)?")).replace("\\\n", "")):
        words = shlex.split(re.split(r" [>|&]", line)[0], comments=True)
        assert parser_for(words).parse_args(words).execute
    for text in blocks(page, "markdown"):
        assert read_harness(Path("harness.md"), text).goal is not None
    for text in blocks(page, "yaml"):
        keys = f"checks:\n{text}" if text.startswith("- ") else text.replace("---\n", "")
        assert read_harness(Path("harness.md"), f"---\n{keys}---\n").settings


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
