"""Where an edit stands, and what it may mention there."""

import enum
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from .edit import Kind
from .flow import Order
from .tree import COMPARISONS, PRIMARY, SHIFTS, UNARY, Case, Expr, Module, Process, Role, Shape, Signal, Span, Timing

Text = tuple[int, int, str]
"""Start, end and the text that goes there."""


class Proposal(NamedTuple):
    kind: Kind
    cost: float
    changes: Sequence[Text]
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

    def bound(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


class Vocabulary:
    """The names and phrases of one module."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._offers: dict[tuple[object, ...], list[Atom]] = {}

    @functools.cached_property
    def _order(self) -> Order:
        return Order(self.module)

    @functools.cached_property
    def _expressions(self) -> list[Expr]:
        statements = [each for process in self.module.processes for each in process.body.walk()]
        roots = [test for each in statements for test in each.tests]
        roots += [each.value for process in self.module.processes for each in process.body.assignments]
        return [node for root in roots for node in root.walk()]

    @functools.cached_property
    def numbers(self) -> list[int]:
        found = (each.value for each in self._expressions if each.shape == Shape.NUMBER)
        return [value for value in dict.fromkeys(found) if value is not None]

    @functools.cached_property
    def _companions(self) -> dict[Signal, dict[Signal, None]]:
        """The named constants that each signal is given or compared with."""
        pairs = [(each.parts[0], each.parts[1]) for each in self._expressions if each.op in COMPARISONS]
        for process in self.module.processes:
            pairs += [(each.target, each.value) for each in process.body.assignments]
            cases = (each for each in process.body.walk() if isinstance(each, Case))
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
            return [each for each in self.module.signals.values() if each.enum == signal.enum and not each.varies]
        return list(self._companions.get(signal, ())) if signal else []

    def family(self, constant: Signal) -> list[Signal]:
        """The states of the machine that has this one."""
        found = (each for each in self._companions.values() if constant in each)
        states = self.states(constant) if constant.enum else max(found, key=len, default={})
        return [each for each in self.module.signals.values() if each in states]

    @functools.cached_property
    def _atoms(self) -> list[Atom]:
        module, found = self.module, {}
        penalty = {clock.name: 2.5 for clock in module.clocks} | {reset.name: 1.0 for reset in module.resets}
        read = {each.signal for each in self._expressions}
        for signal in module.signals.values():
            name = signal.name
            if not signal.varies or signal.is_array or not signal.width or not name.isidentifier():
                continue
            # A signal that nothing reads was most likely meant to be read.
            unused = signal not in read and signal.role != Role.OUTPUT
            found[name] = Atom(name, signal.width, penalty.get(name, -0.7 * unused), signal)
            if signal.bounds and 1 < signal.width == abs(signal.bounds[0] - signal.bounds[1]) + 1 and not signal.enum:
                bits = range(min(signal.bounds), max(signal.bounds) + 1) if signal.width <= 10 else signal.bounds
                found |= {f"{name}[{bit}]": Atom(f"{name}[{bit}]", 1, 1.5, signal) for bit in bits}
            for state in self.states(signal):
                found[f"{name}=={state.name}"] = Atom(f"{name} == {state.name}", 1, 1.5, signal, level=6)
        for each in self._expressions:
            if each.shape in (Shape.INDEX, Shape.RANGE) or each.op in COMPARISONS:
                signals = [signal for signal in each.signals() if signal.role != Role.CONSTANT]
                if len(signals) == 1 and signals[0].varies and each.width and len(each.text) < 40:
                    found["".join(each.text.split())] = Atom(each.text, each.width, 1.0, signals[0], each.level)
        return list(found.values())

    def atoms(self, process: Process | None, targets: Sequence[Signal], width: int | None, most: float) -> list[Atom]:
        """What code that writes `targets` may read, of one width or of any, up to a cost. Crowds cost more."""
        is_clocked = process is not None and process.timing == Timing.CLOCKED
        key = (process, width, *(() if is_clocked else targets))
        if key not in self._offers:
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
            crowd = math.log2(1 + sum(atom.cost < 1 for atom in found) + len(found) / 4) / 2
            self._offers[key] = [
                atom._replace(
                    cost=atom.cost + crowd - 0.5 * (atom.signal in near),
                    selectable=is_clocked or self._order.is_earlier(atom.signal, targets),
                )
                for atom in found
            ]
            self._offers[key].sort(key=lambda atom: atom.cost)
        return list(itertools.takewhile(lambda atom: atom.cost <= most, self._offers[key]))


def _arms(expr: Expr) -> list[Expr]:
    expr = expr.bare
    return [leaf for arm in expr.parts[1:] for leaf in _arms(arm)] if expr.shape == Shape.CHOICE else [expr]


class Use(enum.Enum):
    VALUE = enum.auto()
    TRUTH = enum.auto()
    """Only whether it is zero matters."""
    INDEX = enum.auto()
    CONSTANT = enum.auto()
    LABEL = enum.auto()
    TARGET = enum.auto()


class Spot(Struct, frozen=True):
    """An expression in its place."""

    words: Vocabulary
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
    """For a label or a state's number, the values that its fellows have."""
    surcharge: float = 0
    """Added to the cost of every edit here."""
    ceiling: float = 0
    """The most that an edit here may cost."""

    @property
    def is_live(self) -> bool:
        """Whether any expression may stand here, and not only a constant, a label or a left side."""
        return self.use in (Use.VALUE, Use.TRUTH, Use.INDEX)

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
        found = self.words.atoms(self.process, self.targets, width, self.ceiling - base) if self.is_live else []
        return [each for each in found if not (span := each.signal.scope) or span[0] <= start < span[1]]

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
        before = self.words.module.text[expr.start - 1 : expr.start]
        joins = (before in "~!&|^+-<" and text[0] in "&|^+-") or (before.isalnum() and text[0].isalnum())
        changes = ((expr.start, expr.end, " " * joins + text),)
        return Proposal(kind, cost, changes, self.inner if same else None, selectable)

    @property
    def inner(self) -> Span | None:
        is_open = (self.is_live and not self.is_enum) or (self.use == Use.LABEL and self.expr.value is not None)
        is_exact = is_open and not self.words.module.varied and "`" not in self.expr.text
        return (self.expr.start, self.expr.end) if is_exact else None

    def walk(self) -> Iterator["Spot"]:
        pending = [self]
        while pending:
            yield (spot := pending.pop())
            pending += spot._children()

    def _children(self) -> list["Spot"]:
        expr, parts = self.expr, self.expr.parts

        def child(part: Expr, use: Use, wanted: int = 0, peer: Signal | None = None, level: int = 0) -> Spot:
            use = use if self.is_live or self.use == Use.TARGET else Use.CONSTANT
            return structs.replace(self, expr=part, use=use, wanted=wanted, peer=peer, parent=expr, level=level)

        match expr.shape:
            case Shape.GROUP:
                return [structs.replace(self, expr=parts[0], parent=expr, level=0)]
            case Shape.UNARY:
                use, wanted = (Use.TRUTH, 1) if expr.op == "!" else (Use.VALUE, self.wanted * (expr.op == "~"))
                return [child(parts[0], use, wanted, level=UNARY + 1)]
            case Shape.CHOICE:
                arms = [
                    child(parts[1], Use.VALUE, self.wanted, self.peer),
                    child(parts[2], Use.VALUE, self.wanted, self.peer),
                ]
                return [child(parts[0], Use.TRUTH, 1, level=1), *arms]
            case Shape.BINARY:
                sides = ((parts[0], parts[1], expr.level), (parts[1], parts[0], expr.level + 1))
                if expr.op in ("&&", "||"):
                    return [child(part, Use.TRUTH, 1, level=level) for part, _, level in sides]
                if expr.op in COMPARISONS:
                    return [child(part, Use.VALUE, other.width, _named(other), level) for part, other, level in sides]
                use = Use.INDEX if self.use == Use.INDEX else Use.VALUE
                width = 0 if expr.op in SHIFTS else expr.width or self.wanted
                return [child(part, use, width, level=level) for part, _, level in sides]
            case Shape.JOIN:
                return [child(part, self.use if self.use == Use.TARGET else Use.VALUE) for part in parts]
            case Shape.REPEAT:
                return [child(parts[0], Use.CONSTANT), *(structs.replace(self, expr=parts[1])._children())]
            case Shape.INDEX | Shape.RANGE:
                uses = (Use.CONSTANT if expr.op == ":" else Use.INDEX, Use.CONSTANT)
                below = structs.replace(self, expr=parts[0])._children()
                return [*below, *(child(part, use) for part, use in zip(parts[1:], uses, strict=False))]
        return [child(part, Use.VALUE) for part in parts]


def _named(expr: Expr) -> Signal | None:
    return expr.signal if expr.shape == Shape.NAME else None
