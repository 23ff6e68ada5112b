"""The part of a pack on which one check's result depends."""

from msgspec import UNSET, structs

from .kinds import AnyCheck, Check, Role
from .schema import Acceptance, Artifacts, Pack, Policy


def needed_by(pack: Pack, check: Check | None) -> Pack:
    """The design, the data, and the check's own files. With no check, only the first two.

    The check is given no more than this, so a result that is cached under it cannot depend on anything else.
    """
    evaluator = pack.evaluator
    looks_at_others = pack.edits_testbench or bool(check and (check.reruns_tests or check.verifies_testbench))
    checks = [*(pack.all_checks if looks_at_others else ()), *([check] if check else [])]
    if any(other.role in (Role.FLOW, Role.PYTHON) and not other.files for other in checks):
        withheld = {path for hidden in evaluator.hidden for path in hidden.paths if path in pack.artifacts.private}
        paths = pack.files.keys() - withheld - {pack.harness}
    else:
        paths = {*evaluator.sources, *evaluator.data, *pack.start}
    paths.update(path for other in checks for path in other.paths)

    def kept(group: tuple[AnyCheck, ...]) -> tuple[AnyCheck, ...]:
        return tuple(other for other in group if other in checks)

    return Pack(
        harness=pack.harness,
        policy=Policy(),
        evaluator=structs.replace(
            evaluator,
            checks=kept(evaluator.checks),
            hidden=kept(evaluator.hidden),
            automatic=kept(evaluator.automatic),
            parameter_uses=evaluator.parameter_uses if check and check.role is Role.REFERENCE else UNSET,
        ),
        acceptance=pack.acceptance if looks_at_others else Acceptance(""),
        artifacts=Artifacts(pack.artifacts.edit, tuple(path for path in pack.artifacts.private if path in paths)),
        files={path: data for path, data in pack.files.items() if path in paths},
    )
