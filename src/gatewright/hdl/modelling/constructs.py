"""Constructs that Yosys refuses or misreads. Each is rewritten to an equivalent, or refused by name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..hierarchy import NAMES, design_nodes
from ..parsing import Node, SourceError, elaborate, nodes, parse
from ..rewriter import Replacement
from ..sealing import RESERVED

_Symbol = ast.SymbolKind
_PACKAGE = f"{RESERVED}bits"
_COUNTS = {"$countones": "", "$onehot": " == 1", "$onehot0": " <= 1"}
_SUPPLIES = {"supply0": "'0", "supply1": "'1"}


class UnmodelledError(SourceError):
    """The design does something that a netlist cannot show."""


def unmodelled(design: Design, location: Node, construct: str) -> UnmodelledError:
    return UnmodelledError(parse(design).at(location, f"a netlist cannot model {construct}."))


def construct_rewrites(design: Design) -> tuple[bytes, list[Replacement]]:
    """Text to put before a sealed design's first line, and changes to the rest. Raises UnmodelledError."""
    _refuse_strengths(design)
    prelude, counts = _bit_counts(design)
    return prelude.encode(), [*counts, *_supplies(design), *_guards(design), *_unread_initialisers(design)]


def _refuse_strengths(design: Design) -> None:
    """In a netlist, all drivers are equally strong."""
    for strength in nodes(parse(design).root, Kind.DriveStrength):
        words = (strength.strength0.rawText, strength.strength1.rawText)
        if not all(word.startswith("strong") for word in words):
            raise unmodelled(design, strength.sourceRange.start, f"the drive strengths `({', '.join(words)})`")


def _supplies(design: Design) -> Iterator[Replacement]:
    """A supply net that nothing else drives is a constant."""
    nets = [net for net in design_nodes(design, _Symbol.Net) if net.netType.name in _SUPPLIES]
    plain = set()
    for declaration in nodes(parse(design).root, Kind.NetDeclaration) if nets else ():
        if level := _SUPPLIES.get(declaration.netType.rawText):
            yield declaration.netType, "wire"
            for declarator in nodes(declaration, Kind.Declarator):
                if not declarator.initializer and not len(declarator.dimensions):
                    plain.add(declarator.name.location)
                    yield declarator.name, f"{declarator.name.rawText} = {level}"
    for net in nets:
        if net.location not in plain or elaborate(design).drivers(net):
            raise unmodelled(design, net.location, f"a `{net.netType.name}` net that is driven, an array or a port")


def _guards(design: Design) -> Iterator[Replacement]:
    """`always @(posedge clock iff enable)` becomes `always @(posedge clock) if (enable)`."""
    for block in design_nodes(design, _Symbol.ProceduralBlock):
        if block.body.kind != ast.StatementKind.Timed:
            continue
        timing = block.body.timing
        for clause in nodes(timing.syntax, Kind.IffEventClause):
            if timing.kind != ast.TimingControlKind.SignalEvent or timing.edge.name not in ("PosEdge", "NegEdge"):
                raise unmodelled(design, clause.iff.location, "`iff` in an event list that is not one edge")
            yield clause.iff, ") if ("


def _unread_initialisers(design: Design) -> Iterator[Replacement]:
    """`logic unused = a & b;` quiets a linter. Yosys refuses any initial value that reads a net."""
    sinks = {
        variable.location: variable
        for variable in design_nodes(design, _Symbol.Variable)
        if variable.initializer and _only_reads_signals(variable.initializer)
    }
    if sinks:
        used = {name.symbol.location for name in design_nodes(design, *NAMES)}
        ports = design_nodes(design, _Symbol.Port, _Symbol.ModportPort)
        used |= {port.internalSymbol.location for port in ports if port.internalSymbol}
        yield from ((sink.syntax.initializer, "") for location, sink in sinks.items() if location not in used)


def _only_reads_signals(value: Node) -> bool:
    kind = ast.ExpressionKind
    steps = any("crement" in operation.op.name for operation in nodes(value, kind.UnaryOp))
    reads = any(name.symbol.kind in (_Symbol.Net, _Symbol.Variable) for name in nodes(value, *NAMES))
    return reads and not steps and not nodes(value, kind.Call, kind.Assignment)


def _bit_counts(design: Design) -> tuple[str, list[Replacement]]:
    """Yosys has only `$countones`, and makes it X if any bit is. A function first clears each bit that is not 1."""
    if not any(re.search(rb"\$(countones|onehot|isunknown)", source.data) for source in design.sources):
        return "", []
    calls = [
        call
        for call in design_nodes(design, ast.ExpressionKind.Call)
        if call.subroutineName in (*_COUNTS, "$isunknown") and call.arguments[0].type.isIntegral
    ]
    widths: dict[Node, int] = defaultdict(int)
    sites = [(call, nodes(call.syntax, Kind.InvocationExpression)[0]) for call in calls]
    for call, syntax in sites:  # instances of one module can differ in width
        widths[syntax.sourceRange.start] = max(widths[syntax.sourceRange.start], call.arguments[0].type.bitWidth)
    changes: list[Replacement] = []
    for call, syntax in sites:
        before, after = "(^", ") === 1'bx)"
        if call.subroutineName in _COUNTS:
            before = f"($countones({_PACKAGE}::ones{widths[syntax.sourceRange.start]}($unsigned"
            after = f"))){_COUNTS[call.subroutineName]})"
        changes += [(syntax.left, before), (syntax.arguments.closeParen, after)]
    return clearing_package(_PACKAGE, widths.values()), changes


def clearing_package(name: str, widths: Iterable[int]) -> str:
    """One line that declares, for each width, a function `onesWIDTH` that clears each bit that is not 1."""
    functions = "".join(
        f"function automatic logic [{width - 1}:0] ones{width}(input logic [{width - 1}:0] bits); "
        f"for (int i = 0; i < {width}; i++) ones{width}[i] = bits[i] === 1'b1; endfunction "
        for width in sorted(set(widths))
    )
    return f"package {name}; {functions}endpackage "
