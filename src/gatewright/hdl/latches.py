"""Finding where a latch may be inferred. Verilator's lint misses those under a `case`."""

from pyslang import Diags
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Diagnostic, Elaborated, Node, nodes, parse
from .rewriter import Rewriter

_PROMISES = ("unique", "priority")


def with_promises_kept(design: Design) -> Design:
    """Expanded source in which the last branch of a `unique` or `priority` choice is its default.

    Those words promise that some branch is taken. They do not promise that every branch assigns a variable.
    """
    rewriter = Rewriter(design)
    for case in nodes(rewriter.parsed.root, Kind.CaseStatement):
        items = list(case.items)
        if case.uniqueOrPriority.rawText in _PROMISES and {item.kind for item in items} == {Kind.StandardCaseItem}:
            path, start, _ = rewriter.span(items[-1])
            rewriter.put(path, start, rewriter.span(items[-1].colon)[1], "default")
    for choice in nodes(rewriter.parsed.root, Kind.ConditionalStatement):
        last = _last_branch(choice)
        if choice.uniqueOrPriority.rawText in _PROMISES and last.elseClause is None:
            rewriter.replace(last.predicate, "1'b1")
    return rewriter.applied()


def _last_branch(choice: Node) -> Node:
    while choice.elseClause is not None and choice.elseClause.clause.kind == Kind.ConditionalStatement:
        choice = choice.elseClause.clause
    return choice


def with_plain_blocks(design: Design) -> Design:
    """Expanded source with `always @*` for `always_comb`, in which a synthesiser infers latches and does not refuse."""
    rewriter = Rewriter(design)
    for block in nodes(rewriter.parsed.root, Kind.AlwaysCombBlock):
        rewriter.replace(block.keyword, "always @*")
    return rewriter.applied()


def suspected_latches(design: Design) -> tuple[Diagnostic, ...]:
    """The variables that some path through a combinational block leaves unassigned. slang looks in `always_comb`."""
    rewriter = Rewriter(with_promises_kept(design))
    for block in nodes(rewriter.parsed.root, Kind.AlwaysBlock):
        is_timed = block.statement.kind == Kind.TimingControlStatement
        if is_timed and not nodes(block, TokenKind.PosEdgeKeyword, TokenKind.NegEdgeKeyword):
            rewriter.replace(block.keyword, "always_comb")
            rewriter.replace(block.statement.timingControl, "")
    elaborated = Elaborated(rewriter.applied())
    return elaborated.parsed.describe(
        diagnostic for diagnostic in elaborated.analysis.getDiagnostics() if diagnostic.code == Diags.InferredLatch
    )


def indexed_targets(design: Design) -> list[Diagnostic]:
    """Combinational assignments such as `y[select] = 1`. The other bits may be latched, and no linter says so."""
    parsed, found = parse(design), {}
    for block in nodes(parsed.root, Kind.AlwaysBlock, Kind.AlwaysCombBlock):
        if nodes(block, TokenKind.PosEdgeKeyword, TokenKind.NegEdgeKeyword):
            continue
        for assignment in nodes(block, Kind.AssignmentExpression, Kind.NonblockingAssignmentExpression):
            target = assignment.left
            if target.kind == Kind.IdentifierSelectName and nodes(target, TokenKind.Identifier)[1:]:
                name = target.identifier
                message = f"latch inferred for '{name.valueText}' because only a selected part of it is assigned"
                found[name.valueText] = parsed.at(name.location, message)
    return list(found.values())
