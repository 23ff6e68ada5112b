"""Verilog source, read with pyslang: ports, diagnostics, and making a design safe to run."""

from .declare import declare_first
from .design import Design, Source, is_header, is_verilog
from .expand import expand, macros
from .interface import Clock, Direction, Interface, Port, Reset, interface, is_clock_name, unread_inputs
from .names import Names, names, onlookers, roots
from .parse import Diagnostic, elaborate, errors, parse, splice
from .remarks import without_remarks
from .seal import ENDED, RESERVED, Refusal, seal
from .wiring import Placement, contested_ports, driven_inputs, driving_lines, driving_roots, placements, together

__all__ = [
    "ENDED", "RESERVED", "Clock", "Design", "Diagnostic", "Direction", "Interface", "Names", "Placement", "Port",
    "Refusal", "Reset", "Source", "contested_ports", "declare_first", "driven_inputs", "driving_lines",
    "driving_roots", "elaborate", "errors", "expand", "interface", "is_clock_name", "is_header", "is_verilog",
    "macros", "names", "onlookers", "parse", "placements", "roots", "seal", "splice", "together", "unread_inputs",
    "without_remarks",
]  # fmt: skip
