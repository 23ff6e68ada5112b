"""Which arrays a netlist may keep whole, as memories."""

from collections.abc import Collection

from pyslang import ast

from ..design import Design
from ..hierarchy import NAMES, design_nodes
from .constructs import unmodelled
from .execution import evaluator
from .semantics import wire_name

_INTEGER_BITS = 32


def largest_array(design: Design) -> int:
    """Its size in bits, or 0 if no variable is an unpacked array."""
    types = (variable.type for variable in design_nodes(design, ast.SymbolKind.Variable))
    return max((int(declared.bitstreamWidth) for declared in types if declared.isUnpackedArray), default=0)


def array_ranges(design: Design) -> dict[str, tuple[int, int]]:
    """By wire name, the left and right bounds of each unpacked array."""
    arrays = (variable for variable in design_nodes(design, ast.SymbolKind.Variable) if variable.type.isUnpackedArray)
    return {wire_name(array): (array.type.fixedRange.left, array.type.fixedRange.right) for array in arrays}


def refuse_inexact_memories(design: Design, memories: Collection[str]) -> None:
    """Yosys's `memories` start as X and take an index as unsigned. Raises UnmodelledError where that is wrong."""
    constant = evaluator(design)
    for select in design_nodes(design, ast.ExpressionKind.ElementSelect):
        if select.value.kind not in NAMES or wire_name(select.value.symbol) not in memories:
            continue
        index = select.selector
        if not select.type.isFourState:
            raise unmodelled(design, select.sourceRange.start, "a two-state array as a memory")
        if index.type.isSigned and index.type.bitWidth < _INTEGER_BITS and constant(index) is None:
            raise unmodelled(design, select.sourceRange.start, "a short signed index into a memory")
