"""Taking assertions out of a design, for the tools that would stop at them."""

import functools
import re

from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Node, nodes, parse
from .rewriter import replaced

PROPERTY_DECLARATIONS = (
    Kind.PropertyDeclaration, Kind.SequenceDeclaration, Kind.ClockingDeclaration, Kind.DefaultClockingReference,
    Kind.DefaultDisableDeclaration,
)  # fmt: skip
ASSERTION_MEMBERS = (Kind.ConcurrentAssertionMember, Kind.ImmediateAssertionMember)
ASSERTIONS = (
    Kind.AssertPropertyStatement, Kind.AssumePropertyStatement, Kind.RestrictPropertyStatement,
    Kind.CoverPropertyStatement, Kind.CoverSequenceStatement, Kind.ImmediateAssertStatement,
    Kind.ImmediateAssumeStatement, Kind.ImmediateCoverStatement,
)  # fmt: skip
_REPORTING_TASKS = ("$error", "$warning", "$info", "$fatal", "$fdisplay")


def without_assertions(sealed: Design) -> Design:
    """Without the assertions that only report. They are not behaviour, and can stop a simulator."""
    if not any(re.search(rb"\b(assert|assume|cover|restrict)\b", source.data) for source in sealed.sources):
        return sealed
    root = parse(sealed).root
    found = nodes(root, *PROPERTY_DECLARATIONS)
    found += [node for node in nodes(root, *ASSERTION_MEMBERS, *ASSERTIONS) if not has_side_effects(node)]
    return replaced(sealed, ((node, empty_stand_in(node)) for node in found))


@functools.lru_cache(maxsize=32)
def without_passive_assertions(sealed: Design) -> Design:
    """Without the concurrent assertions that can only print, since Icarus refuses them all.

    An assertion that can fail the run, or that sets anything, stays.
    """
    members = nodes(parse(sealed).root, Kind.ConcurrentAssertionMember)
    return replaced(sealed, ((member, empty_stand_in(member)) for member in members if _only_prints(member.statement)))


def empty_stand_in(node: Node) -> str:
    """Text that does nothing, and is legal where this assertion or property declaration stood."""
    if node.kind in PROPERTY_DECLARATIONS:
        return ""
    return "initial begin end" if node.kind in ASSERTION_MEMBERS else "begin end"


def has_side_effects(assertion: Node) -> bool:
    """Whether its action block does more than report."""
    return not _first_words(assertion).issubset(_REPORTING_TASKS)


def _only_prints(assertion: Node) -> bool:
    has_no_default_error = assertion.keyword.rawText == "cover" or assertion.action.elseClause is not None
    return has_no_default_error and _first_words(assertion) <= {"$fdisplay"}


def _first_words(assertion: Node) -> set[str]:
    """The task that each statement of its action block calls, or the name that it assigns."""
    return {statement.expr.getFirstToken().rawText for statement in nodes(assertion, Kind.ExpressionStatement)}
