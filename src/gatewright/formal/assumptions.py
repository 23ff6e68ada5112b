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


def mentions_outputs(design: Design, interface: Interface, expressions: Sequence[str]) -> bool:
    """Raises InputError for a bad expression."""
    inputs = {port.name for port in interface.inputs}
    return any(circuit.inputs.keys() - inputs for circuit in assumption_circuits(design, interface, expressions))


def assumed_of_ports(
    system: TransitionSystem, design: Design, expressions: Sequence[str], outputs: Mapping[str, Word], deadline: float
) -> int:
    """As `assumed`, with the design's `outputs` too. Those may be X, so only a result of 0 rules a step out."""
    circuits = assumption_circuits(design, system.interface, expressions)
    broken = system.logic.some(system.add(own, {**outputs, **system.chosen})[0][_RESULT][0][1] for own in circuits)
    allowed = system.logic.either(system.resetting, broken ^ 1)
    has_begun = system.before(system.before(system.resetting ^ 1))
    system.bad = system.logic.both(has_begun, system.ever(allowed ^ 1) ^ 1)
    if not search(system, deadline).witness:
        raise InputError("No run was found that meets the assumptions, so they could make any claim true.")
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
