"""Static analysis of a testbench: how it reports a pass or a failure, and what each `$finish` is for."""

import enum
import functools
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .expansion import expand
from .log_patterns import ANY_FAILURE, says_pass, without_colour
from .naming import names
from .parsing import Node, contains, nodes, parse, tokens

PROCESSES = (Kind.InitialBlock, Kind.AlwaysBlock, Kind.AlwaysFFBlock, Kind.AlwaysCombBlock)
CLOCK_OR_RESET = re.compile(r"(?i)cl(oc)?k|rst|reset")
"""The names of signals that a testbench drives whatever the design does."""
_ENDS = ("$finish", "$stop", "$finish_and_return")
_SELF_INCREMENT = re.compile(r"\b(\w+) (?:<?= \1 \+|\+\+|\+=)|\+\+ (\w+)")


class Ending(enum.IntEnum):
    """What a call of $finish or $stop is there for. Of several on one line, the highest counts."""

    WATCHDOG = enum.auto()
    FAILURE = enum.auto()
    """It follows a report of a failure."""
    CONDITION = enum.auto()
    """It is under a condition that may be a failure, or the end of the test."""
    RACE = enum.auto()
    """It follows a `join_any`, so it may be the end of the test or a watchdog."""
    END = enum.auto()


class BenchAnalysis(Struct, frozen=True):
    """What a testbench's source shows of how it reports and ends."""

    is_endless: bool
    """It has a process that runs for ever, and no call that ends the simulation."""
    says_pass: bool
    can_fail: bool
    has_final: bool
    """It has a `final` block, which prints its summary however far the test got."""
    endings: Mapping[tuple[str, int], Ending]
    stops: frozenset[tuple[str, int]]
    """The files and lines of the endings that give up: $stop, and a silent $finish where two values differ."""
    ends_quietly: bool
    """Whether the test itself may end with no message from the simulator, as after `$finish(0)`."""
    alarms: frozenset[tuple[str, int]]
    """The files and lines at which a watchdog calls $error or $fatal."""


def expanded_if_needed(bench: Design) -> Design:
    """The testbench with its macros expanded, so that a macro counts where it is used and not where it is defined."""
    has_macros = any(re.search(rb"`(?!timescale|default_nettype)", data) for data in bench.files.values())
    return expand(bench) if has_macros and not parse(bench).errors else bench


@functools.lru_cache(maxsize=256)
def analyse_testbench(bench: Design) -> BenchAnalysis:
    parsed = parse(bench := expanded_if_needed(bench))
    root, strings = parsed.root, [without_colour(string) for string in names(bench).strings]
    called = {token.rawText for token in nodes(root, TokenKind.SystemIdentifier)}
    endings, stops, ends_quietly = dict[tuple[str, int], Ending](), set(), False
    for call, ending in _endings(root):
        place, text = parsed.at(call.getFirstToken().location, ""), token_text(call)
        key = place.path, place.line
        endings[key] = max(ending, endings.get(key, ending))
        if text.startswith("$stop") or _follows_difference(call):
            stops.add(key)
        ends_quietly |= ending >= Ending.CONDITION and bool(re.match(r"\$finish_and_return|\S+ \( 0", text))
    warnings = {without_colour(string) for call in _calls(root, "$warning") for string in _strings(call)}
    reports = (string for string in strings if string not in warnings and not re.match(r"(?i)\W*warning", string))
    timers = filter(is_timer, nodes(root, Kind.InitialBlock))
    alarms = [parsed.at(call.sourceRange.start, "") for timer in timers for call in _calls(timer, "$error", "$fatal")]
    return BenchAnalysis(
        is_endless=bool(nodes(root, *PROCESSES[1:], Kind.ForeverStatement)) and called.isdisjoint(("$fatal", *_ENDS)),
        says_pass=any(map(says_pass, strings)),
        can_fail=bool(called & {"$error", "$fatal", "$finish_and_return"} or nodes(root, TokenKind.AssertKeyword))
        or any(map(ANY_FAILURE.search, reports)),
        has_final=bool(nodes(root, Kind.FinalBlock)),
        endings=endings,
        stops=frozenset(stops),
        ends_quietly=ends_quietly,
        alarms=frozenset((place.path, place.line) for place in alarms),
    )


