"""Latches that Verilator's lint does not report."""

from pyslang import Diags
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .parsing import Diagnostic, Elaborated, holds, nodes
from .rewriter import Rewriter


def case_latches(design: Design) -> tuple[Diagnostic, ...]:
    """The latches that combinational blocks with a `case` infer, in expanded source. slang looks in `always_comb`."""
    rewriter = Rewriter(design)
    if not nodes(rewriter.parsed.root, Kind.CaseStatement):
        return ()
    for block in nodes(rewriter.parsed.root, Kind.AlwaysBlock):
        is_timed = block.statement.kind == Kind.TimingControlStatement
        if is_timed and not nodes(block, TokenKind.PosEdgeKeyword, TokenKind.NegEdgeKeyword):
            rewriter.replace(block.keyword, "always_comb")
            rewriter.replace(block.statement.timingControl, "")
    elaborated = Elaborated(rewriter.applied())
    statements = nodes(elaborated.parsed.root, Kind.CaseStatement)  # `unique` and `priority` promise a full one
    cases = [each for each in statements if each.uniqueOrPriority.rawText not in ("unique", "priority")]
    found = (each for each in elaborated.analysis.getDiagnostics() if each.code == Diags.InferredLatch)
    return elaborated.parsed.describe(each for each in found if any(holds(case, each.location) for case in cases))
