"""Splitting a design into its assertions and the rest, which is plain Verilog that Yosys and Icarus both take.

A concurrent assertion becomes a term. An immediate one is procedural code, so it stays in its place, with a number.
"""

import atexit
import enum
import functools
import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..assertions import ASSERTION_MEMBERS, ASSERTIONS, PROPERTY_DECLARATIONS, empty_stand_in
from ..design import Design
from ..hierarchy import NAMES, is_clocked, live_nodes, signal_of
from ..modelling.blocking_races import Access, signal_key
from ..parsing import Diagnostic, Node, elaborate, nodes
from ..rewriter import Rewriter
from ..sealing import RESERVED
from . import terms
from .assertion_inventory import misplaced, uninstantiated
from .concurrent import concurrent, is_plain_condition
from .contexts import context, leading_to, text_of
from .idioms import DEFAULT_DISABLE, with_idioms_declared
from .refusals import UnsupportedError, unsupported
from .sampled_values import SampledValues, set_in
from .temporal import PropertyReader
from .undriven import FreeSignal, free_signals

_Statement = ast.StatementKind
_CHECKS = (_Statement.ConcurrentAssertion, _Statement.ImmediateAssertion)
_PLACEHOLDER = re.compile(rb"\0(\d+)\0")
"""Stands for the check of the immediate assertion with this number."""
_CHECKERS = (Kind.CheckerDeclaration, Kind.CheckerInstantiation)


class Role(enum.StrEnum):
    ASSERT = "assert"
    ASSUME = "assume"
    COVER = "cover"


class Timing(enum.Enum):
    """When an immediate assertion is checked."""

    EDGE = enum.auto()
    ALWAYS = enum.auto()
    START = enum.auto()


class Assertion(Struct, frozen=True):
    """An `assert`, `assume` or `cover` statement, with all its instances."""

    path: str
    line: int
    label: str
    text: str
    role: Role

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}"
        return f"{place} (`{self.label}`)" if self.label else place


class Statement(Struct):
    assertion: Assertion
    timing: Timing | None = None
    """None for a concurrent assertion."""
    is_prohibition: bool = False
    """Whether it is an immediate `assert (0)`."""
    instances: list[terms.Concurrent] = []
    signals: dict[terms.Signal, None] = {}
    """Those that it reads, in order."""
    meanings: set[tuple[str, ...]] = set()
    """For each instance, its text and all that it depends on other than signals: guards, declarations, parameters."""
    lines: range = range(0)
    has_clock: bool = False
    has_side_effects: bool = False
    refusal: Diagnostic | None = None
    """Why it is not checked. It is then no part of the design, and has no instances."""

    def refuse(self, why: Diagnostic) -> None:
        """Raises UnsupportedError if the other properties cannot be decided without it.

        That is so for an assumption with no clock, which may choose the power-up state.
        """
        if self.has_side_effects or (self.assertion.role is Role.ASSUME and not self.has_clock):
            raise UnsupportedError(why)
        self.refusal, self.timing, self.instances, self.signals = self.refusal or why, None, [], {}


Refusals = tuple[tuple[int, Diagnostic], ...]
Writer = Callable[[int, str], str]
"""Gives the statement that checks a condition, for the immediate assertion of this number."""


def _only_watches(block: Node) -> bool:
    """Whether it is an `always @*` that sets nothing."""
    is_implicit = block.body.kind == _Statement.Timed and block.body.timing.kind == ast.TimingControlKind.ImplicitEvent
    return is_implicit and block.procedureKind.name == "Always" and not Access(block.body).writes


def _sets_only_counters(block: Node) -> bool:
    counters = {signal_key(counter) for loop in nodes(block.body, _Statement.ForLoop) for counter in loop.loopVars}
    return Access(block.body).writes <= counters


