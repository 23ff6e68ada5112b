"""The netlist that assertions need: with signals inside the design as outputs, and undriven ones as inputs."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import structs

from .. import hdl
from ..hdl import RESERVED, Design, Diagnostic, Direction, Port
from ..hdl.modelling.constructs import UnmodelledError
from ..sim import Waves
from .circuit import Circuit, circuit_of
from .frontend import read
from .logic import FALSE, TRUE, Copy
from .rtlil import ANY, ONE, Cell, Module
from .simulation import simulate

EdgeOf = tuple[str, int, bool]
"""A signal's path, one of its bits, and whether the edge is the rising one."""
POWER_UP = f"{RESERVED}power_up"
_RESET_CYCLES = 3


def probed(
    design: Design,
    *,
    clocks: tuple[str, ...],
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    edges: Mapping[str, EdgeOf],
    seconds: float,
) -> Circuit:
    """The ports are named by their paths below the top. Each edge becomes a claim that is reached when it occurs.

    `needs_reset` says whether a reset gives a value to a register that powers up with none. Raises UnmodelledError.
    """
    interface = hdl.interface(design)
    assert interface, "it has been elaborated"
    reading = read(design, (), seconds, assertions=True)
    module = reading.module
    for port in (*interface.ports, *inputs, *outputs):
        if not port.width or len(module.wires.get(f"\\{port.name}", ())) != port.width:
            raise UnmodelledError(
                Diagnostic("", 0, f"Yosys does not keep `{port.name}` as plain bits.", symbol=port.name)
            )
    _disconnect(module, {bit for port in inputs for bit in module.wires[f"\\{port.name}"]})
    for name, (path, bit, rising) in edges.items():
        pins = {"TRG": [module.wires[f"\\{path}"][bit]], "EN": [ONE], "A": [ONE]}
        module.cells.append(Cell("$edge", name, "", {"TRG_ENABLE": "1", "TRG_POLARITY": str(int(rising))}, pins))
    for wire, bits in module.wires.items():
        if f"{RESERVED}past" in wire:  # still X, but no reason for a reset
            module.starts |= dict.fromkeys(bits, ANY)
    driven = (*interface.ports, *inputs)
    circuit = circuit_of(reading, structs.replace(interface, ports=(*driven, *outputs)), clocks, ())
    needs_reset = interface.clocking.demands_reset or _reset_initialises(circuit)
    return structs.replace(circuit, interface=structs.replace(circuit.interface, ports=driven), needs_reset=needs_reset)


def with_free_power_up(circuit: Circuit, claims: Collection[str]) -> Circuit:
    """The registers that would make these claims X in the first step start as a new input, POWER_UP, says."""
    logic, rails = circuit.logic, {rail for pair in circuit.unset for rail in pair}
    first_step = Copy(logic, {register: FALSE for register in circuit.registers if register not in rails})
    read = logic.cone(first_step.all([rail for name, bit in circuit.claims if name in claims for rail in bit]))
    freed = [pair for pair in circuit.unset if any(rail >> 1 in read for rail in pair)]
    if not freed:
        return circuit
    started, word = logic.variable(), [(logic.variable(), logic.variable(), FALSE) for _ in freed]
    pairs = (pair for held, bit in zip(freed, word, strict=True) for pair in zip(held, bit[:2], strict=True))
    copy = Copy(logic, {held: logic.mux(started, held, chosen) for held, chosen in pairs})
    ports = (*circuit.interface.ports, Port(POWER_UP, Direction.INPUT, len(word)))
    return structs.replace(
        circuit,
        interface=structs.replace(circuit.interface, ports=ports),
        inputs={**circuit.inputs, POWER_UP: word},
        outputs={name: [(copy(a), copy(b), copy(c)) for a, b, c in own] for name, own in circuit.outputs.items()},
        registers={register: copy(new) for register, new in circuit.registers.items()} | {started: TRUE},
        unsettled=copy(circuit.unsettled),
        unset=[],
        claims=[(name, (copy(a), copy(b), c)) for name, (a, b, c) in circuit.claims],
    )


def _disconnect(module: Module, bits: set[int]) -> None:
    """Yosys ties a variable that nothing drives to X."""
    module.links = [link for link in module.links if bits.isdisjoint(link[0])]
    module.cells = [cell for cell in module.cells if bits.isdisjoint(cell.pins.get("Y", ()))]


def _reset_initialises(circuit: Circuit) -> bool:
    if not circuit.unset or not circuit.interface.resets:
        return False
    ports = (port for port in circuit.interface.ports if port.direction == Direction.INPUT)
    inputs = {port.name: ["x" * port.width] * 2 * _RESET_CYCLES for port in ports}
    inputs |= {reset.name: [str(reset.active)] * 2 * _RESET_CYCLES for reset in circuit.interface.resets}
    inputs |= {clock: ["0", "1"] * _RESET_CYCLES for clock in circuit.clocks}
    watching = structs.replace(circuit, outputs={"state": [(one, zero, FALSE) for one, zero in circuit.unset]})
    return bool(simulate(watching, Waves(inputs, circuit.clocks)).outputs["state"][-1].strip("x"))