def token_text(node: Node) -> str:
    """A node's tokens, with one space between them."""
    return " ".join(token.rawText for token in tokens(node))


def reports_failure(statement: Node) -> bool:
    """Whether a statement reports a failure whenever it runs."""
    is_worded = any(ANY_FAILURE.search(without_colour(string)) for string in _strings(statement))
    is_report = is_worded or bool(_calls(statement, "$error", "$fatal"))
    return is_report and not nodes(statement, Kind.ConditionalStatement)


def _strings(node: Node) -> list[str]:
    return [token.rawText[1:-1] for token in nodes(node, TokenKind.StringLiteral)]


def _calls(node: Node, *tasks: str) -> list[Node]:
    return [call for call in nodes(node, Kind.ExpressionStatement) if call.expr.getFirstToken().rawText in tasks]


def _arms(choice: Node) -> list[Node]:
    return [choice.statement, *([choice.elseClause.clause] if choice.elseClause else [])]


def _endings(root: Node) -> Iterator[tuple[Node, Ending]]:
    processes, choices = nodes(root, *PROCESSES), nodes(root, Kind.ConditionalStatement)
    for call in _calls(root, *_ENDS):
        place = call.sourceRange.start
        process = next((process for process in processes if contains(process, place)), None)
        around = [choice for choice in choices if contains(choice, place)]
        arm = next((arm for arm in _arms(around[-1]) if contains(arm, place)), None) if around else None
        if process and _is_watchdog(process, around):
            yield call, Ending.WATCHDOG
        elif arm and reports_failure(arm):
            yield call, Ending.FAILURE
        elif arm and (arm.kind == Kind.ExpressionStatement or token_text(call).startswith("$stop")):
            yield call, Ending.CONDITION
        elif process and any(join.location.offset < place.offset for join in _joins(process)):
            yield call, Ending.RACE
        else:
            yield call, Ending.END


def _follows_difference(call: Node) -> bool:
    """Whether it is all that an `if` does when two variables differ. A constant may be a status, as of $fscanf."""
    choice = call.parent
    if choice.kind != Kind.ConditionalStatement:
        return False
    test = choice.predicate.conditions[0].expr
    if test.kind not in (Kind.InequalityExpression, Kind.CaseInequalityExpression):
        return False
    is_variable = all(nodes(side, TokenKind.Identifier) for side in (test.left, test.right))
    return is_variable and not nodes(test, TokenKind.SystemIdentifier)


def _joins(process: Node) -> list[Node]:
    return nodes(process, TokenKind.JoinAnyKeyword, TokenKind.JoinNoneKeyword)


def _is_watchdog(process: Node, around: list[Node]) -> bool:
    """Whether a process only waits out delays and clock cycles. `around` are the `if`s that enclose its ending."""
    if nodes(process, TokenKind.WaitKeyword, TokenKind.WhileKeyword, TokenKind.ForkKeyword):
        return False
    statements = (statement.expr.getFirstToken().rawText for statement in nodes(process, Kind.ExpressionStatement))
    touched = {name for name in statements if name[0] not in "$+"}
    text = token_text(process) if len(touched) < 3 else ""
    counters = {"$time", *("".join(groups) for groups in _SELF_INCREMENT.findall(text))}
    events = (token_text(control) for control in nodes(process, Kind.EventControl, Kind.EventControlWithExpression))
    is_counted = bool(around) and not counters.isdisjoint(token_text(around[-1].predicate).split())
    return (
        touched <= counters
        and all(map(CLOCK_OR_RESET.search, events))
        and (is_counted or (not around and process.kind == Kind.InitialBlock and bool(re.search("[#@]", text))))
        and not any(says_pass(without_colour(string)) for string in _strings(process))
    )


def is_timer(process: Node) -> bool:
    """Whether an `initial` block only waits, and then ends the simulation whatever has happened."""
    is_unconditional = not nodes(process, Kind.ConditionalStatement, TokenKind.AssertKeyword)
    return is_unconditional and bool(_calls(process, "$fatal", *_ENDS)) and _is_watchdog(process, [])
