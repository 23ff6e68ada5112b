"""What a user's own design may go on doing that sealing would refuse or remove, such as `$finish` or `$random`.

A grant names a construct. It covers only the uses that the starting design has, so an agent can add none.
"""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design, Grants, Source
from .expansion import expand
from .keywords import SYSTEMVERILOG_KEYWORDS
from .naming import NAME_USES, names, upward_references
from .parsing import Node, Parsed, contains, first_token, nodes, parse, tokens

CONSTRUCTS = {
    TokenKind.ForceKeyword: "force",
    TokenKind.ReleaseKeyword: "release",
    TokenKind.BindKeyword: "bind",
    TokenKind.RootSystemName: "$root",
    Kind.DPIImport: "DPI",
    Kind.DPIExport: "DPI",
}
"""The name under which each is granted."""
_ROUTINES = (Kind.FunctionDeclaration, Kind.TaskDeclaration)
_WHOLE = (Kind.ExpressionStatement, Kind.ProceduralForceStatement, Kind.ProceduralReleaseStatement, Kind.BindDirective)
_WHOLE_MEMBERS = (Kind.ContinuousAssign, Kind.NetDeclaration, Kind.DataDeclaration, Kind.DPIImport, Kind.DPIExport)
_PROCEDURES = (Kind.InitialBlock, Kind.AlwaysBlock, Kind.AlwaysFFBlock, Kind.AlwaysCombBlock, *_ROUTINES)
_CONDITIONS = {
    Kind.ConditionalStatement: "predicate",
    Kind.ElseClause: "elseKeyword",
    Kind.IfGenerate: "condition",
    Kind.CaseStatement: "expr",
    Kind.StandardCaseItem: "expressions",
    Kind.DefaultCaseItem: "defaultKeyword",
    Kind.ImmediateAssertStatement: "expr",
    Kind.AssertPropertyStatement: "propertySpec",
}
_WAITS = {Kind.TimingControlStatement: "timingControl", Kind.WaitStatement: "expr", Kind.LoopStatement: "expr"}

_Use = tuple[str, ...]
"""What must stay the same for a use to be the user's own."""


def granted_places(design: Design, expanded: Design) -> dict[Node, bool]:
    """For each use of a granted name in `expanded`, by its location: whether the starting design has it."""
    grants = design.grants
    if not grants.names:
        return {}
    found = list(_uses(parse(expanded), grants.names))
    start = design.with_files({source.path: source.data for source in grants.start})
    if start == design and not grants.new:
        return {location: True for location, _ in found}
    had = Counter(() if parse(start).errors else (use for _, use in _uses(parse(expand(start)), grants.names)))
    places = {}
    for location, use in found:
        places[location] = had[use] > 0 and use[0] not in grants.new
        had[use] -= 1
    return places


def _uses(parsed: Parsed, granted: Collection[str]) -> Iterator[tuple[Node, _Use]]:
    root = parsed.root
    found = [token for token in nodes(root, TokenKind.SystemIdentifier) if token.rawText in granted]
    found += [first_token(node) for node in nodes(root, *CONSTRUCTS) if CONSTRUCTS[node.kind] in granted]
    if heads := {name for name in granted if not name.startswith("$")}:
        outward = {reference.location for reference in upward_references(root) if reference.path[0] in heads}
        found += [token for token in nodes(root, TokenKind.Identifier) if token.location in outward] if outward else []
    if not found:
        return
    found += _calls(root, found)
    around = nodes(root, *_WHOLE, *_WHOLE_MEMBERS, *_PROCEDURES, *_CONDITIONS, Kind.InvocationExpression)
    for token in found:
        enclosing = [node for node in around if contains(node, token.location)]
        yield token.location, (parsed.at(token.location, "").path, token.rawText, *_context(token, enclosing))


def _calls(root: Node, uses: list[Node]) -> list[Node]:
    """The calls of the imported functions, and of the routines that hold a use, since each is one more use."""
    routines = [(node.prototype, node) for node in nodes(root, *_ROUTINES)]
    routines += [(node.method, node) for node in nodes(root, Kind.DPIImport)]
    named = [node.identifier for node in nodes(root, *NAME_USES)] if routines else []
    reached, pending = set(), list(uses)
    declared = {prototype.name.getLastToken().location for prototype, _ in routines}
    for use in pending:
        for prototype, routine in routines:
            name = prototype.name.getLastToken().valueText
            if name not in reached and contains(routine, use.location):
                reached.add(name)
                pending += [token for token in named if token.valueText == name and token.location not in declared]
    return pending[len(uses) :]


def _context(token: Node, enclosing: list[Node]) -> Iterator[str]:
    """A function's arguments. For anything else its whole statement, and the conditions and waits that lead to it."""
    whole = [node for node in enclosing if node.kind in (*_WHOLE, *_WHOLE_MEMBERS)]
    starts_statement = bool(whole) and whole[-1].getFirstToken().location == token.location
    if token.kind == TokenKind.SystemIdentifier and not starts_statement:
        calls = (node for node in enclosing if node.kind == Kind.InvocationExpression)
        yield from (_text(call) for call in calls if call.getFirstToken().location == token.location)
        return
    yield from map(_text, whole[-1:])
    for node in enclosing:
        if node.kind in _CONDITIONS:
            yield _text(getattr(node, _CONDITIONS[node.kind]))
        elif node.kind in _PROCEDURES:
            waits = (wait for wait in nodes(node, *_WAITS) if wait.sourceRange.start.offset < token.location.offset)
            yield from (_text(getattr(wait, _WAITS[wait.kind])) for wait in waits)


def _text(node: Node) -> str:
    if hasattr(node, "rawText"):
        return str(node.rawText)
    return " ".join(token.rawText for token in tokens(node)) if hasattr(node, "visit") else " ".join(map(_text, node))


@functools.lru_cache(maxsize=1024)
def keywords_as_names(source: Source) -> frozenset[str]:
    """The SystemVerilog keywords that a `.v` file uses as names, if it reads better as Verilog-2005."""
    if not source.path.endswith(".v") or not SYSTEMVERILOG_KEYWORDS.intersection(re.findall(r"\w+", source.text)):
        return frozenset()
    modern = Design((source,))
    faults = len(Parsed(modern).errors)
    older = Design((source,), grants=Grants(verilog_2005=(source.path,)))
    return names(older).words & SYSTEMVERILOG_KEYWORDS if faults and len(parse(older).errors) < faults else frozenset()
