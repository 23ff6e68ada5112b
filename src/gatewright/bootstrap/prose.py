"""Has a model read the checks from a harness that describes them in words, and tries them on an empty design."""

import re
from pathlib import Path

from msgspec import structs

from .. import hdl
from ..agents import AgentOptions
from ..agents.briefing import text_of
from ..gate import Gate, Verdict
from ..hdl.scanning import units
from ..models import Journal, Limit, OverBudget, render
from ..pack import Harness, Pack, Role, Settings, design_of, read_harness
from ..project import Project, is_external, is_glob
from ..tools import InputError
from .compile import Incomplete, compile_pack

_TEMPLATE = Path(__file__).with_name("prose.md")
_TRIES = 3
_MOST_PATHS = 150
_SCRIPT_CHARACTERS = 3000
_KEYS = ("top", "edit", "sources", "read", "private", "checks", "hidden")
_CHECKING = re.compile(
    r"(?i)\b(run|make|pass|test|tb|simulat|check|verif|lint|equivalen|golden|referen|match|vector)|\./"
)
_COMMAND = re.compile(r"\b(iverilog|verilator|yosys|make|pytest)\b")
_SCRIPT = re.compile(r"(?i)(^|/)(gnu)?makefile$|\.(mk|sh|tcl)$")


def read(harness: Harness, options: AgentOptions, journal: Journal) -> Harness | None:
    """The harness with the checks that its prose names, or None if it names none. Its own keys stand."""
    project, budget = harness.project(), harness.settings.budget
    private = {path for name in harness.settings.private for path in project.expand(name)}
    paths = {
        project.from_home(path): path
        for path in project.paths
        if project.exists(path) and path != project.origin and not path.startswith(".")
    }
    if not _CHECKING.search(harness.goal) or not (paths or re.search(rf"`[^`]*{_COMMAND.pattern}", harness.goal)):
        return None
    names = sorted(paths, key=lambda name: (Path(name).name not in harness.goal, name.count("/"), name))[:_MOST_PATHS]
    scripts = [name for name in names if _SCRIPT.search(name) and project.locate(name) == paths[name] not in private]
    shown = {name: text_of(project.read(paths[name]))[:_SCRIPT_CHARACTERS] for name in scripts[:2]}
    client = options.client(journal, Limit(budget.tokens, budget.cost, budget.time))
    conversation = client.conversation("bootstrap", render(_TEMPLATE, part="instructions"))
    text, problem = render(_TEMPLATE, part="task", goal=harness.goal, paths=names, scripts=shown), ""
    for _ in range(_TRIES):
        try:
            reply = conversation.ask(text)
        except OverBudget as error:
            raise harness.error("budget", f"the checks could not be read from the prose. {error}") from error
        block = reply.code("yaml", "yml")
        if re.search(r"(?m)^\W*NONE\b", block or reply.text):
            if not problem:
                return None
            break  # the author named a check, so one that a model writes must not take its place unasked
        try:
            return _validated(_merged(harness, project, block or reply.text))
        except InputError as error:
            text = render(_TEMPLATE, part="again", problem=error)
            problem = str(error) if block else problem
    raise harness.error(
        "checks",
        f"the checks could not be read from the prose. {problem or 'The model gave no usable answer.'}\n"
        "List them under `checks:` in front matter.",
    )


def _merged(harness: Harness, project: Project, block: str) -> Harness:
    """The harness with the model's answer added, which may reach nothing outside the sandbox or the project."""
    front = re.sub(r"(?m)^---+\s*$", "", block)
    inferred, own = read_harness(Path("answer"), f"---\n{front}\n---\n").settings, harness.settings
    if other := [
        key
        for key in Settings.__struct_fields__
        if key not in _KEYS and getattr(inferred, key) != getattr(Settings(), key)
    ]:
        raise InputError(f'"{other[0]}" can only be set in front matter.')
    checks = (*inferred.checks, *(inferred.hidden or ()))
    if not checks:
        raise InputError("There are no checks.")
    for check in checks:
        if not check.from_prose:
            raise InputError(f'A "{check.kind}" check can only be set in front matter.')
        if check.outside_access or not check.is_repeatable:
            raise InputError("`mounts`, `env` and `network` can only be set in front matter.")
    listed = set(project.paths)
    for name in (
        *(inferred.edit or ()),
        *inferred.sources,
        *inferred.read,
        *inferred.private,
        *(path for check in checks for path in check.paths),
    ):
        is_outside = "$" in name or is_external(project.locate(name))
        if is_outside or not listed.issuperset(project.expand(name, required=False)):
            raise InputError(f'"{name}" is not one of the project\'s files.')
    given = {key: getattr(own, key) or getattr(inferred, key) for key in _KEYS}
    given["hidden"] = own.hidden if own.hidden is not None and not inferred.hidden else inferred.hidden or None
    given["private"] = (*own.private, *inferred.private)
    said = "; ".join(f"{check.kind} {check.command or ' '.join(check.paths)}".strip() for check in checks)
    note = f"A model read the checks from the harness's prose: {said}."
    return structs.replace(harness, settings=structs.replace(own, **given, notes=(*own.notes, note)))


def _validated(harness: Harness) -> Harness:
    """The checks must run, and must fail a design that does nothing."""
    try:
        pack = compile_pack(harness)
    except Incomplete:
        raise InputError("There are no checks.") from None
    if not pack.artifacts.edit:
        raise InputError("Name the design's files under `edit`.")
    gate, stub = Gate(pack), _stubbed(pack)
    for candidate in (pack.start, stub):
        evidence = gate.evaluate(candidate)
        held_back = gate.confirm(candidate) if pack.evaluator.hidden and evidence.verdict == Verdict.PASS else None
        if broken := next(
            (result for result in (evidence, held_back) if result and result.verdict == Verdict.ERROR), None
        ):
            raise InputError(broken.feedback)
    judges_behaviour = any(check.is_test or check.role is Role.REFERENCE for check in pack.evaluator.checks)
    if (held_back or evidence).verdict == Verdict.PASS and (judges_behaviour or pack.evaluator.hidden):
        raise InputError("The checks pass a design that does nothing. They may need a `pass` or `fail` pattern.")
    return harness


def _stubbed(pack: Pack) -> dict[str, bytes]:
    """The starting files with a top module that has its ports and drives nothing."""
    design, top = design_of(pack, pack.start), pack.evaluator.top
    interface = hdl.interface(design) if top and design.sources and not hdl.syntax_errors(design) else None
    homes = [path for path, data in pack.start.items() if top in units(data)]
    homes += [path for path in pack.artifacts.edit if hdl.is_verilog(path) and not is_glob(path) and not interface]
    if not top or not homes:
        return dict.fromkeys(pack.start, b"")
    ports = ", ".join(
        f"{port.direction} [{port.width - 1}:0] {hdl.escaped(port.name)}"
        for port in (interface.ports if interface else ())
    )
    parameters = " ".join(f"parameter {name} = 1;" for name in (interface.parameters if interface else ()))
    return pack.start | {homes[0]: f"module {top}({ports}); {parameters} endmodule\n".encode()}
