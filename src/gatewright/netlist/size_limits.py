"""What is too large to build at the level of bits. It is refused before time or memory is spent on it."""

from pyslang import ast

from ..hdl import Design
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.parsing import elaborate, nodes
from .rtlil import CONSTANTS, Cell

MAX_VARIABLE_BITS = 1 << 18
MAX_PARTIAL_PRODUCTS = 1_000_000
_QUADRATIC = ("$mul", "$div", "$mod")


def refuse_large_variables(design: Design) -> None:
    elaborated = elaborate(design)
    for symbol in nodes(elaborated.tops[0].body, ast.SymbolKind.Variable):
        if (bits := symbol.type.bitstreamWidth) > MAX_VARIABLE_BITS:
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
