"""Constructs that Yosys refuses or misreads. Each is spelt another way, or refused by its name."""

import re
from collections import defaultdict
from collections.abc import Iterator

from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..hierarchy import everywhere
from ..parsing import Node, elaborate, nodes, parse
from ..rewriter import Replacement
from ..sealing import RESERVED

_Symbol = ast.SymbolKind
_PACKAGE = f"{RESERVED}bits"
_COUNTS = {"$countones": "", "$onehot": " == 1", "$onehot0": " <= 1"}
_SUPPLIES = {"supply0": "'0", "supply1": "'1"}
_WEAK_PRIMITIVES = ("pullup", "pulldown", "rnmos", "rpmos", "rcmos")


class UnmodelledError(Exception):
    """The design does something that a netlist cannot show."""


def unmodelled(design: Design, location: Node, construct: str) -> UnmodelledError:
    return UnmodelledError(str(parse(design).at(location, f"a netlist cannot model {construct}.")))


def respelt(design: Design) -> tuple[bytes, list[Replacement]]:
    """Text to put before a sealed design's first line, and changes to the rest. Raises UnmodelledError."""
    _refuse_strengths(design)
    prelude, counts = _bit_counts(design)
    return prelude.encode(), [*counts, *_delays(design), *_supplies(design), *_guards(design)]


def _refuse_strengths(design: Design) -> None:
    """In a netlist, all drivers are equally strong."""
    for each in everywhere(design, _Symbol.Net, _Symbol.ContinuousAssign, _Symbol.PrimitiveInstance):
        if each.kind == _Symbol.PrimitiveInstance and each.primitiveType.name in _WEAK_PRIMITIVES:
            raise unmodelled(design, each.location, f"the drive strength of `{each.primitiveType.name}`")
        if each.kind == _Symbol.Net and each.netType.name in ("tri0", "tri1", "trireg"):
            raise unmodelled(design, each.location, f"a `{each.netType.name}` net")
    for strength in nodes(parse(design).root, Kind.DriveStrength):
        words = (strength.strength0.rawText, strength.strength1.rawText)
        if not all(word.startswith("strong") for word in words):
            raise unmodelled(design, strength.sourceRange.start, f"the drive strengths `({', '.join(words)})`")


def _supplies(design: Design) -> Iterator[Replacement]:
    """A supply net that nothing else drives is a constant."""
    nets = [each for each in everywhere(design, _Symbol.Net) if each.netType.name in _SUPPLIES]
    plain = set()
    for declaration in nodes(parse(design).root, Kind.NetDeclaration) if nets else ():
        if level := _SUPPLIES.get(declaration.netType.rawText):
            yield declaration.netType, "wire"
            for each in nodes(declaration, Kind.Declarator):
                if not each.initializer and not len(each.dimensions):
                    plain.add(each.name.location)
                    yield each.name, f"{each.name.rawText} = {level}"
    for net in nets:
        if net.location not in plain or elaborate(design).drivers(net):
            raise unmodelled(design, net.location, f"a `{net.netType.name}` net that is driven, an array or a port")


def _guards(design: Design) -> Iterator[Replacement]:
    """`always @(posedge clock iff enable)` becomes `always @(posedge clock) if (enable)`."""
    for block in everywhere(design, _Symbol.ProceduralBlock):
        if block.body.kind != ast.StatementKind.Timed:
            continue
        timing = block.body.timing
        for clause in nodes(timing.syntax, Kind.IffEventClause):
            if timing.kind != ast.TimingControlKind.SignalEvent or timing.edge.name not in ("PosEdge", "NegEdge"):
                raise unmodelled(design, clause.iff.location, "`iff` in an event list that is not one edge")
            yield clause.iff, ") if ("


def _bit_counts(design: Design) -> tuple[str, list[Replacement]]:
    """Yosys has only `$countones`, and makes it X if any bit is. A function first clears each bit that is not 1."""
    if not any(re.search(rb"\$(countones|onehot|isunknown)", each.data) for each in design.sources):
        return "", []
    calls = [
        each
        for each in everywhere(design, ast.ExpressionKind.Call)
        if each.subroutineName in (*_COUNTS, "$isunknown") and each.arguments[0].type.isIntegral
    ]
    widths: dict[Node, int] = defaultdict(int)
    sites = [(each, nodes(each.syntax, Kind.InvocationExpression)[0]) for each in calls]
    for call, syntax in sites:  # instances of one module can differ in width
        widths[syntax.sourceRange.start] = max(widths[syntax.sourceRange.start], call.arguments[0].type.bitWidth)
    changes: list[Replacement] = []
    for call, syntax in sites:
        before, after = "(^", ") === 1'bx)"
        if call.subroutineName in _COUNTS:
            before = f"($countones({_PACKAGE}::ones{widths[syntax.sourceRange.start]}($unsigned"
            after = f"))){_COUNTS[call.subroutineName]})"
        changes += [(syntax.left, before), (syntax.arguments.closeParen, after)]
    functions = "".join(
        f"function automatic logic [{width - 1}:0] ones{width}(input logic [{width - 1}:0] bits); "
        f"for (int i = 0; i < {width}; i++) ones{width}[i] = bits[i] === 1'b1; endfunction "
        for width in sorted(set(widths.values()))
    )
    return f"package {_PACKAGE}; {functions}endpackage ", changes


def _delays(design: Design) -> Iterator[Replacement]:
    """The customary unit delay does not change the value that a signal settles at. Any other may."""
    root = parse(design).root
    delays = {each.getFirstToken().location for each in nodes(root, Kind.DelayControl, Kind.Delay3)}
    if not delays:
        return
    timings = [each.delay for each in everywhere(design, _Symbol.ContinuousAssign)]
    timings += [each.timingControl for each in everywhere(design, ast.ExpressionKind.Assignment)]
    long = {each.sourceRange.start for each in timings if each and not _is_short(design, each)}
    for node in nodes(root, Kind.NonblockingAssignmentExpression, Kind.ContinuousAssign):
        delay = node.delay if node.kind == Kind.ContinuousAssign else getattr(node.right, "timing", None)
        if delay is not None and (place := delay.getFirstToken().location) in delays and place not in long:
            delays.remove(place)
            yield delay, ""
    if delays:
        raise unmodelled(design, min(delays, key=lambda location: location.offset), "this delay")


def _is_short(design: Design, timing: Node) -> bool:
    """Whether it is a constant of at most one time unit."""
    context = ast.EvalContext(elaborate(design).tops[0].body)
    parts = (getattr(timing, name, None) for name in ("expr", "expr1", "expr2", "expr3"))
    values = [each.eval(context).convertToReal().value for each in parts if each is not None]
    return all(isinstance(each, float) and 0 <= each <= 1 for each in values)
