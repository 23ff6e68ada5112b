"""Verilog source: parsing and elaboration, ports and clocks, sealing, and edits. Only this package uses slang."""

from .assertions import without_passive_assertions
from .clocking import Basis, Clock, Clocking, Reset, is_clock_name, table_clocks
from .declaration_order import declare_first
from .design import Design, Grants, Source, is_header, is_verilog
from .expansion import expand, is_same_code, macros
from .grants import keywords_as_names
from .naming import Names, escaped, monitor_modules, names, roots, simulated_tops
from .parsing import (
    Diagnostic,
    errors,
    parameter_names,
    syntax_errors,
    type_overrides,
    with_defaults,
    with_types_written,
)
from .ports import Direction, Interface, Port, check_clocking, interface, unread_inputs
from .rewriter import with_member
from .sealing import ENDED, RESERVED, Refusal, grants_wanted, seal
from .wiring import Placement, contested_ports, driven_inputs, driving_lines, driving_roots, placements, together

__all__ = [
    "ENDED",
    "RESERVED",
    "Basis",
    "Clock",
    "Clocking",
    "Design",
    "Diagnostic",
    "Direction",
    "Grants",
    "Interface",
    "Names",
    "Placement",
    "Port",
    "Refusal",
    "Reset",
    "Source",
    "check_clocking",
    "contested_ports",
    "declare_first",
    "driven_inputs",
    "driving_lines",
    "driving_roots",
    "errors",
    "escaped",
    "expand",
    "grants_wanted",
    "interface",
    "is_clock_name",
    "is_header",
    "is_same_code",
    "is_verilog",
    "keywords_as_names",
    "macros",
    "monitor_modules",
    "names",
    "parameter_names",
    "placements",
    "roots",
    "seal",
    "simulated_tops",
    "syntax_errors",
    "table_clocks",
    "together",
    "type_overrides",
    "unread_inputs",
    "with_defaults",
    "with_member",
    "with_types_written",
    "without_passive_assertions",
]  # fmt: skip
