"""Drafts a harness for `gatewright init`, from the tests that a survey of the project finds."""

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import yaml
from msgspec import UNSET, Struct, structs

from ..hdl import is_header
from ..pack import CheckDesign, Command, Harness, Lint, Settings, key
from ..project import Discovery, Finder, Project, likely_tops
from ..project.command_lines import VHDL_SUFFIXES
from ..project.design_split import is_vendored
from ..tools import InputError
from .candidates import Candidate, Outcome
from .compile import compile_pack
from .survey import Survey

_MOST_BLOCKED, _MOST_LEFT_OUT = 3, 10
_SLOW_TIMEOUT = "30m"
_PATIENCE = 20
"""A command's `timeout`, as a multiple of the time that it took."""
_BUILD_MINUTES, _LEAST_SIMULATION_SECONDS = 10, 20
_VHDL = "VHDL is not supported, so {} passed over."
_ADVICE = """\
# Below, say what {subject} should do, or what is wrong with it. Under a heading "Knowledge",
# add what the source does not say: conventions, timing, and what must not change."""
_GOAL = "# Goal\nMake the checks pass, and keep the rest of the behaviour as it is.\n"
"""An agent is given the goal as it stands, so it must hold nothing that is meant for the user."""


class DraftedTest(Struct, frozen=True):
    """One of the project's own tests, as `init` found it."""

    test: str
    """Its command, or its testbench's file."""
    outcome: Outcome
    seconds: float
    note: str
    check: str = ""
    """Its name in the harness. Empty if it was left out."""


class Draft(Struct, frozen=True):
    harness: Path
    text: str
    tests: tuple[DraftedTest, ...]
    notes: tuple[str, ...]


