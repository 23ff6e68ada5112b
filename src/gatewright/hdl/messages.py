"""What a testbench can print, and under which conditions, whatever language its messages are in.

A wrong design and a corrupted one may print the same line, so runs alone cannot show that the line is harmless.
The source can: a message that no condition guards is printed for a right design too.
"""

import enum
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .log_patterns import without_colour
from .observed import ancestors, identifiers, observed_names
from .parsing import Node, contains, nodes, parse
from .testbench_analysis import CLOCK_OR_RESET, PROCESSES, expanded_if_needed, is_timer, reports_failure, token_text

_SPECIFIER = re.compile(r"%[-\d.]*[a-zA-Z]")
_ESCAPE = re.compile(r"\\(.)")
_NOT_PRINTED = re.compile(r"\$(error|fatal|warning|fopen|readmem|writemem|dump|timeformat|(test|value)\$plusargs)")
_EXITS = re.compile(r"\b(return|continue|break|disable)\b|\$(finish|stop)\b")
_UNEQUAL = (Kind.InequalityExpression, Kind.CaseInequalityExpression, Kind.WildcardInequalityExpression)
_EQUAL = (Kind.EqualityExpression, Kind.CaseEqualityExpression, Kind.WildcardEqualityExpression)
_ORDERINGS: tuple[Kind, ...] = (Kind.LessThanExpression, Kind.LessThanEqualExpression, Kind.InsideExpression)
_ORDERINGS += (Kind.GreaterThanExpression, Kind.GreaterThanEqualExpression)
_DIFFERENCES = (Kind.SubtractExpression, Kind.BinaryXorExpression, Kind.BinaryXnorExpression, Kind.ArgumentList)
_ASSIGNMENTS = (Kind.AssignmentExpression, Kind.NonblockingAssignmentExpression, Kind.AddAssignmentExpression)
_INCREMENTS = (Kind.PostincrementExpression, Kind.UnaryPreincrementExpression)
_SUBROUTINES = (Kind.TaskDeclaration, Kind.FunctionDeclaration)
_REPEATED: tuple[Kind, ...] = (
    *PROCESSES[1:],
    *_SUBROUTINES,
    Kind.ForLoopStatement,
    Kind.LoopStatement,
    Kind.ForeverStatement,
)
_REPEATED += (Kind.ForeachLoopStatement, Kind.DoWhileStatement)


class Guard(enum.Enum):
    """The innermost condition under which a statement runs, or a variable is set."""

    NONE = enum.auto()
    MATCH = enum.auto()
    """Two values are equal."""
    MISMATCH = enum.auto()
    CHECK = enum.auto()
    """The design's outputs are put to a test, and the source does not show which outcome is the good one."""
    OTHER = enum.auto()


class Message(Struct, frozen=True):
    text: str
    pattern: re.Pattern[str]
    """Matches it as printed, with a group for each value."""
    guard: Guard
    once: bool
    """Whether it is outside every loop, subroutine and `always` block."""
    values: tuple[Guard, ...]
    """For each value, the guard under which its variable is counted."""


@functools.lru_cache(maxsize=64)
def messages(bench: Design) -> tuple[Message, ...]:
    """The string literals that have a word in them, the longest first."""
    root = parse(expanded_if_needed(bench)).root
    guards, places = _Guards(root), defaultdict(list)
    for literal in nodes(root, Kind.StringLiteralExpression):
        call = literal.parent
        while call is not None and call.kind != Kind.InvocationExpression:
            call = call.parent
        if call is None or not _NOT_PRINTED.match(call.getFirstToken().rawText):
            for text in without_colour(literal.literal.rawText[1:-1]).split("\\n"):
                places[text.strip()].append((literal, call))
    found = []
    for text, uses in places.items():
        plain = _ESCAPE.sub(lambda match: " " if match[1] == "t" else match[1], text).replace("%%", "\0")
        pieces = [piece.replace("\0", "%") for piece in _SPECIFIER.split(plain)]
        if not re.search(r"[^\W\d]", "".join(pieces)):
            continue
        # A string that is stored, and not passed to a call, may be picked by anything.
        guard = _merged(guards.of(literal) if call else _conditional(guards.of(literal)) for literal, call in uses)
        once = len(uses) == 1 and not any(node.kind in _REPEATED for node in ancestors(uses[0][0]))
        literal, call = uses[0]
        arguments = list(call.arguments.parameters)[::2] if call and call.arguments else []
        later = [
            argument for argument in arguments if argument.sourceRange.start.offset > literal.sourceRange.start.offset
        ]
        is_aligned = len(_SPECIFIER.findall(literal.literal.rawText)) == len(pieces) - 1 <= len(later)
        values = [guards.value(later[place]) if is_aligned else Guard.OTHER for place in range(len(pieces) - 1)]
        found.append(Message("%".join(pieces), _pattern(pieces), guard, once, tuple(values)))
    return tuple(sorted(found, key=lambda message: -len(message.text)))


