"""What is too large to build at the level of bits. It is refused before time or memory is spent on it."""

from collections.abc import Collection

from pyslang import ast

from ..hdl import Design
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.semantics import wire_name
from ..hdl.parsing import elaborate, nodes
from .rtlil import CONSTANTS, Cell

MAX_VARIABLE_BITS = 1 << 18
MAX_PARTIAL_PRODUCTS = 1_000_000
_QUADRATIC = ("$mul", "$div", "$mod")


def refuse_large_variables(design: Design, memories: Collection[str] | None = ()) -> None:
    """Only one word counts of the `memories`, which are given by wire name. With None, any array may be one."""
    elaborated = elaborate(design)
    for symbol in nodes(elaborated.tops[0].body, ast.SymbolKind.Variable):
        declared = symbol.type.canonicalType
        is_whole = declared.isUnpackedArray and (memories is None or wire_name(symbol) in memories)
        if (declared.elementType if is_whole else declared).bitstreamWidth > MAX_VARIABLE_BITS:
            bits = declared.bitstreamWidth
            message = (
                f"`{symbol.name}` holds {bits:,} bits, and the limit for a netlist is {MAX_VARIABLE_BITS:,}. "
                "Make it smaller with a parameter."
            )
            raise UnmodelledError(elaborated.parsed.at(symbol.location, message))


def refuse_large_cell(cell: Cell) -> None:
    if cell.kind in _QUADRATIC:
        a, b = (len({bit for bit in cell.pins[pin] if bit >= len(CONSTANTS)}) for pin in "AB")
        if a * b > MAX_PARTIAL_PRODUCTS:
            raise UnmodelledError(
                f"A multiplier or divider has operands of {a} and {b} bits. "
                f"The limit for a netlist is a product of {MAX_PARTIAL_PRODUCTS:,}."
            )
