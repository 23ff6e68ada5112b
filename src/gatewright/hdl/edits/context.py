"""The context of an expression that is being edited, and the signals and constants that an edit may use there."""

import enum
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from .dependencies import CombinationalOrder
from .edit import Kind
from .tree import COMPARISONS, PRIMARY, SHIFTS, UNARY, Case, Expr, Module, Process, Role, Shape, Signal, Span, Timing

TextChange = tuple[int, int, str]
"""Start, end and the text that goes there."""


class Proposal(NamedTuple):
    """An edit as a rule gives it, before it has a site."""

    kind: Kind
    cost: float
    changes: Sequence[TextChange]
    inner: Span | None = None
    selectable: bool = True
    inserts: bool = False
    """Whether it only puts a whole statement into a block, so that its site can be empty."""


class Atom(NamedTuple):
    """A small expression that an edit may bring in."""

    text: str
    width: int
    cost: float
    signal: Signal
    level: int = PRIMARY
    selectable: bool = True

    def bracketed(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


class OperandPool:
    """The signals, constants and small expressions of one module, for edits to choose from."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._cached_atoms: dict[tuple[object, ...], list[Atom]] = {}

    @functools.cached_property
    def _order(self) -> CombinationalOrder:
        return CombinationalOrder(self.module)

    @functools.cached_property
    def _expressions(self) -> list[Expr]:
        statements = [statement for process in self.module.processes for statement in process.body.walk()]
        roots = [test for statement in statements for test in statement.tests]
        roots += [assignment.value for assignment in self.module.assignments]
        return [node for root in roots for node in root.walk()]

    @functools.cached_property
    def numbers(self) -> list[int]:
        found = (expr.value for expr in self._expressions if expr.shape == Shape.NUMBER)
        return [value for value in dict.fromkeys(found) if value is not None]

    @functools.cached_property
    def _constants_by_signal(self) -> dict[Signal, dict[Signal, None]]:
        """The named constants that each signal is given or compared with."""
        pairs = [(expr.parts[0], expr.parts[1]) for expr in self._expressions if expr.op in COMPARISONS]
        for process in self.module.processes:
            pairs += [(assignment.target, assignment.value) for assignment in process.body.assignments]
            cases = (statement for statement in process.body.walk() if isinstance(statement, Case))
            pairs += [(case.subject, label) for case in cases for label in case.tests[1:]]
        found: dict[Signal, dict[Signal, None]] = {}
        given = [
            (left.signal, leaf.signal) for left, right in pairs if left.shape == Shape.NAME for leaf in _arms(right)
        ]
        for signal, other in given:
            if signal and other and other.role == Role.CONSTANT:
                found.setdefault(signal, {})[other] = None
        for signal, other in given:
            if signal in found and other in found:
                found[signal] = found[other] = found[signal] | found[other]
        return found

    def states(self, signal: Signal | None) -> list[Signal]:
        """The named values that a signal takes."""
        if signal and signal.enum:
            return [state for state in self.module.signals.values() if state.enum == signal.enum and not state.varies]
        return list(self._constants_by_signal.get(signal, ())) if signal else []

    def sibling_states(self, constant: Signal) -> list[Signal]:
        """The states of the machine that has this one."""
        found = (states for states in self._constants_by_signal.values() if constant in states)
        states = self.states(constant) if constant.enum else max(found, key=len, default={})
        return [signal for signal in self.module.signals.values() if signal in states]

    @functools.cached_property
    def unread(self) -> set[Signal]:
        """The inputs and computed signals that nothing reads."""
        module = self.module
        used = {expr.signal for expr in self._expressions} | set(module.undriven)
        used |= {signal for link in module.links if link.is_input for signal in link.expr.signals()}
        used |= {
            signal
            for assignment in module.assignments
            for part in assignment.target.parts[1:]
            for signal in part.signals()
        }
        return {signal for signal in module.signals.values() if signal.role != Role.OUTPUT} - used

    @functools.cached_property
    def _atoms(self) -> list[Atom]:
        module, found = self.module, {}
        penalty = {clock.name: 2.5 for clock in module.clocks} | {reset.name: 1.0 for reset in module.resets}
        for signal in module.signals.values():
            name = signal.name
            if not signal.varies or signal.is_array or not signal.width or not name.isidentifier():
                continue
            # A signal that nothing reads was most likely meant to be read, the more so if the module computes it.
            unused = (-0.7 if signal.role == Role.INPUT else -1.6) if signal in self.unread else 0
            found[name] = Atom(name, signal.width, penalty.get(name, unused), signal)
            if signal.bounds and 1 < signal.width == abs(signal.bounds[0] - signal.bounds[1]) + 1 and not signal.enum:
                bits = range(min(signal.bounds), max(signal.bounds) + 1) if signal.width <= 10 else signal.bounds
                found |= {f"{name}[{bit}]": Atom(f"{name}[{bit}]", 1, 1.5, signal) for bit in bits}
            for state in self.states(signal):
                found[f"{name}=={state.name}"] = Atom(f"{name} == {state.name}", 1, 1.5, signal, level=6)
        for expr in self._expressions:
            if expr.shape in (Shape.INDEX, Shape.RANGE) or expr.op in COMPARISONS:
                signals = [signal for signal in expr.signals() if signal.role != Role.CONSTANT]
                if len(signals) == 1 and signals[0].varies and expr.width and len(expr.text) < 40:
                    found["".join(expr.text.split())] = Atom(expr.text, expr.width, 1.0, signals[0], expr.level)
        return list(found.values())

    def atoms(self, process: Process | None, targets: Sequence[Signal], width: int | None, most: float) -> list[Atom]:
        """What code that writes `targets` may read, of one width or of any, up to a cost. More choices cost more."""
        is_clocked = process is not None and process.timing == Timing.CLOCKED
        key = (process, width, *(() if is_clocked else targets))
        if key not in self._cached_atoms:
            start, end = (process.start, process.end) if process else (0, 0)
            listed = {signal for event in process.events for signal in event.expr.signals()} if process else set()
            near = process.body.reads if process else set()
            found = [
                atom
                for atom in self._atoms
                if (atom.width == width or (width is None and atom.text == atom.signal.name))
                and (not (span := atom.signal.scope) or (span[0] < end and start < span[1]))
                and (is_clocked or not self._order.loops(atom.signal, targets))
                and (is_clocked or not listed or atom.signal in listed)
            ]
            choice_cost = math.log2(1 + sum(atom.cost < 1 for atom in found) + len(found) / 4) / 2
            self._cached_atoms[key] = [
                atom._replace(
                    cost=atom.cost + choice_cost - 0.5 * (atom.signal in near),
                    selectable=is_clocked or self._order.is_earlier(atom.signal, targets),
                )
                for atom in found
            ]
            self._cached_atoms[key].sort(key=lambda atom: atom.cost)
        return list(itertools.takewhile(lambda atom: atom.cost <= most, self._cached_atoms[key]))


def _arms(expr: Expr) -> list[Expr]:
    expr = expr.bare
    return [leaf for arm in expr.parts[1:] for leaf in _arms(arm)] if expr.shape == Shape.CONDITIONAL else [expr]


class Use(enum.Enum):
    VALUE = enum.auto()
    BOOLEAN = enum.auto()
    """Only whether it is zero matters."""
    INDEX = enum.auto()
    CONSTANT = enum.auto()
    LABEL = enum.auto()
    TARGET = enum.auto()


class ExpressionContext(Struct, frozen=True):
    """An expression, with what the code around it requires of a replacement."""

    pool: OperandPool
    process: Process | None
    targets: Sequence[Signal]
    expr: Expr
    use: Use
    wanted: int = 0
    """The width that the place calls for, if that is known."""
    peer: Signal | None = None
    """What it is assigned to or compared with."""
    parent: Expr | None = None
    level: int = 0
    """How tightly a replacement must bind."""
    taken: frozenset[int | None] = frozenset()
    """For a label or a state's number, the values that the other labels or states have."""
    surcharge: float = 0
    """Added to the cost of every edit here."""
    ceiling: float = 0
    """The most that an edit here may cost."""

    @property
    def is_live(self) -> bool:
        """Whether any expression may stand here, and not only a constant, a label or a left side."""
        return self.use in (Use.VALUE, Use.BOOLEAN, Use.INDEX)

    @property
    def is_enum(self) -> bool:
        return bool(self.peer and self.peer.enum)

    @property
    def width(self) -> int:
        is_own = self.expr.width and self.expr.value is None
        return self.expr.width if is_own else self.wanted or self.expr.width

    def atoms(self, width: int | None, base: float) -> list[Atom]:
        """What may be read here, by an edit that costs at least `base` besides."""
        start = self.expr.start
        found = self.pool.atoms(self.process, self.targets, width, self.ceiling - base) if self.is_live else []
        return [atom for atom in found if not (span := atom.signal.scope) or span[0] <= start < span[1]]

    def is_like(self, signal: Signal) -> bool:
        """Whether the expression is a name of the same width and sign."""
        own = self.expr.signal if self.expr.shape == Shape.NAME else None
        return own is not None and (own.width, own.signed, own.is_array) == (signal.width, signal.signed, False)

    def put(
        self, kind: Kind, cost: float, text: str, level: int = PRIMARY, *, same: bool = False, selectable: bool = True
    ) -> Proposal:
        """Replace the expression. `same` says that the new one has the old one's width and sign."""
        expr = self.expr
        text = text if level >= self.level else f"({text})"
        before = self.pool.module.text[expr.start - 1 : expr.start]
        joins = (before in "~!&|^+-<" and text[0] in "&|^+-") or (before.isalnum() and text[0].isalnum())
        changes = ((expr.start, expr.end, f" {text}" if joins else text),)
        return Proposal(kind, cost, changes, self.inner if same else None, selectable)

    @property
    def inner(self) -> Span | None:
        is_open = (self.is_live and not self.is_enum) or (self.use == Use.LABEL and self.expr.value is not None)
        is_exact = is_open and not self.pool.module.varied and "`" not in self.expr.text
        return (self.expr.start, self.expr.end) if is_exact else None

    def walk(self) -> Iterator["ExpressionContext"]:
        pending = [self]
        while pending:
            yield (here := pending.pop())
            pending += here._children()

    def _children(self) -> list["ExpressionContext"]:
        expr, parts = self.expr, self.expr.parts

        def child(
            part: Expr, use: Use, wanted: int = 0, peer: Signal | None = None, level: int = 0
        ) -> ExpressionContext:
            use = use if self.is_live or self.use == Use.TARGET else Use.CONSTANT
            return structs.replace(self, expr=part, use=use, wanted=wanted, peer=peer, parent=expr, level=level)

        match expr.shape:
            case Shape.PARENS:
                return [structs.replace(self, expr=parts[0], parent=expr, level=0)]
            case Shape.UNARY:
                use, wanted = (Use.BOOLEAN, 1) if expr.op == "!" else (Use.VALUE, self.wanted if expr.op == "~" else 0)
                return [child(parts[0], use, wanted, level=UNARY + 1)]
            case Shape.CONDITIONAL:
                arms = [child(arm, Use.VALUE, self.wanted, self.peer) for arm in parts[1:]]
                return [child(parts[0], Use.BOOLEAN, 1, level=1), *arms]
            case Shape.BINARY:
                sides = ((parts[0], parts[1], expr.level), (parts[1], parts[0], expr.level + 1))
                if expr.op in ("&&", "||"):
                    return [child(part, Use.BOOLEAN, 1, level=level) for part, _, level in sides]
                if expr.op in COMPARISONS:
                    return [child(part, Use.VALUE, other.width, _named(other), level) for part, other, level in sides]
                use = Use.INDEX if self.use == Use.INDEX else Use.VALUE
                width = 0 if expr.op in SHIFTS else expr.width or self.wanted
                return [child(part, use, width, level=level) for part, _, level in sides]
            case Shape.CONCAT:
                return [child(part, self.use if self.use == Use.TARGET else Use.VALUE) for part in parts]
            case Shape.REPLICATE:
                return [child(parts[0], Use.CONSTANT), *(structs.replace(self, expr=parts[1])._children())]
            case Shape.INDEX | Shape.RANGE:
                uses = (Use.CONSTANT if expr.op == ":" else Use.INDEX, Use.CONSTANT)
                below = structs.replace(self, expr=parts[0])._children()
                return [*below, *(child(part, use) for part, use in zip(parts[1:], uses, strict=False))]
        return [child(part, Use.VALUE) for part in parts]


def _named(expr: Expr) -> Signal | None:
    return expr.signal if expr.shape == Shape.NAME else None
