"""Leaving out the concurrent assertions that can only print, since Icarus refuses them all."""

import functools

from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Node, nodes, parse, splice


@functools.lru_cache(maxsize=32)
def without_remarks(sealed: Design) -> Design:
    """The same design, line for line. An assertion that can fail the run, or that sets anything, stays."""
    parsed = parse(sealed)
    changes: dict[str, list[tuple[int, int, bytes]]] = {}
    for member in nodes(parsed.root, Kind.ConcurrentAssertionMember):
        if _only_prints(member.statement) and (span := parsed.span(member)):
            source, start, end = span
            blank = b"initial begin end" + b"\n" * source.data.count(b"\n", start, end)
            changes.setdefault(source.path, []).append((start, end, blank))
    return sealed.with_files({path: splice(sealed.files[path], each) for path, each in changes.items()})


def _only_prints(assertion: Node) -> bool:
    prints = (each.getFirstToken().rawText == "$fdisplay" for each in nodes(assertion, Kind.ExpressionStatement))
    return all(prints) and (assertion.keyword.rawText == "cover" or assertion.action.elseClause is not None)
