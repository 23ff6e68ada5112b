"""Building the `Module` trees that edits work on from slang's syntax, for the modules that the top uses."""

import contextlib
import functools

from pyslang import syntax
from pyslang.ast import SymbolKind
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..clocking import Clock, Reset
from ..design import Design
from ..parsing import Node, elaborate, nodes
from ..ports import interface
from .read_expressions import ExpressionReader, Unreadable, items
from .symbols import units
from .tree import (
    Arm,
    Assign,
    Block,
    Case,
    Declaration,
    Event,
    Expr,
    If,
    Loop,
    Module,
    PortConnection,
    Process,
    Role,
    Shape,
    Statement,
    Timing,
)

_ASSIGNMENTS = ("=", "<=", "+=", "-=", "*=", "&=", "|=", "^=", "<<=", ">>=")
_BLOCKS = (Kind.AlwaysBlock, Kind.AlwaysCombBlock, Kind.AlwaysFFBlock, Kind.AlwaysLatchBlock, Kind.InitialBlock)


@functools.lru_cache(maxsize=16)
def modules(design: Design) -> tuple[Module, ...]:
    """The modules under the top, and the packages. Nothing if the text does not parse."""
    elaborated = elaborate(design)
    parsed = elaborated.parsed
    if parsed.errors:
        return ()
    known, found = units(elaborated), []
    for node in nodes(parsed.root, Kind.ModuleDeclaration, Kind.PackageDeclaration):
        name, span = node.header.name.valueText, parsed.span(node.endmodule)
        if name in known and span:
            source, end, _ = span
            text = source.data.decode("latin-1")
            reader = _Reader(parsed, known[name], node.endmodule.location.buffer, text)
            last = len(text[:end].rstrip())
            module = reader.module = Module(name, source.path, text, last, known[name].signals)
            for member in (*nodes(node.header, Kind.ParameterDeclaration, Kind.ImplicitAnsiPort), *node.members):
                reader.member(member)
            module.varied = known[name].varied
            _find_clocks(module, design)
            found.append(module)
    _pass_resets_down(found)
    return tuple(found)


def _pass_resets_down(found: list[Module]) -> None:
    """A port that is connected to a reset is one too, though nothing in its own module may say so."""
    by_name = {module.name: module for module in found}
    for module in (pending := list(found)):
        for link in module.links:
            reset, inner = module.reset_named(link.expr.text), by_name.get(link.module)
            if reset and inner and link.is_input and not inner.reset_named(link.port):
                inner.resets.append(Reset(link.port, reset.active))
                pending.append(inner)