def _pattern(pieces: list[str]) -> re.Pattern[str]:
    fixed = [r"\s*".join(map(re.escape, piece.split())) for piece in pieces]
    pattern = (r"(?<![^\W\d])" if fixed[0][:1].isalpha() else "") + fixed[0]
    for before, after in itertools.pairwise(fixed):
        pattern += (r"\s*(.{0,200}?)\s*" if before and after else r"\s*([^\s,;]*)\s*") + after
    return re.compile(pattern + (r"(?![^\W\d])" if fixed[-1][-1:].isalpha() else ""))


def _merged(guards: Iterable[Guard]) -> Guard:
    distinct = set(guards)
    if len(distinct) == 1:
        return distinct.pop()
    return Guard.CHECK if distinct and distinct <= {Guard.MISMATCH, Guard.CHECK, Guard.OTHER} else Guard.OTHER


def _conditional(guard: Guard) -> Guard:
    return Guard.OTHER if guard is Guard.NONE else guard


def _opposite(guard: Guard) -> Guard:
    return {Guard.MATCH: Guard.MISMATCH, Guard.MISMATCH: Guard.MATCH}.get(guard, guard)


class _Guards:
    """Goes by names, not scopes. Where two uses of a name disagree, the answer is `OTHER`."""

    def __init__(self, root: Node) -> None:
        self._writes: dict[str, list[Node]] = defaultdict(list)
        for write in nodes(root, *_ASSIGNMENTS, *_INCREMENTS):
            target = write.operand if write.kind in _INCREMENTS else write.left
            self._writes[target.getLastToken().valueText].append(write)
        self._calls: dict[str, list[Node]] = defaultdict(list)
        for statement in nodes(root, Kind.ExpressionStatement):
            if statement.expr.kind in (Kind.IdentifierName, Kind.ScopedName):
                self._calls[statement.expr.getLastToken().valueText].append(statement)
        for call in nodes(root, Kind.InvocationExpression):
            self._calls[call.left.getLastToken().valueText].append(call)
        constants = (nodes(node, Kind.Declarator) for node in nodes(root, Kind.ParameterDeclaration))
        self._fixed = {declarator.name.valueText for declarators in constants for declarator in declarators}
        for loop in nodes(root, Kind.ForLoopStatement):
            self._fixed |= {name for step in list(loop.steps)[::2] for name in identifiers(step)}
        self._observed, self._decided = observed_names(root, self._writes, self._calls)
        self._known: dict[tuple[str, str], Guard] = {}

    def of(self, node: Node) -> Guard:
        place = node.sourceRange.start
        for outer in ancestors(node):
            if (guard := self._imposed_by(outer, place)) is not Guard.NONE:
                return guard
        return Guard.NONE

    def value(self, expression: Node) -> Guard:
        """What it means if an expression is not zero. `NONE` if no condition has a part in it."""
        while expression.kind != Kind.IdentifierName and len(parts := list(expression)) == 1:
            if not hasattr(parts[0], "sourceRange"):  # a literal
                return Guard.NONE
            expression = parts[0]
        if expression.kind == Kind.ParenthesizedExpression:
            return self.value(expression.expression)
        if expression.kind == Kind.UnaryLogicalNotExpression:
            return _opposite(_conditional(self.value(expression.operand)))
        if expression.kind in (Kind.LogicalAndExpression, Kind.LogicalOrExpression):
            sides = {self.value(expression.left), self.value(expression.right)} - {Guard.NONE, Guard.OTHER}
            return next((guard for guard in (Guard.MISMATCH, Guard.CHECK) if guard in sides), _merged(sides))
        if expression.kind == Kind.InvocationExpression and token_text(expression.left) == "$isunknown":
            return Guard.MISMATCH
        if expression.kind in (*_EQUAL, *_UNEQUAL, Kind.GreaterThanExpression):
            left, is_zero = self.value(expression.left), token_text(expression.right) in ("0", "1 'b 0", "'0")
            if is_zero and left in (Guard.MATCH, Guard.MISMATCH):
                return _opposite(left) if expression.kind in _EQUAL else left
            if is_zero and left is Guard.CHECK:
                return left
            if expression.kind == Kind.GreaterThanExpression:
                return Guard.CHECK if self._compares(expression, _ORDERINGS) else Guard.OTHER
            if token_text(expression.right) in ("1", "1 'b 1") and left is Guard.MISMATCH:
                return Guard.OTHER
            return Guard.MATCH if expression.kind in _EQUAL else Guard.MISMATCH
        if expression.kind in (Kind.IdentifierName, Kind.ScopedName):
            return self._variable(expression.getLastToken().valueText)
        if self._compares(expression, _ORDERINGS):
            return Guard.CHECK
        return Guard.NONE if identifiers(expression) <= self._fixed else Guard.OTHER

    def _compares(self, expression: Node, kinds: Iterable[Node]) -> bool:
        return any(identifiers(part) & self._observed for part in nodes(expression, *kinds))

    def _variable(self, name: str) -> Guard:
        if name in self._fixed:
            return Guard.NONE
        if ("variable", name) not in self._known:
            self._known["variable", name] = Guard.OTHER
            guards = set(map(self._written, self._writes[name]))
            self._known["variable", name] = _merged(guards - {Guard.NONE} or guards)
        return self._known["variable", name]

    def _written(self, write: Node) -> Guard:
        if write.kind in _INCREMENTS or not identifiers(write.right) - identifiers(write.left):
            is_cleared = write.kind not in _INCREMENTS and token_text(write.right) in ("0", "1 'b 0", "'0")
            guard = self.of(write)
            return (_opposite(guard) if guard is Guard.MISMATCH else Guard.NONE) if is_cleared else guard
        right = write.right
        if right.kind in (Kind.AddExpression, Kind.BinaryOrExpression) and identifiers(right.left) == identifiers(
            write.left
        ):
            right = right.right
        return _conditional(self.value(right))

    def _condition(self, predicate: Node, holds: bool) -> Guard:
        if identifiers(predicate) <= self._fixed and "$time" not in token_text(predicate):
            return Guard.NONE
        guard = _conditional(self.value(predicate))
        if guard is Guard.OTHER and self._compares(predicate, _DIFFERENCES):
            guard = Guard.MISMATCH if _bare(predicate).kind == Kind.BinaryXorExpression else Guard.CHECK
        return guard if holds else _opposite(guard)

    def _arm(self, choice: Node, place: Node) -> Guard:
        """The guard of the arm of an `if` in which a place lies."""
        holds = contains(choice.statement, place)
        guard = self._condition(choice.predicate, holds)
        other = (choice.elseClause and choice.elseClause.clause) if holds else choice.statement
        if guard not in (Guard.OTHER, Guard.CHECK):
            return guard
        if other and reports_failure(other):
            return Guard.OTHER
        # A message for each transfer is a log. One that comes once, or in place of a check, may be a verdict.
        is_once = not any(node.kind in _REPEATED for node in ancestors(choice))
        skips_check = bool(other) and any(map(reports_failure, nodes(other, Kind.ExpressionStatement)))
        return Guard.CHECK if (is_once or skips_check) and identifiers(choice.predicate) & self._decided else guard

    def _imposed_by(self, outer: Node, place: Node) -> Guard:
        if outer.kind in (Kind.ConditionalStatement, Kind.ConditionalExpression):
            if contains(outer.predicate, place):
                return Guard.NONE
            if outer.kind == Kind.ConditionalStatement:
                return self._arm(outer, place)
            return self._condition(outer.predicate, contains(outer.left, place))
        if outer.kind == Kind.ActionBlock:
            return Guard.MISMATCH if outer.elseClause and contains(outer.elseClause, place) else Guard.MATCH
        if outer.kind == Kind.DefaultCaseItem and identifiers(outer.parent.expr) & self._observed:
            return Guard.CHECK
        if outer.kind == Kind.CaseStatement:
            return Guard.NONE if identifiers(outer.expr) <= self._fixed and identifiers(outer.expr) else Guard.OTHER
        if outer.kind == Kind.ParallelBlockStatement and outer.end.rawText != "join":
            return Guard.OTHER
        if _waits_for_signal(outer) or (outer.kind == Kind.InitialBlock and is_timer(outer)):
            return Guard.OTHER
        if outer.kind in (Kind.SequentialBlockStatement, *_SUBROUTINES):
            earlier = [item for item in outer.items if item.sourceRange.end.offset <= place.offset]
            if earlier and len(earlier) < 3 and _waits_for_signal(earlier[0]):  # a monitor
                return Guard.OTHER
            for choice in (item for item in reversed(earlier) if item.kind == Kind.ConditionalStatement):
                if _EXITS.search(token_text(choice.statement)):
                    guard = self._condition(choice.predicate, holds=False)
                    if guard not in (Guard.NONE, Guard.MATCH):
                        is_check = guard is not Guard.OTHER and identifiers(choice.predicate) & self._observed
                        return Guard.CHECK if is_check and not reports_failure(choice.statement) else Guard.OTHER
        if outer.kind in _SUBROUTINES:
            name = outer.prototype.name.getLastToken().valueText
            if ("call", name) not in self._known:
                self._known["call", name] = Guard.OTHER
                self._known["call", name] = _merged(map(self.of, self._calls[name]))
            return self._known["call", name]
        return Guard.NONE


def _bare(condition: Node) -> Node:
    """Without brackets, or a reduction that only asks whether any bit is set."""
    if condition.kind == Kind.ConditionalPredicate:
        return _bare(condition.conditions[0].expr)
    if condition.kind == Kind.ParenthesizedExpression:
        return _bare(condition.expression)
    return _bare(condition.operand) if condition.kind == Kind.UnaryBitwiseOrExpression else condition


def _waits_for_signal(statement: Node) -> bool:
    if statement.kind == Kind.TimingControlStatement:
        control = token_text(statement.timingControl)
        return control.startswith("@") and not CLOCK_OR_RESET.search(control)
    return bool(statement.kind == Kind.WaitStatement)
