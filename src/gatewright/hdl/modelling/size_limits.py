"""Variables that are too large to bit-blast. They are refused before time or memory is spent on them."""

from collections.abc import Collection

from pyslang import ast

from ..design import Design
from ..parsing import elaborate, nodes
from .constructs import UnmodelledError
from .semantics import wire_name

MAX_VARIABLE_BITS = 1 << 18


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
