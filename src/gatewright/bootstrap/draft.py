"""A first harness for a repository that has none."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import yaml
from msgspec import structs

from ..gate import Gate, Verdict
from ..pack import Harness, Settings, Simulate
from ..project.discovery import Finder
from ..project.file_lists import FileLists, is_list
from ..project.paths import Project
from ..project.top_module import likely_tops
from ..tools import InputError
from .compile import compile_pack
from .layout import Layout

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

    def relative(paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(os.path.relpath(project.on_disk(each), project.home) for each in paths)

    if not finder.verilog:
        raise InputError(f"There is no Verilog in {project.root}. Write a specification, and run it with --model.")
    candidates = likely_tops(finder, ())
    if not top and not candidates:
        raise InputError(f"No design was found in {project.root}. It must be in another file than its testbench.")
    settings = Settings(top=top or candidates[0])
    includes, defines = _flags(project, finder, settings.top)
    settings = structs.replace(settings, includes=relative(includes), defines=defines)
    layout = Layout(Project(structs.replace(blank, settings=settings)))
    edit = relative(each for each in layout.edit if finder.modules(each))
    sources = tuple(each for each in relative(layout.sources) if each not in edit)
    others = ", ".join(candidates[1:6]) if not top else ""
    lines = [f"top: {layout.top}" + f"  # others: {others}" * bool(others), *_listed("edit:", edit)]
    keys = {"sources:": sources, "includes:": settings.includes, "defines:": [*map("=".join, defines.items())]}
    lines += [*(line for key, names in keys.items() if names for line in _listed(key, names)), "checks:"]
    usable = False
    for files in [relative(check.files) for check in layout.checks][:_MAX_TESTBENCHES]:
        checks = (Simulate(files=files, timeout=_TRIAL_SECONDS),)
        tried = structs.replace(settings, edit=edit, sources=sources, checks=checks)
        if fault := _fault(structs.replace(blank, settings=tried)):
            lines += [f"  # Left out: {fault}", *(f"# {line}" for line in _listed("- simulate:", files))]
        else:
            lines += [f"  {line}" for line in _listed("- simulate:", files)]
            usable = True
    if not usable:
        lines.append("  - lint: {allow: all}  # It only has to compile. `gatewright testbench` can write a testbench.")
    lines += ["# hidden:", "#   - equivalent: golden/reference.sv"]
    return "\n".join(["---", *lines, "---", _PROSE.format(top=layout.top)])


def _flags(project: Project, finder: Finder, top: str) -> tuple[list[str], dict[str, str]]:
    """The include folders and defines that the project's file lists, or else its makefile's commands, all agree on."""
    builds: list[tuple[list[str], dict[str, str]]] = []
    for path in filter(is_list, project.paths):
        with suppress(InputError):
            lists = FileLists(project)
            if top in finder.defined(lists.expand(str(project.on_disk(path)))):
                builds.append((lists.includes, lists.defines))
    if not builds and project.exists(makefile := project.locate("Makefile")):
        text = re.sub(r"\\\r?\n|#.*", " ", project.read(makefile).decode(errors="replace"))
        variables = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", text))
        for recipe in re.findall(r"(?m)^\t.*", text):
            line = re.sub(r"\$[({](\w+)[)}]", lambda name: variables.get(name[1], ""), recipe)
            if re.search(r"\b(iverilog|verilator|vcs|xrun|vlog|xvlog)\b", line):
                found = re.findall(r"\s(?:-D ?|\+define\+)(\w+)(?:=(\w+))?(?!\S)", line)
                builds.append(([], {name: value or "1" for name, value in found}))
    (includes, defines), *rest = builds or [([], {})]
    return (
        [each for each in dict.fromkeys(includes) if all(each in other for other, _ in rest)],
        {name: value for name, value in defines.items() if all(other.get(name) == value for _, other in rest)},
    )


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
