"""Compiles a harness into a pack with no model: resolves its files, names its checks and fills in defaults."""

import functools
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import UNSET, structs

from .. import hdl
from ..gate.automatic import automatic_checks
from ..hdl.ports import contradiction
from ..pack import (
    Acceptance,
    AnyCheck,
    Artifacts,
    Evaluator,
    Harness,
    Lint,
    Objective,
    Pack,
    Policy,
    Role,
    Skill,
    design_of,
    key,
    narrowed,
)
from ..project import Project
from ..tools import read_text
from . import validate
from .layout import Layout
from .parameters import check_parameters
from .whole_project import links_of, whole_project

_MAX_PROJECT_BYTES = 256 << 20
_DISCLOSE_AUTOMATIC = 3


class Incomplete(Exception):
    """The repository does not say how to check the design. A model may find that in the prose."""


def compile_pack(harness: Harness, visible_only: bool = False) -> Pack:
    """Raises InputError for a mistake, and Incomplete if there is nothing to check with.

    With `visible_only`, the repository is not searched for what only hidden checks and objectives need.
    """
    project, settings = harness.project(), harness.settings
    layout = Layout(harness, project)
    if not layout.checks and not layout.hidden:
        raise Incomplete
    if not layout.top and not all(check.role is Role.FLOW for check in (*layout.checks, *layout.hidden)):
        raise harness.error("top", "no design was found. Name its module with `top:` and its file with `edit:`.")
    visible = _named(harness, layout.checks or [Lint(allow=("all",))], ())
    hidden = _named(harness, layout.hidden, [check.name for check in visible])
    visible, hidden = _with_links(project, visible), _with_links(project, hidden)
    pack = Pack(
        harness=posixpath.join(project.folder, harness.path.name),
        policy=Policy(harness.goal, tuple(layout.read), settings.budget, settings.review),
        evaluator=Evaluator(
            layout.top,
            tuple(layout.sources),
            tuple(layout.includes),
            layout.defines,
            layout.parameter_sets[0],
            tuple(layout.data),
            settings.clock,
            checks=visible,
            hidden=hidden,
            parameter_sets=layout.parameter_sets if layout.parameter_sets[1:] else UNSET,
            grants=settings.grant or UNSET,
        ),
        acceptance=Acceptance(
            settings.accept or " and ".join(check.name for check in visible),
            (*map(Objective, settings.minimize), *(Objective(metric, maximize=True) for metric in settings.maximize)),
        ),
        artifacts=Artifacts(tuple(layout.edit), tuple(layout.private)),
        skills=tuple(Skill(Path(path).stem, read_text(Path(path), project.read(path))) for path in layout.skills),
        notes=settings.notes,
        files=_frozen(project, layout),
    )
    validate.check_names(harness, pack)
    check_parameters(harness, pack)
    return _settled(harness, pack, visible_only)


def _named(harness: Harness, checks: Sequence[AnyCheck], taken: Sequence[str]) -> tuple[AnyCheck, ...]:
    """A check with no name takes its kind's, with a number if there are several, after `hidden_` if that is taken."""
    totals, seen = Counter(check.kind for check in checks if not check.name), Counter[str]()
    named: list[AnyCheck] = []
    for check in checks:
        if not check.name:
            seen[check.kind] += 1
            name = f"{check.kind}_{seen[check.kind]}" if totals[check.kind] > 1 else check.kind
            check = structs.replace(check, name=f"hidden_{name}" if name in taken else name)
        if not re.fullmatch(r"[^\W\d]\w*(-[^\W\d]\w*)*", check.name) or check.name.lower() in ("and", "or", "not"):
            raise harness.error(
                check.name, f'"{check.name}" cannot name a check. Use one word of letters, digits and _.'
            )
        if key(check.name) in map(key, (*taken, *(other.name for other in named))):
            raise harness.error(check.name, f'two checks are named "{check.name}". Rename one.')
        named.append(check)
    return tuple(named)


def _with_links(project: Project, checks: tuple[AnyCheck, ...]) -> tuple[AnyCheck, ...]:
    links = functools.cache(lambda: links_of(project))
    return tuple(check.with_links(links) for check in checks)


