"""Registers in place of `$past`, `$rose` and the like in clocked procedural code, as SymbiYosys reads them."""

import itertools

from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..hierarchy import event_list, targets
from ..parsing import Node, contains, nodes, reads
from ..rewriter import Rewriter, splice
from ..sealing import RESERVED
from .refusals import UnsupportedError

_FUNCTIONS = ("$past", "$rose", "$fell", "$stable", "$changed", "$sampled")


def set_in(block: Node) -> set[Node]:
    """The variables whose values depend on how far a block has run."""
    assignments = nodes(block.body, ast.ExpressionKind.Assignment)
    blocking = {name.symbol for own in assignments if not own.isNonBlocking for name in targets(own)}
    return blocking | {symbol for symbol in reads(block.body) if contains(block.syntax, symbol.location)}


def clock_events(block: Node) -> list[Node]:
    """The edges that a block waits for, without the asynchronous resets among them."""
    events = [event for event in event_list(block) if event.edge.value]
    tested = set(reads(block.body.stmt)) if events[1:] else set()
    return [event for event in events if not tested.intersection(reads(event.expr))]


class SampledValues:
    """The rewriting of one design. Each register stands just before its block, so that it sees the same names."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._names = (f"{RESERVED}past{number}" for number in itertools.count())
        self._clock = ""
        self._block: Node = None
        self._declarations: list[str] = []

    def enter(self, block: Node, skipped: list[Node]) -> None:
        """Rewrites the calls in a block, except those inside the statements `skipped`."""
        events = clock_events(block)
        is_plain = len(events) == 1 and events[0].edge.name != "BothEdges" and not events[0].iffCondition
        self._clock = f"{events[0].edge.name.lower()} {self._rewriter.text(events[0].expr)}" if is_plain else ""
        self._block = block
        for call in self._outermost(block.syntax):
            if not any(contains(statement, call.sourceRange.start) for statement in skipped):
                self._rewriter.replace(call, self._meaning(call))

    def leave(self) -> str:
        """The declarations that the block now needs."""
        text, self._declarations = " ".join(self._declarations), []
        return text

    def text(self, syntax: Node, keeps_x: bool = False) -> str:
        """An expression of the block, with its calls rewritten. With `keeps_x`, a change from X is X itself."""
        start = self._rewriter.span(syntax)[1]
        spans = ((self._rewriter.span(call), self._meaning(call, keeps_x)) for call in self._outermost(syntax))
        changes = [(first - start, last - start, new.encode()) for (_, first, last), new in spans]
        return splice(self._rewriter.text(syntax).encode(), changes).decode()

    def _outermost(self, syntax: Node) -> list[Node]:
        found: list[Node] = []
        for call in nodes(syntax, Kind.InvocationExpression):
            is_inner = found and contains(found[-1], call.sourceRange.start)
            if call.getFirstToken().rawText in _FUNCTIONS and not is_inner:
                found.append(call)
        return found

    def _meaning(self, call: Node, keeps_x: bool = False) -> str:
        function = call.getFirstToken().rawText
        given = [getattr(own, "expr", None) for own in call.arguments.parameters if own.kind != TokenKind.Comma]
        if not self._clock or len(given) > (3 if function == "$past" else 1):
            raise UnsupportedError(f"`{function}` with a clock of its own, or in a block that has no single clock")
        names = nodes(self._block.body, ast.ExpressionKind.NamedValue)
        unstable = set_in(self._block)
        for name in (name for name in names if name.symbol in unstable and contains(call, name.sourceRange.start)):
            raise UnsupportedError(f"`{function}` of `{name.symbol.name}`, which its block declares or sets with `=`")
        value, ticks, enable = (f"({self.text(own)})" if own else "1" for own in [*given, None, None][:3])
        name, width = next(self._names), f"$bits({value})"
        shift = f"always @({self._clock}) if ({enable}) {name} <= {{{name}, {value}}};"
        self._declarations.append(f"reg [{ticks} * {width} - 1:0] {name}; {shift}")
        lowest = f"1'({value})"
        same, other = ("==", "!=") if keeps_x else ("===", "!==")
        return {
            # The arm that is never taken gives the result its signedness.
            "$past": f"(1'b1 ? $signed({name}[{ticks} * {width} - 1 -: {width}]) : {value})",
            "$sampled": value,
            "$stable": f"({name} {same} {{{value}}})",
            "$changed": f"({name} {other} {{{value}}})",
            "$rose": f"({lowest} === 1'b1 && {name}[0] {other} 1'b1)",
            "$fell": f"({lowest} === 1'b0 && {name}[0] {other} 1'b0)",
        }[function]
