"""A simplified syntax tree for edits: signals, expressions, statements and processes, with their byte ranges.

Text is the file's bytes read as Latin-1, so that an index is an offset and every encoding comes back unchanged.
"""

import enum
import functools
from collections.abc import Iterator

from msgspec import Struct, field

from ..clocking import Clock, Reset

Span = tuple[int, int]

_LEVELS = "||,&&,|,^ ~^ ^~,&,== != === !== ==? !=?,< <= > >=,<< >> <<< >>>,+ -,* / %,**"
PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS.split(","), 1) for op in ops.split()}
UNARY, PRIMARY = 12, 13
COMPARISONS = frozenset(op for op, level in PRECEDENCE.items() if level in (6, 7))
SHIFTS = frozenset(op for op, level in PRECEDENCE.items() if level == 8)


class Role(enum.Enum):
    INPUT = enum.auto()
    OUTPUT = enum.auto()
    INTERNAL = enum.auto()
    CONSTANT = enum.auto()
    COUNTER = enum.auto()
    """The variable of a loop that is unrolled."""


class Signal(Struct, eq=False):
    name: str
    role: Role
    width: int
    """Of one element, if it is an array. 0 if it is not made of bits."""
    bounds: Span | None
    """Of the first select."""
    scope: Span | None
    """Where it is in view, if that is less than the module."""
    is_array: bool = False
    is_net: bool = False
    signed: bool = False
    value: int | None = None
    enum: str = ""
    """The first name of its enumeration."""
    name_end: int = 0
    """Where a power-up value could be written. 0 if there is no such place."""

    @property
    def varies(self) -> bool:
        return self.role not in (Role.CONSTANT, Role.COUNTER)

    @property
    def is_plain_vector(self) -> bool:
        return bool(self.width) and not self.is_array and not self.enum


class Shape(enum.Enum):
    NAME = enum.auto()
    NUMBER = enum.auto()
    UNARY = enum.auto()
    BINARY = enum.auto()
    CONDITIONAL = enum.auto()
    PARENS = enum.auto()
    CONCAT = enum.auto()
    REPLICATE = enum.auto()
    INDEX = enum.auto()
    RANGE = enum.auto()
    CALL = enum.auto()
    OPAQUE = enum.auto()


class Expr(Struct, eq=False):
    shape: Shape
    start: int
    end: int
    text: str
    parts: tuple["Expr", ...] = ()
    op: str = ""
    at: int = 0
    """Where the operator stands."""
    width: int = 0
    """By itself. 0 if that is not known, as for an unsized number."""
    value: int | None = None
    signal: Signal | None = None
    """What it names, or selects from."""

    @property
    def level(self) -> int:
        """How tightly it binds."""
        if self.shape == Shape.BINARY:
            return PRECEDENCE[self.op]
        return 0 if self.shape == Shape.CONDITIONAL else UNARY if self.shape == Shape.UNARY else PRIMARY

    @property
    def bare(self) -> "Expr":
        return self.parts[0].bare if self.shape == Shape.PARENS else self

    def bracketed(self, level: int) -> str:
        """The text, in brackets if it binds less tightly than `level`."""
        return self.text if self.level >= level else f"({self.text})"

    def walk(self) -> Iterator["Expr"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.parts)

    def signals(self) -> list[Signal]:
        return list(dict.fromkeys(node.signal for node in self.walk() if node.signal))

    def targets(self) -> list[Signal]:
        """What it writes, as a left side."""
        return [self.signal] if self.signal else [target for part in self.parts for target in part.targets()]


