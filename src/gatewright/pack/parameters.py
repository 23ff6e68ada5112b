"""The parameter sets that a check runs with, and the pack as it is for one of them."""

from msgspec import UNSET, structs

from ..hdl.scope import ParameterSet
from .kinds import AnyCheck, Check
from .schema import Pack


def parameter_sets(pack: Pack, check: Check) -> tuple[ParameterSet, ...]:
    """Each of the check's own sets over each of the harness's. There is at least one, which may be empty."""
    evaluator = pack.evaluator
    tests = [other for other in evaluator.checks if other.is_test]
    if check.reruns_tests and tests and not check.parameters:
        sets = [values for test in tests for values in parameter_sets(pack, test)]
    else:
        shared = evaluator.parameter_sets or (evaluator.parameters,)
        sets = [tuple((dict(base) | own).items()) for base in shared for own in check.parameters or ({},)]
    distinct: dict[frozenset[tuple[str, str]], ParameterSet] = {}
    for values in sets:
        distinct.setdefault(frozenset(values), values)
    return tuple(distinct.values())


def with_parameters(pack: Pack, values: ParameterSet, check: Check | None = None) -> Pack:
    """The pack with only this set. The tests that `check` would run again are those that are meant for the set."""

    def applies(other: AnyCheck) -> bool:
        if not check or not check.reruns_tests or not other.is_test or (check.parameters and not other.parameters):
            return True
        return frozenset(values) in map(frozenset, parameter_sets(pack, other))

    checks = tuple(filter(applies, pack.evaluator.checks))
    return structs.replace(
        pack, evaluator=structs.replace(pack.evaluator, parameters=values, parameter_sets=UNSET, checks=checks)
    )