class Specification:
    """The assertions of a sealed design. One that is not supported, or that is `refused` by its number, is left out.

    Raises UnsupportedError, with the place and the construct, for what no property can be decided without.
    """

    def __init__(self, design: Design, refused: Refusals = ()) -> None:
        self.design = with_idioms_declared(design)
        self._elaborated = elaborate(self.design)
        """Kept, since the nodes below live only as long as it does."""
        self._source = Rewriter(self.design)
        self._statements: dict[Node, Statement] = {}
        """By where each starts."""
        self._blocks: dict[Node, Node] = {}
        self._misplaced = {syntax.sourceRange.start: (syntax, why) for syntax, why in misplaced(self.design)}
        self.free: list[FreeSignal] = free_signals(self.design)
        top = self._elaborated.tops[0].body
        self._callers = {
            block: checker.parentScope
            for checker in live_nodes(top, ast.SymbolKind.CheckerInstance)
            for block in live_nodes(checker, ast.SymbolKind.ProceduralBlock)
        }
        for block in live_nodes(top, ast.SymbolKind.ProceduralBlock):
            self._blocks.setdefault(block.syntax.sourceRange.start, block)
            for statement in nodes(block.body, *_CHECKS):
                try:
                    self._visit(block, statement)
                except UnsupportedError as error:
                    self._refuse(statement.syntax, str(error))
        for syntax, construct in self._misplaced.values():
            self._refuse(syntax, construct)
        self.statements = list(self._statements.values())
        for number, why in refused:
            self.statements[number].refuse(why)
        self.left_out = list(uninstantiated(self.design, self._statements))
        """The places of the assertions in modules and generate branches that the design does not use."""
        self._conditions: dict[int, str] = {}
        self._template = self._with_placeholders()
        self.plain = self.written(lambda number, condition: f"assert /*{number}*/ ({condition});")
        """The design for a netlist."""

    @property
    def refusals(self) -> list[Diagnostic]:
        return [own.refusal for own in self.statements if own.refusal]

    def _refuse(self, syntax: Node, construct: str) -> None:
        self._entry(syntax).refuse(unsupported(self.design, syntax.sourceRange.start, construct).diagnostic)

    def _entry(self, syntax: Node) -> Statement:
        start, end = syntax.sourceRange.start, syntax.sourceRange.end
        if start not in self._statements:
            first, last = (self._source.parsed.at(location, "") for location in (start, end))
            role = Role(syntax.keyword.rawText.replace("restrict", "assume"))
            label = syntax.label.name.valueText if syntax.label else ""
            assertion = Assertion(first.path, first.line, label, self._text(syntax), role)
            self._statements[start] = Statement(assertion, lines=range(first.line, last.line + 1))
        return self._statements[start]

    def written(self, write: Writer) -> Design:
        """The design without concurrent assertions, and with what `write` gives in place of each immediate one."""

        def statement(found: re.Match[bytes]) -> bytes:
            return write(int(found[1]), self._conditions[int(found[1])]).encode()

        files = self._template.files
        return self._template.with_files({path: _PLACEHOLDER.sub(statement, data) for path, data in files.items()})

    def _with_placeholders(self) -> Design:
        rewriter, numbers = Rewriter(self.design), {start: number for number, start in enumerate(self._statements)}
        sampled, replaced = SampledValues(rewriter), set()
        for start, block in self._blocks.items():
            checks = nodes(block.body, *_CHECKS)
            is_member = block.syntax.kind in ASSERTION_MEMBERS
            try:
                sampled.enter(block, [check.syntax for check in checks])
            except UnsupportedError as error:
                raise unsupported(self.design, start, str(error)) from None
            for check in checks:
                number = numbers[check.syntax.sourceRange.start]
                if self.statements[number].timing and self._keeps_condition(number, check, sampled):
                    text, node = f"\0{number}\0", block.syntax if is_member else check.syntax
                    rewriter.replace(node, f" always_comb {text} " if is_member else f" {text} ")
                    replaced.add(node.sourceRange.start)
            if checks and not is_member and all(map(self._is_refused, checks)) and _sets_only_counters(block):
                rewriter.replace(block.syntax, " initial begin end ")  # its loops and waits may be what was refused
            elif checks and block.procedureKind.name == "Initial" and any(map(self._is_procedural, checks)):
                rewriter.replace(block.syntax.keyword, "always_comb")
            elif checks and _only_watches(block):  # `always @*` would not run at power-up
                rewriter.replace(block.syntax.keyword, "always_comb")
                rewriter.replace(block.body.syntax.timingControl, "")
            if declarations := sampled.leave():
                is_alone = block.syntax.sourceRange.start in self._lone_members()
                rewriter.surround(
                    block.syntax, f"{'begin' if is_alone else ''} {declarations} ", " end " if is_alone else ""
                )
        for node in nodes(rewriter.parsed.root, *PROPERTY_DECLARATIONS, *ASSERTION_MEMBERS, *ASSERTIONS):
            if node.sourceRange.start not in replaced:
                rewriter.replace(node, f" {empty_stand_in(node)} ")
        checkers = {node.name.valueText for node in nodes(rewriter.parsed.root, Kind.CheckerDeclaration)}
        for node in nodes(rewriter.parsed.root, *_CHECKERS, Kind.HierarchyInstantiation, Kind.DataDeclaration):
            if node.kind == Kind.DataDeclaration:
                if nodes(node, Kind.Declarator)[0].name.valueText == DEFAULT_DISABLE:
                    rewriter.replace(node, "")
            elif node.kind != Kind.HierarchyInstantiation or node.type.valueText in checkers:
                rewriter.replace(node, "" if node.kind == Kind.CheckerDeclaration else " initial begin end ")
        return rewriter.applied()

    def _keeps_condition(self, number: int, check: Node, sampled: SampledValues) -> bool:
        """Notes the text of an immediate assertion's condition, or refuses it."""
        condition = check.syntax.expr if check.kind == _Statement.ImmediateAssertion else check.syntax.propertySpec
        is_assumed = self.statements[number].assertion.role is Role.ASSUME
        try:
            text = sampled.text(condition, keeps_x=is_assumed)
        except UnsupportedError as error:
            self._refuse(check.syntax, str(error))
            return False
        # X stands for a value that might meet an assumption, so it rules nothing out.
        self._conditions[number] = f"|({text}) !== 1'b0" if is_assumed else text
        return True

    def _is_refused(self, check: Node) -> bool:
        return self._statements[check.syntax.sourceRange.start].refusal is not None

    def _is_procedural(self, check: Node) -> bool:
        return self._statements[check.syntax.sourceRange.start].timing is not None

    def _lone_members(self) -> set[Node]:
        """Where each generate branch starts. One with no `begin` has room for one member only."""
        root = self._source.parsed.root
        branches = [generate.block for generate in nodes(root, Kind.IfGenerate, Kind.LoopGenerate)]
        branches += [node.clause for node in nodes(root, Kind.ElseClause, Kind.StandardCaseItem, Kind.DefaultCaseItem)]
        return {branch.sourceRange.start for branch in branches}

    def _text(self, node: Node) -> str:
        return text_of(self._source, node)

    def _visit(self, block: Node, statement: Node) -> None:
        entry, is_immediate = self._entry(statement.syntax), statement.kind == _Statement.ImmediateAssertion
        assertion = entry.assertion
        entry.has_clock = is_clocked(block) or not (is_immediate or is_plain_condition(statement.propertySpec))
        entry.has_side_effects = is_immediate and bool(Access(statement.cond).writes)
        if entry.refusal or statement.syntax.sourceRange.start in self._misplaced:
            return
        reader = PropertyReader(block, strong=assertion.role is Role.COVER)
        is_initial, caller = block.procedureKind.name == "Initial", self._callers.get(block, block.parentScope)
        found = [] if is_immediate else concurrent(reader, block, statement, caller)
        if found:
            entry.instances += found
        elif block in self._callers:
            raise UnsupportedError("an assertion with no clock in a `checker`")
        elif is_initial and nodes(block.body, ast.ExpressionKind.Assignment, _Statement.Timed):
            raise UnsupportedError("an assertion in an `initial` block that also sets or waits for anything")
        else:
            entry.timing = Timing.START if is_initial else Timing.EDGE if is_clocked(block) else Timing.ALWAYS
        if is_immediate:
            entry.is_prohibition = self._text(statement.cond).strip("() ") in ("0", "1'b0", "'0")
        if entry.timing and entry.instances:
            raise UnsupportedError("an assertion that has a clock in only some of its instances")
        read: list[terms.Term] = [*found]
        if entry.timing:
            unstable = set_in(block)
            names = (name for node in leading_to(block, statement) for name in nodes(node, *NAMES))
            symbols = (signal_of(name) for name in names if name.symbol not in unstable)
            read = [reader.values.signal(symbol) for symbol in symbols if _is_vector(symbol)]
        entry.signals |= {part: None for part in terms.parts(*read) if isinstance(part, terms.Signal)}
        meaning = (block.hierarchicalPath, assertion.text, *context(self._source, block, statement))
        entry.meanings.add((*meaning, *reader.values.dependencies, *_ranges(found)))


@functools.lru_cache(maxsize=8)
def specification_of(design: Design, refused: Refusals = ()) -> Specification:
    return Specification(design, refused)


atexit.register(specification_of.cache_clear)


def _is_vector(symbol: Node) -> bool:
    is_signal = symbol.kind in (ast.SymbolKind.Net, ast.SymbolKind.Variable) and "::" not in symbol.hierarchicalPath
    return is_signal and symbol.type.isIntegral and RESERVED not in symbol.name


def _ranges(instances: list[terms.Concurrent]) -> Iterator[str]:
    """The delays and clocks, whose parameters slang's tree no longer names."""
    for part in terms.parts(*instances):
        if isinstance(part, terms.Repetition):
            yield f"[*{part.least}:{part.most}]"
        elif isinstance(part, terms.Edge):
            yield f"{part.signal.path}[{part.bit}] {part.rising} {part.enable}"
