"""Assertions as plain values, with every name resolved and every width explicit.

The many operators of SVA come down to these few, as in Annex F of IEEE 1800.
"""

from collections.abc import Iterator

from msgspec import Struct, structs


class Term(Struct, frozen=True, cache_hash=True):
    """An expression, a clock, a sequence or a property."""


class Expression(Term, frozen=True):
    width: int


class Constant(Expression, frozen=True):
    bits: str
    """Of `01xz`, the most significant first."""


class Signal(Expression, frozen=True):
    path: str
    """Below the top module."""
    initial: str
    """The value that `$past` gives before the first tick, as for a `Constant`."""
    unpacked: tuple[tuple[int, int], ...] = ()


class Local(Expression, frozen=True):
    """A local variable of a sequence or property."""

    number: int


class Operation(Expression, frozen=True):
    operator: str
    """slang's name for it, such as `Add`."""
    operands: tuple[Expression, ...]
    signed: tuple[bool, ...] = ()
    """For each operand, where that matters."""


class Select(Expression, frozen=True):
    """Elements of `stride` bits, from the one at `index` upwards. The least significant has the index `origin`."""

    value: Expression
    index: Expression
    is_index_signed: bool
    origin: int
    ascending: bool
    stride: int


class Edge(Term, frozen=True):
    signal: Signal
    bit: int
    rising: bool
    enable: Expression | None = None


class Clock(Term, frozen=True):
    edges: tuple[Edge, ...]


class Past(Expression, frozen=True):
    value: Expression
    ticks: int
    clock: Clock
    enable: Expression


class Sampled(Expression, frozen=True):
    value: Expression


class Sequence(Term, frozen=True):
    pass


class Triggered(Expression, frozen=True):
    sequence: Sequence


class Boolean(Sequence, frozen=True):
    """Matches at the next tick of its clock, if the condition is true there."""

    condition: Expression
    clock: Clock


class Empty(Sequence, frozen=True):
    pass


class Concatenation(Sequence, frozen=True):
    """`##1`, or with `overlaps`, `##0`."""

    first: Sequence
    second: Sequence
    overlaps: bool = False


class Repetition(Sequence, frozen=True):
    body: Sequence
    least: int
    most: int | None


class Union(Sequence, frozen=True):
    choices: tuple[Sequence, ...]


class Intersection(Sequence, frozen=True):
    left: Sequence
    right: Sequence


class FirstMatch(Sequence, frozen=True):
    """Of any of these threads."""

    threads: frozenset[Sequence]


class Assignment(Sequence, frozen=True):
    """Sets a local variable where `body` matches."""

    body: Sequence
    target: Local
    value: Expression


class Property(Term, frozen=True):
    pass


class Matches(Property, frozen=True):
    """A weak one also holds if the sequence can go on for ever."""

    sequence: Sequence
    strong: bool


class Implication(Property, frozen=True):
    """`|->`."""

    antecedent: Sequence
    consequent: Property


class Negation(Property, frozen=True):
    body: Property


class Conjunction(Property, frozen=True):
    left: Property
    right: Property


class Until(Property, frozen=True):
    holds: Property
    release: Property
    clock: Clock
    strong: bool


class Concurrent(Term, frozen=True):
    """One instance of a concurrent assertion. An attempt starts at each tick of `clock`, or only at the first."""

    body: Property
    clock: Clock
    disable: Expression
    once: bool = False
    reads_at_edge: bool = False
    """Whether a condition in it is of procedural code, which reads values at the edge, and not sampled ones."""


ONE, ZERO = Constant(1, "1"), Constant(1, "0")
EMPTY = Empty()
EVERY_STEP = Clock(())
"""It ticks whenever any clock may."""
ANY_STEP = Boolean(ONE, EVERY_STEP)


def disjunction(left: Property, right: Property) -> Property:
    return Negation(Conjunction(Negation(left), Negation(right)))


def followed_by(antecedent: Sequence, consequent: Property) -> Property:
    """`#-#`."""
    return Negation(Implication(antecedent, Negation(consequent)))


def is_not_true(condition: Expression) -> Expression:
    """Unlike `!`, true of an X."""
    return Operation(1, "CaseInequality", (Operation(1, "BitwiseOr", (condition,)), ONE))


def can_be_empty(sequence: Sequence) -> bool:
    match sequence:
        case Concatenation(first, second, overlaps):
            return not overlaps and can_be_empty(first) and can_be_empty(second)
        case Repetition(body, least):
            return not least or can_be_empty(body)
        case Union(choices) | FirstMatch(choices):
            return any(map(can_be_empty, choices))
        case Intersection(left, right):
            return can_be_empty(left) and can_be_empty(right)
    return isinstance(sequence, Empty)


def trigger(rule: Property, clock: Clock) -> Property:
    """What must happen for an attempt of a property not to be vacuous."""
    match rule:
        case Implication(antecedent, consequent):
            return followed_by(antecedent, trigger(consequent, clock))
        case Negation(body):
            return trigger(body, clock)
        case Conjunction(left, right):
            return disjunction(trigger(left, clock), trigger(right, clock))
    return Matches(Boolean(ONE, clock), strong=True)


def parts(*roots: Term) -> Iterator[Term]:
    """These terms and all that they are made of, each once, from left to right."""
    seen: set[Term] = set()
    pending: list[object] = list(reversed(roots))
    while pending:
        part = pending.pop()
        if isinstance(part, tuple | frozenset):
            pending += reversed(list(part))
        elif isinstance(part, Term) and part not in seen:
            seen.add(part)
            yield part
            pending += reversed(structs.astuple(part))
