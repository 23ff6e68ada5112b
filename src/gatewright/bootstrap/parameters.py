"""Validates a harness's parameters: each must belong to the design or a testbench, with a value it can take."""

from collections.abc import Iterable

from msgspec import structs

from .. import hdl
from ..hdl.parameters import value_fault
from ..pack import Check, Harness, Pack, bench_of, design_of, narrowed
from ..tools import suggest


def check_parameters(harness: Harness, pack: Pack) -> None:
    """Raises InputError. A design that is not yet written is held to the parameters when it is checked."""
    shared, top = harness.settings.parameters, pack.evaluator.top
    if any(shared):
        of_top = [check for check in pack.all_checks if not check.design or check.design.top == top]
        if not of_top:
            raise harness.error("parameters", f"no check runs `{top}`, so these reach nothing. Give them to a check.")
        _check_sets(harness, narrowed(pack, of_top[0]), shared, None)
    for check in pack.all_checks:
        if check.parameters:
            _check_sets(harness, narrowed(pack, check), check.parameters, check)


def _check_sets(harness: Harness, pack: Pack, sets: Iterable[dict[str, str]], check: Check | None) -> None:
    if not pack.evaluator.top:
        raise harness.error("parameters", "there is no design to give the parameters to. Name its module with `top:`.")
    pack = structs.replace(pack, evaluator=structs.replace(pack.evaluator, parameters=()))
    design = design_of(pack, pack.start)
    pairs = dict.fromkeys(pair for values in sets for pair in values.items())
    if hdl.syntax_errors(design) or design.top not in hdl.names(design).modules:
        return
    owners = dict.fromkeys(hdl.parameter_names(design), design)
    interface = hdl.interface(structs.replace(design, parameters=tuple(dict(list(pairs)).items())))
    if not owners and not (interface and interface.ports):
        return
    if check and check.runs_testbench and check.files:
        bench = bench_of(pack, check.files, pack.start, getattr(check, "top", ""))
        bench = structs.replace(bench, top=bench.top or "".join(hdl.roots(bench)[:1]))
        owners = dict.fromkeys(hdl.parameter_names(bench), bench) | owners
    for name, value in pairs:
        if name not in owners:
            raise harness.error(name, f'`{design.top}` has no parameter "{name}".{suggest(name, owners)}')
        if fault := value_fault(owners[name], name, value):
            raise harness.error(value, f'"{value}" will not do for `{name}`: {fault}')
