"""Arithmetic that is too large to bit-blast. It is refused before time or memory is spent on it."""

from ..hdl.modelling.constructs import UnmodelledError
from .rtlil import CONSTANTS, Cell

MAX_PARTIAL_PRODUCTS = 1_000_000
_QUADRATIC = ("$mul", "$div", "$mod")


def refuse_large_cell(cell: Cell) -> None:
    if cell.kind in _QUADRATIC:
        a, b = (len({bit for bit in cell.pins[pin] if bit >= len(CONSTANTS)}) for pin in "AB")
        if a * b > MAX_PARTIAL_PRODUCTS:
            raise UnmodelledError(
                f"A multiplier or divider has operands of {a} and {b} bits. "
                f"The limit for a netlist is a product of {MAX_PARTIAL_PRODUCTS:,}."
            )
