"""Input constraints: the user's `assume` expressions as logic in a transition system."""

import re
from collections.abc import Mapping, Sequence

from msgspec import structs

from ..hdl import Design, Interface, Refusal, errors, escaped, seal, unread_inputs
from ..hdl.queries import packed_type
from ..netlist.circuit import Circuit, Unmodelled, netlist
from ..netlist.words import Word
from ..tools import InputError
from .portfolio import search
from .transition_system import TransitionSystem

_RESULT = "holds?"


def assumed(system: TransitionSystem, design: Design, expressions: Sequence[str], deadline: float) -> int:
    """Whether a step's inputs meet every expression. They do not constrain the reset at the start."""
    inputs = structs.replace(system.interface, ports=system.interface.inputs)
    system.bad = allowed = holds(system, assumption_circuits(design, inputs, expressions), system.chosen)
    if expressions and search(system, deadline).proved:
        raise InputError("No input meets the assumptions, so they would make any claim true.")
    return allowed


def holds(system: TransitionSystem, assumptions: Sequence[Circuit], ports: Mapping[str, Word]) -> int:
    """Whether every assumption is true of these values."""
    return system.logic.every(system.add(circuit, ports)[0][_RESULT][0][0] for circuit in assumptions)


def assumption_circuits(design: Design, interface: Interface, expressions: Sequence[str]) -> list[Circuit]:
    """A circuit for each expression, whose inputs are the ports that it mentions. Raises InputError for a bad one."""
    names = [port.name for port in interface.ports if not port.unpacked] if expressions else []
    ports = "".join(f"input wire {packed_type(design, name)} {escaped(name)}, " for name in names)
    subject = "inputs" if interface.ports == interface.inputs else "ports"
    circuits = []
    for expression in expressions:
        text = " ".join(expression.split())
        source = f"`default_nettype none\nmodule assumption({ports}output wire {escaped(_RESULT)});"
        sealed = seal(Design.of(f"{source}\nassign {escaped(_RESULT)} = |({text}\n);\nendmodule\n", "assumption"))
        faults = sealed.reasons if isinstance(sealed, Refusal) else errors(sealed)
        if faults or isinstance(sealed, Refusal) or re.search(r"[;`]", text):
            why = faults[0].message if faults else "it is not one expression"
            raise InputError(f'The assumption "{text}" is not a Verilog expression over the {subject}: {why}.')
        circuit = netlist(sealed, ())
        if isinstance(circuit, Unmodelled):
            raise InputError(f'The assumption "{text}" cannot be used. {circuit.reason}')
        unread = unread_inputs(sealed)
        mentioned = {name: word for name, word in circuit.inputs.items() if name not in unread}
        circuits.append(structs.replace(circuit, inputs=mentioned))
    return circuits