def _frozen(project: Project, layout: Layout) -> dict[str, bytes]:
    checks = (*layout.checks, *layout.hidden)
    paths = [
        *layout.sources,
        *layout.own_sources,
        *layout.edit,
        *layout.read,
        *layout.data,
        *layout.private,
        *layout.manifests,
        *layout.protected,
    ]
    paths += [project.origin, *(path for check in checks for path in check.paths)]
    if any(check.role is Role.FLOW and not check.files for check in checks):
        everything = whole_project(project, [check.command for check in checks], paths)
        size = sum(file.stat().st_size for file in map(project.on_disk, everything) if file.exists())
        if size > _MAX_PROJECT_BYTES:
            raise project.error(
                "command", f"the project is over {_MAX_PROJECT_BYTES >> 20} MiB. List the command's `files`."
            )
        paths += everything
    return {path: project.read(path) for path in sorted(set(paths)) if project.exists(path)}


def _automatic(pack: Pack) -> tuple[AnyCheck, ...]:
    """Each design that the visible checks name has its own, which are numbered after the first."""
    checks = pack.evaluator.checks
    designs = [check.design for check in checks]
    firsts = [check for place, check in enumerate(checks) if check.design not in designs[:place]]
    return tuple(
        structs.replace(found, name=found.name if number == 1 else f"{found.name}_{number}", design=first.design)
        for number, first in enumerate(firsts, 1)
        for found in automatic_checks(narrowed(pack, first))
    )


def _settled(harness: Harness, pack: Pack, visible_only: bool) -> Pack:
    """The pack with its clocks, resets and checks settled from the starting design."""
    main = next((check for check in pack.all_checks if check.design and check.design.top == pack.evaluator.top), None)
    main_pack = narrowed(pack, main) if main else pack
    settings, design = harness.settings, design_of(main_pack, main_pack.start)
    interface = hdl.interface(design) if design.top and not hdl.syntax_errors(design) else None
    interface = interface if interface and interface.ports else None
    if interface:
        validate.check_ports(harness, interface)
        if fault := contradiction(design.with_clocking(settings.clock or None, settings.reset or None)):
            raise harness.error("reset" if settings.reset else "clock", fault)
    low = {reset.name for reset in interface.resets if not reset.active} if interface else set()
    resets = settings.reset or tuple(reset.name for reset in (interface.resets if interface else ()))

    def settled(check: AnyCheck) -> AnyCheck:
        own = narrowed(pack, check)
        return check.settled(validate.StartingFiles(harness, own, design_of(own, own.start)))

    evaluator = structs.replace(
        pack.evaluator,
        clocks=settings.clock
        or tuple(clock.name for clock in (interface.clocks if interface else ()) if hdl.is_clock_name(clock.name)),
        resets=tuple(str(hdl.Reset.given(word, low)) for word in resets),
        given=(*(["clocks"] if settings.clock else []), *(["resets"] if settings.reset else [])) or UNSET,
        checks=tuple(map(settled, pack.evaluator.checks)),
        hidden=tuple(map(settled, pack.evaluator.hidden)),
    )
    pack = structs.replace(pack, evaluator=evaluator)
    # The automatic checks hold no secret, so by default their failures go back to the agent.
    by_default = 0 if evaluator.hidden else _DISCLOSE_AUTOMATIC
    disclose = by_default if settings.disclose is None else settings.disclose
    preserve = settings.preserve and bool(pack.acceptance.objectives and evaluator.top) and not pack.edits_testbench
    preserve = preserve and not any(check.role is Role.REFERENCE for check in pack.all_checks)
    is_compared = any(check.role is Role.REFERENCE for check in (evaluator.checks if visible_only else pack.all_checks))
    if interface and not evaluator.parameters and (is_compared or (preserve and not visible_only)):
        from .parameter_uses import parameter_uses

        evaluator = structs.replace(evaluator, parameter_uses=parameter_uses(harness.project(), design) or UNSET)
    return structs.replace(
        pack,
        acceptance=structs.replace(pack.acceptance, preserve=preserve),
        evaluator=structs.replace(evaluator, automatic=() if settings.hidden == () else _automatic(pack)),
        policy=structs.replace(pack.policy, disclose=disclose),
    )