class Statement(Struct, eq=False, dict=True):
    start: int
    end: int

    @property
    def children(self) -> list["Statement"]:
        return []

    @property
    def tests(self) -> list[Expr]:
        """The expressions that decide which children run."""
        return []

    def walk(self) -> Iterator["Statement"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    @functools.cached_property
    def assignments(self) -> list["Assign"]:
        if isinstance(self, Assign):
            return [self]
        return [assignment for child in self.children for assignment in child.assignments]

    @functools.cached_property
    def writers(self) -> dict[Signal, list["Assign"]]:
        """The assignments to each signal that it writes."""
        found: dict[Signal, list[Assign]] = {}
        for assignment in self.assignments:
            for signal in assignment.target.targets():
                found.setdefault(signal, []).append(assignment)
        return found

    @functools.cached_property
    def reads(self) -> set[Signal]:
        own = [self.value] if isinstance(self, Assign) else self.tests
        return {signal for expr in own for signal in expr.signals()}.union(*(child.reads for child in self.children))

    def targets(self) -> list[Signal]:
        return list(self.writers)


class Assign(Statement, eq=False):
    target: Expr
    op: str
    at: int
    value: Expr


class Block(Statement, eq=False):
    items: list[Statement]

    @property
    def children(self) -> list[Statement]:
        return self.items


class If(Statement, eq=False):
    condition: Expr
    then: Statement
    otherwise: Statement | None

    @property
    def children(self) -> list[Statement]:
        return [self.then, self.otherwise] if self.otherwise else [self.then]

    @property
    def tests(self) -> list[Expr]:
        return [self.condition]


class Arm(Struct, eq=False):
    start: int
    labels: list[Expr]
    """None for the default."""
    body: Statement


class Case(Statement, eq=False):
    keyword: Span
    subject: Expr
    arms: list[Arm]

    @property
    def children(self) -> list[Statement]:
        return [arm.body for arm in self.arms]

    @property
    def tests(self) -> list[Expr]:
        return [self.subject, *(label for arm in self.arms for label in arm.labels)]


class Loop(Statement, eq=False):
    limits: list[Expr]
    body: Statement

    @property
    def children(self) -> list[Statement]:
        return [self.body]


class Event(Struct, eq=False):
    start: int
    edge: str
    expr: Expr


class Timing(enum.Enum):
    CONTINUOUS = enum.auto()
    COMBINATIONAL = enum.auto()
    CLOCKED = enum.auto()
    INITIAL = enum.auto()
    ROUTINE = enum.auto()


class Process(Struct, eq=False):
    timing: Timing
    start: int
    end: int
    body: Statement
    keyword: str = ""
    """`assign`, `always_ff` and so on. Nothing for a net's declaration, or one assignment of several."""
    header_end: int = 0
    """Where the keyword and the sensitivity list end."""
    events: list[Event] = field(default_factory=list)


class Declaration(Struct, eq=False):
    start: int
    end: int
    signals: list[Signal]
    type_start: int
    """Where `reg` or `wire` stands, or would."""
    keyword: str
    bounds: tuple[Expr, Expr] | None
    has_value: bool
    is_shared: bool = False
    """Whether the port after it takes its type from it."""


class PortConnection(Struct, eq=False):
    """What is connected to a port of an instance."""

    module: str
    port: str
    is_input: bool
    expr: Expr
    width: int


class Module(Struct, eq=False, dict=True):
    name: str
    path: str
    text: str
    """Of the whole file."""
    last: int
    """Where its last member, or else its header, ends."""
    signals: dict[str, Signal]
    processes: list[Process] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    constants: list[tuple[Signal | None, Expr]] = field(default_factory=list)
    """Values of parameters and enumerations, initial values, bounds of arrays and generate loops."""
    links: list[PortConnection] = field(default_factory=list)
    clocks: list[Clock] = field(default_factory=list)
    resets: list[Reset] = field(default_factory=list)
    varied: bool = False
    """Whether its instances differ in their widths, so that those given here hold only for the first."""

    @functools.cached_property
    def undriven(self) -> list[Signal]:
        driven = {signal for process in self.processes for signal in process.body.targets()}
        driven.update(signal for link in self.links if not link.is_input for signal in link.expr.targets())
        driven.update(signal for signal, _ in self.constants if signal)
        own = (signal for signal in self.signals.values() if signal.role in (Role.OUTPUT, Role.INTERNAL))
        return [signal for signal in own if signal not in driven and not signal.scope]

    @property
    def assignments(self) -> list[Assign]:
        return [assignment for process in self.processes for assignment in process.body.assignments]

    def processes_of(self, *timings: Timing) -> list[Process]:
        return [process for process in self.processes if process.timing in timings]

    def written_by(self, timing: Timing) -> list[Signal]:
        return list(dict.fromkeys(signal for process in self.processes_of(timing) for signal in process.body.writers))

    def reset_named(self, name: str) -> Reset | None:
        return next((reset for reset in self.resets if reset.name == name), None)

    def swap(self, first: Expr | Statement, second: Expr | Statement) -> list[tuple[int, int, str]]:
        """The changes that exchange two pieces of source."""
        return [(first.start, first.end, self.source(second)), (second.start, second.end, self.source(first))]

    def source(self, node: Expr | Statement) -> str:
        return self.text[node.start : node.end]

    def new_line(self, offset: int) -> str:
        """A line end of the file's own kind, and the indentation of the line that holds `offset`."""
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.text[start:offset]
        ending = "\r\n" if self.text[self.text.find("\n", max(start - 1, 0)) - 1] == "\r" else "\n"
        return ending + line[: len(line) - len(line.lstrip(" \t"))]
