"""A first harness for a repository that has none."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml
from msgspec import structs

from ..gate import Gate, Verdict
from ..pack import Harness, Settings, Simulate
from ..tools import InputError
from .compile import compile_pack
from .discover import Finder
from .layout import Layout
from .project import Project
from .top import likely_tops

_MAX_TESTBENCHES, _TRIAL_SECONDS = 8, 2
_PROSE = """\
# Goal
Say what `{top}` should do, or what is wrong with it.

# Knowledge
Say what the source does not: conventions, timing, and what must not change.
"""


def draft(path: Path, top: str = "") -> str:
    blank = Harness(path, Settings(), "")
    project = Project(blank)
    finder = Finder(project, (), ())
    if not finder.verilog:
        raise InputError(f"There is no Verilog in {project.root}. Write a specification, and run it with --model.")
    candidates = likely_tops(finder, ())
    if not top and not candidates:
        raise InputError(f"No design was found in {project.root}. Name its module with --top.")
    layout = Layout(Project(structs.replace(blank, settings=Settings(top=top or candidates[0]))))

    def relative(paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(os.path.relpath(project.on_disk(each), project.home) for each in paths)

    edit = relative(each for each in layout.edit if finder.modules(each))
    sources = tuple(each for each in relative(layout.sources) if each not in edit)
    others = ", ".join(candidates[1:6]) if not top else ""
    lines = [f"top: {layout.top}" + f"  # others: {others}" * bool(others), *_listed("edit:", edit)]
    lines += [*(_listed("sources:", sources) if sources else ()), "checks:"]
    usable = False
    for files in [relative(check.files) for check in layout.checks][:_MAX_TESTBENCHES]:
        settings = Settings(layout.top, edit, sources, checks=(Simulate(files=files, timeout=_TRIAL_SECONDS),))
        if fault := _fault(structs.replace(blank, settings=settings)):
            lines += [f"  # Left out: {fault}", *(f"# {line}" for line in _listed("- simulate:", files))]
        else:
            lines += [f"  {line}" for line in _listed("- simulate:", files)]
            usable = True
    if not usable:
        lines.append("  - lint: {allow: all}  # It only has to compile. `gatewright testbench` can write a testbench.")
    lines += ["# hidden:", "#   - equivalent: golden/reference.sv"]
    return "\n".join(["---", *lines, "---", _PROSE.format(top=layout.top)])


def _listed(key: str, names: Sequence[str]) -> list[str]:
    text = yaml.safe_dump(list(names), default_flow_style=True, allow_unicode=True, width=80)
    return f"{key} {text}".replace("\n  ", "\n    ").splitlines()


def _fault(harness: Harness) -> str:
    """Why a testbench cannot serve as a check, found by trying it."""
    try:
        pack = compile_pack(harness)
    except InputError as error:
        return str(error).partition(": ")[2]
    (finding,) = Gate(pack).evaluate(pack.start, explain=False).checks
    return (
        finding.feedback.partition("\n")[0]
        if finding.verdict == Verdict.ERROR or finding.unbuilt or finding.timed_out
        else ""
    )
