"""Black boxes for modules that have no source, such as a vendor's primitives, declared from their instances."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind

from .design import Design, Source
from .hierarchy import live_nodes
from .naming import escaped
from .parsing import Elaborated, Node, errors, nodes
from .scanning import code

_PATH = "modules_with_no_source.sv"
_SHARED_NETS = re.compile(
    rb"\b(inout|w(and|or)|tri(and|or|reg|[01])|pull(up|down)|(buf|not)if[01]|r?[cnp]mos|r?tran(if[01])?)\b"
    rb"|\b(weak|pull|highz)[01]\b|'[sS]?[bBoOhHdD]?\s*[\da-fA-FxX_]*[zZ]"
)
"""Where a net can have two drivers, having one does not show that a pin only reads it."""
_SIGNALS = (ast.SymbolKind.Net, ast.SymbolKind.Variable)
_Bits = tuple[str, int, int]
"""A signal's path, and the first and last of some of its bits."""


class _UnclearError(Exception):
    """The instances do not show what a module's pins are."""


def with_black_boxes(versions: Sequence[Design]) -> list[Design]:
    """The versions with black boxes, if all lack the same modules, and all then compile. Otherwise with none."""
    bare = [
        structs.replace(design, sources=tuple(source for source in design.sources if source.path != _PATH))
        for design in versions
    ]
    if not all(any(fault.code == "UnknownModule" for fault in errors(design)) for design in bare):
        return bare
    try:
        boxes = list(map(_declarations, bare))
    except _UnclearError:
        return bare
    whole = [
        structs.replace(design, sources=(*design.sources, Source(_PATH, "".join(own.values()).encode())))
        for design, own in zip(bare, boxes, strict=True)
    ]
    return whole if all(own.keys() == boxes[0].keys() for own in boxes) and not any(map(errors, whole)) else bare


def _declarations(design: Design) -> dict[str, str]:
    """By module. A pin is as wide as what it is connected to, and is an output if nothing else drives that."""
    elaborated = Elaborated(design, ignore_unknown=True)
    if (
        elaborated.errors
        or not elaborated.tops
        or any(_SHARED_NETS.search(code(data)) for data in design.files.values())
    ):
        raise _UnclearError
    parameters: dict[str, dict[str, None]] = defaultdict(dict)
    pins: dict[str, dict[str, str]] = defaultdict(dict)
    driven: list[_Bits] = []
    for instance in live_nodes(elaborated.tops[0].body, ast.SymbolKind.UninstantiatedDef):
        syntax, own = instance.syntax, pins[instance.definitionName]
        unnamed = SyntaxKind.OrderedPortConnection, SyntaxKind.WildcardPortConnection, SyntaxKind.OrderedParamAssignment
        if nodes(syntax.parent, *unnamed) or not syntax.decl or len(syntax.decl.dimensions):
            raise _UnclearError
        given = nodes(syntax.parent, SyntaxKind.NamedParamAssignment)
        parameters[instance.definitionName] |= dict.fromkeys(assignment.name.valueText for assignment in given)
        for name, connection in zip(instance.portNames, instance.portConnections, strict=True):
            kind = _pin(elaborated, instance, connection, driven)
            if kind and own.get(name, "") not in ("", kind):
                raise _UnclearError
            own[name] = kind or own.get(name, "")
    return {module: _module(module, list(parameters[module]), own) for module, own in pins.items()}


def _pin(elaborated: Elaborated, instance: Node, connection: Node, driven: list[_Bits]) -> str:
    """Its direction and range, or nothing if it is left open. The first pin on a net with no driver drives it."""
    if connection.kind != ast.AssertionExprKind.Simple:
        raise _UnclearError
    expression = connection.expr
    if expression.kind == ast.ExpressionKind.EmptyArgument:
        return ""
    if not expression.type.isIntegral:
        raise _UnclearError
    is_free = set[bool]()
    for part in _parts(expression):
        path = ast.ValuePath(part, ast.EvalContext(instance))
        signal = path.rootSymbol
        if signal is None or signal.kind not in _SIGNALS or signal.initializer or not path.isFullyStatic:
            is_free.add(False)
            continue
        name, (first, last) = signal.hierarchicalPath, path.lspBounds
        taken = [driver.bounds for driver in elaborated.drivers(signal)] + [
            bits[1:] for bits in driven if bits[0] == name
        ]
        is_free |= {not any(low <= bit <= high for low, high in taken) for bit in range(first, last + 1)}
        driven.append((name, first, last))
    if len(is_free) != 1:
        raise _UnclearError
    return f"{'output' if is_free.pop() else 'input'} wire [{expression.type.bitWidth - 1}:0]"


def _parts(expression: Node) -> Iterator[Node]:
    if expression.kind != ast.ExpressionKind.Concatenation:
        yield expression
    else:
        for operand in expression.operands:
            yield from _parts(operand)


def _module(name: str, parameters: Sequence[str], pins: dict[str, str]) -> str:
    declared = ", ".join(f'parameter {escaped(each)} = "its own default"' for each in parameters)
    header = f"#({declared}) " if parameters else ""
    ports = ", ".join(f"{kind or 'output wire'} {escaped(pin)}" for pin, kind in pins.items())
    return f"(* blackbox *) module {escaped(name)} {header}({ports});\nendmodule\n"
