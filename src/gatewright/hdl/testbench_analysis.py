"""What a testbench's source says of how it reports, and of how it ends."""

import enum
import functools
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from . import Design, expand, names, parse
from .log_patterns import ANY_FAILURE, plain, says_pass
from .parsing import Node, holds, nodes, tokens

PROCESSES = (Kind.InitialBlock, Kind.AlwaysBlock, Kind.AlwaysFFBlock, Kind.AlwaysCombBlock)
TICK = re.compile(r"(?i)cl(oc)?k|rst|reset")
"""The names of signals that a testbench drives whatever the design does."""
_ENDS = ("$finish", "$stop", "$finish_and_return")
_SELF_INCREMENT = re.compile(r"\b(\w+) (?:<?= \1 \+|\+\+|\+=)|\+\+ (\w+)")
_FORMAT = re.compile(r"%[-\d.]*[a-zA-Z]|\\[nt]")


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


class Habits(Struct, frozen=True):
    is_endless: bool
    says_pass: bool
    can_fail: bool
    has_final: bool
    """Then it prints its summary however far it got."""
    endings: Mapping[tuple[str, int], Ending]
    stops: frozenset[tuple[str, int]]
    """Those that are $stop."""
    ends_quietly: bool
    """Whether the test itself may end with no word from the simulator."""
    complaints: tuple[re.Pattern[str], ...]
    """The messages that are the alternative to a word of success, whatever they say."""


def expanded(bench: Design) -> Design:
    """A macro counts where it is used, and not where it is only defined."""
    has_macros = any(re.search(rb"`(?!timescale|default_nettype)", data) for data in bench.files.values())
    return expand(bench) if has_macros and not parse(bench).errors else bench


@functools.lru_cache(maxsize=256)
def habits_of(bench: Design) -> Habits:
    parsed = parse(bench := expanded(bench))
    root, strings = parsed.root, [plain(each) for each in names(bench).strings]
    called = {each.rawText for each in nodes(root, TokenKind.SystemIdentifier)}
    endings, stops, ends_quietly = dict[tuple[str, int], Ending](), set(), False
    for call, ending in _endings(root):
        place, text = parsed.at(call.getFirstToken().location, ""), words(call)
        key = place.path, place.line
        endings[key] = max(ending, endings.get(key, ending))
        stops |= {key} if text.startswith("$stop") else set()
        ends_quietly |= ending >= Ending.CONDITION and bool(re.match(r"\$finish_and_return|\S+ \( 0", text))
    warnings = {plain(each) for call in _calls(root, "$warning") for each in _strings(call)}
    reports = (each for each in strings if each not in warnings and not re.match(r"(?i)\W*warning", each))
    return Habits(
        is_endless=bool(nodes(root, *PROCESSES[1:], Kind.ForeverStatement)) and called.isdisjoint(("$fatal", *_ENDS)),
        says_pass=any(map(says_pass, strings)),
        can_fail=bool(called & {"$error", "$fatal", "$finish_and_return"} or nodes(root, TokenKind.AssertKeyword))
        or any(map(ANY_FAILURE.search, reports)),
        has_final=bool(nodes(root, Kind.FinalBlock)),
        endings=endings,
        stops=frozenset(stops),
        ends_quietly=ends_quietly,
        complaints=tuple(_complaints(root)),
    )


def words(node: Node) -> str:
    """A node's tokens, with one space between them."""
    return " ".join(each.rawText for each in tokens(node))


def reports_failure(statement: Node) -> bool:
    """Whether a statement does so whenever it runs."""
    is_worded = any(ANY_FAILURE.search(plain(each)) for each in _strings(statement))
    return not nodes(statement, Kind.ConditionalStatement) and (
        is_worded or bool(_calls(statement, "$error", "$fatal"))
    )


def _strings(node: Node) -> list[str]:
    return [each.rawText[1:-1] for each in nodes(node, TokenKind.StringLiteral)]


def _calls(node: Node, *tasks: str) -> list[Node]:
    return [each for each in nodes(node, Kind.ExpressionStatement) if each.expr.getFirstToken().rawText in tasks]


def _arms(choice: Node) -> list[Node]:
    return [choice.statement, *([choice.elseClause.clause] if choice.elseClause else [])]


def _endings(root: Node) -> Iterator[tuple[Node, Ending]]:
    processes, choices = nodes(root, *PROCESSES), nodes(root, Kind.ConditionalStatement)
    for call in _calls(root, *_ENDS):
        place = call.sourceRange.start
        process = next((each for each in processes if holds(each, place)), None)
        around = [each for each in choices if holds(each, place)]
        arm = next((each for each in _arms(around[-1]) if holds(each, place)), None) if around else None
        if process and _only_counts_time(process, around):
            yield call, Ending.WATCHDOG
        elif arm and reports_failure(arm):
            yield call, Ending.FAILURE
        elif arm and (arm.kind == Kind.ExpressionStatement or words(call).startswith("$stop")):
            yield call, Ending.CONDITION
        elif process and any(each.location.offset < place.offset for each in _joins(process)):
            yield call, Ending.RACE
        else:
            yield call, Ending.END


def _joins(process: Node) -> list[Node]:
    return nodes(process, TokenKind.JoinAnyKeyword, TokenKind.JoinNoneKeyword)


def _only_counts_time(process: Node, around: list[Node]) -> bool:
    """Whether it reaches a call that is inside these conditions by delays and clock cycles alone, and tests nothing."""
    if nodes(process, TokenKind.WaitKeyword, TokenKind.WhileKeyword, TokenKind.ForkKeyword):
        return False
    statements = (each.expr.getFirstToken().rawText for each in nodes(process, Kind.ExpressionStatement))
    touched = {name for name in statements if name[0] not in "$+"}
    text = words(process) if len(touched) < 3 else ""
    counters = {"$time", *("".join(each) for each in _SELF_INCREMENT.findall(text))}
    events = (words(each) for each in nodes(process, Kind.EventControl, Kind.EventControlWithExpression))
    is_counted = bool(around) and not counters.isdisjoint(words(around[-1].predicate).split())
    return (
        touched <= counters
        and all(map(TICK.search, events))
        and (is_counted or (not around and process.kind == Kind.InitialBlock and bool(re.search("[#@]", text))))
        and not any(says_pass(plain(each)) for each in _strings(process))
    )


def _complaints(root: Node) -> Iterator[re.Pattern[str]]:
    for choice in nodes(root, Kind.ConditionalStatement):
        arms = _arms(choice)
        if len(arms) < 2 or any(nodes(arm, Kind.ConditionalStatement, Kind.TimingControlStatement) for arm in arms):
            continue
        said = [[plain(text) for each in _calls(arm, "$display") for text in _strings(each)[:1]] for arm in arms]
        others = [texts for texts in said if not any(map(says_pass, texts))]
        for text in sorted(set(others[0]) - set(said[0]).intersection(said[1])) if len(others) == 1 else ():
            parts = [each.strip() for each in _FORMAT.split(text)]
            if re.search(r"[^\W\d]{2}", "".join(parts)):
                yield re.compile(".*".join(map(re.escape, parts)))
