"""What a user says of a design's inputs: which are clocks and resets, and which values they may take."""

import re
from collections.abc import Sequence

from msgspec import structs

from ..hdl import Clock, Design, Interface, Refusal, Reset, elaborate, errors, seal
from ..netlist.circuit import Unmodelled, netlist
from ..netlist.logic import TRUE
from ..sim import escaped
from ..tools import InputError, suggest
from .portfolio import search
from .transition_system import Problem


def environment(face: Interface, clocks: Sequence[str] | None, resets: Sequence[str] | None) -> Interface:
    """The interface with the named clocks and resets in place of those that were found."""
    bits = [port.name for port in face.inputs if port.width == 1]
    levels = {name.removeprefix("!"): int(not name.startswith("!")) for name in resets or ()}
    for name in (*(clocks or ()), *levels):
        if name not in bits:
            raise InputError(f'`{face.top}` has no one-bit input "{name}" to be a clock or reset.{suggest(name, bits)}')
    found = {clock.name: clock for clock in face.clocks if clock.name not in levels}
    ticking = found if clocks is None else {name: found.get(name, Clock(name)) for name in clocks}
    resetting = face.resets if resets is None else [Reset(name, level) for name, level in levels.items()]
    return structs.replace(
        face, clocks=tuple(ticking.values()), resets=tuple(each for each in resetting if each.name not in ticking)
    )


def assumed(problem: Problem, design: Design, expressions: Sequence[str], deadline: float) -> int:
    """Whether a step's inputs meet every expression. They do not constrain the reset at the start."""
    if not expressions:
        return TRUE
    types = {each.name: each.type for each in elaborate(design).tops[0].body.portList}
    ranges = {port.name: types[port.name].getBitVectorRange() for port in problem.interface.inputs if not port.unpacked}
    ports = "".join(
        f"input wire {'signed' * types[name].isSigned} [{bits.left}:{bits.right}] {escaped(name)}, "
        for name, bits in ranges.items()
    )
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
        allowed = problem.logic.both(allowed, problem.add(circuit, problem.chosen)[0]["holds?"][0][0])
    problem.flag = allowed
    if search(problem, deadline).proved:
        raise InputError("No input meets the assumptions, so they would make any claim true.")
    return allowed
