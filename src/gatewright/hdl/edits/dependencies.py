"""Signal dependencies: cones of influence for fault localisation, and an order that avoids combinational loops."""

import collections
from collections.abc import Iterable, Iterator, Sequence

from .tree import Assign, Loop, Module, Process, Shape, Signal, Statement, Timing


def _dependencies(statement: Statement, guards: Sequence[Signal] = ()) -> Iterator[tuple[Signal, Sequence[Signal]]]:
    """Each signal that is written, and what its value and the tests around it read."""
    if isinstance(statement, Assign):
        targets = statement.target.targets()
        indices = [signal for signal in statement.target.signals() if signal not in targets]
        for target in targets:
            yield target, [*guards, *indices, *statement.value.signals()]
    tests = statement.limits if isinstance(statement, Loop) else statement.tests
    inner = list(dict.fromkeys([*guards, *(signal for test in tests for signal in test.signals())]))
    for child in statement.children:
        yield from _dependencies(child, inner)


def distances(modules: Sequence[Module], top: str, outputs: Iterable[str]) -> dict[Signal, int]:
    """For each signal that can reach one of the top's outputs, how many assignments lie between them."""
    by_name = {module.name: module for module in modules}
    sources: dict[Signal, list[Signal]] = collections.defaultdict(list)
    for module in modules:
        routines = [process.body for process in module.processes_of(Timing.ROUTINE)]
        for process in module.processes:
            events = [signal for event in process.events if event.edge for signal in event.expr.signals()]
            for target, reads in _dependencies(process.body, events):
                sources[target] += reads
            if routines and _calls(process):
                for target in process.body.targets():
                    sources[target] += [written for body in routines for written in body.targets()]
        for signal, value in module.constants:
            if signal:
                sources[signal] += value.signals()
        for link in module.links:
            port = by_name[link.module].signals.get(link.port) if link.module in by_name else None
            if port and link.is_input:
                sources[port] += link.expr.signals()
            elif port:
                for target in link.expr.targets():
                    sources[target].append(port)
    signals = by_name[top].signals if top in by_name else {}
    found = {signals[name]: 0 for name in outputs if name in signals}
    for signal in (queue := list(found)):
        for source in sources[signal]:
            if source not in found:
                found[source] = found[signal] + 1
                queue.append(source)
    return found


def _calls(process: Process) -> bool:
    values = (assignment.value for assignment in process.body.assignments)
    tests = (test for statement in process.body.walk() for test in statement.tests)
    return any(node.shape == Shape.CALL for expr in (*values, *tests) for node in expr.walk())


class CombinationalOrder:
    """One order of a module's combinational signals. If every edit reads only earlier ones, no set of edits loops."""

    def __init__(self, module: Module) -> None:
        self._sources: dict[Signal, set[Signal]] = collections.defaultdict(set)
        for process in module.processes_of(Timing.CONTINUOUS, Timing.COMBINATIONAL):
            for target, reads in _dependencies(process.body):
                self._sources[target].update(reads)
        for link in module.links:
            for target in () if link.is_input else link.expr.targets():
                beside = (other for other in module.links if other.is_input and other.module == link.module)
                self._sources[target].update(signal for other in beside for signal in other.expr.signals())
        self._behind = {signal: self._closure(signal) for signal in self._sources}
        ranked = sorted(self._behind, key=lambda signal: len(self._behind[signal]))
        self._rank = {signal: rank for rank, signal in enumerate(ranked)}

    def _closure(self, signal: Signal) -> set[Signal]:
        found = {signal}
        for reached in (queue := [signal]):
            queue += (new := self._sources.get(reached, set()) - found)
            found |= new
        return found

    def loops(self, read: Signal, targets: Sequence[Signal]) -> bool:
        """Whether combinational `targets` would depend on themselves if they read a signal."""
        return read in self._behind and not self._behind[read].isdisjoint(targets)

    def is_earlier(self, read: Signal, targets: Sequence[Signal]) -> bool:
        return read not in self._rank or all(self._rank[read] < self._rank.get(target, 1 << 30) for target in targets)
