"""Facts about a design's modules and signals, as plain values for the packages that do not use slang."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..tools import InputError, suggest
from .design import Design
from .parsing import elaborate, nodes, parse


class ModuleExtent(Struct, frozen=True):
    """Where a module is declared, and how often the design instantiates it."""

    name: str
    path: str
    first_line: int
    last_line: int
    instances: int


def module_extents(design: Design) -> list[ModuleExtent]:
    parsed = parse(design)
    instances = Counter(instance.body.name for instance in nodes(elaborate(design).tops[0], ast.SymbolKind.Instance))
    extents = []
    for module in nodes(parsed.root, Kind.ModuleDeclaration):
        first, last = (parsed.at(token.location, "") for token in (module.getFirstToken(), module.getLastToken()))
        name = module.header.name.valueText
        extents.append(ModuleExtent(name, first.path, first.line, last.line, instances[name]))
    return extents


def modules_outside_top(design: Design) -> dict[str, list[str]]:
    """The words of each module that the top does not reach."""
    reached = {design.top, *(module.name for module in module_extents(design) if module.instances)}
    declared = {node.header.name.valueText: node for node in nodes(parse(design).root, Kind.ModuleDeclaration)}
    return {name: str(node).split() for name, node in declared.items() if name not in reached}


def delay_only_block(design: Design) -> str:
    """The `path:line` of the first block that waits on delays and on no event, or "" if there is none."""
    parsed = parse(design)
    events = (Kind.EventControl, Kind.EventControlWithExpression, Kind.ImplicitEventControl)
    for block in nodes(parsed.root, Kind.AlwaysBlock, Kind.ForeverStatement):
        if nodes(block, Kind.DelayControl) and not nodes(block, *events):
            return parsed.where(block.getFirstToken().location)
    return ""


def packed_type(design: Design, port: str) -> str:
    """The signing and range of one of the top module's ports, such as `signed [7:0]`."""
    declared = next(symbol.type for symbol in elaborate(design).tops[0].body.portList if symbol.name == port)
    bits = declared.getBitVectorRange()
    return f"{'signed ' if declared.isSigned else ''}[{bits.left}:{bits.right}]"


def lacking_names(design: Design, names: Iterable[str]) -> list[str]:
    """Those of the names that the top module does not declare."""
    body = elaborate(design).tops[0].body
    return [name for name in names if body.find(name) is None]


def signal_width(design: Design, name: str) -> int:
    """The width of a signal below the top module. Raises InputError unless `name` is a plain path to one."""
    path = re.fullmatch(r"((?:[A-Za-z_]\w*(?:\[\d+\])?\.)*[A-Za-z_]\w*)(\[\d+\])?", name, re.ASCII)
    body = elaborate(design).tops[0].body
    symbol = body.lookupName(path[1]) if path else None
    if path is None or symbol is None or not symbol.isValue:
        known = [member.name for member in body if member.isValue]
        raise InputError(f"There is no signal `{name}`.{suggest(name, known)}")
    kind = symbol.type.canonicalType
    if path[2] and not kind.isUnpackedArray:
        return 1
    if not (width := (kind.elementType if path[2] else kind).bitWidth):
        raise InputError(f"`{name}` is not a vector. For a memory, name one word, as in `{name}[0]`.")
    return int(width)
