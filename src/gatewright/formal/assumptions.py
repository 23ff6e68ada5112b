"""Input constraints: the user's `assume` expressions as logic in a transition system."""

import re
from collections.abc import Sequence

from ..hdl import Design, Refusal, errors, escaped, seal
from ..hdl.queries import packed_type
from ..netlist.circuit import Unmodelled, netlist
from ..netlist.logic import TRUE
from ..tools import InputError
from .portfolio import search
from .transition_system import TransitionSystem


def assumed(system: TransitionSystem, design: Design, expressions: Sequence[str], deadline: float) -> int:
    """Whether a step's inputs meet every expression. They do not constrain the reset at the start."""
    if not expressions:
        return TRUE
    inputs = [port.name for port in system.interface.inputs if not port.unpacked]
    ports = "".join(f"input wire {packed_type(design, name)} {escaped(name)}, " for name in inputs)
    allowed = TRUE
    for expression in expressions:
        text = " ".join(expression.split())
        source = f"`default_nettype none\nmodule assumption({ports}output wire \\holds? );"
        sealed = seal(Design.of(f"{source}\nassign \\holds? = |({text}\n);\nendmodule\n", "assumption"))
        faults = sealed.reasons if isinstance(sealed, Refusal) else errors(sealed)
        if faults or isinstance(sealed, Refusal) or re.search(r"[;`]", text):
            why = faults[0].message if faults else "it is not one expression"
            raise InputError(f'The assumption "{text}" is not a Verilog expression over the inputs: {why}.')
        circuit = netlist(sealed, ())
        if isinstance(circuit, Unmodelled):
            raise InputError(f'The assumption "{text}" cannot be used. {circuit.reason}')
        allowed = system.logic.both(allowed, system.add(circuit, system.chosen)[0]["holds?"][0][0])
    system.bad = allowed
    if search(system, deadline).proved:
        raise InputError("No input meets the assumptions, so they would make any claim true.")
    return allowed
