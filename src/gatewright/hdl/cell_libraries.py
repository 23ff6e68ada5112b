"""Cell libraries in a design: using only the cells that a netlist needs, and naming Yosys's own cells legally."""

import re
from collections.abc import Collection

from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Node, nodes, parse, syntax_errors
from .rewriter import Rewriter

YOSYS_CELL = re.compile(rb"\\\$(_[A-Z0-9]+(?:_[NP01]+)?_)(?=\s)")
"""The type of one of Yosys's gate-level cells, as `write_verilog -noexpr` spells it."""
_DEFINITIONS = (Kind.ModuleDeclaration, Kind.UdpDeclaration)


def with_plain_cell_names(text: bytes) -> bytes:
    """No design may have a name that starts with `$`. Each byte keeps its offset."""
    return YOSYS_CELL.sub(rb"ys\1", text)


def without_unused_cells(design: Design, own: Collection[str]) -> Design:
    """As a simulator reads a library: of a file with `celldefine, only the cells that other files need count.

    Lines are kept, and the `own` files whole. Libraries are large, and have faults in cells that nobody uses.
    """
    libraries = {source.path for source in design.sources if b"`celldefine" in source.data}.difference(own)
    if not libraries:
        return design
    parsed, rewriter = parse(design), Rewriter(design)
    cells: dict[str, list[Node]] = {}
    needed = []
    for member in parsed.root.members:
        is_library = parsed.at(member.sourceRange.start, "").path in libraries
        if is_library and member.kind in _DEFINITIONS:
            name = member.header.name if member.kind == Kind.ModuleDeclaration else member.name
            cells.setdefault(name.valueText, []).append(member)
        elif is_library and member.kind == Kind.DataDeclaration and member.semi.isMissing:
            rewriter.replace_all([(member.type, "")])  # a label after `endif, which is not a comment
        elif not is_library:
            needed.append(member)
    for user in needed:  # the list grows
        for use in nodes(user, Kind.HierarchyInstantiation, Kind.PrimitiveInstantiation):
            needed += cells.pop(use.type.valueText, ())
    rewriter.replace_all((member, "") for members in cells.values() for member in members)
    pruned = rewriter.applied()
    return design if syntax_errors(pruned) else pruned