class _Reader(ExpressionReader):
    module: Module

    def member(self, node: Node) -> None:
        with contextlib.suppress(Unreadable):
            self._member(node)

    def _member(self, node: Node) -> None:
        kind, module = node.kind, self.module
        if not self.is_written(node.getFirstToken()):
            return
        if kind in _BLOCKS:
            module.processes.append(self._process(node))
        elif kind == Kind.ContinuousAssign:
            assignments = items(node.assignments)
            for body in (self._assignment(one, one) for one in assignments):
                keyword = "assign" if len(assignments) == 1 else ""
                module.processes.append(Process(Timing.CONTINUOUS, *self.span(node), body, keyword))
        elif kind in (Kind.FunctionDeclaration, Kind.TaskDeclaration):
            body = Block(*self.span(node), [self._statement(item) for item in node.items])
            module.processes.append(Process(Timing.ROUTINE, *self.span(node), body))
        elif kind in (Kind.NetDeclaration, Kind.DataDeclaration):
            self._declaration(node, items(node.declarators), node, node.type)
        elif kind in (Kind.PortDeclaration, Kind.ImplicitAnsiPort) and hasattr(node.header, "dataType"):
            declarators = items(node.declarators) if kind == Kind.PortDeclaration else [node.declarator]
            self._declaration(node, declarators, node.header, node.header.dataType)
        elif kind in (Kind.ParameterDeclaration, Kind.ParameterDeclarationStatement, Kind.TypedefDeclaration):
            self._values(node)
        elif kind == Kind.HierarchyInstantiation:
            self._instances(node)
        elif kind in (Kind.GenerateRegion, Kind.GenerateBlock):
            for member in node.members:
                self.member(member)
        elif kind == Kind.LoopGenerate:
            self._count_with(node.identifier.valueText)
            module.constants += [(None, self.expr(limit)) for limit in (node.initialExpr, node.stopExpr)]
            self.member(node.block)
        elif kind == Kind.IfGenerate:
            self._branches([node.block, *([node.elseClause.clause] if node.elseClause else [])])
        elif kind == Kind.CaseGenerate:
            self._branches([item.clause for item in node.items])

    def _branches(self, blocks: list[Node]) -> None:
        for block in blocks:
            if block.kind in (Kind.IfGenerate, Kind.CaseGenerate) or self.span(block)[0] in self.unit.live:
                self.member(block)

    def _count_with(self, name: str) -> None:
        if signal := self.unit.signals.get(name):
            signal.role, signal.value = Role.COUNTER, None

    def _values(self, node: Node) -> None:
        for declarator in nodes(node, Kind.Declarator):
            if declarator.initializer:
                signal = self.unit.find(declarator.name.valueText)
                self.module.constants.append((signal, self.expr(declarator.initializer.expr)))

    def _declaration(self, node: Node, declarators: list[Node], header: Node, data_type: Node) -> None:
        module = self.module
        word = getattr(header, "netType", None) or getattr(data_type, "keyword", None)
        written = data_type if data_type.getFirstToken().rawText else declarators[0]
        if node.kind == Kind.ImplicitAnsiPort and module.declarations and not header.getFirstToken().rawText:
            module.declarations[-1].is_shared = True
        ranges = nodes(data_type, Kind.SimpleRangeSelect) if hasattr(data_type, "signing") else []
        module.declarations.append(
            Declaration(
                *self.span(node),
                [signal for declarator in declarators if (signal := self.unit.find(declarator.name.valueText))],
                self.span(word or written)[0],
                word.rawText if word else "",
                (self.expr(ranges[0].left), self.expr(ranges[0].right)) if ranges else None,
                any(declarator.initializer for declarator in declarators),
                is_shared=not header.getFirstToken().rawText,
            )
        )
        if node.kind != Kind.NetDeclaration:
            self._values(node)
        for declarator in declarators:
            if (signal := self.unit.find(declarator.name.valueText)) and self.is_written(declarator.name):
                signal.name_end = 0 if declarator.name.rawText.startswith("\\") else self.span(declarator.name)[1]
            for bounds in (select for size in declarator.dimensions for select in nodes(size, Kind.SimpleRangeSelect)):
                module.constants += [(None, self.expr(bounds.left)), (None, self.expr(bounds.right))]
            if declarator.initializer and node.kind == Kind.NetDeclaration:
                at, value = self.span(declarator.initializer.equals)[0], self.expr(declarator.initializer.expr)
                body = Assign(*self.span(declarator), self._name(declarator.name), "=", at, value)
                module.processes.append(Process(Timing.CONTINUOUS, *self.span(node), body))

    def _instances(self, node: Node) -> None:
        for override in items(node.parameters.parameters) if node.parameters else ():
            if override.expr is not None:
                self.module.constants.append((None, self.expr(override.expr)))
        for instance in items(node.instances):
            symbol = self.unit.instances.get(instance.decl.name.valueText) if instance.decl else None
            ports = {port.name: port for port in symbol.body.portList} if symbol else {}
            for position, connection in zip(ports, items(instance.connections), strict=False):
                port = ports.get(connection.name.valueText if connection.kind == Kind.NamedPortConnection else position)
                if port is not None and port.kind == SymbolKind.Port and getattr(connection, "expr", None) is not None:
                    is_input, expr = port.direction.name == "In", self.expr(connection.expr)
                    self.module.links.append(
                        PortConnection(node.type.valueText, port.name, is_input, expr, port.type.bitWidth)
                    )

    def _process(self, node: Node) -> Process:
        body, events, header_end = node.statement, [], self.span(node.keyword)[1]
        if body.kind == Kind.TimingControlStatement and node.kind != Kind.InitialBlock:
            for event in nodes(body.timingControl, Kind.SignalEventExpression):
                edge = event.edge.rawText if event.edge else ""
                events.append(Event(self.span(event)[0], edge, self.expr(event.expr)))
            body, header_end = body.statement, self.span(body.timingControl)[1]
        timing = Timing.CLOCKED if any(event.edge for event in events) else Timing.COMBINATIONAL
        timing = Timing.INITIAL if node.kind == Kind.InitialBlock else timing
        return Process(timing, *self.span(node), self._statement(body), node.keyword.rawText, header_end, events)

    def _assignment(self, whole: Node, node: Node) -> Statement:
        if isinstance(node, syntax.BinaryExpressionSyntax) and self.is_written(token := node.operatorToken):  # noqa: SIM102
            if token.rawText in _ASSIGNMENTS:
                target, value = self.expr(node.left), self.expr(node.right)
                return Assign(*self.span(whole), target, token.rawText, token.location.offset, value)
        return Statement(*self.span(whole))

    def _statement(self, node: Node) -> Statement:
        kind, span = node.kind, self.span(node)
        if kind == Kind.ExpressionStatement:
            return self._assignment(node, node.expr)
        if kind == Kind.SequentialBlockStatement and self.is_written(node.begin):
            return Block(*span, [self._statement(item) for item in node.items])
        if kind == Kind.ConditionalStatement and self.is_written(node.ifKeyword):
            otherwise = self._statement(node.elseClause.clause) if node.elseClause else None
            return If(*span, self.expr(node.predicate.conditions[0].expr), self._statement(node.statement), otherwise)
        if kind == Kind.CaseStatement and self.is_written(node.caseKeyword):
            arms = [
                Arm(self.span(item)[0], self._expressions(getattr(item, "expressions", ())), self._statement(clause))
                for item in node.items
                if (clause := getattr(item, "clause", None))
            ]
            return Case(*span, self.span(node.caseKeyword), self.expr(node.expr), arms)
        if kind == Kind.ForLoopStatement and self.is_written(node.forKeyword):
            limits = [node.stopExpr] if node.stopExpr else []
            for initialiser in items(node.initializers):
                counter = nodes(getattr(initialiser, "declarator", initialiser), TokenKind.Identifier)[0]
                self._count_with(counter.valueText)
                is_declared = hasattr(initialiser, "declarator")
                first = initialiser.declarator.initializer if is_declared else getattr(initialiser, "right", None)
                if first:
                    limits.append(first.expr if first.kind == Kind.EqualsValueClause else first)
            return Loop(*span, self._expressions(limits), self._statement(node.statement))
        return Statement(*span)

    def _expressions(self, separated: Node) -> list[Expr]:
        return [self.expr(item) for item in items(separated)]


def _find_clocks(module: Module, design: Design) -> None:
    """From the module's own blocks, and for the top also from its ports."""
    clocks: dict[str, Clock] = {}
    resets: dict[str, Reset] = {}
    for process in module.processes:
        edges = [event for event in process.events if event.edge and event.expr.shape == Shape.NAME]
        first = next((statement for statement in process.body.walk() if isinstance(statement, If)), None)
        tested = first.condition.signals() if first and len(edges) > 1 else []
        for event in edges:
            name, rising = event.expr.text, event.edge != "negedge"
            if event.expr.signal in tested:
                resets.setdefault(name, Reset(name, int(rising), asynchronous=True))
            else:
                clocks.setdefault(name, Clock(name, rising, not rising))
    if module.name == design.top and (top := interface(design)):
        clocks = {clock.name: clock for clock in top.clocks} | clocks
        resets = {reset.name: reset for reset in top.resets} | resets
    module.clocks, module.resets = list(clocks.values()), list(resets.values())
