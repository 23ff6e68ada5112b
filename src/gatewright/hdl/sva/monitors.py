"""Assertions rewritten as plain Verilog, which Yosys and Icarus both take, each on the line where it stood."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from .. import RESERVED, Design, elaborate, parse, splice
from ..hierarchy import live
from ..modelling.semantics import ASSERTION_MEMBERS, ASSERTIONS, PROPERTY_DECLARATIONS
from ..parsing import Node, holds, nodes
from .assertion_inventory import left_out, refuse_misplaced
from .sequences import Match, Obligation, Property, UnsupportedError, split_arguments, unsupported

_SAMPLED = re.compile(r"\$(past|rose|fell|stable|changed|sampled)\s*\(")
_SCOPES = (
    Kind.ModuleDeclaration, Kind.InterfaceDeclaration, Kind.GenerateBlock, Kind.IfGenerate, Kind.CaseGenerate,
    Kind.LoopGenerate,
)  # fmt: skip


class Assertion(Struct, frozen=True):
    path: str
    line: int
    label: str
    text: str
    is_assumption: bool

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" + f" (`{self.label}`)" * bool(self.label)


Writer = Callable[[int, str], str]
"""Gives the statement that checks a condition, for the assertion of this number."""


class Monitors:
    """The assertions of expanded source. Raises UnsupportedError, with the place and the construct."""

    def __init__(self, design: Design) -> None:
        self.design, self._parsed = design, parse(design)
        self.assertions: list[Assertion] = []
        self._changes: dict[tuple[str, int, int], str] = {}
        self._conditions: list[str] = []
        self._names = (f"{RESERVED}monitor{number}" for number in itertools.count())
        done: dict[Node, object] = {}
        refuse_misplaced(design)
        for block in live(elaborate(design).tops[0].body, ast.SymbolKind.ProceduralBlock):
            kinds = (ast.StatementKind.ConcurrentAssertion, ast.StatementKind.ImmediateAssertion)
            for statement in (
                each for each in nodes(block.body, *kinds) if not each.assertionKind.name.startswith("Cover")
            ):
                start = statement.syntax.sourceRange.start
                try:
                    is_concurrent = statement.kind == kinds[0]
                    meaning = Property(statement.propertySpec, self._text) if is_concurrent else None
                    if start not in done:
                        self._add(block, statement, meaning)
                    if done.setdefault(start, meaning and meaning.obligations) != (meaning and meaning.obligations):
                        raise UnsupportedError(
                            "a delay or an argument's type that differs from one instance to another"
                        )
                except UnsupportedError as error:
                    raise unsupported(design, start, str(error)) from None
        self.left_out = list(left_out(design, done))
        """The places of the assertions in modules and generate branches that the design does not use."""
        for node in nodes(self._parsed.root, *PROPERTY_DECLARATIONS, *ASSERTION_MEMBERS, *ASSERTIONS):
            self._changes.setdefault(
                self._place(node),
                ""
                if node.kind in PROPERTY_DECLARATIONS
                else "initial begin end"
                if node.kind in ASSERTION_MEMBERS
                else "begin end",
            )

    def written(self, write: Writer) -> Design:
        def statement(found: re.Match[str]) -> str:
            return write(int(found[1]), self._conditions[int(found[1])])

        changes = defaultdict(list)
        for (path, start, end), text in self._changes.items():
            lines = "\n" * self.design.files[path].count(b"\n", start, end)
            changes[path].append((start, end, (" " + re.sub(r"\0(\d+)\0", statement, text) + " " + lines).encode()))
        return self.design.with_files({path: splice(self.design.files[path], each) for path, each in changes.items()})

    def _place(self, node: Node) -> tuple[str, int, int]:
        span = self._parsed.span(node)
        assert span, "expanded source has no macros"
        return span[0].path, span[1], span[2]

    def _text(self, node: Node) -> str:
        path, start, end = self._place(node)
        text = " ".join(self.design.files[path][start:end].decode(errors="replace").split())
        return text + " " * ("\\" in text)

    def _add(self, block: Node, statement: Node, meaning: Property | None) -> None:
        syntax, declarations = statement.syntax, list[str]()
        is_member = block.syntax.kind in ASSERTION_MEMBERS
        mark = f"\0{len(self.assertions)}\0"
        if meaning:
            if not is_member:
                raise UnsupportedError("a concurrent assertion inside a procedure")
            clock, disable = (
                meaning.clock or self._default_clock(syntax),
                meaning.disable or self._default_disable(syntax),
            )
            guard, condition = self._monitor(meaning.obligations, clock, disable, declarations)
            text = f"always @({clock}) if ({guard}) {mark}"
        else:
            timing = block.body.timing if block.body.kind == ast.StatementKind.Timed else None
            events = nodes(timing, ast.TimingControlKind.SignalEvent) if timing else []
            edges = (each for each in events if each.edge.value and not each.iffCondition)
            clock = next((f"{each.edge.name.lower()} {self._text(each.expr)}" for each in edges), "")
            condition, text = self._sampled(self._text(statement.cond), clock, declarations), mark
            text = f"always_comb {text}" if is_member else text
            for call in nodes(block.body, ast.ExpressionKind.Call):  # as in `if ($past(valid)) assert ...`
                if _SAMPLED.match(self._text(call)) and self._place(call) not in self._changes:
                    self._changes[self._place(call)] = self._sampled(self._text(call), clock, declarations)
        path, start, _ = self._place(block.syntax)
        if is_member:
            self._changes[self._place(block.syntax)] = f"if (1) begin {' '.join(declarations)} {text} end"
        else:
            self._changes[self._place(syntax)] = text
            self._changes[path, start, start] = self._changes.get((path, start, start), "") + " ".join(
                [*declarations, ""]
            )
        self._conditions.append(condition)
        line = self._parsed.at(syntax.sourceRange.start, "").line
        label = syntax.label.name.valueText if syntax.label else ""
        self.assertions.append(
            Assertion(path, line, label, self._text(syntax), statement.assertionKind.name != "Assert")
        )

    def _in_view(self, syntax: Node, *kinds: Kind) -> list[Node]:
        """The declarations of these kinds in the scopes around a node, from the innermost scope outwards."""
        scopes, found = nodes(self._parsed.root, *_SCOPES), []
        for each in nodes(self._parsed.root, *kinds):
            around = [scope for scope in scopes if holds(scope, each.sourceRange.start)]
            if around and holds(around[-1], syntax.sourceRange.start):
                found.append((len(around), each))
        return [each for _, each in sorted(found, key=lambda pair: -pair[0])]

    def _default_clock(self, syntax: Node) -> str:
        for each in self._in_view(syntax, Kind.DefaultClockingReference, Kind.ClockingDeclaration):
            if each.kind == Kind.DefaultClockingReference:
                blocks = self._in_view(each, Kind.ClockingDeclaration)
                event = next((one.event for one in blocks if one.blockName.valueText == each.name.valueText), None)
            elif each.globalOrDefault.valueText == "default":
                event = each.event
            else:
                continue
            if event is None or nodes(event, Kind.IffEventClause):
                raise UnsupportedError("a clock that is not a plain edge")
            return self._text(event).removeprefix("(").removesuffix(")")
        raise UnsupportedError("a property with no clock")

    def _default_disable(self, syntax: Node) -> str:
        return next((self._text(each.expr) for each in self._in_view(syntax, Kind.DefaultDisableDeclaration)), "0")

    def _sampled(self, text: str, clock: str, declarations: list[str]) -> str:
        """An expression with registers in place of `$past` and its kin."""
        while found := _SAMPLED.search(text):
            given = split_arguments(text[found.end() :])
            rest = text[found.end() + len(",".join(given)) + 1 :]
            if not clock or len(given) > 1 + (found[1] == "past"):
                raise UnsupportedError(
                    f"`${found[1]}` " + ("with a gate or a clock of its own" if clock else "with no plain clock")
                )
            now, name = f"({self._sampled(given[0], clock, declarations)})", next(self._names)
            width, ticks = f"$bits({now})", f"({given[1] if given[1:] else 1})"
            declarations.append(f"reg [{ticks} * {width} - 1:0] {name}; always @({clock}) {name} <= {{{name}, {now}}};")
            # The arm that is never taken gives the result its signedness.
            past = f"(1'b1 ? $signed({name}[{ticks} * {width} - 1 -: {width}]) : {now})"
            lowest, was = f"({now} & 1'b1)", f"{name}[0]"
            meanings = {
                "past": past,
                "sampled": now,
                "stable": f"({name} === {{{now}}})",
                "changed": f"({name} !== {{{now}}})",
                "rose": f"({lowest} === 1'b1 && {was} !== 1'b1)",
                "fell": f"({lowest} === 1'b0 && {was} !== 1'b0)",
            }
            text = text[: found.start()] + meanings[found[1]] + rest
        return text

    def _monitor(
        self, obligations: list[Obligation], clock: str, disable: str, declarations: list[str]
    ) -> tuple[str, str]:
        """Expressions for "an attempt is triggered or fails at this edge", and for "none fails"."""
        depth = max((len(each.trigger) + max(map(len, each.outcomes), default=1) for each in obligations), default=1)
        off, running = next(self._names), next(self._names)
        declarations.append(f"wire {off} = |({disable}) === 1'b1; reg [{depth}:1] {running} = 0;")
        declarations.append(f"always @({clock} or posedge {off}) {running} <= {off} ? 0 : {{{running}, 1'b1}};")
        histories: dict[str, str] = {}

        def held(expression: str, ago: int) -> str:
            now = (
                f"(|({self._sampled(expression, clock, declarations)}) === 1'b1)" if expression not in histories else ""
            )
            name = histories.setdefault(expression, next(self._names))
            if now:
                declarations.append(f"wire {name}_now = {now}; reg [{depth}:1] {name} = 0;")
                declarations.append(f"always @({clock}) {name} <= {{{name}, {name}_now}};")
            return f"{name}[{ago}]" if ago else f"{name}_now"

        def so_far(match: Match, age: int) -> str:
            """Whether nothing has gone against a match that began so many cycles ago."""
            terms = [held(each, age - cycle) for cycle, group in enumerate(match[: age + 1]) for each in group]
            return f"({' && '.join(terms) or 1})"

        def began(trigger: Match, age: int) -> str:
            start = age + len(trigger) - 1
            return f"({f'{running}[{start}] && ' * bool(start)}{so_far(trigger, start)})"

        triggered, failing = ["0"], ["0"]
        for each in obligations:
            triggered.append(began(each.trigger, 0))
            if each.forbidden:
                failing += [
                    f"{began(each.trigger, len(one) - 1)} && {so_far(one, len(one) - 1)}" for one in each.outcomes
                ]
                continue
            for age in range(max(map(len, each.outcomes), default=1)):
                alive = " || ".join(so_far(one, age) for one in each.outcomes) or "0"
                failing.append(f"{began(each.trigger, age)} && !({alive})")
        return f"!{off} && ({' || '.join(triggered + failing)})", f"!({' || '.join(failing)})"
