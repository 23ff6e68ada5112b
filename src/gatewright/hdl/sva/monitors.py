"""Rewriting each assertion as a monitor in plain Verilog, which Yosys and Icarus both take, on the same line."""

import itertools
import re
from collections.abc import Callable

from msgspec import Struct
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..assertions import ASSERTION_MEMBERS, ASSERTIONS, PROPERTY_DECLARATIONS, empty_stand_in
from ..design import Design
from ..hierarchy import event_list, live_nodes
from ..parsing import Node, contains, elaborate, nodes, parse
from ..rewriter import Rewriter
from ..sealing import RESERVED
from .assertion_inventory import refuse_misplaced, uninstantiated
from .sequences import Match, Obligation, Property, UnsupportedError, split_arguments, unsupported

_Statement = ast.StatementKind
_SAMPLED = re.compile(r"\$(past|rose|fell|stable|changed|sampled)\s*\(")
_PLACEHOLDER = re.compile(r"\0(\d+)\0")
"""Stands for the check of the assertion with this number."""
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
        place = f"{self.path}:{self.line}"
        return f"{place} (`{self.label}`)" if self.label else place


Writer = Callable[[int, str], str]
"""Gives the statement that checks a condition, for the assertion of this number."""


class Monitors:
    """The assertions of expanded source. Raises UnsupportedError, with the place and the construct."""

    def __init__(self, design: Design) -> None:
        self.design, self._parsed, self._source = design, parse(design), Rewriter(design)
        self.assertions: list[Assertion] = []
        self._changes: dict[tuple[str, int, int], str] = {}
        self._conditions: list[str] = []
        self._names = (f"{RESERVED}monitor{number}" for number in itertools.count())
        self._obligations: dict[Node, list[Obligation] | None] = {}
        """By where each assertion starts. None for an immediate one."""
        refuse_misplaced(design)
        for block in live_nodes(elaborate(design).tops[0].body, ast.SymbolKind.ProceduralBlock):
            for statement in nodes(block.body, _Statement.ConcurrentAssertion, _Statement.ImmediateAssertion):
                try:
                    self._visit(block, statement)
                except UnsupportedError as error:
                    raise unsupported(design, statement.syntax.sourceRange.start, str(error)) from None
        self.left_out = list(uninstantiated(design, self._obligations))
        """The places of the assertions in modules and generate branches that the design does not use."""
        for node in nodes(self._parsed.root, *PROPERTY_DECLARATIONS, *ASSERTION_MEMBERS, *ASSERTIONS):
            self._changes.setdefault(self._source.span(node), empty_stand_in(node))

    def written(self, write: Writer) -> Design:
        """The design with a monitor for each assertion, whose check is the statement that `write` gives."""

        def statement(found: re.Match[str]) -> str:
            return write(int(found[1]), self._conditions[int(found[1])])

        rewriter = Rewriter(self.design)
        for span, text in self._changes.items():
            rewriter.put(*span, f" {_PLACEHOLDER.sub(statement, text)} ")
        return rewriter.applied()

    def _text(self, node: Node) -> str:
        text = " ".join(self._source.text(node).split())
        return f"{text} " if "\\" in text else text

    def _visit(self, block: Node, statement: Node) -> None:
        """All the instances of an assertion share one monitor."""
        if statement.assertionKind.name.startswith("Cover"):
            return
        is_concurrent = statement.kind == _Statement.ConcurrentAssertion
        concurrent = Property(statement.propertySpec, self._text) if is_concurrent else None
        start, obligations = statement.syntax.sourceRange.start, concurrent.obligations if concurrent else None
        if start not in self._obligations:
            self._add(block, statement, concurrent)
        if self._obligations.setdefault(start, obligations) != obligations:
            raise UnsupportedError("a delay or an argument's type that differs from one instance to another")

    def _add(self, block: Node, statement: Node, concurrent: Property | None) -> None:
        syntax, declarations = statement.syntax, list[str]()
        is_member = block.syntax.kind in ASSERTION_MEMBERS
        mark = f"\0{len(self.assertions)}\0"
        if concurrent:
            if not is_member:
                raise UnsupportedError("a concurrent assertion inside a procedure")
            clock = concurrent.clock or self._default_clock(syntax)
            disable = concurrent.disable or self._default_disable(syntax)
            guard, condition = self._monitor(concurrent.obligations, clock, disable, declarations)
            text = f"always @({clock}) if ({guard}) {mark}"
        else:
            edges = (event for event in event_list(block) if event.edge.value and not event.iffCondition)
            clock = next((f"{event.edge.name.lower()} {self._text(event.expr)}" for event in edges), "")
            condition, text = self._sampled(self._text(statement.cond), clock, declarations), mark
            text = f"always_comb {text}" if is_member else text
            for call in nodes(block.body, ast.ExpressionKind.Call):  # as in `if ($past(valid)) assert ...`
                if _SAMPLED.match(self._text(call)) and self._source.span(call) not in self._changes:
                    self._changes[self._source.span(call)] = self._sampled(self._text(call), clock, declarations)
        path, start, _ = self._source.span(block.syntax)
        if is_member:
            self._changes[self._source.span(block.syntax)] = f"if (1) begin {' '.join(declarations)} {text} end"
        else:
            self._changes[self._source.span(syntax)] = text
            earlier = self._changes.get((path, start, start), "")
            self._changes[path, start, start] = earlier + " ".join([*declarations, ""])
        self._conditions.append(condition)
        line = self._parsed.at(syntax.sourceRange.start, "").line
        label = syntax.label.name.valueText if syntax.label else ""
        self.assertions.append(
            Assertion(path, line, label, self._text(syntax), statement.assertionKind.name != "Assert")
        )

    def _in_view(self, syntax: Node, *kinds: Kind) -> list[Node]:
        """The declarations of these kinds in the scopes around a node, from the innermost scope outwards."""
        scopes, found = nodes(self._parsed.root, *_SCOPES), []
        for declaration in nodes(self._parsed.root, *kinds):
            around = [scope for scope in scopes if contains(scope, declaration.sourceRange.start)]
            if around and contains(around[-1], syntax.sourceRange.start):
                found.append((len(around), declaration))
        return [node for _, node in sorted(found, key=lambda pair: -pair[0])]

    def _default_clock(self, syntax: Node) -> str:
        for declaration in self._in_view(syntax, Kind.DefaultClockingReference, Kind.ClockingDeclaration):
            if declaration.kind == Kind.DefaultClockingReference:
                blocks = self._in_view(declaration, Kind.ClockingDeclaration)
                event = next(
                    (one.event for one in blocks if one.blockName.valueText == declaration.name.valueText), None
                )
            elif declaration.globalOrDefault.valueText == "default":
                event = declaration.event
            else:
                continue
            if event is None or nodes(event, Kind.IffEventClause):
                raise UnsupportedError("a clock that is not a plain edge")
            return self._text(event).removeprefix("(").removesuffix(")")
        raise UnsupportedError("a property with no clock")

    def _default_disable(self, syntax: Node) -> str:
        return next(
            (self._text(default.expr) for default in self._in_view(syntax, Kind.DefaultDisableDeclaration)), "0"
        )

    def _sampled(self, text: str, clock: str, declarations: list[str]) -> str:
        """An expression with registers in place of `$past` and the other sampled-value functions."""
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
        depth = max((len(rule.trigger) + max(map(len, rule.outcomes), default=1) for rule in obligations), default=1)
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
            terms = [held(term, age - cycle) for cycle, group in enumerate(match[: age + 1]) for term in group]
            return f"({' && '.join(terms) or 1})"

        def began(trigger: Match, age: int) -> str:
            start = age + len(trigger) - 1
            was_enabled = f"{running}[{start}] && " if start else ""
            return f"({was_enabled}{so_far(trigger, start)})"

        triggered, failing = ["0"], ["0"]
        for obligation in obligations:
            triggered.append(began(obligation.trigger, 0))
            if obligation.forbidden:
                failing += [
                    f"{began(obligation.trigger, len(one) - 1)} && {so_far(one, len(one) - 1)}"
                    for one in obligation.outcomes
                ]
                continue
            for age in range(max(map(len, obligation.outcomes), default=1)):
                alive = " || ".join(so_far(one, age) for one in obligation.outcomes) or "0"
                failing.append(f"{began(obligation.trigger, age)} && !({alive})")
        return f"!{off} && ({' || '.join(triggered + failing)})", f"!({' || '.join(failing)})"
