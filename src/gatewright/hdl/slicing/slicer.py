"""Follows a value back through the assignments that made it, across instances and through registers."""

import enum
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, structs

from ...tools import check_deadline
from ..design import Design
from ..parsing import Node
from .drivers import NAMES, Driver, drivers, path_of, symbol_of
from .interpreter import Condition, Effect, Execution, Guard, Place, Source

_MOST_HELD_EDGES = 2000
_EDGES = {"PosEdge": ("01", "0x", "x1"), "NegEdge": ("10", "1x", "x0"), "BothEdges": ("01", "10")}


class Origin(enum.StrEnum):
    ASSIGNED = "assigned"
    """By combinational logic or a port's connection, in this step."""
    LOADED = "loaded"
    """By a clocked block, at the edge of this step, from the values of the step before."""
    HELD = "held"
    """No assignment to it ran at the last edge. Its first source is the one that last did, if any."""
    INPUT = "input"
    UNDRIVEN = "undriven"


class Link(Struct, frozen=True):
    """One value in a slice, and the statement that gave it."""

    signal: str
    """Its path below the top module."""
    step: int
    value: str
    """In bits. For an assignment to a part of the signal, that part."""
    origin: Origin
    place: Place | None = None
    conditions: tuple[Condition, ...] = ()
    """The tests that let the assignment run, and then those that kept others from running."""
    sources: tuple[int, ...] = ()
    """Where in the slice the values are that it was computed from."""
    controls: tuple[int, ...] = ()
    """Where those are that decided the conditions."""
    depth: int = 0
    """How many links lie between it and the value that was asked about."""


class _Node(Struct, eq=False):
    link: Link
    reads: Sequence[tuple[str | Effect, int]] = ()
    """Each with the step in which its driver ran."""
    tested: Sequence[tuple[str | Effect, int]] = ()
    driver: Driver | None = None


