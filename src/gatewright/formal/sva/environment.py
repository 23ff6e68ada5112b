"""A design in a transition system as assertions see it: its signals, its clocks' edges, and its free values."""

from collections.abc import Iterable

from msgspec import structs

from ... import hdl
from ...hdl import RESERVED, Direction, Port
from ...hdl.sva import terms
from ...hdl.sva.idioms import Source
from ...hdl.sva.specification import Role, Specification, Timing
from ...netlist.circuit import Circuit
from ...netlist.logic import FALSE, TRUE, Copy
from ...netlist.probes import probed, with_free_power_up
from ...netlist.words import Bit, Word, binary
from ..transition_system import TransitionSystem
from .automata import Automaton
from .values import Moment, Values

_GUESSES = f"{RESERVED}guesses"


class Environment:
    """Raises UnmodelledError."""

    def __init__(self, specification: Specification, seconds: float) -> None:
        statements = specification.statements
        parts = list(terms.parts(*(rule for statement in statements for rule in statement.instances)))
        self._edges = {part: f"edge {place}" for place, part in enumerate(parts) if isinstance(part, terms.Edge)}
        self._sources = {signal.path: signal.source for signal in specification.free}
        self._ticks = [path for path, source in self._sources.items() if source is Source.GCLK]
        signals = {signal.path: signal for statement in statements for signal in statement.signals}
        interface = hdl.interface(specification.plain)
        assert interface, "it has been elaborated"
        circuit = probed(
            specification.plain,
            clocks=(*interface.clocking.clock_names, *self._ticks),
            inputs=[Port(signal.path, Direction.INPUT, signal.width) for signal in specification.free],
            outputs=[Port(path, Direction.OUTPUT, signal.width) for path, signal in signals.items()],
            edges={name: (edge.signal.path, edge.bit, edge.rising) for edge, name in self._edges.items()},
            seconds=seconds,
        )
        unclocked = (number for number, own in enumerate(statements) if own.timing in (Timing.START, Timing.ALWAYS))
        assumed = [str(number) for number in unclocked if statements[number].assertion.role is Role.ASSUME]
        self.circuit = with_free_power_up(circuit, assumed)
        self.system = TransitionSystem(self.circuit.interface, reset=self.circuit.needs_reset)
        self.is_settled = TRUE
        """Clear in a step that only has the global clock's tick, when registers have moved on and inputs have not."""
        self.is_start = self._drive_free_signals()
        """Set until the first clock edge, as `$initstate` is."""
        self.allowed = self._held_while(self.is_settled ^ 1, self._names(clocks=True) + self._names(clocks=False))
        """Whether the step is one of those that the model takes."""
        self._claims: dict[str, list[Bit]] = {}
        self._matches: dict[terms.Sequence, int] = {}
        self._add_circuit({part.path for part in parts if isinstance(part, terms.Signal)})

    def _drive_free_signals(self) -> int:
        system, logic, edges = self.system, self.system.logic, []
        for clock in system.interface.clocks:
            level = system.free[clock.name][0]
            edges += [logic.both(level, system.before(level ^ 1))] if clock.rising else []
            edges += [logic.both(level ^ 1, system.before(level))] if clock.falling else []
        if self._ticks:
            tick = logic.variable()
            system.registers[tick], self.is_settled, edges = tick ^ 1, tick ^ 1, [tick]
        is_start = (system.ever(logic.some(edges)) if edges else system.before(TRUE)) ^ 1
        for path, source in self._sources.items():
            if source is Source.ANYCONST:
                system.inputs[path] = [binary(self._first_value(variable)) for variable in system.free[path]]
            elif source is not Source.ANYSEQ:
                system.inputs[path] = [binary(self.is_settled ^ 1 if source is Source.GCLK else is_start)]
        return is_start

    def _first_value(self, variable: int) -> int:
        system, held = self.system, self.system.logic.variable()
        system.registers[held] = system.logic.mux(system.before(TRUE), held, variable)
        return system.registers[held]

    def _names(self, clocks: bool) -> list[str]:
        """The inputs that the search chooses in each step: the clocks, or the others."""
        chosen = (name for name in self.system.inputs if self._sources.get(name, Source.ANYSEQ) is Source.ANYSEQ)
        return [name for name in chosen if (name in self.circuit.clocks) == clocks]

    def _changes(self, names: Iterable[str]) -> int:
        system, logic = self.system, self.system.logic
        rails = (rail for name in names for one, _, floats in system.inputs[name] for rail in (one, floats))
        return logic.both(system.before(TRUE), logic.some(logic.differ(rail, system.before(rail)) for rail in rails))

    def _held_while(self, condition: int, names: Iterable[str]) -> int:
        return TRUE if condition == FALSE else self.system.logic.both(condition, self._changes(names)) ^ 1

    def _add_circuit(self, paths: set[str]) -> None:
        circuit, system = self.circuit, self.system
        for name, bit in circuit.claims:
            self._claims.setdefault(name, []).append(bit)
        data = _rails(circuit, (name for name in circuit.inputs if name not in circuit.clocks))
        pulses = [self._claims[name][0][0] for name in self._edges.values()]
        at_edge = Copy(circuit.logic, {new: old for old, new in circuit.registers.items() if new in data})
        if not data.isdisjoint(2 * node for node in circuit.logic.cone(pulses)):
            # Data can make an edge. Clocks and data then change in separate steps, so that each has its own samples.
            at_edge = Copy(circuit.logic, {})
            self.allowed = system.logic.both(
                self.allowed, self._held_while(self._changes(self._names(clocks=True)), self._names(clocks=False))
            )
        outputs: dict[str, Word] = {f"claim {name}": bits for name, bits in self._claims.items()}
        for path in paths:
            outputs[f"settled {path}"] = circuit.outputs[path]
            outputs[f"edge {path}"] = [(at_edge(a), at_edge(b), at_edge(c)) for a, b, c in circuit.outputs[path]]
        added, self.unsettled = system.add(structs.replace(circuit, outputs=outputs))
        self._claims = {name: added[f"claim {name}"] for name in self._claims}
        signals = {
            Moment.EDGE: {path: added[f"edge {path}"] for path in paths},
            Moment.SETTLED: {path: added[f"settled {path}"] for path in paths},
        }
        edges = {edge: self._claims[name][0][0] for edge, name in self._edges.items()}
        self._values = Values(system, signals, edges, self._triggered)
        self._assumed_values = Values(system, signals, edges, self._triggered, self.guess)
        levels = [system.free[clock.name][0] for clock in system.interface.clocks]
        levels += [signals[Moment.SETTLED][edge.signal.path][edge.bit][0] for edge in edges if self.is_input(edge)]
        self.fairness = [level ^ low for level in dict.fromkeys(levels) for low in (0, 1)]
        """Each is set again and again, since a clock input does not stop."""

    def is_input(self, edge: terms.Edge) -> bool:
        """Whether a clock comes straight from an input, so that no register changes before it ticks."""
        return self.circuit.outputs[edge.signal.path][edge.bit][0] & ~1 in _rails(self.circuit, self.circuit.inputs)

    def claims(self, number: int) -> list[tuple[int, int]]:
        """For each instance of an immediate assertion: whether it is reached, and whether its condition is not true."""
        return [(reached, failed) for reached, failed, _ in self._claims.get(str(number), ())]

    def guess(self) -> int:
        """A new free input, which the design does not see."""
        system = self.system
        guesses = system.free.setdefault(_GUESSES, [])
        guesses.append(system.logic.variable())
        ports = (*self.circuit.interface.ports, Port(_GUESSES, Direction.INPUT, len(guesses)))
        system.interface = structs.replace(system.interface, ports=ports)
        return guesses[-1]

    def automaton(self, rule: terms.Concurrent, is_assumed: bool = False) -> Automaton:
        return Automaton(self.system, self._assumed_values if is_assumed else self._values, self.guess, rule)

    def _triggered(self, sequence: terms.Sequence) -> int:
        if sequence not in self._matches:
            clock = next(part.clock for part in terms.parts(sequence) if isinstance(part, terms.Boolean))
            never = terms.Concurrent(terms.Negation(terms.Matches(sequence, strong=True)), clock, terms.ZERO)
            self._matches[sequence] = self.automaton(never).failures()
        return self._matches[sequence]


def _rails(circuit: Circuit, inputs: Iterable[str]) -> set[int]:
    return {rail for name in inputs for bit in circuit.inputs[name] for rail in bit} - {FALSE}
