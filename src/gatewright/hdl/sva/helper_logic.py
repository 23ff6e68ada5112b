"""Helper logic: signals that feed assertions and no output, such as a shadow counter. It is part of the assertions."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator

from pyslang import ast

from ..design import Design
from ..hierarchy import event_list, live_nodes
from ..modelling.blocking_races import Access, Key, reached, signal_key, wiring
from ..parsing import Node, elaborate, nodes
from ..rewriter import Rewriter
from .contexts import context, leading_to, spelt_out

_Symbol = ast.SymbolKind


def changed_helper(start: Design, now: Design, asserted: Collection[str]) -> str:
    """The path of a helper of the `asserted` signals that is declared or driven differently now, or nothing."""
    before, after = _Logic(start), _Logic(now)
    return next((path for path in before.helpers(asserted) if before.definition(path) != after.definition(path)), "")


class _Logic:
    def __init__(self, design: Design) -> None:
        self._elaborated, self._source = elaborate(design), Rewriter(design)
        self._top = self._elaborated.tops[0].body
        signals = live_nodes(self._top, _Symbol.Net, _Symbol.Variable)
        self._signals = {signal.hierarchicalPath.partition(".")[2]: signal for signal in signals}

    @functools.cached_property
    def _statements(self) -> list[tuple[Node, Node, set[Key]]]:
        """Each statement that sets signals, with its block and those signals."""
        return [
            (block, statement, writes)
            for block in live_nodes(self._top, _Symbol.ProceduralBlock)
            for statement in nodes(block.body, ast.StatementKind.ExpressionStatement)
            if (writes := Access(statement).writes)
        ]

    def helpers(self, asserted: Collection[str]) -> list[str]:
        """A design with no output has none, since all of it is only there to be asserted on."""
        fan_in: dict[Key, set[Key]] = defaultdict(set)
        for source, targets in wiring(self._top)[0].items():
            for target in targets:
                fan_in[target].add(source)
        for block, statement, writes in self._statements:
            read = [*leading_to(block, statement), *(event.expr for event in event_list(block))]
            sources = {key for node in read for key in Access(node).reads}
            for target in writes:
                fan_in[target] |= sources
        ports = [port for port in self._top.portList if port.kind == _Symbol.Port and port.internalSymbol]
        outputs = [signal_key(port.internalSymbol) for port in ports if port.direction.name != "In"]
        read_by_assertions = (signal_key(self._signals[path]) for path in asserted if path in self._signals)
        helpers = reached(fan_in, *read_by_assertions) - reached(fan_in, *outputs) if outputs else set()
        return [path for path, signal in self._signals.items() if signal_key(signal) in helpers and self._drivers(path)]

    def definition(self, path: str) -> list[str]:
        return [str(self._signals[path].type), *self._drivers(path)] if path in self._signals else []

    def _drivers(self, path: str) -> list[str]:
        return ["".join(text.split()) for text in self._driver_texts(self._signals[path])]

    def _driver_texts(self, signal: Node) -> Iterator[str]:
        key = signal_key(signal)
        if signal.initializer:
            yield from spelt_out(self._source, signal.initializer)
        for block, statement, writes in self._statements:
            if key in writes:
                yield from context(self._source, block, statement)
        for assign in live_nodes(self._top, _Symbol.ContinuousAssign):
            if key in Access(assign.assignment).writes:
                yield from spelt_out(self._source, assign.assignment)
        for instance in live_nodes(self._top, _Symbol.Instance):
            for link in instance.portConnections:
                inside = getattr(link.port, "internalSymbol", None)
                if link.expression is None or inside is None:
                    continue
                if key in Access(link.expression).writes:
                    yield inside.hierarchicalPath
                elif signal_key(inside) == key and link.port.direction.name == "In":
                    yield from spelt_out(self._source, link.expression)