def draft(
    path: Path,
    *,
    only: Path | None,
    top: str,
    clocks: Sequence[str],
    resets: Sequence[str],
    seconds: float,
    on_test: Callable[[DraftedTest], None],
) -> Draft:
    """`only` narrows the search to a file. Otherwise it covers the harness's folder."""
    project = Project(path)
    finder = Finder(project)
    vhdl = sum(file.lower().endswith(VHDL_SUFFIXES) for file in project.paths)
    notes = [_VHDL.format("one file was" if vhdl == 1 else f"{vhdl} files were")] if vhdl else []
    if not finder.verilog:
        advice = notes[0] if vhdl else "Write a specification, and run it with --model."
        raise InputError(f"There is no Verilog in {project.root}. {advice}")
    asked = _design_of(project, top) if top else None  # so that a wrong name is refused at once
    scope = project.inside(only.resolve()) if only else project.folder
    survey = Survey(path, project, scope, top, seconds, lambda found: on_test(_described(found)))
    survey.run()
    chosen = [found for found, is_drafted in survey.found if is_drafted]
    if not chosen:  # so that `check` says what is missing
        blocked = [found for found, _ in survey.found if found.outcome is Outcome.ERROR]
        lacking = [found for found in blocked if "it needs" in found.note or _never_ends(found)]
        reasons = [found.note for found in lacking or blocked]
        chosen = [found for place, found in enumerate(lacking or blocked) if found.note not in reasons[:place]]
        chosen = chosen[:_MOST_BLOCKED]
        said = "No test can run here" if blocked else "No test was found"
        notes.append(f"{said}, so `check` cannot pass yet. `gatewright testbench` can write one.")
    names, left_out = (
        _names(chosen),
        [found for found, _ in survey.found if not any(found is other for other in chosen)],
    )
    chosen = [_with_all_that_it_compiles(found, chosen) for found in chosen]
    designs = [found.check.design for found in chosen if found.check.design]
    others, outside = "", {file for file in finder.verilog if chosen and not file.startswith(scope)}
    if (
        not designs
        and not asked
        and not any(found.interfaces for found in chosen)
        and (tops := likely_tops(finder, outside))
    ):
        try:
            asked = _design_of(project, tops[0])
        except InputError:
            if not survey.found:  # or else what the tests lack is the more useful message
                raise
        others = f"  # others: {', '.join(tops[1:6])}" if tops[1:] else ""
    if not (asked or chosen) and survey.found:
        raise InputError("No test could be tried in the time. Allow longer with --time, or name a test's folder.")
    if not (asked or chosen):
        raise InputError(f"No design was found in {project.root}. It must be in another file than its testbench.")
    is_shared = all(design == designs[0] for design in designs) and (not top or not designs or designs[0].top == top)
    main = designs[0] if designs and (is_shared or not asked) else asked or CheckDesign()
    files = [file for design in ([main] if is_shared or asked else designs) for file in design.sources]
    edit = [file for file in dict.fromkeys(files) if _is_editable(finder, scope, file)]
    if not files:
        edit = list(dict.fromkeys(file for found in chosen for file in found.interfaces))
    if clocks or resets:  # so that a wrong name is refused before anything is written
        settings = Settings(edit=tuple(edit), top=main.top, sources=main.sources, includes=main.includes)
        settings = structs.replace(settings, defines=main.defines, checks=(Lint(),))
        compile_pack(Harness(path, settings, "").with_clocking(clocks, resets))
    lines = [f"top: {main.top}{others}"] if main.top and (is_shared or top or clocks or resets) else []
    lines += _listed("edit:", edit)
    if is_shared:
        lines += _design_keys(structs.replace(main, sources=tuple(file for file in main.sources if file not in edit)))
    lines += [*(_listed("clock:", clocks) if clocks else ()), *(_listed("reset:", resets) if resets else ())]
    lines += [*_grants(project, chosen), "checks:"]
    for found, name in zip(chosen, names, strict=True):
        lines += _check(found, name if len(chosen) > 1 else "", is_shared)
    for found in [found for found in left_out if found.note][:_MOST_LEFT_OUT]:
        lines.append(f"  # Left out: {_described(found).test}. {found.note}")
    if untried := sum(found.outcome is not Outcome.ERROR for found in left_out):
        notes.append(
            f"Left out for lack of time: {untried} of the tests. `gatewright init FOLDER` covers one folder, "
            "and --time allows longer."
        )
        lines.append(
            f"notes: Not among the checks are {untried} of the project's tests, which init had no time to try."
        )
    lines += ["# hidden:", "#   - equivalent: golden/reference.sv"]
    subject = f"`{main.top}`" if main.top and (is_shared or top) else "the design"
    tests = [structs.replace(_described(found), check=name) for found, name in zip(chosen, names, strict=True)]
    text = "\n".join(["---", *lines, _ADVICE.format(subject=subject), "---", _GOAL if chosen else ""])
    return Draft(path, text, (*tests, *map(_described, left_out)), tuple(notes))


def _with_all_that_it_compiles(found: Candidate, chosen: Sequence[Candidate]) -> Candidate:
    """A check sees no editable file but its design's, and another check may have made one editable."""
    if not (design := found.check.design):
        return found
    tested = {file for other in chosen if other.check.design for file in other.check.design.sources}
    sources = (*design.sources, *(file for file in found.unused if file in tested))
    return structs.replace(found, check=structs.replace(found.check, design=structs.replace(design, sources=sources)))


def _design_of(project: Project, top: str) -> CheckDesign:
    found = Discovery(project).provide(".", top)
    sources = tuple(project.from_home(file) for file in found.files if not is_header(file))
    return CheckDesign(top, sources, tuple(map(project.from_home, found.includes)), found.defines)


def _is_editable(finder: Finder, scope: str, name: str) -> bool:
    """The project's own modules are, but not its packages, nor what it has from others."""
    path = finder.project.locate(name)
    is_global = finder.has_portless_module(path)
    return bool(finder.modules(path)) and not is_global and not is_vendored(path.removeprefix(f"{scope}/"))


def _described(found: Candidate) -> DraftedTest:
    check = found.check
    test = re.sub(r"(?m)^export .*\n", "", check.command).replace("\n", "; ") or check.files[0]
    return DraftedTest(test, found.outcome, round(found.seconds, 2), found.note)


