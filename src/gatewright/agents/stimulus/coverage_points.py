"""A design's branch and toggle coverage points, as signals of a transition system."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, structs

from ...formal.transition_system import TransitionSystem
from ...hdl import RESERVED, Design, Direction, Interface, Port
from ...netlist.circuit import circuit_of
from ...netlist.frontend import read
from ...netlist.logic import TRUE
from ...netlist.rtlil import ANY, ONE, ZERO, Case, Module, Signal, Switch

_ARMS, _BITS = f"{RESERVED}arms", f"{RESERVED}bits"
_MAX_TOGGLED_WIDTH = 256  # as Verilator, which leaves memories out


class Goals(Struct, frozen=True):
    system: TransitionSystem
    branches: Sequence[int]
    """Each is set as an arm of an `if`, `case` or `?:` is taken at a clock edge, or at all if there is no clock."""
    toggles: Sequence[int]


def goals(design: Design, interface: Interface, seconds: float) -> Goals:
    """Raises UnmodelledError. What has no initial value starts at 0, as it does where coverage is measured."""
    reading = read(design, (), seconds)
    module = reading.module
    module.starts = {bit: ZERO for bits in module.wires.values() for bit in bits if bit > ANY} | module.starts
    selects = [cell.pins["S"][0] for cell in module.cells if cell.kind == "$mux"]
    named = [bits for name, bits in module.wires.items() if name[0] == "\\" and len(bits) <= _MAX_TOGGLED_WIDTH]
    # A loop's variable may be set by several blocks, and then it has no model.
    drivers = Counter(bit for cell in module.cells for pin in "QY" for bit in cell.pins.get(pin, ()))
    drivers.update(bit for target, _ in module.links for bit in target)
    toggled = [bit for bits in named for bit in bits if drivers[bit] < 2]
    probes = {_ARMS: [*_arms(module), *selects], _BITS: toggled}
    # In front, so that a bit keeps the name that it has.
    module.wires = {f"\\{name}": bits for name, bits in probes.items()} | module.wires
    ports = [Port(name, Direction.OUTPUT, len(bits)) for name, bits in probes.items()]
    clocks = tuple(clock.name for clock in interface.clocks)
    circuit = circuit_of(reading, structs.replace(interface, ports=(*interface.ports, *ports)), clocks, ())
    system = TransitionSystem(structs.replace(interface, clocking=circuit.interface.clocking), reset=True)
    outputs, _ = system.add(circuit)
    logic, before = system.logic, system.before
    levels = [
        system.free[clock.name][0] ^ low
        for clock in interface.clocks
        for low, is_used in enumerate((clock.rising, clock.falling))
        if is_used
    ]
    arms = [one for one, _, _ in outputs[_ARMS]] + [zero for _, zero, _ in outputs[_ARMS][::-1][: len(selects)]]
    edges = [logic.both(level, before(level ^ 1)) for level in levels]
    branches = [logic.both(edge, before(arm)) for arm in arms for edge in edges] if edges else arms
    changes = [
        logic.both(new, before(old)) for one, zero, _ in outputs[_BITS] for new, old in ((one, zero), (zero, one))
    ]
    return Goals(system, *([point for point in dict.fromkeys(group) if point > TRUE] for group in (branches, changes)))


def _arms(module: Module) -> Signal:
    """A new bit for each arm of each switch, the `else` that is not written included."""
    pending = [case for assignments in module.assignments.values() for case, _ in assignments]
    switches: dict[Switch, None] = {}
    for case in pending:
        if case.switch and case.switch not in switches:
            switches[case.switch] = None
            pending.append(case.switch.parent)
    settings = [[(case, ONE)] for switch in switches for case in switch.cases]
    settings += [[(switch.parent, ONE), *((case, ZERO) for case in switch.cases)] for switch in switches]
    first = 1 + max((bit for bits in module.wires.values() for bit in bits), default=ANY)
    for bit, setting in enumerate(settings, first):
        module.assignments[bit] = [(Case(None, []), ZERO), *setting]
    return list(range(first, first + len(settings)))
