"""A first harness for a repository that has none."""

import os
from pathlib import Path

import yaml
from msgspec import structs

from ..pack import Harness, Settings
from ..tools import InputError
from .discover import Finder
from .layout import Layout
from .project import Project
from .top import largest_roots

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
    driven = {name for used in finder.testbenches(()).values() for name in used}
    candidates = sorted(largest_roots(finder, ()), key=lambda name: name not in driven) or sorted(driven)
    if not top and not candidates:
        raise InputError(f"No design was found in {project.root}. Name its module with --top.")
    layout = Layout(Project(structs.replace(blank, settings=Settings(top=top or candidates[0]))))

    def listed(paths: list[str] | tuple[str, ...]) -> str:
        names = [os.path.relpath(project.on_disk(each), project.home) for each in paths]
        return (
            yaml.safe_dump(names, default_flow_style=True, allow_unicode=True, width=100)
            .strip()
            .replace("\n", "\n    ")
        )

    others = [name for name in candidates if name != layout.top][:6]
    lines = [f"top: {layout.top}" + f"  # other candidates: {', '.join(others)}" * bool(others and not top)]
    lines.append(f"edit: {listed(layout.edit)}")
    if fixed := [each for each in layout.sources if each not in layout.edit]:
        lines.append(f"sources: {listed(fixed)}")
    lines += [f"includes: {listed(layout.includes)}"] * bool(layout.includes)
    lines += ["checks:", *(f"  - simulate: {listed(check.files)}" for check in layout.checks)]
    if not layout.checks:
        lines += ["  - lint: {allow: all}  # No testbench was found. `gatewright testbench` can write one."]
    lines += ["# hidden:", "#   - equivalent: golden/reference.sv"]
    return "\n".join(["---", *lines, "---", _PROSE.format(top=layout.top)])