def _names(chosen: Sequence[Candidate]) -> list[str]:
    """A name for each check that the harness will take."""
    names: list[str] = []
    for found in chosen:
        word = re.sub(r"\W+", "_", found.check.name, flags=re.ASCII).strip("_").lower()
        word = word if word[:1].isalpha() and word not in ("and", "or", "not") else f"test_{word}"
        options = (word, *(f"{word}_{number}" for number in range(2, len(chosen) + 2)))
        names.append(next(name for name in options if key(name) not in map(key, names)))
    return names


def _grants(project: Project, chosen: Sequence[Candidate]) -> Iterator[str]:
    grants = {name: path for found in reversed(chosen) for name, path in found.grants.items()}
    if grants:
        yield "grant:  # The design already has these. An agent can add none."
        yield from (f"  - {_scalar(name)}  # {project.from_home(grants[name])}" for name in sorted(grants))
    if any("$finish" in found.may_grant for found in chosen) and "$finish" not in grants:
        yield "# The design has a $finish. No test was seen to need it, so to reach it is a failure."


def _check(found: Candidate, name: str, is_shared: bool) -> Iterator[str]:
    check = found.check
    if "\n" in check.command:
        lines = ["- command: |", *textwrap.indent(check.command, "    ").splitlines()]
    elif check.command:
        lines = [f"- command: {_scalar(check.command)}"]
    else:
        lines = _listed(f"- {check.kind}:", check.files)
    lines += [f"  name: {name}"] if name else []
    is_slow = found.outcome in (Outcome.UNFINISHED, Outcome.UNTRIED)
    if is_slow:
        lines.append(f"  timeout: {_SLOW_TIMEOUT}")
    elif found.outcome is Outcome.PASS and isinstance(check, Command):  # so that a design which hangs it soon fails
        # A C++ build may have come from the cache, and then its time says little of the next one's.
        is_built = any("verilator" in build[1:2] for build in found.simulations)
        least = _BUILD_MINUTES if is_built else 1
        lines.append(f"  timeout: {max(least, math.ceil(found.seconds * _PATIENCE / 60))}m")
        if is_built and found.longest_simulation:
            seconds = max(_LEAST_SIMULATION_SECONDS, math.ceil(found.longest_simulation * _PATIENCE))
            lines.append(f"  simulation_timeout: {seconds}s")
    elif _never_ends(found):
        lines.append(f"  simulation_timeout: {_LEAST_SIMULATION_SECONDS}s")
    if isinstance(check, Command) and found.outcome not in (Outcome.PASS, Outcome.FAIL):  # it may only compile
        lines.append("  simulates: true")
    if isinstance(check, Command) and check.prints:
        lines += ["  prints: |", *textwrap.indent(check.prints, "    ").splitlines()]
    if check.design is not UNSET and not is_shared:
        lines += ["  design:", f"    top: {check.design.top}", *(f"    {line}" for line in _design_keys(check.design))]
    if found.outcome is Outcome.ERROR or (found.outcome is Outcome.PASS and found.note):
        lines.insert(0, f"# {found.note}")
    return (f"  {line}" for line in lines)


def _never_ends(found: Candidate) -> bool:
    """Only such a test was tried with a limit on its simulation."""
    return isinstance(found.check, Command) and bool(found.check.simulation_timeout)


def _design_keys(design: CheckDesign) -> list[str]:
    keys = {"sources:": design.sources, "includes:": design.includes, "defines:": map("=".join, design.defines.items())}
    listed = {name: list(values) for name, values in keys.items()}
    return [line for name, values in listed.items() if values for line in _listed(name, values)]


def _scalar(text: str) -> str:
    return yaml.safe_dump(text, allow_unicode=True, width=1 << 20).removesuffix("...\n").strip()


def _listed(name: str, values: Iterable[str]) -> list[str]:
    text = yaml.safe_dump(list(values), default_flow_style=True, allow_unicode=True, width=80)
    return f"{name} {text}".replace("\n  ", "\n    ").splitlines()
