"""Drafts a harness for `gatewright init`, and tries each testbench that it finds."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml
from msgspec import structs

from ..gate import Gate, Verdict
from ..pack import Harness, Lint, Settings, Simulate
from ..project import Discovery, Finder, Project, is_external, likely_tops
from ..tools import InputError
from .compile import compile_pack

_MAX_TESTBENCHES, _TRIAL_SECONDS = 8, 2
_PROSE = """\
# Goal
Say what `{top}` should do, or what is wrong with it.

# Knowledge
Say what the source does not: conventions, timing, and what must not change.
"""


def draft(path: Path, top: str = "", clocks: Sequence[str] = (), resets: Sequence[str] = ()) -> str:
    project = Project(path)
    finder = Finder(project)

    def relative(paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(project.from_home, paths))

    if not finder.verilog:
        raise InputError(f"There is no Verilog in {project.root}. Write a specification, and run it with --model.")
    candidates = likely_tops(finder, ())
    if not top and not candidates:
        raise InputError(f"No design was found in {project.root}. It must be in another file than its testbench.")
    chosen = top or candidates[0]
    found = Discovery(project).provide(".", chosen)
    edit = relative(file for file in found.files if finder.modules(file) and not is_external(file))
    sources = tuple(file for file in relative(found.files) if file not in edit)
    settings = Settings(
        top=chosen, edit=edit, sources=sources, includes=relative(found.includes), defines=found.defines
    )
    if clocks or resets:  # so that a wrong name is refused before anything is written
        compile_pack(Harness(path, structs.replace(settings, checks=(Lint(),)), "").with_clocking(clocks, resets))
    others = f"  # others: {', '.join(candidates[1:6])}" if not top and len(candidates) > 1 else ""
    lines = [f"top: {chosen}{others}", *_listed("edit:", edit)]
    keys = {"sources:": sources, "includes:": settings.includes, "defines:": [*map("=".join, found.defines.items())]}
    keys |= {"clock:": clocks, "reset:": resets}
    lines += [*(line for key, names in keys.items() if names for line in _listed(key, names)), "checks:"]
    usable = False
    for files in [relative(test.files) for test in found.tests[:_MAX_TESTBENCHES]]:
        checks = (Simulate(files=files, timeout=_TRIAL_SECONDS),)
        if fault := _fault(Harness(path, structs.replace(settings, checks=checks), "")):
            lines += [f"  # Left out: {fault}", *(f"# {line}" for line in _listed("- simulate:", files))]
        else:
            lines += [f"  {line}" for line in _listed("- simulate:", files)]
            usable = True
    if not usable:
        lines.append("  - lint: {allow: all}  # It only has to compile. `gatewright testbench` can write a testbench.")
    lines += ["# hidden:", "#   - equivalent: golden/reference.sv"]
    return "\n".join(["---", *lines, "---", _PROSE.format(top=settings.top)])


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
