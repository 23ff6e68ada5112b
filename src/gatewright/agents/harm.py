"""What the checks leave open about a change: whether any of them judges behaviour, and what the change loses."""

from collections.abc import Iterable

from ..gate import Finding, Trial
from ..hdl import Design, errors
from ..pack import Check, Pack, parameter_sets, with_parameters
from ..tools import Files

_PROOF_SECONDS = 20
NO_TEST = "No check tests behaviour, and this change is not proved to preserve it."


def judge_behaviour(checks: Iterable[Check]) -> bool:
    """Whether any of them can tell a design that does the right thing from one that does not."""
    return any(check.is_test or check.is_formal for check in checks)


def compiled_versions(pack: Pack, candidate: Files) -> tuple[Design, Design] | None:
    """The starting design and the candidate, sealed. None unless both compile."""
    before, after = (Trial(pack, files, explain=False).sealed() for files in (pack.start, candidate))
    if isinstance(before, Finding) or isinstance(after, Finding) or errors(before) or errors(after):
        return None
    return before, after


def lost_by(pack: Pack, candidate: Files) -> list[str]:
    """What a candidate has lost that the starting design had, a sentence each."""
    from ..formal.losses import losses

    versions = None if pack.edits_testbench or candidate == pack.start else compiled_versions(pack, candidate)
    return [loss.message for loss in losses(*versions).found] if versions else []


def untested_change(pack: Pack, candidate: Files) -> str:
    """Why a gate with no test of behaviour cannot admit a candidate, or nothing.

    A starting design that does not compile has no behaviour to preserve. With objectives, `preserve` decides.
    """
    if judge_behaviour(pack.all_checks) or pack.edits_testbench or pack.acceptance.objectives:
        return ""
    from ..formal import Equivalence, compare
    from ..testing.mismatches import describe

    for check in pack.evaluator.checks if candidate != pack.start else ():
        own = Trial(pack, candidate).narrowed(check)
        for values in parameter_sets(own.pack, check):
            versions = compiled_versions(with_parameters(own.pack, values, check), own.candidate)
            if versions and (found := compare(*versions, seconds=_PROOF_SECONDS)).verdict != Equivalence.EQUIVALENT:
                waves = found.counterexample
                shown = f"It differs from the starting design, {describe(waves, versions[1])}" if waves else ""
                return f"{NO_TEST} {shown or found.reason}"
    return ""