class Slicer:
    """`values` has a column of bits for each of `signal_widths`, with steps as in `Waves`."""

    def __init__(self, design: Design, values: Mapping[str, Sequence[str]]) -> None:
        self.values = values
        self._drivers = drivers(design)
        self._source = Source(self._drivers)
        ports = (port for top in self._drivers.elaborated.tops for port in top.body.portList)
        self._inputs = {
            port.name for port in ports if getattr(port, "direction", None) and port.direction.name != "Out"
        }
        self._executions: dict[tuple[Driver, int], Execution] = {}
        self._woken: dict[Driver, list[int]] = {}
        self._by_signal: dict[tuple[str, int], list[_Node]] = {}
        self._by_effect: dict[Effect, _Node] = {}

    def slice(self, signal: str, step: int, most: int = 200) -> list[Link]:
        """Up to `most` links, the nearest first. The signal's own have depth 0: several, if parts are assigned."""
        order = list(self._nodes(signal, step))
        places, depths = {node: place for place, node in enumerate(order)}, [0] * len(order)

        def reached(reads: Iterable[tuple[str | Effect, int]], parent: _Node) -> tuple[int, ...]:
            found = []
            for node in (node for read, when in reads for node in self._read(read, when, parent)):
                if node not in places and len(order) < most:
                    places[node] = len(order)
                    order.append(node)
                    depths.append(depths[places[parent]] + 1)
                found += [places[node]] if node in places else []
            return tuple(dict.fromkeys(found))

        links = []
        for node in order:
            sources, controls = reached(node.reads, node), reached(node.tested, node)
            links.append(structs.replace(node.link, sources=sources, controls=controls, depth=depths[places[node]]))
        return links

    def _read(self, read: str | Effect, step: int, reader: _Node) -> list[_Node]:
        driver = reader.driver
        assert driver
        if isinstance(read, Effect):
            return [self._assigned(read, driver, step)]
        if self._signal_of(read) not in self._drivers.signals:  # a loop's counter
            return []
        return self._nodes(read, self._sampled(driver, read, step))

    def _signal_of(self, name: str) -> str:
        """The memory, if `name` is a word of one."""
        while name not in self._drivers.signals and name.endswith("]"):
            name = name.rpartition("[")[0]
        return name

    def _nodes(self, name: str, step: int) -> list[_Node]:
        if (name, step) not in self._by_signal:
            own = self._drivers.of.get(self._signal_of(name), ())
            found = [node for driver in own for node in self._driven(name, driver, step)]
            if any(node.link.origin is not Origin.HELD or node.reads for node in found):  # others drive other words
                found = [node for node in found if node.link.origin is not Origin.HELD or node.reads]
            origin = Origin.INPUT if self._signal_of(name) in self._inputs else Origin.UNDRIVEN
            self._by_signal[name, step] = found or [_Node(Link(name, step, self._value(name, step), origin))]
        return self._by_signal[name, step]

    def _driven(self, name: str, driver: Driver, step: int) -> list[_Node]:
        whole, guards = self._signal_of(name), dict[tuple[Place, str], Guard]()
        steps = [edge for edge in self._edges(driver) if edge <= step] if driver.edges else range(step + 1)
        last: list[tuple[str | Effect, int]] = []
        for when in reversed(steps[-_MOST_HELD_EDGES:]):
            execution = self._execution(driver, when)
            effects = execution.effects.get(name) or execution.effects.get(whole, [])
            if (effects and when == steps[-1]) or driver.statement is None:
                return [self._assigned(effect, driver, when) for effect in effects]
            if last := [(effect, when) for effect in effects]:
                break
            for guard in execution.bypassed.get(whole, ()):
                guards.setdefault((guard.condition.place, guard.condition.value), guard)
        conditions = tuple(guard.condition for guard in guards.values())
        link = Link(name, step, self._value(name, step), Origin.HELD, self._source.line(driver.location), conditions)
        return [_Node(link, last, _tested(guards.values()), driver)]

    def _assigned(self, effect: Effect, driver: Driver, step: int) -> _Node:
        if effect not in self._by_effect:
            bypassed = self._execution(driver, step).bypassed.get(self._signal_of(effect.signal), ())
            guards = list(dict.fromkeys((*effect.guards, *bypassed)))
            conditions = tuple(dict.fromkeys(guard.condition for guard in guards))
            origin = Origin.LOADED if driver.edges else Origin.ASSIGNED
            is_recorded = effect.is_whole and driver.statement is None
            value = (self._value(effect.signal, step) if is_recorded else "") or effect.value
            link = Link(effect.signal, step, value, origin, effect.place, conditions)
            self._by_effect[effect] = _Node(link, [(read, step) for read in effect.reads], _tested(guards), driver)
        return self._by_effect[effect]

    def _value(self, name: str, step: int) -> str:
        return self.values[name][step] if name in self.values else ""

    def _sampled(self, driver: Driver, name: str, step: int) -> int:
        """An edge captures the values of the step before, except those of the signals whose edge it is."""
        is_event = any(event.kind in NAMES and path_of(symbol_of(event)) == name for event, _ in driver.edges)
        return step - 1 if driver.edges and not is_event else step

    def _execution(self, driver: Driver, step: int) -> Execution:
        if (driver, step) not in self._executions:
            check_deadline()
            execution = Execution(self._source, lambda name: self._value(name, self._sampled(driver, name, step)), step)
            execution.run(driver)
            self._executions[driver, step] = execution
        return self._executions[driver, step]

    def _edges(self, driver: Driver) -> list[int]:
        """The steps in which a clocked block runs."""
        if driver not in self._woken:
            steps: set[int] = set()
            for event, edge in driver.edges:
                levels = "".join(value[-1:] or "x" for value in self._column(event)).replace("z", "x")
                steps.update(step for step in range(1, len(levels)) if levels[step - 1 : step + 1] in _EDGES[edge])
            self._woken[driver] = sorted(steps)
        return self._woken[driver]

    def _column(self, event: Node) -> Sequence[str]:
        if event.kind in NAMES:
            return self.values.get(path_of(symbol_of(event)), ())

        def at(step: int) -> str:
            return Execution(self._source, lambda name: self._value(name, step), step).value(event)

        return [at(step) for step in range(max(map(len, self.values.values()), default=0))]


def _tested(guards: Iterable[Guard]) -> list[tuple[str | Effect, int]]:
    return [(read, guard.condition.step) for guard in guards for read in guard.reads]
