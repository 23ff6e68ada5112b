"""Unrolling bounded SVA sequences and properties into conditions on the last few clock cycles."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct, structs
from pyslang import ast

from ..design import Design
from ..parsing import Node, SourceError, contains, parse

Match = tuple[tuple[str, ...], ...]
"""One way for a sequence to match: for each cycle, the expressions that must hold in it."""
_MAX_MATCHES, _MAX_CYCLES = 512, 256
_Kind = ast.AssertionExprKind


class UnsupportedError(SourceError):
    """The properties use a construct that cannot be made into a monitor."""


def unsupported(design: Design, location: Node, construct: str) -> UnsupportedError:
    fault = parse(design).at(location, f"`prove` does not support {construct}.")
    return UnsupportedError(structs.replace(fault, excerpt=""))  # the file may be private


class Obligation(Struct, frozen=True):
    """Whenever `trigger` matches, one of `outcomes` must match from its last cycle on. Or, if `forbidden`, none."""

    trigger: Match
    outcomes: tuple[Match, ...]
    forbidden: bool = False


class Property:
    """A concurrent assertion as its clock, `disable iff` and obligations. Raises UnsupportedError.

    `text` gives a node's source.
    """

    def __init__(self, expression: Node, text: Callable[[Node], str]) -> None:
        self.clock, self.disable = "", ""
        self._source = text
        self._arguments: list[tuple[Node, Mapping[str, str]]] = []
        self.obligations = self._property(expression)

    def _text(self, node: Node) -> str:
        """With actual arguments in place of the formal ones."""
        text, start = self._source(node), node.sourceRange.start
        for declaration, values in reversed(self._arguments):
            if contains(declaration, start):
                return "".join(values.get(part, part) for part in re.split(r"((?<![\w$.'])[A-Za-z_][\w$]*)", text))
        return text

    def _within(self, node: Node, read: Callable[[Node], list[Node]]) -> list[Node] | None:
        """Read through a clock, a `disable iff` or the name of a property or sequence. None if it is none of them."""
        if node.kind == _Kind.Clocking:
            events = getattr(node.clocking, "events", [node.clocking])
            if any(
                event.kind != ast.TimingControlKind.SignalEvent or event.iffCondition or not event.edge.value
                for event in events
            ):
                raise UnsupportedError("a clock that is not a plain edge")
            edges = {"PosEdge": "posedge", "NegEdge": "negedge", "BothEdges": "edge"}
            clock = " or ".join(f"{edges[event.edge.name]} {self._text(event.expr)}" for event in events)
            if self.clock not in ("", clock):
                raise UnsupportedError("more than one clock in a property")
            self.clock = clock
            return read(node.expr)
        if node.kind == _Kind.DisableIff:
            self.disable = self._text(node.condition)
            return read(node.expr)
        if node.kind != _Kind.Simple or node.expr.kind != ast.ExpressionKind.AssertionInstance:
            return None
        instance = node.expr
        if instance.isRecursiveProperty or len(instance.localVars):
            raise UnsupportedError("a recursive property" if instance.isRecursiveProperty else "a local variable")
        names = [port.name for port in instance.symbol.ports]
        given = split_arguments(self._text(instance.syntax).partition("(")[2].rpartition(")")[0]) if names else []
        if len(given) != len(names) or any(argument.strip()[:1] in (".", "") for argument in given):
            raise UnsupportedError("a named or default argument")
        values = {
            port.name: _cast(argument, port.type) for port, argument in zip(instance.symbol.ports, given, strict=True)
        }
        self._arguments.append((instance.symbol.syntax, values))
        found = read(instance.body)
        self._arguments.pop()
        return found

    def _property(self, node: Node) -> list[Obligation]:
        if getattr(node, "repetition", None) is None and (found := self._within(node, self._property)) is not None:
            return found
        operator = node.op.name if node.kind in (_Kind.Binary, _Kind.Unary) else ""
        if operator.endswith("Implication"):
            gap: Match = ((),) * (1 + operator.startswith("NonOverlapped"))
            return [
                Obligation(_fused(_fused(first, gap), obligation.trigger), obligation.outcomes, obligation.forbidden)
                for first in self._sequence(node.left)
                for obligation in self._property(node.right)
            ]
        if operator == "And":
            return self._property(node.left) + self._property(node.right)
        if operator == "Not":
            return [Obligation(((),), tuple(self._sequence(node.expr)), forbidden=True)]
        return [Obligation(((),), tuple(self._sequence(node)))]

    def _sequence(self, node: Node) -> list[Match]:
        found = self._within(node, self._sequence)
        if found is None:
            found = self._combined(node)
        if repetition := getattr(node, "repetition", None):
            if repetition.kind.name != "Consecutive" or not repetition.range.min:
                raise UnsupportedError("the repetitions `[->n]`, `[=n]` and `[*0]`")
            counts, once = _counts(repetition.range), found
            found = _limited(sum(parts, ()) for count in counts for parts in itertools.product(once, repeat=count))
        return found

    def _combined(self, node: Node) -> list[Match]:
        if node.kind == _Kind.Simple:
            return [((self._text(node.expr),),)]
        if node.kind == _Kind.SequenceWithMatch and not len(node.matchItems):
            return self._sequence(node.expr)
        if node.kind == _Kind.SequenceConcat:
            found: list[Match] = [((),)]
            for element in node.elements:
                ways = itertools.product(found, _counts(element.delay), self._sequence(element.sequence))
                found = _limited(_fused(first + ((),) * delay, second) for first, delay, second in ways)
            return found
        operator = node.op.name if node.kind in (_Kind.Binary, _Kind.Unary) else node.kind.name
        if operator not in ("Or", "And", "Intersect", "Throughout"):
            if operator in _SPELLINGS:
                raise UnsupportedError(f"`{_SPELLINGS[operator]}` inside a sequence")
            keyword = re.sub(r"(?<=.)(?=[A-Z])", "_", operator).lower()
            raise UnsupportedError(f"`{keyword}`")
        left, right = self._sequence(node.left), self._sequence(node.right)
        if operator == "Or":
            return left + right
        return _limited(
            tuple(
                a + b
                for a, b in itertools.zip_longest(
                    first * len(second) if operator == "Throughout" else first, second, fillvalue=()
                )
            )
            for first, second in itertools.product(left, right)
            if operator != "Intersect" or len(first) == len(second)
        )


_SPELLINGS = {"OverlappedImplication": "|->", "NonOverlappedImplication": "|=>", "Not": "not"}


def _cast(argument: str, formal: Node) -> str:
    """An actual argument as its formal's type, in a form that Yosys and Icarus read alike."""
    if formal.isUntypedType or formal.isSequenceType or formal.isPropertyType:
        return f"({argument})"
    if not formal.isIntegral:
        raise UnsupportedError(f"an argument of type `{formal}`")
    bits = f"{formal.bitWidth}'({argument})"
    if not formal.isFourState:
        bits = "{" + ", ".join(f"({bits} >> {at} & 1'b1) === 1'b1" for at in reversed(range(formal.bitWidth))) + "}"
    return f"({'$signed' if formal.isSigned else '$unsigned'}({bits}))"


def _counts(bounds: Node) -> range:
    if bounds.max is None:
        raise UnsupportedError("an unbounded range (`$`, `[*]` or `[+]`)")
    return range(bounds.min, bounds.max + 1)


def _limited(matches: Iterable[Match]) -> list[Match]:
    found = list(itertools.islice(matches, _MAX_MATCHES + 1))
    if len(found) > _MAX_MATCHES or any(len(match) > _MAX_CYCLES for match in found):
        raise UnsupportedError(f"a sequence of over {_MAX_CYCLES} cycles, or with over {_MAX_MATCHES} ways to match")
    return found


def _fused(first: Match, second: Match) -> Match:
    """The second starts in the last cycle of the first."""
    return (*first[:-1], first[-1] + second[0], *second[1:])


def split_arguments(text: str) -> list[str]:
    """Text split at the commas that are in no bracket, up to a closing bracket that it did not open."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if depth < 0:
            break
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts
