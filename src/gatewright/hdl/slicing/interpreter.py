"""Runs one driver again on the values that a simulation recorded, to see which branches it took and what it read.

slang evaluates the expressions, so widths, signs and X follow the standard.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import pyslang
from msgspec import Struct
from pyslang import ast
from pyslang.ast import ExpressionKind, StatementKind, SymbolKind

from ..parsing import Node, nodes
from .drivers import NAMES, SELECTS, Driver, Drivers, path_of, symbol_of, written

_MOST_ITERATIONS = 1024
_VARIABLES = (SymbolKind.Net, SymbolKind.Variable)
_WILDCARDS = {"Normal": "", "WildcardJustZ": "z", "WildcardXOrZ": "xz", "Inside": "xz"}


class Place(Struct, frozen=True, order=True):
    path: str
    line: int
    text: str
    """The source, on one line."""


class Condition(Struct, frozen=True):
    """What an `if` or a `case` tested, and its value in bits."""

    place: Place
    value: str
    step: int


class Effect(Struct, eq=False):
    """One assignment that ran."""

    signal: str
    place: Place
    value: str
    is_whole: bool
    reads: list["str | Effect"]
    """Recorded signals by name, and blocking assignments that ran before it."""
    guards: tuple["Guard", ...]


class Guard(Struct, eq=False):
    condition: Condition
    reads: list[str | Effect]


def bits(value: Node) -> str:
    """As a column of `Waves` has it. Nothing if slang could not work it out."""
    number = value.value
    if not isinstance(number, pyslang.SVInt):
        return ""
    if not number.hasUnknown:
        return f"{int(number) % (1 << number.bitWidth):0{number.bitWidth}b}"
    return "".join(str(number[index]) for index in reversed(range(number.bitWidth))).lower()


class Source:
    """What is the same in every step: where a node stands, and which signals it names."""

    def __init__(self, drivers: Drivers) -> None:
        self.drivers = drivers
        self._places: dict[Node, Place] = {}
        self._named: dict[Node, tuple[list[tuple[str, Node]], list[Node]]] = {}
        self._targets: dict[Node, frozenset[str]] = {}

    def line(self, location: Node) -> Place:
        found = self.drivers.elaborated.parsed.at(location, "")
        return Place(found.path, found.line, found.excerpt)

    def place(self, expression: Node) -> Place:
        if expression not in self._places:
            line = self.line(expression.sourceRange.start)
            span = self.drivers.elaborated.parsed.span(expression)
            text = " ".join(span[0].data[span[1] : span[2]].decode(errors="replace").split()) if span else line.text
            self._places[expression] = Place(line.path, line.line, text)
        return self._places[expression]

    def named(self, expression: Node) -> tuple[list[tuple[str, Node]], list[Node]]:
        """The variables that an expression or its functions name, and its words of memories, the innermost first."""
        if expression not in self._named:
            calls = [call for call in nodes(expression, ExpressionKind.Call) if not call.isSystemCall]
            symbols = [symbol_of(name) for name in nodes(expression, *NAMES)]
            inside = (symbol_of(name) for call in calls for name in nodes(call.subroutine.body, *NAMES))
            symbols += [symbol for symbol in inside if path_of(symbol) in self.drivers.signals]
            variables = {path_of(symbol): symbol for symbol in symbols if symbol.kind in _VARIABLES}
            selects = reversed(nodes(expression, ExpressionKind.ElementSelect))
            words = [word for word in selects if word.value.type.isUnpackedArray and word.type.isIntegral]
            self._named[expression] = list(variables.items()), words
        return self._named[expression]

    def targets(self, statement: Node) -> frozenset[str]:
        if statement not in self._targets:
            assignments = nodes(statement, ExpressionKind.Assignment)
            self._targets[statement] = frozenset(path_of(name) for node in assignments for name in written(node.left))
        return self._targets[statement]


class Execution:
    """`recorded` gives a signal's value as the driver sees it, or nothing if that is not known."""

    def __init__(self, source: Source, recorded: Callable[[str], str], step: int) -> None:
        self.effects: dict[str, list[Effect]] = defaultdict(list)
        """The assignments that decide each signal or word: the last to all of it, and any to a part after that."""
        self.bypassed: dict[str, list[Guard]] = defaultdict(list)
        """The tests that kept an assignment to each signal from running."""
        self._source, self._recorded, self._step = source, recorded, step
        self._context = ast.EvalContext(source.drivers.elaborated.tops[0].body, ast.EvalFlags.IsScript)
        self._context.pushEmptyFrame()
        self._loaded: set[str] = set()
        self._blocking: set[str] = set()

    def run(self, driver: Driver) -> None:
        if driver.statement is not None:
            self._statement(driver.statement, ())
            return
        if driver.port is not None:
            value, reads = self._recorded(path_of(driver.port)), list[str | Effect]([path_of(driver.port)])
        else:
            value, reads = self.value(driver.value), self._reads(driver.value)
        is_symbol = driver.target.kind in _VARIABLES
        for name, is_whole in [(path_of(driver.target), True)] if is_symbol else self._targets(driver.target):
            self.effects[name].append(Effect(name, self._source.line(driver.location), value, is_whole, reads, ()))

    def value(self, expression: Node) -> str:
        self._load(expression)
        return bits(expression.eval(self._context))

    def _load(self, expression: Node) -> None:
        variables, words = self._source.named(expression)
        for name, symbol in variables:
            if name not in self._loaded:
                self._loaded.add(name)
                self._context.createLocal(symbol, self._constant(name, symbol.type))
        for word in words:
            if (name := self._word(word)) and name not in self._loaded:
                self._loaded.add(name)
                word.evalLValue(self._context).store(self._constant(name, word.type))

    def _constant(self, name: str, kind: Node) -> Node:
        if not kind.isIntegral or not (value := self._recorded(name)):
            return kind.defaultValue
        return pyslang.ConstantValue(pyslang.SVInt(f"{len(value)}'{'s' if kind.isSigned else ''}b{value}"))

    def _word(self, select: Node) -> str:
        """The name of the signal or word that a select is of. Nothing if its index is X."""
        if select.kind in NAMES:
            return path_of(symbol_of(select))
        name = self._word(select.value) if select.kind in SELECTS else ""
        if not name or select.kind != ExpressionKind.ElementSelect or not select.value.type.isUnpackedArray:
            return name
        index = bits(select.selector.eval(self._context))
        return f"{name}[{int(index, 2)}]" if index and not index.strip("01") else ""

    def _reads(self, expression: Node) -> list[str | Effect]:
        found: list[str | Effect] = []
        for name in dict.fromkeys(self._deciding(expression)):
            found += self.effects[name] if name in self._blocking else [name]
        return found

    def _deciding(self, expression: Node) -> Iterator[str]:
        """The signals that decide a value: not the other arm of a `?:`, nor what is ANDed with a 0."""
        if expression.kind == ExpressionKind.ConditionalOp:
            test = expression.conditions[0].expr
            value = self.value(test)
            arms = [expression.left, expression.right]
            parts = [test, *(arms[:1] if "1" in value else arms if value.strip("0") else arms[1:])]
        elif expression.kind == ExpressionKind.BinaryOp:
            parts = [expression.left, expression.right]
            if expression.op.name in ("LogicalAnd", "BinaryAnd"):
                parts = [part for part in parts if set(self.value(part)) == {"0"}] or parts
            elif expression.op.name in ("LogicalOr", "BinaryOr"):
                parts = [part for part in parts if set(self.value(part)) == {"1"}] or parts
        elif expression.kind in (ExpressionKind.UnaryOp, ExpressionKind.Conversion):
            parts = [expression.operand]
        else:
            variables, words = self._source.named(expression)
            yield from filter(None, map(self._word, words))
            yield from (name for name, symbol in variables if not symbol.type.isUnpackedArray or not words)
            return
        for part in parts:
            yield from self._deciding(part)

    def _targets(self, target: Node) -> list[tuple[str, bool]]:
        """Each signal or word that a left side writes, and whether it writes all of it."""
        if target.kind == ExpressionKind.Concatenation:
            return [found for part in target.operands for found in self._targets(part)]
        self._load(target)
        is_whole = target.kind in NAMES or (target.kind in SELECTS and target.value.type.isUnpackedArray)
        return [(name, is_whole)] if (name := self._word(target)) else []

    def _assign(self, assignment: Node, guards: tuple[Guard, ...]) -> None:
        self._load(assignment)
        targets, reads = self._targets(assignment.left), self._reads(assignment.right)
        if assignment.isCompound:
            reads += self._reads(assignment.left)
        elif assignment.left.kind == ExpressionKind.ElementSelect:
            reads += self._reads(assignment.left.selector)
        is_blocking = not assignment.isNonBlocking and assignment.timingControl is None
        value = bits((assignment if is_blocking else assignment.right).eval(self._context))
        for name, is_whole in targets:
            effect = Effect(name, self._source.place(assignment), value, is_whole, reads, guards)
            self.effects[name] = [effect] if is_whole else [*self.effects[name], effect]
            if is_blocking:
                self._blocking.add(name)

    def _statement(self, node: Node, guards: tuple[Guard, ...]) -> None:
        kind = node.kind
        if kind == StatementKind.List:
            for statement in node.list:
                self._statement(statement, guards)
        elif kind in (StatementKind.Block, StatementKind.Timed):
            self._statement(node.body if kind == StatementKind.Block else node.stmt, guards)
        elif kind == StatementKind.ExpressionStatement and node.expr.kind == ExpressionKind.Assignment:
            self._assign(node.expr, guards)
        elif kind == StatementKind.VariableDeclaration and node.symbol.initializer is not None:
            self._load(node.symbol.initializer)
            self._loaded.add(path_of(node.symbol))
            self._context.createLocal(node.symbol, node.symbol.initializer.eval(self._context))
        elif kind == StatementKind.Conditional:
            test = node.conditions[0].expr
            taken = node.ifTrue if "1" in self.value(test) else node.ifFalse
            self._branch(test, [], taken, [node.ifTrue, node.ifFalse], guards)
        elif kind == StatementKind.Case:
            subject, wild = self.value(node.expr), _WILDCARDS[node.condition.name]
            labels = [(label, item.stmt) for item in node.items for label in item.expressions]
            matching = (pair for pair in labels if _matches(subject, self.value(pair[0]), wild))
            label, taken = next(matching, (None, node.defaultCase))
            branches = [*(item.stmt for item in node.items), node.defaultCase]
            self._branch(node.expr, [] if label is None else self._reads(label), taken, branches, guards)
        elif kind == StatementKind.ForLoop and node.stopExpr is not None:
            self._loop(node, guards)

    def _branch(
        self, test: Node, more: list[str | Effect], taken: Node, branches: list[Node], guards: tuple[Guard, ...]
    ) -> None:
        shown = test.operand if test.kind == ExpressionKind.Conversion and test.isImplicit else test
        condition = Condition(self._source.place(test), self.value(shown), self._step)
        guards = (*guards, Guard(condition, [*self._reads(test), *more]))
        others = [branch for branch in branches if branch is not None and branch is not taken]
        for name in frozenset[str]().union(*map(self._source.targets, others)):
            self.bypassed[name] += guards
        if taken is not None:
            self._statement(taken, guards)

    def _loop(self, loop: Node, guards: tuple[Guard, ...]) -> None:
        for initialiser in loop.initializers:
            self.value(initialiser)
        for _ in range(_MOST_ITERATIONS):
            if "1" not in self.value(loop.stopExpr):
                return
            self._statement(loop.body, guards)
            for step in loop.steps:
                self.value(step)


def _matches(subject: str, label: str, wildcards: str) -> bool:
    pairs = zip(subject, label, strict=False)
    return len(subject) == len(label) and all(a == b or a in wildcards or b in wildcards for a, b in pairs)
