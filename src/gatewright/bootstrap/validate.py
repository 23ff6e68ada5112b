"""The mistakes in a harness that show only once its files are read."""

import re

from msgspec import structs

from .. import hdl
from ..hdl import Design, Direction, Interface
from ..pack import (
    AnyCheck,
    Equivalent,
    Harness,
    Pack,
    Simulate,
    Vectors,
    assemble,
    bench_of,
    is_aside,
    key,
    predicate,
    read_table,
)
from ..tools import InputError, suggest


def check_names(harness: Harness, pack: Pack) -> None:
    """Every check and metric that `accept`, an objective or a proxy names is there to be measured."""
    settings = harness.settings
    checks = {key(check.name): check for check in pack.evaluator.checks}
    texts = [(settings.accept, pack.acceptance.predicate)]
    metrics = (*settings.minimize, *settings.maximize, *(check.proxy for check in checks.values() if check.proxy))
    texts += [(metric, f"{metric} > 0") for metric in metrics]
    for written, text in texts:
        try:
            uses = predicate(text).uses
        except ValueError as error:
            raise harness.error(written, f'"{written}" will not do: {error}.') from error
        for name, metric in uses:
            if name not in checks:
                is_hidden = any(key(check.name) == name for check in pack.evaluator.hidden)
                fix = " It is hidden, and hidden checks must always pass." if is_hidden else suggest(name, checks)
                raise harness.error(written, f'there is no visible check "{name}".{fix}')
            if metric and not checks[name].has_metric(metric):
                known = (*checks[name].metrics, *getattr(checks[name], "measure", ()))
                fix = " It needs a `liberty` file." if (checks[name].kind, metric) == ("synthesize", "delay") else ""
                raise harness.error(written, f'"{name}" has no metric "{metric}".{fix or suggest(metric, known)}')


def check_ports(harness: Harness, face: Interface) -> None:
    settings = harness.settings
    for name in settings.parameters:
        if name not in face.parameters:
            raise harness.error(name, f'`{face.top}` has no parameter "{name}".{suggest(name, face.parameters)}')
    ports = [port.name for port in face.inputs]
    for name in (*settings.clock, *settings.reset):
        if name.lstrip("!~") not in ports and not re.search(rf"\b{re.escape(name.lstrip('!~'))}\b", harness.goal):
            raise harness.error(name, f'`{face.top}` has no input "{name}".{suggest(name, ports)}')


def settled(check: AnyCheck, harness: Harness, pack: Pack, design: Design, face: Interface | None) -> AnyCheck:
    """The check with what the starting files settle written in, so that no candidate can change it."""
    if isinstance(check, Simulate):
        return _simulate(check, harness, pack, design)
    if isinstance(check, Vectors):
        return _vectors(check, harness, pack, face or _reference_interface(pack))
    return check


def _simulate(check: Simulate, harness: Harness, pack: Pack, design: Design) -> Simulate:
    if any(map(pack.is_testbench, check.files)):
        return check
    bench = bench_of(pack, check.files, pack.start)
    found, top = hdl.names(bench), pack.evaluator.top
    if top in found.modules:
        raise harness.error(
            "simulate", f"the testbench's files define `{top}` themselves, so the design would not be tested."
        )
    if not hdl.parse(bench).errors and not found.instantiated & {top, *hdl.names(design).modules}:
        fix = suggest(top, found.instantiated - set(found.modules)).replace("Did you mean", "Is `top`")
        raise harness.error("simulate", f"the testbench does not instantiate `{top}`, so it would test nothing.{fix}")
    if check.top and check.top not in found.modules:
        raise harness.error(check.top, f'the testbench has no module "{check.top}".{suggest(check.top, found.modules)}')
    roots = hdl.roots(bench)
    if not check.top and len(roots) > 1:
        driving = hdl.driving_roots(bench, _or_stub(design))
        if len(driving) != 1:
            raise harness.error(
                "simulate",
                f"the testbench's top could be {' or '.join(driving or roots)}. Name it with `top:`.",
            )
        roots = tuple(driving)
    return structs.replace(check, top=check.top or "".join(roots[:1]))


def _or_stub(design: Design) -> Design:
    return (
        design if design.top in hdl.names(design).modules else Design.of(f"module {design.top}; endmodule", design.top)
    )


def _reference_interface(pack: Pack) -> Interface | None:
    for check in pack.all_checks:
        if isinstance(check, Equivalent):
            reference = assemble(pack, {path: pack.files[path] for path in check.files})
            return hdl.interface(structs.replace(reference, top="".join(hdl.roots(reference)[:1])))
    return None


def _vectors(check: Vectors, harness: Harness, pack: Pack, face: Interface | None) -> Vectors:
    ports = {port.name: port for port in face.ports} if face else {}
    clocks = {*pack.evaluator.clocks, *(clock.name for clock in (face.clocks if face else ()))}
    inputs, outputs = list(check.inputs), list(check.outputs)
    for path in (path for path in check.files if not pack.is_testbench(path)):
        table = read_table(path, pack.files[path])
        where = f"{path}:{table.header_line}"
        columns = {table.column(name, ports): port for name, port in ports.items()}
        spare = [name for name in ports if not table.column(name, ports)]
        for name, cells in table.columns.items():
            mention = re.search(rf"(?i)\b{re.escape(name)}\b", harness.goal)
            port = columns.get(name)
            is_clock = port.name in clocks and hdl.is_clock_name(name) if port else name.lower() in ("clk", "clock")
            if is_clock and {0, 1} <= set(cells):
                fix = "Keep one row for each cycle, and drop the column."
                raise InputError(f'{where}: "{name}" changes from row to row, but a row is a whole clock cycle. {fix}')
            if port:
                (inputs if port.direction == Direction.INPUT else outputs).append(name)
            elif ports and not mention and not is_aside(name):
                raise InputError(f'{where}: "{name}" is not a port of `{pack.evaluator.top}`.{suggest(name, spare)}')
            elif re.search(
                rf"(?im)^\W*output\s+(?:(?:logic|reg|wire|signed)\s+|\[.*?\]\s*)*`?{re.escape(name)}\b", harness.goal
            ):
                outputs.append(name)
        for name in spare:
            if ports[name].direction == Direction.INPUT and name not in clocks:
                raise InputError(f'{where}: the input "{name}" has no column. Add one, or name it under `clock`.')
    named = set(check.outputs)
    return structs.replace(
        check,
        inputs=tuple(dict.fromkeys(name for name in inputs if name not in named)),
        outputs=tuple(dict.fromkeys(outputs)),
    )
